package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/textfile"
)

const (
	minTokenBytes = 16
	maxTokenBytes = 4096
)

// listenFlags tells a command to serve streamable HTTP in place of stdio.
type listenFlags struct {
	address, tokenFile string
	origins            []string
}

func (f *listenFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "", "serve streamable HTTP at `[HOST:]PORT`, under /mcp; HOST defaults to 127.0.0.1, and any but loopback needs a token")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `FILE` with the bearer token that callers must send (default: the token in $LABELSEAL_TOKEN)")
	flags.StringArrayVar(&f.origins, "allow-origin", nil, "a web `ORIGIN` that may call; repeat for more")
}

func (f *listenFlags) check() error {
	if f.address == "" && (f.tokenFile != "" || f.origins != nil) {
		return errors.New("--token-file and --allow-origin need --listen")
	}
	return nil
}

func (f *listenFlags) token() (string, error) {
	token, given := os.LookupEnv("LABELSEAL_TOKEN")
	if f.tokenFile != "" {
		data, err := textfile.Read(f.tokenFile, maxTokenBytes)
		if err == nil {
			data, err = textfile.Decode(data)
		}
		if err != nil {
			return "", err
		}
		token, given = string(data), true
	}
	token = strings.TrimSpace(token)
	if given && (len(token) < minTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return "", fmt.Errorf(`the token must be one word of at least %d ASCII characters; "openssl rand -hex 32" makes one`, minTokenBytes)
	}
	return token, nil
}

// serve returns when ctx ends.
func (f *listenFlags) serve(ctx context.Context, a *app, handler func(token string, origins ...string) http.Handler) error {
	token, err := f.token()
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(strings.TrimSpace(f.address))
	if err != nil {
		host, port = "", strings.TrimSpace(f.address)
	}
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return fmt.Errorf("--listen wants [HOST:]PORT: %w", err)
	}
	if token == "" && !address.IP.IsLoopback() {
		return fmt.Errorf("--listen %s is not loopback, so it needs --token-file or LABELSEAL_TOKEN", f.address)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	mux, endpoint := http.NewServeMux(), handler(token, f.origins...)
	mux.Handle("/mcp", endpoint)
	mux.Handle("/{$}", endpoint)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	a.note("listening at http://%s/mcp", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
