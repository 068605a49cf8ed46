package host

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/lazy"
)

var codex = &Host{
	Host: hostfacts.Codex,
	Limits: []string{
		`its web search has no hook, so a query is never stopped; set web_search = "disabled" to rule that out`,
		"text that it types into a command that is already running is not checked",
	},
	Servers: "No command can start a server or reach one, not even on localhost.",
	WayOut:  "ask the user to run it",

	instructions: []string{"AGENTS.md", "AGENTS.override.md", ".codex/skills", ".agents/skills"},
	events: []hookEvent{
		{"SessionStart", Start}, {"UserPromptSubmit", Prompt}, {"PreToolUse", BeforeTool}, {"PostToolUse", AfterTool},
	},
	tools: withTasks(map[string]builtin{
		"Bash":        {action: Shell, argument: "command"},
		"apply_patch": {action: Write, argument: "command"},
		"view_image":  {action: Read, argument: "path"},
	}, "update_plan", "request_user_input", "tool_search", "list_agent_models",
		"spawn_agent", "send_input", "wait_agent", "resume_agent", "close_agent",
		// Its hooks join a tool's namespace and name with nothing between.
		"clocksleep", "clockcurr_time",
		"collaborationspawn_agent", "collaborationwait_agent", "collaborationlist_agents",
		"collaborationsend_message", "collaborationfollowup_task", "collaborationinterrupt_agent",
		"request_user_input_async", "send_message_to_user_async"),
	handler: func(command string) handler {
		return handler{Type: "command", Command: command, Timeout: timeoutSeconds}
	},
	dialect: dialect{check: checkCodexHooks},
	shell:   func(site Site) string { return cmp.Or(site.Getenv("SHELL"), "/bin/sh") },
	ending:  codexEnding, userCommand: `"text":"<user_shell_command>`, records: []string{"archived_sessions"},
	hostedSearch: true, inherited: codexCarriedPlan, extras: codexExtras, overlooked: codexOverlooked,

	serverTool: prefixedServerTool, answer: permissionAnswer, refine: refineCodex, obstacles: codexObstacles,
	configured: codexConfigured, running: codexRunning, tighten: tightenCodex, overrides: codexOverrides,
	prepare: prepareCodex, hidesVariable: codexHidesVariable,
}

func refineCodex(event *Event) error {
	call := &event.Call
	if event.payload.Remote {
		call.Action, call.Paths = Unknown, nil
	} else if call.Name == "apply_patch" {
		if call.Paths = patchPaths(call.text("command")); call.Paths == nil {
			return errors.New("the patch names no file")
		}
	}
	return nil
}

// patchPaths is as lenient as Codex, which trims the line of a header. So it
// may take a line of context for one, which only adds a path.
func patchPaths(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		for _, header := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if path, found := strings.CutPrefix(strings.TrimSpace(line), header); found {
				paths = append(paths, strings.TrimPrefix(path, " "))
			}
		}
	}
	return paths
}

type codexConfig struct {
	SandboxMode string                      `toml:"sandbox_mode"`
	Profile     string                      `toml:"default_permissions"`
	Permissions map[string]codexPermissions `toml:"permissions"`
	// Approvals is a name or a table.
	Approvals any `toml:"approval_policy"`
	Projects  map[string]struct {
		Trust string `toml:"trust_level"`
	} `toml:"projects"`
	Variables struct {
		Inherit string   `toml:"inherit"`
		Exclude []string `toml:"exclude"`
	} `toml:"shell_environment_policy"`
	Features struct {
		Hooks *bool `toml:"hooks"`
	} `toml:"features"`
	Hooks struct {
		State map[string]struct {
			Enabled *bool  `toml:"enabled"`
			Trusted string `toml:"trusted_hash"`
		} `toml:"state"`
	} `toml:"hooks"`
}

type codexPermissions struct {
	Extends string `toml:"extends"`
	// A value is an access, or a table of them for the paths below.
	Filesystem map[string]any `toml:"filesystem"`
	Network    struct {
		Enabled *bool `toml:"enabled"`
	} `toml:"network"`
}

func codexConfigFile(h *Host, site Site) string { return filepath.Join(h.Folder(site), h.SettingsName) }

func codexSystemFile(site Site) string { return filepath.Join(site.Root, "etc/codex/config.toml") }

// codexFiles lists the user's settings, and then those of each folder from the repository's top down.
func codexFiles(h *Host, site Site, workspace string) []string {
	files := []string{codexConfigFile(h, site)}
	for _, folder := range append(foldersAbove(site, workspace), workspace) {
		files = append(files, filepath.Join(folder, h.ProjectSettings()))
	}
	return files
}

func readCodexConfig(h *Host, site Site, workspace string) (config codexConfig, err error) {
	for _, file := range codexFiles(h, site, workspace) {
		if err := readTOML(file, &config); err != nil {
			return config, err
		}
	}
	return config, nil
}

// readTOML lays a file's settings over those already in the target.
func readTOML[T any](file string, target *T) error {
	text, err := readSettings(file)
	if err != nil {
		return err
	}
	if err := toml.Unmarshal(text, target); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func codexObstacles(h *Host, site Site, workspace string) []string {
	config, err := readCodexConfig(h, site, workspace)
	if err != nil {
		return []string{err.Error()}
	}
	if config.Features.Hooks != nil && !*config.Features.Hooks {
		files := slices.DeleteFunc(codexFiles(h, site, workspace), func(file string) bool {
			text, _ := readSettings(file) // it has just been read
			return !holds(text, "features.hooks = false")
		})
		return []string{"features.hooks is false in " + strings.Join(files, " and ") + "; take that out"}
	}
	installed, _ := h.installed(site) // the caller has reported a fault in it
	var skipped []string
	for _, hook := range installed {
		key, hash := hook.codexTrust(h.HooksFile(site))
		if state := config.Hooks.State[key]; state.Trusted != hash || state.Enabled != nil && !*state.Enabled {
			skipped = append(skipped, hook.event)
		}
	}
	if skipped == nil {
		return nil
	}
	return []string{"Codex skips the hooks for " + strings.Join(skipped, ", ") +
		" until you trust and enable them: start Codex, and type /hooks"}
}

var wordStart = lazy.Regexp(`(.)([A-Z])`)

// codexTrust returns the key and the hash under which Codex records the user's trust in a hook.
func (i installedHook) codexTrust(file string) (key, hash string) {
	event := strings.ToLower(wordStart().ReplaceAllString(i.event, "${1}_$2"))
	command, _ := json.Marshal(i.Command)
	identity := fmt.Sprintf(`{"event_name":"%s","hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]}`,
		event, command, i.Timeout)
	key = fmt.Sprintf("%s:%s:%d:%d", file, event, i.group, i.index)
	return key, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}
