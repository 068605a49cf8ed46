package modeltest

import (
	"math/rand/v2"
	"strings"

	"pgregory.net/rapid"
)

// A step is an action, and a seed for its choices. The choices are made as the
// step runs, so a script stays valid when a failure is shrunk.
type step struct {
	Action string
	Seed   uint64
	// Strip loses the envelope of the step's result.
	Strip bool
}

// actions repeats each name by its weight. Reading and revoking are rare, or a
// script would soon deny everything.
var actions = strings.Fields(strings.Repeat("egress ", 30) +
	strings.Repeat("ingest sanitize ", 12) + strings.Repeat("approve retry ", 8) +
	strings.Repeat("read start revoke ", 4) + strings.Repeat("pass store recall fork give ", 3) +
	strings.Repeat("vouch rotate expire ", 2) + "output end retire renew")

func stepOf(seed uint64) step { return step{Action: pick(newDice(^seed), actions...), Seed: seed} }

// Rapid favours small numbers, so with one draw many steps would be the same.
var scripts = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
	return stepOf(rapid.Uint64().Draw(t, "high")<<20 ^ rapid.Uint64().Draw(t, "low"))
}), 25, 70)

// fixedScript returns the same script for a seed on every run.
func fixedScript(seed int) []step {
	d, script := newDice(uint64(seed)), make([]step, 60)
	for i := range script {
		script[i] = stepOf(d.Uint64())
	}
	return script
}

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) subset(of set) set { return set(d.Uint64()) & of }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// recent mostly picks the newest, so that steps build on one another.
func recent[T any](d dice, list []T) T {
	if d.oneIn(4) {
		return pick(d, list...)
	}
	return list[len(list)-1]
}

func (d dice) label() label {
	if d.oneIn(25) {
		return top
	}
	return label{
		taints:  pick(d, 0, 0, 0, web, web, mail, ads, web|mail),
		readers: pick(d, everyone, everyone, everyone, everyone, alice, alice, bob, alice|bob, 0),
	}
}
