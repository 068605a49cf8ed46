package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
)

func plainEngine(c *engine.Config) { c.Store, c.Observe, c.Now = store.NewMemory(), nil, nil }

// reportRatio times two pieces of work in turn, and compares the best time of each.
// Each is repeated by its batch, so that a busy machine interrupts both alike.
func reportRatio(b *testing.B, batch [2]int, small, large func()) {
	best := []time.Duration{time.Hour, time.Hour}
	for b.Loop() {
		for i, work := range []func(){small, large} {
			start := time.Now()
			for range batch[i] {
				work()
			}
			best[i] = min(best[i], time.Since(start)/time.Duration(batch[i]))
		}
	}
	b.ReportMetric(float64(best[1]), "ns/op")
	b.ReportMetric(float64(best[1])/float64(best[0]), "times-small")
}

// BenchmarkLargePolicy checks a call under 1,000 sinks of 10 cases each, and under
// a policy of one line. No case holds, so all ten are tried.
func BenchmarkLargePolicy(b *testing.B) {
	const arguments = `{"url": "https://example.com/a/page", "path": "/srv/app/main.go", "channel": "general", "limit": 10}`
	kinds := map[string][]string{
		"one_of": {"channel: {one_of: [team-%d]}"}, "number": {"limit: {min: 10%d}"},
		"host": {"url: {host: ['*.site%d.example']}"}, "path": {"path: {path: ['/srv/dir%d/**']}"},
	}
	for _, name := range []string{"one_of", "number", "host", "path"} {
		kinds["mixed"] = append(kinds["mixed"], kinds[name]...)
	}
	for _, name := range []string{"one_of", "number", "host", "path", "mixed"} {
		b.Run(name, func(b *testing.B) {
			var text strings.Builder
			for sink := range 1000 {
				fmt.Fprintf(&text, "  server%d/*:\n    cases:\n", sink)
				for i := range 10 {
					fmt.Fprintf(&text, "      - {when: {"+kinds[name][i%len(kinds[name])]+"}, deny: true}\n", i)
				}
			}
			check := func(sinks string) func() {
				c, call := newRig(b, plainEngine, under("sinks:\n"+sinks)).chat(), request("server500/get", arguments)
				return func() { must(c.Egress(b.Context(), call)) }
			}
			reportRatio(b, [2]int{100, 100}, check("  server500/*: {}"), check(text.String()))
		})
	}
}

// BenchmarkPointers passes pointers into 10 MiB of tickets. It compares a call that has 100 with one
// that has 2, for each pointer, and the hundredth call in a row with the second, and with the first.
func BenchmarkPointers(b *testing.B) {
	const ticket = `{"id": 7, "state": "open", "author_role": "user", "title": "It is broken", "body": "Nothing works."},`
	const count = 10 << 20 / len(ticket)
	r, tool := newRig(b, plainEngine, under(withFields)), answering("["+strings.Repeat(ticket, count)+"{}]")
	var first, second, hundredth, two, hundred []time.Duration
	for b.Loop() {
		c := r.chat()
		whole, next := c.hold("tickets/search", nil, tool).Reference(), count
		pass := func(times *[]time.Duration, pointers int) {
			var body []string
			for range pointers {
				next -= 7
				body = append(body, fmt.Sprintf("%s/%d/id", whole, next))
			}
			start := time.Now()
			c.allows("shell/exec", args{"body": body})
			*times = append(*times, time.Since(start)/time.Duration(pointers))
		}
		pass(&first, 1)
		pass(&second, 1)
		for range 97 {
			pass(new([]time.Duration), 1)
		}
		pass(&hundredth, 1)
		pass(&two, 2)
		pass(&hundred, 100)
		r.fleet.Must(c.End(b.Context()))
	}
	ratio := func(x, y []time.Duration) float64 { return float64(slices.Min(x)) / float64(slices.Min(y)) }
	b.ReportMetric(float64(slices.Min(second)), "ns/op")
	b.ReportMetric(ratio(first, second), "first/second")
	b.ReportMetric(ratio(hundredth, second), "hundredth/second")
	b.ReportMetric(ratio(hundred, two), "each-of-100/each-of-2")
}

// BenchmarkView runs a call whose result is 10 MiB of tickets, and one of 1 MiB.
// Each is held, and its view made.
func BenchmarkView(b *testing.B) {
	show := func(size int) func() {
		const pair = `{"id": 7, "state": "open", "author_role": "user", "title": "It is broken", "body": "Nothing works."},
{"id": 8, "state": "closed", "author_role": "staff", "body": "We have mended it, and are sorry for the trouble."},`
		r, tool := newRig(b, plainEngine, under(withFields)), answering("["+strings.Repeat(pair, size/len(pair))+"{}]")
		return func() {
			c := r.chat()
			if content := c.shown("tickets/search", nil, tool); content.Parts[0].ContentType != engine.ViewType {
				b.Fatal("there is no view")
			}
			r.fleet.Must(c.End(b.Context()))
		}
	}
	reportRatio(b, [2]int{10, 1}, show(1<<20), show(10<<20))
}
