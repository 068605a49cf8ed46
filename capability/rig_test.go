package capability_test

import (
	"errors"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

const sink = "page/render"

// A rig is a fleet with one key that signs claims, and a claim yet to be signed.
type rig struct {
	*testfleet.Fleet
	key   *keys.PrivateKey
	terms capability.Terms
	grant capability.Grant
}

func newRig(t testfleet.T, role trust.Role, changes ...func(*trust.Key)) *rig {
	r := &rig{Fleet: testfleet.New(t)}
	enrolled := trust.Key{Name: "signer", Role: role, Tools: []string{"page/*"}}
	if role == trust.Authority {
		enrolled.Removes, enrolled.AddsReaders = []string{"*"}, []string{"*"}
	}
	for _, change := range changes {
		change(&enrolled)
	}
	r.key = r.Add(enrolled)
	r.terms = capability.Terms{
		Pin: r.Pin(), Adapter: "escaper", Tool: "html/escape", NotBefore: r.Now(), Expires: r.Now().Add(time.Hour),
		Removes: []string{"web"}, Sinks: []string{sink},
	}
	r.grant = capability.Grant{
		Pin: r.Pin(), Issued: r.Now(), Expires: r.Now().Add(time.Hour),
		Subject: capability.Subject{
			Denial: "d1", Session: "chat", Sink: sink, Reason: "tainted", Arguments: [32]byte{1},
			Sources: [32]byte{2},
		},
	}
	return r
}

func (r *rig) declare() ([]byte, trust.ClaimID) {
	signed, id, err := capability.Declare(r.key, r.terms)
	r.Must(err)
	return signed, id
}

func (r *rig) approve() ([]byte, trust.ClaimID) {
	signed, id, err := capability.Approve(r.key, r.grant)
	r.Must(err)
	return signed, id
}

func (r *rig) release(signed []byte, bundle *trust.Bundle) (capability.Release, error) {
	declaration, err := capability.OpenDeclaration(signed, bundle, r.Now())
	if err != nil {
		return capability.Release{}, err
	}
	return declaration.At(sink, bundle, r.Now())
}

func wantReason(t testing.TB, err error, want capability.Reason) {
	t.Helper()
	if got, _ := errors.AsType[capability.Reason](err); got != want || (err == nil) != (want == "") {
		t.Errorf("got %v, want %q", err, want)
	}
}
