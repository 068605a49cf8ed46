package capability_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// A kind is a declaration or an approval. The same rules hold for both.
type kind struct {
	name        string
	role, other trust.Role
	sign        func(*rig) ([]byte, trust.ClaimID)
	use         func(r *rig, signed []byte, bundle *trust.Bundle) (grants bool, err error)
}

var kinds = []kind{
	{"declaration", trust.Authority, trust.Approver, (*rig).declare,
		func(r *rig, signed []byte, bundle *trust.Bundle) (bool, error) {
			release, err := r.release(signed, bundle)
			return release.Apply(testfleet.Tainted("web")) == lattice.Bottom(), err
		}},
	{"approval", trust.Approver, trust.Authority, (*rig).approve,
		func(r *rig, signed []byte, bundle *trust.Bundle) (bool, error) {
			approval, err := capability.VerifyApproval(signed, bundle, r.Now())
			return approval != capability.Approval{}, err
		}},
}

func (k kind) want(t testing.TB, r *rig, signed []byte, want capability.Reason) {
	t.Helper()
	grants, err := k.use(r, signed, r.Bundle())
	wantReason(t, err, want)
	if grants != (want == "") {
		t.Errorf("grants is %v, with the error %v", grants, err)
	}
}

func startIn(d time.Duration) func(*rig) {
	return func(r *rig) { r.terms.NotBefore, r.grant.Issued = r.Now().Add(d), r.Now().Add(d) }
}

func TestAClaimHoldsOnlyWhileAllIsInOrder(t *testing.T) {
	advance := func(d time.Duration) func(*rig, trust.ClaimID) {
		return func(r *rig, _ trust.ClaimID) { r.Advance(d) }
	}
	for name, c := range map[string]struct {
		key    func(*trust.Key)
		before func(*rig)
		after  func(*rig, trust.ClaimID)
		want   capability.Reason
	}{
		"in order":          {},
		"its last second":   {after: advance(time.Hour - time.Second)},
		"its expiry":        {after: advance(time.Hour), want: capability.Expired},
		"within clock skew": {before: startIn(time.Minute)},
		"from the future":   {before: startIn(61 * time.Second), want: capability.NotYetValid},
		"a key from the future": {
			key:  func(k *trust.Key) { k.NotBefore = time.Now().Add(time.Hour) },
			want: capability.NotYetValid,
		},
		"an expired bundle": {after: advance(8 * 24 * time.Hour), want: capability.StaleTrust},
		"a stranger's key":  {before: func(r *rig) { r.key = testfleet.Key(t) }, want: capability.UnknownKey},
		"another fleet": {
			before: func(r *rig) { r.terms.Pin[0]++; r.grant.Pin[0]++ },
			want:   capability.WrongPin,
		},
		"a revoked claim": {
			after: func(r *rig, id trust.ClaimID) { r.Must(r.RevokeClaim(id, "mistaken")) },
			want:  capability.Revoked,
		},
		"a revoked key": {
			after: func(r *rig, _ trust.ClaimID) { r.Must(r.RevokeKey("signer", "stolen")) },
			want:  capability.Revoked,
		},
		"a retired key": {
			after: func(r *rig, _ trust.ClaimID) { r.Must(r.Retire("signer")) },
			want:  capability.KeyRetired,
		},
		"a sink outside the key's scope": {
			key:  func(k *trust.Key) { k.Tools = []string{"page/title"} },
			want: capability.NotPermitted,
		},
	} {
		for _, k := range kinds {
			t.Run(k.name+"/"+name, func(t *testing.T) {
				r := newRig(t, k.role, func(key *trust.Key) {
					if c.key != nil {
						c.key(key)
					}
				})
				if c.before != nil {
					c.before(r)
				}
				signed, id := k.sign(r)
				if c.after != nil {
					c.after(r, id)
				}
				k.want(t, r, signed, c.want)
			})
		}
	}
}

func TestAClaimNeedsItsOwnRole(t *testing.T) {
	for _, k := range kinds {
		for _, role := range []trust.Role{k.other, trust.Adapter} {
			r := newRig(t, role)
			signed, _ := k.sign(r)
			k.want(t, r, signed, capability.NotPermitted)
		}
	}
}

func TestNoBundleTrustsNobody(t *testing.T) {
	for _, k := range kinds {
		r := newRig(t, k.role)
		signed, _ := k.sign(r)
		grants, err := k.use(r, signed, nil)
		if wantReason(t, err, capability.StaleTrust); grants {
			t.Errorf("%s holds with no bundle", k.name)
		}
	}
}

func TestDamagedClaimsGetTheirReason(t *testing.T) {
	for i, k := range kinds {
		r := newRig(t, k.role)
		signed, _ := k.sign(r)
		otherKind, _ := kinds[1-i].sign(r)
		forged := slices.Clone(signed)
		forged[len(forged)-40] ^= 1
		k.want(t, r, nil, capability.Malformed)
		k.want(t, r, otherKind, capability.Malformed)
		k.want(t, r, append(slices.Clone(signed), 0), capability.Malformed)
		k.want(t, r, forged, capability.BadSignature)
		k.want(t, r, make([]byte, 256<<10+1), capability.TooLarge)
		// Algorithm -8 becomes -7, which is ES256.
		k.want(t, r, bytes.Replace(signed, []byte{0xa3, 0x01, 0x27}, []byte{0xa3, 0x01, 0x26}, 1),
			capability.Unsupported)
	}
}

func TestNoChangedByteIsAccepted(t *testing.T) {
	for _, k := range kinds {
		r := newRig(t, k.role)
		signed, _ := k.sign(r)
		rapid.Check(t, func(t *rapid.T) {
			changed := slices.Clone(signed)
			changed[rapid.IntRange(0, len(signed)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "bits")
			if grants, err := k.use(r, changed, r.Bundle()); grants || err == nil {
				t.Fatalf("a changed %s gives %v, %v", k.name, grants, err)
			}
		})
	}
}
