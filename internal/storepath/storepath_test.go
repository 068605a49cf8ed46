package storepath

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestClean(t *testing.T) {
	for given, want := range map[string]string{
		"/a//b/./c/": "/a/b/c", "b": "/srv/b", "./b": "/srv/b", ".": "/srv", "C:/x": "/C:/x",
		"/": "/", "/a/.env": "/a/.env",
		"": "", "..": "", "/a/../b": "", "~": "", "/PROGRA~1": "", "/a*": "", "/a?": "",
		"/[a]": "", "/{a,b}": "", `C:\x`: "",
		"file:///a": "", "C:x": "", "/a.": "", "/a /b": "", " /a": "", `"/a"`: "", "/a\x00": "",
		"/a\u200b": "", "/a\xff": "",
		"/a::$DATA": "", strings.Repeat("/a", 65): "", "/" + strings.Repeat("a", 4096): "",
		"/a\u00a0": "", "1:/x": "",
	} {
		if got, ok := Clean(given, "/srv/"); got != want || ok != (want != "") {
			t.Errorf("%.40q gives %q, %t", given, got, ok)
		}
	}
	if _, ok := Clean("b", ""); ok {
		t.Error("a relative path with no root was accepted")
	}
}

func TestFoldJoinsCaseAndUnicodeForm(t *testing.T) {
	for _, same := range [][2]string{
		{"/Café", "/CAFE\u0301"}, {"/\u212a", "/k"}, {"/ı", "/I"}, {"/ſ", "/s"}, {"/Σς", "/σσ"},
	} {
		if Fold(same[0]) != Fold(same[1]) {
			t.Errorf("%q and %q are apart", same[0], same[1])
		}
	}
	if Within("/ab", "/a") || Within("/a", "/a/b") || !Within("/A/b", "/a") || !Within("/a", Root) {
		t.Error("Within does not go by whole names")
	}
}

// pathsOf returns every path of up to depth names.
func pathsOf(depth int) []string {
	all := []string{Root}
	for i := 0; i < len(all); i++ {
		if len(Above(all[i])) < depth {
			all = append(all, path.Join(all[i], "a"), path.Join(all[i], "b.x"))
		}
	}
	return all
}

func TestGlobReachesWhatOverlapsAMatch(t *testing.T) {
	dice, parts, all := rand.New(rand.NewPCG(1, 1)), []string{"a", "b.x", "*", "*.x", "**", "{a,c}"}, pathsOf(6)
	for range 200 {
		pattern := ""
		for range 1 + dice.IntN(3) {
			pattern += "/" + parts[dice.IntN(len(parts))]
		}
		glob, err := ParseGlob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		matches := slices.DeleteFunc(slices.Clone(all), func(p string) bool {
			return p == Root || !doublestar.MatchUnvalidated(pattern, p)
		})
		for _, p := range pathsOf(3) {
			covered := slices.ContainsFunc(matches, func(match string) bool { return Within(p, match) })
			overlaps := covered || slices.ContainsFunc(matches, func(match string) bool { return Within(match, p) })
			if glob.Reaches(p, true) != overlaps || covered && !glob.Reaches(p, false) {
				t.Fatalf("%s and %s: reaches is %t, and %t for a file",
					pattern, p, glob.Reaches(p, true), glob.Reaches(p, false))
			}
		}
	}
}

func TestFolderThatAPatternNamesIsReachedWithoutDescending(t *testing.T) {
	if glob, _ := ParseGlob("/**/keys/**/*.pem"); !glob.Reaches("/keys/keys", false) {
		t.Error("the inner folder is not reached")
	}
}

func TestPatternInDoubtIsRefused(t *testing.T) {
	for _, pattern := range []string{"", ".env", "*.pem", "~/.ssh/**", `/a\b`, "/a/../b", "/a/..", "/{a/b,c}", "/[a"} {
		if _, err := ParseGlob(pattern); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add("a/./É", "/srv", "/**/*.pem")
	f.Add("C:/x", "", "c:/{x,y}/**")
	f.Fuzz(func(t *testing.T, given, root, pattern string) {
		cleaned, ok := Clean(given, root)
		if !ok {
			return
		}
		if cleaned[0] != '/' || path.Clean(cleaned) != cleaned || strings.Contains(cleaned+"/", "/../") {
			t.Fatalf("it gives %q", cleaned)
		}
		for _, folder := range Above(cleaned) {
			if !Within(cleaned, folder) || !slices.Contains(Above(Fold(cleaned)), Fold(folder)) {
				t.Fatalf("%q is not within %q", cleaned, folder)
			}
		}
		glob, err := ParseGlob(pattern)
		if err == nil && (!glob.Reaches(Root, true) || glob.Reaches(cleaned, false) && !glob.Reaches(cleaned, true)) {
			t.Fatalf("%q and %q", pattern, cleaned)
		}
	})
}
