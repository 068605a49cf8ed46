// Package hostfacts says what each host is called, where it keeps its files,
// and how it names a server's tools. A host is a program that runs a model and
// its tools, such as a coding agent or an editor.
//
// A fact that both the hooks and the gateway need belongs here, so that they cannot disagree.
package hostfacts

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"
)

// A Host holds the facts about one host. A field is empty if the host has no
// such thing, or if nothing of ours needs it.
type Host struct {
	// Name is what --host takes, and Title is what people call the host.
	Name, Title string

	// FolderName is the name of its folder of settings, both in the home folder and in a project.
	FolderName string
	// FolderVariable moves the user's folder. It names the folder itself or,
	// if VariableIsHome, the one that holds it.
	FolderVariable string
	VariableIsHome bool
	// SettingsName, HooksName and TranscriptsName lie in that folder. They hold
	// the host's settings, its hooks, and its past conversations.
	SettingsName, HooksName, TranscriptsName string

	// WorkspaceVariable and ProcessVariable are set for the programs that the
	// host starts. They name its workspace and its own process.
	WorkspaceVariable, ProcessVariable string

	// ServerTable is the member of its settings that lists MCP servers.
	ServerTable string
	// ServerFiles lists the files that may hold that table.
	ServerFiles []ServerFile
	// toolPrefix and toolSeparator come before and after a server's name, in its name for a tool.
	toolPrefix, toolSeparator string
	// callIDKey is the member of a request's _meta that holds the id which hooks see for the same call.
	callIDKey string
}

// A ServerFile describes the path of a file that lists MCP servers.
type ServerFile struct {
	// Folder is the name of the folder that holds it, or empty for any. Stem is its name without the extension.
	Folder, Stem string
	// Project leads from that folder to the project that the file is for. It is empty if the file is the user's own.
	Project string
}

// The hosts.
var (
	Claude = &Host{
		Name: "claude", Title: "Claude Code",
		FolderName: ".claude", FolderVariable: "CLAUDE_CONFIG_DIR",
		SettingsName: "settings.json", HooksName: "settings.json", TranscriptsName: "projects",
		WorkspaceVariable: "CLAUDE_PROJECT_DIR", ProcessVariable: "CLAUDE_PID",
		ServerTable: "mcpServers", ServerFiles: []ServerFile{{"", ".mcp", "."}, {"", ".claude", ""}},
		toolPrefix: "mcp__", toolSeparator: "__", callIDKey: "claudecode/toolUseId",
	}
	ClaudeDesktop = &Host{
		Name: "claude-desktop", Title: "Claude Desktop",
		ServerTable: "mcpServers", ServerFiles: []ServerFile{{"", "claude_desktop_config", ""}},
	}
	Codex = &Host{
		Name: "codex", Title: "Codex",
		FolderName: ".codex", FolderVariable: "CODEX_HOME",
		SettingsName: "config.toml", HooksName: "hooks.json", TranscriptsName: "sessions",
		ServerTable: "mcp_servers", ServerFiles: []ServerFile{{".codex", "config", ".."}},
		toolPrefix: "mcp__", toolSeparator: "__", callIDKey: "callId",
	}
	Cursor = &Host{
		Name: "cursor", Title: "Cursor",
		ServerTable: "mcpServers", ServerFiles: []ServerFile{{".cursor", "mcp", ".."}},
	}
	Gemini = &Host{
		Name: "gemini", Title: "Gemini CLI",
		FolderName: ".gemini", FolderVariable: "GEMINI_CLI_HOME", VariableIsHome: true,
		SettingsName: "settings.json", HooksName: "settings.json", TranscriptsName: "tmp",
		WorkspaceVariable: "GEMINI_PROJECT_DIR",
		ServerTable:       "mcpServers", ServerFiles: []ServerFile{{".gemini", "settings", ".."}},
		toolPrefix: "mcp_", toolSeparator: "_",
	}
	OpenCode = &Host{
		Name: "opencode", Title: "OpenCode",
		ServerTable: "mcp",
		ServerFiles: []ServerFile{
			{"opencode", "opencode", ""}, {".opencode", "opencode", ".."}, {"", "opencode", "."},
		},
		toolSeparator: "_",
	}
	VSCode = &Host{
		Name: "vscode", Title: "VS Code",
		ServerTable: "servers",
		ServerFiles: []ServerFile{
			{".vscode", "mcp", ".."}, {".vscode", "settings", ".."}, {".devcontainer", "devcontainer", ".."},
			{"user", "mcp", ""}, {"user", "settings", ""},
		},
	}
	Windsurf = &Host{
		Name: "windsurf", Title: "Windsurf",
		ServerTable: "mcpServers", ServerFiles: []ServerFile{{"", "mcp_config", ""}},
	}
	Zed = &Host{
		Name: "zed", Title: "Zed",
		FolderName: ".zed", SettingsName: "settings.json",
		ServerTable: "context_servers", ServerFiles: []ServerFile{{".zed", "settings", ".."}, {"zed", "settings", ""}},
		toolPrefix: "mcp:", toolSeparator: ":",
	}
)

// All lists every host, and WithHooks those whose hooks we can answer.
var (
	All       = []*Host{Claude, ClaudeDesktop, Codex, Cursor, Gemini, OpenCode, VSCode, Windsurf, Zed}
	WithHooks = []*Host{Claude, Codex, Gemini}
)

// ClaudeLocalSettings holds a user's own settings for one project. The path is relative to the project.
const ClaudeLocalSettings = ".claude/settings.local.json"

// IsNamed reports whether a name that a user typed is this host's.
func (h *Host) IsNamed(typed string) bool { return strings.EqualFold(strings.TrimSpace(typed), h.Name) }

// Choices lists the names of two or more hosts for a message, as "a, b or c".
func Choices(hosts []*Host) string {
	var names []string
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// UserFolder returns the folder of the user's own settings. Moved is the value of FolderVariable.
func (h *Host) UserFolder(home, moved string) string {
	if moved != "" && !h.VariableIsHome {
		return moved
	}
	return filepath.Join(cmp.Or(moved, home), h.FolderName)
}

// ProjectSettings returns the path of a project's settings, relative to the project.
func (h *Host) ProjectSettings() string { return path.Join(h.FolderName, h.SettingsName) }
