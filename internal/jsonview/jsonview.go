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
	// Name is the same only for fields with the same place and test.
	Name string
	// Test reports whether a value passes.
	Test func(jsontext.Value) bool
	// Visible says that a value which passes is shown.
	Visible bool
	// Typed says that only plain values pass, so that one which is held is worth a reference of its
	// own. TestsObject says that only certain objects pass.
	Typed, TestsObject bool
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
	if !w.value(document, all, nil) || len(w.out) > limit {
		return nil
	}
	return w.out
}

type writer struct {
	out       []byte
	place     pointer.Pointer
	reference string
	limit     int
	// cover is set by [CoverAt], and itemDepth is then the length of the place of each of its items.
	cover     *Cover
	itemDepth int
}

// value writes the value at w.place, given the fields at or below it and the one that shows its
// parent, if any. It reports false if it wrote only a reference.
func (w *writer) value(value jsontext.Value, fields []*Field, by *Field) bool {
	kind := value.Kind()
	deeper, by := w.decide(kind, fields, by, func(f *Field) bool { return f.Test(value) })
	w.noteItem(kind, by)
	start := len(w.out)
	switch {
	case by != nil && (len(deeper) == 0 || !isContainer(kind)):
		w.use(by)
		w.out, _ = jsontext.AppendFormat(w.out, value) // it is known to be valid
		return true
	case by == nil && !slices.ContainsFunc(deeper, func(f *Field) bool { return w.opens(f, kind) }):
		w.refer()
		return false
	case kind == '[':
		w.list(value, deeper, by)
	default:
		w.use(by)
		w.object(value, deeper, by)
	}
	if len(w.out) == start+len("[]") {
		w.use(deeper...) // whoever writes those has left it empty
	}
	return true
}

// decide returns the fields below w.place, and the one that shows the value there, if any.
func (w *writer) decide(kind jsontext.Kind, fields []*Field, by *Field, passes func(*Field) bool) ([]*Field, *Field) {
	deeper, decided := fields[:0], false // each caller makes the list anew
	for _, field := range fields {
		if len(field.At) > len(w.place) {
			deeper = append(deeper, field)
		} else if !decided {
			if decided, by = passes(field), nil; decided && field.Visible {
				by = field
			}
		}
	}
	// A deeper field may hold something back that we cannot find in this shape.
	if slices.ContainsFunc(deeper, func(f *Field) bool { return kind == '"' || kind == '[' && !w.enters(f, kind) }) {
		by = nil
	}
	return deeper, by
}

func isContainer(kind jsontext.Kind) bool { return kind == '{' || kind == '[' }

// opens reports whether a value that is held is still taken apart, for a field inside it. A list of
// typed items that are held stays one reference, which is how it is passed.
func (w *writer) opens(field *Field, kind jsontext.Kind) bool {
	isItem := kind == '[' && len(field.At) == len(w.place)+1
	return w.enters(field, kind) && (field.Visible || field.Typed && !isItem)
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

func (w *writer) list(list jsontext.Value, fields []*Field, by *Field) {
	w.out = append(w.out, '[')
	var under []*Field
	for position, element := range pointer.Children(list) {
		if len(w.out) > w.limit {
			return
		}
		w.separate()
		under = w.appendUnder(under[:0], fields, position, true)
		w.child(position, element, under, by)
	}
	w.out = append(w.out, ']')
}

// object writes only the names that a field gives, unless the object is shown.
func (w *writer) object(object jsontext.Value, fields []*Field, by *Field) {
	w.out = append(w.out, '{')
	var under []*Field
	rest := false
	for name, member := range pointer.Children(object) {
		var named bool
		if under, named = w.member(under[:0], fields, name, by); !named {
			rest = true
			continue
		}
		w.name(name)
		w.child(name, member, under, by)
	}
	if rest {
		w.name(Rest)
		w.refer()
	}
	w.out = append(w.out, '}')
}

// member adds the fields that lie at or below one member, and reports whether its name is shown.
func (w *writer) member(under, fields []*Field, name string, by *Field) (_ []*Field, named bool) {
	under = w.appendUnder(under, fields, name, by != nil)
	return under, name != Rest && (by == nil && len(under) != 0 || by != nil && !w.namedInOtherCase(fields, name))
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

func (w *writer) child(segment string, value jsontext.Value, fields []*Field, by *Field) {
	w.place = append(w.place, segment)
	w.value(value, fields, by)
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

func (w *writer) refer() {
	w.quote(w.reference + w.place.String())
	if w.cover != nil {
		w.limit = -1 // there is no cover, so write no more
	}
}

func (w *writer) quote(text string) {
	w.out, _ = jsontext.AppendQuote(w.out, text) // names in valid JSON are UTF-8
}
