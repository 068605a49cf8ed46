package verify_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ed25519"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

var (
	search  = envelope.Header{Tool: "web/search"}
	unbound = verify.Call{Tool: "web/search", Unbound: true}
)

// A rig is an enrolled adapter with a clean floor, and a verifier.
type rig struct {
	*testfleet.Fleet
	sealer   *envelope.Sealer
	verifier *verify.Verifier
}

func newRig(t testing.TB) rig {
	// The key is fixed, so that each process of a fuzzing run trusts the same one.
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	fleet := testfleet.New(t)
	public, err := keys.NewPublicKey(key.Public())
	fleet.Must(err)
	fleet.Must(fleet.Enroll(trust.Key{
		Name: "web", Role: trust.Adapter, Public: public, Tools: []string{"web/*"}, Floor: lattice.Bottom(),
	}))
	verifier, err := verify.New(fleet, verify.WithClock(fleet.Now))
	fleet.Must(err)
	return rig{fleet, fleet.Sealer(key, envelope.WithRevision("1.4.2")), verifier}
}

func (r rig) seal(labels ...lattice.Label) []byte {
	var parts []envelope.Part
	for i, label := range labels {
		parts = append(parts, envelope.Part{
			Label: label, ContentType: "text/plain", Content: fmt.Append(nil, "hit ", i),
		})
	}
	sealed, err := r.sealer.Seal(search, parts...)
	r.Must(err)
	return sealed
}

func (r rig) verify(data []byte) (verify.Result, error) {
	return r.verifier.Verify(context.Background(), data, unbound)
}

func (r rig) wantTop(t rapid.TB, data []byte) {
	t.Helper()
	result, err := r.verify(data)
	stated := slices.ContainsFunc(result.Parts(), func(part verify.Part) bool { return !part.Label().IsTop() })
	if !errors.Is(err, result.Reason()) || result.Verified() || !result.Label().IsTop() ||
		stated || len(result.Parts()) == 0 {
		t.Fatalf("%x gave %v, %v", data, result.Label(), err)
	}
}

func TestAnyChangeToAnyByteGivesTop(t *testing.T) {
	r := newRig(t)
	sealed := r.seal(lattice.Bottom(), testfleet.Tainted("web"))
	if _, err := r.verify(sealed); err != nil {
		t.Fatal(err)
	}
	for at := range sealed {
		for bit := range 8 {
			sealed[at] ^= 1 << bit
			r.wantTop(t, sealed)
			sealed[at] ^= 1 << bit
		}
		r.wantTop(t, sealed[:at])
		r.wantTop(t, slices.Concat(sealed[:at], sealed[at+1:]))
	}
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(sealed)).Draw(t, "from")
		to := min(len(sealed), from+rapid.IntRange(0, 4).Draw(t, "removed"))
		changed := slices.Concat(sealed[:from], rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "added"), sealed[to:])
		if !bytes.Equal(changed, sealed) {
			r.wantTop(t, changed)
		}
	})
}

