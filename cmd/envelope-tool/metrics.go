package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/metrics"
)

func alsoObserve(config *engine.Config, observe func(context.Context, engine.Event)) {
	earlier := config.Observe
	config.Observe = func(ctx context.Context, event engine.Event) {
		if observe(ctx, event); earlier != nil {
			earlier(ctx, event)
		}
	}
}

// serveMetrics adds to config's observer, and serves until server is closed.
func (f *engineFlags) serveMetrics(server *http.Server, config *engine.Config) error {
	listener, err := net.Listen("tcp", f.metrics)
	if err != nil {
		return fmt.Errorf("--metrics: %w", err)
	}
	counts := metrics.New(config.Trust)
	alsoObserve(config, counts.Observe)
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
