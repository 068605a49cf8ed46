package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/metrics"
)

// registerLasting adds the flags of a command that keeps running.
func (f *engineFlags) registerLasting(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics at this `HOST:PORT`, under /metrics")
	f.registerRefresh(cmd)
}

// serveMetrics adds to config's observer, and serves until server is closed.
func (f *engineFlags) serveMetrics(server *http.Server, config *engine.Config) error {
	listener, err := net.Listen("tcp", f.metrics)
	if err != nil {
		return fmt.Errorf("--metrics: %w", err)
	}
	counts, observe := metrics.New(config.Trust), config.Observe
	config.Observe = func(ctx context.Context, event engine.Event) {
		counts.Observe(ctx, event)
		if observe != nil {
			observe(ctx, event)
		}
	}
	registry, mux := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(counts)
	if f.trail != nil {
		registry.MustRegister(metrics.AuditLosses(f.trail))
	}
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server.Handler, server.ReadHeaderTimeout = mux, 10*time.Second
	go server.Serve(listener) //nolint:errcheck // a failed scrape is Prometheus's to report
	fmt.Fprintf(f.cmd.ErrOrStderr(), "envelope-tool: metrics are at http://%s/metrics\n", listener.Addr())
	return nil
}
