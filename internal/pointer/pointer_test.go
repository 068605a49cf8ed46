package pointer

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		name            Argument
		arguments, want string
		absent          bool
		fault           Fault
	}{
		{"to", `{"to":"a"}`, "[a]", false, 0},
		{"to", `{"to":["a","b"]}`, "[a b]", false, 0},
		{"to", `{"to":[]}`, "[]", false, 0},
		{"to", `{}`, "[]", true, 0},
		{"to", `{"to":null}`, "[]", true, 0},
		{"to", `{"to":["a",null]}`, "[a]", false, OtherType},
		{"to", `{"to":[["a"]]}`, "[]", false, OtherType},
		{"to", `{"to":"a","TO":"b"}`, "[a]", false, OtherCase},
		{"/m/to", `{"m":{"to":"a"}}`, "[a]", false, 0},
		{"/m/to", `{"m":{"To":"a"}}`, "[]", true, OtherCase},
		{"/m/to", `{"m":"{\"to\":\"a\"}"}`, "[]", false, OtherType},
		{"/m/to", `{"m":[{"to":"a"}]}`, "[]", false, OtherType},
		{"/m/*/to", `{"m":[{"to":"a"},{},{"to":["b"]}]}`, "[a b]", true, 0},
		{"/m/*/to", `{"m":[]}`, "[]", true, 0},
		{"/m/*", `{"m":{"*":"a"}}`, "[]", false, OtherType},
		{"/m/1", `{"m":["a","b"]}`, "[b]", false, 0},
		{"/m/2", `{"m":["a","b"]}`, "[]", true, 0},
		{"/a~1b/~0", `{"a/b":{"~":"a"}}`, "[a]", false, 0},
		{"m.to", `{"m":{"to":"a"}}`, "[a]", false, 0},
		{"m.to", `{"m.to":"a"}`, "[a]", false, 0},
		{"m.to", `{"m.to":"a","m":{"to":"b"}}`, "[a b]", false, 0},
		{"m/to", `{"m":{"to":"a"}}`, "[a]", false, 0},
		{"$.to", `{"to":"a"}`, "[a]", false, 0},
		{"m[].to", `{"m":[{"to":"a"}]}`, "[a]", false, 0},
		{"m[0]", `{"m":["a","b"]}`, "[a]", false, 0},
		{"/m/to", `{"m":["a"]}`, "[]", false, OtherType},
		{"to.", `{"to":"a"}`, "[]", true, 0},
		{"$.", `{"to":"a"}`, "[]", true, 0},
		{"/m.to", `{"m":{"to":"a"}}`, "[]", true, 0},
	} {
		var arguments Object
		if err := json.Unmarshal([]byte(c.arguments), &arguments); err != nil {
			t.Fatal(err)
		}
		selected := c.name.Select(arguments)
		got, fault := selected.Strings()
		if fmt.Sprint(got) != c.want || selected.Absent != c.absent || fault != c.fault {
			t.Errorf("%s in %s: %v, absent %v, fault %v", c.name, c.arguments, got, selected.Absent, fault)
		}
	}
}

func TestNamesThatSelectNothingAreRefused(t *testing.T) {
	for _, name := range []Argument{"", "a\n", "/", "/a/", "//a", "/*", "/a~", "/a~2", "/~~01"} {
		if name.Check() == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestContainsAndTouches(t *testing.T) {
	for _, c := range []struct {
		place             Pointer
		contains, touches bool
	}{
		{Pointer{"m", "0", "to"}, true, true},
		{Pointer{"m", "3", "to", "1"}, true, true},
		{Pointer{"m"}, false, true},
		{Pointer{"M", "0", "to"}, false, true},
		{Pointer{"m", "0", "body"}, false, false},
		{Pointer{"m", "x", "to"}, false, false},
	} {
		const name Argument = "/m/*/to"
		if name.Contains(c.place) != c.contains || name.Touches(c.place) != c.touches {
			t.Errorf("%v: want contains %v, touches %v", c.place, c.contains, c.touches)
		}
	}
}

func TestOnlyAStarStandsForAPosition(t *testing.T) {
	if Argument("/m/to").Contains(Pointer{"m", "0"}) || Argument("/m/1").Contains(Pointer{"m", "0"}) {
		t.Error("an argument contains another's place")
	}
}

func TestEachPositionHasOneSpelling(t *testing.T) {
	for _, segment := range []string{"", "-1", "+1", "01", "a"} {
		if _, ok := Index(segment); ok {
			t.Errorf("%q is a position", segment)
		}
	}
}

func TestEmptyListIsReportedAmongOthers(t *testing.T) {
	if _, emptyList := Argument("/m/*").Select(Object{"m": []byte(`[[], ["a"]]`)}).Items(); !emptyList {
		t.Error("the empty list was forgotten")
	}
}

func FuzzPointer(f *testing.F) {
	f.Add("/a/*/b~0", `{"a":[{"b~":1}]}`)
	f.Add("a[].b", `{"a":[{"b":null}]}`)
	f.Fuzz(func(t *testing.T, text, arguments string) {
		if p, err := Parse(text); err == nil && p.String() != text {
			t.Errorf("%q is read as %q", text, p)
		}
		var object Object
		if json.Unmarshal([]byte(arguments), &object) != nil {
			return
		}
		if s := Argument(text).Select(object); len(s.Values) == 0 && !s.Absent && s.Fault == 0 {
			t.Error("nothing was found, and nothing is said to be absent")
		}
	})
}
