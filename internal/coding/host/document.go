package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// An edit is one change to a JSON file, with what is needed to take it back.
type edit struct {
	// At is a JSON Pointer.
	At    string         `json:"at"`
	Value jsontext.Value `json:"value"`
	// Appended says that At is an array, and Value one of its items.
	Appended bool           `json:"appended,omitzero"`
	Replaced jsontext.Value `json:"replaced,omitzero"`
}

// A document is a JSON file whose comments and layout survive edits.
type document struct {
	root  hujson.Value
	edits []edit
	// err is the first fault of any edit.
	err error
}

func parseDocument(text []byte) (*document, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	root, err := hujson.Parse(bytes.Clone(text))
	if err == nil && root.Value.Kind() != '{' {
		err = errors.New("it does not hold a JSON object")
	}
	return &document{root: root}, err
}

func canonical(value *hujson.Value) string {
	minimal := value.Clone()
	minimal.Minimize()
	text := jsontext.Value(minimal.Pack())
	_ = text.Canonicalize() // if it cannot be, it is compared as it stands
	return string(text)
}

func same(value *hujson.Value, text jsontext.Value) bool {
	other, err := hujson.Parse(bytes.Clone(text))
	return err == nil && value != nil && canonical(value) == canonical(&other)
}

// indent begins a line for a value at this pointer.
func indent(at string) hujson.Extra {
	return hujson.Extra("\n" + strings.Repeat("  ", strings.Count(at, "/")))
}

// put gives an object a member that it lacks, and makes the object if need be.
func (d *document) put(at, text string) {
	parent := strings.TrimSuffix(path.Dir(at), "/")
	if d.root.Find(parent) == nil {
		d.put(parent, "{}")
	}
	if d.err != nil {
		return
	}
	object, isObject := d.root.Find(parent).Value.(*hujson.Object)
	value, err := hujson.Parse([]byte(" " + text))
	if !isObject || err != nil {
		d.err = errors.Join(fmt.Errorf("%s is not an object", parent), err)
		return
	}
	if len(object.Members) == 0 && len(object.AfterExtra) == 0 {
		object.AfterExtra = indent(parent)
	}
	name := hujson.Value{BeforeExtra: indent(at), Value: hujson.String(path.Base(at))}
	object.Members = append(object.Members, hujson.ObjectMember{Name: name, Value: value})
	d.edits = append(d.edits, edit{At: at, Value: jsontext.Value(text)})
}

func (d *document) set(at string, on bool) {
	text := jsontext.Value(fmt.Sprint(on))
	switch old := d.root.Find(at); {
	case old == nil:
		d.put(at, string(text))
	case !same(old, text):
		d.edits = append(d.edits, edit{At: at, Value: text, Replaced: jsontext.Value(canonical(old))})
		old.Value = hujson.Bool(on)
	}
}

// add appends an item to an array that lacks it.
func (d *document) add(at, text string) { d.insert(at, math.MaxInt, text) }

// insert is add, with the index that the item should have.
func (d *document) insert(at string, index int, text string) {
	if d.root.Find(at) == nil {
		d.put(at, "[]")
	}
	if d.err != nil {
		return
	}
	array, isArray := d.root.Find(at).Value.(*hujson.Array)
	item, err := hujson.Parse([]byte(text))
	if !isArray || err != nil {
		d.err = errors.Join(fmt.Errorf("%s is not an array", at), err)
		return
	}
	if slices.ContainsFunc(array.Elements, func(old hujson.Value) bool { return same(&old, jsontext.Value(text)) }) {
		return
	}
	if len(array.Elements) == 0 && len(array.AfterExtra) == 0 {
		array.AfterExtra = indent(at)
	}
	item.BeforeExtra = indent(at + "/")
	array.Elements = slices.Insert(array.Elements, min(index, len(array.Elements)), item)
	d.edits = append(d.edits, edit{At: at, Value: jsontext.Value(text), Appended: true})
}

// undo takes back each edit that the user has not changed since.
func (d *document) undo(edits []edit) {
	for _, e := range slices.Backward(edits) {
		switch value := d.root.Find(e.At); {
		case e.Appended:
			d.removeItems(e.At, func(item hujson.Value) bool { return same(&item, e.Value) })
		case !same(value, e.Value):
		case e.Replaced != nil:
			d.patch(`[{"op":"replace","path":%s,"value":%s}]`, quoted(e.At), e.Replaced)
		default:
			d.remove(e.At)
		}
	}
}

func (d *document) removeItems(at string, remove func(hujson.Value) bool) {
	if value := d.root.Find(at); value != nil {
		if array, isArray := value.Value.(*hujson.Array); isArray {
			for i, item := range slices.Backward(slices.Clone(array.Elements)) {
				if remove(item) {
					d.remove(fmt.Sprint(at, "/", i))
				}
			}
		}
	}
}

// removeIfEmpty removes an array or an object that holds nothing.
func (d *document) removeIfEmpty(at string) {
	if value := d.root.Find(at); same(value, []byte("[]")) || same(value, []byte("{}")) {
		d.remove(at)
	}
}

func (d *document) remove(at string) { d.patch(`[{"op":"remove","path":%s}]`, quoted(at)) }

func (d *document) patch(format string, args ...any) {
	if d.err == nil {
		d.err = d.root.Patch(fmt.Appendf(nil, format, args...))
	}
}

// logAt is the member of a file of settings that lists our edits to it. A setting such as sandbox.enabled does
// not show who made it, and the list must go wherever the file is copied.
const logAt = "/labelseal"

// An editLog is a stored format.
type editLog struct {
	Set []edit `json:"set,omitempty"`
	// Added maps the pointer of an array to its new items.
	Added map[string][]jsontext.Value `json:"added,omitempty"`
}

// logEdits lists the edits so far in the document itself.
func (d *document) logEdits() {
	edits := d.edits
	if len(edits) == 0 {
		return
	}
	log := editLog{Added: map[string][]jsontext.Value{}}
	for _, e := range edits {
		if e.Appended {
			log.Added[e.At] = append(log.Added[e.At], e.Value)
		} else {
			log.Set = append(log.Set, e)
		}
	}
	text, err := json.Marshal(log, json.Deterministic(true))
	d.err = cmp.Or(d.err, err)
	d.put(logAt, string(text))
	d.edits = edits
}

// takeLog removes the document's list of our edits, and returns them.
func (d *document) takeLog() (edits []edit) {
	value := d.root.Find(logAt)
	var log editLog
	if value == nil || json.Unmarshal([]byte(canonical(value)), &log, json.RejectUnknownMembers(true)) != nil {
		return nil
	}
	d.remove(logAt)
	edits = log.Set
	for at, items := range log.Added {
		for _, item := range items {
			edits = append(edits, edit{At: at, Value: item, Appended: true})
		}
	}
	return edits
}

// meaning returns a JSON file's settings in a form that hides their layout, their order and our log.
func meaning(text []byte) string {
	d, err := parseDocument(text)
	if err != nil {
		return string(text)
	}
	d.takeLog()
	sortItems(&d.root)
	return canonical(&d.root)
}

func sortItems(value *hujson.Value) {
	switch composite := value.Value.(type) {
	case *hujson.Object:
		for i := range composite.Members {
			sortItems(&composite.Members[i].Value)
		}
	case *hujson.Array:
		slices.SortFunc(composite.Elements, func(a, b hujson.Value) int {
			return strings.Compare(canonical(&a), canonical(&b))
		})
	}
}

// names lists the members of an object.
func (d *document) names(at string) (names []string) {
	if value := d.root.Find(at); value != nil {
		if object, isObject := value.Value.(*hujson.Object); isObject {
			for _, member := range object.Members {
				names = append(names, member.Name.Value.(hujson.Literal).String())
			}
		}
	}
	return names
}

// decode fills in as much of each target as fits the value at a pointer.
func (d *document) decode(at string, targets ...any) {
	if value := d.root.Find(at); value != nil {
		for _, target := range targets {
			_ = json.Unmarshal([]byte(canonical(value)), target, lenient)
		}
	}
}

// redo makes the edits of another document, which may have had more to begin with.
func (d *document) redo(edits []edit) {
	for _, e := range edits {
		if e.Appended {
			d.add(e.At, string(e.Value))
		} else if d.root.Find(e.At) == nil {
			d.put(e.At, string(e.Value))
		}
	}
}
