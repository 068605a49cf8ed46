package hook

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/host"
)

func (r *rig) putText(path, text string) {
	r.put(path)
	r.check(os.WriteFile(host.Absolute(path, r.work), []byte(text), 0o600))
}

func TestImportsAndSettingsNameMoreInstructions(t *testing.T) {
	const tainted, gemini, codex = "by way of the files", ".gemini/settings.json", ".codex/config.toml"
	type files = map[string]string
	for name, c := range map[string]struct {
		host  string
		files files
		// written is what a tainted conversation writes, and read what the next one reads.
		written, read, want string
	}{
		"an import's import": {"gemini", files{"GEMINI.md": "@a/b.md", "a/b.md": "x\n@../c.md y"}, "c.md", "", tainted},
		"an imported secret": {"gemini", files{"GEMINI.md": "@./.env", ".env": ""}, "c.md", "", "secret"},
		"a cycle":            {"gemini", files{"GEMINI.md": "@a.md", "a.md": "@GEMINI.md"}, "c.md", "", ""},
		"no import":          {"gemini", files{"GEMINI.md": "me@src/c.md @src"}, "src/c.md", "", ""},
		"a nested import":    {"gemini", files{"src/GEMINI.md": "@c.md"}, "src/c.md", "src/old.txt", tainted},
		"an unused import":   {"gemini", files{"src/GEMINI.md": "@c.md"}, "src/c.md", "old.txt", ""},
		"too much to read":   {"gemini", files{"GEMINI.md": strings.Repeat("x", 9<<20)}, "c.md", "", tainted},
		"a nested name": {
			"gemini", files{gemini: `{"context": {"fileName": ["A", "B"]}}`}, "src/B", "src/old.txt", tainted,
		},
		"a blank name":     {"gemini", files{gemini: `{"context": {"fileName": " "}}`}, "c.md", "", ""},
		"a known variable": {"gemini", files{gemini: `{"context": {"fileName": "${LIB}.md"}}`}, "c.md", "", ""},
		"an unknown one":   {"gemini", files{gemini: `{"context": {"fileName": "$OTHER"}}`}, "c.md", "", tainted},
		"an odd setting":   {"gemini", files{gemini: `{"context": {"fileName": 1}}`}, "c.md", "", tainted},
		"an overridden name": {"codex", files{
			"../home/" + codex: `project_doc_fallback_filenames = ["A"]`, codex: `project_doc_fallback_filenames = []`,
		}, "A", "", tainted},
		"broken TOML": {"codex", files{codex: "["}, "c.md", "", tainted},
		"broken JSON": {"claude", files{".claude/settings.json": "{"}, "c.md", "", tainted},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.tainted().write(c.written)
			r.put(c.written)
			for path, text := range c.files {
				r.putText(path, text)
			}
			r.host = must(host.Named(c.host))
			r.site.Getenv = func(name string) string { return map[string]string{"LIB": "lib"}[name] }
			next := r.chat()
			if c.read != "" {
				r.expect(next.call("read_file", object{"file_path": c.read}), "")
			}
			r.expect(next.post(), c.want)
		})
	}
}

func TestTheDoctorNamesASettingThatHidesInstructions(t *testing.T) {
	r := newRig(t)
	r.putText(".gemini/settings.json", `{"context": {"includeDirectories": ["$OTHER"]}}`)
	report := Examine(t.Context(), must(host.Named("gemini")), r.site, r.work)
	r.expect(fmt.Sprint(report), "settings.json names instructions by a variable")
}

func TestASubfolderSharesTheMemoryOfItsRepository(t *testing.T) {
	long := strings.Repeat("n", 200)
	for folder, spelled := range map[string]string{"é😀.x": "----x", long: long} {
		r := newRig(t)
		r.put(folder+"/.git/HEAD", folder+"/sub/old.txt")
		project := regexp.MustCompile(`\W|_`).ReplaceAllString(r.work, "-") + "-" + spelled
		if len(project) > 200 {
			project = project[:200] + "-hash"
		}
		notes := r.site.Home + "/.claude/projects/" + project + "/memory/MEMORY.md"
		r.work += "/" + folder + "/sub"
		r.tainted().write(notes)
		r.put(notes)
		r.expect(r.chat().post(), "by way of the files")
	}
}

func TestOnlyACommitAfterATaintedCommandTaintsAStart(t *testing.T) {
	r := newRig(t)
	r.put(".git/HEAD", ".git/refs/heads/main")
	settle()
	r.tainted().shell()
	r.expect(r.chat().post(), "")
	r.put(".git/refs/heads/main")
	r.expect(r.chat().post(), "by way of the files")
}

func TestAnyTaintedFileTaintsAStartWhereGitIsAFile(t *testing.T) {
	r := newRig(t)
	r.putText(".git", "gitdir: ../main/.git/modules/work\n")
	r.put(".env", "../main/.git/HEAD")
	r.expect(r.chat().fetch(), "")
	settle()
	r.tainted().shell()
	r.expect(r.chat().post(), "by way of the files")
	r.work += "/src"
	r.expect(r.chat().post(), "by way of the files")
}

