package policy

import (
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

func readStores(n node) (map[string]rule.Store, error) {
	stores := map[string]rule.Store{}
	err := n.entries(func(given string, key, value node) error {
		name := names.FoldTag(given)
		if _, repeated := stores[name]; repeated {
			return key.errorf("the store %s is repeated; letter case does not count", names.Quote(name))
		}
		var store rule.Store
		err := value.fields(fields{"paths": into(&store.Paths, readPathLabels)})
		stores[name] = store
		return err
	})
	return stores, err
}

// readPathLabels leaves a label as TOP if none is given.
func readPathLabels(n node) ([]rule.PathLabel, error) {
	elements, err := n.elements()
	labelled := make([]rule.PathLabel, len(elements))
	for i := 0; err == nil && i < len(elements); i++ {
		err = elements[i].fields(fields{
			"path":  into(&labelled[i].Patterns, listOf(checkPathPattern)),
			"label": into(&labelled[i].Label, readLabel),
		})
	}
	return labelled, err
}

func checkPathPattern(pattern string) error {
	if match.IsList(pattern) {
		return nil
	}
	_, err := storepath.ParseGlob(pattern)
	return err
}

func readListChanges(n node) (changes match.ListChanges, err error) {
	globs := listOf(func(glob string) error { return match.ListChanges{Add: []string{glob}}.Validate() })
	err = n.fields(fields{"add": into(&changes.Add, globs), "except": into(&changes.Except, globs)})
	return changes, err
}

func readWrites(n node) (*lattice.Label, error) {
	label, err := readLabel(n)
	return &label, err
}
