package serve

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"

	"github.com/labelseal/labelseal/lattice"
)

type schema struct {
	Ref        string `yaml:"$ref"`
	Type       any
	Enum       []string
	Required   []string
	Properties map[string]schema
	Items      *schema
	Values     *schema `yaml:"additionalProperties"`
}

type message struct {
	Ref     string `yaml:"$ref"`
	Content map[string]struct{ Schema schema }
}

type document struct {
	Info  struct{ Version string }
	Paths map[string]struct {
		Post struct {
			RequestBody message `yaml:"requestBody"`
			Responses   map[string]message
		}
	}
	Components struct {
		Responses map[string]message
		Schemas   map[string]schema
	}
}

func lastOf(ref string) string { return ref[strings.LastIndex(ref, "/")+1:] }

func TestOpenAPIFileAgreesWithServer(t *testing.T) {
	var d document
	data, err := os.ReadFile("openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &d)
	}
	if err != nil {
		t.Fatal(err)
	}
	if d.Info.Version != strconv.Itoa(protocol) || len(d.Paths) != len(operations) {
		t.Errorf("the file has version %s and %d paths", d.Info.Version, len(d.Paths))
	}
	body := func(m message) schema {
		if m.Ref != "" {
			m = d.Components.Responses[lastOf(m.Ref)]
		}
		return m.Content["application/json"].Schema
	}
	for name, op := range operations {
		post := d.Paths["/v1/"+name].Post
		d.compare(t, name+" request", body(post.RequestBody), reflect.TypeOf(op.request))
		d.compare(t, name+" response", body(post.Responses["200"]), reflect.TypeOf(op.response))
		d.compare(t, name+" failure", body(post.Responses["default"]), reflect.TypeFor[failureResponse]())
	}
	for member, want := range map[[2]string][]string{
		{"Step", "do"}:            {doWait, doRun, doConsult, doAsk, doReply},
		{"NextRequest", "answer"}: {answerNo, answerYes, answerYesForSession, answerLater},
		{"Failure", "code"}:       {codeForbidden, codeInvalid, codeProtocol, codeUnknown, codeUnavailable},
	} {
		if got := d.Components.Schemas[member[0]].Properties[member[1]].Enum; !slices.Equal(got, want) {
			t.Errorf("%s: the file has %q, and the server %q", member, got, want)
		}
	}
}

func (d *document) compare(t *testing.T, path string, s schema, typ reflect.Type) {
	t.Helper()
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if typ == reflect.TypeFor[lattice.Label]() && lastOf(s.Ref) == "Label" {
		return
	}
	if s.Ref != "" {
		s = d.Components.Schemas[lastOf(s.Ref)]
	}
	want := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number", reflect.Slice: "array",
		reflect.Map: "object", reflect.Struct: "object",
	}[typ.Kind()]
	switch {
	case typ == reflect.TypeFor[jsontext.Value]():
		want = "object"
	case typ == reflect.TypeFor[[]byte]():
		want = "string"
	case typ.Kind() == reflect.Slice:
		d.compare(t, path+"[]", *cmp.Or(s.Items, &schema{}), typ.Elem())
	case typ.Kind() == reflect.Map:
		d.compare(t, path+"{}", *cmp.Or(s.Values, &schema{}), typ.Elem())
	case typ.Kind() == reflect.Struct:
		others := maps.Clone(s.Properties)
		for _, field := range reflect.VisibleFields(typ) {
			if field.Anonymous {
				continue
			}
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains(s.Required, name) != (options == "") {
				t.Errorf("%s.%s is required in only one of the file and the server", path, name)
			}
			d.compare(t, path+"."+name, s.Properties[name], field.Type)
			delete(others, name)
		}
		if len(others) != 0 {
			t.Errorf("%s: only the file has %q", path, slices.Collect(maps.Keys(others)))
		}
	}
	if s.Type != want {
		t.Errorf("%s: the file has %v, and the server %s", path, s.Type, want)
	}
}
