package jsonview

import (
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/pointer"
)

// A Cover is a value of which every byte lies in some field.
type Cover struct {
	// Value is written as a view would show it.
	Value jsontext.Value
	// Fields names those that it lies in.
	Fields []string
	// IsList says that it is a list, and that each item passes a field of its own.
	IsList bool
}

// CoverAt returns the cover of the value at a place, which must exist. There is one only if a view
// with all the fields visible would show the whole value, and it is found by making that view.
func CoverAt(document *pointer.Tree, place pointer.Pointer, fields []Field) (cover Cover, found bool) {
	w := writer{limit: math.MaxInt, cover: &cover, itemDepth: len(place) + 1}
	var under []*Field
	for _, field := range fields {
		field.Visible = true
		under = append(under, &field)
	}
	var by *Field
	for _, segment := range place {
		kind := document.Value.Kind()
		under, by = w.decide(kind, under, by, func(f *Field) bool { return document.Passes(f.Name, f.Test) })
		if kind == '[' {
			under = w.appendUnder(nil, under, segment, true)
		} else if under, found = w.member(nil, under, segment, by); !found {
			return Cover{}, false
		} else if slices.ContainsFunc(under, w.namesEach) {
			w.use(by) // a "*" names a member only where its object is shown
		}
		document, w.place = document.Child(segment), append(w.place, segment)
	}
	cover.IsList = document.Value.Kind() == '[' && slices.ContainsFunc(under, func(f *Field) bool {
		return len(f.At) == w.itemDepth && w.enters(f, '[')
	})
	w.value(document.Value, under, by)
	cover.Value = w.out
	return cover, w.limit >= 0
}

func (w *writer) namesEach(f *Field) bool { return f.At[len(w.place)] == pointer.Each }

// use notes that something was written because these fields are visible.
func (w *writer) use(fields ...*Field) {
	for _, field := range fields {
		if w.cover != nil && field != nil && !slices.Contains(w.cover.Fields, field.Name) {
			w.cover.Fields = append(w.cover.Fields, field.Name)
		}
	}
}

// noteItem keeps a list from being passed as one, if whoever wrote this item chose its shape.
func (w *writer) noteItem(kind jsontext.Kind, by *Field) {
	if w.cover != nil && len(w.place) == w.itemDepth &&
		(by == nil || len(by.At) != w.itemDepth || isContainer(kind) && !by.TestsObject) {
		w.cover.IsList = false
	}
}
