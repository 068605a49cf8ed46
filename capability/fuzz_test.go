package capability_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/keys/trust"
)

func FuzzDeclaration(f *testing.F) { fuzzClaim(f, kinds[0], cwt.Declaration) }

func FuzzApproval(f *testing.F) { fuzzClaim(f, kinds[1], cwt.Approval) }

// fuzzClaim changes a claim by XOR, since each worker has keys of its own. As
// it stands, nothing but the original may hold. Signed anew, which takes the
// fuzzer past the signature, it may hold only with the right pin and window.
func fuzzClaim(f *testing.F, k kind, typ cwt.Type) {
	r := newRig(f, k.role)
	signed, _ := k.sign(r)
	original, err := cwt.Parse(signed, typ)
	r.Must(err)
	f.Add([]byte{}, []byte{})
	f.Add(make([]byte, len(signed)), []byte{0})
	f.Add([]byte{1}, []byte{})
	f.Fuzz(func(t *testing.T, mask, tail []byte) {
		changed := masked(signed, mask, tail)
		grants, err := k.use(r, changed, r.Bundle())
		_, reasoned := errors.AsType[capability.Reason](err)
		if grants != bytes.Equal(changed, signed) || grants == reasoned {
			t.Fatalf("%x gives %v, %v", changed, grants, err)
		}
		resigned, err := cwt.Sign(r.key, typ, masked(original.Claims, mask, tail))
		if err != nil {
			return
		}
		if grants, err := k.use(r, resigned, r.Bundle()); grants && (err != nil || !inForce(r, resigned)) {
			t.Fatalf("%x holds, with the error %v", resigned, err)
		}
	})
}

func masked(original, mask, tail []byte) []byte {
	changed := bytes.Clone(original)
	for i := range min(len(mask), len(changed)) {
		changed[i] ^= mask[i]
	}
	return append(changed, tail...)
}

func inForce(r *rig, signed []byte) bool {
	within := func(pin trust.Pin, start, end time.Time) bool {
		return pin == r.Pin() && !start.After(r.Now().Add(time.Minute)) && end.After(r.Now())
	}
	if d, err := capability.InspectDeclaration(signed); err == nil {
		return within(d.Pin, d.NotBefore, d.Expires)
	}
	a, err := capability.InspectApproval(signed)
	return err == nil && within(a.Pin, a.Issued, a.Expires)
}