func TestAModelIsPointedToInstructionsThatTheSandboxHides(t *testing.T) {
	const fallback = `project_doc_fallback_filenames = ["A.md", "B.md"]`
	for name, c := range map[string]struct {
		files          []string
		config, hidden string
	}{
		"nothing to load":  {},
		"the usual name":   {files: []string{"AGENTS.md"}, hidden: "/AGENTS.md"},
		"an override":      {files: []string{"AGENTS.md", "AGENTS.override.md"}, hidden: "/AGENTS.override.md"},
		"a folder for one": {files: []string{"AGENTS.md", "AGENTS.override.md/keep"}, hidden: "/AGENTS.md"},
		"another name":     {files: []string{"B.md"}, config: fallback, hidden: "/B.md"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.host = must(host.Named("codex"))
			r.install(Installation{Sandbox: new(true)})
			r.put(c.files...)
			r.putText(".codex/config.toml", c.config)
			next := chat{r, "next"}
			for _, told := range []string{
				next.send("SessionStart", object{"source": "startup"}),
				next.send("UserPromptSubmit", object{"prompt": "help", "agent_id": "sub"}),
			} {
				if strings.Contains(told, "load "+r.work+c.hidden) != (c.hidden != "") {
					t.Errorf("the model was told %s", told)
				}
			}
			r.expect(next.send("UserPromptSubmit", object{"prompt": "go on"}), "")
		})
	}
}

func TestALinkAmongInstructionsBringsTheLabelOfItsTarget(t *testing.T) {
	for link, target := range map[string]string{
		".claude/skills/tidy": "kit/tidy", ".claude/skills/tidy/SKILL.md": "kit/tidy/SKILL.md",
		".claude/agents/tidy.md": "kit/tidy/SKILL.md",
	} {
		r := newRig(t)
		link = filepath.Join(r.work, link)
		r.put("kit/tidy/SKILL.md", filepath.Dir(link)+"/keep")
		r.check(os.Symlink(r.work+"/"+target, link))
		r.tainted().write("kit/other.md")
		r.expect(r.chat().post(), "")
		r.tainted().write("kit/tidy/SKILL.md")
		r.expect(r.chat().post(), "by way of the files")
	}
}

func TestASecretBesideASkillIsNotLoadedWithIt(t *testing.T) {
	r := newRig(t)
	r.put(".claude/skills/tidy/SKILL.md", ".claude/skills/tidy/.env.test", "kit/.env", "src/.claude/skills/a/.env")
	r.check(os.Symlink("../../kit", r.work+"/.claude/skills/linked"))
	r.expect(r.afterReading("src/old.txt"), "")

	c := r.chat()
	c.send("UserPromptSubmit", object{"prompt": "read @.claude/skills"})
	r.expect(c.post(), "a secret")
	c.write(".claude/skills/tidy/SKILL.md")
	r.expect(r.chat().post(), "a secret")
}

func TestTheDoctorNamesALinkedSecretThatCodexCannotHide(t *testing.T) {
	const deny = "[permissions.labelseal.filesystem.\":workspace_roots\"]\n\"config\" = \"deny\""
	for name, c := range map[string]struct {
		host, target, config, want string
	}{
		"a plain name":       {"codex", "config/dev", "", "a secret"},
		"another project's":  {"codex", "../other/.env", "", ""},
		"a secret's name":    {"codex", "config/.env.local", "", ""},
		"one at home":        {"codex", "../home/.ssh/env", "", ""},
		"one that is denied": {"codex", "config/dev", deny, ""},
		"no sandbox":         {"codex", "config/dev", `sandbox_mode = "danger-full-access"`, ""},
		"Claude Code":        {"claude", "config/dev", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.host = must(host.Named(c.host))
			r.install(Installation{Sandbox: new(true)})
			r.put(c.target)
			r.putText(".codex/config.toml", c.config)
			r.check(os.Symlink(c.target, r.work+"/.env"))
			report := fmt.Sprint(Examine(t.Context(), r.host, r.site, r.work))
			if strings.Contains(report, "they can read "+r.work+"/.env") != (c.want != "") {
				t.Errorf("the doctor said %s", report)
			}
		})
	}
}

func TestOnlyAFolderOfSkillsHasItsSecretsSpared(t *testing.T) {
	for path, target := range map[string]string{".claude/skills/a.md": "../../.env", ".claude/rules/.env": ""} {
		r := newRig(t)
		r.install(Installation{Sandbox: new(false)})
		r.put(".env", filepath.Dir(path)+"/keep")
		if target == "" {
			r.put(path)
		} else {
			r.check(os.Symlink(target, r.work+"/"+path))
		}
		r.expect(r.chat().fetch(), "a secret")
	}
}

func TestANoteForTheModelHidesNoFailure(t *testing.T) {
	r := newRig(t)
	r.host = must(host.Named("codex"))
	r.install(Installation{Sandbox: new(true)})
	r.put("AGENTS.md")
	c := &conversation{Guard: r.guard(), host: r.host, event: &host.Event{Workspace: r.work}}
	if output, err := c.introduce(t.Context(), os.ErrClosed); output != nil || !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %s, %v", output, err)
	}
}
