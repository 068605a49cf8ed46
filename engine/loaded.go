package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// A loadedPolicy is a valid policy, arranged so that the cost of a call does not
// grow with its size. It never changes.
type loadedPolicy struct {
	Policy
	digest  string
	overall Outlook
	sinks   map[string]*branches[sinkRule]
	sources map[string]*sourceRules
	// fields holds each list of fields by its digest, which a suspended call can store.
	fields map[string]fieldRules
}

// sourceRules is a source's entry and cases.
type sourceRules struct {
	branches[sourceRule]
	// labels holds what the entry, each case and each field states, by name.
	labels map[string]lattice.Label
}

type sourceRule struct {
	Source
	// recorded is name with the entry's pattern before it.
	name, recorded, fieldsDigest string
}

// A source records the rule that stated its label, as "web/* case:docs field:1f…":
// the entry's pattern, entryName or a case's name, and perhaps a field's. This
// is a stored format.
const (
	entryName      = "entry"
	casePrefix     = "case:"
	fieldSeparator = " field:"
	// A sink's writes is "PATTERN writes", and a label of paths "STORE path:GLOB".
	writesName = "writes"
	pathPrefix = "path:"
)

func loadPolicy(p Policy, config *Config) (*loadedPolicy, error) {
	if err := cmp.Or(p.Validate(), config.Agent.canServe(p)); err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	loaded := &loadedPolicy{
		Policy: p.clone(), sinks: map[string]*branches[sinkRule]{},
		sources: map[string]*sourceRules{}, fields: map[string]fieldRules{},
	}
	if config.Observe != nil || config.Audit != nil { // only events carry it, and it takes long for a short process
		loaded.digest = p.Digest()
	}
	for pattern, sink := range loaded.Sinks {
		b := &branches[sinkRule]{}
		for _, c := range sink.Cases {
			b.rules, b.when = append(b.rules, newSinkRule(c.Sink)), append(b.when, c.When.clauses())
		}
		b.rules = append(b.rules, newSinkRule(sink))
		loaded.sinks[pattern] = b
	}
	for pattern, source := range loaded.Sources {
		loaded.sources[pattern] = loaded.loadSource(pattern, source)
	}
	loaded.overall = loaded.overallOutlook()
	return loaded, nil
}

func branchesOf(source Source) (b branches[sourceRule]) {
	for _, c := range source.Cases.All() {
		// A case's own name is in lower case, so a digest in upper case cannot collide with one.
		name := casePrefix + cmp.Or(c.Name, strings.ToUpper(shortDigest(&c.When)))
		b.rules, b.when = append(b.rules, &sourceRule{Source: c.Source, name: name}), append(b.when, c.When.clauses())
	}
	b.rules = append(b.rules, &sourceRule{Source: source, name: entryName})
	return b
}

func (p *loadedPolicy) loadSource(pattern string, source Source) *sourceRules {
	loaded := &sourceRules{branches: branchesOf(source), labels: map[string]lattice.Label{}}
	state := func(name string, label lattice.Label) {
		if twin, repeated := loaded.labels[name]; repeated {
			label = label.Join(twin)
		}
		loaded.labels[name] = label
	}
	for _, rule := range loaded.rules {
		state(rule.name, rule.Label)
		rule.recorded = pattern + " " + rule.name
		if rule.Fields.items == nil || rule.Label.IsTop() {
			continue
		}
		rule.fieldsDigest = shortDigest(&rule.Fields)
		p.fields[rule.fieldsDigest] = newFieldRules(rule.Fields)
		for _, field := range p.fields[rule.fieldsDigest] {
			state(rule.name+fieldSeparator+field.name, field.label.Join(readersOf(rule.Label)))
		}
	}
	return loaded
}

// states returns the label that the policy now gives for the rule that labelled a source. If that
// field or case is gone, the rule that enclosed it applies. If the whole entry is gone, nothing is
// added.
func (p *loadedPolicy) states(s *source) lattice.Label {
	label := lattice.Bottom()
	if s.Rule != "" {
		for _, tool := range s.statedTools() {
			label = label.Join(p.statesOf(tool, s.Rule))
		}
	}
	return label
}

func (p *loadedPolicy) statesOf(tool, rule string) lattice.Label {
	// The tool may have moved to an entry with another pattern.
	owner, stated, _ := strings.Cut(rule, " ")
	if pattern, ofPaths := strings.CutPrefix(stated, pathPrefix); ofPaths {
		return p.pathLabelNow(owner, pattern)
	}
	if stated == writesName {
		return p.writesNow(tool)
	}
	rules, listed := names.Lookup(p.sources, tool)
	if !listed {
		return lattice.Bottom()
	}
	around, _, _ := strings.Cut(stated, fieldSeparator)
	for _, name := range []string{stated, around} {
		if label, found := rules.labels[name]; found {
			return label
		}
	}
	return rules.entry().Label
}

// Policy returns a copy of the policy that the engine applies.
func (e *Engine) Policy() Policy { return e.policy.Load().clone() }

// SetPolicy replaces the policy, for all sessions at once. If the new one is not
// valid, the old one stays. Each decision is made under one policy or the other,
// and a call that was cleared ends under the rule that cleared it.
func (e *Engine) SetPolicy(ctx context.Context, policy Policy) error {
	loaded, err := loadPolicy(policy, &e.config)
	if err != nil {
		return err
	}
	if old := e.policy.Swap(loaded); old.digest != loaded.digest {
		e.emit(ctx, Event{Kind: PolicyEvent, Policy: loaded.digest})
	}
	return nil
}
