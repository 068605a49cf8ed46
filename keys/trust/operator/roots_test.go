package operator_test

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

// A council is a fleet whose root needs two of three keys.
type council struct {
	*operator.Fleet
	alice, bob, carol, publisher *keys.PrivateKey
	now                          time.Time
}

func newCouncil(t *testing.T) *council {
	c := &council{alice: newKey(), bob: newKey(), carol: newKey(), publisher: newKey(), now: time.Now()}
	c.Fleet = must(operator.New(operator.Setup{
		RootSigners: []crypto.Signer{c.alice, c.bob, c.carol}, Threshold: 2, Publisher: c.publisher,
		Now: func() time.Time { return c.now },
	}))
	if err := c.Enroll(adapter("web")); err != nil {
		t.Fatal(err)
	}
	return c
}

// signed returns a copy that has travelled as a file, and been signed.
func signed(proposal *operator.Proposal, signers ...crypto.Signer) *operator.Proposal {
	proposal = must(operator.ParseProposal(must(proposal.Encode())))
	for _, signer := range signers {
		must(0, proposal.Sign(signer))
	}
	return proposal
}

func (c *council) propose(change operator.RootChange, signers ...crypto.Signer) *operator.Proposal {
	return signed(must(c.ProposeRoot(change)), signers...)
}

func TestALostRootKeyIsReplaced(t *testing.T) {
	c, dave := newCouncil(t), newKey()
	before := c.Bundle()
	draft := c.propose(operator.RootChange{
		Add: []keys.PublicKey{dave.PublicKey()}, Remove: []keys.ID{c.carol.PublicKey().ID()}, Threshold: 3,
	})
	want(t, draft.Sign(c.publisher), operator.ErrUnknownKey, "not a root key")
	want(t, draft.Sign(nil), keys.ErrInvalid, "")
	want(t, c.ApplyRoot(signed(draft, c.alice, c.alice, dave), c.publisher),
		operator.ErrUnsigned, "1 from the keys of root 1")
	// A new key that has not signed may be one that nobody holds.
	want(t, c.ApplyRoot(signed(draft, c.alice, c.bob), c.publisher), operator.ErrUnsigned, "1 from those of root 2")

	for _, holder := range []crypto.Signer{c.alice, c.bob, dave, c.alice} {
		must(0, draft.Merge(signed(draft, holder)))
	}
	if count := bytes.Count(must(draft.Encode()), []byte(`"signature"`)); count != 3 {
		t.Errorf("%d signatures from 3 holders", count)
	}
	must(0, c.ApplyRoot(draft, c.publisher))
	after := must(trust.Parse(c.File(), before.Pin()))
	if after.Follows(before) != nil || slices.Contains(after.Root().Keys, c.carol.PublicKey()) ||
		!reflect.DeepEqual(after.Contents().Keys, before.Contents().Keys) {
		t.Errorf("the new root is %+v", after.Root())
	}
	want(t, c.ApplyRoot(draft, c.publisher), operator.ErrProposal, "already in force")
}

// republish is what the holder of a publisher key can do without this package.
func republish(file []byte, pin trust.Pin, publisher crypto.Signer, edit func(*trust.Contents)) []byte {
	contents, document := must(trust.Parse(file, pin)).Contents(), must(trustdoc.Parse(file))
	edit(&contents)
	document.Bundle = trustdoc.NewJWS(must(json.Marshal(contents)))
	must(0, document.Bundle.Sign(publisher, trustdoc.Bundle))
	return must(document.Encode())
}

func TestANewRootRecoversFromAStolenPublisher(t *testing.T) {
	c, next, intruder := newCouncil(t), newKey(), adapter("web")
	web := c.Bundle().Contents().Keys[0]
	intruder.NotBefore, intruder.NotAfter = web.NotBefore, web.NotAfter
	theirs := republish(c.File(), c.Pin(), c.publisher, func(contents *trust.Contents) {
		contents.Version, contents.Keys = trustdoc.MaxVersion, append(contents.Keys, intruder)
		contents.Revocations = append(contents.Revocations, trust.Revocation{
			Kind: trust.KindKey, Target: web.Public.String(),
		})
	})
	accepted := must(trust.Parse(theirs, c.Pin()))
	want(t, must(operator.Resume(theirs, c.Pin(), c.publisher)).Renew(), nil, "a new root starts it again")

	proposal := c.propose(operator.RootChange{Publisher: next.PublicKey()}, c.alice, c.bob)
	want(t, c.ApplyRoot(proposal, c.publisher), operator.ErrLockout, "not one of its publishers")
	want(t, c.ApplyRoot(proposal, nil), operator.ErrLockout, "no signer")
	must(0, errors.Join(c.ApplyRoot(proposal, next), c.Renew(), c.Bundle().Follows(accepted)))
	_, enrolled := c.Bundle().Key(intruder.Public.ID())
	if enrolled || c.Bundle().KeyRevoked(web.Public.ID()) || c.Bundle().Contents().Version != 2 {
		t.Error("the thief's work survived")
	}
	want(t, errOf(trust.Parse(republish(c.File(), c.Pin(), c.publisher, func(*trust.Contents) {}), c.Pin())),
		trust.ErrInvalid, "no publisher")
}

