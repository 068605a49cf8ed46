package verify

import (
	"bytes"
	"crypto/fips140"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/edtable"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// A tableRig is a fleet and one Verifier whose tables a test can see.
type tableRig struct {
	*testfleet.Fleet
	t        *testing.T
	verifier *Verifier
}

func newTableRig(t *testing.T, options ...Option) tableRig {
	fleet := testfleet.New(t)
	verifier, err := New(fleet, append(options, WithClock(fleet.Now))...)
	fleet.Must(err)
	return tableRig{fleet, t, verifier}
}

func (r tableRig) enroll(name string) *keys.PrivateKey {
	return r.Add(trust.Key{Name: name, Role: trust.Adapter, Tools: []string{"web/*"}, Floor: lattice.Bottom()})
}

func (r tableRig) sealedBy(key *keys.PrivateKey) []byte {
	return r.Seal(r.Sealer(key), envelope.Header{Tool: "web/fetch"}, lattice.Bottom(), "hello")
}

// expect verifies sealed so many times. A nil want is success.
func (r tableRig) expect(times int, sealed []byte, want error) {
	r.t.Helper()
	for range times {
		result, err := r.verifier.Verify(r.t.Context(), sealed, Call{Tool: "web/fetch", Unbound: true})
		if !errors.Is(err, want) || result.Label().IsTop() != (want != nil) {
			r.t.Errorf("got %v and %v, want %v", result.Label(), err, want)
			return
		}
	}
}

func (r tableRig) warm(key *keys.PrivateKey) { r.expect(usesForTable, r.sealedBy(key), nil) }

func (r tableRig) table(key *keys.PrivateKey) *table { return r.verifier.tables.find(key.PublicKey()) }

func (r tableRig) withBadSignature(sealed []byte) []byte {
	u, err := envelope.Inspect(sealed)
	r.Must(err)
	forged := bytes.Clone(sealed)
	forged[bytes.Index(sealed, u.Signature)] ^= 1
	return forged
}

func TestTableIsEarnedByRepeatedUse(t *testing.T) {
	r := newTableRig(t)
	key, other := r.enroll("web"), r.enroll("other")
	r.expect(usesForTable-1, r.sealedBy(key), nil)
	r.expect(1, r.sealedBy(other), nil)
	if r.table(key) != nil {
		t.Fatal("a cold key has a table")
	}
	r.expect(1, r.sealedBy(key), nil)
	if r.table(key) == nil || r.table(other) != nil {
		t.Fatal("want a table for the busy key alone")
	}

	// Only a table that is really consulted can spoil a verdict.
	var err error
	r.table(key).key, err = edtable.New(other.PublicKey().Ed25519())
	r.Must(err)
	r.expect(1, r.sealedBy(key), BadSignature)
}

func TestTableIsNotEarnedByRefusedSeals(t *testing.T) {
	r := newTableRig(t)
	forged, revoked := r.enroll("forged"), r.enroll("revoked")
	r.Must(r.RevokeKey("revoked", "test"))
	r.expect(2*usesForTable, r.withBadSignature(r.sealedBy(forged)), BadSignature)
	r.expect(2*usesForTable, r.sealedBy(revoked), Revoked)
	r.expect(2*usesForTable, r.sealedBy(testfleet.Key(t)), UnknownKey)
	if r.verifier.tables.slots[0].Load() != nil || len(r.verifier.tables.uses) != 0 {
		t.Fatal("refused seals took up memory")
	}
}

func TestTableOutlivesABundleAndKeepsNoVerdict(t *testing.T) {
	r := newTableRig(t)
	key := r.enroll("web")
	r.warm(key)
	built, sealed := r.table(key), r.sealedBy(key)
	r.Must(r.Renew())
	r.expect(usesForTable, sealed, nil)
	if built == nil || r.table(key) != built {
		t.Fatal("the table did not survive a new bundle")
	}
	r.expect(1, r.withBadSignature(sealed), BadSignature)
	r.expect(1, bytes.Replace(sealed, []byte("text/plain"), []byte("text/plaim"), 1), BadSignature)
	r.expect(1, bytes.Replace(sealed, []byte("hello"), []byte("jello"), 1), ContentMismatch)
	r.Must(r.RevokeKey("web", "test"))
	r.expect(1, sealed, Revoked)
}

func TestTablesOfDeadKeysGiveWay(t *testing.T) {
	r := newTableRig(t)
	steady, newest := r.enroll("steady"), r.enroll("web")
	r.warm(steady)
	built := r.table(steady)
	for rotation := range 2 * maxTables {
		r.warm(newest)
		if r.table(newest) == nil || r.table(steady) != built {
			t.Fatalf("after %d rotations, a live key has no table", rotation)
		}
		newest = testfleet.Key(t)
		r.Must(r.Rotate("web", newest.PublicKey(), 0))
		r.Advance(idleSeconds * time.Second)
		r.expect(1, r.sealedBy(steady), nil)
	}
}

func TestTablesOfBusyKeysStay(t *testing.T) {
	for _, wait := range []time.Duration{time.Second, -time.Second} { // a clock can be set back
		r := newTableRig(t)
		late := r.enroll("late")
		for i := range maxTables {
			r.warm(r.enroll(fmt.Sprint("web", i)))
		}
		r.Advance((idleSeconds - 1) * wait)
		r.warm(late)
		if r.table(late) != nil {
			t.Fatal("a table was taken from a key in use")
		}
		r.Advance(wait)
		r.warm(late)
		if r.table(late) == nil {
			t.Fatal("an idle table did not give way")
		}
	}
}

func TestTableCountsAreBounded(t *testing.T) {
	counts := newTables()
	for i := range 2 * maxCounted {
		counts.earned(keys.ID{byte(i), byte(i >> 8)})
	}
	if len(counts.uses) > maxCounted {
		t.Fatalf("%d keys are counted", len(counts.uses))
	}
}

func TestTablesUnderConcurrentUse(t *testing.T) {
	r := newTableRig(t)
	signers := []*keys.PrivateKey{r.enroll("a"), r.enroll("b")}
	var group sync.WaitGroup
	for i := range 8 {
		sealed := r.sealedBy(signers[i%2])
		forged := r.withBadSignature(sealed)
		group.Go(func() {
			for range usesForTable {
				r.expect(1, sealed, nil)
				r.expect(1, forged, BadSignature)
			}
		})
	}
	group.Wait()
	if r.verifier.tables.slots[len(signers)].Load() != nil {
		t.Fatal("a key has two tables")
	}
}

func TestTablesCanBeTurnedOff(t *testing.T) {
	r := newTableRig(t, WithoutTables())
	key := r.enroll("web")
	r.warm(key)
	r.expect(1, r.withBadSignature(r.sealedBy(key)), BadSignature)
	if r.table(key) != nil {
		t.Fatal("a table was built")
	}
}

func TestTablesAreOffInFIPSMode(t *testing.T) {
	const fips = "fips140=on"
	if os.Getenv("GODEBUG") != fips { // the mode is fixed when a process starts
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "GODEBUG="+fips)
		if output, err := again.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS")) {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	r := newTableRig(t)
	key := r.enroll("web")
	r.warm(key)
	if !fips140.Enabled() || r.table(key) != nil {
		t.Fatalf("FIPS mode is %v, and the table is %p", fips140.Enabled(), r.table(key))
	}
}
