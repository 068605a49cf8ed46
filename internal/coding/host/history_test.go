package host

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine/store"
)

const halfALine = `{"id":"half a li`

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
	return `{"sessionId":"s"}` + "\n" + strings.Join(lines, "\n") + "\n" + halfALine
}

func (r *rig) inherited(transcript string, bookmarks store.Store) bool {
	r.put(r.work+"/chat.jsonl", transcript)
	return must(gemini.Inherited(r.Context(), &Event{payload: payload{Transcript: r.work + "/chat.jsonl"}}, bookmarks))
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
		"u:env u:x1 u:x2 -env u:sum -x1":          true,
		begun + "<p1 -env u:x1 u:x2":              true,
	} {
		if got := newRig(t).inherited(geminiLines(words), store.NewMemory()); got != want {
			t.Errorf("%s: got %v", words, got)
		}
	}
	unreadable := &Event{payload: payload{Transcript: t.TempDir()}}
	if _, err := gemini.Inherited(t.Context(), unreadable, store.NewMemory()); err == nil {
		t.Error("a transcript that cannot be read is no fault")
	}
}

func TestNoBookmarkHidesALoadedChat(t *testing.T) {
	lines := func(words string) string { return strings.TrimSuffix(geminiLines(words), halfALine) }
	padding := strings.Repeat("x", worthMarking) + "\n"
	begun, load := lines("u:env u:p1 m:a1")+padding, lines("u:x1 -env,p1,a1")
	half, _, _ := strings.Cut(load, "Ids")
	// A hook sees each text in turn, and the last holds a loaded chat.
	for name, texts := range map[string][]string{
		"after a bookmark":        {begun, begun + load},
		"seen before":             {begun + load + padding, begun + load + padding},
		"half written":            {begun + half, begun + load},
		"into a rewound history":  {begun + lines("<env") + padding, begun + lines("<env") + padding + lines("u:x1")},
		"in a file written anew":  {begun, lines("u:env") + load},
		"in one that then grows":  {begun, lines("u:env"), lines("u:env") + load + padding + padding},
		"after a kept compaction": {begun + lines("u:s -p1,a1"), begun + lines("u:s -p1,a1 u:x1 -env,s")},
	} {
		r, bookmarks, got := newRig(t), store.NewMemory(), false
		for _, text := range texts {
			got = r.inherited(text, bookmarks)
		}
		if !got {
			t.Errorf("%s: it was missed", name)
		}
	}
}

func TestAChatIsReadOnlyFromItsBookmark(t *testing.T) {
	r, bookmarks, padding := newRig(t), store.NewMemory(), "\n"+strings.Repeat("x", worthMarking)+"\n"
	r.inherited(geminiLines("u:env u:x1 u:x2 u:x3")+padding, bookmarks)
	if r.inherited(geminiLines("u:env u:x1 u:x2 -env")+padding+padding, bookmarks) {
		t.Error("what lies before the bookmark was read again")
	}
}

func FuzzGeminiTranscript(f *testing.F) {
	f.Add(geminiLines("u:env u:p1 m:a1 <p1 -env u:x1"), uint16(200))
	f.Fuzz(func(t *testing.T, text string, cut uint16) {
		// An earlier look at the transcript's beginning must not change the answer.
		r, bookmarks := newRig(t), store.NewMemory()
		text = strings.Repeat("x", worthMarking) + "\n" + text
		r.inherited(text[:min(worthMarking+int(cut), len(text))], bookmarks)
		if got := r.inherited(text, bookmarks); got != r.inherited(text, store.NewMemory()) {
			t.Errorf("with a bookmark, got %v", got)
		}
	})
}

func TestOnlyAFirstPromptCarriesCodexsPlan(t *testing.T) {
	r := newRig(t)
	event := &Event{Prompt: "Implement the plan.", payload: payload{Transcript: r.work + "/rollout"}}
	for kind, carried := range map[string]bool{"task_started": true, "task_complete": false} {
		r.put(event.payload.Transcript, `{"type":"event_msg","payload":{"type":"`+kind+`"}}`+"\n")
		if got := must(codex.Inherited(t.Context(), event, nil)); got != carried {
			t.Errorf("after %s, got %v", kind, got)
		}
	}
}
