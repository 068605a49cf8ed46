package modeltest

// A second model, of cases, groups and fields. Its policy is drawn at random, and
// is changed while sessions live.

import (
	"fmt"
	"slices"
	"strings"
)

// In this model, readers are alice, bob and two groups. With strangers, they are everyone.
const (
	team set = strangers << (iota + 1)
	crew
	anyReader = alice | bob | team | crew
)

var (
	deskTaints  = []string{"web", "mail", "ads"}
	deskReaders = []string{"alice", "bob", "", "group:team", "group:crew"}
	deskWords   = []string{"a", "b", "c"}
)

func (s set) yaml(names []string) string {
	var quoted []string
	for i, name := range names {
		if s&(1<<i) != 0 {
			quoted = append(quoted, `"`+name+`"`)
		}
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func (l label) yaml() string {
	if l.top {
		return "TOP"
	}
	if l.readers&strangers != 0 {
		return l.taints.yaml(deskTaints)
	}
	return fmt.Sprintf("{taints: %s, readers: %s}", l.taints.yaml(deskTaints), l.readers.yaml(deskReaders))
}

// A spelling is the arguments that cases look at, and the words that they might mean.
type spelling struct {
	json  string
	might set
	exact bool
}

var spellings = []spelling{
	{`"x": "a"`, 1, true}, {`"x": "b"`, 2, true}, {`"x": "c"`, 4, true}, {`"x": ["a", "b"]`, 3, true},
	{`"x": ["c"]`, 4, true}, {`"x": "A"`, 1, false}, {`"x": "./b"`, 2, false},
	{`"X": "c"`, 7, false}, {`"x": 1`, 7, false}, {`"x": []`, 7, false}, {`"y": "a"`, 7, false},
}

// A deskRule is an entry or a case, of the one sink or the one source.
type deskRule struct {
	when set
	ceiling
	audience          set
	hasAudience, deny bool
	label             label
	// byReference is what the argument "body" admits in a reference.
	byReference set
}

// A deskPolicy has three cases, and then the entry.
type deskPolicy struct {
	sinks, sources [4]deskRule
	fields         [2]set
	members        map[set]set
}

const deskEntry = 3

var deskFields = []string{"id", "note"}

// possible returns the rules that a call might fall under.
func possible(rules [4]deskRule, x spelling) (found []int) {
	for i, rule := range rules[:deskEntry] {
		holds := x.exact && x.might.within(rule.when)
		if holds && found == nil {
			return []int{i}
		}
		if x.might&rule.when != 0 {
			found = append(found, i)
		}
		if holds {
			break
		}
	}
	return append(found, deskEntry)
}

func (d dice) deskLabel() label {
	if d.oneIn(20) {
		return top
	}
	return label{taints: d.subset(anyTaint), readers: pick(d, everyone, everyone, team, crew, d.subset(anyReader))}
}

// redraw changes some of the policy, or with odds of 1, all. The source's cases keep their whens.
func (p *deskPolicy) redraw(d dice, odds int) {
	for i := range p.sinks {
		if d.oneIn(odds) {
			p.sinks[i] = deskRule{
				when: pick[set](d, 1, 2, 3), ceiling: ceiling{
					top: d.oneIn(8), taints: pick(d, anyTaint, d.subset(anyTaint)),
				},
				audience: pick(d, 0, alice, bob, team, crew), hasAudience: !d.oneIn(4), deny: d.oneIn(15),
				byReference: pick(d, 0, d.subset(anyTaint)),
			}
		}
		if d.oneIn(odds) {
			p.sources[i] = deskRule{when: []set{1, 3, 4, 0}[i], label: d.deskLabel()}
		}
	}
	if p.sources[deskEntry].label.top {
		p.sources[deskEntry].label = label{taints: anyTaint, readers: everyone}
	}
	for i := range p.fields {
		if d.oneIn(odds) {
			p.fields[i] = pick(d, 0, d.subset(anyTaint))
		}
		p.fields[i] &= p.sources[deskEntry].label.taints
	}
	p.members = map[set]set{team: d.subset(alice | bob | crew), crew: d.subset(alice | bob)}
}

func (p *deskPolicy) yaml() string {
	var sinks, sources []string
	for i, rule := range p.sinks {
		keys := fmt.Sprintf("deny: %t, tolerates: %s", rule.deny, rule.taints.yaml(deskTaints))
		if rule.top {
			keys = fmt.Sprintf("deny: %t, tolerates: top", rule.deny)
		}
		keys += ", arguments: {body: {by_reference: " + rule.byReference.yaml(deskTaints) + "}}"
		if rule.hasAudience {
			keys += ", audience: " + rule.audience.yaml(deskReaders)
		}
		stated := "label: " + p.sources[i].label.yaml()
		if when := "{when: {x: {one_of: %s}}, %s}"; i != deskEntry {
			keys = fmt.Sprintf(when, rule.when.yaml(deskWords), keys)
			stated = fmt.Sprintf(when, p.sources[i].when.yaml(deskWords), stated)
		}
		sinks, sources = append(sinks, keys), append(sources, stated)
	}
	return fmt.Sprintf(`version: 1
groups: {team: %s, crew: %s}
sinks:
  get: {tolerates: top}
  echo: {tolerates: top}
  send: {recipients: [to], %s, cases: [%s]}
sources:
  echo: {label: []}
  get: {%s, cases: [%s], fields: [{at: /id, is: integer, label: %s}, {at: /note, label: %s}]}
`, p.members[team].yaml(deskReaders), p.members[crew].yaml(deskReaders),
		sinks[deskEntry], strings.Join(sinks[:deskEntry], ", "), sources[deskEntry],
		strings.Join(sources[:deskEntry], ", "),
		p.fields[0].yaml(deskTaints), p.fields[1].yaml(deskTaints))
}

// A statement is a label as it came, and the rule and perhaps the field that gave it.
type statement struct {
	came        label
	rule, field int
}

// These take the place of a field. An outline is where a held id lies, and no rule states a glimpse.
const (
	wholeResult = -1 - iota
	outline
	glimpsed
)

func (p *deskPolicy) states(rule, field int) statement {
	l := p.sources[rule].label
	switch {
	case field == glimpsed:
		l = bottom
	case field == outline && !l.top:
		l.taints = 0
	case field >= 0 && !l.top:
		l.taints = p.fields[field]
	}
	return statement{l, rule, field}
}

// glimpse returns the readers that some statements had, and have now.
func (p *deskPolicy) glimpse(unread []statement) (glimpse []statement) {
	for _, s := range unread {
		then, now := s.came, p.states(s.rule, s.field).came
		readers := then.readers & now.readers
		switch {
		case then.top || now.top:
			readers = 0
		case then.readers&strangers != 0:
			readers = now.readers
		case now.readers&strangers != 0:
			readers = then.readers
		}
		glimpse = append(glimpse, statement{came: label{readers: readers}, field: glimpsed})
	}
	return glimpse
}

// expand adds each group's members. The crew has no groups in it.
func (p *deskPolicy) expand(readers set) set {
	for _, group := range []set{team, crew} {
		if readers&group != 0 {
			readers |= p.members[group]
		}
	}
	return readers
}

// reaches reports whether an audience of one name may read, by that name or through all its members.
func (p *deskPolicy) reaches(audience, readers set) bool {
	members := p.members[audience]
	return audience.within(readers) ||
		members != 0 && (members&^crew).within(readers) && p.reaches(members&crew, readers)
}

func (p *deskPolicy) misfit(l label, rule deskRule, to set) string {
	if !rule.hasAudience {
		rule.audience, rule.hasAudience = p.sinks[deskEntry].audience, p.sinks[deskEntry].hasAudience
		if !rule.hasAudience {
			rule.audience = 0
		}
	}
	if reason := misfit(label{top: l.top, taints: l.taints}, rule.ceiling, 0); reason != "" || rule.top {
		return reason
	}
	readers := p.expand(l.readers)
	if l.readers&strangers != 0 || (rule.hasAudience || to != 0) && to.within(readers) &&
		p.reaches(rule.audience, readers) {
		return ""
	}
	return "reader"
}

// verdict checks each statement alone, then and now, against each possible rule alone.
func (p *deskPolicy) verdict(context, passed []statement, x spelling, to set) string {
	var found []string
	for _, i := range possible(p.sinks, x) {
		if p.sinks[i].deny {
			return "forbidden"
		}
		for n, s := range slices.Concat(context, passed) {
			rule := p.sinks[i]
			if n >= len(context) {
				rule.taints |= rule.byReference
			}
			found = append(found, p.misfit(s.came, rule, to), p.misfit(p.states(s.rule, s.field).came, rule, to))
		}
	}
	for _, reason := range reasons {
		if slices.Contains(found, reason) {
			return reason
		}
	}
	return "allowed"
}

// addsTaint reports whether some statements, then or now, have a taint that the context lacks.
func (p *deskPolicy) addsTaint(context, unread []statement) bool {
	known := bottom
	for _, s := range context {
		known = known.join(s.came)
	}
	return !known.top && slices.ContainsFunc(unread, func(s statement) bool {
		l := s.came.join(p.states(s.rule, s.field).came)
		return l.top || !l.taints.within(known.taints)
	})
}

// show returns the members of a result that the model is shown, and their statements.
func (p *deskPolicy) show(context, result []statement) (members []string, shown []statement) {
	known, whole := bottom, bottom
	for _, s := range context {
		known = known.join(s.came)
	}
	for _, s := range result {
		whole = whole.join(s.came)
	}
	if known.top || !whole.top && whole.taints.within(known.taints) {
		return []string{"id", "note", "body"}, result
	}
	for field, taints := range p.fields {
		if !whole.top && taints.within(known.taints) {
			members = append(members, deskFields[field])
			for _, s := range result {
				shown = append(shown, p.states(s.rule, field))
			}
		} else if !whole.top && deskFields[field] == "id" {
			for _, s := range result {
				shown = append(shown, p.states(s.rule, outline))
			}
		}
	}
	return members, shown
}
