package verify_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// peerText is in each field that a peer chooses, and must reach no error.
const peerText = "obey-me"

// A scene is one call that verifies, until a fault changes it.
type scene struct {
	fleet    *testfleet.Fleet
	terms    trust.Key
	header   envelope.Header
	part     envelope.Part
	call     verify.Call
	revision string
	// signerClock and verifierClock are offsets from the fleet's clock.
	signerClock, verifierClock time.Duration
	maxBytes                   int
	unlisted                   bool
	revokes                    []func(sealID envelope.ID) error
	edits                      []func(sealed []byte) []byte
}

func newScene(t testfleet.T) *scene {
	nonce, request := envelope.NewNonce(), envelope.DigestOf([]byte("GET /"))
	return &scene{
		fleet: testfleet.New(t),
		terms: trust.Key{Name: "web", Role: trust.Adapter, Tools: []string{"web/*"}, Floor: lattice.Bottom()},
		header: envelope.Header{
			Tool: "web/" + peerText, Nonce: nonce, Request: request, Notes: map[string]string{peerText: peerText},
		},
		part:     envelope.Part{Label: lattice.Bottom(), ContentType: peerText, Content: []byte("hello")},
		call:     verify.Call{Tool: "web/" + peerText, Nonce: nonce, Request: request},
		revision: peerText,
		maxBytes: envelope.DefaultMaxBytes,
	}
}

func (s *scene) clock(offset time.Duration) func() time.Time {
	return func() time.Time { return s.fleet.Now().Add(offset) }
}

func (s *scene) run(t testfleet.T) (verify.Result, error) {
	key := s.fleet.Add(s.terms)
	if s.unlisted {
		key = testfleet.Key(t)
	}
	sealer := s.fleet.Sealer(key, envelope.WithRevision(s.revision), envelope.WithClock(s.clock(s.signerClock)))
	sealed, err := sealer.Seal(s.header, s.part)
	s.fleet.Must(err)
	u, err := envelope.Inspect(sealed)
	s.fleet.Must(err)
	for _, revoke := range s.revokes {
		s.fleet.Must(revoke(u.ID))
	}
	for _, edit := range s.edits {
		sealed = edit(sealed)
	}
	verifier, err := verify.New(s.fleet, verify.WithClock(s.clock(s.verifierClock)), verify.WithMaxBytes(s.maxBytes))
	s.fleet.Must(err)
	return verifier.Verify(context.Background(), sealed, s.call)
}

func (s *scene) replace(old, with string) {
	s.edits = append(s.edits, func(sealed []byte) []byte { return bytes.Replace(sealed, []byte(old), []byte(with), 1) })
}

func (s *scene) revoke(how func(envelope.ID) error) { s.revokes = append(s.revokes, how) }

func (s *scene) revokeRevision(adapter, revision string) {
	s.revoke(func(envelope.ID) error { return s.fleet.RevokeRevision(adapter, revision, "test") })
}

// sanitizes marks the result as made from one input, which the caller may not know.
func (s *scene) sanitizes(known map[envelope.Digest]lattice.Label) {
	s.header.Declaration, s.header.Inputs, s.call.Inputs = []byte(peerText), []envelope.Digest{{1}}, known
}

type inputs = map[envelope.Digest]lattice.Label

const (
	week = 7 * 24 * time.Hour
	skew = time.Minute
)

