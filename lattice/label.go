package lattice

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
)

// Limits on one label. A join that would pass them is TOP.
const (
	MaxTaints  = 256
	MaxReaders = 1024
	// maxBytes bounds the lengths of all tags and readers, added up.
	maxBytes = 64 << 10
)

// ErrInvalid reports a tag, reader, pattern or label that breaks the grammar
// or a limit.
var ErrInvalid = errors.New("invalid label")

// everyone stands in for the set of readers; no reader can have this name.
const everyone set = "*"

// A Label is TOP, or a set of taints and a set of readers. The zero Label is
// TOP. Labels are immutable, and equal labels compare equal with ==.
type Label struct {
	stated  bool
	taints  set
	readers set
}

// Top returns the label of data that nobody vouched for. It is strictly above
// every other label.
func Top() Label { return Label{} }

// Bottom returns the label of data that is clean and that everyone may read.
func Bottom() Label { return Label{stated: true, readers: everyone} }

// New returns the label with these taints, which everyone may read. Tags are
// trimmed and folded to lower case. At least one is needed, so that a list
// that went missing cannot mean clean: use [Bottom] to say that. On error the
// label is TOP.
func New(taints ...string) (Label, error) {
	if len(taints) == 0 {
		return Top(), fmt.Errorf("%w: no taints given; use Bottom for clean data", ErrInvalid)
	}
	return Bottom().WithTaints(taints...)
}

// Must returns label, and panics on err. It is for labels fixed in a program:
//
//	var web = lattice.Must(lattice.New("web"))
func Must(label Label, err error) Label {
	if err != nil {
		panic(err)
	}
	return label
}

// WithTaints returns l with more taints. On error the label is TOP.
func (l Label) WithTaints(taints ...string) (Label, error) {
	folded := make([]string, 0, 8)
	for _, tag := range taints {
		folded = append(folded, names.FoldTag(tag))
	}
	if err := names.CheckAll(folded, names.CheckTag); err != nil {
		return Top(), fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return l.raise(Label{stated: true, taints: setOf(folded), readers: everyone})
}

// OnlyFor returns l narrowed to these readers; with none, nobody may read it.
// Readers are compared exactly. On error the label is TOP.
func (l Label) OnlyFor(readers ...string) (Label, error) {
	if err := names.CheckAll(readers, names.CheckReader); err != nil {
		return Top(), fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return l.raise(Label{stated: true, readers: setOf(slices.Clone(readers))})
}

// Join returns the least label at or above both l and other: the label of
// anything made from the two. Past the limits it is TOP.
func (l Label) Join(other Label) Label {
	joined, _ := l.raise(other) // TOP is the answer past a limit
	return joined
}

func (l Label) raise(other Label) (Label, error) {
	if l.IsTop() || other.IsTop() {
		return Top(), nil
	}
	joined := Label{stated: true, taints: l.taints.union(other.taints)}
	switch {
	case l.readers == everyone:
		joined.readers = other.readers
	case other.readers == everyone:
		joined.readers = l.readers
	default:
		joined.readers = l.readers.intersection(other.readers)
	}
	if !joined.withinLimits() {
		return Top(), fmt.Errorf("%w: more than %d taints, %d readers or %d bytes",
			ErrInvalid, MaxTaints, MaxReaders, maxBytes)
	}
	return joined, nil
}

func (l Label) withinLimits() bool {
	if len(l.taints) <= MaxTaints && len(l.readers) <= MaxReaders {
		return true // too few bytes to hold too many names
	}
	size := l.taints.bytes()
	if l.readers != everyone {
		size += l.readers.bytes()
	}
	return l.taints.count() <= MaxTaints && l.readers.count() <= MaxReaders && size <= maxBytes
}

// FlowsTo reports whether l is at or below other: other has all of l's taints
// and no reader that l lacks.
func (l Label) FlowsTo(other Label) bool {
	if l.IsTop() || other.IsTop() {
		return other.IsTop()
	}
	if !l.taints.subsetOf(other.taints) {
		return false
	}
	return l.readers == everyone || other.readers != everyone && other.readers.subsetOf(l.readers)
}

// IsTop reports whether nobody vouched for the data.
func (l Label) IsTop() bool { return !l.stated }

// IsBottom reports whether the data is clean and everyone may read it.
func (l Label) IsBottom() bool { return l == Bottom() }

// IsZero is [Label.IsTop]. It tells encoders that only TOP may be left out.
func (l Label) IsZero() bool { return l.IsTop() }

// Taints returns the tags in order. For TOP, ok is false: its taints are
// unknown, which is not the same as none.
func (l Label) Taints() (tags []string, ok bool) { return l.taints.list(), l.stated }

// Readers returns the readers in order, or reports that the data is public.
// Nobody may read TOP.
func (l Label) Readers() (readers []string, public bool) {
	if l.readers == everyone {
		return nil, true
	}
	return l.readers.list(), false
}

// HasTaint reports whether the data may carry this taint. TOP may carry any.
func (l Label) HasTaint(tag string) bool { return l.IsTop() || l.taints.has(names.FoldTag(tag)) }

// ReadableBy reports whether reader may see the data. Nobody may read TOP.
func (l Label) ReadableBy(reader string) bool { return l.readers == everyone || l.readers.has(reader) }

// String returns "TOP", "BOTTOM", or a form such as `{web} for ["alice"]`.
// Readers are quoted, so the result is safe to print.
func (l Label) String() string {
	switch {
	case l.IsTop():
		return topText
	case l.IsBottom():
		return bottomText
	}
	text := "{" + strings.Join(l.taints.list(), ", ") + "}"
	if l.readers != everyone {
		text += fmt.Sprintf(" for %q", l.readers.list())
	}
	return text
}
