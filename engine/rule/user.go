package rule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// ForUser returns a stated label with the user's name in place of the reader "$user".
// With no user, that reader is nobody.
func ForUser(label lattice.Label, user string) lattice.Label {
	readers, _ := label.Readers()
	if !slices.Contains(readers, names.User) {
		return label
	}
	taints, _ := label.Taints()
	label, _ = lattice.Bottom().WithTaints(taints...)
	label, _ = label.OnlyFor(withUser(readers, user)...) // on error it is TOP
	return label
}

// withUser returns a copy of some names, with the user's, if there is one, in place of "$user".
func withUser(all []string, user string) []string {
	others := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == names.User })
	if len(others) == len(all) || user == "" {
		return others
	}
	return append(others, user)
}

// viewers returns who sees a call. If that includes a user whom we do not know, it could be anyone.
func (a Audience) viewers(user string) flow.Viewers {
	switch {
	case !slices.Contains(a.names, names.User):
		return flow.Viewers{Named: a.stated, Names: slices.Clip(a.names)}
	case user == "":
		return flow.Viewers{Unknown: true}
	}
	return flow.Viewers{Named: true, Names: withUser(a.names, user)}
}

// mentions holds the texts of a policy in which someone might write "$user".
type mentions struct {
	// honoured holds those that may be "$user", and literal the others.
	honoured, literal []string
	readersAt         bool
}

func (m *mentions) label(label lattice.Label) {
	readers, _ := label.Readers()
	m.honoured = append(m.honoured, readers...)
}

func (m *mentions) condition(c match.Condition) {
	m.honoured, m.literal = append(m.honoured, c.OneOf.Patterns()...), append(m.literal, c.Path.Globs()...)
}

func (m *mentions) when(when match.When) {
	for _, c := range when {
		m.condition(c)
	}
}

func (m *mentions) sink(s Sink) *mentions {
	m.honoured, m.literal = append(m.honoured, s.Audience.names...), append(m.literal, s.Root)
	m.literal = append(m.literal, s.Recipients...)
	if s.Writes != nil {
		m.label(*s.Writes)
	}
	for _, argument := range s.Arguments {
		m.condition(argument.condition())
	}
	for _, c := range s.Cases {
		m.sink(c.Sink).when(c.When)
	}
	return m
}

func (m *mentions) field(f Field) *mentions {
	m.honoured = append(m.honoured, f.OneOf...)
	m.when(f.When)
	return m
}

func (m *mentions) statement(s Statement) *mentions {
	for _, label := range []lattice.Label{s.Label, s.ErrorLabel, s.UnannotatedLabel, s.PrivateReaders} {
		m.label(label)
	}
	m.literal = append(append(m.literal, s.ReadersAt), s.ReadersAlso.All()...)
	m.readersAt = m.readersAt || s.ReadersAt != ""
	for _, field := range s.Fields.All() {
		m.field(field)
	}
	for _, c := range s.Cases.All() {
		m.statement(c.Statement).when(c.When)
	}
	return m
}

func (m *mentions) store(s Store) *mentions {
	for _, labelled := range s.Paths {
		m.literal = append(m.literal, labelled.Patterns...)
		m.label(labelled.Label)
	}
	return m
}

// check refuses a "$user" that would be taken as it is spelled.
func (m *mentions) check() error {
	for i, text := range slices.Concat(m.honoured, m.literal) {
		honoured := i < len(m.honoured) && text == names.User
		if !honoured && (strings.Contains(text, names.User) || strings.EqualFold(text, names.User)) {
			return fmt.Errorf("%s would not stand for the user: write %s by itself, in one_of, audience or readers",
				names.Quote(text), names.User)
		}
	}
	return nil
}

// HasUsers reports whether the policy has "$user" or readers_at anywhere.
func (p Policy) HasUsers() bool {
	var m mentions
	for sink := range maps.Values(p.Sinks) {
		m.sink(sink)
	}
	for stated := range maps.Values(p.Sources) {
		if stated.HasUsers() {
			return true
		}
	}
	for described := range maps.Values(p.Stores) {
		m.store(described)
	}
	return slices.Contains(m.honoured, names.User)
}

// HasUsers reports whether the statement, or a case of it, has "$user" or readers_at.
func (s Statement) HasUsers() bool {
	m := new(mentions).statement(s)
	return m.readersAt || slices.Contains(m.honoured, names.User)
}
