package httpseal_test

import (
	"crypto"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/transport/httpseal"
	"github.com/labelseal/labelseal/verify"
)

func TestEveryStatusIsSigned(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.fixed(web, func(w http.ResponseWriter, request *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(must(strconv.Atoi(request.URL.RawQuery)))
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, "text")
	}))
	for status, want := range map[int]struct {
		outer   int
		content string
	}{
		101: {200, ""}, 200: {200, "text"}, 201: {200, "text"}, 204: {200, ""}, 206: {200, "text"},
		302: {200, "text"}, 304: {200, ""}, 404: {404, "text"}, 503: {503, "text"},
	} {
		target := fmt.Sprint(address, "?", status)
		r.signed(web, status, want.content)(r.get(target))
		if got := r.raw(r.request("GET", target, "", httpseal.NonceHeader, nonceHex)); got.status != want.outer {
			t.Errorf("%d went out as %d", status, got.status)
		}
	}
	r.replaced(address+"?42", "invalid status 42")
}

func TestContentTypeIsWhatAPlainCallerGets(t *testing.T) {
	r := newRig(t)
	typed := func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			next(w, r)
		}
	}
	for _, handler := range []http.HandlerFunc{
		r.fixed(web, say("<html>")),
		r.fixed(web, typed(say("{}"))),
		typed(r.fixed(web, say("{}"))),
		r.fixed(web, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "text")
			w.Header().Set("Content-Type", "too/late")
		}),
	} {
		address := r.serve(handler)
		plain := r.raw(r.request("GET", address, ""))
		result := r.signed(web, 200, plain.body)(r.get(address))
		if got, want := result.Parts()[0].ContentType(), plain.header.Get("Content-Type"); got != want {
			t.Errorf("signed %q, and sent %q", got, want)
		}
	}
}

