package rule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

// A Policy says what may flow where. The zero Policy denies every call. The
// policy package reads one from a file.
//
// The keys of Sinks and Sources are patterns: a tool's name, or a prefix that
// ends in "*". An exact name wins, then the longest prefix; nothing is merged.
type Policy struct {
	// Name tells this policy from others that share its database. If a rule's label is raised,
	// that reaches only what was read under a policy of the same name.
	Name string
	// AuditOnly records the policy's denials, but lets the calls through.
	AuditOnly bool
	// Unlabeled says what to do with a result that is TOP.
	Unlabeled Quarantine
	// AdmitForUsers extends Admit to sessions that have a user. Nobody may read TOP, so without it they drop that.
	AdmitForUsers bool
	// Sinks lists the tools that may be called.
	Sinks map[string]Sink
	// Sources lists the tools that send no envelope, because whoever runs them
	// states their label. Every other tool must send one.
	Sources map[string]Statement
	// Groups lists who may read what the reader "group:NAME" may. A member can
	// be another group. The engine's directory can name more.
	Groups map[string][]string
	// Stores gives labels to paths, by the name of their store.
	Stores map[string]Store
	// Secrets and Protected change the lists that [match.Secrets] and [match.Protected] stand for.
	Secrets, Protected match.ListChanges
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
	// Arguments holds rules for arguments. Here and in Recipients, an argument is
	// a top-level name, or a JSON Pointer in which "*" is each element of a list.
	Arguments map[string]ArgumentRule
	// Closed refuses any argument that the sink does not list.
	Closed bool
	// Deny denies every call. With Review, a person decides on each.
	Deny bool
	// Check, if set, tests what conditions cannot.
	Check Check
	// Root is the folder in which the tool resolves relative paths.
	Root string
	// LiteralPaths says that the tool expands no brackets or braces, so a path such
	// as app/[id]/page.tsx is one file. Entries and globs then see them as %5B and the like.
	LiteralPaths bool
	// Store names the memory or folder that the tool writes and reads.
	// ReadsStore names one that it only reads.
	Store, ReadsStore string
	// ActsOnStore names a store whose contents the tool runs or sends, as a shell
	// does. What the call would inherit from there must fit the sink.
	ActsOnStore string
	// Writes is the label of what the tool stores of its own, such as a download.
	// If it is nil, that is taken to be the label of the tool's result.
	Writes *lattice.Label
	// Entries names the arguments that hold the paths which a call touches in
	// its store. With none, a call touches the whole store.
	Entries []string
	// Scope names the arguments that together say where the call works, such as an owner and a repository.
	// The call touches only that part of its store, and a name in Audience may end in "$scope".
	Scope []string
	// NamesOnly says that the tool returns names and no contents, so a
	// [PathLabel] does not apply to its result.
	NamesOnly bool
	// FilesOnly says that the tool does not look into folders, so a [PathLabel]
	// does not apply just because its "**" could match below an entry.
	FilesOnly bool
	// Repeatable says that calling the tool twice does no harm.
	Repeatable bool
	// SealRequest says that the tool is another agent, which is sent the call as
	// an envelope and in no other form. The engine needs an Agent for that.
	SealRequest bool
	// Plannable lets a call that was planned pass after a taint.
	Plannable bool
	// Review lets an approver sign for a denied call. Ask puts the denial to the
	// runtime's user instead, as a question.
	Review, Ask bool
	// Hold gives the model a reference in place of the result.
	// HoldAuto does that only for the parts that would add a taint to the context.
	Hold, HoldAuto bool
	// Cases holds other rules for some calls.
	Cases []SinkCase
}

// A Check refuses a call, for its arguments, by returning an error. It is given
// the resolved arguments, and must not change them. Since they may hold what
// the model has not read, the denial wraps the error but does not print it.
type Check func(ctx context.Context, arguments []byte) error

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

// A Statement is an entry under Sources: what the policy states of a tool's results,
// in place of an envelope. The zero Statement is TOP.
type Statement struct {
	Label lattice.Label
	// Store names the memory or folder that the tool reads. If no sink writes
	// it, the tool is taken to write it too, unless its sink says ReadsStore.
	Store string
	// RequireAnnotations makes a result TOP unless it has an annotation.
	// WaiveAnnotations asks for none, even once the tool has been seen to give them.
	RequireAnnotations, WaiveAnnotations bool
	// ErrorLabel is what an error gains if it lacks the annotation, or the readers, that are asked for.
	ErrorLabel lattice.Label
	// UnannotatedLabel is what any other result gains if it lacks that annotation.
	UnannotatedLabel lattice.Label
	// PrivateReaders, unless it is TOP, has more readers for what an annotation calls private.
	PrivateReaders lattice.Label
	// ReadersAt is a JSON Pointer to a result's readers, or with a "*", to those of each item. They
	// narrow Label, once ReadersAlso has been added to them. What lacks them is TOP.
	ReadersAt   string
	ReadersAlso List[string]
	// Hold and HoldAuto are as for a [Sink].
	Hold, HoldAuto bool
	// Fields names the parts of a JSON result that have fewer taints than Label.
	// It implies HoldAuto.
	Fields List[Field]
	// Cases holds other rules for some calls.
	Cases List[StatementCase]
}

// Sink returns the entry that covers tool.
func (p Policy) Sink(tool string) (sink Sink, listed bool) {
	if names.CheckTool(tool) != nil {
		return Sink{}, false
	}
	return names.Lookup(p.Sinks, tool)
}