func TestAnExpiredRootIsRenewed(t *testing.T) {
	c := newCouncil(t)
	old := c.propose(operator.RootChange{}, c.alice, c.bob)
	c.now = c.now.Add(800 * day)
	if must(0, c.RevokeKey("web", "still possible")); c.Bundle().Fresh(c.now) {
		t.Error("fresh under an expired root")
	}
	want(t, c.ApplyRoot(old, c.publisher), operator.ErrLockout, "expired")
	must(0, c.ApplyRoot(c.propose(operator.RootChange{}, c.bob, c.carol), c.publisher))
	if !c.Bundle().Fresh(c.now) || len(c.Bundle().Contents().Revocations) != 1 {
		t.Errorf("after renewal: %+v", c.Bundle().Contents())
	}
}

func TestRootsThatWouldLockTheOperatorOut(t *testing.T) {
	c := newCouncil(t)
	web, twice := c.Bundle().Contents().Keys[0].Public, newPublic()
	for _, test := range []struct {
		class  error
		change operator.RootChange
	}{
		{operator.ErrLockout, operator.RootChange{Threshold: 4}},
		{operator.ErrLockout, operator.RootChange{Threshold: -1}},
		{operator.ErrLockout, operator.RootChange{Life: -time.Hour}},
		{operator.ErrLockout, operator.RootChange{Remove: []keys.ID{c.alice.PublicKey().ID(), c.bob.PublicKey().ID()}}},
		{operator.ErrLockout, operator.RootChange{Add: []keys.PublicKey{twice, twice}}},
		{operator.ErrUnknownKey, operator.RootChange{Remove: []keys.ID{web.ID()}}},
		{operator.ErrKeyInUse, operator.RootChange{Add: []keys.PublicKey{web}}},
		{operator.ErrKeyInUse, operator.RootChange{Publisher: c.alice.PublicKey()}},
	} {
		want(t, errOf(c.ProposeRoot(test.change)), test.class, "")
	}
}

func TestOnlyOneOfTwoProposalsApplies(t *testing.T) {
	c := newCouncil(t)
	one := c.propose(operator.RootChange{}, c.alice, c.bob)
	other := c.propose(operator.RootChange{Threshold: 1}, c.alice, c.bob)
	want(t, one.Merge(other), operator.ErrProposal, "different")
	must(0, c.ApplyRoot(one, c.publisher))
	want(t, c.ApplyRoot(other, c.publisher), operator.ErrProposal, "propose again")
}

func TestAProposalCannotMisstateTheChange(t *testing.T) {
	c := newCouncil(t)
	proposal := c.propose(operator.RootChange{}, c.alice, c.bob)
	file := must(proposal.Encode())
	payload := func(root trust.Root) []byte { return base64.RawURLEncoding.AppendEncode(nil, must(json.Marshal(root))) }
	altered := func(root trust.Root, edit func(*trust.Root)) []byte {
		before := payload(root)
		edit(&root)
		return bytes.Replace(file, before, payload(root), 1)
	}
	for _, test := range []struct {
		words string
		file  []byte
	}{
		{"does not follow", altered(proposal.Previous(), func(root *trust.Root) { root.Threshold = 1 })},
		{"does not follow", altered(proposal.Root(), func(root *trust.Root) { root.Version = 3 })},
		{"threshold is 0", altered(proposal.Root(), func(root *trust.Root) { root.Threshold = 0 })},
		{
			"unknown",
			bytes.Replace(file, payload(proposal.Root()),
				[]byte(trustdoc.NewJWS(fmt.Appendf(nil, `{"hidden":1,%s`,
					must(json.Marshal(proposal.Root()))[1:])).Payload), 1),
		},
		{"not a labelseal-root-proposal/1", bytes.Replace(file, []byte("proposal/1"), []byte("proposal/2"), 1)},
		{"not a labelseal-root-proposal/1", bytes.Replace(file, []byte(`"root"`), []byte(`"more":1,"root"`), 1)},
		{"not a labelseal-root-proposal/1", must(c.alice.ExportSecretJWK())},
		{"too large", slices.Concat(file, bytes.Repeat([]byte(" "), 256<<10))},
	} {
		want(t, errOf(operator.ParseProposal(test.file)), operator.ErrProposal, test.words)
	}
	changed := must(operator.ParseProposal(altered(proposal.Root(), func(root *trust.Root) { root.Threshold = 1 })))
	want(t, c.ApplyRoot(changed, c.publisher), operator.ErrUnsigned, "2 from the keys of root 1")
	if bytes.Contains(must(changed.Encode()), []byte(`"signature"`)) {
		t.Error("it carries on signatures that do not verify")
	}
	want(t, errOf(operator.LoadProposal("testdata/missing.json")), fs.ErrNotExist, "")
	want(t, errOf(operator.LoadProposal("testdata/v1/web.jwk")), operator.ErrProposal, "web.jwk")

	mailed := slices.Concat([]byte("\uFEFF"), bytes.ReplaceAll(file, []byte("\n"), []byte(" \r\n")))
	must(0, c.ApplyRoot(must(operator.ParseProposal(mailed)), c.publisher))
}

// Nothing but the root that its holders signed may come to count as signed by them.
func FuzzParseProposal(f *testing.F) {
	genuine := must(operator.LoadProposal("testdata/v1/proposal.json"))
	f.Add(must(genuine.Encode()))
	f.Fuzz(func(t *testing.T, data []byte) {
		proposal, err := operator.ParseProposal(data)
		if err != nil {
			want(t, err, operator.ErrProposal, "")
			return
		}
		missing, _ := proposal.Missing()
		if missing < proposal.Previous().Threshold && proposal.Digest() != genuine.Digest() {
			t.Fatalf("a holder seems to have signed %+v", proposal.Root())
		}
		if !reflect.DeepEqual(signed(proposal), proposal) {
			t.Fatal("it changed on being written")
		}
	})
}
