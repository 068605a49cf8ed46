package metrics_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/audit"
	"github.com/labelseal/labelseal/engine/metrics"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
)

const expiry = "labelseal_trust_expires_in_seconds"

// scrape returns each series, named by its metric and its label values.
func scrape(t *testing.T, counts *metrics.Metrics) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(counts)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += " " + label.GetValue()
			}
			series[name] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() +
				float64(metric.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func TestResultsAndDecisionsAreCountedByReason(t *testing.T) {
	ctx, fleet := t.Context(), testfleet.New(t)
	sealer := fleet.Adapter("web", testfleet.Tainted("web"), "web/*")
	rules, err := policy.Parse([]byte("{version: 1, unlabeled: refetch, sinks: {web/fetch: {repeatable: true}}}"))
	fleet.Must(err)
	counts := metrics.New(fleet)
	before := scrape(t, counts)
	eng, err := engine.New(engine.Config{
		Store: store.NewMemory(), Trust: fleet, Policy: rules, Observe: counts.Observe,
	})
	fleet.Must(err)
	session, err := eng.NewSession(ctx, "chat")
	fleet.Must(err)

	call, err := session.Egress(ctx, engine.Request{Tool: "web/fetch"})
	fleet.Must(err)
	attempts := 0
	_, err = call.RunAndRead(ctx, func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		if attempts++; attempts < 3 {
			return engine.Response{Body: []byte("bare"), Peer: fmt.Sprint("replica-", attempts)}, nil
		}
		return engine.Response{Body: fleet.Seal(sealer, envelope.Header{Tool: attempt.Tool, Nonce: attempt.Nonce},
			testfleet.Tainted("web"), "page")}, nil
	})
	fleet.Must(err)
	session.EgressTurn(ctx, engine.Request{Tool: "web/fetch"}, engine.Request{Tool: "made/up"},
		engine.Request{Tool: "also/made-up"})
	eng.Session("forgotten").EgressTurn(ctx, engine.Request{Tool: "web/fetch"})

	got := scrape(t, counts)
	if histograms := 5; len(got) != len(before)+histograms {
		t.Errorf("there were %d series at the start, and now %d", len(before), len(got))
	}
	maps.DeleteFunc(got, func(name string, count float64) bool { return count == 0 || name == expiry })
	want := map[string]float64{
		"labelseal_results_total refetched absent":      2,
		"labelseal_results_total verified none":         1,
		"labelseal_decisions_total allowed none":        1,
		"labelseal_decisions_total denied tainted":      1,
		"labelseal_decisions_total denied unknown-sink": 2,
		"labelseal_decisions_total denied top":          1,

		"labelseal_tool_seconds refetched web/fetch":   2,
		"labelseal_tool_seconds verified web/fetch":    1,
		"labelseal_decision_seconds allowed web/fetch": 1,
		"labelseal_decision_seconds denied web/fetch":  2,
		"labelseal_decision_seconds denied other":      2,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUnlistedTextNamesNoSeries(t *testing.T) {
	counts := metrics.New(nil)
	for i := range 3 {
		counts.Observe(t.Context(), engine.Event{
			Kind: engine.IngestEvent, Outcome: engine.Outcome(fmt.Sprint(i)), Reason: fmt.Sprint("\xff", i),
		})
	}
	if got := scrape(t, counts)["labelseal_results_total other other"]; got != 3 {
		t.Errorf("%v events were counted as other, want 3", got)
	}
}

func TestExpiryFollowsTheBundleInUse(t *testing.T) {
	fleet := testfleet.New(t)
	counts := metrics.New(fleet)
	expect := func(want time.Duration) {
		t.Helper()
		if got := scrape(t, counts)[expiry]; math.Abs(got-want.Seconds()) > 600 {
			t.Errorf("%v seconds are left, want %v", got, want.Seconds())
		}
	}
	expect(7 * 24 * time.Hour)
	fleet.Must(fleet.RenewFor(2 * time.Hour))
	expect(2 * time.Hour)
	fleet.Advance(-3 * time.Hour)
	fleet.Must(fleet.Renew())
	expect(-time.Hour)

	// An alert on a low value must fire when nobody is trusted.
	for _, source := range []trust.Source{nil, (*trust.Watcher)(nil), (*trust.Bundle)(nil)} {
		if got, found := scrape(t, metrics.New(source))[expiry]; got != 0 || !found {
			t.Errorf("%T gives %v, %t; want 0", source, got, found)
		}
	}
}

func TestNamesFollowPrometheusConventions(t *testing.T) {
	if problems, err := testutil.CollectAndLint(metrics.New(nil)); len(problems) != 0 || err != nil {
		t.Error(problems, err)
	}
}

func TestLostAuditRecordsAreCounted(t *testing.T) {
	trail, err := audit.Open(filepath.Join(t.TempDir(), "audit.jsonl"), func(error) {})
	if err != nil {
		t.Fatal(err)
	}
	trail.Close()
	slog.New(trail.Handler()).Info("too late")
	if lost := testutil.ToFloat64(metrics.AuditLosses(trail)); lost != 1 {
		t.Errorf("%v records were lost, want 1", lost)
	}
}