func TestOuterHeaders(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.fixed(web, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		w.Header().Set("Cache-Control", "public, max-age=600")
		w.Header().Set("Retry-After", "5")
		w.Header().Set("Trailer", "Checksum")
		http.ServeContent(w, request, "page.txt", time.Unix(1e9, 0), strings.NewReader("hello"))
	}))
	sealed := r.raw(r.request("GET", address, "", httpseal.NonceHeader, nonceHex))
	for name, want := range map[string]string{
		"Content-Type": httpseal.MediaType, "Content-Length": strconv.Itoa(len(sealed.body)),
		"Cache-Control": "no-store",
		"Vary":          httpseal.NonceHeader, "Retry-After": "5", "ETag": "", "Last-Modified": "",
		"Accept-Ranges": "", "Trailer": "",
	} {
		if got := sealed.header.Get(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	plain := r.raw(r.request("GET", address, ""))
	if plain.body != "hello" || plain.header.Get("ETag") == "" || plain.header.Get("Vary") != httpseal.NonceHeader {
		t.Errorf("without a nonce: %+v", plain)
	}
	r.signed(web, 304, "")(r.get(address, "If-None-Match", `"v1"`))
	r.signed(web, 206, "ell")(r.get(address, "Range", "bytes=1-3"))

	head := r.raw(r.request("HEAD", address, "", httpseal.NonceHeader, nonceHex))
	if head.header.Get("Content-Length") != "5" || head.header.Get("Content-Type") == httpseal.MediaType {
		t.Errorf("HEAD: %+v", head)
	}
}

func TestBadNonceStopsTheRequest(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.fixed(web, func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") }))
	for _, values := range [][]string{
		{""}, {"zz" + nonceHex}, {nonceHex + "0"}, {nonceHex[2:]}, {strings.Repeat("00", 65)}, {"0x" + nonceHex},
		{nonceHex, nonceHex}, {nonceHex + ", " + nonceHex}, {nonceHex, ""},
	} {
		request := r.request("POST", address, "{}")
		request.Header[httpseal.NonceHeader] = values
		got := r.raw(request)
		if got.status != 400 || !strings.HasPrefix(got.body, "Labelseal-Nonce must appear once") {
			t.Errorf("%q: %+v", values, got)
		}
	}
}

func TestRequestLimit(t *testing.T) {
	r := newRig(t)
	var runs atomic.Int32
	address := r.serve(r.fixed(web, func(w http.ResponseWriter, request *http.Request) {
		runs.Add(1)
		echo(w, request)
	}, httpseal.WithMaxRequestBytes(5)))
	r.signed(web, 200, "12345")(r.do(r.request("POST", address, "12345", "Expect", "100-continue")))

	result, err := r.do(r.request("POST", address, "123456"))
	if r.refused(verify.Absent)(result, err); !strings.Contains(err.Error(), "status was 413") {
		t.Error(err)
	}
	chunked := r.request("POST", address, "123456", httpseal.NonceHeader, nonceHex)
	chunked.ContentLength = -1
	if got := r.raw(chunked); got.status != 413 || runs.Load() != 1 {
		t.Errorf("got %+v after %d runs", got, runs.Load())
	}
	if got := r.raw(r.request("POST", address, "123456")); got.body != "123456" {
		t.Errorf("without a nonce: %+v", got)
	}
}

func TestResponseLimit(t *testing.T) {
	r := newRig(t)
	limit := httpseal.WithMaxResponseBytes(5)
	r.signed(web, 200, "12345")(r.get(r.serve(r.fixed(web, say("12345"), limit))))
	r.replaced(r.serve(r.fixed(web, func(w http.ResponseWriter, _ *http.Request) {
		for _, text := range []string{"123", "456", "7"} {
			if _, err := fmt.Fprint(w, text); errors.Is(err, envelope.ErrTooLarge) == (text == "123") {
				t.Errorf("writing %s: %v", text, err)
			}
		}
	}, limit)), "may have 5 bytes")

	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(r.serve(say("123456")))))
	r.replaced(r.serve(r.fixed(web, proxy.ServeHTTP, limit)), "may have 5 bytes")

	key := r.fleet.Add(trust.Key{Name: "small", Role: trust.Adapter, Tools: []string{tool}, Floor: clean})
	r.sealer, r.verifier = r.fleet.Sealer(key, envelope.WithMaxBytes(1000)), must(verify.New(r.fleet.Bundle()))
	r.replaced(r.serve(r.fixed(web, say(strings.Repeat("x", 999)))), "may have 1000 bytes")
}

func TestAnUnfinishedResponseIsNeverSigned(t *testing.T) {
	r := newRig(t)
	withHeader := func(name, value string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(name, value)
			fmt.Fprint(w, "half")
		}
	}
	panicking := func(cause any) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
			panic(cause)
		}
	}
	for cause, handler := range map[string]http.HandlerFunc{
		"panicked: oops":                panicking("oops"),
		"declared 8 bytes, and wrote 4": withHeader("Content-Length", "8"),
		"Content-Encoding":              withHeader("Content-Encoding", "br"),
		"content type":                  withHeader("Content-Type", strings.Repeat("x", 257)),
	} {
		r.replaced(r.serve(r.fixed(web, handler)), cause)
	}
	result, err := r.get(r.serve(r.fixed(web, panicking(http.ErrAbortHandler))))
	if !errors.Is(err, io.EOF) || !result.Label().IsTop() || r.log.take() != "" {
		t.Errorf("an aborted handler gave %v, %v", result.Label(), err)
	}
}

type flakySigner struct {
	crypto.Signer
	down *atomic.Bool
}

func (s flakySigner) Sign(random io.Reader, message []byte, options crypto.SignerOpts) ([]byte, error) {
	if s.down.Load() {
		return nil, errors.New("the vault is sealed")
	}
	return s.Signer.Sign(random, message, options)
}

