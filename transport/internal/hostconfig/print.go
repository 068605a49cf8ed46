package hostconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// A gatewayEntry has the members of every host's form.
type gatewayEntry struct {
	Type string `json:"type,omitzero" toml:"-"`
	// Command is a string, or for OpenCode the whole line.
	Command     any               `json:"command" toml:"command"`
	Args        []string          `json:"args,omitzero" toml:"args"`
	Env         map[string]string `json:"env,omitempty" toml:"-"`
	Environment map[string]string `json:"environment,omitempty" toml:"-"`
	Timeout     int64             `json:"timeout,omitzero" toml:"-"`

	EnvVars     []string `json:"-" toml:"env_vars,omitempty"`
	ToolTimeout int64    `json:"-" toml:"tool_timeout_sec,omitempty"`
	Approval    string   `json:"-" toml:"default_tools_approval_mode,omitempty"`
}

// Variables lists those that the gateway needs from its host.
func (f *File) Variables() []string { return slices.Sorted(maps.Keys(f.variables)) }

// Entry returns the settings that make a host run command as the gateway. It
// refers to variables, and holds none of their values. An empty hostName means
// the host whose file this is.
func (f *File) Entry(hostName string, command []string) (string, error) {
	h := cmp.Or(f.host, anyHost)
	if hostName != "" {
		var err error
		if h, err = hostNamed(hostName); err != nil {
			return "", err
		}
	}
	e := f.gatewayEntry(h, command)
	settings := map[string]any{h.ServerTable: map[string]gatewayEntry{GatewayName: e}}
	if h == openCode && f.asks {
		settings["permission"] = map[string]string{GatewayName + "_*": "ask"}
	}
	if h == f.host {
		for _, name := range slices.Backward(f.section) {
			settings = map[string]any{name: settings}
		}
	}
	if h == codex {
		// The table's header alone, since the user's file may have [mcp_servers] already.
		text, err := toml.Marshal(e)
		return fmt.Sprintf("[%s.%s]\n%s", h.ServerTable, GatewayName, strings.TrimSpace(string(text))), err
	}
	text, err := json.Marshal(settings,
		json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return string(text), err
}

func (f *File) gatewayEntry(h *host, command []string) gatewayEntry {
	e := gatewayEntry{Command: command[0], Args: command[1:], Env: map[string]string{}, EnvVars: f.Variables()}
	for name, reference := range f.variables {
		if reference == "" || h.syntax != editor {
			reference = fmt.Sprintf(h.reference, name)
		}
		e.Env[name] = reference
	}
	// The host must wait as long as the slowest server may take. A short limit is the gateway's to apply.
	var longest time.Duration
	for _, server := range f.Servers {
		longest = max(longest, server.Timeout)
	}
	if longest > time.Minute {
		longest = max(longest, mcpclient.DefaultTimeout)
		if e.ToolTimeout = int64(longest / time.Second); h.timeoutUnit != 0 {
			e.Timeout = int64(longest / h.timeoutUnit)
		}
	}
	if f.asks {
		e.Approval = "prompt"
	}
	switch h {
	case vsCode, claudeCode, cursor:
		e.Type = "stdio"
	case openCode:
		e.Type, e.Command, e.Args, e.Environment, e.Env = "local", command, nil, e.Env, nil
	}
	return e
}
