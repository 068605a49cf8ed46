// Package metrics counts an engine's results and decisions for Prometheus.
//
// The rule: label values come from fixed lists, or name a known tool. Nothing that a peer
// or a model says can add a series, or appear in one.
//
//	counts := metrics.New(watcher)
//	prometheus.MustRegister(counts)
//	eng, err := engine.New(engine.Config{Store: sessions, Trust: watcher, Observe: counts.Observe})
//
// The series are:
//
//	labelseal_results_total{outcome, reason}
//	labelseal_decisions_total{outcome, reason}
//	labelseal_decision_seconds{tool, outcome}
//	labelseal_tool_seconds{tool, outcome}
//	labelseal_trust_expires_in_seconds
//
// To see which peer is at fault, use [engine.Engine.Incidents].
package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/audit"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

// The label values for an empty one, and for one that is on no list.
const (
	none  = "none"
	other = "other"
)

// Metrics is a [prometheus.Collector]. It is safe for concurrent use.
type Metrics struct {
	results, decisions counter
	deciding, running  *prometheus.HistogramVec
	expiry             prometheus.GaugeFunc
}

// New returns metrics that are not yet registered. The source is the engine's.
func New(source trust.Source) *Metrics {
	return &Metrics{
		results: newCounter(
			"labelseal_results_total",
			"Results that arrived, each attempt counted, by what became of them and why they were TOP.",
			[]engine.Outcome{engine.OutcomeVerified, engine.OutcomeStated, engine.OutcomeFailed},
			[]engine.Outcome{
				engine.OutcomeAdmitted, engine.OutcomeDropped, engine.OutcomeRefetched, engine.OutcomeReview,
				engine.OutcomeSifted,
			},
			verify.TooLarge, verify.Absent, verify.Unsupported, verify.Malformed, verify.StaleTrust, verify.UnknownKey,
			verify.BadSignature, verify.Revoked, verify.KeyRetired, verify.NotPermitted, verify.NotYetValid,
			verify.Expired, verify.WrongCall, verify.ContentMismatch, verify.MissingInput, verify.DeclaredTop,
			engine.Replayed, engine.Unreadable, engine.NoReaders,
		).with(engine.OutcomeStated, engine.SignsButStated),
		decisions: newCounter("labelseal_decisions_total",
			"Calls that were checked, by what became of them and why they were denied.",
			[]engine.Outcome{engine.OutcomeAllowed, engine.OutcomePlanned},
			[]engine.Outcome{
				engine.OutcomeDenied, engine.OutcomeAudited, engine.OutcomeApproved, engine.OutcomeReview,
				engine.OutcomeConfirmed, engine.OutcomeAsked,
			},
			engine.StoreFailed, engine.Canceled, engine.LookupFailed, engine.UnknownSink, engine.Forbidden, engine.Top,
			engine.ClaimRevoked, engine.Tainted, engine.Reader, engine.Argument),
		deciding: newHistogram("labelseal_decision_seconds", "How long calls took to be checked.",
			0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5),
		running: newHistogram("labelseal_tool_seconds", "How long tools took to answer.",
			0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120),
		expiry: prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "labelseal_trust_expires_in_seconds",
			Help: "Time until the trust bundle in use expires: negative once it has, and 0 if there is none.",
		}, func() float64 { return secondsLeft(source) }),
	}
}

// AuditLosses returns the series labelseal_audit_records_lost_total, to register beside [Metrics].
func AuditLosses(trail *audit.Trail) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "labelseal_audit_records_lost_total",
		Help: "Audit records that could not be written.",
	}, func() float64 { return float64(trail.Lost()) })
}

func secondsLeft(source trust.Source) float64 {
	if source == nil {
		return 0
	}
	expires := source.Bundle().Expires()
	if expires.IsZero() {
		return 0
	}
	return time.Until(expires).Seconds()
}

// Observe counts an event. It is for [engine.Config.Observe].
func (m *Metrics) Observe(_ context.Context, event engine.Event) {
	switch event.Kind {
	case engine.IngestEvent:
		m.results.count(event, m.running)
	case engine.DecisionEvent:
		m.decisions.count(event, m.deciding)
	default:
	}
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, part := range m.parts() {
		part.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, part := range m.parts() {
		part.Collect(out)
	}
}

func (m *Metrics) parts() []prometheus.Collector {
	return []prometheus.Collector{m.results.series, m.decisions.series, m.deciding, m.running, m.expiry}
}

func newHistogram(name, help string, buckets ...float64) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets},
		[]string{"tool", "outcome"})
}

type counter struct {
	series            *prometheus.CounterVec
	outcomes, reasons []string
}

// newCounter starts each series at zero, or increase() would miss its first event.
func newCounter[R ~string](name, help string, good, bad []engine.Outcome, reasons ...R) counter {
	c := counter{
		series: prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome", "reason"}),
	}
	for _, outcome := range slices.Concat(good, bad) {
		c.outcomes = append(c.outcomes, string(outcome))
	}
	for _, outcome := range good {
		c.series.WithLabelValues(string(outcome), none)
	}
	for _, reason := range reasons {
		c.reasons = append(c.reasons, string(reason))
		for _, outcome := range bad {
			c.series.WithLabelValues(string(outcome), string(reason))
		}
	}
	return c
}

// with adds the series for a reason that goes with only one outcome.
func (c counter) with(outcome engine.Outcome, reason string) counter {
	c.reasons = append(c.reasons, reason)
	c.series.WithLabelValues(string(outcome), reason)
	return c
}

func (c counter) count(event engine.Event, times *prometheus.HistogramVec) {
	outcome := oneOf(c.outcomes, string(event.Outcome))
	c.series.WithLabelValues(outcome, oneOf(c.reasons, event.Reason)).Inc()
	if event.Took != 0 || event.Kind == engine.DecisionEvent { // some results come from no call
		times.WithLabelValues(cmp.Or(event.Known, other), outcome).Observe(event.Took.Seconds())
	}
}

func oneOf(known []string, value string) string {
	switch {
	case value == "":
		return none
	case slices.Contains(known, value):
		return value
	}
	return other
}
