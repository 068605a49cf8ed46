package capability

import (
	"crypto"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// A Subject is the one denial that an approval is for. The engine makes it.
type Subject struct {
	Denial  string
	Session string
	Sink    string
	Reason  string
	// Arguments is the digest of the resolved arguments, and Sources that of
	// the offending sources. A change to either voids the approval.
	Arguments, Sources [sha256.Size]byte
}

// A Grant is what an approver says of one denial.
type Grant struct {
	Subject
	Pin trust.Pin
	// Issued defaults to now. Expires is required.
	Issued, Expires time.Time
}

type approvalClaims struct {
	Sink      string            `cbor:"2,keyasint"`
	Expires   cwt.Seconds       `cbor:"4,keyasint"`
	Issued    cwt.Seconds       `cbor:"6,keyasint"`
	ID        trust.ClaimID     `cbor:"7,keyasint"`
	Pin       trust.Pin         `cbor:"-65543,keyasint"`
	Denial    string            `cbor:"-65550,keyasint"`
	Session   string            `cbor:"-65551,keyasint"`
	Reason    string            `cbor:"-65552,keyasint"`
	Arguments [sha256.Size]byte `cbor:"-65553,keyasint"`
	Sources   [sha256.Size]byte `cbor:"-65554,keyasint"`
}

func (c *approvalClaims) check() error {
	if names.CheckAll([]string{c.Denial, c.Reason}, names.CheckKeyName) != nil || names.CheckSession(c.Session) != nil {
		return errors.New("an approval must name its denial, session and reason")
	}
	return errors.Join(checkCommon(c.Pin, c.Issued, c.Expires), names.CheckTool(c.Sink))
}

// Approve signs a grant with an approver's key. The id is what to revoke.
func Approve(approver crypto.Signer, grant Grant) (signed []byte, id trust.ClaimID, err error) {
	claims := &approvalClaims{
		Sink:      grant.Sink,
		Expires:   cwt.SecondsOf(grant.Expires),
		Issued:    cwt.SecondsOf(orNow(grant.Issued)),
		ID:        newID(),
		Pin:       grant.Pin,
		Denial:    grant.Denial,
		Session:   grant.Session,
		Reason:    grant.Reason,
		Arguments: grant.Arguments,
		Sources:   grant.Sources,
	}
	if signed, err = sign(approver, cwt.Approval, claims); err != nil {
		return nil, trust.ClaimID{}, err
	}
	return signed, claims.ID, nil
}

// An UnverifiedApproval is what an approval says of itself.
type UnverifiedApproval struct {
	Grant
	ID    trust.ClaimID
	KeyID keys.ID
}

// InspectApproval parses an approval, and checks no signature.
func InspectApproval(data []byte) (UnverifiedApproval, error) {
	var claims approvalClaims
	signed, err := parse(data, cwt.Approval, &claims)
	if err != nil {
		return UnverifiedApproval{}, err
	}
	return UnverifiedApproval{Grant: claims.grant(), ID: claims.ID, KeyID: signed.KeyID}, nil
}

func (c *approvalClaims) grant() Grant {
	return Grant{
		Subject: Subject{
			Denial: c.Denial, Session: c.Session, Sink: c.Sink, Reason: c.Reason,
			Arguments: c.Arguments, Sources: c.Sources,
		},
		Pin: c.Pin, Issued: c.Issued.Time(), Expires: c.Expires.Time(),
	}
}

// An Approval is one that held when it was verified. Using it only once is up
// to the engine.
type Approval struct {
	id       trust.ClaimID
	approver string
	subject  Subject
}

// VerifyApproval parses an approval and checks it against the current bundle.
// The error wraps a [Reason].
func VerifyApproval(data []byte, bundle *trust.Bundle, now time.Time) (Approval, error) {
	var c approvalClaims
	signed, err := parse(data, cwt.Approval, &c)
	if err == nil {
		err = authenticate(signed, bundle, now)
	}
	if err != nil {
		return Approval{}, err
	}
	approver, err := use{
		id: c.ID, signer: signed.KeyID, role: trust.Approver, pin: c.Pin,
		sink: c.Sink, namesSink: true, start: c.Issued.Time(), end: c.Expires.Time(),
	}.check(bundle, now)
	if err != nil {
		return Approval{}, err
	}
	return Approval{id: c.ID, approver: approver.Name, subject: c.grant().Subject}, nil
}

// ID returns the id by which the approval is revoked.
func (a Approval) ID() trust.ClaimID { return a.id }

// Approver returns the enrolled name of the key that signed.
func (a Approval) Approver() string { return a.approver }

// Subject returns what was approved.
func (a Approval) Subject() Subject { return a.subject }
