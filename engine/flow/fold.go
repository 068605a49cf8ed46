package flow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// A store outlives any number of deploys, so it would gather sources without end.
// We fold them into coarser ones. Whatever would later raise one of the finer
// sources raises the coarse one too.
const (
	// Past foldAbove sources, those that differ only in tool, key or revision become one.
	foldAbove = 64
	// Past joinAbove, so do those with other labels or declarations.
	joinAbove = 256
)

// A folding stands for some revisions of one adapter.
type folding struct {
	// Tools holds what each key signed for.
	Tools map[keys.ID][]string `json:"tools"`
	// Revoked is the fingerprint of the adapter's revoked revisions at the time of
	// folding, when none of these was among them. Once the fingerprint changes, one
	// may be. A count would not do, since a new root can withdraw revocations.
	Revoked uint64 `json:"revoked"`
}

func (f *folding) equal(other *folding) bool {
	if f == nil || other == nil {
		return f == other
	}
	return f.Revoked == other.Revoked && maps.EqualFunc(f.Tools, other.Tools, slices.Equal)
}

// Signed reports whether a revocation could reach the source.
func (s *Source) Signed() bool { return s.Origin.KeyID != keys.ID{} || s.Folded != nil }

// signedTools returns the tools that each key signed for in a source.
func (s *Source) signedTools() map[keys.ID][]string {
	if s.Folded != nil {
		return s.Folded.Tools
	}
	return map[keys.ID][]string{s.Origin.KeyID: {s.Origin.Tool}}
}

// StatedTools returns the tools that an unsigned source stands for.
func (s *Source) StatedTools() []string {
	if len(s.Tools) != 0 {
		return s.Tools
	}
	return []string{s.Origin.Tool}
}

// Merge returns the union of sources that lie in a store. Unlike
// [Sources.With], it is never TOP for their number.
func (m Moment) Merge(held, added Sources) Sources {
	all := slices.Clip(held)
	for i := range added {
		if !all.Covers(&added[i]) {
			all = append(all, added[i])
		}
		if len(all) > len(held)+2*joinAbove {
			all = m.fold(all)
			held = all
		}
	}
	return m.fold(all)
}

func (m Moment) fold(all Sources) Sources {
	// Once an adapter has been folded, keeping its new revisions apart gains nothing.
	folded := func(s Source) bool { return s.Folded != nil }
	if len(all) > foldAbove || len(all) > 1 && slices.ContainsFunc(all, folded) {
		all = m.foldGroups(all, false)
	}
	if len(all) > joinAbove {
		all = m.foldGroups(all, true)
	}
	return all
}

// A foldGroup is what sources must share to become one.
type foldGroup struct {
	signer, tool, rule, reason, waived, declarations string
	label                                            lattice.Label
	signed, revoked                                  bool
	revocations                                      uint64
}

func (m Moment) groupOf(s *Source, joinLabels bool) foldGroup {
	if s.Label.IsTop() && len(s.Declarations) == 0 {
		return foldGroup{reason: string(s.Reason)} // it is TOP for good, so its origin does not matter
	}
	group := foldGroup{
		rule:   s.Rule,
		reason: string(s.Reason),
		waived: strings.Join(s.Waived, " "),
		signed: s.Signed(),
	}
	if !joinLabels {
		if group.label = s.Label; s.Rule != "" {
			group.tool = s.Origin.Tool // the policy may later give it a rule of its own
		}
		for _, declaration := range s.Declarations {
			group.declarations += fmt.Sprint(declaration.ID, declaration.Refused)
		}
	}
	if !group.signed {
		return group
	}
	group.signer = s.Origin.Signer
	for id := range s.signedTools() {
		if key, enrolled := m.Bundle().Key(id); enrolled {
			group.signer = key.Name
		}
		group.revoked = group.revoked || m.revokes(s, id, group.signer)
	}
	switch {
	case group.revoked: // it stays revoked for as long as any of the adapter's revisions is
	case s.Folded != nil:
		group.revocations = s.Folded.Revoked
	default:
		group.revocations = m.keys.indexed().revoked[group.signer]
	}
	return group
}

func (m Moment) foldGroups(all Sources, joinLabels bool) (folded Sources) {
	places := map[foldGroup]int{}
	for _, s := range all {
		group := m.groupOf(&s, joinLabels)
		place, found := places[group]
		if !found {
			places[group], folded = len(folded), append(folded, s)
			continue
		}
		into := &folded[place]
		into.Label, into.Stamp = into.Label.Join(s.Label), into.earliest(s.Stamp)
		if !slices.EqualFunc(into.Declarations, s.Declarations, Declaration.equal) {
			into.Declarations = nil
		}
		into.widen(&s, group)
	}
	return folded
}

// widen makes a source stand for another of its group too.
func (s *Source) widen(other *Source, group foldGroup) {
	if s.Label.IsTop() && s.Reason == "" {
		s.Reason = verify.TooLarge
	}
	if s.Origin.User != other.Origin.User {
		s.Origin.User = "" // "$user" is then nobody, as it would be in the join of the two
	}
	if s.sameFate(other) || s.Label.IsTop() && len(s.Declarations) == 0 {
		return
	}
	tool := s.Origin.Tool
	if tool != other.Origin.Tool {
		tool = names.Wildcard
		if s.Rule != "" {
			tool = s.StatedBy().Owner
		}
	}
	if s.Rule != "" {
		s.Tools = names.Distinct(slices.Concat(s.StatedTools(), other.StatedTools())...)
	}
	if group.signed {
		tools := maps.Clone(s.signedTools())
		for id, more := range other.signedTools() {
			tools[id] = names.Distinct(slices.Concat(tools[id], more)...)
		}
		s.Folded = &folding{Tools: tools, Revoked: group.revocations}
	}
	s.Origin = Origin{
		Tool: tool, User: s.Origin.User, Signer: group.signer, Path: s.Origin.Path, Stored: s.Origin.Stored,
	}
}

// Signatures calls visit with each key that signed for the source, and each tool that it signed for.
func (s *Source) Signatures(visit func(key keys.ID, tool string)) {
	if !s.Signed() {
		return
	}
	for id, tools := range s.signedTools() {
		for _, tool := range tools {
			visit(id, tool)
		}
	}
}
