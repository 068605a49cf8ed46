package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// maxGroups bounds the look-ups of one decision.
const maxGroups = 1024

// Viewers is who will see a call. The zero Viewers is everyone.
type Viewers struct {
	// Named says that only Names will see it.
	Named bool
	Names []string
	// Recipients holds the names that come from arguments. They are never expanded as groups. Held
	// has those that came from held fields, which a denial must not show.
	Recipients, Held []string
	// Unknown says that some recipient could not be read.
	Unknown bool
}

// And returns the viewers of a call that both will see.
func (v Viewers) And(other Viewers) Viewers {
	v.Named, v.Unknown = v.Named && other.Named, v.Unknown || other.Unknown
	v.Names = slices.Concat(v.Names, other.Names)
	v.Recipients, v.Held = slices.Concat(v.Recipients, other.Recipients), slices.Concat(v.Held, other.Held)
	return v
}

// concealed returns the given names in a form that a denial may show: those from held fields are hidden.
func (v Viewers) concealed(some []string) []string {
	for i, name := range some {
		if slices.Contains(v.Held, name) {
			some[i] = "(a held field)"
		}
	}
	return some
}

// MayRead is the quick test of whether a label fits. It does not expand groups, so it may say no
// where [Moment.Weigh] finds no offender, but never the reverse.
func (v Viewers) MayRead(ceiling lattice.Ceiling, label lattice.Label) bool {
	if v.Named {
		return ceiling.AdmitsFor(label, v.Names)
	}
	return ceiling.Admits(label)
}

func isGroup(reader string) bool { return strings.HasPrefix(reader, names.GroupPrefix) }

// Groups says who is in a group. Each name is without "group:".
type Groups struct {
	Listed map[string][]string
	// LookUp, if set, returns more members. It is asked at most once for each group in a verdict.
	LookUp func(group string) ([]string, error)
	// User is also in the groups UserIn. That lets them read. It does not say who else is in those.
	User   string
	UserIn []string
}

// memberships remembers the look-ups of one verdict.
type memberships struct {
	Groups
	known map[string][]string
	// err is from the first look-up that failed.
	err error
}

func (m *memberships) of(reader string) []string {
	group, found := strings.CutPrefix(reader, names.GroupPrefix)
	if !found || m.err != nil {
		return nil
	}
	if m.LookUp == nil {
		return m.Listed[group]
	}
	if members, known := m.known[group]; known {
		return members
	}
	members, err := m.LookUp(group)
	if err == nil && len(m.known) == maxGroups {
		err = fmt.Errorf("the call involves more than %d groups", maxGroups)
	}
	if err != nil {
		m.err = fmt.Errorf("%w: group %s: %w", LookupFailed, names.Quote(group), err)
		return nil
	}
	if m.known == nil {
		m.known = map[string][]string{}
	}
	m.known[group] = slices.Concat(m.Listed[group], members)
	return m.known[group]
}

// outsiders returns the named viewers who may not read a label that has readers.
func (m *memberships) outsiders(seenBy Viewers, label lattice.Label) []string {
	outsiders := slices.DeleteFunc(slices.Clone(seenBy.Names), label.ReadableBy)
	if len(outsiders) == 0 {
		return outsiders
	}
	mayRead := map[string]bool{}
	readers, _ := label.Readers()
	for i := 0; i < len(readers); i++ {
		if !mayRead[readers[i]] {
			mayRead[readers[i]], readers = true, append(readers, m.of(readers[i])...)
		}
	}
	if slices.ContainsFunc(m.UserIn, func(group string) bool { return mayRead[names.GroupPrefix+group] }) {
		mayRead[m.User] = true
	}
	named := func(viewer string) bool { return mayRead[viewer] }
	return slices.DeleteFunc(slices.DeleteFunc(outsiders, named), func(viewer string) bool {
		return isGroup(viewer) && !slices.Contains(seenBy.Recipients, viewer) && m.allMayRead(viewer, mayRead)
	})
}

// allMayRead reports whether a viewer, or else each of its members, may read. A
// group with no members may be one that went missing, so it may not.
func (m *memberships) allMayRead(viewer string, mayRead map[string]bool) bool {
	if answer, known := mayRead[viewer]; known {
		return answer
	}
	mayRead[viewer] = false // in case the group contains itself
	members := m.of(viewer)
	mayRead[viewer] = len(members) != 0 &&
		!slices.ContainsFunc(members, func(member string) bool { return !m.allMayRead(member, mayRead) })
	return mayRead[viewer]
}

// HiddenFromUser reports whether groups.User may not read some of the data. No release counts, since
// each is for one sink. If TOP passes, a source that has become TOP keeps the readers that it came with.
func (m Moment) HiddenFromUser(groups Groups, data Sources, topPasses bool) (bool, error) {
	s := scale{moment: m, groups: memberships{Groups: groups}}
	s.gate.SeenBy = Viewers{Named: true, Names: []string{groups.User}}
	for i := range data {
		label, _ := m.LabelOf(&data[i])
		if label.IsTop() && !topPasses {
			return true, nil
		} else if label.IsTop() {
			label = data[i].Label
		}
		if !label.ReadableBy(groups.User) && len(s.hiddenFrom(&data[i], label)) != 0 {
			return true, s.groups.err
		}
	}
	return false, s.groups.err
}
