package lattice_test

import (
	stdjson "encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/lattice"
)

// codecs are the libraries that users put a Label through. JSON is also YAML,
// so all of them read the same documents.
var codecs = map[string]struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
}{
	"encoding/json": {stdjson.Marshal, stdjson.Unmarshal},
	"json v2": {func(v any) ([]byte, error) { return json.Marshal(v) }, func(b []byte, v any) error {
		return json.Unmarshal(b, v)
	}},
	"json v2, omitting zeros": {
		func(v any) ([]byte, error) { return json.Marshal(v, json.OmitZeroStructFields(true)) },
		func(b []byte, v any) error { return json.Unmarshal(b, v) },
	},
	"yaml": {yaml.Marshal, yaml.Unmarshal},
	"yaml, omitting empties": {
		func(v any) ([]byte, error) { return yaml.MarshalWithOptions(v, yaml.OmitEmpty()) }, yaml.Unmarshal,
	},
	"yaml, omitting zeros": {
		func(v any) ([]byte, error) { return yaml.MarshalWithOptions(v, yaml.OmitZero()) }, yaml.Unmarshal,
	},
}

type result struct {
	Label lattice.Label `json:"label"`
}

func TestNoEncoderOptionChangesALabel(t *testing.T) {
	type fields struct {
		Plain  lattice.Label   `json:"plain"`
		Empty  lattice.Label   `json:"empty,omitempty"`
		Zero   lattice.Label   `json:"zero,omitzero"`
		Both   lattice.Label   `json:"both,omitempty,omitzero"`
		Nested result          `json:"nested,omitempty,omitzero"`
		List   []lattice.Label `json:"list,omitempty"`
	}
	roundTrip := func(t rapid.TB, label lattice.Label) {
		for name, codec := range codecs {
			var got fields
			data, err := codec.marshal(fields{label, label, label, label, result{label}, []lattice.Label{label}})
			if err == nil {
				err = codec.unmarshal(data, &got)
			}
			if err != nil || len(got.List) != 1 {
				t.Fatalf("%s: %v in %s", name, err, data)
			}
			for _, field := range []lattice.Label{
				got.Plain, got.Empty, got.Zero, got.Both, got.Nested.Label, got.List[0],
			} {
				if field != label {
					t.Fatalf("%s: %v came back as %v from %s", name, label, field, data)
				}
			}
		}
	}
	for _, label := range []lattice.Label{
		lattice.Top(), lattice.Bottom(), onlyFor(), tainted("1", "1e3", "0x1f", "null", "no", "2001-01-01", "a:"),
	} {
		roundTrip(t, label)
	}
	rapid.Check(t, func(t *rapid.T) { roundTrip(t, anyLabel.Draw(t, "label")) })
}

func TestDecodingAField(t *testing.T) {
	for document, want := range map[string]lattice.Label{
		`{}`:                         lattice.Top(),
		`{"label": null}`:            lattice.Top(),
		`{"labels": []}`:             lattice.Top(),
		`{"label": "TOP"}`:           lattice.Top(),
		`{"label": []}`:              lattice.Bottom(),
		`{"label": [" Web", "web"]}`: tainted("web"),
		`{"label": {"taints": [], "readers": "*"}}`:        lattice.Bottom(),
		`{"label": {"taints": [], "readers": []}}`:         onlyFor(),
		`{"label": {"readers": ["b", "a"], "taints": []}}`: onlyFor("a", "b"),
	} {
		for name, codec := range codecs {
			var got result
			if err := codec.unmarshal([]byte(document), &got); err != nil || got.Label != want {
				t.Errorf("%s: %s gave %v, %v; want %v", name, document, got.Label, err, want)
			}
		}
	}
}

var notLabels = []string{
	`""`, `"BOTTOM"`, `"web"`, `"*"`, `0`, `false`, `true`, `{}`, `[null]`, `[""]`, `[[]]`, `[1]`,
	`{"taints": []}`, `{"readers": "*"}`, `{"taints": null, "readers": "*"}`, `{"taints": [], "readers": null}`,
	`{"taints": [], "readers": ""}`, `{"taints": [], "readers": "alice"}`, `{"taints": [], "readers": ["*"]}`,
	`{"taints": [], "readers": true}`, `{"taints": [], "readers": [null]}`, `{"Taints": [], "Readers": "*"}`,
	`{"taints": [], "readers": "*", "secret": true}`, `{"taints": ["web"], "taints": [], "readers": "*"}`,
}

func TestWhatIsNotALabelIsAnErrorAndTop(t *testing.T) {
	for _, text := range notLabels {
		for name, codec := range codecs {
			var got result
			if err := codec.unmarshal([]byte(`{"label": `+text+`}`), &got); err == nil || !got.Label.IsTop() {
				t.Errorf("%s: %s gave %v, %v", name, text, got.Label, err)
			}
		}
	}
}

func TestAReusedDestinationDoesNotStayClean(t *testing.T) {
	for _, text := range append([]string{"null", "", "[", "[] []", "[" + strings.Repeat(" ", 1<<20) + "]"},
		notLabels...) {
		label := lattice.Bottom()
		err := label.UnmarshalJSON([]byte(text))
		if !label.IsTop() || errors.Is(err, lattice.ErrInvalid) == (text == "null") {
			t.Errorf("%.40s gave %v, %v", text, label, err)
		}
	}
	for _, name := range []string{"encoding/json", "json v2"} { // for YAML, see Label.UnmarshalYAML
		codec := codecs[name]
		for _, document := range []string{`{"label": null}`, `{"label": {}}`} {
			got := result{lattice.Bottom()}
			if err := codec.unmarshal([]byte(document), &got); !got.Label.IsTop() {
				t.Errorf("%s: %s left %v, %v", name, document, got.Label, err)
			}
		}
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]lattice.Label{
		" top\r\n": lattice.Top(), "Bottom\n": lattice.Bottom(), ` ["web"] `: tainted("web"),
	} {
		got := tainted("old")
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", " ", "web", "{}"} {
		got := lattice.Bottom()
		if err := got.UnmarshalText([]byte(text)); !errors.Is(err, lattice.ErrInvalid) || !got.IsTop() {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, seed := range append([]string{`null`, `"TOP"`, `[]`, `["Web"]`, `{"taints":["a"],"readers":["b"]}`},
		notLabels...) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		label := lattice.Bottom()
		if err := label.UnmarshalJSON(data); err != nil && !label.IsTop() {
			t.Fatalf("%v, yet the label is %v", err, label)
		}
		if !label.IsTop() && (!stdjson.Valid(data) || !strings.Contains(string(data), "[")) {
			t.Fatalf("%v came from something that states no list of taints", label)
		}
		var again lattice.Label
		text, err := label.MarshalText()
		if err = errors.Join(err, again.UnmarshalText(text)); err != nil || again != label {
			t.Fatalf("%v came back as %v, %v", label, again, err)
		}
	})
}
