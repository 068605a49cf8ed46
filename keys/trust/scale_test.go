package trust_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

// large returns a file with n keys, and ten times as many records of all three kinds.
func large(n int) *forge {
	enrolled, records := []object{adapter("web", web.jwk())}, []object{}
	for i := range 10 * n {
		seed := sha256.Sum256(fmt.Append(nil, i))
		if i+1 < n {
			enrolled = append(enrolled, adapter(fmt.Sprint("adapter-", i), signer{ed25519.NewKeyFromSeed(seed[:])}.jwk()))
		}
		records = append(records, []object{
			record("key", b64(seed[:])), record("claim", trust.ClaimID(seed[:16]).String()), record("revision", fmt.Sprint("web@0.", i)),
		}[i%3])
	}
	return newForge().set("keys", enrolled).revoke(records...)
}

// Loading is linear if each size has the same rate in MB/s.
func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprintf("keys=%d/records=%d", n, 10*n), func(b *testing.B) {
			f := large(n)
			file, pin := f.file(), f.pin()
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				must(trust.Parse(file, pin))
			}
			b.ReportMetric(float64(len(file))/1e6, "MB")
		})
	}
}

// The two bundles take turns, so that a busy machine slows both alike.
func BenchmarkVerifyUnderALargeBundle(b *testing.B) {
	sealed := seal(must(envelope.NewSealer(web, envelope.WithRevision("1.0"))))
	verifiers := []*verify.Verifier{must(verify.New(newForge().parsed())), must(verify.New(large(10000).parsed()))}
	var times [2][]time.Duration
	for b.Loop() {
		for i, verifier := range verifiers {
			began := time.Now()
			must(verifier.Verify(b.Context(), sealed, call))
			times[i] = append(times[i], time.Since(began))
		}
	}
	median := func(list []time.Duration) float64 { return float64(slices.Sorted(slices.Values(list))[len(list)/2]) }
	b.ReportMetric(median(times[0]), "ns/one-key")
	b.ReportMetric(median(times[1]), "ns/large")
	b.ReportMetric(median(times[1])/median(times[0]), "large/one-key")
}