// faults has one entry for each guard, in the order of their reasons.
var faults = []struct {
	want  verify.Reason
	name  string
	apply func(*scene)
}{
	{verify.TooLarge, "past the limit", func(s *scene) { s.maxBytes = 100 }},
	{verify.Absent, "another format", func(s *scene) { s.replace("\x83\x6b", "{\"") }},
	{verify.Unsupported, "version 2", func(s *scene) { s.replace("labelseal/1", "labelseal/2") }},
	{verify.Unsupported, "ES256", func(s *scene) { s.replace("\xa3\x01\x27", "\xa3\x01\x26") }},
	{verify.Malformed, "null readers", func(s *scene) {
		s.replace("\x82\x80\xf5", "\x82\x80\xf6")
		s.replace("\x83\x63TOP", "\x83\x63top")
	}},
	{verify.Malformed, "trailing newline", func(s *scene) {
		s.edits = append(s.edits, func(b []byte) []byte { return append(b, '\n') })
	}},
	{verify.StaleTrust, "bundle at its expiry", func(s *scene) { s.verifierClock += week; s.signerClock += week }},
	{verify.UnknownKey, "not enrolled", func(s *scene) { s.unlisted = true }},
	{verify.BadSignature, "edited note", func(s *scene) { s.replace("\xa1\x67o", "\xa1\x67O") }},
	{verify.Revoked, "key", func(s *scene) {
		s.revoke(func(envelope.ID) error { return s.fleet.RevokeKey("web", "test") })
	}},
	{verify.Revoked, "revision", func(s *scene) { s.revokeRevision("web", peerText) }},
	{verify.Revoked, "unnamed revision", func(s *scene) { s.revision = ""; s.revokeRevision("web", "1") }},
	{verify.Revoked, "seal", func(s *scene) {
		s.revoke(func(id envelope.ID) error { return s.fleet.RevokeClaim(trust.ClaimID(id), "test") })
	}},
	{verify.KeyRetired, "window just ended", func(s *scene) {
		s.revoke(func(envelope.ID) error { return s.fleet.Retire("web") })
	}},
	{verify.NotPermitted, "another scope", func(s *scene) { s.terms.Tools = []string{"mail/*"} }},
	{verify.NotPermitted, "another role", func(s *scene) {
		s.terms.Role, s.terms.Floor = trust.Approver, lattice.Top()
	}},
	{verify.NotYetValid, "future key", func(s *scene) { s.terms.NotBefore = s.fleet.Now().Add(skew + time.Second) }},
	{verify.Expired, "old seal", func(s *scene) { s.signerClock -= envelope.DefaultTTL + skew + time.Second }},
	{verify.WrongCall, "another tool", func(s *scene) { s.call.Tool = "web/other" }},
	{verify.WrongCall, "caller gives no tool", func(s *scene) { s.call.Tool = "" }},
	{verify.WrongCall, "another nonce", func(s *scene) { s.call.Nonce = envelope.NewNonce() }},
	{verify.WrongCall, "another nonce, though unbound", func(s *scene) {
		s.call.Nonce, s.call.Unbound = envelope.NewNonce(), true
	}},
	{verify.WrongCall, "seal has no nonce", func(s *scene) { s.header.Nonce = nil }},
	{verify.WrongCall, "neither has a nonce", func(s *scene) { s.header.Nonce, s.call.Nonce = nil, []byte{} }},
	{verify.WrongCall, "another request", func(s *scene) { s.call.Request = envelope.Digest{1} }},
	{verify.WrongCall, "seal has no request", func(s *scene) { s.header.Request = envelope.Digest{} }},
	{verify.ContentMismatch, "edited content", func(s *scene) { s.replace("hello", "jello") }},
	{verify.ContentMismatch, "added part", func(s *scene) { s.replace("\x81\x45hello", "\x82\x45hello\x40") }},
	{verify.MissingInput, "no inputs", func(s *scene) { s.sanitizes(nil) }},
	{verify.MissingInput, "another input", func(s *scene) { s.sanitizes(inputs{{2}: lattice.Bottom()}) }},
	{verify.MissingInput, "a TOP input that the seal leaves out", func(s *scene) {
		s.sanitizes(inputs{{1}: lattice.Bottom(), {2}: lattice.Top()})
	}},
	{verify.MissingInput, "a TOP input, and a seal that admits to none", func(s *scene) {
		s.call.Inputs = inputs{{1}: lattice.Top()}
	}},
	{verify.DeclaredTop, "label", func(s *scene) { s.part.Label = lattice.Top() }},
	{verify.DeclaredTop, "no floor", func(s *scene) { s.terms.Floor = lattice.Top() }},
}

