package trust_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

func staticHost(file func() []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data := file()
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.ServeContent(w, r, "trust.json", time.Time{}, bytes.NewReader(data))
	}
}

func served(t *testing.T, server *httptest.Server, pin trust.Pin) trust.Config {
	t.Cleanup(server.Close)
	return trust.Config{
		Location: server.URL + "/trust.json", Pin: pin, Memory: trust.ForgetOnRestart(), Client: server.Client(),
	}
}

func TestRotationLosesNoCallAndRevocationReachesBack(t *testing.T) {
	fleet := testfleet.New(t)
	var sealer atomic.Pointer[envelope.Sealer]
	sealer.Store(fleet.Adapter("web", lattice.Bottom(), "web/*"))
	config := served(t, httptest.NewServer(staticHost(fleet.File)), fleet.Pin())
	config.Interval, config.Cooldown = time.Hour, time.Millisecond
	watcher := watch(t, config)
	verifier := must(verify.New(watcher, verify.WithClock(fleet.Now)))

	ctx, stop := context.WithCancel(t.Context())
	var calls, lost atomic.Int64
	var workers sync.WaitGroup
	used := make(chan *envelope.Sealer)
	for range 4 {
		workers.Go(func() {
			for ctx.Err() == nil {
				current := sealer.Load()
				if _, err := verifier.Verify(t.Context(), seal(current), call); err != nil && lost.Add(1) == 1 {
					t.Error(err)
				}
				calls.Add(1)
				select {
				case used <- current:
				default:
				}
			}
		})
	}
	key := testfleet.Key(t)
	for range 100 {
		// The adapter switches at once, before the verifier has heard.
		key = testfleet.Key(t)
		fleet.Must(fleet.Rotate("web", key.PublicKey(), time.Hour))
		sealer.Store(fleet.Sealer(key))
		for verified := range used {
			if verified == sealer.Load() {
				break
			}
		}
	}
	stop()
	workers.Wait()
	t.Logf("%d verifications, %d lost", calls.Load(), lost.Load())

	backdated := seal(fleet.Sealer(key, envelope.WithClock(func() time.Time { return fleet.Now().Add(-time.Minute) })))
	must(verifier.Verify(t.Context(), backdated, call))
	fleet.Must(fleet.RevokeKey("web", "stolen"))
	fleet.Must(watcher.Refresh(t.Context()))
	for _, sealed := range [][]byte{backdated, seal(sealer.Load())} {
		result, err := verifier.Verify(t.Context(), sealed, call)
		if !errors.Is(err, verify.Revoked) || !result.Label().IsTop() {
			t.Errorf("after the revocation: %v", err)
		}
	}
}

func TestETag(t *testing.T) {
	var file atomic.Pointer[[]byte]
	var sent atomic.Int64
	file.Store(new(newForge().file()))
	watcher := watch(t, served(t, httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cache-Control") != "no-cache" {
			t.Error("a cache on the way may answer with an old file")
		}
		// As on a host that tags by size and time, two files can share a tag.
		tag := fmt.Sprintf(`"%d"`, len(*file.Load()))
		if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		sent.Add(1)
		_, _ = w.Write(*file.Load())
	})), newForge().pin()))
	if err := watcher.Refresh(t.Context()); err != nil || sent.Load() != 1 {
		t.Errorf("an unchanged file: %v, sent %d times", err, sent.Load())
	}
	file.Store(new(withRecords().set("version", 4).file()))
	for range 2 {
		if err := watcher.Refresh(t.Context()); !errors.Is(err, trust.ErrRollback) {
			t.Errorf("a rollback must fail each time: %v", err)
		}
	}
	file.Store(new(withRecords().set("version", 6).file()))
	if err := watcher.Refresh(t.Context()); err != nil || version(watcher) != 6 {
		t.Errorf("the mended file: %v", err)
	}
}

func TestHostsThatMisbehave(t *testing.T) {
	f := newForge()
	plain := httptest.NewServer(staticHost(f.file))
	defer plain.Close()
	for want, handler := range map[string]http.HandlerFunc{
		"status 404": http.NotFound,
		"status 304": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified) },
		"not HTTPS":  func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, plain.URL, http.StatusFound) },
		"5 redirects": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/again?sig=secret", http.StatusFound)
		},
		"too large": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(trustdoc.MaxBytes+1))
		},
		"EOF": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") },
	} {
		config := served(t, httptest.NewTLSServer(handler), f.pin())
		config.Location = strings.Replace(config.Location, "://", "://user:secret@", 1) + "?sig=secret"
		if _, err := trust.Watch(t.Context(), config); err == nil || errors.Is(err, trust.ErrInvalid) ||
			!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestAnEndlessBodyIsCutOff(t *testing.T) {
	config := served(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})), trust.Pin{1})
	config.Timeout = time.Hour
	if _, err := trust.Watch(t.Context(), config); !errors.Is(err, textfile.ErrTooLarge) {
		t.Error(err)
	}
}

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	// Every name leads to this one server, so nothing leaves the machine.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		staticHost(newForge().file)(w, r)
	}))
	config := served(t, server, newForge().pin())
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	config.Client = &http.Client{Transport: &http.Transport{DialContext: dial}}
	for location, allowed := range map[string]bool{
		"http://localhost/": true, "HTTP://127.0.0.1/": true, "http://[::1]/": true,
		"http://localhost/?to=/moved": true,
		"http://keys.invalid/":        false, "http://localhost.invalid/": false, "http://127.0.0.1.invalid/": false,
		"http://localhost@keys.invalid/": false, "ftp://localhost/": false, "https:///trust.json": false,
		"http://localhost/?to=http://keys.invalid/": false,
	} {
		config.Location, config.Memory = location, trust.ForgetOnRestart()
		watcher, err := trust.Watch(t.Context(), config)
		watcher.Close()
		if (err == nil) != allowed || !allowed && !strings.Contains(err.Error(), "HTTPS") {
			t.Errorf("%s: %v", location, err)
		}
	}
	config.Location = "http://user:secret@localhost:port/"
	if _, err := trust.Watch(t.Context(), config); err == nil || !strings.Contains(err.Error(), "port") ||
		strings.Contains(err.Error(), "secret") {
		t.Errorf("a malformed URL: %v", err)
	}
}

func TestARedirectDoesNotPassOnTheQuery(t *testing.T) {
	config := served(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/moved" {
			http.Redirect(w, r, "/moved", http.StatusFound)
			return
		}
		if r.Referer() != "" {
			t.Errorf("the next host was told %s", r.Referer())
		}
		staticHost(newForge().file)(w, r)
	})), newForge().pin())
	config.Location += "?sig=secret"
	watch(t, config)
}
