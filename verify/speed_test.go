package verify

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// fullVerification returns a function that verifies an envelope with what a
// busy adapter adds: a revision, a request digest, a status, several taints
// and readers. It has been called often enough to earn a table.
func fullVerification(tb testing.TB, parts, size int, options ...Option) func() {
	fleet := testfleet.New(tb)
	key := fleet.Add(trust.Key{
		Name: "mail", Role: trust.Adapter, Tools: []string{"mail/*"}, Floor: testfleet.Tainted("mail"),
	})
	sealer := fleet.Sealer(key, envelope.WithRevision("1.4.2"))
	call := Call{Tool: "mail/search", Nonce: envelope.NewNonce(), Request: envelope.DigestOf([]byte("request"))}
	header := envelope.Header{Tool: call.Tool, Nonce: call.Nonce, Request: call.Request, Status: new(200)}
	verifier, err := New(fleet, append(options, WithClock(fleet.Now))...)
	fleet.Must(err)

	verification := func(size int) func() {
		var list []envelope.Part
		for i := range parts {
			label := lattice.Must(testfleet.Tainted("attachment", "external", "mail").OnlyFor("alice@corp.example",
				fmt.Sprintf("user%d@corp.example", i)))
			list = append(list, envelope.Part{
				Label: label, ContentType: "text/plain", Content: []byte(strings.Repeat("x", size)),
			})
		}
		sealed, err := sealer.Seal(header, list...)
		fleet.Must(err)
		return func() {
			if _, err := verifier.Verify(tb.Context(), sealed, call); err != nil {
				tb.Fatal(err)
			}
		}
	}
	warm := verification(0)
	for range usesForTable {
		warm()
	}
	return verification(size)
}

func TestVerifyAllocatesLittleAtAnySize(t *testing.T) {
	for _, size := range []int{0, 256, 64 << 10, 4 << 20} {
		verify := fullVerification(t, 1, size)
		// The least of several, since the counters are the whole process's, and
		// the race detector empties pools at random.
		count, bytes := ^uint64(0), ^uint64(0)
		for range 30 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			verify()
			runtime.ReadMemStats(&after)
			count, bytes = min(count, after.Mallocs-before.Mallocs), min(bytes, after.TotalAlloc-before.TotalAlloc)
		}
		if count > 20 || bytes >= 2<<10 {
			t.Errorf("%d bytes of content: %d allocations, of %d bytes in all; want at most 20, under 2 KiB",
				size, count, bytes)
		}
	}
}

// BenchmarkVerify is for profiling. The figures come from bench/speed.
func BenchmarkVerify(b *testing.B) {
	for _, c := range []struct {
		name    string
		parts   int
		options []Option
	}{{"tables", 1, nil}, {"no_tables", 1, []Option{WithoutTables()}}, {"64_parts", 64, nil}} {
		b.Run(c.name, func(b *testing.B) {
			verify := fullVerification(b, c.parts, 256, c.options...)
			b.ReportAllocs()
			for b.Loop() {
				verify()
			}
		})
	}
}
