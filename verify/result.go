package verify

import (
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

// A Result is content and the label that it has earned. The zero Result is TOP.
//
// Content is not copied: it points into the bytes that were verified, which
// must not change while the Result is in use.
type Result struct {
	label    lattice.Label
	reason   Reason
	verified bool
	parts    []Part
	seal     Seal
}

// A Seal is what a verified signature says of a result.
type Seal struct {
	envelope.Header
	ID envelope.ID
	// KeyID is the enrolled key: under a delegation, the parent.
	KeyID keys.ID
	// Delegation is the id of the delegation that the seal was made under, or zero.
	Delegation envelope.ID
	// Signer is the name that the key is enrolled under.
	Signer          string
	Revision        string
	Issued, Expires time.Time
}

// A Part is one piece of a [Result]. The zero Part is TOP.
type Part struct {
	label       lattice.Label
	contentType string
	content     []byte
}

// Label returns the label of the whole result: the join of its parts' labels.
func (r Result) Label() lattice.Label { return r.label }

// Reason says why the label is TOP. It is empty for any other label.
func (r Result) Reason() Reason {
	if r.reason == "" && r.label.IsTop() {
		return Absent
	}
	return r.reason
}

// Verified reports whether every check passed. The label can still be TOP, for
// the reason [DeclaredTop], so decide by the label.
func (r Result) Verified() bool { return r.verified }

// Seal returns what was signed. It is zero unless the result is verified.
func (r Result) Seal() Seal { return r.seal }

// Parts returns the content, verified or not. If the bytes could not be taken
// apart as an envelope, they are the one part.
func (r Result) Parts() []Part { return r.parts }

// Label returns the part's own label.
func (p Part) Label() lattice.Label { return p.label }

// ContentType returns the signed media type. It is empty unless verified.
func (p Part) ContentType() string { return p.contentType }

// Content returns the part's bytes.
func (p Part) Content() []byte { return p.content }

func refused(data []byte, contents [][]byte, why *failure) (Result, error) {
	if contents == nil {
		contents = [][]byte{data}
	}
	result := Result{reason: why.reason, parts: make([]Part, len(contents))}
	for i, content := range contents {
		result.parts[i].content = content
	}
	return result, why
}

// accepted labels the parts of an envelope that passed every check. Each is at
// least base.
func accepted(u *envelope.Unverified, signer string, base lattice.Label) (Result, error) {
	result := Result{
		verified: true,
		parts:    make([]Part, len(u.Claims)),
		seal: Seal{
			Header: u.Header, ID: u.ID, KeyID: u.KeyID, Signer: signer,
			Revision: u.Revision, Issued: u.Issued, Expires: u.Expires,
		},
	}
	if u.Delegation != nil {
		result.seal.Delegation = u.Delegation.ID
	}
	for i, claim := range u.Claims {
		result.parts[i] = Part{label: claim.Label.Join(base), contentType: claim.ContentType, content: u.Contents[i]}
	}
	result.label = joinAll(result.parts)
	if result.label.IsTop() {
		result.reason = DeclaredTop
		return result, DeclaredTop.because(
			"signed by %s, whose label or floor is TOP, or whose labels together pass the limits", signer)
	}
	return result, nil
}

// joinAll joins by halves, since a running join of distinct labels takes
// quadratic time.
func joinAll(parts []Part) lattice.Label {
	switch len(parts) {
	case 0:
		return lattice.Top()
	case 1:
		return parts[0].label
	}
	half := len(parts) / 2
	return joinAll(parts[:half]).Join(joinAll(parts[half:]))
}
