//go:build unix

package sqlstore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
)

const writerRules = `
version: 1
sinks:
  fs/clean: {store: disk, writes: [], entries: [path]}
  fs/tainted: {store: disk, writes: [web], entries: [path], tolerates: [web]}
sources:
  fs/*: {label: []}
`

func ownCPU() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWritersOfOneStore compares 128 writers of different paths with 8. They are shared
// between two replicas, each with an engine and connections of its own.
func BenchmarkWritersOfOneStore(b *testing.B) {
	for _, kind := range databases {
		for _, tool := range []string{"fs/clean", "fs/tainted"} {
			b.Run(kind.name+"/"+tool[3:], func(b *testing.B) {
				db, rules := kind.empty(b), must(policy.Parse([]byte(writerRules)))
				var sessions []*engine.Session
				replicas := []*engine.Engine{
					must(engine.New(engine.Config{Store: db.open(b), Policy: rules})),
					must(engine.New(engine.Config{Store: db.open(b), Policy: rules})),
				}
				for n := range 128 {
					sessions = append(sessions, must(replicas[n%2].NewSession(b.Context(), fmt.Sprint("s", n))))
				}
				var files atomic.Int64
				var cpu, elapsed [2]time.Duration
				const calls = 512
				for b.Loop() {
					for i, writers := range []int{8, 128} {
						began, used := time.Now(), ownCPU()
						var all sync.WaitGroup
						for n, session := range sessions[:writers] {
							all.Go(func() {
								for range calls / writers {
									writeFile(b.Context(), session, tool, fmt.Sprintf("/srv/u%d/f%d", n, files.Add(1)))
								}
							})
						}
						all.Wait()
						cpu[i], elapsed[i] = cpu[i]+ownCPU()-used, elapsed[i]+time.Since(began)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(cpu[0].Seconds()*1000/float64(b.N*calls), "ms-CPU/call-of-8")
				b.ReportMetric(float64(b.N*calls)/elapsed[0].Seconds(), "calls/s-of-8")
				b.ReportMetric(cpu[1].Seconds()/cpu[0].Seconds(), "128/8-CPU")
				b.ReportMetric(elapsed[0].Seconds()/elapsed[1].Seconds(), "128/8-throughput")
			})
		}
	}
}

func writeFile(ctx context.Context, session *engine.Session, tool, path string) {
	call := must(session.Egress(ctx, engine.Request{Tool: tool, Arguments: fmt.Appendf(nil, `{"path": %q}`, path)}))
	must(call.RunAndRead(ctx, func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{}, nil
	}))
}
