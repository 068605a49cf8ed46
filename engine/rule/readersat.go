package rule

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// A ReadersAt is where a result names its readers, and who may read it besides.
type ReadersAt struct {
	At   string   `json:"at"`
	Also []string `json:"also,omitempty"`
}

func (s *Statement) validateReadersAt() error {
	at, err := pointer.Parse(s.ReadersAt)
	switch {
	case err != nil:
		return fmt.Errorf("readers_at: %w", err)
	case at == nil && s.ReadersAlso.items != nil:
		return errors.New("readers_also adds to the readers that readers_at finds, so it needs readers_at")
	case at != nil && at[len(at)-1] == pointer.Each:
		return errors.New("readers_at: a * is each item of a list, and the item's readers come after it; " +
			"for a list of readers, leave out the last /*")
	}
	for i, c := range s.Cases.All() {
		if err := c.Statement.validateReadersAt(); err != nil {
			return fmt.Errorf("case %d: %w", i+1, err)
		}
	}
	return names.CheckAll(s.ReadersAlso.All(), names.CheckReader)
}

// Fits reports whether a document is JSON that has the readers, or the list of items that do.
// JSON with a repeated name does not count, since two programs could read it differently.
func (r ReadersAt) Fits(document jsontext.Value) bool {
	if !document.IsValid() {
		return false
	}
	at, _ := pointer.Parse(r.At)
	if each := slices.Index(at, pointer.Each); each >= 0 {
		return find(document, at[:each]).Kind() == '['
	}
	return find(document, at) != nil
}

// find returns the value at a pointer in valid JSON, or nil.
func find(value jsontext.Value, at pointer.Pointer) jsontext.Value {
	if found := (&pointer.Tree{Value: value}).Find(at); found != nil {
		return found.Value
	}
	return nil
}

// Sifted is a document without the items that someone may not read.
type Sifted struct {
	JSON jsontext.Value
	// Kept is the label of JSON, and All that of the document as it came.
	Kept, All lattice.Label
	// LeftOut says that some item is missing, and Lacking that some item had no readers.
	LeftOut, Lacking bool
}

// Sift finds the readers in a document that [ReadersAt.Fits], and keeps each item whose label passes.
func (r ReadersAt) Sift(document jsontext.Value, passes func(lattice.Label) bool) Sifted {
	at, _ := pointer.Parse(r.At)
	s := sieve{also: r.Also, passes: passes, Sifted: Sifted{All: lattice.Bottom()}}
	s.JSON, s.Kept = s.sift(document, at)
	s.All = s.All.Join(s.Kept)
	return s.Sifted
}

type sieve struct {
	Sifted
	also   []string
	passes func(lattice.Label) bool
}

func (s *sieve) sift(value jsontext.Value, at pointer.Pointer) (jsontext.Value, lattice.Label) {
	each := slices.Index(at, pointer.Each)
	if each < 0 {
		return value, s.readers(find(value, at))
	}
	list := find(value, at[:each])
	if list.Kind() != '[' {
		return value, lattice.Top()
	}
	var items [][]byte
	joined, whole := lattice.Bottom(), true
	for _, item := range pointer.Children(list) {
		kept, label := s.sift(item, at[each+1:])
		s.All, s.Lacking = s.All.Join(label), s.Lacking || label.IsTop()
		if !s.passes(label) {
			s.LeftOut, whole = true, false
			continue
		}
		items, joined, whole = append(items, kept), joined.Join(label), whole && bytes.Equal(kept, item)
	}
	if whole && items != nil {
		return value, joined
	}
	// What stands beside a list may speak of any item, so it has the readers of them all. Beside
	// an empty list it has none.
	alone := fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte{','}))
	for _, name := range slices.Backward(at[:each]) {
		quoted, _ := jsontext.AppendQuote(nil, name) // it was found in valid JSON
		alone = fmt.Appendf(nil, "{%s:%s}", quoted, alone)
	}
	if whole {
		if compact, _ := jsontext.AppendFormat(nil, value); !bytes.Equal(compact, alone) {
			s.All = lattice.Top()
		}
	}
	return alone, joined
}

// readers returns the label that a name, an integer or a list of those stands for. For all else it is TOP.
func (s *sieve) readers(found jsontext.Value) lattice.Label {
	items, _ := pointer.Selection{Values: []jsontext.Value{found}}.Items()
	readers := slices.Clone(s.also)
	for _, item := range items {
		name, quoted := pointer.Text(item)
		if !quoted && item.Kind() == '0' && !bytes.ContainsAny(item, ".eE") {
			name = string(item)
		}
		if name == "" {
			return lattice.Top()
		}
		// Whoever chose the name must not be able to name a group, or everyone.
		if names.CheckReader(name) == nil && name != names.User && !strings.HasPrefix(name, names.GroupPrefix) {
			readers = append(readers, name)
		}
	}
	label, _ := lattice.Bottom().OnlyFor(readers...) // on error it is TOP
	return label
}
