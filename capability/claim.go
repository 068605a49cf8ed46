package capability

import (
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// A Reason says why a claim does not hold. It is an error, for [errors.Is].
type Reason string

// The reasons. A claim gets the first that applies.
const (
	TooLarge     Reason = "too-large"     // past the limit on a signed object
	Unsupported  Reason = "unsupported"   // another algorithm
	Malformed    Reason = "malformed"     // not this kind of claim, in the one encoding
	StaleTrust   Reason = "stale-trust"   // no trust bundle, or an expired one
	UnknownKey   Reason = "unknown-key"   // the signer is not enrolled
	BadSignature Reason = "bad-signature" // the key did not sign this claim
	WrongPin     Reason = "wrong-pin"     // signed for another fleet
	Revoked      Reason = "revoked"       // the claim or its signer is revoked
	KeyRetired   Reason = "key-retired"   // the signer's window has ended
	NotPermitted Reason = "not-permitted" // outside the signer's role or scope, or the claim's sinks
	NotYetValid  Reason = "not-yet-valid" // the claim or its signer is from the future
	Expired      Reason = "expired"       // the claim's window has ended
)

// Error returns the reason's name.
func (r Reason) Error() string { return string(r) }

// payload is the signed part of a claim.
type payload[C any] interface {
	*C
	check() error
}

func sign[C any, P payload[C]](signer crypto.Signer, typ cwt.Type, claims P) ([]byte, error) {
	if err := claims.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", Malformed, err)
	}
	encoded, err := cwt.Encode((*C)(claims))
	if err != nil {
		return nil, err
	}
	return cwt.Sign(signer, typ, encoded)
}

func parse[C any, P payload[C]](data []byte, typ cwt.Type, claims P) (cwt.Sign1, error) {
	signed, err := cwt.Parse(data, typ)
	if err == nil {
		err = cwt.Decode(signed.Claims, (*C)(claims))
	}
	if err == nil {
		err = claims.check()
	}
	if err == nil {
		return signed, nil
	}
	reason := Malformed
	if errors.Is(err, cwt.ErrTooLarge) {
		reason = TooLarge
	} else if errors.Is(err, cwt.ErrUnsupported) {
		reason = Unsupported
	}
	detail := strings.TrimPrefix(err.Error(), strings.ReplaceAll(string(reason), "-", " ")+": ")
	return cwt.Sign1{}, fmt.Errorf("%w: %s", reason, detail)
}

func authenticate(signed cwt.Sign1, bundle *trust.Bundle, now time.Time) error {
	key, err := enrolled(signed.KeyID, bundle, now)
	if err == nil && !key.Public.Verify(signed.Signed(), signed.Signature) {
		return BadSignature
	}
	return err
}

func enrolled(id keys.ID, bundle *trust.Bundle, now time.Time) (trust.Key, error) {
	key, found := bundle.Key(id)
	switch {
	case !bundle.Fresh(now):
		return trust.Key{}, StaleTrust
	case !found:
		return trust.Key{}, UnknownKey
	}
	return key, nil
}

// A use is an authentic claim put to work at one sink.
type use struct {
	id         trust.ClaimID
	signer     keys.ID
	role       trust.Role
	pin        trust.Pin
	sink       string
	namesSink  bool
	start, end time.Time
}

// check returns the signer's key if the claim holds now. Its end gets no
// allowance for clock skew, since ending early errs on the safe side.
func (u use) check(bundle *trust.Bundle, now time.Time) (trust.Key, error) {
	key, err := enrolled(u.signer, bundle, now)
	switch {
	case err != nil:
	case u.pin != bundle.Pin():
		err = WrongPin
	case bundle.KeyRevoked(u.signer) || bundle.ClaimRevoked(u.id):
		err = Revoked
	case key.Retired(now):
		err = KeyRetired
	case !key.Permits(u.role, u.sink) || !u.namesSink:
		err = NotPermitted
	case key.Pending(now) || cwt.TooEarly(now, u.start):
		err = NotYetValid
	case !now.Before(u.end):
		err = Expired
	}
	return key, err
}

func checkCommon(pin trust.Pin, start, end cwt.Seconds) error {
	if pin == (trust.Pin{}) {
		return errors.New("it needs the fleet's pin")
	}
	if !end.Valid() || end <= start {
		return errors.New("it needs an expiry that is after its start")
	}
	return nil
}

func newID() (id trust.ClaimID) {
	rand.Read(id[:])
	return id
}

func orNow(t time.Time) time.Time {
	if t.IsZero() {
		return time.Now()
	}
	return t
}
