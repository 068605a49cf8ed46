package engine_test

import (
	"encoding/hex"
	"testing"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

// The digests in this file are those of the first release. Stored approvals
// are signed over them, so a test that fails here must not be given new values.
func wantDigest(t *testing.T, got [32]byte, want string) {
	t.Helper()
	if hex.EncodeToString(got[:]) != want {
		t.Errorf("the digest is %x, want %s", got, want)
	}
}

func TestApprovalDigestOfOffendersIsFrozen(t *testing.T) {
	signed := flow.Origin{Tool: "web/fetch", KeyID: keys.ID{1}, Revision: "r1"}
	subject := engine.Review{
		Arguments:  []byte(`{"b": 1.0, "a": "x"}`),
		Parts:      []engine.Part{{ContentType: "text/plain", Content: []byte("attached")}},
		AttachedAs: []string{"file"},
		Denial: &engine.Denial{Value: "v1", Offenders: []flow.Offender{
			{Influence: flow.Influence{Why: verify.Absent}, Reason: engine.Top},
			{Influence: flow.Influence{Origin: signed, Label: must(web.OnlyFor("ann"))}, Reason: engine.Tainted,
				Taints: []string{"mail", "web"}, HiddenFrom: []string{"*"}},
			{Influence: flow.Influence{Origin: signed, Label: onlyFor("ann")}, Reason: engine.ClaimRevoked,
				ByReference: true, Argument: "body", HiddenFrom: []string{"bob", "é\u202e\x1b"},
				RefusedClaims: []flow.RefusedClaim{{ID: trust.ClaimID{2}, Reason: capability.Revoked}}},
		}},
	}.Subject()
	wantDigest(t, subject.Arguments, "18c9f9de9f4fc51e9677b1bc8ea620d96b356c2735026c6bb841dca2af3e3fd6")
	wantDigest(t, subject.Sources, "76285855a330c358d22f09740fbc620a4175585dbf681e338df5481c25dc9b82")
}

func TestApprovalDigestOfProblemsIsFrozen(t *testing.T) {
	r := newRig(t, func(c *engine.Config) {
		c.Policy = must(policy.Parse([]byte(`
version: 1
sinks:
  mail/send:
    on_deny: review
    recipients: [to, cc, bcc]
    arguments: {template: {one_of: [plain, "x*"]}}
`)))
	})
	c := r.chat()
	r.overwrite(store.Key{Kind: "session", ID: c.Name()}, func([]byte) []byte {
		return []byte(`{"epoch":"e1","created":"2026-01-01T00:00:00Z","ttl_seconds":604800,"context":[]}`)
	})
	r.engine = must(engine.New(r.config)) // the first would take that record for a rollback
	c = chat{r.engine.Session(c.Name()), r}
	call := request("mail/send", `{"to": {}, "CC": "ann", "template": "fancy"}`)
	call.Attachments = []engine.Attachment{
		{ID: must(c.Vouch(t.Context(), "user", clean, engine.Part{})).ID, Argument: "bcc"},
	}
	denial := c.EgressTurn(t.Context(), call)[0].Denial
	if len(denial.Problems) != 4 {
		t.Fatalf("the problems are %q", denial.Problems)
	}
	wantDigest(t, must(r.engine.Review(t.Context(), denial.ID)).Subject().Sources,
		"ca25e5f023a2d6bc64a661cd307df12e5da89c8dacee0c9df30117b6d26af6b6")
}
