package main

import (
	"math"
	"runtime"
	"time"
)

// An operation is what is timed. Its argument counts up, to pick an input.
type operation func(i int)

// A stopwatch is how long one comparison lasts.
type stopwatch time.Duration

const (
	batchTime   = time.Millisecond
	leastRounds = 8
)

// race returns each operation's time in µs. They take turns in short batches,
// and each keeps its best, so that a busy machine slows none more than another.
func (s stopwatch) race(operations ...operation) []float64 {
	runtime.GC()
	best, done := make([]float64, len(operations)), make([]int, len(operations))
	for i := range best {
		best[i] = math.Inf(1)
	}
	for round, start := 0, time.Now(); round < leastRounds || time.Since(start) < time.Duration(s); round++ {
		for i, run := range operations {
			count := 1 + int(micros(batchTime)/best[i])
			began := time.Now()
			for n := range count {
				run(done[i] + n)
			}
			took := micros(time.Since(began))
			done[i] += count
			best[i] = min(best[i], max(took, 1)/float64(count)) // a coarse clock can read zero
		}
	}
	return best
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
