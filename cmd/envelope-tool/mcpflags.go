package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/transport/gateway"
)

const defaultMCPTimeout = 2 * time.Minute

// serverFlags tells a command where the MCP servers and their pins are.
type serverFlags struct {
	config, lock, userToken string
	timeout                 time.Duration
}

func (f *serverFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "the `FILE` that lists the servers, in any host's form")
	flags.StringVar(&f.lock, "lock", "",
		"the `FILE` of pinned descriptions (default: for mcp.json, mcp.lock.json beside it)")
	flags.DurationVar(&f.timeout, "timeout", defaultMCPTimeout, "how long a server may take to start, or to answer")
	requireFlags(cmd, "config")
}

// registerUserToken is for a command that reaches the servers with no caller.
func (f *serverFlags) registerUserToken(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.userToken, "user-token", "", "the `FILE` with a user's token, for servers with "+
		"token exchange (default: reach them with the gateway's own credentials)")
}

func (f *serverFlags) lockPath() string {
	return cmp.Or(f.lock, strings.TrimSuffix(f.config, filepath.Ext(f.config))+".lock.json")
}

// loadServers reads all but the lock file.
func (f *serverFlags) loadServers(a *app, state *trustFlags) (config gateway.Config, err error) {
	if f.timeout <= 0 {
		return config, errors.New("--timeout must be above zero")
	}
	config = gateway.Config{Timeout: f.timeout, Log: slog.New(a.warnings()), Stderr: a.stderr}
	if config.State, err = state.statePath(); err != nil && !errors.Is(err, errNoHome) { // a replica may have none
		return config, err
	}
	if f.userToken != "" {
		token, err := readSecret(f.userToken, 64<<10)
		if err != nil {
			return config, fmt.Errorf("--user-token: %w", err)
		}
		config.UserToken = func() string { return token }
	}
	config.Servers, err = gateway.LoadServers(f.config)
	return config, err
}

// load reads both files, and reports whether there is a lock file yet.
func (f *serverFlags) load(a *app, state *trustFlags) (config gateway.Config, pinned bool, err error) {
	if config, err = f.loadServers(a, state); err != nil {
		return config, false, err
	}
	config.Lock, err = gateway.LoadLock(f.lockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return config, false, nil
	}
	return config, err == nil, err
}

// warnings writes to standard error, since standard output may be the protocol's.
func (a *app) warnings() slog.Handler { return slog.NewTextHandler(a.stderr, nil) }

// untilStopped ends on a signal, so that the servers are stopped too. A host
// that hangs up must not kill us before that either.
func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

func (a *app) note(format string, args ...any) {
	fmt.Fprintf(a.stderr, "envelope-tool: "+format+"\n", args...)
}
