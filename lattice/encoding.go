package lattice

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	topText    = "TOP"
	bottomText = "BOTTOM"

	// maxJSON leaves room for a full label with every byte escaped.
	maxJSON = 8 * maxBytes
)

var errShape = errors.New(`want "TOP", a list of taints, or {"taints": [...], "readers": "*" or [...]}`)

type pairJSON struct {
	Taints  []string       `json:"taints"`
	Readers jsontext.Value `json:"readers"`
}

// MarshalJSON writes "TOP", or an object with both taints and readers.
func (l Label) MarshalJSON() ([]byte, error) {
	if l.IsTop() {
		return json.Marshal(topText)
	}
	readers := jsontext.Value(`"*"`)
	if l.readers != everyone {
		var err error
		if readers, err = json.Marshal(l.readers.list()); err != nil {
			return nil, err
		}
	}
	return json.Marshal(pairJSON{Taints: l.taints.list(), Readers: readers})
}

// UnmarshalJSON reads what [Label.MarshalJSON] writes, or a bare list of
// taints: [] is BOTTOM. On null, and on any error, l is left as TOP.
//
// A decoder does not call this for an absent field, so decode into a fresh
// value: one that is reused keeps its old label.
func (l *Label) UnmarshalJSON(data []byte) error {
	label, err := parseJSON(data)
	if err != nil && !errors.Is(err, ErrInvalid) {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	*l = label
	return err
}

func parseJSON(data jsontext.Value) (Label, error) {
	if len(data) > maxJSON {
		return Top(), fmt.Errorf("more than %d bytes of JSON", maxJSON)
	}
	var pair pairJSON
	switch data.Kind() {
	case 'n', '"':
		var word *string
		if err := json.Unmarshal(data, &word); err != nil || word != nil && !isWord(*word, topText) {
			return Top(), errShape
		}
		return Top(), nil
	case '[':
		if err := json.Unmarshal(data, &pair.Taints); err != nil {
			return Top(), err
		}
		return Bottom().WithTaints(pair.Taints...)
	case '{':
		if err := json.Unmarshal(data, &pair, json.RejectUnknownMembers(true)); err != nil {
			return Top(), err
		}
		return pair.label()
	default:
		return Top(), errShape
	}
}

func (p pairJSON) label() (Label, error) {
	if p.Taints == nil || p.Readers == nil {
		return Top(), errors.New(`an object needs both "taints" and "readers"`)
	}
	label, err := Bottom().WithTaints(p.Taints...)
	if err != nil {
		return Top(), err
	}
	var word string
	if json.Unmarshal(p.Readers, &word) == nil && word == string(everyone) {
		return label, nil
	}
	var readers []string
	if err := json.Unmarshal(p.Readers, &readers); err != nil || readers == nil {
		return Top(), errors.New(`"readers" must be "*" or a list of names`)
	}
	return label.OnlyFor(readers...)
}

// MarshalText writes TOP, BOTTOM, or the label's JSON. It is never empty.
func (l Label) MarshalText() ([]byte, error) {
	if l.IsTop() || l.IsBottom() {
		return []byte(l.String()), nil
	}
	return l.MarshalJSON()
}

// UnmarshalText reads TOP, BOTTOM, or a label's JSON. Empty text is an error,
// as an unset flag or variable must not mean clean. On error l is left as TOP.
func (l *Label) UnmarshalText(text []byte) error {
	switch {
	case isWord(string(text), topText):
		*l = Top()
	case isWord(string(text), bottomText):
		*l = Bottom()
	default:
		return l.UnmarshalJSON(bytes.TrimSpace(text))
	}
	return nil
}

func isWord(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }
