package main

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/verify"
)

const mebibyte = 1 << 20

// A finding is a line of the second table.
type finding struct{ measure, result string }

func scaling(s stopwatch) []finding {
	f := newFleet()
	o := f.library()
	findings := []finding{allocations(o), twoCores(s, o), manyKeys(s, f, o), forgery(s, o), delegated(s, f)}
	return append(findings, linearity(s, o)...)
}

// allocated returns how often, and how many bytes, one operation allocates.
func allocated(run operation) (count, size uint64) {
	const runs = 8
	run(0) // refills the pools that a collection has emptied
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range runs {
		run(i)
	}
	runtime.ReadMemStats(&after)
	return (after.Mallocs - before.Mallocs) / runs, (after.TotalAlloc - before.TotalAlloc) / runs
}

func allocations(o ours) finding {
	smallCount, smallSize := allocated(verifying(o, newResults(1, 1, 256)))
	largeCount, largeSize := allocated(verifying(o, newResults(1, 1, 60*mebibyte)))
	return finding{
		"Allocations to verify 256 B, and 60 MiB",
		fmt.Sprintf("%d (%d B), and %d (%d B)", smallCount, smallSize, largeCount, largeSize),
	}
}

func twoCores(s stopwatch, o ours) finding {
	const batch = 512 // long enough to hide the waking of a second thread
	one := verifying(o, newResults(2*batch, 1, 256))
	workers := func(count int) operation {
		return func(int) {
			var group sync.WaitGroup
			for worker := range count {
				group.Go(func() {
					for i := range batch {
						one(worker*batch + i)
					}
				})
			}
			group.Wait()
		}
	}
	t := s.race(workers(1), workers(2))
	return finding{
		"Two cores sharing a Verifier, against one (256 B)",
		fmt.Sprintf("%.2f times the throughput", 2*t[0]/t[1]),
	}
}

// delegated has a Verifier of its own, in which both keys have a table.
func delegated(s stopwatch, f fleet) finding {
	direct, results := f.library(), newResults(512, 1, 256)
	pod := direct.signedBy(f.keys[1], envelope.WithDelegateTTL(envelope.DefaultDelegateTTL))
	t := s.race(verifying(direct, results), verifying(pod, results))
	return finding{
		"Verifying 256 B from a busy delegate, against a direct seal",
		fmt.Sprintf("%.1f µs (%.2f times)", t[1], t[1]/t[0]),
	}
}

// manyKeys shows the cost of tables that do not all fit in a core's cache.
func manyKeys(s stopwatch, f fleet, o ours) finding {
	var byKey []operation
	for _, key := range f.keys {
		byKey = append(byKey, verifying(o.signedBy(key), newResults(256, 1, 256)))
	}
	t := s.race(func(i int) { byKey[i%len(byKey)](i / len(byKey)) })
	return finding{fmt.Sprintf("Verifying 256 B from %d keys in turn", len(byKey)), fmt.Sprintf("%.1f µs", t[0])}
}

func forgery(s stopwatch, o ours) finding {
	refusing := func(size int) operation {
		r := newResults(1, 1, size)[0]
		forged := o.sign(r)
		signature := must(envelope.Inspect(forged[0])).Signature
		forged[0][bytes.Index(forged[0], signature)] ^= 1 // in R, which is checked last
		return func(int) {
			if err := o.verify(forged, r.nonce); !errors.Is(err, verify.BadSignature) {
				check(errors.Join(errors.New("want a bad signature"), err))
			}
		}
	}
	const roomForSeal = 1 << 10
	t := s.race(refusing(256), refusing(envelope.DefaultMaxBytes-roomForSeal))
	return finding{"Refusing a bad signature on 256 B, and on 64 MiB", fmt.Sprintf("%.1f µs, and %.1f µs", t[0], t[1])}
}

func linearity(s stopwatch, o ours) []finding {
	// Both sizes go through 60 MiB, so that the processor's cache favours neither.
	small, large := newResults(10, 1, 6*mebibyte), newResults(1, 1, 60*mebibyte)
	t := s.race(verifying(o, small), verifying(o, large), signing(o, small), signing(o, large))
	_, smallSize := allocated(signing(o, small))
	_, largeSize := allocated(signing(o, large))
	times := func(small, large float64) string {
		return fmt.Sprintf("%.1f ms, and %.1f ms (%.1f times)", small/1000, large/1000, large/small)
	}
	return []finding{
		{"Verifying 6 MiB, and 60 MiB", times(t[0], t[1])},
		{"Signing 6 MiB, and 60 MiB", times(t[2], t[3])},
		{
			"Memory that `Seal` allocates for them",
			fmt.Sprintf("%.1f MiB, and %.1f MiB", float64(smallSize)/mebibyte, float64(largeSize)/mebibyte),
		},
	}
}
