package sqlstore

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/store"
)

func cpuUsed() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCrowd compares 128 writers of different records with 8, in turns. Each
// handle has its own connections and locks, as a process does, and the default time-out.
func BenchmarkCrowd(b *testing.B) {
	for _, kind := range databases {
		for _, count := range []int{1, 2} {
			b.Run(fmt.Sprint(kind.name, "/handles=", count), func(b *testing.B) {
				db, options := kind.empty(b), []Option{WithTimeout(defaultTimeout)}
				if kind.name == "PostgreSQL" {
					options = append(options, WithStateFolder(b.TempDir()))
				}
				var handles []*Store
				for range count {
					handles = append(handles, must(db.try(b.Context(), options...)))
					defer handles[len(handles)-1].Close()
				}
				few, many := &crowd{writers: 8}, &crowd{writers: 128}
				for b.Loop() {
					few.write(b, handles)
					many.write(b, handles)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(many.cpu)/float64(few.cpu), "128/8-cpu")
				b.ReportMetric(float64(few.writes)/few.time.Seconds(), "8-writes/s")
				b.ReportMetric(float64(many.writes)/many.time.Seconds(), "128-writes/s")
				b.ReportMetric(float64(many.longest.Milliseconds()), "ms-longest-wait")
			})
		}
	}
}

type crowd struct {
	writers, writes    int
	cpu, time, longest time.Duration
}

func (c *crowd) write(b *testing.B, handles []*Store) {
	const writes = 1024
	var next atomic.Int64
	var all sync.WaitGroup
	cpu, start, longest := cpuUsed(), time.Now(), make([]time.Duration, c.writers)
	for writer := range c.writers {
		all.Go(func() {
			for n := next.Add(1); n <= writes; n = next.Add(1) {
				key, began := store.Key{Kind: "kind", ID: fmt.Sprint(c.writers, "/", c.writes+int(n))}, time.Now()
				check(put(b.Context(), handles[writer%len(handles)], key, string(resultContent)))
				longest[writer] = max(longest[writer], time.Since(began))
			}
		})
	}
	all.Wait()
	c.writes, c.cpu, c.time = c.writes+writes, c.cpu+cpuUsed()-cpu, c.time+time.Since(start)
	c.longest = max(c.longest, slices.Max(longest))
}