// Statement returns the entry that covers tool.
func (p Policy) Statement(tool string) (stated Statement, listed bool) {
	if names.CheckTool(tool) != nil {
		return Statement{}, false
	}
	return names.Lookup(p.Sources, tool)
}

// Validate reports an entry that breaks the grammar of names, or contradicts itself.
func (p Policy) Validate() error {
	if err := checkName(p.Name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	if p.Unlabeled < Admit || p.Unlabeled > HoldForReview {
		return fmt.Errorf("%d is not a way to quarantine", p.Unlabeled)
	}
	if p.AdmitForUsers && p.Unlabeled != Admit {
		return errors.New("AdmitForUsers goes only with Unlabeled: Admit")
	}
	for _, pattern := range slices.Sorted(maps.Keys(p.Sinks)) {
		sink := p.Sinks[pattern]
		err := cmp.Or(names.CheckToolPattern(pattern), sink.validate(), sink.validateCases(),
			p.validateStoreKeys(pattern), new(mentions).sink(sink).check())
		if err != nil {
			return &names.EntryError{Kind: "sink", Key: pattern, Err: err}
		}
	}
	for _, pattern := range slices.Sorted(maps.Keys(p.Sources)) {
		stated := p.Sources[pattern]
		err := cmp.Or(names.CheckToolPattern(pattern), checkName(stated.Store),
			stated.validateCases(), stated.validateFields(),
			stated.validateReadersAt(), new(mentions).statement(stated).check())
		if err != nil {
			return &names.EntryError{Kind: "source", Key: pattern, Err: err}
		}
	}
	lists := mentions{literal: slices.Concat(p.Secrets.Add, p.Secrets.Except, p.Protected.Add, p.Protected.Except)}
	return cmp.Or(p.validateStores(), validateGroups(p.Groups), p.Secrets.Validate(), p.Protected.Validate(),
		lists.check())
}

func (s *Sink) validate() error {
	for name, rule := range s.Arguments {
		if err := new(rule.condition()).Validate(); err != nil {
			return fmt.Errorf("argument %s: %w", names.Quote(name), err)
		}
	}
	if s.Review && s.Ask {
		return errors.New("a denial can go to review or to the user, not to both")
	}
	if _, plain := storepath.Clean(s.Root, ""); s.Root != "" && !plain {
		return fmt.Errorf("root %s must be a full path, with / between folders and no ~ or .. in it",
			names.Quote(s.Root))
	}
	return cmp.Or(names.CheckAll(s.Audience.names, names.CheckReader), checkArgumentNames(s.listedArguments()),
		checkName(s.Store), checkName(s.ReadsStore), checkName(s.ActsOnStore), s.validateScope())
}

// listedArguments returns the arguments that a closed sink accepts, in order.
func (s *Sink) listedArguments() []string {
	listed := slices.AppendSeq(slices.Concat(s.Recipients, s.Entries, s.Scope), maps.Keys(s.Arguments))
	slices.Sort(listed)
	return slices.Compact(listed)
}

// sameStores compares the keys that a case cannot set.
func (s *Sink) sameStores(other *Sink) bool {
	sameWrites := s.Writes == other.Writes || s.Writes != nil && other.Writes != nil && *s.Writes == *other.Writes
	return s.Store == other.Store && s.ReadsStore == other.ReadsStore && s.ActsOnStore == other.ActsOnStore &&
		sameWrites && s.Root == other.Root && slices.Equal(s.Entries, other.Entries) &&
		slices.Equal(s.Scope, other.Scope) &&
		s.NamesOnly == other.NamesOnly && s.FilesOnly == other.FilesOnly && s.LiteralPaths == other.LiteralPaths
}

// The name of a store or a policy is a tag, so that "Disk" and "disk" cannot be two.
func checkName(name string) error {
	if name == "" {
		return nil
	}
	return names.CheckTag(name)
}

// Clone returns a copy that shares nothing that can be changed.
func (p Policy) Clone() Policy {
	p.Sinks, p.Sources, p.Groups = maps.Clone(p.Sinks), maps.Clone(p.Sources), maps.Clone(p.Groups)
	for pattern, sink := range p.Sinks {
		p.Sinks[pattern] = sink.clone()
	}
	p.Stores, p.Secrets, p.Protected = cloneStores(p.Stores), p.Secrets.Clone(), p.Protected.Clone()
	for name, members := range p.Groups {
		p.Groups[name] = slices.Clone(members)
	}
	return p
}

func (s Sink) clone() Sink {
	s.Recipients, s.Arguments, s.Cases = slices.Clone(s.Recipients), maps.Clone(s.Arguments), slices.Clone(s.Cases)
	if s.Entries, s.Scope = slices.Clone(s.Entries), slices.Clone(s.Scope); s.Writes != nil {
		s.Writes = new(*s.Writes)
	}
	for i, c := range s.Cases {
		s.Cases[i] = SinkCase{When: maps.Clone(c.When), Sink: c.Sink.clone()}
	}
	return s
}

func validateGroups(groups map[string][]string) error {
	for name, members := range groups {
		err := errors.Join(names.CheckReader(name), names.CheckAll(members, names.CheckReader),
			(&mentions{literal: members}).check())
		if strings.HasPrefix(name, names.GroupPrefix) {
			err = errors.New("leave out " + names.GroupPrefix + " here; it belongs where the group is a reader")
		}
		if err != nil {
			return &names.EntryError{Kind: "group", Key: name, Err: err}
		}
	}
	return nil
}
