package httpseal_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/transport/httpseal"
	"github.com/labelseal/labelseal/verify"
)

func TestOuterStatusAndHeadersDecideNothing(t *testing.T) {
	r := newRig(t)
	upstream := r.serve(r.fixed(web, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "gone", http.StatusGone)
	}))
	for _, status := range []int{200, 302, 502} {
		result := r.signed(web, 410, "gone\n")(r.get(r.proxy(upstream, nil, func(response *http.Response) error {
			response.StatusCode = status
			response.Header = http.Header{"Content-Type": {"text/html"}, "Location": {"/elsewhere"}}
			return nil
		})))
		if got := result.Parts()[0].ContentType(); got != "text/plain; charset=utf-8" || result.Seal().Notes != nil {
			t.Errorf("got %q, %v", got, result.Seal().Notes)
		}
	}
}

func TestAChangedRequestIsTop(t *testing.T) {
	r := newRig(t)
	upstream := r.serve(r.fixed(web, echo))
	through := func(change func(*http.Request)) (verify.Result, error) {
		return r.do(r.request("POST", r.proxy(upstream, change, nil)+"/fetch?page=1", "ours",
			"Content-Type", "text/plain"))
	}
	r.signed(web, 200, "ours")(through(func(out *http.Request) {
		out.Host = "inner"
		out.Header.Set("Via", "1.1 proxy")
	}))
	for _, change := range []func(*http.Request){
		func(out *http.Request) { out.Method = "PUT" },
		func(out *http.Request) { out.URL.Path = "/other" },
		func(out *http.Request) { out.URL.RawQuery = "page=2" },
		func(out *http.Request) { out.Header.Set("Content-Type", "text/html") },
		func(out *http.Request) { out.Header.Add("Content-Type", "text/html") },
		func(out *http.Request) { out.Body = io.NopCloser(strings.NewReader("hers")) },
		func(out *http.Request) { out.Header.Set(httpseal.NonceHeader, nonceHex) },
	} {
		r.refused(verify.WrongCall)(through(change))
	}
	r.refused(verify.Absent)(through(func(out *http.Request) { out.Header.Del(httpseal.NonceHeader) }))
	r.refused(verify.WrongCall)(r.client.Do(r.request("GET", upstream, ""), r.verifier, "web/search"))
}

func TestAChangedResponseIsTop(t *testing.T) {
	r := newRig(t)
	upstream := r.serve(r.fixed(web, say("hello")))
	for reason, change := range map[verify.Reason]func([]byte) []byte{
		verify.ContentMismatch: func(body []byte) []byte {
			return bytes.Replace(body, []byte("hello"), []byte("jello"), 1)
		},
		verify.Malformed: func(body []byte) []byte { return body[:len(body)-1] },
		verify.Absent:    func([]byte) []byte { return []byte("hello") }, // still under the envelope's media type
	} {
		r.refused(reason)(r.get(r.proxy(upstream, nil, func(response *http.Response) error {
			defer response.Body.Close()
			response.Body = io.NopCloser(bytes.NewReader(change(must(io.ReadAll(response.Body)))))
			response.Header.Del("Content-Length")
			return nil
		})))
	}
}

func TestStrippedPrefixes(t *testing.T) {
	r := newRig(t)
	mounted := r.serve(http.StripPrefix("/tools", r.fixed(web, say("hi"))).ServeHTTP)
	r.signed(web, 200, "hi")(r.get(mounted + "/tools/fetch"))

	strip := func(out *http.Request) { out.URL.Path = strings.TrimPrefix(out.URL.Path, "/tools") }
	r.refused(verify.WrongCall)(r.get(r.proxy(r.serve(r.fixed(web, say("hi"))), strip, nil) + "/tools/fetch"))
	told := r.serve(r.fixed(web, say("hi"), httpseal.WithStrippedPrefix("/tools/")))
	r.signed(web, 200, "hi")(r.get(r.proxy(told, strip, nil) + "/tools/fetch"))
}

func TestAbsoluteTarget(t *testing.T) {
	r := newRig(t)
	address := r.serve(r.fixed(web, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, request.RequestURI)
	}))
	r.client.HTTP = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(must(url.Parse(address)))}}
	r.signed(web, 200, address+"/a%2Fb?c")(r.get(address + "/a%2Fb?c"))
}

// cache keeps one response, and heeds only the named one of the three headers
// that should keep it from serving that to the wrong caller.
func (r *rig) cache(upstream, heeds string) string {
	var (
		mu     sync.Mutex
		stored *rawResponse
		nonce  string
	)
	return r.serve(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if stored == nil ||
			heeds == "no-store" && stored.header.Get("Cache-Control") == "no-store" ||
			heeds == "no-cache" && request.Header.Get("Cache-Control") == "no-cache" ||
			heeds == "Vary" && stored.header.Get("Vary") == httpseal.NonceHeader &&
				nonce != request.Header.Get(httpseal.NonceHeader) {
			forward := r.request("GET", upstream, "")
			forward.Header = request.Header
			stored, nonce = new(r.raw(forward)), request.Header.Get(httpseal.NonceHeader)
		}
		fmt.Fprint(w, stored.body)
	})
}

