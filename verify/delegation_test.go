package verify_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A delegated is a fleet with one adapter, which has delegated to a pod for a minute.
type delegated struct {
	*testfleet.Fleet
	parent, pod *keys.PrivateKey
	grant       []byte
	verifier    *verify.Verifier
}

func newDelegated(tb testing.TB) *delegated {
	d := &delegated{Fleet: testfleet.New(tb), pod: testfleet.Key(tb)}
	d.parent = d.Add(trust.Key{
		Name: "web", Role: trust.Adapter, Tools: []string{"web/*"}, Floor: testfleet.Tainted("web"),
	})
	var err error
	d.grant, err = envelope.Delegate(tb.Context(), d.parent, d.pod.PublicKey(), envelope.Terms{
		Tools: []string{"web/fetch"}, Floor: testfleet.Tainted("pod"),
		NotBefore: d.Now(), Expires: d.Now().Add(time.Minute),
	})
	d.Must(err)
	d.verifier, err = verify.New(d, verify.WithClock(d.Now))
	d.Must(err)
	return d
}

var delegatedCall = verify.Call{Tool: "web/fetch", Unbound: true}

func (d *delegated) sealed() []byte {
	sealer := d.Sealer(d.pod, envelope.WithDelegation(d.grant))
	return d.Seal(sealer, envelope.Header{Tool: "web/fetch"}, lattice.Bottom(), "page")
}

func TestARememberedDelegationIsJudgedAgain(t *testing.T) {
	for reason, change := range map[verify.Reason]func(*delegated, verify.Seal){
		verify.Expired:    func(d *delegated, _ verify.Seal) { d.Advance(time.Minute) },
		verify.KeyRetired: func(d *delegated, _ verify.Seal) { d.Must(d.Retire("web")) },
		verify.Revoked: func(d *delegated, seal verify.Seal) {
			d.Must(d.RevokeClaim(trust.ClaimID(seal.Delegation), "stolen"))
		},
	} {
		d := newDelegated(t)
		sealed := d.sealed()
		result, err := d.verifier.Verify(t.Context(), sealed, delegatedCall)
		d.Must(err)
		if seal := result.Seal(); seal.KeyID != d.parent.PublicKey().ID() || seal.Signer != "web" {
			t.Errorf("the seal names %s, not the parent", seal.KeyID)
		}
		change(d, result.Seal())
		if _, err := d.verifier.Verify(t.Context(), sealed, delegatedCall); !errors.Is(err, reason) {
			t.Errorf("got %v, want %s", err, reason)
		}
	}
}

// The delegate signs whatever the fuzzer makes of its delegation, for a verifier that remembers the real one.
func FuzzDelegation(f *testing.F) {
	d := newDelegated(f)
	_, err := d.verifier.Verify(f.Context(), d.sealed(), delegatedCall)
	d.Must(err)
	f.Add([]byte{})
	for i := range d.grant {
		change := make([]byte, i+1)
		change[i] = 1
		f.Add(change)
	}
	// The input is a change to the delegation, since each process of a run has keys of its own.
	f.Fuzz(func(t *testing.T, change []byte) {
		grant := append(bytes.Clone(d.grant), make([]byte, max(0, len(change)-len(d.grant)))...)
		for i, bits := range change {
			grant[i] ^= bits
		}
		sealer, err := envelope.NewSealer(d.pod, envelope.WithDelegation(grant), envelope.WithClock(d.Now))
		if err != nil {
			return
		}
		sealed, _ := sealer.Seal(envelope.Header{Tool: "web/fetch"}, envelope.Part{Label: lattice.Bottom()})
		want := lattice.Top()
		if bytes.Equal(grant, d.grant) {
			want = testfleet.Tainted("pod", "web")
		}
		if result, err := d.verifier.Verify(t.Context(), sealed, delegatedCall); result.Label() != want {
			t.Fatalf("%x gave %v (%v), want %v", grant, result.Label(), err, want)
		}
	})
}
