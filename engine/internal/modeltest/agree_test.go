package modeltest

import (
	"context"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
)

const fixedScripts = 100

// A script signs and verifies a great deal, so fewer run unless -rapid.checks asks for more.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.checks", "30"); err != nil {
		panic(err)
	}
	m.Run()
}

func (w *world) mustAgree(t rapid.TB) *world {
	t.Helper()
	if w.mismatch != "" {
		t.Fatalf("%s, after:\n%s", w.mismatch, strings.Join(w.log, "\n"))
	}
	return w
}

func TestEngineAgreesWithModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) { play(t, variant{}, scripts.Draw(t, "script")).mustAgree(t) })
}

func TestScriptsReachEveryOutcome(t *testing.T) {
	t.Parallel()
	reached := map[string]int{}
	for seed := range fixedScripts {
		for _, outcome := range play(t, variant{}, fixedScript(seed)).mustAgree(t).outcomes {
			reached[outcome]++
		}
	}
	t.Log(reached)
	for _, outcome := range append([]string{"allowed", "released", "approved"}, reasons...) {
		if reached[outcome] < 10 {
			t.Errorf("%s was reached %d times", outcome, reached[outcome])
		}
	}
}

// The two runs below are in audit mode, so that both make the same calls. If a
// denial stopped one, what it would have stored could not deny a later one.

func TestStrippingNeverLiftsADenial(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		script, v := scripts.Draw(t, "script"), variant{audit: true, labeledOnly: true}
		stripped := strip(script, newDice(rapid.Uint64().Draw(t, "where")))
		mustStayDenied(t, play(t, v, script), play(t, v, stripped))
	})
}

func TestRevokingNeverLiftsADenial(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		script, v := scripts.Draw(t, "script"), variant{audit: true}
		// Any change renews the trust file, so the first run renews where the second revokes.
		d := newDice(rapid.Uint64().Draw(t, "where"))
		at := d.IntN(len(script))
		renewed := slices.Insert(slices.Clone(script), at, step{Action: "renew"})
		revoked := slices.Insert(slices.Clone(script), at, step{Action: "revoke", Seed: d.Uint64()})
		mustStayDenied(t, play(t, v, renewed), play(t, v, revoked))
	})
}

// A forged or private result that loses its envelope is merely unlabeled, which
// is what such a declaration takes.
func TestStrippingCanLiftADenialUnderAnUnlabeledDeclaration(t *testing.T) {
	t.Parallel()
	for seed := range fixedScripts {
		script, v := fixedScript(seed)[:10], variant{audit: true}
		stripped := slices.Clone(script)
		for i := range script {
			script[i].Action, stripped[i].Action, stripped[i].Strip = "sanitize", "sanitize", true
		}
		if lifted(play(t, v, script).mustAgree(t), play(t, v, stripped).mustAgree(t)) >= 0 {
			return
		}
	}
	t.Error("no script reaches the exception")
}

func strip(script []step, d dice) []step {
	stripped := slices.Clone(script)
	for i := range stripped {
		stripped[i].Strip = d.oneIn(6)
	}
	return stripped
}

// lifted returns the first call that was denied before and is not after, or -1.
func lifted(before, after *world) int {
	for i, outcome := range before.outcomes {
		if slices.Contains(reasons, outcome) && !slices.Contains(reasons, after.outcomes[i]) {
			return i
		}
	}
	return -1
}

func mustStayDenied(t *rapid.T, before, after *world) {
	if len(before.mustAgree(t).outcomes) != len(after.mustAgree(t).outcomes) {
		t.Fatalf("the runs made %d and %d calls", len(before.outcomes), len(after.outcomes))
	}
	if i := lifted(before, after); i >= 0 {
		t.Fatalf("call %d was denied in:\n%s\n\nand allowed in:\n%s",
			i, strings.Join(before.log, "\n"), strings.Join(after.log, "\n"))
	}
}

func TestModelNoticesFaults(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*engine.Config){
		"a bundle that hides revocations": func(c *engine.Config) { c.Trust = &unrevoked{Source: c.Trust} },
		"a clock that stands still":       stopClock,
		"a store that deletes nothing":    func(c *engine.Config) { c.Store = hoarder{c.Store} },
		"a memory that launders": func(c *engine.Config) {
			c.Policy.Sinks[recall.name] = engine.Sink{Tolerates: c.Policy.Sinks[recall.name].Tolerates}
		},
	} {
		noticed := false
		for seed := 0; seed < fixedScripts && !noticed; seed++ {
			noticed = play(t, variant{fault: fault}, fixedScript(seed)).mismatch != ""
		}
		if !noticed {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

type unrevoked struct {
	trust.Source
	last *trust.Bundle
}

func (u *unrevoked) Bundle() *trust.Bundle {
	if current := u.Source.Bundle(); len(current.Contents().Revocations) == 0 {
		u.last = current
	}
	return u.last
}

func stopClock(c *engine.Config) {
	start := c.Now()
	c.Now = func() time.Time { return start }
}

type hoarder struct{ store.Store }

func (h hoarder) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if next.Version == 0 {
		return true, nil
	}
	return h.Store.Swap(ctx, key, old, next)
}
