package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/transport/listener"
)

// registerLasting adds the flags of a command that keeps running.
func (f *engineFlags) registerLasting(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics at this `HOST:PORT`, under /metrics")
	cmd.Flags().StringVar(&f.otlp, "otlp", "",
		"send a span for each decision to this `URL`, by OTLP over HTTP (default $OTEL_EXPORTER_OTLP_ENDPOINT)")
	f.registerRefresh(cmd)
}

// registerLife adds the flag of a command that starts sessions.
func (f *engineFlags) registerLife(cmd *cobra.Command) {
	cmd.Flags().Var(&f.life, "session-ttl", "how long a new session lasts unused (default 168h)")
	cmd.Flags().Lookup("session-ttl").DefValue = ""
}

// A life is a duration of at least a second, or zero for the default.
type life time.Duration

func (l *life) Type() string   { return "DURATION" }
func (l *life) String() string { return time.Duration(*l).String() }

func (l *life) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if *l = life(parsed); err == nil && parsed < time.Second {
		return errors.New("it must be at least 1s")
	}
	return err
}

// awaitStore opens the database. A command that listens waits for one that cannot be reached, and says
// meanwhile that it is alive. On stdio nobody could be told why it waits, so it fails.
func (f *engineFlags) awaitStore(ctx context.Context) (*sqlstore.Store, error) {
	database, err := f.openStore(ctx)
	listen := f.cmd.Flags().Lookup("listen")
	if !errors.Is(err, sqlstore.ErrUnreachable) || listen == nil || listen.Value.String() == "" {
		return database, err
	}
	stop, listenErr := listener.Starting(listen.Value.String())
	if listenErr != nil {
		return nil, listenErr
	}
	defer stop()
	for tries := 0; errors.Is(err, sqlstore.ErrUnreachable); tries++ {
		if tries%60 == 0 {
			f.warning("waiting for the database: " + err.Error())
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(time.Second):
			database, err = f.openStore(ctx)
		}
	}
	return database, err
}

func (f *engineFlags) warnOfReviews(rules engine.Policy) {
	reviews := rules.Unlabeled == rule.HoldForReview
	for _, sink := range rules.Sinks {
		reviews = reviews || sink.Review || slices.ContainsFunc(sink.Cases, func(c rule.SinkCase) bool {
			return c.Sink.Review
		})
	}
	if reviews && !f.configured() {
		f.warning("the policy has review, but without --trust and --pin no approval can be checked, so none will count")
	}
}
