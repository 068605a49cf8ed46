package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/internal/userpath"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/statedir"
)

// trustFlags tells a command whom to trust.
type trustFlags struct {
	location, pin, state string
	refresh              time.Duration
	cmd                  *cobra.Command
}

func (f *trustFlags) register(cmd *cobra.Command) {
	f.registerLocation(cmd)
	f.registerState(cmd)
}

// registerRefresh is for a command that keeps running.
func (f *trustFlags) registerRefresh(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.refresh, "trust-refresh", time.Minute, "how often to fetch the trust file")
}

func (f *trustFlags) registerLocation(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.location, "trust", "", "the trust file's `PATH` or HTTPS URL (default $LABELSEAL_TRUST)")
	flags.StringVar(&f.pin, "pin", "", "the fleet's pin, in `HEX` (default $LABELSEAL_PIN)")
}

func (f *trustFlags) registerState(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.state, "state", "",
		"the `FOLDER` for the newest trust file and the sessions (default $LABELSEAL_STATE, or ~/.labelseal)")
}

func (f *trustFlags) settings() (location, pin string) {
	return cmp.Or(f.location, os.Getenv("LABELSEAL_TRUST")), cmp.Or(f.pin, os.Getenv("LABELSEAL_PIN"))
}

// configured reports whether a trust file or a pin is given. Half of the pair
// counts, so that it is reported rather than ignored.
func (f *trustFlags) configured() bool {
	location, pin := f.settings()
	return location != "" || pin != "" || f.refreshGiven()
}

func (f *trustFlags) refreshGiven() bool {
	return f.cmd != nil && f.cmd.Flags().Changed("trust-refresh")
}

func isURL(location string) bool { return strings.Contains(location, "://") }

func (f *trustFlags) typedState() string { return cmp.Or(f.state, os.Getenv("LABELSEAL_STATE")) }

// statePath returns the state folder, which may not exist yet.
func (f *trustFlags) statePath() (string, error) {
	typed := f.typedState()
	if typed == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; give --state, or set LABELSEAL_STATE", errNoHome)
		}
		return filepath.Join(home, ".labelseal"), nil
	}
	// A database's URL was given as the folder. Taking it for a path would put the password in a
	// folder's name, and keep the sessions where no replica sees them.
	if isURL(typed) {
		return "", errors.New("--state is a folder; give a database's URL to --store")
	}
	dir, err := userpath.Resolve(typed)
	if err != nil {
		return "", fmt.Errorf("the state folder: %w", err)
	}
	// A folder with the unexpanded name exists here. Using it would give each working folder its
	// own stores, and ignoring it would drop the taints that they have.
	if strings.IndexAny(dir, "~$%") == 0 {
		return "", fmt.Errorf("the working folder holds a folder that is really named %q, which may hold labels; "+
			"find the place that this name stands for and move it there, or give --state %q to go on using it",
			dir, "./"+dir)
	}
	return dir, nil
}

var errNoHome = errors.New("there is no home folder")

// stateDir returns the state folder, and makes it if need be.
func (f *trustFlags) stateDir() (string, error) {
	dir, err := f.statePath()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("the state folder: %w; give another with --state", err)
	}
	return dir, nil
}

// memory returns the rollback memory that all commands share.
func (f *trustFlags) memory() (trust.Memory, error) {
	dir, err := f.stateDir()
	if err != nil {
		return nil, err
	}
	return statedir.Memory(dir), nil
}

func (f *trustFlags) config(memory trust.Memory) (trust.Config, error) {
	location, pinText := f.settings()
	if location == "" || pinText == "" {
		return trust.Config{}, errors.New("give --trust and --pin, or set LABELSEAL_TRUST and LABELSEAL_PIN")
	}
	if f.refreshGiven() && f.refresh < time.Second {
		return trust.Config{}, errors.New("--trust-refresh must be a second or more")
	}
	pin, err := trust.ParsePin(pinText)
	if err == nil && !isURL(location) {
		location, err = userpath.Resolve(location)
	}
	return trust.Config{Location: location, Pin: pin, Memory: memory, Interval: f.refresh}, err
}

// watch returns a source that refreshes until it is closed, for a command that
// keeps running. It warns of each failed refresh.
func (f *trustFlags) watch(ctx context.Context, memory trust.Memory) (*trust.Watcher, error) {
	config, err := f.config(memory)
	if err != nil {
		return nil, err
	}
	var last string
	var lastAt time.Time
	config.OnError = func(err error) { // an expired file is fetched again every few seconds
		if err.Error() != last || time.Since(lastAt) > time.Minute/2 {
			last, lastAt = err.Error(), time.Now()
			f.warn(err)
		}
	}
	watcher, err := trust.Watch(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := watcher.Err(); err != nil {
		f.warn(err)
	}
	return watcher, nil
}

func (f *trustFlags) warn(err error) {
	outcome := "using the newest file accepted so far, until it expires"
	if errors.Is(err, trust.ErrMemory) || errors.Is(err, trust.ErrExpired) {
		outcome = "nobody is trusted"
	}
	f.warning(err.Error() + "; " + outcome)
}

func (f *trustFlags) warning(text string) {
	fmt.Fprintln(f.cmd.ErrOrStderr(), "envelope-tool: warning:", terminal.Escape(text))
}

// bundle returns the current bundle, for a command that needs it once.
func (f *trustFlags) bundle(ctx context.Context) (*trust.Bundle, error) {
	memory, err := f.memory()
	if err != nil {
		return nil, err
	}
	watcher, err := f.watch(ctx, memory)
	if err != nil {
		return nil, err
	}
	defer watcher.Close()
	return watcher.Bundle(), nil
}
