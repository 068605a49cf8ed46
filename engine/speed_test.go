package engine_test

import (
	"crypto"
	"fmt"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
)

// BenchmarkEgress checks a call from a context of 20 signers, and reports the
// cost as a share of one Ed25519 verification, timed in turn with it.
func BenchmarkEgress(b *testing.B) {
	r := newRig(b, func(c *engine.Config) { c.Store, c.Observe, c.Now = store.NewMemory(), nil, nil })
	c := r.chat()
	for i := range 20 {
		name := fmt.Sprint("signer-", i)
		c.read(c.hold("web/fetch", nil, signing(r.fleet.Adapter(name, testfleet.Tainted("web"), "web/*"), "text",
			testfleet.Tainted(fmt.Sprint("t", i%4)))))
	}
	call, ctx := request("any/taint", `{"url": "https://example.com/a/page", "limit": 10}`), b.Context()
	message := make([]byte, 256)
	signature, public := must(r.approver.Sign(nil, message, crypto.Hash(0))), r.approver.PublicKey()

	const batch = 100
	fastest := func(best time.Duration, work func() bool) time.Duration {
		start := time.Now()
		for range batch {
			if !work() {
				b.Fatal("the work failed")
			}
		}
		return min(best, time.Since(start))
	}
	egress, verification := time.Hour, time.Hour
	for b.Loop() {
		egress = fastest(egress, func() bool { _, err := c.Egress(ctx, call); return err == nil })
		verification = fastest(verification, func() bool { return public.Verify(message, signature) })
	}
	b.ReportMetric(float64(egress)/batch, "ns/op")
	b.ReportMetric(float64(egress)/float64(verification), "verifications/op")
}
