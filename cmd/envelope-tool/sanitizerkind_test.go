package main

import (
	"testing"

	"github.com/labelseal/labelseal/engine"
)

func TestSanitizerKinds(t *testing.T) {
	for _, c := range [][4]string{
		{" One-Of: low, urgent ", "URGENT", "urgent", "high"},
		{"number:0,500", "42", "42", "4.2"},
		{"number:-1,1,2", "0.50", "0.5", "2"},
		{"boolean", "yes", "true", "maybe"},
		{"date:2027-01-01,2027-12-31", "2027-05-01", "2027-05-01", "2028-01-01"},
	} {
		clean, err := parseSanitizerKind(c[0])
		if err != nil {
			t.Fatal(err)
		}
		got, err := clean(engine.Part{Content: []byte(c[1])})
		_, refused := clean(engine.Part{Content: []byte(c[3])})
		if err != nil || string(got.Content) != c[2] || refused == nil {
			t.Errorf("%s: got %s, %v; and for %s, %v", c[0], got.Content, err, c[3], refused)
		}
	}
	for _, bad := range []string{
		"", "one-of", "one-of:", "one-of:a,,b", "boolean:strict", "number:1", "number:2,1",
		"number:0,NaN", "number:0,1,x",
		"date:2027-01-01", "date:1/1/2027,2/1/2027", "text",
	} {
		if _, err := parseSanitizerKind(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzSanitizerKind(f *testing.F) {
	f.Add("number:0,500,2", "1.5")
	f.Add("one-of:a,b", "A")
	f.Fuzz(func(t *testing.T, setting, input string) {
		clean, err := parseSanitizerKind(setting)
		if err != nil {
			return
		}
		once, err := clean(engine.Part{Content: []byte(input)})
		if twice, _ := clean(once); err == nil && string(twice.Content) != string(once.Content) {
			t.Errorf("%q became %q, and then %q", input, once.Content, twice.Content)
		}
	})
}
