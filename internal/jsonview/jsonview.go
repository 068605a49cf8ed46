// Package jsonview copies the parts of a JSON text that a model may see, and
// puts references in place of the others.
package jsonview

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/pointer"
)

// Rest is the member that refers to an object whose other members are held.
const Rest = "$rest"

// A Field is a place that the policy names. The deepest field that names a value
// decides whether it is shown, and of several there, the first that it passes.
type Field struct {
	At pointer.Pointer
	// Test reports whether a value passes.
	Test func(jsontext.Value) bool
	// Visible says that a value which passes is shown.
	Visible bool
}

// Make returns the view of a document, in which each reference is reference and
// a pointer. It returns nil if the document is not JSON, if none of it can be
// shown, or if the view would have more than limit bytes.
func Make(document jsontext.Value, fields []Field, reference string, limit int) jsontext.Value {
	if !document.IsValid() {
		return nil
	}
	w := writer{out: make([]byte, 0, min(len(document), limit)), reference: reference, limit: limit}
	var all []*Field
	for i := range fields {
		all = append(all, &fields[i])
	}
	if !w.value(document, all, false) || len(w.out) > limit {
		return nil
	}
	return w.out
}

type writer struct {
	out       []byte
	place     pointer.Pointer
	reference string
	limit     int
}

// value writes the value at w.place, given the fields at or below it and whether
// its parent is shown. It reports false if it wrote only a reference.
func (w *writer) value(value jsontext.Value, fields []*Field, shown bool) bool {
	deeper, decided := fields[:0], false // each caller makes the list anew
	for _, field := range fields {
		if len(field.At) > len(w.place) {
			deeper = append(deeper, field)
		} else if !decided {
			decided = field.Test(value)
			shown = decided && field.Visible
		}
	}
	kind := value.Kind()
	// A deeper field may hold something back that we cannot find in this shape.
	shown = shown && !slices.ContainsFunc(deeper, func(f *Field) bool {
		return kind == '"' || kind == '[' && !w.enters(f, kind)
	})
	switch {
	case shown && (len(deeper) == 0 || kind != '{' && kind != '['):
		w.out, _ = jsontext.AppendFormat(w.out, value) // it is known to be valid
	case !shown && !slices.ContainsFunc(deeper, func(f *Field) bool { return f.Visible && w.enters(f, kind) }):
		w.refer()
		return false
	case kind == '[':
		w.list(value, deeper, shown)
	default:
		w.object(value, deeper, shown)
	}
	return true
}

// enters reports whether the field names a child of this kind of value.
func (w *writer) enters(field *Field, kind jsontext.Kind) bool {
	segment := field.At[len(w.place)]
	if kind == '{' {
		return segment != pointer.Each
	}
	_, isIndex := pointer.Index(segment)
	return kind == '[' && (isIndex || segment == pointer.Each)
}

func (w *writer) list(list jsontext.Value, fields []*Field, shown bool) {
	w.out = append(w.out, '[')
	var under []*Field
	for position, element := range pointer.Children(list) {
		if len(w.out) > w.limit {
			return
		}
		w.separate()
		under = w.appendUnder(under[:0], fields, position, true)
		w.child(position, element, under, shown)
	}
	w.out = append(w.out, ']')
}

// object writes only the names that a field gives, unless the object is shown.
func (w *writer) object(object jsontext.Value, fields []*Field, shown bool) {
	w.out = append(w.out, '{')
	var under []*Field
	rest := false
	for name, member := range pointer.Children(object) {
		under = w.appendUnder(under[:0], fields, name, shown)
		if name == Rest || !shown && len(under) == 0 || shown && w.namedInOtherCase(fields, name) {
			rest = true
			continue
		}
		w.name(name)
		w.child(name, member, under, shown)
	}
	if rest {
		w.name(Rest)
		w.refer()
	}
	w.out = append(w.out, '}')
}

// appendUnder adds the fields that lie at or below one child. If each is set, the child is an
// element of a list, so a "*" matches it.
func (w *writer) appendUnder(under, fields []*Field, segment string, each bool) []*Field {
	for _, field := range fields {
		next := field.At[len(w.place)]
		if next == pointer.Each && each || next != pointer.Each && next == segment {
			under = append(under, field)
		}
	}
	return under
}

func (w *writer) namedInOtherCase(fields []*Field, name string) bool {
	return slices.ContainsFunc(fields, func(f *Field) bool {
		return f.At[len(w.place)] != name && strings.EqualFold(f.At[len(w.place)], name)
	})
}

func (w *writer) child(segment string, value jsontext.Value, fields []*Field, shown bool) {
	w.place = append(w.place, segment)
	w.value(value, fields, shown)
	w.place = w.place[:len(w.place)-1]
}

func (w *writer) separate() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.out = append(w.out, ',')
	}
}

func (w *writer) name(name string) {
	w.separate()
	w.quote(name)
	w.out = append(w.out, ':')
}

func (w *writer) refer() { w.quote(w.reference + w.place.String()) }

func (w *writer) quote(text string) {
	w.out, _ = jsontext.AppendQuote(w.out, text) // names in valid JSON are UTF-8
}
