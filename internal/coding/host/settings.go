package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/labelseal/labelseal/internal/textfile"
)

const maxSettingsBytes = 8 << 20

// readSettings returns nothing for a file that does not exist. A sandbox puts
// a plain file in the place of a missing folder while a command runs.
func readSettings(file string) ([]byte, error) {
	data, err := textfile.Read(file, maxSettingsBytes)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

// readJSON decodes a file, which may have comments, into each of the targets.
func readJSON(file string, targets ...any) error {
	text, err := readSettings(file)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return err
	}
	text, err = hujson.Standardize(append(text, '\n'))
	for i := 0; err == nil && i < len(targets); i++ {
		err = json.Unmarshal(text, targets[i])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// quoted returns a string as both JSON and TOML write it.
func quoted(text string) string {
	encoded, _ := json.Marshal(text, lenient) // a string always encodes
	return string(encoded)
}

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
	root, err := hujson.Parse(text)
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
func (d *document) add(at, text string) {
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
	array.Elements = append(array.Elements, item)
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
			d.patch(`[{"op":"remove","path":%s}]`, quoted(e.At))
		}
	}
}

func (d *document) removeItems(at string, remove func(hujson.Value) bool) {
	if value := d.root.Find(at); value != nil {
		if array, isArray := value.Value.(*hujson.Array); isArray {
			for i, item := range slices.Backward(slices.Clone(array.Elements)) {
				if remove(item) {
					d.patch(`[{"op":"remove","path":"%s/%d"}]`, at, i)
				}
			}
		}
	}
}

func (d *document) patch(format string, args ...any) {
	if d.err == nil {
		d.err = d.root.Patch(fmt.Appendf(nil, format, args...))
	}
}
