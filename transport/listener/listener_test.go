package listener

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/mcptest"

	"github.com/labelseal/labelseal/transport/internal/mcpserve"
)

func TestUnsafeSettingsAreRefused(t *testing.T) {
	if _, err := Listen(Config{Address: "0"}); !errors.Is(err, ErrNeedsToken) {
		t.Error(err)
	}
	token, err := ParseToken(" 0123456789abcdef\r\n")
	for _, origin := range []string{"*", "app.example", "https://*.example", "https://app.example/page"} {
		if _, err := Listen(Config{Address: "0", Token: token, Origins: []string{origin}}); err == nil {
			t.Errorf("%s was accepted, and would match nothing", origin)
		}
	}
	for _, text := range []string{"", "short", "sixteen letters, and spaces"} {
		if _, err := ParseToken(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	printed := fmt.Sprintf("%v %#[1]v", Config{Token: token})
	if err != nil || strings.Contains(printed, "0123456789") {
		t.Error(printed, err)
	}
}

func TestATokenIsMadeOnceAndKeptPrivate(t *testing.T) {
	path, tokens := filepath.Join(t.TempDir(), "token"), make(chan string)
	for range 8 {
		go func() {
			token, err := KeepToken(path)
			if err != nil {
				tokens <- err.Error()
				return
			}
			current, _ := token.current()
			tokens <- strings.Join(current, " ")
		}()
	}
	for range 8 {
		got := <-tokens
		if saved, _ := os.ReadFile(path); got+"\n" != string(saved) {
			t.Errorf("got %s, and the file has %s", got, saved)
		}
	}
	if _, err := KeepToken(path); err != nil || os.Chmod(path, 0o644) != nil {
		t.Fatal(err)
	}
	if _, err := KeepToken(path); err == nil && runtime.GOOS != "windows" {
		t.Error("a token that others can read was used")
	}
}

func TestATokenIsRotatedInItsFile(t *testing.T) {
	const old, next = "old-0123456789abcdef", "next-0123456789abcdef"
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte(old), 0o600); err != nil {
		t.Fatal(err)
	}
	token, err := LoadToken(path)
	if err != nil {
		t.Fatal(err)
	}
	l := Listener{config: Config{Token: token, Log: slog.New(slog.DiscardHandler)}}
	handler := l.admit(func(token string, _ ...string) http.Handler {
		return mcpserve.Guard{Token: token}.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	})
	for _, step := range []struct{ file, admitted string }{
		{old, old}, {old + "\r\n\r\n" + next + "\r\n", old + next}, {next, next}, {"", ""}, {next + "\nshort", ""},
	} {
		admitted := ""
		err := os.WriteFile(path, []byte(step.file), 0o600)
		for _, borne := range []string{old, next, "short"} {
			request, response := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+borne)
			if handler.ServeHTTP(response, request); response.Code == http.StatusOK {
				admitted += borne
			}
		}
		if err != nil || admitted != step.admitted {
			t.Errorf("with %q in the file, %q were admitted (%v)", step.file, admitted, err)
		}
	}
}

// serve returns the listener's address, and a function that stops it and waits.
func serve(
	t *testing.T, config Config, mcp http.HandlerFunc, health func(context.Context) error,
) (base string, stop func() error) {
	config.Address = "0"
	config.Token, _ = ParseToken("0123456789abcdef")
	l, err := Listen(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- l.Serve(ctx, Routes{MCP: func(string, ...string) http.Handler { return mcp }, Health: health})
	}()
	return strings.TrimSuffix(l.URL(), "/mcp"), func() error { cancel(); return <-ended }
}

func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return "failed"
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
}

func TestDrain(t *testing.T) {
	for want, drain := range map[string]time.Duration{"200 done": time.Minute, "failed": time.Millisecond} {
		started, finish, got, stopped := make(chan struct{}), make(chan struct{}), make(chan string), make(chan error)
		base, stop := serve(t, Config{Drain: drain}, func(w http.ResponseWriter, r *http.Request) {
			close(started)
			select {
			case <-finish:
				fmt.Fprint(w, "done")
			case <-r.Context().Done():
			}
		}, nil)
		go func() { got <- get(base + "/mcp") }()
		<-started
		go func() { stopped <- stop() }()
		mcptest.Eventually(t, "new requests are refused", func() bool { return get(base+"/healthz") == "failed" })
		if drain == time.Minute {
			close(finish)
		}
		if answer, err := <-got, <-stopped; answer != want || err != nil {
			t.Errorf("got %s, %v; want %s", answer, err, want)
		}
	}
}

func TestDrainEndsAWaitForAPerson(t *testing.T) {
	started, got := make(chan struct{}), make(chan string)
	base, stop := serve(t, Config{Drain: 10 * time.Second}, func(w http.ResponseWriter, r *http.Request) {
		waiting, end := new(mcpserve.Request).WhileServed(r.Context())
		defer end()
		close(started)
		<-waiting.Done()
		fmt.Fprint(w, "still waits")
	}, nil)
	go func() { got <- get(base + "/mcp") }()
	<-started
	if err, answer := stop(), <-got; answer != "200 still waits" || err != nil {
		t.Errorf("got %s, %v", answer, err)
	}
}

func TestHealthKeepsItsCauseToItself(t *testing.T) {
	var down atomic.Bool
	base, _ := serve(t, Config{}, http.NotFound, func(context.Context) error {
		if down.Load() {
			return errors.New("db.internal is down")
		}
		return nil
	})
	if got := get(base + "/healthz"); got != "200 ok" {
		t.Error(got)
	}
	down.Store(true)
	mcptest.Eventually(t, "it is unhealthy", func() bool {
		return get(base+"/healthz") == "503 unhealthy: the log has the cause"
	})
}
