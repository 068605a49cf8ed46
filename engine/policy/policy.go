// Package policy reads an [engine.Policy] from YAML or JSON.
//
// The rule: nothing is guessed. A key that is unknown or repeated is an error
// with its line, and a policy that failed to load denies every call.
//
//	rules, err := policy.Parse([]byte(`
//	version: 1
//	sinks:
//	  shell/exec: {}
//	  web/fetch: {tolerates: [web]}
//	`))
//
// docs/policy.md lists the keys.
package policy

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/lattice"
)

// ErrInvalid reports a policy that cannot be used.
var ErrInvalid = errors.New("invalid policy")

// Load is [Parse] on the contents of a file.
func Load(path string) (engine.Policy, error) {
	data, err := textfile.Read(path, maxBytes)
	if errors.Is(err, textfile.ErrTooLarge) {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err != nil {
		return engine.Policy{}, err
	}
	parsed, err := Parse(data)
	if err != nil {
		return engine.Policy{}, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}

// Parse reads a policy. On error it returns the policy that denies every call.
func Parse(data []byte) (engine.Policy, error) {
	var parsed engine.Policy
	root, err := parseDocument(data)
	if err == nil {
		parsed, err = readPolicy(root)
	}
	if err != nil {
		return engine.Policy{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return parsed, nil
}

func readPolicy(root node) (p engine.Policy, err error) {
	versioned := false
	err = root.fields(fields{
		"version": into(&versioned, oneWord(map[string]bool{"1": true})),
		"name":    into(&p.Name, readTag),
		"mode":    into(&p.AuditOnly, oneWord(map[string]bool{"enforce": false, "audit": true})),
		"unlabeled": into(&p.Unlabeled, oneWord(map[string]rule.Quarantine{
			"admit": rule.Admit, "drop": rule.Drop, "refetch": rule.Refetch, "review": rule.HoldForReview,
		})),
		"sinks":     into(&p.Sinks, table(names.CheckToolPattern, readSink)),
		"sources":   into(&p.Sources, table(names.CheckToolPattern, readSource)),
		"groups":    into(&p.Groups, table(names.CheckReader, listOf(names.CheckReader))),
		"stores":    into(&p.Stores, readStores),
		"secrets":   into(&p.Secrets, readListChanges),
		"protected": into(&p.Protected, readListChanges),
	})
	if err == nil && !versioned {
		err = root.errorf("the policy must say version: 1")
	}
	if err != nil {
		return p, err
	}
	p.AdmitForUsers = p.Unlabeled == rule.Admit && root.has("unlabeled")
	if err := p.Validate(); err != nil {
		return p, locateEntry(root, err)
	}
	upgrade(&p)
	return p, nil
}

// locateEntry gives a line to what the engine finds wrong with an entry of a table.
func locateEntry(root node, err error) error {
	fault, inEntry := errors.AsType[*names.EntryError](err)
	if !inEntry {
		return err
	}
	return cmp.Or(root.entries(func(title string, _, entries node) error {
		if title != fault.Kind+"s" {
			return nil
		}
		return entries.entries(func(name string, key, _ node) error {
			if name != fault.Key {
				return nil
			}
			return key.locate(err)
		})
	}), err)
}

var readBool = oneWord(map[string]bool{"true": true, "false": false})

func readCeiling(n node) (lattice.Ceiling, error) {
	if n.isWord("top") {
		return lattice.TolerateTop(), nil
	}
	patterns, err := listOf(func(pattern string) error {
		if names.FoldTag(pattern) == "top" {
			return errors.New("in a list, top would be a tag; to admit anything, write tolerates: top")
		}
		return names.CheckTagPattern(names.FoldTag(pattern))
	})(n)
	if err != nil {
		return lattice.Ceiling{}, err
	}
	return lattice.Tolerate(patterns...)
}

// readTag reads a name that has the grammar of a tag, such as a store's.
func readTag(n node) (string, error) {
	name, err := n.text()
	if err != nil {
		return "", err
	}
	name = names.FoldTag(name)
	return name, n.locate(names.CheckTag(name))
}
