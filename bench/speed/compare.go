package main

import (
	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/verify"
)

// A row is one case's times, in µs. Signing has no tablesOff.
type row struct {
	name                   string
	ours, tablesOff, floor float64
	cose, jose, dsse       float64
}

func (r row) speedUp(ours float64) float64 { return min(r.cose, r.jose, r.dsse) / ours }

// A field is all who take part in a comparison.
type field struct {
	ours, tablesOff, floor            library
	cosePayload, coseHead, jose, dsse library
}

func newField() field {
	fleet, private := newFleet(), ed25519.NewKeyFromSeed(random(ed25519.SeedSize))
	f := field{
		ours:      fleet.library(),
		tablesOff: fleet.library(verify.WithoutTables()),
		floor:     floor{private, private.Public().(ed25519.PublicKey)},
		jose:      josePeer(private),
		dsse:      dssePeer(private),
	}
	f.cosePayload, f.coseHead = cosePeers(private)
	return f
}

func compare(s stopwatch) []row {
	f := newField()
	var verifies, signs []row
	for _, c := range []struct {
		name        string
		size, count int
	}{{"256", 256, 512}, {"4k", 4 << 10, 512}, {"64k", 64 << 10, 128}, {"1m", 1 << 20, 8}} {
		results := newResults(c.count, 1, c.size)
		verifies = append(verifies, f.race(s, "verify_"+c.name, verifying, results, f.tablesOff))
		signs = append(signs, f.race(s, "sign_"+c.name, signing, results, nil))
	}
	verifies = append(verifies, f.race(s, "verify_64_parts", verifying, newResults(32, 64, 256), f.tablesOff))
	return append(verifies, signs...)
}

func (f field) race(
	s stopwatch, name string, task func(library, []result) operation, results []result, tablesOff library,
) row {
	var operations []operation
	for _, l := range []library{f.ours, f.floor, f.cosePayload, f.coseHead, f.jose, f.dsse, tablesOff} {
		if l != nil {
			operations = append(operations, task(l, results))
		}
	}
	t := append(s.race(operations...), 0)
	return row{name: name, ours: t[0], floor: t[1], cose: min(t[2], t[3]), jose: t[4], dsse: t[5], tablesOff: t[6]}
}

func signing(l library, results []result) operation {
	return func(i int) { l.sign(results[i%len(results)]) }
}

func verifying(l library, results []result) operation {
	signed := make([][][]byte, len(results))
	for i, r := range results {
		signed[i] = l.sign(r)
	}
	return func(i int) {
		i %= len(results)
		check(l.verify(signed[i], results[i].nonce))
	}
}
