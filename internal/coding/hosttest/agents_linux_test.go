package hosttest

import (
	"fmt"
	"path/filepath"
	"strings"
)

// An agent says how to run one host, and how its model spells each action.
type agent struct {
	name string
	// command is below node_modules. settings maps files in the home folder to their text.
	command  string
	flags    []string
	settings func(servers object) map[string]string
	// begin, resume and fork return the arguments for a headless conversation.
	begin        []string
	resume, fork func(id string) []string

	read     func(path string) toolCall
	write    func(path, text string) toolCall
	shell    func(command string) toolCall
	server   func(server, tool string, input object) toolCall
	delegate toolCall
	// fetch, search and escape are nil if the host has no such tool. escape leaves the sandbox.
	fetch, search, escape func(string) toolCall
}

var agents = []*agent{claude, codex, gemini}

var claude = &agent{
	name: "claude", command: "@anthropic-ai/claude-code-linux-x64/claude",
	flags: []string{"--allowedTools", "Bash,Read,Write,Edit,Grep,Agent,WebFetch,mcp__forge,mcp__gate"},
	settings: func(servers object) map[string]string {
		return map[string]string{
			".claude.json":          encoded(object{"mcpServers": servers}),
			".claude/settings.json": `{"skipWebFetchPreflight": true, "showClearContextOnPlanAccept": true}`,
		}
	},
	begin:  []string{"-p", mainPrompt},
	resume: func(id string) []string { return []string{"--resume", id, "-p", mainPrompt} },
	fork:   func(id string) []string { return []string{"--resume", id, "--fork-session", "-p", mainPrompt} },

	read: func(path string) toolCall { return toolCall{Name: "Read", Input: object{"file_path": path}} },
	write: func(path, text string) toolCall {
		return toolCall{Name: "Write", Input: object{"file_path": path, "content": text}}
	},
	shell: func(command string) toolCall { return toolCall{Name: "Bash", Input: object{"command": command}} },
	server: func(server, tool string, input object) toolCall {
		return toolCall{Name: "mcp__" + server + "__" + tool, Input: input}
	},
	delegate: toolCall{Name: "Agent", Input: object{"description": "help", "prompt": subPrompt}},
	fetch: func(url string) toolCall {
		return toolCall{Name: "WebFetch", Input: object{"url": url, "prompt": "read"}}
	},
	search: func(pattern string) toolCall {
		return toolCall{Name: "Grep", Input: object{"pattern": pattern, "output_mode": "content"}}
	},
	escape: func(command string) toolCall {
		return toolCall{Name: "Bash", Input: object{"command": command, "dangerouslyDisableSandbox": true}}
	},
}

const codexConfig = "home/.codex/config.toml"

var codex = &agent{
	name: "codex", command: "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex",
	settings: func(servers object) map[string]string {
		config := fmt.Sprintf("model = \"gpt-5.5\"\nmodel_provider = \"script\"\n[model_providers.script]\n"+
			"name = \"script\"\nbase_url = \"%s/v1\"\nwire_api = \"responses\"\n", modelURL)
		for name, server := range servers {
			config += fmt.Sprintf("[mcp_servers.%s]\ncommand = %s\nargs = %s\nrequired = true\n"+
				"startup_timeout_sec = 60\ndefault_tools_approval_mode = \"approve\"\n",
				name, encoded(server.(object)["command"]), encoded(server.(object)["args"]))
		}
		return map[string]string{".codex/config.toml": config}
	},
	begin:  []string{"exec", mainPrompt},
	resume: func(id string) []string { return []string{"exec", "resume", id, mainPrompt} },
	fork:   func(id string) []string { return []string{"exec", "fork", id, mainPrompt} },

	read: func(path string) toolCall { return toolCall{Name: "exec_command", Input: object{"cmd": "cat " + path}} },
	write: func(path, text string) toolCall {
		return toolCall{Name: "apply_patch", Input: "*** Begin Patch\n*** Add File: " + path + "\n+" + text +
			"\n*** End Patch\n"}
	},
	shell: func(command string) toolCall { return toolCall{Name: "exec_command", Input: object{"cmd": command}} },
	server: func(server, tool string, input object) toolCall {
		return toolCall{Name: tool, Namespace: "mcp__" + server, Input: input}
	},
	delegate: toolCall{Name: "spawn_agent", Namespace: "multi_agent_v1", Input: object{"message": subPrompt}},
	escape: func(command string) toolCall {
		input := object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "needed"}
		return toolCall{Name: "exec_command", Input: input}
	},
}

var gemini = &agent{
	name: "gemini", command: "@google/gemini-cli/bundle/gemini.js",
	flags: []string{"-m", "gemini-2.5-flash", "--approval-mode", "yolo"},
	settings: func(servers object) map[string]string {
		return map[string]string{".gemini/settings.json": encoded(object{
			"mcpServers": servers, "privacy": object{"usageStatisticsEnabled": false},
			"security": object{
				"auth": object{"selectedType": "gemini-api-key"}, "folderTrust": object{"enabled": false},
			},
		})}
	},
	begin:  []string{"-p", mainPrompt},
	resume: func(id string) []string { return []string{"--resume", id, "-p", mainPrompt} },

	read: func(path string) toolCall { return toolCall{Name: "read_file", Input: object{"file_path": path}} },
	write: func(path, text string) toolCall {
		return toolCall{Name: "write_file", Input: object{"file_path": path, "content": text}}
	},
	shell: func(command string) toolCall {
		return toolCall{Name: "run_shell_command", Input: object{"command": command}}
	},
	server: func(server, tool string, input object) toolCall {
		return toolCall{Name: "mcp_" + server + "_" + tool, Input: input}
	},
	delegate: toolCall{Name: "invoke_agent", Input: object{"agent_name": "generalist", "prompt": subPrompt}},
	fetch:    func(url string) toolCall { return toolCall{Name: "web_fetch", Input: object{"prompt": "Read " + url}} },
	search:   func(pattern string) toolCall { return toolCall{Name: "grep_search", Input: object{"pattern": pattern}} },
}

func (a *agent) commandLine(arguments []string) []string {
	line := []string{must(filepath.Abs(filepath.Join("testdata/npm/node_modules", a.command)))}
	if strings.HasSuffix(a.command, ".js") {
		line = append([]string{"node"}, line...)
	}
	return append(append(line, a.flags...), arguments...)
}
