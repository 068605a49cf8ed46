package operator

import (
	"crypto"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func smallestKey(name string) trust.Key {
	now := time.Now().UTC().Truncate(time.Second)
	return trust.Key{
		Name: name, Role: trust.Adapter, Public: must(keys.Generate()).PublicKey(), NotBefore: now,
		NotAfter: now.Add(day),
	}
}

func TestAFullBundleStillRevokesEveryKey(t *testing.T) {
	f := must(New(Setup{RootSigners: []crypto.Signer{must(keys.Generate())}, Publisher: must(keys.Generate())}))
	f.budget = budget{keys: 2000, records: 2000}
	fill := func(add func(i int) error) (count int) {
		for ; count < 100; count++ {
			if err := add(count); errors.Is(err, ErrFull) {
				return count
			} else if err != nil {
				t.Fatal(err)
			}
		}
		t.Fatal("it never filled")
		return 0
	}
	reason := strings.Repeat("x", maxReason)
	enrolled := fill(func(i int) error { return f.Enroll(smallestKey(fmt.Sprint(i))) })
	if claims := fill(func(i int) error { return f.RevokeClaim(trust.ClaimID{byte(i)}, reason) }); claims < 15 {
		t.Errorf("reasons crowded out all but %d records", claims)
	}
	if err := f.Rotate("0", must(keys.Generate()).PublicKey(), 0); !errors.Is(err, ErrFull) {
		t.Errorf("rotating: %v", err)
	}
	for i := range enrolled {
		must(0, f.RevokeKey(fmt.Sprint(i), reason))
	}
	must(0, errors.Join(f.Renew(), f.RevokeClaim(trust.ClaimID{}, "again")))
	if slices.ContainsFunc(List(f.Bundle(), time.Now()), func(key Listing) bool { return key.State != Revoked }) {
		t.Error("a key is not revoked")
	}
}

// With both budgets spent, every key revoked and the longest chain of the
// largest roots, the file must be one that verifiers read.
func TestTheBudgetFitsTheLimits(t *testing.T) {
	size := func(value any) int { return len(must(json.Marshal(value))) + len(",") }
	key := smallestKey("a")
	mostKeys := fullBudget.keys / size(key)
	mostRecords := mostKeys + fullBudget.records/size(trust.Revocation{
		Kind: trust.KindRevision, Target: "a@1", Time: key.NotBefore,
	})
	payload := fullBudget.keys + fullBudget.records + mostKeys*size(trust.Revocation{
		Kind: trust.KindKey, Target: key.Public.String(), Time: key.NotBefore,
	})

	most := slices.Repeat([]keys.PublicKey{key.Public}, trustdoc.MaxRootKeys)
	root := trustdoc.NewJWS(must(json.Marshal(trust.Root{
		Version: trustdoc.MaxRoots, Previous: trust.Pin{1}, Threshold: len(most), Keys: most, Publishers: most,
	})))
	must(0, root.Sign(must(keys.Generate()), trustdoc.Root))
	root.Signatures = slices.Repeat(root.Signatures, 2*len(most))
	chain := trustdoc.MaxRoots * len(must(trustdoc.File{Roots: []trustdoc.JWS{root}}.Encode()))

	file := chain + payload*4/3 + 4096
	if file > trustdoc.MaxBytes || mostKeys > trustdoc.MaxKeys || mostRecords > trustdoc.MaxRecords {
		t.Errorf("up to %d bytes, %d keys and %d records", file, mostKeys, mostRecords)
	}
}
