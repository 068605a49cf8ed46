package envelope

import (
	"errors"
	"time"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

// Unverified is what an envelope says of itself. Anyone could have written it:
// it is for diagnosis and for the verify package, never for a decision.
type Unverified struct {
	Header
	// KeyID is the enrolled key that answers for the seal: under a delegation, the parent.
	KeyID keys.ID
	// SignedBy is the key that signed. It differs from KeyID only under a Delegation.
	SignedBy        keys.ID
	Delegation      *Delegation
	ID              ID
	Issued, Expires time.Time
	Revision        string
	// Claims describes the parts that the seal covers.
	Claims []PartClaim
	// Contents points into the inspected bytes. It may not match Claims.
	Contents [][]byte
	// Signature is claimed to be SignedBy's signature of Signed.
	Signed, Signature []byte
}

// A PartClaim is what a seal says of one part.
type PartClaim struct {
	Label       lattice.Label
	ContentType string
	Digest      Digest
}

// ClaimedParts returns the contents with what the seal says of each, or nil if
// they differ in number. It is for a proxy, which joins them into its own label.
func (u Unverified) ClaimedParts() (parts []Part) {
	if len(u.Claims) != len(u.Contents) {
		return nil
	}
	for i, claim := range u.Claims {
		parts = append(parts, Part{
			Label: claim.Label.Join(u.DelegatedFloor()), ContentType: claim.ContentType, Content: u.Contents[i],
		})
	}
	return parts
}

// ClaimedLabel returns the join of the labels in the seal, or TOP if there is no
// seal. Anyone could have written it, so use it only to raise another label.
func (u Unverified) ClaimedLabel() lattice.Label {
	if len(u.Claims) == 0 {
		return lattice.Top()
	}
	label := u.DelegatedFloor()
	for _, claim := range u.Claims {
		label = label.Join(claim.Label)
	}
	return label
}

// DelegatedFloor returns what the seal's delegation adds to each label: BOTTOM if there is none.
func (u Unverified) DelegatedFloor() lattice.Label {
	if u.Delegation == nil {
		return lattice.Bottom()
	}
	return u.Delegation.Floor
}

// Inspect parses an envelope, and checks neither its signature nor its
// contents. On error, only Contents may be set: it is, if just the seal is at
// fault.
func Inspect(data []byte) (Unverified, error) {
	seal, contents, frameErr := unframe(data)
	if seal == nil {
		return Unverified{}, frameErr
	}
	signed, err := cwt.Parse(seal, cwt.Seal)
	if frameErr != nil && !errors.Is(err, ErrUnsupported) {
		return Unverified{}, frameErr
	}
	var c claims
	if err == nil {
		err = cwt.Decode(signed.Claims, &c)
	}
	if err == nil {
		err = c.check()
	}
	var parts []PartClaim
	if err == nil {
		parts, err = parseParts(c.Parts)
	}
	var delegation *Delegation
	if err == nil && c.Delegation != nil {
		if delegation, err = InspectDelegation(c.Delegation); err != nil {
			err = malformed("the seal's delegation does not fit its schema, or lasts more than a day")
		}
	}
	if err != nil {
		return Unverified{Contents: contents}, err
	}
	u := Unverified{
		Header:    Header{Tool: c.Tool, Nonce: c.Nonce, Status: c.Status, Notes: c.Notes, Receiver: c.Receiver},
		KeyID:     signed.KeyID,
		SignedBy:  signed.KeyID,
		ID:        c.ID,
		Issued:    c.Issued.Time(),
		Expires:   c.Expires.Time(),
		Revision:  c.Revision,
		Claims:    parts,
		Contents:  contents,
		Signed:    signed.Signed(),
		Signature: signed.Signature,
	}
	if delegation != nil {
		u.KeyID, u.Delegation = delegation.Parent, delegation
	}
	if c.Request != nil {
		u.Request = *c.Request
	}
	if c.Sanitized != nil {
		u.Declaration, u.Inputs = c.Sanitized.Declaration, c.Sanitized.Inputs
	}
	for _, s := range c.Sources {
		u.Sources = append(u.Sources, Source{KeyID: s.KeyID, Tool: s.Tool, Revision: s.Revision})
	}
	return u, nil
}
