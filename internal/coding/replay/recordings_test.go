//go:build !race

package replay

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/coding/host"
)

// A recording is one conversation in Claude Code. It keeps no prompt, result or command.
type recording struct {
	Tracked []string `json:"tracked_env_files"`
	Calls   []struct {
		Tool string `json:"tool"`
		Path string `json:"path"`
		Cwd  string `json:"cwd"`
		Host string `json:"host"`
		recordedCommand
	} `json:"calls"`
}

// A recordedCommand is what the recordings' script guessed from a command's text.
type recordedCommand struct {
	Needs      string   `json:"needs"`
	Gh         []string `json:"gh"`
	ChangesGit bool     `json:"changes_git"`
}

// outside names the needs that no confined command can meet.
var outside = map[string]string{
	"push": pushes, "forge-write": usesForge, "forge-read": usesForge, "localhost": usesServer,
	"fetch": downloads, "install": downloads, "network": downloads,
}

// needOf counts a need as met only where a test in hosttest shows it in the real host: the cache in
// TestOrdinaryWorkSucceedsAfterATaint, and reads in TestAConfinedCommandReadsTheForge.
func needOf(c recordedCommand) need {
	n := need{outside: cmp.Or(outside[c.Needs], c.Needs), changesGit: c.ChangesGit}
	n.readsForge = c.Needs == "forge-read" && len(c.Gh) != 0 && !slices.ContainsFunc(c.Gh, isUnlisted)
	if n.readsForge || c.Needs == "cache" {
		n.outside = ""
	}
	return n
}

// isUnlisted gives a subcommand the plainest arguments, since the recordings keep none. They do not say what a
// GraphQL query asked for, and only some are allowed, so each counts as one that is not.
func isUnlisted(subcommand string) bool {
	if subcommand == "api" {
		subcommand += " repos/{owner}/{repo}/pulls"
	}
	return !isForgeRead(subcommand)
}

const recordedHome, recordedWorkspace = "/home/dev", "/home/dev/work/repo"

// load returns the conversations of one repository, the files of variables that it tracks, and its commands by id.
func load(t *testing.T, file string) (all []host.Past, tracked []string, commands map[string]recordedCommand) {
	commands = map[string]recordedCommand{}
	full := func(path string) string {
		return filepath.Clean(host.Absolute(host.Site{Home: recordedHome}.AtHome(path), recordedWorkspace))
	}
	for line := range strings.Lines(string(must(os.ReadFile(file)))) {
		var r recording
		check(t, json.Unmarshal([]byte(line), &r))
		past := host.Past{ID: fmt.Sprintf("00000000-0000-4000-8000-%012d", len(all)), Workspace: recordedWorkspace}
		for i, call := range r.Calls {
			// The host saves a long result in the conversation's own folder, whose name the recordings leave out.
			call.Path = strings.Replace(call.Path, "/ID/tool-results/", "/"+past.ID+"/tool-results/", 1)
			input := map[string]string{}
			switch call.Tool {
			case "Bash", "Monitor":
				input["command"] = "make"
			case "WebFetch":
				input["url"] = "https://" + call.Host + "/"
			case "WebSearch":
				input["query"] = "x"
			case "Grep", "Glob":
				input["pattern"], input["path"] = "x", full(cmp.Or(call.Path, call.Cwd))
			default:
				if call.Path != "" {
					input["file_path"] = full(call.Path)
				}
			}
			step := host.Step{
				ID: fmt.Sprint(past.ID, "-", i), Tool: call.Tool, Cwd: full(call.Cwd), Input: must(json.Marshal(input)),
			}
			past.Steps, commands[step.ID] = append(past.Steps, step), call.recordedCommand
		}
		all, tracked = append(all, past), append(tracked, r.Tracked...)
	}
	return all, distinct(tracked), commands
}

// replayRecordings gives each repository a machine of its own, and never clears.
func replayRecordings(t *testing.T) (report Report) {
	folder := os.Getenv("LABELSEAL_CONVERSATIONS")
	if folder == "" {
		t.Skip("LABELSEAL_CONVERSATIONS is not set; see docs/development.md")
	}
	files := must(filepath.Glob(filepath.Join(folder, "*.jsonl")))
	if files == nil {
		t.Fatalf("%s holds no recordings", folder)
	}
	parts := make([]Report, len(files))
	t.Run("repository", func(t *testing.T) {
		for i, file := range files {
			t.Run(filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				all, tracked, commands := load(t, file)
				s := must(newStage(t.Context(), must(host.Named("claude")), recordedHome, nil))
				defer s.close()
				check(t, s.furnish(t.Context(), all))
				for _, name := range append(tracked, "CLAUDE.md") {
					s.touch(s.place(recordedWorkspace + "/" + name))
					check(t, s.git(t.Context(), recordedWorkspace, "add", "--", name))
				}
				for _, past := range all {
					asked, err := s.play(t.Context(), past, func(step host.Step, _ string) need {
						return needOf(commands[step.ID])
					})
					check(t, err)
					parts[i].add(past, asked)
					for _, q := range asked {
						t.Logf("%d: %s: %s: %s", len(parts[i].Conversations), q.Kind, q.Call, q.Reason)
					}
				}
			})
		}
	})
	for _, part := range parts {
		report.Conversations = slices.Concat(report.Conversations, part.Conversations)
	}
	return report
}

// TestRecordings holds the published figures to what the hooks do. With -v it lists each prompt.
func TestRecordings(t *testing.T) {
	report := replayRecordings(t)
	s, conversations := report.summary(), len(report.Conversations)
	figure := fmt.Sprintf("%.1f times in 100 calls", s.perHundred())
	page := []string{figure, fmt.Sprintf("%d prompts in %d,%03d calls", s.questions, s.calls/1000, s.calls%1000),
		fmt.Sprintf("The median conversation has %d, and %d of the %d have none", s.median, s.silent, conversations)}
	for kind, count := range s.kinds {
		page = append(page, fmt.Sprintf("| %s | %d |", kind, count))
	}
	for file, wanted := range map[string][]string{"docs/coding-agents.md": page, "README.md": {figure}} {
		text := strings.Join(strings.Fields(string(must(os.ReadFile("../../../"+file)))), " ")
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q", file, want)
			}
		}
	}
}
