package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

func TestReleaseHappensAtEgress(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	declaration, id := r.declare()
	quoted := c.quote(declaration, c.page(web))
	if call := c.allows("shell/exec", args{"a": quoted, "b": quoted}); quoted.Label != web || call.Label() != clean {
		t.Errorf("held as %v, and sent as %v", quoted.Label, call.Label())
	}
	if releases := r.eventsOf(engine.ReleaseEvent); len(releases) != 1 || releases[0].Claim != id {
		t.Errorf("releases: %+v", releases)
	}
	c.denies(engine.Tainted, "shell/exec", args{"x": c.quote(declaration, c.page(testfleet.Tainted("web", "mail")))})
	c.denies(engine.Reader, "shell/exec", args{"x": c.quote(declaration, c.page(onlyFor("alice")))})

	r.fleet.Must(r.fleet.RevokeClaim(id, "misses backticks"))
	c.denies(engine.ClaimRevoked, "shell/exec", args{"a": quoted, "b": c.page(web)})
	c.denies(engine.Top, "shell/exec", args{"a": quoted, "b": c.hold("web/fetch", nil, bare)})
	c.allows("any/taint", args{"x": quoted})
}

func TestReleaseEndsWithItsAuthorityOrSanitizer(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*rig) error
		reason engine.Reason
	}{
		"authority revoked": {
			func(r *rig) error { return r.fleet.RevokeKey("security", "stolen") }, engine.ClaimRevoked,
		},
		"authority retired": {func(r *rig) error { return r.fleet.Retire("security") }, engine.Tainted},
		"expired":           {func(r *rig) error { r.fleet.Advance(30 * time.Minute); return nil }, engine.Tainted},
		"sanitizer revoked": {func(r *rig) error { return r.fleet.RevokeKey("quoter", "stolen") }, engine.Top},
		"input revoked":     {func(r *rig) error { return r.fleet.RevokeKey("tools", "stolen") }, engine.Top},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c := r.chat()
			declaration, _ := r.declare(func(terms *capability.Terms) { terms.Unlabeled = true })
			quoted := c.quote(declaration, c.page(web))
			c.allows("shell/exec", args{"x": quoted})
			r.fleet.Must(test.change(r))
			c.denies(test.reason, "shell/exec", args{"x": quoted})
		})
	}
}

func TestLiteralArgumentAfterReadingShellQuotedTextIsDenied(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	declaration, _ := r.declare()
	quoted := c.quote(declaration, c.page(web))
	c.read(quoted)
	c.denies(engine.Tainted, "shell/exec", args{"x": "'quoted'"})
	c.denies(engine.Tainted, "shell/exec", args{"x": quoted})
}

func TestOnlyLastingReleaseSurvivesToolsStoresAndReading(t *testing.T) {
	for _, lasts := range []bool{false, true} {
		r := newRig(t)
		c := r.chat()
		declaration, id := r.declare(func(terms *capability.Terms) { terms.Lasting = lasts })
		quoted := c.quote(declaration, c.page(web))
		c.allows("memory/write", args{"x": quoted})
		for _, value := range []engine.Value{
			c.hold("text/upper", args{"x": quoted}, r.signed(clean)), c.hold("local/memory", nil, bare),
		} {
			if lasts {
				c.allows("shell/exec", args{"x": value})
			} else {
				c.denies(engine.Tainted, "shell/exec", args{"x": value})
			}
		}
		if lasts {
			c.read(quoted)
			c.allows("shell/exec", args{"x": "literal"})
			c.denies(engine.Tainted, "page/render", nil)
			r.fleet.Must(r.fleet.RevokeClaim(id, "too wide"))
			c.denies(engine.ClaimRevoked, "shell/exec", nil)
		}
	}
}

func TestReleasedSourceDoesNotCoverAnUnreleasedOne(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	declaration, _ := r.declare(lasting)
	page := c.page(web)
	c.read(c.quote(declaration, page))
	c.read(page)
	c.denies(engine.Tainted, "shell/exec", nil)
}

func TestSanitizerDoesNotReleaseItsCallersContext(t *testing.T) {
	r := newRig(t)
	parent := r.chat()
	fork := parent.fork()
	declaration, _ := r.declare(lasting)
	fork.read(fork.page(web))
	chosen := must(fork.Give(t.Context(), fork.quote(declaration, fork.page(web)).ID, parent.Session))
	parent.denies(engine.Tainted, "shell/exec", args{"x": chosen})
	parent.allows("shell/exec", args{"x": parent.quote(declaration, chosen)})
}

func TestReleaseAtSinkThatItDoesNotNameIsDenied(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	declaration, id := r.declare()
	denial := c.denial(engine.Tainted, "page/render", args{"x": c.quote(declaration, c.page(web))})
	refused := denial.Offenders[0].RefusedClaims
	if len(refused) != 1 || refused[0] != (flow.RefusedClaim{ID: id, Reason: capability.NotPermitted}) {
		t.Errorf("refused: %+v", refused)
	}
}

func TestDeclarationFromAnotherPinAdapterOrRoleIsDenied(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	signed := func(declaration []byte, _ trust.ClaimID) []byte { return declaration }
	for name, declaration := range map[string][]byte{
		"pin":      signed(r.declare(func(terms *capability.Terms) { terms.Pin[0]++ })),
		"adapter":  signed(r.declare(func(terms *capability.Terms) { terms.Adapter = "tools" })),
		"tool":     signed(r.declare(func(terms *capability.Terms) { terms.Tool = "text/upper" })),
		"role":     signed(r.declareWith(r.approver)),
		"stranger": signed(r.declareWith(testfleet.Key(t))),
		"garbage":  []byte("garbage"),
	} {
		t.Log(name)
		c.denies(engine.Tainted, "shell/exec", args{"x": c.quote(declaration, c.page(web))})
	}
}