func TestAFailingSignerSendsNoContent(t *testing.T) {
	r := newRig(t)
	signer := flakySigner{
		r.fleet.Add(trust.Key{Name: "vault", Role: trust.Adapter, Tools: []string{tool}, Floor: clean}),
		new(atomic.Bool),
	}
	r.sealer, r.verifier = r.fleet.Sealer(signer), must(verify.New(r.fleet.Bundle()))
	address := r.serve(r.fixed(web, say("private")))
	signer.down.Store(true)
	for _, address := range []string{
		address, r.serve(r.fixed(web, func(http.ResponseWriter, *http.Request) { panic("too") })),
	} {
		r.refused(verify.Absent)(r.get(address))
		got := r.raw(r.request("GET", address, "", httpseal.NonceHeader, nonceHex))
		if got.status != 500 || got.body != failureText || !strings.Contains(r.log.take(), "the vault is sealed") {
			t.Errorf("got %+v", got)
		}
	}
	signer.down.Store(false)
	r.signed(web, 200, "private")(r.get(address))
}

func TestNothingGetsPastTheSeal(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.fixed(web, func(w http.ResponseWriter, _ *http.Request) {
		controller := http.NewResponseController(w)
		later := time.Now().Add(time.Minute)
		deadlines := errors.Join(controller.SetReadDeadline(later), controller.SetWriteDeadline(later))
		if err := errors.Join(deadlines, controller.EnableFullDuplex()); err != nil {
			t.Error(err)
		}
		conn, _, err := controller.Hijack()
		if err == nil {
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nhijacked")
			conn.Close()
			return
		}
		fmt.Fprint(w, errors.Is(err, http.ErrNotSupported), ", ")
		fmt.Fprint(w, controller.Flush())
	}))
	r.signed(web, 200, "true, <nil>")(r.get(address))
	if plain := r.raw(r.request("GET", address, "")); plain.body != "hijacked" {
		t.Errorf("without a nonce: %+v", plain)
	}
}

func TestCompression(t *testing.T) {
	r := newRig(t)
	page := strings.Repeat("hello ", 1000)
	inside, outside := r.serve(r.fixed(web, gzipped(say(page)))), r.serve(gzipped(r.fixed(web, say(page))))
	for _, address := range []string{inside, outside} {
		r.signed(web, 200, page)(r.get(address))
		r.signed(web, 200, page)(r.get(address, "Accept-Encoding", "br, gzip"))
	}
	got := r.raw(r.request("GET", outside, "", httpseal.NonceHeader, nonceHex, "Accept-Encoding", "gzip"))
	if len(got.body) > len(page)/2 {
		t.Errorf("the envelope took %d bytes", len(got.body))
	}
}

func TestUploadsLeaveNoFiles(t *testing.T) {
	r := newRig(t)
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	address := r.serve(r.fixed(web, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, request.ParseMultipartForm(1))
	}))
	form := "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\nupload\r\n--b--\r\n"
	upload := r.request("POST", address, form, "Content-Type", "multipart/form-data; boundary=b")
	r.signed(web, 200, "<nil>")(r.do(upload))
	if left := must(os.ReadDir(dir)); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func TestHTTP2(t *testing.T) {
	r := newRig(t)
	server := httptest.NewUnstartedServer(r.fixed(web, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, request.Proto, " ")
		echo(w, request)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	r.client.HTTP = server.Client()
	r.signed(web, 200, "HTTP/2.0 {}")(r.do(r.request("PUT", server.URL+"/a%2Fb?c=d", "{}", "Content-Type",
		" a/b ", "Content-Type", "c/d")))
}

func TestBadSetupIsRefused(t *testing.T) {
	r := newRig(t)
	for _, option := range []httpseal.Option{
		httpseal.WithMaxRequestBytes(0), httpseal.WithMaxResponseBytes(-1), httpseal.WithStrippedPrefix("tools"),
	} {
		if _, err := httpseal.Fixed(r.sealer, tool, web, option); err == nil {
			t.Error("a bad option was accepted")
		}
	}
	if _, err := httpseal.PerResponse(nil, tool); err == nil {
		t.Error("a nil sealer was accepted")
	}
	if _, err := httpseal.PerResponse(r.sealer, "web fetch"); err == nil {
		t.Error("a bad tool was accepted")
	}
}
