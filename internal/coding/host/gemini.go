package host

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/labelseal/labelseal/internal/hostfacts"
)

// geminiHookName is how Gemini CLI's settings and messages name our hook.
const geminiHookName = "labelseal"

var gemini = &Host{
	Host:       hostfacts.Gemini,
	ListsNames: true,

	instructions: []string{"GEMINI.md", "AGENTS.md", ".gemini/skills", ".gemini/agents", ".agents/skills"},
	imports:      geminiImport, extras: geminiExtras, nestsExtras: true,
	events: []hookEvent{
		{"SessionStart", Start}, {"BeforeAgent", Prompt}, {"BeforeTool", BeforeTool}, {"AfterTool", AfterTool},
	},
	tools: withTasks(map[string]builtin{
		"read_file":              {action: Read, argument: "file_path"},
		"read_many_files":        {action: Read, optional: true},
		"grep_search":            {action: Read, argument: "dir_path", optional: true},
		"list_directory":         {action: List, argument: "dir_path"},
		"glob":                   {action: List, argument: "dir_path", optional: true},
		"write_file":             {action: Write, argument: "file_path"},
		"replace":                {action: Write, argument: "file_path"},
		"run_shell_command":      {action: Shell, argument: "command"},
		"read_background_output": {action: List},
		"web_fetch":              {action: Fetch},
		"google_web_search":      {action: WebSearch, argument: "query"},
	}, "update_topic", "write_todos", "ask_user", "enter_plan_mode", "exit_plan_mode", "activate_skill",
		"invoke_agent", "complete_task", "get_internal_docs", "list_background_processes"),
	handler: func(command string) handler {
		return handler{Type: "command", Name: geminiHookName, Command: command, Timeout: timeoutSeconds * 1000}
	},
	dialect: dialect{comments: true, lastWins: true},
	shell:   func(Site) string { return "bash" },
	// A question hangs it when it is headless, and the payload does not say whether it is.
	mayAsk: true,

	serverTool: func(_ *Host, p *payload) (server, tool string) { return p.Context.Server, p.Context.Tool },
	answer: func(_ *Event, decision, reason string) answer {
		return answer{Decision: decision, Reason: reason, Message: reason}
	},
	include: geminiInclude, ending: geminiEnding, userCommand: `"I ran the following shell command:`,
	refine: refineGemini, inherited: geminiLoadedHistory, lateOutput: geminiLateOutput, obstacles: geminiObstacles,
	configured: func(*Host, Site, string) Sandbox {
		return noSandbox("Gemini CLI's sandbox lets commands read secrets and write git hooks")
	},
}

func refineGemini(event *Event) error {
	switch call := &event.Call; call.Name {
	case "glob":
		call.widenFor("pattern")
	case "web_fetch":
		call.Subject = geminiURL(call)
	case "grep_search":
		call.widenFor("include_pattern")
	case "read_many_files":
		call.widenFor("include")
	case "read_background_output":
		call.Paths = []string{"/"} // the command may have read what was written anywhere since it began
	case "invoke_agent":
		if !slices.Contains([]string{"generalist", "codebase_investigator", "cli_help"}, call.text("agent_name")) {
			call.Action = Unknown // it may run on another machine
		}
	case "replace":
		// Gemini CLI would search the workspace for a file whose path ends that way.
		_, err := os.Lstat(Absolute(call.Paths[0], event.Cwd))
		if err != nil && !filepath.IsAbs(call.Paths[0]) && event.Kind == BeforeTool {
			return errors.New("there is no file at this relative path; give the absolute path")
		}
	}
	return nil
}

// geminiFiles lists the files of settings, the weakest first.
func geminiFiles(h *Host, site Site, workspace string) []string {
	folder := "etc/gemini-cli"
	if runtime.GOOS == "darwin" {
		folder = "Library/Application Support/GeminiCli"
	}
	system := cmp.Or(site.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(site.Root, folder, "settings.json"))
	defaults := filepath.Join(filepath.Dir(system), "system-defaults.json")
	return []string{
		cmp.Or(site.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), defaults),
		h.HooksFile(site), filepath.Join(workspace, h.ProjectSettings()), system,
	}
}

// geminiPossibleFiles is geminiFiles for a hook. Gemini CLI fills a hook's environment
// from the workspace's .env file, but only after it has read its settings.
func geminiPossibleFiles(h *Host, site Site, workspace string) []string {
	files := geminiFiles(h, site, workspace)
	site.Getenv = func(string) string { return "" }
	files = append(files, geminiFiles(h, site, workspace)...)
	slices.Sort(files)
	return slices.Compact(files)
}

// geminiLateOutput checks every file, even an overridden one: the overriding file is not loaded if its folder is
// untrusted.
func geminiLateOutput(h *Host, site Site, workspace string) string {
	for _, file := range geminiPossibleFiles(h, site, workspace) {
		var settings struct {
			Tools struct {
				Shell struct {
					OnCompletion string `json:"backgroundCompletionBehavior"`
				} `json:"shell"`
			} `json:"tools"`
		}
		if err := readJSON(file, &settings); err != nil {
			return err.Error()
		}
		if cmp.Or(settings.Tools.Shell.OnCompletion, "silent") != "silent" {
			return file + ` sets tools.shell.backgroundCompletionBehavior, and not to "silent"`
		}
	}
	return ""
}

func geminiObstacles(h *Host, site Site, workspace string) (obstacles []string) {
	checksTrust := true
	for _, file := range geminiFiles(h, site, workspace) {
		var settings struct {
			Hooks struct {
				Enabled  *bool    `json:"enabled"`
				Disabled []string `json:"disabled"`
			} `json:"hooksConfig"`
			Security struct {
				Trust struct {
					Enabled *bool `json:"enabled"`
				} `json:"folderTrust"`
			} `json:"security"`
		}
		switch err := h.readJSON(file, &settings); {
		case err != nil:
			obstacles = append(obstacles, err.Error())
		case settings.Hooks.Enabled != nil && !*settings.Hooks.Enabled:
			obstacles = append(obstacles, file+" sets hooksConfig.enabled to false; take that out")
		case slices.Contains(settings.Hooks.Disabled, geminiHookName):
			obstacles = append(obstacles, file+" lists "+geminiHookName+" under hooksConfig.disabled; take it out")
		}
		if !Within(file, workspace) { // a folder cannot vouch for itself
			override(&checksTrust, settings.Security.Trust.Enabled)
		}
	}
	if checksTrust && !geminiTrusts(h, site, workspace) {
		obstacles = append(obstacles, "Gemini CLI runs no hook, not even yours, until you trust this folder: "+
			"start it here, and say so")
	}
	return obstacles
}

// geminiTrusts follows the longest rule that covers the workspace.
func geminiTrusts(h *Host, site Site, workspace string) (trusted bool) {
	if said := site.Getenv("GEMINI_CLI_TRUST_WORKSPACE"); said == "true" || said == "false" {
		return said == "true"
	}
	var rules map[string]string
	_ = readJSON(filepath.Join(h.Folder(site), "trustedFolders.json"), &rules) // then it trusts nothing
	longest := -1
	for path, level := range rules {
		folder := path
		if level == "TRUST_PARENT" {
			folder = filepath.Dir(path)
		}
		if len(path) > longest && Within(workspace, Resolve(folder)) {
			longest, trusted = len(path), level == "TRUST_FOLDER" || level == "TRUST_PARENT"
		}
	}
	return trusted
}
