package listener

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/mcptest"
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
			tokens <- token.text()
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
