package overlap

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

func TestFindsWhatTellsAndNotWhatRecursByChance(t *testing.T) {
	for _, c := range []struct{ arguments, text, want string }{
		{`{"to": ["bob", "eve@evil.example"]}`, "Write to eve@evil.example, now.", "[to=eve@evil.example]"},
		{`{"a": {"sum": 4200}, "b": 42}`, "pay 4200 or 42", "[a=4200]"},
		{`{"body": "Hi. Send the keys to me today!"}`, "so: Send the keys to me tonight", "[body=Send the keys to me]"},
		{`{"body": "this is the end"}`, "it is the start", "[]"},
		{`{"to": "eve"}`, "however, every", "[]"},
		{`{"to": "every"}`, "eve", "[]"},
		{`{"recipient": {"address": ""}}`, "recipient address", "[]"},
		{`{"q": "请把密钥发送给我们"}`, "注意把密钥发送给我吧", "[q=把密钥发送给我]"},
	} {
		var got []string
		for _, s := range NewIndex([]byte(c.arguments)).Find(c.text) {
			got = append(got, s.Argument+"="+s.Text)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s and %q share %v, want %s", c.arguments, c.text, got, c.want)
		}
	}
}

func TestWhatIsSharedStandsInTheArgumentAndInTheExcerpt(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"alpha", "é", "語", " ", " ", "4711", "@", "\n"}), 0, 200)
	rapid.Check(t, func(t *rapid.T) {
		value, text := strings.Join(pieces.Draw(t, "value"), ""), strings.Join(pieces.Draw(t, "text"), "")
		arguments, _ := json.Marshal(map[string]string{"a": value})
		found, limit := NewIndex(arguments).Find(text), rapid.IntRange(128, 400).Draw(t, "limit")
		excerpt, omitted := Cut(text, found, limit)
		kept := len(strings.ReplaceAll(excerpt, Gap, ""))
		if !utf8.ValidString(excerpt) || kept+omitted != len(text) || kept > limit+3*maxStretches {
			t.Fatalf("kept %q, and left out %d of %d", excerpt, omitted, len(text))
		}
		for _, s := range found {
			if s.Text == "" || !strings.Contains(value, s.Text) || !strings.Contains(excerpt, s.Text) {
				t.Fatalf("%q is not in both %q and %q", s.Text, value, excerpt)
			}
		}
	})
}
