package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// groupPrefix and a group's name make the reader that stands for its members.
const groupPrefix = "group:"

// maxGroups bounds the look-ups of one decision.
const maxGroups = 1024

// A Directory looks up group members and audiences that a policy cannot list in advance. It is
// asked again for each decision, so cache the answers if they are slow. An error denies the call,
// with [LookupFailed]. Either function may be nil.
type Directory struct {
	// Members returns the members of a group, besides those in [Policy.Groups].
	// The name has no "group:" before it, but a member that is itself a group does.
	Members func(ctx context.Context, group string) ([]string, error)
	// Audience returns who will see a call, such as those in the channel that it
	// names, besides the sink's audience and recipients. It is given the resolved
	// arguments. For a tool that it knows nothing of, it returns the zero Audience.
	Audience func(ctx context.Context, tool string, arguments []byte) (Audience, error)
}

// viewers is who will see a call. Unless they are named, it is everyone.
type viewers struct {
	named bool
	names []string
	// recipients holds the names that come from arguments. They are never expanded as groups. held
	// has those that came from held fields, which a denial must not show.
	recipients, held []string
	// unknown says that some recipient could not be read.
	unknown bool
}

func audienceOf(a Audience) viewers {
	return viewers{named: a.stated, names: slices.Clip(a.names)}
}

func (v viewers) and(other viewers) viewers {
	v.named, v.unknown = v.named && other.named, v.unknown || other.unknown
	v.names = slices.Concat(v.names, other.names)
	v.recipients, v.held = slices.Concat(v.recipients, other.recipients), slices.Concat(v.held, other.held)
	return v
}

// concealed returns the given names in a form that a denial may show: those from held fields are hidden.
func (v viewers) concealed(some []string) []string {
	for i, name := range some {
		if slices.Contains(v.held, name) {
			some[i] = "(a held field)"
		}
	}
	return some
}

// mayRead compares names without expanding groups. If it is true, it would also be true with them expanded.
func (v viewers) mayRead(ceiling lattice.Ceiling, label lattice.Label) bool {
	if v.named {
		return ceiling.AdmitsFor(label, v.names)
	}
	return ceiling.Admits(label)
}

func isGroup(reader string) bool { return strings.HasPrefix(reader, groupPrefix) }

func validateGroups(groups map[string][]string) error {
	for name, members := range groups {
		err := errors.Join(names.CheckReader(name), names.CheckAll(members, names.CheckReader))
		if isGroup(name) {
			err = errors.New("leave out " + groupPrefix + " here; it belongs where the group is a reader")
		}
		if err != nil {
			return &names.EntryError{Kind: "group", Key: name, Err: err}
		}
	}
	return nil
}

// memberships is who is in which group, for one decision.
type memberships struct {
	listed    map[string][]string
	directory func(ctx context.Context, group string) ([]string, error)
	known     map[string][]string
	// err is from the first look-up that failed. The decision is then void.
	err error
}

func (m *memberships) of(ctx context.Context, reader string) []string {
	group, found := strings.CutPrefix(reader, groupPrefix)
	if !found || m.err != nil {
		return nil
	}
	if m.directory == nil {
		return m.listed[group]
	}
	if members, known := m.known[group]; known {
		return members
	}
	members, err := m.directory(ctx, group)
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
	m.known[group] = slices.Concat(m.listed[group], members)
	return m.known[group]
}

// outsiders returns the named viewers who may not read a label that has readers.
func (m *memberships) outsiders(ctx context.Context, seenBy viewers, label lattice.Label) []string {
	outsiders := slices.DeleteFunc(slices.Clone(seenBy.names), label.ReadableBy)
	if len(outsiders) == 0 {
		return outsiders
	}
	mayRead := map[string]bool{}
	readers, _ := label.Readers()
	for i := 0; i < len(readers); i++ {
		if !mayRead[readers[i]] {
			mayRead[readers[i]], readers = true, append(readers, m.of(ctx, readers[i])...)
		}
	}
	named := func(viewer string) bool { return mayRead[viewer] }
	return slices.DeleteFunc(slices.DeleteFunc(outsiders, named), func(viewer string) bool {
		return isGroup(viewer) && !slices.Contains(seenBy.recipients, viewer) && m.allMayRead(ctx, viewer, mayRead)
	})
}

// allMayRead reports whether a viewer, or else each of its members, may read. A
// group with no members may be one that went missing, so it may not.
func (m *memberships) allMayRead(ctx context.Context, viewer string, mayRead map[string]bool) bool {
	if answer, known := mayRead[viewer]; known {
		return answer
	}
	mayRead[viewer] = false // in case the group contains itself
	members := m.of(ctx, viewer)
	mayRead[viewer] = len(members) != 0 &&
		!slices.ContainsFunc(members, func(member string) bool { return !m.allMayRead(ctx, member, mayRead) })
	return mayRead[viewer]
}
