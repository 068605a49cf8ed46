package host

import (
	"path/filepath"
	"slices"

	"github.com/labelseal/labelseal/internal/hostfacts"
)

var claude = &Host{
	Host:              hostfacts.Claude,
	ListsNames:        true,
	LinuxSandboxNeeds: []string{"bwrap", "socat"},
	Servers: "On Linux, a server that one command starts cannot be reached from the next, nor from a browser, " +
		"so start it and use it in the same command.",
	WayOut: "set dangerouslyDisableSandbox, and the user may be asked",

	instructions: []string{
		"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md",
		".claude/CLAUDE.md", ".claude/rules", ".claude/skills", ".claude/commands", ".claude/agents",
		".claude/agent-memory", ".claude/agent-memory-local", ".claude/output-styles",
	},
	events: []hookEvent{
		{"SessionStart", Start}, {"UserPromptSubmit", Prompt}, {"InstructionsLoaded", Loaded},
		{"PreToolUse", BeforeTool}, {"PostToolUse", AfterTool}, {"PostToolUseFailure", AfterTool},
		{"SubagentStart", Subagent}, {"SubagentStop", Subagent},
	},
	tools: withTasks(map[string]builtin{
		"Read":         {action: Read, argument: "file_path"},
		"Grep":         {action: Read, argument: "path", optional: true},
		"Glob":         {action: List, argument: "path", optional: true},
		"TaskOutput":   {action: List},
		"Write":        {action: Write, argument: "file_path"},
		"Edit":         {action: Write, argument: "file_path"},
		"MultiEdit":    {action: Write, argument: "file_path"},
		"NotebookEdit": {action: Write, argument: "notebook_path"},
		"Bash":         {action: Shell, argument: "command"},
		"PowerShell":   {action: Shell, argument: "command"},
		"Monitor":      {action: Shell, argument: "command"},
		"WebFetch":     {action: Fetch, argument: "url"},
		"WebSearch":    {action: WebSearch, argument: "query"},
	}, "Agent", "Task", "Skill", "ToolSearch", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate",
		"TaskStop", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ReportFindings", "CronList", "CronDelete",
		"CronCreate", "ScheduleWakeup", "ListAgents", "EnterWorktree", "ExitWorktree"),
	handler: func(command string) handler {
		return handler{Type: "command", Command: command, Timeout: timeoutSeconds, OnFailure: "block"}
	},
	dialect: dialect{byteOrderMark: true, lastWins: true, check: checkClaudeSettings},
	shell:   func(Site) string { return "/bin/sh" },
	verdict: claudeVerdict, managedFile: claudeManagedFile,
	asks: true,

	serverTool: prefixedServerTool, answer: permissionAnswer, refine: refineClaude, obstacles: claudeObstacles,
	configured: claudeConfigured, running: claudeRunning, searching: claudeSearching, tighten: tightenClaude,
	prepare: prepareClaude, hidesVariable: claudeHidesVariable,
	extras: claudeExtras, include: claudeInclude, ending: claudeEnding, allowedSites: claudeAllowedSites,
	userCommand: `"content":"<bash-`, records: []string{"file-history", "tasks", "todos", "debug"},
}

func withTasks(tools map[string]builtin, tasks ...string) map[string]builtin {
	for _, name := range tasks {
		tools[name] = builtin{action: Task}
	}
	return tools
}

func refineClaude(event *Event) error {
	switch call := &event.Call; {
	case call.Name == "Glob":
		call.widenFor("pattern")
	case call.Name == "ExitPlanMode":
		call.OffersPlan = true
	case call.Name == "TaskOutput":
		call.Paths = []string{"/"} // the command may have read what was written anywhere since it began
	case call.Name == "CronCreate" || call.Name == "ScheduleWakeup":
		if call.Schedules = call.text("prompt"); call.has("durable") {
			call.Action, call.Paths = Write, []string{event.Workspace + "/.claude/scheduled_tasks.json"}
		}
	case call.Name == "Monitor" && call.has("ws"):
		call.Action = Unknown // it opens a WebSocket
	case call.Action == Task && !slices.Contains([]string{"", "worktree"}, call.text("isolation")):
		call.Action = Unknown // the agent runs on another machine
	}
	return nil
}

// claudeFiles lists the files of settings, the weakest first.
func claudeFiles(h *Host, site Site, workspace string) []string {
	files := []string{
		h.HooksFile(site),
		filepath.Join(workspace, h.ProjectSettings()), filepath.Join(workspace, hostfacts.ClaudeLocalSettings),
	}
	for _, managed := range []string{"etc/claude-code", "Library/Application Support/ClaudeCode"} {
		more, _ := filepath.Glob(filepath.Join(site.Root, managed, "managed-settings.d/*.json"))
		files = append(append(files, filepath.Join(site.Root, managed, "managed-settings.json")), more...)
	}
	return files
}

// claudeOuterFiles lists the settings that Claude Code may also read when it starts in a subfolder or a worktree.
func claudeOuterFiles(site Site, workspace string) (files []string) {
	for _, root := range otherRoots(site, workspace) {
		files = append(files, filepath.Join(root, hostfacts.ClaudeLocalSettings))
	}
	return files
}
