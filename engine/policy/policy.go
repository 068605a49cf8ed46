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
	"errors"
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/engine"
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
		"mode":    into(&p.AuditOnly, oneWord(map[string]bool{"enforce": false, "audit": true})),
		"unlabeled": into(&p.Unlabeled, oneWord(map[string]engine.Quarantine{
			"admit": engine.Admit, "drop": engine.Drop, "refetch": engine.Refetch, "review": engine.HoldForReview,
		})),
		"sinks":   into(&p.Sinks, table(names.CheckToolPattern, readSink)),
		"sources": into(&p.Sources, table(names.CheckToolPattern, readSource)),
	})
	if err == nil && !versioned {
		err = root.errorf("the policy must say version: 1")
	}
	return p, err
}

func readSink(n node) (sink engine.Sink, err error) {
	err = n.fields(fields{
		"tolerates":   into(&sink.Tolerates, readCeiling),
		"audience":    into(&sink.Audience, readAudience),
		"recipients":  into(&sink.Recipients, listOf(checkRecipientName)),
		"arguments":   into(&sink.Arguments, table(checkArgumentName, readArgumentRule)),
		"store":       into(&sink.Store, readStoreName),
		"reads_store": into(&sink.ReadsStore, readStoreName),
		"repeatable":  into(&sink.Repeatable, readBool),
		"hold":        into(&sink.Hold, readBool),
		"on_deny":     into(&sink.Review, oneWord(map[string]bool{"deny": false, "review": true})),
	})
	return sink, err
}

func readArgumentRule(n node) (rule engine.ArgumentRule, err error) {
	if n.isNull() {
		return rule, n.errorf("the argument has no rule; give it tolerates or one_of")
	}
	err = n.fields(fields{
		"tolerates": into(&rule.Tolerates, readCeiling),
		"one_of":    into(&rule.OneOf, readChoices),
	})
	return rule, err
}

// readSource leaves the label as TOP if none is given.
func readSource(n node) (source engine.Source, err error) {
	err = n.fields(fields{
		"label":               into(&source.Label, readLabel),
		"store":               into(&source.Store, readStoreName),
		"require_annotations": into(&source.RequireAnnotations, readBool),
		"hold":                into(&source.Hold, readBool),
	})
	return source, err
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

func readAudience(n node) (engine.Audience, error) {
	readers, err := listOf(names.CheckReader)(n)
	if err != nil {
		return engine.Audience{}, err
	}
	return engine.SeenBy(readers...), nil
}

func readChoices(n node) (engine.Choices, error) {
	patterns, err := listOf(func(string) error { return nil })(n)
	if err != nil {
		return engine.Choices{}, err
	}
	choices, err := engine.OneOf(patterns...)
	return choices, n.locate(err)
}

func readStoreName(n node) (string, error) {
	name, err := n.text()
	if err != nil {
		return "", err
	}
	name = names.FoldTag(name)
	return name, n.locate(names.CheckTag(name))
}

func checkArgumentName(name string) error {
	if name == "" || !names.IsText(name) {
		return fmt.Errorf("%s is not the name of an argument", names.Quote(name))
	}
	return nil
}

// checkRecipientName catches a lost comma, which would leave both arguments unchecked.
func checkRecipientName(name string) error {
	if strings.ContainsAny(name, " ,;") {
		return fmt.Errorf("%s is not the name of one argument; write the list as [to, cc]", names.Quote(name))
	}
	return checkArgumentName(name)
}
