package host

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestToolsAreTranslated(t *testing.T) {
	r := newRig(t)
	patch := "*** Begin Patch\n*** Update File: a\n*** Move to: b c\n@@\n+*** Add File: no\n  *** Delete File: " +
		"d\r\n*** End Patch"
	for _, c := range []struct {
		host        *Host
		tool        string
		input, more object
		action      Action
		want        string
	}{
		{claude, "Read", object{"file_path": "/a"}, nil, Read, "/a"},
		{claude, "Grep", object{"pattern": "x"}, nil, Read, "."},
		{claude, "Glob", object{"pattern": "src/**"}, nil, List, "."},
		{claude, "Glob", object{"pattern": "{a,../b}/*"}, nil, List, "/"},
		{claude, "NotebookEdit", object{"notebook_path": "n"}, nil, Write, "n"},
		{claude, "Monitor", object{"command": "ls"}, nil, Shell, "ls"},
		{claude, "Monitor", object{"ws": object{"url": "wss://x"}}, nil, Unknown, ""},
		{claude, "Agent", object{"isolation": "worktree"}, nil, Task, ""},
		{claude, "Agent", object{"isolation": "remote"}, nil, Unknown, ""},
		{claude, "NewTool", object{}, nil, Unknown, ""},
		{claude, "mcp__a__b__c", object{}, nil, Unknown, "a b__c"},
		{claude, "mcp__a__b__c", object{}, object{"mcp_server": object{"name": "a__b"}}, Unknown, "a__b c"},
		{codex, "apply_patch", object{"command": patch}, nil, Write, "a,b c,d"},
		{codex, "apply_patch", object{"command": patch}, object{"tool_target_is_remote": true}, Unknown, ""},
		{gemini, "replace", object{"file_path": "a.txt"}, nil, Write, "a.txt"},
		{gemini, "read_many_files", object{"include": []string{"a", "/etc/*"}}, nil, Read, "/"},
		{gemini, "invoke_agent", object{"agent_name": "far-away"}, nil, Unknown, ""},
		{gemini, "read_file", object{}, object{"mcp_context": object{"server_name": "a_b", "tool_name": "c"}}, Unknown,
			"a_b c"},
	} {
		call := must(r.call(c.host, c.tool, c.input, c.more)).Call
		got := call.Subject + strings.Join(call.Paths, ",")
		if call.Server != "" {
			got = call.Server + " " + call.Name
		}
		if call.Action != c.action || got != c.want {
			t.Errorf("%s %v: action %d on %q, want %d on %q", c.tool, c.input, call.Action, got, c.action, c.want)
		}
	}
}

func TestACallThatCannotBePlacedIsAnError(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		host        *Host
		tool        string
		input, more object
	}{
		{claude, "Write", object{"content": "x"}, nil},
		{claude, "Read", object{"file_path": 7}, nil},
		{claude, "Grep", object{"path": []string{"/"}}, nil},
		{claude, "", object{}, nil},
		{claude, "Bash", nil, object{"tool_input": "ls"}},
		{claude, "Bash", object{}, object{"session_id": ""}},
		{claude, "Bash", object{}, object{"cwd": "work"}},
		{claude, "Bash", object{}, object{"hook_event_name": "BeforeTool"}},
		{codex, "apply_patch", object{"command": "diff --git a/x b/x"}, nil},
		{gemini, "replace", object{"file_path": "ci.yml"}, nil},
	} {
		if _, err := r.call(c.host, c.tool, c.input, c.more); err == nil {
			t.Errorf("%s %v %v was accepted", c.tool, c.input, c.more)
		}
	}
}

func TestResolveFollowsLinksToWhatDoesNotExist(t *testing.T) {
	r := newRig(t)
	r.put(r.work+"/deep/er/file", "")
	for link, target := range map[string]string{"dangling": "deep/new", "short": "deep/er", "loop": "loop"} {
		if err := os.Symlink(target, r.work+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{
		"dangling": "deep/new", "dangling/x": "deep/new/x", "short/../y": "deep/y", "short/a/b/": "deep/er/a/b",
		"loop": "loop",
	} {
		if got := Resolve(r.work + "/" + path); got != r.work+"/"+want {
			t.Errorf("%s leads to %s, want %s", path, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"session_id":"s","cwd":"/w","hook_event_name":"PreToolUse","tool_name":"apply_patch",` +
		`"tool_input":{"command":"*** Add File: a"}}`))
	f.Add([]byte(`{"session_id":"s","cwd":"/w","hook_event_name":"BeforeTool","tool_name":"glob","tool_input":{}}`))
	site := Site{Getenv: func(string) string { return "" }}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, h := range All() {
			event, err := h.Parse(site, data)
			if err != nil {
				continue
			}
			touchesFiles := slices.Contains([]Action{Read, List, Write}, event.Call.Action)
			if event.Kind == 0 || event.Conversation == "" || touchesFiles && len(event.Call.Paths) == 0 {
				t.Errorf("%s accepted %+v", h.Name, event)
			}
		}
	})
}
