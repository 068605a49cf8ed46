package httpseal_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/transport/httpseal"
	"github.com/labelseal/labelseal/verify"
)

func TestAServerWithoutTheMiddleware(t *testing.T) {
	r := newRig(t)
	for _, text := range []string{"hello", "", `{"label":[]}`} {
		result, err := r.get(r.serve(say(text)))
		if r.refused(verify.Absent)(result, err); string(result.Parts()[0].Content()) != text {
			t.Errorf("kept %q of %q", result.Parts()[0].Content(), text)
		}
	}
	r.refused(verify.Absent)(r.get(r.serve(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusNoContent)
	})))
	r.refused(verify.StaleTrust)(r.client.Do(r.request("GET", r.serve(r.fixed(clean, say("hello"))), ""), nil, tool))
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	r := newRig(t)
	elsewhere := r.serve(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, client := range []*http.Client{
		nil, {CheckRedirect: func(*http.Request, []*http.Request) error { return nil }},
	} {
		r.client.HTTP = client
		for _, status := range []int{301, 302, 303, 307, 308} {
			for _, location := range []string{elsewhere, "/%zz"} {
				redirect := func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Location", location)
					w.WriteHeader(status)
				}
				r.refused(verify.Absent)(r.do(r.request("POST", r.serve(redirect), "private")))
				result := r.signed(web, status, "")(r.do(r.request("POST", r.serve(r.fixed(web, redirect)), "private")))
				if got := result.Seal().Notes[httpseal.LocationNote]; got != location {
					t.Errorf("the signed location is %q", got)
				}
			}
		}
	}
}

func TestClientLimit(t *testing.T) {
	r := newRig(t)
	r.client.MaxBytes = 1000
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	}
	for name, handler := range map[string]http.HandlerFunc{
		"one past":   say(strings.Repeat("x", 1001)),
		"endless":    endless,
		"compressed": gzipped(say(strings.Repeat("x", 50_000))),
		"declared": func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Length", "1000000000000")
			w.(http.Flusher).Flush()
			<-request.Context().Done()
		},
	} {
		result, err := r.get(r.serve(handler))
		if !errors.Is(err, verify.TooLarge) || !result.Label().IsTop() || result.Parts() != nil {
			t.Errorf("%s: got %v, %v", name, result.Label(), err)
		}
	}
	r.refused(verify.Absent)(r.get(r.serve(say(strings.Repeat("x", 1000)))))

	r.client.MaxBytes = math.MaxInt
	r.signed(web, 200, "hello")(r.do(r.request("POST", r.serve(r.fixed(web, echo)), "hello")))
}

func TestBadCallsAreNotSent(t *testing.T) {
	r := newRig(t)
	r.client.MaxBytes = 5
	address := r.serve(func(http.ResponseWriter, *http.Request) { t.Error("it was sent") })
	for want, request := range map[string]*http.Request{
		"no body to hold":  r.request("HEAD", address, ""),
		"limit is 5 bytes": r.request("POST", address, "123456"),
		"percent-encoded":  r.request("GET", address+"?two words", ""),
		"http:// or":       r.request("GET", "/fetch", ""),
	} {
		result, err := r.do(request)
		_, answered := errors.AsType[verify.Reason](err)
		if answered || !strings.Contains(fmt.Sprint(err), want) || !result.Label().IsTop() {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := r.client.Send(r.request("GET", address, ""), nil); err == nil {
		t.Error("no nonce was accepted")
	}
	if _, err := r.client.Do(&http.Request{}, r.verifier, tool); err == nil {
		t.Error("a request with no URL was sent")
	}
	if _, err := r.client.Do(r.request("GET", address, ""), r.verifier, ""); err == nil {
		t.Error("no tool was accepted")
	}
}

func TestTheCallersRequestIsLeftAlone(t *testing.T) {
	r := newRig(t)
	request := r.request("POST", r.serve(r.fixed(web, echo)), "")
	request.Body = io.NopCloser(strings.NewReader("of unknown length"))
	request.Header = http.Header{"labelseal-nonce": {nonceHex}, "content-type": {"text/plain"}}
	r.signed(web, 200, "of unknown length")(r.do(request))
	if len(request.Header) != 2 {
		t.Errorf("the header is now %v", request.Header)
	}
	r.signed(web, 200, "")(r.do(&http.Request{URL: request.URL}))
}

func stall(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/midway" {
		fmt.Fprint(w, "half")
		w.(http.Flusher).Flush()
	}
	<-request.Context().Done()
}

func TestTimeouts(t *testing.T) {
	r := newRig(t)
	address := r.serve(stall)
	for _, target := range []string{address, address + "/midway", r.serve(r.fixed(web, stall))} {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer cancel()
		for client, request := range map[*http.Client]*http.Request{
			{Timeout: 30 * time.Millisecond}: r.request("GET", target, ""),
			nil:                              r.request("GET", target, "").WithContext(ctx),
		} {
			r.client.HTTP = client
			result, err := r.do(request)
			if !errors.Is(err, context.DeadlineExceeded) || !result.Label().IsTop() || result.Parts() != nil {
				t.Errorf("%s: got %v, %v", target, result.Label(), err)
			}
		}
	}
}

func TestSwitchingProtocolsIsNoAnswer(t *testing.T) {
	r := newRig(t)
	_, err := r.get(r.serve(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	}))
	if !strings.Contains(fmt.Sprint(err), "another protocol") {
		t.Error(err)
	}
}

func TestCredentialsAreSentAndNeverPrinted(t *testing.T) {
	r := newRig(t)
	secret := func(address string) string {
		return strings.Replace(address, "://", "://secret1:secret2@", 1) + "/secret3?key=secret4#secret5"
	}
	address := r.serve(r.fixed(web, func(w http.ResponseWriter, request *http.Request) {
		user, password, _ := request.BasicAuth()
		fmt.Fprint(w, user+password)
	}))
	r.signed(web, 200, "secret1secret2")(r.get(secret(address)))
	host := strings.TrimPrefix(address, "http://")
	response := must(r.client.Send(r.request("GET", secret(address), ""), envelope.NewNonce()))
	if response.Peer != host {
		t.Errorf("the peer is %q", response.Peer)
	}

	r.client.HTTP = &http.Client{Timeout: 100 * time.Millisecond}
	for _, failing := range []string{
		secret(r.serve(func(w http.ResponseWriter, request *http.Request) { echo(w, request); stall(w, request) })),
		secret(r.serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })),
		secret(r.serve(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "5") })),
		secret("https://" + host),
		secret("ftp://" + host),
		"secret1:secret2@" + host,
		"http://user:secret/2@" + host,
		"http://user:secret%zz@" + host,
		address + "?key=secret 4",
	} {
		_, err := r.client.PostJSON(failing)(t.Context(), engine.Attempt{Nonce: envelope.NewNonce()})
		if err == nil || strings.Contains(fmt.Sprintf("%v %+v", err, errors.Unwrap(err)), "secret") {
			t.Errorf("%s: %v", failing, err)
		}
	}
}
