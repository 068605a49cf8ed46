package verify

import (
	"context"
	"crypto/fips140"
	"errors"
	"strings"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/cwt"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// A Verifier checks envelopes against the current trust bundle. It is safe for
// concurrent use. A nil or zero Verifier trusts nobody.
type Verifier struct {
	source    trust.Source
	now       func() time.Time
	maxBytes  int
	tables    *tables
	delegates delegates
}

var trustsNobody = &Verifier{source: (*trust.Bundle)(nil), now: time.Now, maxBytes: envelope.DefaultMaxBytes}

// An Option changes a default of [New].
type Option func(*Verifier)

// WithMaxBytes bounds an envelope, in place of [envelope.DefaultMaxBytes].
func WithMaxBytes(limit int) Option { return func(v *Verifier) { v.maxBytes = limit } }

// WithClock replaces [time.Now].
func WithClock(now func() time.Time) Option { return func(v *Verifier) { v.now = now } }

// WithoutTables leaves every signature to the standard library, as FIPS 140
// mode does. Otherwise a Verifier spends up to 10 MiB on precomputed tables for
// its busiest keys, which give the same verdicts in less time.
func WithoutTables() Option { return func(v *Verifier) { v.tables = nil } }

// New returns a Verifier that asks source for the bundle at each call. Keep it:
// it gets faster with the keys that it meets often.
func New(source trust.Source, options ...Option) (*Verifier, error) {
	v := &Verifier{source: source, now: time.Now, maxBytes: envelope.DefaultMaxBytes}
	if !fips140.Enabled() {
		v.tables = newTables()
	}
	for _, option := range options {
		option(v)
	}
	switch {
	case source == nil:
		return nil, errors.New("the trust source is nil")
	case v.now == nil:
		return nil, errors.New("the clock is nil")
	case v.maxBytes <= 0:
		return nil, errors.New("the size limit must be positive")
	}
	return v, nil
}

// Verify parses and checks data as the answer to call. The error is not nil
// exactly when the label is TOP, and then it wraps a [Reason]. The content is
// returned either way, for quarantine.
//
// The context bounds only the wait for a newer bundle, which a refreshing
// source may fetch on meeting an unknown key or an expired bundle.
func (v *Verifier) Verify(ctx context.Context, data []byte, call Call) (Result, error) {
	if v == nil || v.source == nil {
		v = trustsNobody
	}
	if len(data) > v.maxBytes {
		return refused(data, nil, TooLarge.because("an envelope may have %d bytes", v.maxBytes))
	}
	u, err := envelope.Inspect(data)
	if err != nil {
		return refused(data, u.Contents, unparsable(err))
	}
	key, why := v.authenticate(ctx, &u)
	if why == nil {
		why = call.answeredBy(&u.Header)
	}
	if why == nil {
		why = checkContents(&u) // last, so that a forgery costs no hashing
	}
	if why != nil {
		return refused(data, u.Contents, why)
	}
	inputs := call.inputLabel(u.Inputs)
	if inputs.IsTop() {
		return refused(data, u.Contents,
			MissingInput.because("a sanitizer made this from an input that the caller did not give, or that is TOP"))
	}
	floors, why := v.floorOfSources(ctx, u.Sources)
	if why != nil {
		return refused(data, u.Contents, why)
	}
	return accepted(&u, key.Name, key.Floor.Join(u.DelegatedFloor()).Join(inputs).Join(floors))
}

// floorOfSources joins the floors of the keys that a seal names as its sources,
// if all of them are still trusted. A retired key is: it signed in its time.
func (v *Verifier) floorOfSources(ctx context.Context, sources []envelope.Source) (lattice.Label, *failure) {
	floors := lattice.Bottom()
	for i, source := range sources {
		bundle := v.bundleFor(ctx, source.KeyID)
		key, enrolled := bundle.Key(source.KeyID)
		switch {
		case !enrolled:
			return lattice.Top(), UnknownKey.because("the key of source %d is not enrolled", i+1)
		case bundle.KeyRevoked(source.KeyID) || bundle.RevisionRevoked(key.Name, source.Revision):
			return lattice.Top(), Revoked.because("this was made from a result of %s, which is revoked", key.Name)
		case !key.Permits(trust.Adapter, source.Tool):
			return lattice.Top(), NotPermitted.because("%s is not an adapter for the tool of source %d", key.Name, i+1)
		}
		floors = floors.Join(key.Floor)
	}
	return floors, nil
}

func unparsable(err error) *failure {
	reason := Malformed
	switch {
	case errors.Is(err, envelope.ErrTooLarge):
		reason = TooLarge
	case errors.Is(err, envelope.ErrAbsent):
		reason = Absent
	case errors.Is(err, envelope.ErrUnsupported):
		reason = Unsupported
	}
	return reason.because("%s", strings.TrimPrefix(err.Error(), strings.ReplaceAll(string(reason), "-", " ")+": "))
}

// authenticate returns the enrolled key that signed u or delegated that, if it had the
// right to and the seal is in date.
func (v *Verifier) authenticate(ctx context.Context, u *envelope.Unverified) (trust.Key, *failure) {
	bundle := v.bundleFor(ctx, u.KeyID)
	now := v.now()
	key, enrolled := bundle.Key(u.KeyID)
	signer, d := key.Public, u.Delegation
	if d != nil && enrolled {
		signer = v.delegates.keyOf(d, key.Public)
	}
	var why *failure
	switch {
	case !bundle.Fresh(now):
		why = StaleTrust.because("there is no trust bundle, or it has expired")
	case !enrolled:
		why = UnknownKey.because("the signer is not enrolled")
	case signer.IsZero() || signer.ID() != u.SignedBy:
		why = BadSignature.because("%s did not delegate to the key of this seal", key.Name)
	case !v.tables.verify(signer, u.Signed, u.Signature):
		why = BadSignature.because("%s did not sign this seal", key.Name)
	case bundle.KeyRevoked(u.KeyID):
		why = Revoked.because("this key of %s is revoked", key.Name)
	case bundle.RevisionRevoked(key.Name, u.Revision):
		why = Revoked.because("this revision of %s is revoked", key.Name)
	case bundle.ClaimRevoked(trust.ClaimID(u.ID)):
		why = Revoked.because("this seal of %s is revoked", key.Name)
	case d != nil && (bundle.ClaimRevoked(trust.ClaimID(d.ID)) || bundle.KeyRevoked(u.SignedBy)):
		why = Revoked.because("this delegation of %s is revoked", key.Name)
	case key.Retired(now):
		why = KeyRetired.because("this key of %s has retired", key.Name)
	case !key.Permits(trust.Adapter, u.Tool):
		why = NotPermitted.because("%s is not an adapter for this tool", key.Name)
	case d != nil && !names.MatchAny(d.Tools, u.Tool):
		why = NotPermitted.because("%s did not delegate this tool", key.Name)
	case key.Pending(now) || cwt.TooEarly(now, u.Issued) || d != nil && cwt.TooEarly(now, d.NotBefore):
		why = NotYetValid.because("the seal or the key is dated in the future; check the clocks")
	case cwt.TooLate(now, u.Expires):
		why = Expired.because("the seal's life has ended")
	case d != nil && d.Ended(now):
		why = Expired.because("the delegation of %s has ended", key.Name)
	default:
		v.tables.credit(signer, now)
	}
	return key, why
}

// rechecker is a source that can look for a newer bundle on request.
type rechecker interface {
	Recheck(ctx context.Context) *trust.Bundle
}

func (v *Verifier) bundleFor(ctx context.Context, id keys.ID) *trust.Bundle {
	bundle := v.source.Bundle()
	if _, enrolled := bundle.Key(id); !enrolled || !bundle.Fresh(v.now()) {
		if source, ok := v.source.(rechecker); ok {
			return source.Recheck(ctx)
		}
	}
	return bundle
}

func checkContents(u *envelope.Unverified) *failure {
	if len(u.Contents) != len(u.Claims) {
		return ContentMismatch.because("the seal covers %d parts, and there are %d", len(u.Claims), len(u.Contents))
	}
	for i, content := range u.Contents {
		if envelope.DigestOf(content) != u.Claims[i].Digest {
			return ContentMismatch.because("part %d is not what was signed", i+1)
		}
	}
	return nil
}