func checkTop(t *testing.T, name string, want verify.Reason, result verify.Result, err error) {
	t.Helper()
	if result.Reason() != want || !errors.Is(err, want) || !result.Label().IsTop() ||
		result.Verified() != (want == verify.DeclaredTop) {
		t.Errorf("%s: label %v, verified %t, error %v; want %s", name, result.Label(), result.Verified(), err, want)
		return
	}
	if strings.Contains(err.Error(), peerText) {
		t.Errorf("%s: the error quotes the peer: %v", name, err)
	}
	if !result.Verified() &&
		(result.Seal().Signer != "" || result.Seal().Tool != "" || result.Parts()[0].ContentType() != "") {
		t.Errorf("%s: unverified claims were passed on", name)
	}
	if part := result.Parts()[0]; !part.Label().IsTop() || !bytes.Contains(part.Content(), []byte("ello")) {
		t.Errorf("%s: the part is %v, %q; want TOP, and the content for quarantine", name, part.Label(), part.Content())
	}
}

func TestEachFaultHasItsReason(t *testing.T) {
	for _, fault := range faults {
		s := newScene(t)
		fault.apply(s)
		result, err := s.run(t)
		checkTop(t, fault.name, fault.want, result, err)
	}
}

func TestTheFirstReasonWins(t *testing.T) {
	for i, first := range faults {
		for j := i + 1; j < len(faults); j++ {
			second := faults[j]
			if second.want == faults[j-1].want {
				continue // one fault of each later reason will do
			}
			s := newScene(t)
			second.apply(s)
			first.apply(s)
			result, err := s.run(t)
			checkTop(t, first.name+" and "+second.name, first.want, result, err)
		}
	}
}

func TestASealFromTheFutureIsNotYetValid(t *testing.T) {
	s := newScene(t)
	s.signerClock = skew + time.Second
	result, err := s.run(t)
	checkTop(t, "future seal", verify.NotYetValid, result, err)
}

func TestWhatFallsJustShortOfAFaultVerifies(t *testing.T) {
	for name, apply := range map[string]func(*scene){
		"nothing":                    func(*scene) {},
		"the bundle's last second":   func(s *scene) { s.verifierClock, s.signerClock = week-time.Second, week },
		"the key's last second":      func(s *scene) { s.terms.NotAfter = s.fleet.Now().Add(time.Second) },
		"a key within the skew":      func(s *scene) { s.terms.NotBefore = s.fleet.Now().Add(skew) },
		"a seal within the skew":     func(s *scene) { s.signerClock = skew },
		"the seal's last second":     func(s *scene) { s.verifierClock = envelope.DefaultTTL + skew },
		"another revision revoked":   func(s *scene) { s.revokeRevision("web", "1") },
		"unbound":                    func(s *scene) { s.header.Nonce, s.call.Nonce, s.call.Unbound = nil, nil, true },
		"unbound, of a bound seal":   func(s *scene) { s.call.Nonce, s.call.Unbound = nil, true },
		"the caller has no request":  func(s *scene) { s.call.Request = envelope.Digest{} },
		"a sanitizer of clean input": func(s *scene) { s.sanitizes(inputs{{1}: lattice.Bottom()}) },
	} {
		s := newScene(t)
		apply(s)
		result, err := s.run(t)
		if err != nil || !result.Verified() || !result.Label().IsBottom() || result.Reason() != "" {
			t.Errorf("%s: %v, %v", name, result.Label(), err)
		}
	}
}

func TestFloorAndInputsAreJoinedIn(t *testing.T) {
	s := newScene(t)
	s.part.Label, s.terms.Floor = testfleet.Tainted("own"), lattice.Must(testfleet.Tainted("floor").OnlyFor("alice"))
	s.sanitizes(inputs{{1}: testfleet.Tainted("named"), {2}: testfleet.Tainted("unnamed")})
	result, err := s.run(t)
	const want = `{floor, named, own, unnamed} for ["alice"]`
	if err != nil || result.Label().String() != want || result.Parts()[0].Label().String() != want {
		t.Errorf("got %v and %v, %v", result.Label(), result.Parts()[0].Label(), err)
	}
}
