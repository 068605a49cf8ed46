package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// A Policy says what may flow where. The zero Policy denies every call. The
// policy package reads one from a file.
//
// The keys of Sinks and Sources are patterns: a tool's name, or a prefix that
// ends in "*". An exact name wins, then the longest prefix; nothing is merged.
type Policy struct {
	// AuditOnly records the policy's denials, but lets the calls through.
	AuditOnly bool
	// Unlabeled says what to do with a result that is TOP.
	Unlabeled Quarantine
	// Sinks lists the tools that may be called.
	Sinks map[string]Sink
	// Sources lists the tools that send no envelope, because whoever runs them
	// states their label. Every other tool must send one.
	Sources map[string]Source
}

// A Quarantine is what becomes of a result that is TOP.
type Quarantine int

// The ways to quarantine.
const (
	// Admit takes the result in, as TOP.
	Admit Quarantine = iota
	// Drop discards it.
	Drop
	// Refetch calls a repeatable tool again, up to twice, and then drops it.
	Refetch
	// HoldForReview keeps it from the model until a person approves it.
	HoldForReview
)

// A Sink is a tool that may be called. The zero Sink admits only BOTTOM.
type Sink struct {
	Tolerates lattice.Ceiling
	// Audience always sees what is sent. So do the people named in the
	// arguments listed in Recipients. If a call has neither, everyone does.
	Audience   Audience
	Recipients []string
	// Arguments holds rules for top-level arguments, by name.
	Arguments map[string]ArgumentRule
	// Store names the memory or folder that the tool writes and reads.
	// ReadsStore names one that it only reads.
	Store, ReadsStore string
	// Repeatable says that calling the tool twice does no harm.
	Repeatable bool
	// Review lets a person approve a denied call.
	Review bool
	// Hold asks a gateway to give the model a reference in place of the result.
	Hold bool
}

// An Audience is who sees whatever a sink is sent. The zero Audience is
// unstated, which is not the same as nobody.
type Audience struct {
	stated bool
	names  []string
}

// SeenBy returns the audience of just these readers; with none, nobody.
func SeenBy(readers ...string) Audience { return Audience{stated: true, names: slices.Clone(readers)} }

// Readers returns the audience, and whether one is stated.
func (a Audience) Readers() (readers []string, stated bool) { return slices.Clone(a.names), a.stated }

// An ArgumentRule applies to one argument of a sink.
type ArgumentRule struct {
	// Tolerates widens the sink's ceiling, only for what is passed here by
	// reference. Whatever the model writes itself carries its context.
	Tolerates lattice.Ceiling
	// OneOf limits the argument's value, if it is given.
	OneOf Choices
}

// A Source is a tool whose label is stated here. The zero Source is TOP.
type Source struct {
	Label lattice.Label
	// Store names the memory or folder that the tool reads. If no sink writes
	// it, the tool is taken to write it too, unless its sink says ReadsStore.
	Store string
	// RequireAnnotations makes a result TOP unless it has [Response.Annotation].
	RequireAnnotations bool
	// Hold asks a gateway to give the model a reference in place of the result.
	Hold bool
}

// Sink returns the entry that covers tool.
func (p Policy) Sink(tool string) (sink Sink, listed bool) {
	if names.CheckTool(tool) != nil {
		return Sink{}, false
	}
	return names.Lookup(p.Sinks, tool)
}

// Source returns the entry that covers tool.
func (p Policy) Source(tool string) (source Source, listed bool) {
	if names.CheckTool(tool) != nil {
		return Source{}, false
	}
	return names.Lookup(p.Sources, tool)
}

// Validate reports an entry that breaks the grammar of names.
func (p Policy) Validate() error {
	if p.Unlabeled < Admit || p.Unlabeled > HoldForReview {
		return fmt.Errorf("%d is not a way to quarantine", p.Unlabeled)
	}
	for pattern, sink := range p.Sinks {
		err := errors.Join(names.CheckToolPattern(pattern), names.CheckAll(sink.Audience.names, names.CheckReader),
			checkStoreName(sink.Store), checkStoreName(sink.ReadsStore))
		if err != nil {
			return fmt.Errorf("sink %s: %w", names.Quote(pattern), err)
		}
	}
	for pattern, source := range p.Sources {
		if err := errors.Join(names.CheckToolPattern(pattern), checkStoreName(source.Store)); err != nil {
			return fmt.Errorf("source %s: %w", names.Quote(pattern), err)
		}
	}
	return nil
}

// A store's name is a tag, so that "Disk" and "disk" cannot be two stores.
func checkStoreName(name string) error {
	if name == "" {
		return nil
	}
	return names.CheckTag(name)
}

func (p Policy) clone() Policy {
	p.Sinks, p.Sources = maps.Clone(p.Sinks), maps.Clone(p.Sources)
	for pattern, sink := range p.Sinks {
		sink.Recipients, sink.Arguments = slices.Clone(sink.Recipients), maps.Clone(sink.Arguments)
		p.Sinks[pattern] = sink
	}
	return p
}
