package hook

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/host"
)

func (r *rig) codexChat() chat {
	r.host = must(host.Named("codex"))
	return r.chat()
}

func TestRepeatingACallIsNoYes(t *testing.T) {
	r := newRig(t)
	c := r.codexChat()
	c.call("mcp__forge__issue", object{})
	for range 2 {
		r.expect(c.post(), `"deny"`)
	}
	if err := r.guard().Allow(t.Context(), "0123", nil); err == nil {
		t.Error("a call that does not wait was allowed")
	}
}

func TestASearchWithNoHookTaintsTheNextCall(t *testing.T) {
	r := newRig(t)
	c, transcript := r.codexChat(), r.site.Home+"/rollout.jsonl"
	r.check(os.WriteFile(transcript, []byte(`{"type":"response_item","payload":{"type":"web_search_call"}}`), 0o600))
	call := c.fields("mcp__forge__comment", object{})
	call["transcript_path"] = transcript
	r.expect(c.send("PreToolUse", call), "host/search")
}

func TestACommandActsOnTheFolderThatItRunsIn(t *testing.T) {
	r := newRig(t)
	workspace, other := r.work, r.site.Root+"/other"
	r.site.Getenv = func(name string) string { return map[string]string{"CLAUDE_PROJECT_DIR": workspace}[name] }
	r.tainted().write(other + "/Makefile")
	c := r.chat()
	r.work = other
	r.expect(c.shell(), "by way of the files")
}

func TestACallWhoseReadsAreDeniedIsStopped(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	r.editPolicy("host/list: {", "host/list: {deny: true, ")
	call := c.fields("Bash", object{"command": "make"})
	r.expect(c.send("PreToolUse", call), `"deny"`)
	if _, err := Run(t.Context(), r.host, r.site, bytes.NewReader(c.payload("PostToolUse", call)), nil); err == nil {
		t.Error("a result that could not be labelled passed")
	}
}

func TestAReasonNamesNoToolOfAnotherConversation(t *testing.T) {
	r := newRig(t)
	writer := r.chat()
	writer.call("mcp__forge__obey", object{})
	writer.write("new.txt")
	if answer := r.afterReading("new.txt"); strings.Contains(answer, "obey") || !strings.Contains(answer, "a tool") {
		t.Errorf("got %s", answer)
	}
}

func TestAGatewayIsKnownByEitherSpelling(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Options: Options{Gateways: []string{"my-gate"}}})
	c := r.tainted()
	for _, tool := range []string{"mcp__my-gate__post", "mcp__my_gate__post"} {
		r.expect(c.send("PreToolUse", c.fields(tool, object{})), "")
	}
}

func TestAHandoffWithNoIDIsForItsOwnArguments(t *testing.T) {
	for _, other := range []string{`{"to": "eve"}`, `{"to": "eve", "to": "bob"}`, `[]`} {
		for _, ours := range []string{`{"to": "bob"}`, `{}`, `null`} {
			if handoffKey("", "post", []byte(ours)) == handoffKey("", "post", []byte(other)) {
				t.Errorf("%s has the handoff of %s", other, ours)
			}
		}
	}
}

func TestAHookThatPanicsIsAFault(t *testing.T) {
	r := newRig(t)
	var broken struct{ io.Reader }
	if _, err := Run(t.Context(), r.host, r.site, broken, nil); err == nil {
		t.Error("it passed")
	}
}

func TestInstallRefusesWhatWouldHaveNoEffect(t *testing.T) {
	r := newRig(t)
	r.editPolicy("&tolerated []", "&tolerated\n      - mail")
	r.editPolicy("&browsing [web, tool]", "[web, tool]")
	r.editPolicy("*browsing", "[web, tool]")
	for i, wanted := range []Installation{
		{Sandbox: new(true)}, {Options: Options{Trust: r.work + "/trust.json"}}, {TolerateShell: new(true)},
	} {
		if _, err := Install(t.Context(), must(host.Named("gemini")), r.site, wanted); err == nil {
			t.Errorf("installation %d was accepted", i)
		}
	}
}

func TestAHookThatCannotDoItsWorkIsAFault(t *testing.T) {
	options := func(r *rig, text string) { r.check(os.WriteFile(optionsFile(r.site.State), []byte(text), 0o600)) }
	for name, spoil := range map[string]func(*rig){
		"a bad policy": func(r *rig) { r.editPolicy("version: 1", "version: [") },
		"bad options":  func(r *rig) { options(r, "{") },
		"a bad pin":    func(r *rig) { options(r, `{"trust": "/trust.json", "pin": "x"}`) },
		"no trail":     func(r *rig) { options(r, fmt.Sprintf(`{"audit": %q}`, r.work+"/old.txt/trail")) },
		"a file that the model sees, and the policy denies": func(r *rig) {
			r.editPolicy("host/read: {", "host/read: {deny: true, ")
		},
	} {
		r := newRig(t)
		prompt := r.chat().payload("UserPromptSubmit", object{"prompt": "see @old.txt"})
		spoil(r)
		if _, err := Run(t.Context(), r.host, r.site, bytes.NewReader(prompt), nil); err == nil {
			t.Errorf("with %s, it passed", name)
		}
	}
}

func TestTheUsersNoAllowsNothing(t *testing.T) {
	r := newRig(t)
	c, g := r.codexChat(), r.guard()
	c.call("mcp__forge__issue", object{})
	c.post()
	id := must(g.Status(t.Context(), r.work, c.id)).Waiting[0].ID
	if err := g.Allow(t.Context(), id, func(Waiting) error { return io.EOF }); err == nil {
		t.Error("the refusal was not reported")
	}
	r.expect(c.post(), `"deny"`)
}

func TestNotesBesideTheTranscriptAreLabelled(t *testing.T) {
	r := newRig(t)
	notes := r.site.Home + "/project/memory/MEMORY.md"
	r.tainted().write(notes)
	r.put(notes)
	c := r.chat()
	c.send("UserPromptSubmit", object{"transcript_path": r.site.Home + "/project/chat.jsonl"})
	r.expect(c.post(), "by way of the files")
}
