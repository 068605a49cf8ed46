// Package reference finds the references to held values in a call's arguments.
package reference

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
)

// Key is the one member of a JSON object that refers to a value.
const Key = "$labelseal"

// Errors of [Replacer.Replace].
var (
	ErrMisspelt = errors.New("a reference is not an object with one member, inside an argument")
	ErrNotJSON  = errors.New("what replaces a reference is not JSON")
)

// A Replacer puts content in place of each reference.
type Replacer struct {
	// Value returns the JSON for the reference at a place.
	Value func(id string, place pointer.Pointer) (jsontext.Value, error)
	// Text may refuse a string that is no reference.
	Text func(string) error
}

// Replace takes a JSON object that is known to be valid.
func (r Replacer) Replace(arguments []byte) ([]byte, error) {
	var replaced bytes.Buffer
	err := r.copyValue(jsontext.NewDecoder(bytes.NewReader(arguments)), jsontext.NewEncoder(&replaced))
	return bytes.TrimSpace(replaced.Bytes()), err
}

// copyValue copies the next value of JSON that is known to be valid. What it
// puts in place of a reference is not searched for more.
func (r Replacer) copyValue(in *jsontext.Decoder, out *jsontext.Encoder) error {
	switch in.PeekKind() {
	case '{':
		return r.copyObject(in, out)
	case '"':
		return r.copyString(in, out)
	case '[':
		err := copyToken(in, out)
		for err == nil && in.PeekKind() != ']' {
			err = r.copyValue(in, out)
		}
		if err != nil {
			return err
		}
	default:
	}
	return copyToken(in, out)
}

func (r Replacer) copyString(in *jsontext.Decoder, out *jsontext.Encoder) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	text := token.String()
	if id, found := idInString(text); found {
		return r.substitute(id, in.StackPointer(), out)
	}
	if err := r.Text(text); err != nil {
		return err
	}
	return out.WriteToken(jsontext.String(text))
}

func (r Replacer) copyObject(in *jsontext.Decoder, out *jsontext.Encoder) error {
	_, err := in.ReadToken()
	outermost, opened := in.StackDepth() == 1, false
	for err == nil && in.PeekKind() != '}' {
		var name string
		if err = json.UnmarshalDecode(in, &name); err != nil {
			break
		}
		if name == Key {
			if outermost || opened {
				return ErrMisspelt
			}
			return r.finishReference(in, out)
		}
		if !opened {
			err, opened = out.WriteToken(jsontext.BeginObject), true
		}
		if err = errors.Join(err, out.WriteToken(jsontext.String(name))); err == nil {
			err = r.copyValue(in, out)
		}
	}
	if err == nil && !opened {
		err = out.WriteToken(jsontext.BeginObject)
	}
	if err != nil {
		return err
	}
	return copyToken(in, out)
}

// finishReference reads what follows the key of a reference in the object form.
func (r Replacer) finishReference(in *jsontext.Decoder, out *jsontext.Encoder) error {
	var id string
	if in.PeekKind() != '"' || json.UnmarshalDecode(in, &id) != nil || in.PeekKind() != '}' {
		return ErrMisspelt
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	return r.substitute(id, in.StackPointer(), out)
}

func copyToken(in *jsontext.Decoder, out *jsontext.Encoder) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	return out.WriteToken(token)
}

func (r Replacer) substitute(id string, at jsontext.Pointer, out *jsontext.Encoder) error {
	value, err := r.Value(id, slices.Collect(at.Tokens()))
	if err == nil && (value == nil || out.WriteValue(value) != nil) {
		return ErrNotJSON
	}
	return err
}

// idInString also takes the object form in quotes, which is what a model sends
// when the schema says that the argument is a string.
func idInString(text string) (id string, found bool) {
	if id, found = strings.CutPrefix(text, names.ReferencePrefix); found {
		return id, true
	}
	if !strings.Contains(text, Key) {
		return "", false
	}
	return idInObject([]byte(text))
}

func idInObject(data []byte) (id string, found bool) {
	var object map[string]string
	if json.Unmarshal(data, &object) != nil || len(object) != 1 {
		return "", false
	}
	id, found = object[Key]
	return id, found
}
