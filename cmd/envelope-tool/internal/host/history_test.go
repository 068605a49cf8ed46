package host

import (
	"strings"
	"testing"
)

// geminiLines spells a transcript: "u:ID" is a prompt or a copy, "m:ID" a model's
// own answer, "i:ID" a notice, "-A,B" a removal, and "<ID" a rewind.
func geminiLines(words string) string {
	var lines []string
	for word := range strings.FieldsSeq(words) {
		lines = append(lines, map[byte]string{
			'u': `{"id":"` + word[2:] + `","type":"user"}`,
			'i': `{"id":"` + word[2:] + `","type":"info"}`,
			'm': `{"id":"` + word[2:] + `","type":"gemini","model":"m"}`,
			'-': `{"$patch":{"removeIds":["` + strings.ReplaceAll(word[1:], ",", `","`) + `"]}}`,
			'<': `{"$rewindTo":"` + word[1:] + `"}`,
		}[word[0]], `{"$set":{"lastUpdated":"now"}}`)
	}
	return `{"sessionId":"s"}` + "\n" + strings.Join(lines, "\n") + "\n" + `{"id":"half a li`
}

func TestOnlyALoadedChatIsInherited(t *testing.T) {
	const begun = "u:env u:p1 m:a1 u:p2 m:a2 "
	const compressed = begun + "u:sum u:c2 -p1,a1,p2,a2 "
	for words, want := range map[string]bool{
		begun:                                     false,
		begun + "i:note -note":                    false,
		begun + "<p2 -env":                        false,
		begun + "<p1 -env i:note":                 false,
		compressed:                                false,
		compressed + "u:p3 m:a3 <p3 -env":         false,
		begun + "<p2 -env u:env u:sum -p1,a1":     false,
		"u:env u:x1 u:x2 -env":                    true,
		begun + "u:x1 -env,p1,a1,p2,a2 u:p m:a":   true,
		begun + "<p2 -env u:x1 -p1,a1":            true,
		compressed + "u:x1 -env,sum,c2":           true,
		begun + "<p1 -env i:note u:x1 u:x2 -note": true,
		begun + "<p1 -env u:x1 u:x2":              true,
	} {
		r := newRig(t)
		r.put(r.work+"/chat.jsonl", geminiLines(words))
		if got := must(gemini.Inherited(&Event{payload: payload{Transcript: r.work + "/chat.jsonl"}})); got != want {
			t.Errorf("%s: got %v", words, got)
		}
	}
	if _, err := gemini.Inherited(&Event{payload: payload{Transcript: t.TempDir()}}); err == nil {
		t.Error("a transcript that cannot be read is no fault")
	}
}

func FuzzGeminiTranscript(f *testing.F) {
	f.Add(geminiLines("u:env u:p1 m:a1 <p1 -env u:x1"))
	f.Fuzz(func(t *testing.T, text string) {
		r := newRig(t)
		r.put(r.work+"/chat.jsonl", text)
		must(gemini.Inherited(&Event{payload: payload{Transcript: r.work + "/chat.jsonl"}}))
	})
}
