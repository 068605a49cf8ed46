package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/lattice"
)

// ErrNoSuchMember reports a pointer that finds nothing in a value which the session does hold. The
// error wraps [UnknownValue]. It tells of the value, whose readers have by then joined the context.
var ErrNoSuchMember = fmt.Errorf("%w: the pointer finds nothing in the held value", UnknownValue)

// maxPointerDepth bounds how often one byte of a value can be parsed.
const maxPointerDepth = 64

// splitPointer separates an id from the JSON Pointer that may follow it.
func splitPointer(id string) (value, at string) {
	if slash := strings.IndexByte(id, '/'); slash >= 0 {
		return id[:slash], id[slash:]
	}
	return id, ""
}

// render returns the JSON that replaces a reference to a value, or nil if it has none.
func (e *Engine) render(value *held) jsontext.Value {
	var text jsontext.Value
	var err error
	if value.fragment {
		text, err = RenderPart(value.parts()[0])
	} else {
		text, err = e.config.RenderParts(value.copyOfParts())
	}
	if err != nil || !text.IsValid() {
		return nil
	}
	return text
}

// renderEach renders one part as itself, and several as a list.
func renderEach(parts []Part) ([]byte, error) {
	rendered := make([][]byte, len(parts))
	for i, part := range parts {
		text, err := RenderPart(part)
		if err != nil || len(parts) == 1 {
			return text, err
		}
		if rendered[i] = text; !jsontext.Value(text).IsValid() {
			return nil, errNotText
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(rendered, []byte{','})), nil
}

// fragmentOf returns the value at a pointer into whole, which was fetched by this id, or nil. It has
// the labels of the fields that it lies in or, if some of it lies in none, those of the whole.
func (e *Engine) fragmentOf(epoch, id string, whole *held, at string) *held {
	place, err := pointer.Parse(at)
	if err != nil || len(place) > maxPointerDepth {
		return nil
	}
	document := e.treeOf(epoch, id, whole)
	tree := document.Find(place)
	if tree == nil {
		return nil
	}
	found, isList, labelled := tree.Value, false, *whole
	if whole.Fields != "" {
		if value, list, labels := e.policy.Load().FieldAt(whole.stated(), document, place); labels != nil {
			found, isList, labelled.Parts = value, list, []heldPart{{Stated: labels}}
		}
	}
	contentType := JSONValueType
	if text, isString := pointer.Text(found); isString {
		contentType, found = "text/plain; charset=utf-8", []byte(text)
	}
	// It is no longer a sanitizer's exact output.
	all := labelled.sources().Reworked()
	label, reason := all.Label()
	part := peersPart(label, contentType, found)
	if isList {
		part.ContentType = JSONValueType // the policy has chosen its shape
	}
	part.Stated = []rule.StatedLabel{{Label: lattice.Bottom()}} // its sources are all inherited
	return &held{
		Origin: whole.Origin, Reason: reason, Parts: []heldPart{part}, Inherited: all, Usable: true,
		id: whole.id, fragment: true,
	}
}

// fetchNamed returns a value, one part of it, or a fragment of either. Whether a
// pointer finds anything tells the model something of the value, so the context
// gets a glimpse of that, unless the model is about to read what was found.
func (s *Session) fetchNamed(ctx context.Context, epoch, id string, reading bool) (*held, error) {
	id, at := splitPointer(strings.TrimPrefix(id, ReferencePrefix))
	whole, err := s.fetchUsable(ctx, epoch, id)
	if err != nil || at == "" {
		return whole, err
	}
	fragment := s.engine.fragmentOf(epoch, id, whole, at)
	if fragment == nil || !reading {
		err = s.raise(ctx, s.engine.moment().Glimpse(whole.sources()))
	}
	if fragment == nil {
		err = cmp.Or(err, ErrNoSuchMember)
	}
	return fragment, err
}
