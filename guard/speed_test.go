package guard_test

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
)

// BenchmarkOverhead reports a turn of one call as a multiple of Egress and
// RunAndRead with the same tool. The database is in memory and nothing is
// signed, so the engine is at its quickest. The two take turns in batches, and the
// figure is the median.
func BenchmarkOverhead(b *testing.B) {
	const batch = 100
	ctx, arguments, page := b.Context(), []byte(`{"url": "https://news.example"}`), bytes.Repeat([]byte("news "), 50)
	var tool engine.Tool = func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{Body: page}, nil
	}
	eng := must(engine.New(engine.Config{Store: store.NewMemory(), Policy: must(policy.Parse([]byte(rules)))}))
	g := must(guard.New(eng, guard.Config{Tools: []guard.Tool{{Name: "web/fetch", Run: tool}}}))
	chat := must(g.Start(ctx, "chat"))
	timed := func(run func()) time.Duration {
		start := time.Now()
		for range batch {
			run()
		}
		return time.Since(start)
	}
	var ratios []float64
	for b.Loop() {
		bare := timed(func() {
			call := must(chat.Session().Egress(ctx, engine.Request{Tool: "web/fetch", Arguments: arguments}))
			must(call.RunAndRead(ctx, tool))
		})
		guarded := timed(func() {
			if reply := chat.Turn(ctx, guard.Call{Name: "web__fetch", Arguments: arguments})[0]; reply.Failed {
				b.Fatal(reply.Text)
			}
		})
		ratios = append(ratios, float64(guarded)/float64(bare))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "guarded/bare")
}