func FuzzVerify(f *testing.F) {
	r := newRig(f)
	web := testfleet.Tainted("web")
	f.Add(r.seal(web))
	f.Add([]byte(`{"label":[]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := r.verify(data)
		if err != nil {
			r.wantTop(t, data)
		} else if parts := result.Parts(); result.Label() != web || len(parts) != 1 ||
			string(parts[0].Content()) != "hit 0" {
			t.Fatalf("accepted %x, which the key did not sign", data)
		}
	})
}

func TestZeroValuesAreTop(t *testing.T) {
	var zero verify.Result
	if !zero.Label().IsTop() || zero.Verified() || zero.Reason() != verify.Absent || !(verify.Part{}).Label().IsTop() {
		t.Error("a zero Result or Part is not TOP")
	}
	r := newRig(t)
	sealed := r.seal(lattice.Bottom())
	verifiers := []*verify.Verifier{nil, {}}
	for _, bundle := range []*trust.Bundle{nil, {}} {
		verifier, err := verify.New(bundle)
		r.Must(err)
		verifiers = append(verifiers, verifier)
	}
	for i, verifier := range verifiers {
		result, err := verifier.Verify(t.Context(), sealed, unbound)
		if !errors.Is(err, verify.StaleTrust) || !result.Label().IsTop() {
			t.Errorf("verifier %d: %v, %v", i, result.Label(), err)
		}
	}
	if _, err := r.verifier.Verify(t.Context(), sealed, verify.Call{}); !errors.Is(err, verify.WrongCall) {
		t.Errorf("the zero Call: %v", err)
	}
	if _, err := r.verify(nil); !errors.Is(err, verify.Absent) {
		t.Errorf("no bytes: %v", err)
	}
}

func TestNewRefusesBadSetUp(t *testing.T) {
	if _, err := verify.New(nil); err == nil {
		t.Error("no source was accepted")
	}
	for name, option := range map[string]verify.Option{
		"no clock": verify.WithClock(nil), "no size": verify.WithMaxBytes(0),
	} {
		if _, err := verify.New(new(trust.Bundle), option); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestSizeLimits(t *testing.T) {
	r := newRig(t)
	zeros := make([]byte, envelope.DefaultMaxBytes+1)
	if _, err := r.verify(zeros); !errors.Is(err, verify.TooLarge) {
		t.Errorf("past the default: %v", err)
	}
	if _, err := r.verify(zeros[1:]); !errors.Is(err, verify.Absent) {
		t.Errorf("at the default: %v", err)
	}
	if _, err := r.verify([]byte("\x83\x6blabelseal/1\x5a\x00\x04\x00\x01")); !errors.Is(err, verify.TooLarge) {
		t.Errorf("a seal past its limit: %v", err)
	}
}

func TestEachPartKeepsItsOwnLabel(t *testing.T) {
	r := newRig(t)
	var many []string
	for i := range lattice.MaxTaints {
		many = append(many, fmt.Sprint(i))
	}
	web := testfleet.Tainted("web")
	for _, c := range []struct{ other, whole lattice.Label }{
		{testfleet.Tainted("mail"), testfleet.Tainted("mail", "web")},
		{lattice.Top(), lattice.Top()},
		{testfleet.Tainted(many...), lattice.Top()},
	} {
		result, err := r.verify(r.seal(c.other, web))
		if !result.Verified() || result.Label() != c.whole || errors.Is(err, verify.DeclaredTop) != c.whole.IsTop() {
			t.Fatalf("got %v, %v; want %v", result.Label(), err, c.whole)
		}
		first, last := result.Parts()[0], result.Parts()[1]
		if first.Label() != c.other || last.Label() != web || string(last.Content()) != "hit 1" ||
			last.ContentType() != "text/plain" {
			t.Errorf("the parts are %v", result.Parts())
		}
		seal := result.Seal()
		if seal.Signer != "web" || seal.Revision != "1.4.2" || seal.Tool != search.Tool || !seal.Issued.Equal(r.Now()) {
			t.Errorf("the seal is %+v", seal)
		}
	}
}

func TestPartsCannotBeDroppedOrReordered(t *testing.T) {
	r := newRig(t)
	sealed := r.seal(lattice.Bottom(), testfleet.Tainted("web"))
	for _, contents := range []string{"\x81\x45hit 0", "\x82\x45hit 1\x45hit 0", "\x82\x45hit 0\x45hit 0"} {
		_, err := r.verify(bytes.Replace(sealed, []byte("\x82\x45hit 0\x45hit 1"), []byte(contents), 1))
		if !errors.Is(err, verify.ContentMismatch) {
			t.Errorf("%q: %v", contents, err)
		}
	}
}

func TestBackdatingDoesNotOutliveAKey(t *testing.T) {
	r := newRig(t)
	sealed := r.seal(lattice.Bottom())
	r.Advance(time.Minute)
	r.Must(r.Retire("web"))
	if _, err := r.verify(sealed); !errors.Is(err, verify.KeyRetired) {
		t.Errorf("got %v", err)
	}
}

// lagging is a source that learns of a newer bundle only when it is asked to look.
type lagging struct {
	held, newest *trust.Bundle
	looks        int
}

func (s *lagging) Bundle() *trust.Bundle { return s.held }

func (s *lagging) Recheck(context.Context) *trust.Bundle {
	s.held, s.looks = s.newest, s.looks+1
	return s.held
}

func TestOnlyAnUnknownKeyAsksForANewerBundle(t *testing.T) {
	r := newRig(t)
	source := &lagging{held: r.Bundle()}
	sealed := r.Seal(r.Adapter("new", lattice.Bottom(), "*"), search, lattice.Bottom(), "hit")
	source.newest = r.Bundle()
	verifier, err := verify.New(source, verify.WithClock(r.Now))
	r.Must(err)
	for range 2 {
		if _, err := verifier.Verify(t.Context(), sealed, unbound); err != nil || source.looks != 1 {
			t.Errorf("%v, after %d looks", err, source.looks)
		}
	}
}

func TestConcurrentUseAcrossARevocation(t *testing.T) {
	r := newRig(t)
	var workers, halfway sync.WaitGroup
	var ids sync.Map
	revoked := make(chan struct{})
	for worker := range 8 {
		halfway.Add(1)
		workers.Go(func() {
			label := testfleet.Tainted(fmt.Sprint(worker))
			check := func(mayPass, mayFail bool) {
				sealed, sealErr := r.sealer.Seal(search, envelope.Part{Label: label})
				result, err := r.verify(sealed)
				if _, seen := ids.LoadOrStore(result.Seal().ID, true); seen && err == nil {
					t.Error("two seals have one id")
				}
				passed, failed := result.Label() == label, errors.Is(err, verify.Revoked)
				if (!passed || !mayPass) && (!failed || !mayFail) {
					t.Errorf("worker %d: %v, %v", worker, result.Label(), errors.Join(sealErr, err))
				}
			}
			check(true, false)
			halfway.Done()
			for range 20 {
				check(true, true)
			}
			<-revoked
			check(false, true)
		})
	}
	halfway.Wait()
	err := r.RevokeKey("web", "test")
	close(revoked)
	workers.Wait()
	r.Must(err)
}