func TestSanitizerNamingAnInputThatItWasNotGivenIsDenied(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	declaration, _ := r.declare()
	for _, given := range []args{nil, {"text": "text"}, {"text": c.page(web)}} {
		quoted := c.hold("text/quote", given, r.sanitizing(declaration, "text", "something else"))
		denial := c.denial(engine.Top, "shell/exec", args{"x": quoted})
		if denial.Offenders[0].Why != verify.MissingInput {
			t.Errorf("got %v", denial)
		}
	}
}

func TestSanitizerKeepingQuietAboutAnInputIsDenied(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	declaration, _ := r.declare()
	both := args{"text": c.page(web, web)}
	c.allows("shell/exec", args{"x": c.hold("text/quote", both, r.sanitizing(declaration, "text2", "text"))})
	c.denies(engine.Tainted, "shell/exec", args{
		"x": c.hold("text/quote", both, r.sanitizing(declaration, "text", "text")),
	})
}

func TestSanitizersOwnFloorStays(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	r.sanitizer = r.fleet.Adapter("hosted-quoter", web, "text/*")
	declaration, _ := r.declare(func(terms *capability.Terms) { terms.Adapter = "hosted-quoter" })
	c.denies(engine.Tainted, "shell/exec", args{"x": c.quote(declaration, c.page(web))})
}

func TestOnlyAbsentInputIsReleasedByUnlabeled(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	absent := c.hold("web/fetch", nil, bare)
	ordinary, _ := r.declare()
	c.denies(engine.Top, "shell/exec", args{"x": c.quote(ordinary, absent)})

	unlabeled, id := r.declare(func(terms *capability.Terms) { terms.Unlabeled, terms.Sinks = true, []string{"*"} })
	released := c.quote(unlabeled, absent)
	c.allows("log/append", args{"x": released})
	c.denies(engine.Reader, "shell/exec", args{"x": released})

	forged := responding(engine.Response{
		Body: r.fleet.Seal(r.fleet.Sealer(testfleet.Key(t)), envelope.Header{Tool: "web/fetch"}, clean, "bare"),
	})
	both := c.hold("text/quote", args{"a": absent, "b": c.hold("web/fetch", nil, forged)}, r.sanitizing(unlabeled))
	c.denies(engine.Top, "log/append", args{"x": both})
	r.fleet.Must(r.fleet.RevokeClaim(id, "too wide"))
	c.denies(engine.Top, "log/append", args{"x": released})
}

func TestDenialSaysWhyADeclarationWasRefusedOnTheWayIn(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	stranger, _ := r.declareWith(testfleet.Key(t))
	borrowed, _ := r.declare(func(terms *capability.Terms) { terms.Adapter = "tools" })
	for want, declaration := range map[capability.Reason][]byte{
		capability.Malformed: []byte("junk"), capability.UnknownKey: stranger, capability.NotPermitted: borrowed,
	} {
		quoted := c.quote(declaration, c.page(web))
		refused := c.denial(engine.Tainted, "shell/exec", args{"x": quoted}).Offenders[0].RefusedClaims
		if len(refused) != 1 || refused[0].Reason != want {
			t.Errorf("got %v, want %s", refused, want)
		}
	}
}

func TestOnePartOfASanitizersOutputIsNotReleased(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	declaration, _ := r.declare()
	quoted := c.hold("text/quote", args{"text": c.page(web)},
		func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
			sealed, err := r.sanitizer.Seal(
				envelope.Header{
					Tool: attempt.Tool, Nonce: attempt.Nonce, Declaration: declaration,
					Inputs: []envelope.Digest{envelope.DigestOf([]byte("text"))},
				},
				envelope.Part{Label: clean, Content: []byte("'")},
				envelope.Part{Label: clean, Content: []byte("text'")})
			return engine.Response{Body: sealed}, err
		})
	c.allows("shell/exec", args{"x": quoted})
	c.denies(engine.Tainted, "shell/exec", args{"x": quoted.Parts[1]})
}

func TestIngestEventNamesOnlyADeclarationThatWasAttached(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	own, id := r.declare()
	borrowed, _ := r.declare(func(terms *capability.Terms) { terms.Adapter = "tools" })
	page := c.page(web)
	c.quote(own, page)
	c.quote(borrowed, page)
	if events := r.eventsOf(engine.IngestEvent); events[1].Claim != id || events[2].Claim != (trust.ClaimID{}) {
		t.Errorf("got %+v", events)
	}
}

func TestDeclarationsBeyondTheCacheAreCheckedAgain(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	page := c.page(web)
	first, _ := r.declare()
	quoted := c.quote(first, page)
	for range 256 {
		other, _ := r.declare()
		c.quote(other, page)
	}
	c.allows("shell/exec", args{"x": quoted})

	// Another replica has never opened it, and trusts nobody.
	r.config.Trust = nil
	c.Session = must(engine.New(r.config)).Session(c.Name())
	offenders := c.denial(engine.Top, "shell/exec", args{"x": quoted}).Offenders
	refused := offenders[len(offenders)-1].RefusedClaims
	if len(refused) != 1 || refused[0].Reason != capability.StaleTrust {
		t.Errorf("got %v", refused)
	}
}
