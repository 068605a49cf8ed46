package names_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/names"
)

func TestGrammars(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	for name, grammar := range map[string]struct {
		check     func(string) error
		good, bad []string
	}{
		"tag": {names.CheckTag, []string{"web", "0", "a.b_c:d/e-f", a(128)},
			[]string{"", "Web", " web", "-a", ".a", "a b", "a*", "é", "a\x00b", "web\n", a(129)}},
		"reader": {names.CheckReader, []string{"alice", "Zoë B <z@corp.example>", "**", " ", a(320)},
			[]string{"", "*", "a\x00b", "a\n", "a\x7f", "a\u0085", "\xff", a(321), strings.Repeat("é", 161)}},
		"tool": {names.CheckTool, []string{"web/fetch", "-", "GitHub:Get_1.x", a(256)},
			[]string{"", "web/*", "a b", "a@b", a(257)}},
		"key name": {names.CheckKeyName, []string{"web", "Team/web-1", a(128)}, []string{"", "-web", "web@1", a(129)}},
		"revision": {names.CheckRevision, []string{"1.4.2", "a@b c", a(256)}, []string{"", "\xff", a(257)}},
		"tool pattern": {names.CheckToolPattern, []string{"*", "web/*", "web/fetch"},
			[]string{"", "**", "*/fetch", "web/*/x", "a b*"}},
		"tag pattern": {names.CheckTagPattern, []string{"*", "mail:*", "web"}, []string{"", "Web*", "-*", "a**"}},
		"reader pattern": {
			names.CheckReaderPattern, []string{"*", "team-*", "Zoë"}, []string{"", "*@corp.example", "\n*"},
		},
	} {
		for _, text := range grammar.good {
			if err := grammar.check(text); err != nil {
				t.Errorf("%s %q: %v", name, text, err)
			}
		}
		for _, text := range grammar.bad {
			if grammar.check(text) == nil {
				t.Errorf("%s %q was accepted", name, text)
			}
		}
	}
}

func TestFoldTagFoldsOnlyASCII(t *testing.T) {
	for given, want := range map[string]string{
		"\tWEB\r\n": "web", "Mail:Ext": "mail:ext", "\u212aey": "\u212aey", "É": "É",
	} {
		if got := names.FoldTag(given); got != want {
			t.Errorf("FoldTag(%q) = %q, want %q", given, got, want)
		}
	}
}

func TestLookupPrefersExactThenLongest(t *testing.T) {
	table := map[string]string{"*": "any", "fs/*": "fs", "fs/read*": "reads", "fs/read": "exact"}
	for name, want := range map[string]string{
		"fs/read": "exact", "fs/read_file": "reads", "fs/": "fs", "fs": "any", "FS/read": "any",
	} {
		if got, found := names.Lookup(table, name); !found || got != want {
			t.Errorf("Lookup(%q) = %q, %t; want %q", name, got, found, want)
		}
	}
	delete(table, "*")
	if got, found := names.Lookup(table, "shell/exec"); found {
		t.Errorf("an unlisted name found %q", got)
	}
}

func TestNoPatternsCoverNothing(t *testing.T) {
	if names.MatchAny(nil, "web") || names.MatchAny([]string{"", "we", "webs*"}, "web") {
		t.Error("a name was covered by patterns that do not match it")
	}
	if !names.MatchAny([]string{"mail", "web*"}, "web") {
		t.Error("a prefix does not cover itself")
	}
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"", "web", "Web/fetch", "-a", "a\x1b[2J", strings.Repeat("é", 200)} {
		f.Add(seed)
	}
	tag := regexp.MustCompile(`\A[a-z0-9][a-z0-9._:/-]{0,127}\z`)
	tool := regexp.MustCompile(`\A[A-Za-z0-9._:/-]{1,256}\z`)
	f.Fuzz(func(t *testing.T, text string) {
		if (names.CheckTag(text) == nil) != tag.MatchString(text) ||
			(names.CheckTool(text) == nil) != tool.MatchString(text) {
			t.Errorf("%q: a check disagrees with the specified grammar", text)
		}
		if quoted := names.Quote(text); !names.IsText(quoted) || len(quoted) > 700 {
			t.Errorf("Quote gave %q, which is not fit for a message", quoted)
		}
	})
}

func TestALargeTableGivesTheSameMatch(t *testing.T) {
	small := map[string]bool{"a/b": true, "a/b*": true, "a/*": true, "*": true}
	large := map[string]bool{}
	for _, pattern := range []string{"a/b", "a/b*", "a/*", "*", "x", "xx*", "y", "yy*", "z"} {
		large[pattern] = true
	}
	for name, want := range map[string]string{"a/b": "a/b", "a/bcd": "a/b*", "a/cde": "a/*", "other": "*", "": "*"} {
		for _, table := range []map[string]bool{small, large} {
			if got, _ := names.BestMatch(table, name); got != want {
				t.Errorf("%q in %d patterns matches %q, want %q", name, len(table), got, want)
			}
		}
	}
}
