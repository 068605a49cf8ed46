package rule

import (
	"cmp"
	"strings"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// Loaded is a valid policy, arranged so that the cost of a call does not grow
// with its size. It must not be changed.
type Loaded struct {
	Policy
	// Unappealed is what all the sinks with an on_deny tolerate. No such taint is ever put to a person.
	Unappealed lattice.Ceiling

	overall    Outlook
	sinks      map[string]*branches[sinkRule]
	statements map[string]*statementRules
	// fields holds each list of fields by its digest, which a suspended call can store.
	fields map[string]fieldRules
}

// statementRules is an entry under Sources, and its cases.
type statementRules struct {
	branches[statementRule]
	// labels holds what the entry, each case and each field states, by name.
	labels map[string]lattice.Label
}

type statementRule struct {
	Statement
	// recorded is name with the entry's pattern before it.
	name, recorded, fieldsDigest string
}

// The parts of a [flow.RuleName], such as "case:docs field:1f…": entryName or a case's
// name, and perhaps a field's. They are a stored format.
const (
	entryName      = "entry"
	casePrefix     = "case:"
	fieldSeparator = " field:"
	outlineSuffix  = ":outline"
	// These are for a sink's writes, and for a store's label of some paths.
	writesName = "writes"
	pathPrefix = "path:"
)

// Load checks a policy, and keeps a copy of it.
func Load(p Policy) (*Loaded, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	loaded := &Loaded{
		Policy: p.Clone(), Unappealed: lattice.TolerateTop(), sinks: map[string]*branches[sinkRule]{},
		statements: map[string]*statementRules{}, fields: map[string]fieldRules{},
	}
	for pattern, sink := range loaded.Sinks {
		b := &branches[sinkRule]{}
		for _, c := range sink.Cases {
			b.rules, b.when = append(b.rules, newSinkRule(c.Sink)), append(b.when, c.When.Clauses())
		}
		b.rules = append(b.rules, newSinkRule(sink))
		loaded.sinks[pattern] = b
		for _, one := range b.rules {
			if (one.Review || one.Ask) && !p.AuditOnly {
				loaded.Unappealed = loaded.Unappealed.Narrow(one.Tolerates)
			}
		}
	}
	for pattern, stated := range loaded.Sources {
		loaded.statements[pattern] = loaded.loadStatement(pattern, stated)
	}
	loaded.overall = loaded.overallOutlook()
	return loaded, nil
}

func (p *Policy) name() string { return cmp.Or(p.Name, "default") }

func (p *Policy) ruleName(owner, part string) string {
	return flow.RuleName{Policy: p.name(), Owner: owner, Part: part}.String()
}

func branchesOf(stated Statement) (b branches[statementRule]) {
	for _, c := range stated.Cases.All() {
		// A case's own name is in lower case, so a digest in upper case cannot collide with one.
		name := casePrefix + cmp.Or(c.Name, strings.ToUpper(shortDigest(&c.When)))
		b.rules = append(b.rules, &statementRule{Statement: c.Statement, name: name})
		b.when = append(b.when, c.When.Clauses())
	}
	b.rules = append(b.rules, &statementRule{Statement: stated, name: entryName})
	return b
}

func (p *Loaded) loadStatement(pattern string, stated Statement) *statementRules {
	loaded := &statementRules{branches: branchesOf(stated), labels: map[string]lattice.Label{}}
	state := func(name string, label lattice.Label) {
		if twin, repeated := loaded.labels[name]; repeated {
			label = label.Join(twin)
		}
		loaded.labels[name] = label
	}
	for _, rule := range loaded.rules {
		state(rule.name, rule.Label)
		rule.recorded = p.ruleName(pattern, rule.name)
		if rule.Fields.items == nil || rule.Label.IsTop() {
			continue
		}
		rule.fieldsDigest = shortDigest(&rule.Fields)
		p.fields[rule.fieldsDigest] = newFieldRules(rule.Fields)
		for _, field := range p.fields[rule.fieldsDigest] {
			for _, part := range []fieldRule{field, field.outline()} {
				state(rule.name+fieldSeparator+part.Name, flow.OfField(part.label, rule.Label))
			}
		}
	}
	return loaded
}

// States returns the label that the policy now gives for the rule that labelled a source. If that
// field or case is gone, the rule that enclosed it applies. If the whole entry is gone, or the
// rule was another policy's, nothing is added.
func (p *Loaded) States(s *flow.Source) lattice.Label {
	label := lattice.Bottom()
	if by := s.StatedBy(); s.Rule != "" && (by.Policy == "" || by.Policy == p.name()) {
		for _, tool := range s.StatedTools() {
			label = label.Join(ForUser(p.statesOf(tool, by.Owner, by.Part), s.Origin.User))
		}
	}
	return label
}

func (p *Loaded) statesOf(tool, owner, stated string) lattice.Label {
	if pattern, ofPaths := strings.CutPrefix(stated, pathPrefix); ofPaths {
		return p.pathLabelNow(owner, pattern)
	}
	if stated == writesName {
		return p.writesNow(tool)
	}
	rules, listed := names.Lookup(p.statements, tool) // it may have moved to an entry with another pattern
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
