package jsonview

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func field(at string, visible bool) Field {
	passes := func(jsontext.Value) bool { return true }
	return Field{At: strings.Split(at, "/")[1:], Test: passes, Visible: visible}
}

func TestViewShowsNoMoreThanItsFields(t *testing.T) {
	for name, c := range map[string]struct {
		document string
		fields   []Field
		want     string
	}{
		"the first field decides": {
			`{"a": "x"}`, []Field{field("/a", false), field("/a", true)}, `{"a":"ID/a"}`,
		},
		"a * names no member of a held object": {
			`{"a": 1, "b": 2, "*": 3}`, []Field{field("/a", true), field("/*", true)}, `{"a":1,"$rest":"ID"}`,
		},
		"a list with nothing to show keeps its length back": {
			`{"a": 1, "b": [1, 2]}`, []Field{field("/a", true), field("/b/*", false)}, `{"a":1,"b":"ID/b"}`,
		},
		"a number has nothing to hold back": {
			`{"a": 1}`, []Field{field("/a", true), field("/a/b", false)}, `{"a":1}`,
		},
		"a string is no list": {
			`{"a": "x"}`, []Field{field("/a/*", true)}, `{"a":"ID/a"}`,
		},
	} {
		if got := string(Make([]byte(c.document), c.fields, "ID", 100)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestViewPastTheLimitIsNotMade(t *testing.T) {
	const document = `[1,2,3]`
	for limit, want := range map[int]string{len(document): document, len(document) - 1: "", 1: ""} {
		if got := string(Make([]byte(document), []Field{field("/*", true)}, "ID", limit)); got != want {
			t.Errorf("within %d bytes, the view is %s", limit, got)
		}
	}
}
