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
			enrolled = append(enrolled,
				adapter(fmt.Sprint("adapter-", i), signer{ed25519.NewKeyFromSeed(seed[:])}.jwk()))
		}
		records = append(records, []object{
			record("key", b64(seed[:])), record("claim", trust.ClaimID(seed[:16]).String()),
			record("revision", fmt.Sprint("web@0.", i)),
		}[i%3])
	}
	return newForge().set("keys", enrolled).revoke(records...)
}

// Loading is linear if a byte costs the same at each size. The sizes take turns,
// with as many bytes each, so that a busy machine slows them alike.
func BenchmarkLoadALargeBundle(b *testing.B) {
	sizes, pin := []int{100, 1000, 10000}, newForge().pin()
	var files [3][]byte
	for i, n := range sizes {
		files[i] = large(n).file()
	}
	var perByte [3]float64
	for b.Loop() {
		for i, n := range sizes {
			began, times := time.Now(), 10000/n
			for range times {
				must(trust.Parse(files[i], pin))
			}
			perByte[i] += float64(time.Since(began)) / float64(times*len(files[i]))
		}
	}
	b.ReportMetric(float64(len(files[2]))/1e6, "MB")
	b.ReportMetric(perByte[2]*float64(len(files[2]))/float64(b.N)/1e6, "ms/load")
	b.ReportMetric(perByte[2]/perByte[0], "per-byte-10000/100-keys")
	b.ReportMetric(perByte[2]/perByte[1], "per-byte-10000/1000-keys")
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
