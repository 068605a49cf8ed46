package operator_test

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

const day = 24 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func newKey() *keys.PrivateKey { return must(keys.Generate()) }

func newPublic() keys.PublicKey { return newKey().PublicKey() }

func adapter(name string) trust.Key {
	return trust.Key{
		Name: name, Role: trust.Adapter, Public: newPublic(), Tools: []string{name + "/*"},
		Floor: testfleet.Tainted(name),
	}
}

func states(fleet *testfleet.Fleet) string {
	var list []string
	for _, key := range operator.List(fleet.Bundle(), fleet.Now()) {
		list = append(list, string(key.State))
	}
	return strings.Join(list, " ")
}

// want checks an error's class, if one is given, and its words.
func want(t *testing.T, err, class error, words string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, class, words)
	}
}

func TestNewRefusesABadSetup(t *testing.T) {
	root := newKey()
	for _, test := range []struct {
		words string
		setup operator.Setup
	}{
		{"no signer", operator.Setup{RootSigners: []crypto.Signer{root}}},
		{"no signer", operator.Setup{RootSigners: []crypto.Signer{nil}, Publisher: newKey()}},
		{"threshold", operator.Setup{Publisher: newKey()}},
		{"threshold", operator.Setup{RootSigners: []crypto.Signer{root}, Threshold: 2, Publisher: newKey()}},
		{"twice", operator.Setup{RootSigners: []crypto.Signer{root, root}, Publisher: newKey()}},
		{"empty", operator.Setup{OfflineRootKeys: []keys.PublicKey{{}}, Publisher: newKey()}},
		{"not both", operator.Setup{
			RootSigners: []crypto.Signer{root}, OfflineRootKeys: []keys.PublicKey{newPublic()}, Publisher: newKey(),
		}},
	} {
		want(t, errOf(operator.New(test.setup)), nil, test.words)
	}
	fleet := must(operator.New(operator.Setup{RootSigners: []crypto.Signer{root, newKey()}, Publisher: newKey()}))
	if threshold := fleet.Bundle().Root().Threshold; threshold != 2 {
		t.Errorf("an unstated threshold is %d of 2", threshold)
	}
	if (*operator.Fleet)(nil).Bundle() != nil || new(operator.Fleet).Bundle() != nil {
		t.Error("a zero Fleet has a bundle")
	}
}

func TestARefusedChangeLeavesTheFleetAsItWas(t *testing.T) {
	fleet := testfleet.New(t)
	web, stolen := adapter("web"), adapter("stolen")
	fleet.Must(fleet.Enroll(web, stolen, adapter("old"), trust.Key{
		Name: "boss", Role: trust.Approver, Public: newPublic(),
	}))
	fleet.Must(errors.Join(fleet.RevokeKey("stolen", "test"), fleet.Retire("old"), fleet.Retire("boss")))
	before, root := fleet.File(), fleet.Bundle().Root()
	withKey := func(name string, public keys.PublicKey) trust.Key {
		key := adapter(name)
		key.Public = public
		return key
	}
	want(t, fleet.Enroll(adapter("web")), operator.ErrNameTaken, "rotate")
	want(t, fleet.Enroll(adapter("new"), adapter("new")), operator.ErrNameTaken, "rotate")
	want(t, fleet.Enroll(adapter("boss")), operator.ErrNameTaken, "role")
	want(t, fleet.Enroll(withKey("new", web.Public)), operator.ErrKeyInUse, "as web")
	want(t, fleet.Enroll(withKey("new", stolen.Public)), operator.ErrKeyInUse, "revoked")
	want(t, fleet.Enroll(withKey("new", root.Keys[0])), operator.ErrKeyInUse, "root")
	want(t, fleet.Enroll(withKey("new", root.Publishers[0])), operator.ErrKeyInUse, "publisher")
	want(t, fleet.Enroll(withKey("new", keys.PublicKey{})), nil, "no public key")
	twice := newPublic()
	want(t, fleet.Enroll(withKey("one", twice), withKey("two", twice)), trust.ErrInvalid, "already enrolled")
	want(t, fleet.Rotate("wbe", newPublic(), day), operator.ErrUnknownKey, "wbe")
	want(t, fleet.Rotate("web", web.Public, day), operator.ErrKeyInUse, "")
	want(t, fleet.Rotate("web", newPublic(), -day), nil, "negative")
	want(t, fleet.Rotate("old", newPublic(), day), operator.ErrRetired, "")
	want(t, fleet.Retire("wbe"), operator.ErrUnknownKey, "")
	want(t, fleet.RevokeKey("wbe", "test"), operator.ErrUnknownKey, "")
	want(t, fleet.RevokeKey(root.Publishers[0].String(), "test"), nil, "trust root propose")
	want(t, fleet.RevokeRevision("wbe", "1", "test"), operator.ErrUnknownKey, "")
	want(t, fleet.RevokeRevision("boss", "1", "test"), operator.ErrUnknownKey, "")
	if err := fleet.RevokeRevision("web", "", "test"); err == nil || errors.Is(err, trust.ErrInvalid) {
		t.Errorf("an empty revision is the caller's fault, not the file's: %v", err)
	}
	want(t, fleet.RenewFor(0), nil, "a second")
	if !bytes.Equal(fleet.File(), before) ||
		!reflect.DeepEqual(fleet.Bundle(), must(trust.Parse(before, fleet.Pin()))) {
		t.Error("the fleet changed")
	}
	fleet.Must(fleet.Enroll(adapter("old"), adapter("stolen")))
}

