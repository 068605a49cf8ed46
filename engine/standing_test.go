package engine_test

import (
	"crypto"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// switchable is a trust source whose bundle a test replaces.
type switchable struct{ trust.Source }

func TestContextIsJudgedByTheCurrentBundle(t *testing.T) {
	reenroll := func(change func(*trust.Key)) func(*rig, *switchable, trust.Key) {
		return func(r *rig, source *switchable, key trust.Key) {
			other := must(operator.New(operator.Setup{
				RootSigners: []crypto.Signer{r.authority}, Publisher: r.approver,
			}))
			change(&key)
			r.fleet.Must(other.Enroll(key))
			source.Source = other
		}
	}
	for name, test := range map[string]struct {
		change func(*rig, *switchable, trust.Key)
		reason engine.Reason
		why    verify.Reason
	}{
		"key revoked": {
			func(r *rig, _ *switchable, _ trust.Key) { r.fleet.Must(r.fleet.RevokeKey("notes", "stolen")) },
			engine.Top, verify.Revoked,
		},
		"revision revoked": {
			func(r *rig, _ *switchable, _ trust.Key) { r.fleet.Must(r.fleet.RevokeRevision("notes", "2", "faulty")) },
			engine.Top, verify.Revoked,
		},
		"other revision revoked": {change: func(r *rig, _ *switchable, _ trust.Key) {
			r.fleet.Must(r.fleet.RevokeRevision("notes", "3", "faulty"))
		}},
		"key retired": {change: func(r *rig, _ *switchable, _ trust.Key) {
			r.fleet.Must(r.fleet.Retire("notes"))
		}},
		"bundle expired": {
			func(r *rig, _ *switchable, _ trust.Key) { r.fleet.Advance(7 * 24 * time.Hour) }, engine.Top,
			verify.StaleTrust,
		},
		"bundle gone": {
			func(_ *rig, s *switchable, _ trust.Key) { s.Source = (*trust.Bundle)(nil) }, engine.Top,
			verify.StaleTrust,
		},
		"unlisted": {
			reenroll(func(k *trust.Key) { k.Public = testfleet.Key(t).PublicKey() }), engine.Top, verify.UnknownKey,
		},
		"out of scope": {
			reenroll(func(k *trust.Key) { k.Tools = []string{"web/search"} }), engine.Top, verify.NotPermitted,
		},
		"floor raised": {reenroll(func(k *trust.Key) { k.Floor = web }), engine.Tainted, ""},
		"floor gone": {
			reenroll(func(k *trust.Key) { k.Floor = lattice.Top() }), engine.Top, verify.DeclaredTop,
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := &switchable{}
			r := newRig(t, func(c *engine.Config) {
				source.Source, c.Trust, c.SessionTTL = c.Trust, source, 30*24*time.Hour
			})
			terms := trust.Key{Name: "notes", Role: trust.Adapter, Tools: []string{"web/*"}, Floor: clean}
			key := r.fleet.Add(terms)
			terms.Public = key.PublicKey()
			c := r.chat()
			// None of these earlier, equally clean results may stand in for the last.
			c.read(c.hold("web/search", nil, signing(r.fleet.Sealer(key, envelope.WithRevision("2")), "a", clean)))
			c.read(c.hold("web/fetch", nil, signing(r.fleet.Sealer(key, envelope.WithRevision("1")), "b", clean)))
			c.read(c.hold("web/fetch", nil, signing(r.fleet.Sealer(key, envelope.WithRevision("2")), "c", clean)))
			c.allows("shell/exec", nil)

			test.change(r, source, terms)
			if test.reason == "" {
				c.allows("shell/exec", nil)
			} else if offenders := c.denial(test.reason, "shell/exec", nil).Offenders; offenders[0].Why != test.why ||
				offenders[len(offenders)-1].Tool != "web/fetch" || offenders[len(offenders)-1].Revision != "2" {
				t.Errorf("offenders: %+v", offenders)
			}
		})
	}
}

func TestRevocationReachesEveryPlace(t *testing.T) {
	r := newRig(t)
	stolen := signing(r.fleet.Adapter("notes", clean, "web/*"), "text", clean)
	holder, reader := r.chat(), r.chat()
	reader.read(reader.page(clean))
	reader.read(reader.hold("web/fetch", nil, stolen))
	fork := reader.fork()
	derived := holder.hold("text/upper", args{"x": holder.hold("web/fetch", nil, stolen)}, r.signed(clean))
	reader.allows("memory/write", nil)
	recalled := holder.hold("local/memory", nil, bare)

	r.fleet.Must(r.fleet.RevokeKey("notes", "stolen"))
	reader.denies(engine.Top, "shell/exec", nil)
	fork.denies(engine.Top, "shell/exec", nil)
	holder.denies(engine.Top, "shell/exec", args{"x": derived})
	holder.denies(engine.Top, "shell/exec", args{"x": recalled})
	holder.allows("shell/exec", nil)
}

func TestStatedLabelsNeedNoTrust(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.Trust = nil })
	c := r.chat()
	c.read(c.hold("local/clean", nil, bare))
	c.allows("shell/exec", nil)
	if got := c.page(clean); got.Reason != verify.StaleTrust {
		t.Errorf("got %+v", got)
	}
}

// Nothing changes but the time, so only the clock can void what the last check worked out.
func TestContextTurnsTopWhenTheSameBundleExpires(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.SessionTTL = 1000 * 24 * time.Hour })
	c := r.chat()
	c.read(c.page(clean))
	c.allows("shell/exec", nil)
	r.fleet.Advance(8 * 24 * time.Hour)
	c.denies(engine.Top, "shell/exec", nil)
}
