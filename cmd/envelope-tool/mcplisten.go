package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/transport/listener"
)

// listenFlags tells a command to serve streamable HTTP in place of stdio.
type listenFlags struct {
	address, tokenFile string
	origins            []string
	drain              time.Duration
	// callers is registered only by a command that has sessions.
	callers oidcFlags
}

func (f *listenFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "",
		"serve HTTP at `[HOST:]PORT` in place of stdio; HOST defaults to 127.0.0.1")
	flags.StringVar(&f.tokenFile, "token-file", "",
		"the `FILE` with the bearer token that callers must send "+
			"(default: the token in $LABELSEAL_TOKEN, or else a file that is made in the state folder)")
	flags.StringArrayVar(&f.origins, "allow-origin", nil, "a web `ORIGIN` that may call; repeat for more")
	flags.DurationVar(&f.drain, "drain", listener.DefaultDrain,
		"with --listen, how long calls may run on after SIGTERM")
}

func (f *listenFlags) check() error {
	switch {
	case f.address == "" && (f.tokenFile != "" || f.origins != nil || f.drain != listener.DefaultDrain):
		return errors.New("--drain, --token-file and --allow-origin need --listen")
	case f.address == "" && f.callers.given():
		return errors.New("the --oidc flags need --listen")
	case f.drain <= 0:
		return errors.New("--drain must be above zero")
	}
	return nil
}

// token makes one for the listener of this name, if none is given. Each has its
// own, so that a gateway's callers cannot go round it to a sidecar.
func (f *listenFlags) token(a *app, state *trustFlags, name string) (listener.Token, error) {
	if f.tokenFile != "" {
		return listener.LoadToken(f.tokenFile)
	}
	if text, given := os.LookupEnv("LABELSEAL_TOKEN"); given {
		return listener.ParseToken(text)
	}
	if f.callers.given() {
		return listener.Token{}, nil // one that nobody asked for would be a way around sign-in
	}
	dir, err := state.stateDir()
	if err != nil {
		return listener.Token{}, fmt.Errorf("a listener needs a token, so give --token-file, or mend this: %w", err)
	}
	path := filepath.Join(dir, name+".token")
	token, err := listener.KeepToken(path)
	if err == nil {
		a.note("callers must send the bearer token in %s", path)
	}
	return token, err
}

// serve returns when ctx has ended, and the calls under way have too.
func (f *listenFlags) serve(ctx context.Context, a *app, state *trustFlags, name string, routes listener.Routes) error {
	token, err := f.token(a, state, name)
	if err != nil {
		return err
	}
	callers, err := f.callers.verifier(ctx, a)
	if err != nil {
		return err
	}
	if _, inEnv := os.LookupEnv("LABELSEAL_TOKEN"); callers != nil && (inEnv || f.tokenFile != "") {
		a.note("the shared token serves as well as JWTs, and its bearer can act for any user")
	}
	l, err := listener.Listen(listener.Config{
		Address: f.address, Token: token, Callers: callers, Origins: f.origins, Drain: f.drain,
		Log: slog.New(a.warnings()),
	})
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	address := l.URL()
	if routes.MCP == nil {
		address = strings.TrimSuffix(address, "/mcp")
	}
	a.note("listening at %s", address)
	return l.Serve(ctx, routes)
}
