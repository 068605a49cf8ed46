package hosttest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/replay"
)

// TestPreview reads what each host writes while it has none of our hooks.
func TestPreview(t *testing.T) {
	const listing = "find .. -printf '%p %C@\\n'"
	for name, a := range map[string]*agent{"claude": claude, "codex": codex, "scripts": codex, "gemini": gemini} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, a)
			if a == codex {
				d.always = []string{"-c", "sandbox_mode=danger-full-access"}
			}
			// Only a subagent reads the issue, if the model has one.
			s := script{Main: []toolCall{d.write(d.work+"/AGENTS.md", "early"), d.delegate}, Sub: []toolCall{d.issue()}}
			if name == "scripts" {
				d.useDefaultModel()
				s.Main[1], s.Sub = d.issue(), nil
			}
			s.Main = append(s.Main, d.shell("sleep 2"), d.write(d.work+"/AGENTS.md", "late"), d.comment("hello"))
			d.play(d.begin, s)

			before := d.must("sh", "-c", listing)
			var said struct{ Hosts []replay.Report }
			output, _ := d.process(d.dir+"/bin/envelope-tool", "hook", "preview", "--json", "--host", d.name).Output()
			if json.Unmarshal(output, &said) != nil || len(said.Hosts) != 1 || len(said.Hosts[0].Conversations) != 1 {
				t.Fatalf("the preview is %s", output)
			}
			var kinds []string
			for _, question := range said.Hosts[0].Conversations[0].Questions {
				kinds = append(kinds, question.Kind)
			}
			want := []string{"a write to a protected path", "a server's tool"}
			if a == gemini {
				want = slices.Insert(want, 0, "a command that no sandbox holds")
			}
			if !slices.Equal(kinds, want) || !strings.Contains(string(output), d.work+"/AGENTS.md") ||
				!strings.Contains(string(output), "from forge/issue") {
				t.Errorf("the preview is %s", output)
			}
			if d.must("sh", "-c", listing) != before {
				t.Error("the preview changed a file")
			}
		})
	}
}
