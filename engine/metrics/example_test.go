package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/metrics"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
)

func Example() {
	var watcher *trust.Watcher // from trust.Watch; this one trusts nobody
	sessions, registry := store.NewMemory(), prometheus.NewRegistry()

	counts := metrics.New(watcher)
	registry.MustRegister(counts)
	eng, err := engine.New(engine.Config{Store: sessions, Trust: watcher, Observe: counts.Observe})
	if err != nil {
		log.Fatal(err)
	}
	eng.Session("chat-42").EgressTurn(context.Background(), engine.Request{Tool: "shell/exec"})

	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page,
		httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.Contains(line, "_total{") && strings.HasSuffix(line, " 1\n") {
			fmt.Print(line)
		}
	}
	// Output: labelseal_decisions_total{outcome="denied",reason="unknown-sink"} 1
}
