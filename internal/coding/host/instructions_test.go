package host

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestWhereAHostFindsInstructions(t *testing.T) {
	const included = `{"context": {"includeDirectories": ["../../lib"]}}`
	type files = map[string]string
	// Paths are from the machine's root. The host starts in work/sub, and a call is for lib/a/b.
	for name, c := range map[string]struct {
		host   *Host
		files  files
		want   string
		nested bool
	}{
		"an included folder": {gemini, files{"home/.gemini/settings.json": included}, "lib/GEMINI.md", false},
		"deep in one":        {gemini, files{"home/.gemini/settings.json": included}, "lib/a/GEMINI.md", true},
		"the system's own":   {gemini, files{"etc/gemini-cli/settings.json": included}, "lib/GEMINI.md", false},
		"gemini's memory":    {gemini, nil, "project/memory/MEMORY.md", false},
		"the branch above":   {claude, nil, "work/.git/HEAD", false},
		"a memory moved above": {
			claude, files{"work/.claude/settings.local.json": `{"autoMemoryDirectory": "~/n"}`}, "home/n", false,
		},
		"the system's file": {
			codex, files{"etc/codex/config.toml": `model_instructions_file = "a.md"`}, "etc/codex/a.md", false,
		},
	} {
		r := newRig(t)
		root := r.site.Root + "/"
		r.env["GEMINI_CLI_SYSTEM_SETTINGS_PATH"] = root + "moved.json"
		r.put(r.work+"/.git/HEAD", "")
		for path, text := range c.files {
			r.put(root+path, text)
		}
		event := &Event{Workspace: r.work + "/sub", Cwd: r.work + "/sub"}
		event.payload.Transcript = root + "project/chats/a.jsonl"
		got := c.host.Instructions(r.site, event)
		if c.nested {
			got = c.host.NestedInstructions(r.site, event, []string{root + "lib/a/b"})
		}
		if !slices.Contains(got, root+c.want) {
			t.Errorf("%s: %s is missing", name, c.want)
		}
	}
}

func TestInDoubtAnyFileMayBeAnInstruction(t *testing.T) {
	r := newRig(t)
	event, imports := &Event{Workspace: r.work, Cwd: r.work}, ""
	for i := range maxImports + 1 {
		r.put(fmt.Sprint(r.work, "/a", i), "")
		imports += fmt.Sprint(" @a", i)
	}
	if r.put(r.work+"/GEMINI.md", imports); !slices.Contains(gemini.Instructions(r.site, event), anyFile) {
		t.Error("too many imports raise no doubt")
	}
	r.put(r.work+"/.gemini/settings.json", "{")
	if !slices.Contains(gemini.NestedInstructions(r.site, event, nil), anyFile) {
		t.Error("broken settings raise no doubt")
	}
}

// The taints of all files do not cover a secret, so a doubt must not end the search.
func TestADoubtHidesNoOtherInstructions(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		host  *Host
		files files
	}{
		"a file too large": {gemini, files{
			"home/.gemini/GEMINI.md": strings.Repeat("x", maxSettingsBytes+1), "work/GEMINI.md": "@.env",
		}},
		"an unknown variable": {gemini, files{
			"work/.gemini/settings.json": `{"context": {"fileName": ["$OTHER", ".env"]}}`,
		}},
		"gemini's broken settings": {gemini, files{
			"home/.gemini/settings.json": "{", "work/.gemini/settings.json": `{"context": {"fileName": ".env"}}`,
		}},
		"codex's": {codex, files{
			"home/.codex/config.toml": "[", "work/.codex/config.toml": `model_instructions_file = "../.env"`,
		}},
		"claude's": {claude, files{
			"home/.claude/settings.json": "{", "work/.claude/settings.json": `{"autoMemoryDirectory": ".env"}`,
		}},
	} {
		r := newRig(t)
		r.put(r.work+"/.env", "")
		for path, text := range c.files {
			r.put(r.site.Root+"/"+path, text)
		}
		got := c.host.Instructions(r.site, &Event{Workspace: r.work, Cwd: r.work})
		if !slices.Contains(got, anyFile) || !slices.Contains(got, r.work+"/.env") {
			t.Errorf("%s: the doubt or the secret is missing", name)
		}
	}
}
