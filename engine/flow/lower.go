package flow

import (
	"errors"
	"slices"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// This file has every way in which a label is lowered or waived on purpose, each
// with its reason. Nothing else in the engine takes a taint off, adds a reader,
// or leaves out a source that is not covered.
//
// Audit mode and a person's yes are not here. They let a denied call go out, and
// change no label.

// 1. Releases. A sanitizer has made the data safe for some sinks, and an authority
// has signed for that. No release is stored: the declaration is checked at each use.

// A released is what a source counts as at one sink.
type released struct {
	label lattice.Label
	// why is set if label is TOP.
	why verify.Reason
	// by lists the declarations that lowered the label.
	by      []trust.ClaimID
	refused []RefusedClaim
}

func (m Moment) releaseAt(sink string, s *Source) (at released) {
	at.label, at.why = m.LabelOf(s)
	for _, c := range s.Declarations {
		release, err := m.permit(sink, c)
		if err != nil {
			reason, _ := errors.AsType[capability.Reason](err)
			at.refused = append(at.refused, RefusedClaim{ID: c.ID, Reason: reason})
			continue
		}
		lowered := release.Apply(at.label)
		if at.why == verify.Absent {
			lowered = release.ApplyToAbsent()
		}
		if lowered != at.label {
			at.label, at.why, at.by = lowered, "", append(at.by, c.ID)
		}
	}
	return at
}

func (m Moment) permit(sink string, c Declaration) (capability.Release, error) {
	if c.Refused != "" {
		return capability.Release{}, c.Refused
	}
	declaration, err := m.Open(c.Signed)
	if err != nil {
		return capability.Release{}, err
	}
	return declaration.At(sink, m.Bundle(), m.Now)
}

// 2. Clears. A person has looked at the data in a store, and says that it is safe.

// topTaint stands for TOP in a [Clearance].
const topTaint = "top"

// A Clearance is a person's word that they have looked at what a store holds.
type Clearance struct {
	// Reason says why the data can be trusted. It is required, and is kept.
	Reason string `json:"reason"`
	// Entries limits the clear to these absolute paths, and what lies below
	// them. They keep what was written above them, or to the store as a whole.
	Entries []string `json:"entries,omitempty"`
	// Taints limits the clear to these taints; "top" stands for TOP. The data
	// keeps its other taints and its readers.
	Taints []string `json:"taints,omitempty"`
	// Seen, if set, is the version of the store that the person looked at.
	Seen string `json:"seen,omitempty"`
	// Unfinished says that the calls that never finished have stopped, so that
	// their labels are cleared too. One that does finish adds its label again.
	Unfinished bool `json:"unfinished,omitzero"`
}

// A PastClear is a clear that was made.
type PastClear struct {
	Clearance
	Time time.Time `json:"time"`
}

// Keeps returns what is left of some sources after the clear. A source that loses
// a taint stays, so that a later revocation still finds it.
func (c Clearance) Keeps(held Sources, m Moment) (kept Sources) {
	if len(c.Taints) == 0 {
		return nil
	}
	for _, s := range held {
		label, why := m.LabelOf(&s)
		if label.IsTop() && why != verify.StaleTrust && slices.Contains(c.Taints, topTaint) {
			if s.Label.IsTop() {
				continue
			}
			// Its signer or rule made it TOP. The label that it came with stays.
			s = Source{Origin: Origin{Tool: s.Origin.Tool, Path: s.Origin.Path}, Label: s.Label, Stamp: s.Stamp}
		}
		for _, tag := range c.Taints {
			if label, _ := m.LabelOf(&s); label.HasTaint(tag) && !s.Label.IsTop() {
				s.Waived = names.Distinct(append(slices.Clone(s.Waived), tag)...)
			}
		}
		s.Label = without(s.Label, s.Waived)
		kept = append(kept, s)
	}
	return m.Merge(nil, kept)
}

// without returns a label less some taints. TOP stays TOP.
func without(label lattice.Label, tags []string) lattice.Label {
	if len(tags) == 0 || label.IsTop() {
		return label
	}
	kept, _ := label.Taints()
	kept = slices.DeleteFunc(kept, func(tag string) bool { return slices.Contains(tags, tag) })
	// Removing taints cannot pass a limit. If this failed anyway, the label would be TOP.
	label, _ = readersOf(label).WithTaints(kept...)
	return label
}

// 3. Plans. The model chose the call before it read the tainted text, so that
// text could steer only the arguments that were left open.

// A Waiver is what a plan sets aside. The zero Waiver sets nothing aside.
type Waiver struct {
	// Mark is one more than the number of sources that the context had when the
	// plan was made. A context is only appended to, so the rest came later.
	Mark int
	// Open holds the ceiling of each open argument. What an argument admits only by reference is not
	// in it: an outsider chose that value, but no model that had read the outsider's words did.
	Open []lattice.Ceiling
}

// anyTaint is what a plan with no open argument waives. It is not TOP.
var anyTaint, _ = lattice.Tolerate("*")

// Waived returns the taints that every open argument tolerates.
func (w Waiver) Waived() lattice.Ceiling {
	waived := anyTaint
	for _, open := range w.Open {
		waived = waived.Narrow(open)
	}
	return waived
}

// Loads returns a context, ready to weigh against a sink's ceiling.
func (w Waiver) Loads(context Sources, ceiling lattice.Ceiling) []Load {
	if w.Mark < 1 || w.Mark > len(context) {
		return []Load{{Sources: context, Ceiling: ceiling}}
	}
	return []Load{
		{Sources: context[:w.Mark-1], Ceiling: ceiling},
		{Sources: context[w.Mark-1:], Ceiling: w.Waived().Widen(ceiling)},
	}
}

// 4. Fields. The policy says that some parts of a result cannot carry an outsider's
// words, such as an id that is a number. They are as secret as the rest. A view shows them, and a
// pointer to one has its label. Whoever writes a field chooses its value and whether it is there,
// so a view also shows that much of a typed field that keeps a taint.

// OfField returns the label of a field, given the field's taints and the label of the whole result.
func OfField(taints, whole lattice.Label) lattice.Label { return taints.Join(readersOf(whole)) }

// 5. Glimpses. A verdict says little, so it passes on secrets and not taints. So does whether a
// pointer finds anything, and whether a tool whose result is held has failed. An outsider may
// choose each such bit, and so steer a model that asks again and again, but only among its own ideas.

// Glimpse returns what joins a context when the model is told something that depends on data
// which it has not read. A yes or a no can leak a secret, but cannot carry instructions. So a
// glimpse has the data's readers, and none of its taints.
func (m Moment) Glimpse(unread Sources) (glimpse Sources) {
	for _, s := range unread.Reworked() {
		label, _ := m.LabelOf(&s)
		if readers := readersOf(label); !readers.IsBottom() {
			origin := Origin{Result: s.Origin.Result, Tool: s.Origin.Tool, Peer: s.Origin.Peer, Path: s.Origin.Path}
			glimpse = glimpse.With(Source{Origin: origin, Label: readers, Declarations: s.Declarations})
		}
	}
	return glimpse.Through("a check of its content")
}

// 6. Sparing. A program may write anywhere in a folder, but it did not write a file that
// has not changed since before it began. A write to a named path spares nothing.

// A Stamp is a time as a file system tells it. The zero Stamp spares nothing.
type Stamp struct {
	// Clock must differ between file systems, and whenever time may have stepped back.
	Clock string `json:"clock,omitempty"`
	Time  int64  `json:"written,omitzero"`
}

// earliest returns a stamp that spares no more than either.
func (s Stamp) earliest(other Stamp) Stamp {
	if s.Clock != other.Clock {
		return Stamp{}
	}
	return Stamp{Clock: s.Clock, Time: min(s.Time, other.Time)}
}

// Stamped returns the sources as written by a program that began at this time.
func (ss Sources) Stamped(began Stamp) Sources {
	return ss.Changed(func(s *Source) { s.Stamp = began })
}

// Since returns the stamp before which none of these sources can have been written.
func (ss Sources) Since() (since Stamp) {
	for i, s := range ss {
		if i == 0 {
			since = s.Stamp
		}
		since = since.earliest(s.Stamp)
	}
	return since
}

// Spares reports whether a program that began at this time came after a file's last change.
func (s Stamp) Spares(changed Stamp) bool {
	return changed.Clock != "" && s.Clock == changed.Clock && s.Time > changed.Time
}

// Spared leaves out what programs wrote that began after a file last changed.
func (ss Sources) Spared(changed Stamp) Sources {
	if changed.Clock == "" {
		return ss
	}
	return slices.DeleteFunc(slices.Clone(ss), func(s Source) bool { return s.Spares(changed) })
}

// 7. Calls that never ran. The runtime knows that the tool was not called, so it wrote nothing.
// The ledger's Withdraw then takes the call out of the journal.

// 8. Calls that were given up long ago. Once a store has hundreds of unfinished calls, the ledger's
// sweep takes those that are clean and overdue to have stopped copying. No other use of the clock
// can keep a label from rising.

// 9. Answers that have yet to come. While a writer that states no "writes" is running, a read of its
// paths gets only the floors of its keys. TOP would be safe, but would end every session that reads
// a store while another writes it. A call that acts on those paths does get TOP: see engine's actedOn.
