// Package testfleet gives tests a real fleet, with real keys and a clock that
// they can move.
package testfleet

import (
	"crypto"
	"sync/atomic"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
)

// T is the part of testing.TB that property tests also have.
type T interface {
	Helper()
	Fatal(args ...any)
}

// A Fleet is an operator's fleet whose helpers end the test on error.
type Fleet struct {
	*operator.Fleet
	t      T
	start  time.Time
	passed atomic.Int64
}

// New returns an empty fleet. Its clock starts at the present and stands still.
func New(t T) *Fleet {
	t.Helper()
	f := &Fleet{t: t, start: time.Now().Truncate(time.Second)}
	var err error
	f.Fleet, err = operator.New(operator.Setup{RootSigners: []crypto.Signer{Key(t)}, Publisher: Key(t), Now: f.Now})
	f.Must(err)
	return f
}

// Key returns a new key.
func Key(t T) *keys.PrivateKey {
	t.Helper()
	key, err := keys.Generate()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// Tainted returns the label with these taints; with none, BOTTOM.
func Tainted(tags ...string) lattice.Label { return lattice.Must(lattice.Bottom().WithTaints(tags...)) }

// Must ends the test if err is not nil.
func (f *Fleet) Must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Now reads the fleet's clock.
func (f *Fleet) Now() time.Time { return f.start.Add(time.Duration(f.passed.Load())) }

// Advance moves the fleet's clock.
func (f *Fleet) Advance(d time.Duration) { f.passed.Add(int64(d)) }

// Add enrolls a new key on these terms, and returns it.
func (f *Fleet) Add(terms trust.Key) *keys.PrivateKey {
	f.t.Helper()
	key := Key(f.t)
	terms.Public = key.PublicKey()
	f.Must(f.Enroll(terms))
	return key
}

// Adapter enrolls a new adapter, and returns its Sealer.
func (f *Fleet) Adapter(name string, floor lattice.Label, tools ...string) *envelope.Sealer {
	f.t.Helper()
	return f.Sealer(f.Add(trust.Key{Name: name, Role: trust.Adapter, Tools: tools, Floor: floor}))
}

// Sealer returns a Sealer on the fleet's clock.
func (f *Fleet) Sealer(key crypto.Signer, options ...envelope.Option) *envelope.Sealer {
	f.t.Helper()
	sealer, err := envelope.NewSealer(key, append([]envelope.Option{envelope.WithClock(f.Now)}, options...)...)
	f.Must(err)
	return sealer
}

// Seal returns an envelope of one plain-text part.
func (f *Fleet) Seal(sealer *envelope.Sealer, header envelope.Header, label lattice.Label, text string) []byte {
	f.t.Helper()
	sealed, err := sealer.Seal(header, envelope.Part{Label: label, ContentType: "text/plain", Content: []byte(text)})
	f.Must(err)
	return sealed
}