func TestRotationCopiesTheTerms(t *testing.T) {
	for _, terms := range []trust.Key{
		adapter("web"),
		{
			Name: "web", Role: trust.Authority, Public: newPublic(), Tools: []string{"shell/*"},
			Removes: []string{"web"}, AddsReaders: []string{"bob"},
		},
	} {
		fleet := testfleet.New(t)
		terms.NotAfter = fleet.Now().Add(10 * day)
		fleet.Must(fleet.Enroll(terms))
		expected, next := fleet.Bundle().Contents().Keys[0], newPublic()
		fleet.Advance(day)
		fleet.Must(fleet.Rotate("web", next, time.Hour))
		expected.Public, expected.NotBefore = next, expected.NotBefore.Add(day)
		expected.NotAfter = expected.NotAfter.Add(day)
		if got, _ := fleet.Bundle().Key(next.ID()); !reflect.DeepEqual(got, expected) {
			t.Errorf("got %+v, want %+v", got, expected)
		}
	}
}

func TestAKeysLife(t *testing.T) {
	fleet := testfleet.New(t)
	first, later := adapter("web"), adapter("mail")
	later.NotBefore = fleet.Now().Add(30 * day)
	for i, step := range []struct {
		do   func() error
		want string
	}{
		{func() error { return fleet.Enroll(later, first) }, "pending active"},
		{func() error { return fleet.Rotate("web", newPublic(), time.Hour) }, "pending retiring active"},
		// A second rotation gives the first key no longer to live.
		{func() error { return fleet.Rotate("web", newPublic(), day) }, "pending retiring retiring active"},
		{func() error { fleet.Advance(time.Hour); return nil }, "pending retired retiring active"},
		{func() error { return fleet.RevokeKey(first.Public.String(), "found") }, "pending revoked retiring active"},
		{func() error { return fleet.RevokeKey("web", "stolen") }, "pending revoked revoked revoked"},
		{func() error { return fleet.Rotate("web", newPublic(), day) }, "pending revoked revoked revoked active"},
		{func() error { return fleet.Retire("web") }, "pending revoked revoked revoked retired"},
		{
			func() error { return fleet.Rotate("mail", newPublic(), 0) },
			"retired revoked revoked revoked retired pending",
		},
	} {
		before := fleet.Bundle()
		fleet.Must(step.do())
		if fleet.Must(fleet.Bundle().Follows(before)); states(fleet) != step.want {
			t.Fatalf("step %d: %s, want %s", i, states(fleet), step.want)
		}
	}
	if records := fleet.Bundle().Contents().Revocations; len(records) != 3 || records[0].Reason != "found" {
		t.Errorf("want one record for each key: %v", records)
	}
}

func TestAReasonNeverStopsARevocation(t *testing.T) {
	fleet := testfleet.New(t)
	for i, reason := range []string{"", "\xff\x00\n\"", strings.Repeat("é", 1<<20)} {
		id := trust.ClaimID{byte(i)}
		if fleet.Must(fleet.RevokeClaim(id, reason)); !fleet.Bundle().ClaimRevoked(id) || len(fleet.File()) > 8<<10 {
			t.Errorf("reason %d: the file has %d bytes", i, len(fleet.File()))
		}
	}
}

func TestRenewalAfterExpiryKeepsTheLife(t *testing.T) {
	fleet := testfleet.New(t)
	if life := fleet.Bundle().Expires().Sub(fleet.Now()); life != 7*day {
		t.Errorf("a bundle lives %s", life)
	}
	fleet.Must(fleet.RenewFor(time.Hour))
	fleet.Advance(30 * day)
	if fleet.Must(fleet.Renew()); !fleet.Bundle().Expires().Equal(fleet.Now().Add(time.Hour)) {
		t.Errorf("it expires at %s", fleet.Bundle().Expires())
	}
}

func TestResume(t *testing.T) {
	c := newCouncil(t)
	want(t, errOf(operator.Resume(c.File(), trust.Pin{1}, c.publisher)), trust.ErrWrongPin, "")
	want(t, must(operator.Resume(c.File(), c.Pin(), newKey())).Renew(), trust.ErrInvalid, "no publisher")
	resumed := must(operator.Resume(c.File(), c.Pin(), c.publisher))
	if err := errors.Join(resumed.Enroll(adapter("mail")), resumed.Bundle().Follows(c.Bundle())); err != nil {
		t.Error(err)
	}
}

func TestConcurrentChangesAllLand(t *testing.T) {
	fleet := testfleet.New(t)
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() {
			if err := fleet.Enroll(adapter(fmt.Sprint("a", i))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if contents := fleet.Bundle().Contents(); len(contents.Keys) != 12 || contents.Version != 13 {
		t.Errorf("%d keys in bundle %d", len(contents.Keys), contents.Version)
	}
}

func TestANameIsTakenWhileAnyOfItsKeysSigns(t *testing.T) {
	fleet, next := testfleet.New(t), newPublic()
	fleet.Must(errors.Join(fleet.Enroll(adapter("web")), fleet.Rotate("web", next, day),
		fleet.RevokeKey(next.String(), "test")))
	want(t, fleet.Enroll(adapter("web")), operator.ErrNameTaken, "")
}

var errUnplugged = errors.New("unplugged")

type unplugged struct{ crypto.Signer }

func (unplugged) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) { return nil, errUnplugged }

func TestASignerThatFailsIsReported(t *testing.T) {
	c := newCouncil(t)
	want(t,
		errOf(operator.New(operator.Setup{RootSigners: []crypto.Signer{unplugged{c.alice}}, Publisher: c.publisher})),
		errUnplugged, "")
	want(t,
		errOf(operator.New(operator.Setup{RootSigners: []crypto.Signer{c.alice}, Publisher: unplugged{c.publisher}})),
		errUnplugged, "")
	want(t, c.propose(operator.RootChange{}).Sign(unplugged{c.alice}), errUnplugged, "")
}