func TestCaches(t *testing.T) {
	r := newRig(t)
	upstream := r.serve(r.fixed(web, say("hello")))
	plain := func(address string) {
		t.Helper()
		if got := r.raw(r.request("GET", address, "")); got.body != "hello" {
			t.Errorf("without a nonce: %q", got.body)
		}
	}
	sealed := func(address string) { t.Helper(); r.signed(web, 200, "hello")(r.get(address)) }
	for heeds, calls := range map[string][]func(string){
		"no-store": {sealed, sealed, plain},
		"no-cache": {plain, sealed, sealed},
		"Vary":     {plain, sealed, sealed, plain},
	} {
		address := r.cache(upstream, heeds)
		for _, call := range calls {
			call(address)
		}
	}

	replaying, stripping := r.cache(upstream, "nothing"), r.cache(upstream, "nothing")
	sealed(replaying)
	r.refused(verify.WrongCall)(r.get(replaying))
	plain(stripping)
	r.refused(verify.Absent)(r.get(stripping))
}

// sealingProxy signs, as web, what upstream answers.
func (r *rig) sealingProxy(upstream string, onRequest func(*http.Request)) string {
	return r.serve(r.fixed(web, (&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(must(url.Parse(upstream)))
		onRequest(p.Out)
	}}).ServeHTTP))
}

func TestASealingProxyKeepsWhatItsUpstreamSigned(t *testing.T) {
	r := newRig(t)
	asItIs := func(*http.Request) {}
	post := func(address string) (verify.Result, error) { return r.do(r.request("POST", address, "hello")) }
	r.signed(web, 200, "hello")(post(r.sealingProxy(r.serve(echo), asItIs)))
	r.signed(web.Join(mail), 200, "hello")(post(r.sealingProxy(r.serve(gzipped(r.fixed(mail, echo))), asItIs)))
	r.signed(top, 200, "hello")(post(r.sealingProxy(r.serve(r.perResponse(echo)), asItIs)))

	moved := r.serve(r.fixed(mail, http.RedirectHandler("/new", http.StatusFound).ServeHTTP))
	result := r.signed(web.Join(mail), 302, "")(post(r.sealingProxy(r.sealingProxy(moved, asItIs), asItIs)))
	if got := result.Seal().Notes[httpseal.LocationNote]; got != "/new" {
		t.Errorf("the location is %q", got)
	}

	sanitizer := r.serve(r.fixed(clean, func(_ http.ResponseWriter, request *http.Request) {
		httpseal.MarkSanitized(request.Context(), []byte("declared"), envelope.DigestOf([]byte("page")))
	}))
	r.refused(verify.MissingInput)(post(r.sealingProxy(sanitizer, asItIs)))
}

func TestASealingProxyThatLosesItsUpstreamsLabelSignsTop(t *testing.T) {
	r := newRig(t)
	upstream := r.serve(r.fixed(mail, say("hello")))
	r.replaced(r.sealingProxy(upstream, func(out *http.Request) { out.Header.Del(httpseal.NonceHeader) }), "pass on")
	r.replaced(r.sealingProxy(upstream,
		func(out *http.Request) { out.Header.Set(httpseal.NonceHeader, nonceHex) }), "pass on")
}

// relaying passes on only the body of the upstream's answer to a nonce, after edit.
func (r *rig) relaying(upstream string, nonceFor func(*http.Request) string, edit func([]byte) []byte) string {
	return r.serve(r.fixed(web, func(w http.ResponseWriter, in *http.Request) {
		out := r.request("GET", upstream, "")
		out.Header.Set(httpseal.NonceHeader, nonceFor(in))
		response, err := http.DefaultClient.Do(out)
		if err != nil {
			panic(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		_, _ = w.Write(edit(body))
	}))
}

func TestAnEnvelopeThatIsRelayedAsContentKeepsItsLabel(t *testing.T) {
	r := newRig(t)
	upstream := r.serve(r.fixed(mail, say("hello")))
	own := r.relaying(upstream, func(*http.Request) string { return nonceHex }, bytes.Clone)
	if result, err := r.do(r.request("GET", own, "")); result.Label() != web.Join(mail) {
		t.Errorf("with another nonce, the label is %s (%v)", result.Label(), err)
	}
	cut := r.relaying(upstream, func(in *http.Request) string { return in.Header.Get(httpseal.NonceHeader) },
		func(body []byte) []byte { return body[:len(body)-1] })
	if result, err := r.do(r.request("GET", cut, "")); !result.Label().IsTop() {
		t.Errorf("cut short, the label is %s (%v)", result.Label(), err)
	}
}

func TestAnUpstreamsEnvelopeWithExtraContentIsNotUnwrapped(t *testing.T) {
	r := newRig(t)
	passOn := func(in *http.Request) string { return in.Header.Get(httpseal.NonceHeader) }
	r.replaced(r.relaying(r.serve(r.fixed(mail, say("hello"))), passOn, func(body []byte) []byte {
		return bytes.Replace(body, []byte("\x81\x45hello"), []byte("\x82\x45hello\x40"), 1)
	}), "pass on")
}

func TestASanitizerThatIsAProxyStillNamesItsInputs(t *testing.T) {
	r := newRig(t)
	r.refused(verify.MissingInput)(r.get(r.sealingProxy(r.serve(r.fixed(clean, say("hello"))), func(out *http.Request) {
		httpseal.MarkSanitized(out.Context(), []byte("declared"), envelope.DigestOf([]byte("page")))
	})))
}
