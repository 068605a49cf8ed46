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

// documentOf returns the text that fields and pointers look into: what a tool
// would be passed for the value. It may not be JSON.
func (e *Engine) documentOf(value *held) jsontext.Value {
	rendered := e.render(value)
	if rendered.Kind() != '"' {
		return rendered
	}
	text, _ := jsontext.AppendUnquote(nil, bytes.TrimSpace(rendered))
	return text
}

// fragmentOf returns the value at a pointer, with the labels of the whole, or nil.
func (e *Engine) fragmentOf(whole *held, at string) *held {
	p, err := pointer.Parse(at)
	document := e.documentOf(whole)
	if err != nil || !document.IsValid() {
		return nil
	}
	found := p.Find(document)
	if found == nil {
		return nil
	}
	contentType := JSONValueType
	if text, isString := pointer.Text(found); isString {
		contentType, found = "text/plain; charset=utf-8", []byte(text)
	}
	// It is no longer a sanitizer's exact output.
	all := whole.sources().Reworked()
	label, reason := all.Label()
	part := peersPart(label, contentType, found)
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
	whole, err := s.engine.fetchUsable(ctx, epoch, id)
	if err != nil || at == "" {
		return whole, err
	}
	fragment := s.engine.fragmentOf(whole, at)
	if fragment == nil || !reading {
		err = s.raise(ctx, s.engine.moment().Glimpse(whole.sources()))
	}
	if fragment == nil {
		err = cmp.Or(err, error(UnknownValue))
	}
	return fragment, err
}
