package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/httpseal"
)

func TestCallScripts(t *testing.T) {
	params := scriptParams("testdata/call")
	params.Cmds["adapter"] = scriptHTTPAdapter
	params.Cmds["expand"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
	}
	testscript.Run(t, params)
}

// scriptHTTPAdapter is "adapter KEY", which serves web/fetch on loopback, and
// sets $HOST and $URL, and $BOM and $CR for files as Windows saves them.
func scriptHTTPAdapter(ts *testscript.TestScript, _ bool, args []string) {
	key, err := keys.Load(ts.MkAbs(args[0]))
	ts.Check(err)
	sealer, err := envelope.NewSealer(key)
	ts.Check(err)
	seal, err := httpseal.PerResponse(sealer, "web/fetch")
	ts.Check(err)

	mux := http.NewServeMux()
	labelled := func(path string, handler http.HandlerFunc) {
		mux.Handle(path, seal(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			httpseal.AddLabel(r.Context(), lattice.Bottom())
			handler(w, r)
		})))
	}
	page := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "<h1>Hello</h1>") }
	var calls atomic.Int32
	labelled("/fetch", page)
	labelled("/missing", http.NotFound)
	labelled("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	labelled("/moved", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/fetch?\u202e")
		w.WriteHeader(http.StatusFound)
	})
	labelled("/count", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, calls.Add(1)) })
	labelled("/stall", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	labelled("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s|%s|%s|%s|%s", r.Method, r.Host, r.Header.Get("Content-Type"),
			r.Header.Get("Authorization"), body)
	})
	mux.Handle("/unlabelled", seal(http.RedirectHandler("/injected", http.StatusFound)))
	mux.HandleFunc("/plain", page)
	mux.HandleFunc("/abort", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })

	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("URL", server.URL)
	ts.Setenv("HOST", strings.TrimPrefix(server.URL, "http://"))
	ts.Setenv("BOM", "\ufeff")
	ts.Setenv("CR", "\r")
}
