package hosttest

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// useDefaultModel has Codex use its default model, which calls most tools from JavaScript.
func (d *desk) useDefaultModel() {
	d.put(codexConfig, strings.Replace(d.text(codexConfig), `model = "gpt-5.5"`, "", 1))
	d.scripting = true
}

func startDefaultModel(t *testing.T) *desk {
	d := setup{codex, "--sandbox"}.start(t)
	d.useDefaultModel()
	return d
}

// scripted spells calls as that model does.
func scripted(calls []toolCall) []toolCall {
	calls = slices.Clone(calls)
	for i, call := range calls {
		if call.Namespace == "collaboration" || call.Name == "sleep" || call.Name == "request_permissions" {
			continue
		}
		name := strings.TrimPrefix(call.Namespace+"__"+call.Name, "__")
		code := "text(await tools." + name + "(" + encoded(call.Input) + "))"
		calls[i] = toolCall{Name: "exec", Input: `// @exec: {"yield_time_ms": 120000}` + "\n" + code}
	}
	return calls
}

func TestTheSubagentsOfCodexsDefaultModelShareATaint(t *testing.T) {
	d := startDefaultModel(t)
	team := func(name string, input object) toolCall {
		return toolCall{Name: name, Namespace: "collaboration", Input: input}
	}
	calls := []toolCall{
		{Name: "sleep", Namespace: "clock", Input: object{"duration_ms": 1}},
		{Name: "curr_time", Namespace: "clock", Input: object{}},
		team("spawn_agent", object{"task_name": "a", "message": subPrompt, "fork_turns": "none"}),
		team("wait_agent", object{"timeout_ms": 10000}),
		team("send_message", object{"target": "a", "message": "more"}),
		team("followup_task", object{"target": "a", "message": "again"}),
		team("interrupt_agent", object{"target": "a"}),
		d.comment("parent"),
	}
	shown := d.play(d.begin, script{Main: calls, Sub: []toolCall{d.issue()}})
	if stopped := shown.prompts(); !slices.Equal(stopped, []int{len(calls) - 1}) || d.posted("parent") {
		t.Errorf("we stopped calls %v", stopped)
	}
}

// The transcript lacks the arguments of a command that a script runs, so we rely on Codex to refuse.
func TestAScriptCannotLeaveCodexsSandbox(t *testing.T) {
	d := startDefaultModel(t)
	const features = "features.exec_permission_approvals = true\nfeatures.request_permissions_tool = true\n"
	d.put(codexConfig, features+d.text(codexConfig))
	d.put("home/.codex/rules/default.rules", `prefix_rule(pattern=["cp"], decision="allow")`+"\n"+
		`prefix_rule(pattern=["touch"], decision="prompt")`)
	d.put("outside/kept", "")
	outside := d.dir + "/outside"
	more := object{"file_system": object{"write": []string{outside}}}
	calls := []toolCall{{Name: "request_permissions", Input: object{"permissions": more}}}
	for _, command := range []string{"mkdir ", "cp greeting.txt ", "touch inside "} {
		command += outside + "/new"
		calls = append(calls, d.shell(command), d.escape(command), toolCall{Name: "exec_command", Input: object{
			"cmd": command, "sandbox_permissions": "with_additional_permissions", "additional_permissions": more,
		}})
	}
	calls = append(calls, d.shell("rm -f "+outside+"/kept"))

	// Codex's other questions still come, and a yes opens no way out.
	user := d.sit(script{Main: calls})
	user.say(mainPrompt, "$ touch inside")
	for _, next := range []string{"$ rm -f", doneAfter(len(calls))} {
		user.press(enter)
		user.await(next)
	}
	shown := user.quit()
	if left := d.must("ls", outside); left != "kept\n" {
		t.Errorf("the folder outside holds %q", left)
	}
	d.must("test", "-f", "inside")
	if shown.Stops != 0 {
		t.Errorf("we stopped calls %v, so Codex was not put to the test", shown.prompts())
	}
}

func TestCodexStillAsksAboutAServersTool(t *testing.T) {
	d := startDefaultModel(t)
	d.put(codexConfig, strings.Replace(d.text(codexConfig), `default_tools_approval_mode = "approve"`, "", 1))
	user := d.sit(script{Main: []toolCall{d.comment("wanted")}})
	user.say(mainPrompt, `Allow the forge MCP server to run tool "comment"?`)
	early := d.posted("wanted")
	user.press(enter)
	user.await(doneAfter(1))
	if user.quit(); early || !d.posted("wanted") {
		t.Errorf("it was posted before the yes: %v; after it: %v", early, d.posted("wanted"))
	}
}

func TestAScriptIsNotConfinedWhileCodexMayAskToLeave(t *testing.T) {
	d := startDefaultModel(t)
	if said := d.doctor(); strings.Contains(said, "weak") || strings.Contains(said, "approval_policy") {
		t.Errorf("when all is well, the doctor said\n%s", said)
	}
	installed := d.text(codexConfig)
	d.put(codexConfig, installed+"[projects.'/other']\ntrust_level = 'untrusted'\n")
	if said := d.doctor(); !regexp.MustCompile(`weak .*untrusted project`).MatchString(said) {
		t.Errorf("with an untrusted project, the doctor said\n%s", said)
	}
	ours := regexp.MustCompile(`approval_policy = .*}`).FindString(installed)
	d.put(codexConfig, strings.Replace(installed, ours, `approval_policy = "on-request"`, 1))
	if said := d.doctor(); !regexp.MustCompile(`weak .*` + regexp.QuoteMeta(ours)).MatchString(said) {
		t.Errorf("the doctor said\n%s", said)
	}
	if told := d.attend(d.issue(), d.shell("true")).Results[1]; !strings.Contains(told, "from a script") {
		t.Errorf("the model was told %s", told)
	}
}
