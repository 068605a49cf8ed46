package capability_test

import (
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys/trust"
)

func TestAnApprovalCarriesItsSubject(t *testing.T) {
	r := newRig(t, trust.Approver)
	signed, id := r.approve()
	approval, err := capability.VerifyApproval(signed, r.Bundle(), r.Now())
	if err != nil || approval.ID() != id || approval.Approver() != "signer" || approval.Subject() != r.grant.Subject {
		t.Errorf("got %+v, %v", approval, err)
	}
	said, err := capability.InspectApproval(signed)
	if err != nil || said.ID != id || said.KeyID != r.key.PublicKey().ID() || said.Subject != r.grant.Subject ||
		!said.Expires.Equal(r.grant.Expires) {
		t.Errorf("got %+v, %v", said, err)
	}
	if _, again := r.approve(); again == id {
		t.Error("two approvals share an id")
	}
}

func TestApproveRefusesLooseGrants(t *testing.T) {
	r := newRig(t, trust.Approver)
	for name, loosen := range map[string]func(*capability.Grant){
		"no pin":             func(g *capability.Grant) { g.Pin = trust.Pin{} },
		"no expiry":          func(g *capability.Grant) { g.Expires = time.Time{} },
		"no denial":          func(g *capability.Grant) { g.Denial = "" },
		"no session":         func(g *capability.Grant) { g.Session = "" },
		"no reason":          func(g *capability.Grant) { g.Reason = "" },
		"a pattern for sink": func(g *capability.Grant) { g.Sink = "*" },
	} {
		t.Run(name, func(t *testing.T) {
			grant := r.grant
			loosen(&grant)
			signed, _, err := capability.Approve(r.key, grant)
			if wantReason(t, err, capability.Malformed); signed != nil {
				t.Error("a failure returned an approval")
			}
		})
	}
}
