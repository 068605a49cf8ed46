package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// The parser recurses once for each level of nesting, so this also bounds its stack.
const maxConfigBytes = 128 << 10

// inherited lists all that a server gets of our environment, unless its entry
// passes more: what programs need in order to run, on Unix and on Windows.
var inherited = []string{
	"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
}

// Servers is the content of an mcp.json file. It may hold secrets, and prints
// only the servers' names.
type Servers struct {
	list    []mcpclient.Config
	choices map[string]toolChoice
}

// A toolChoice is which of a server's tools the user has left on. A nil only means all.
type toolChoice struct{ only, off []string }

// Format implements [fmt.Formatter].
func (s Servers) Format(f fmt.State, _ rune) {
	var all []string
	for _, server := range s.list {
		all = append(all, server.Name)
	}
	fmt.Fprint(f, all)
}

// LoadServers reads the mcpServers file that MCP hosts use. It may have comments
// and trailing commas. ${NAME}, ${env:NAME} and ${NAME:-default} are replaced
// from the environment.
func LoadServers(path string) (Servers, error) {
	data, err := textfile.Read(path, maxConfigBytes)
	if err != nil {
		return Servers{}, err
	}
	servers, err := parseServers(data, os.LookupEnv)
	if err != nil {
		return Servers{}, fmt.Errorf("%s: %w", path, err)
	}
	for _, server := range servers.list {
		if startsGatewayOn(server.Command.Args, path) {
			return Servers{}, fmt.Errorf("%s: server %s is the gateway itself; keep the servers in one file, and the gateway's entry in the host's", path, server.Name)
		}
	}
	return servers, nil
}

func startsGatewayOn(args []string, path string) bool {
	at := slices.Index(args, "gateway")
	config, err := os.Stat(path)
	return at > 0 && args[at-1] == "mcp" && err == nil && slices.ContainsFunc(args[at:], func(arg string) bool {
		named, err := os.Stat(strings.TrimPrefix(arg, "--config="))
		return err == nil && os.SameFile(named, config)
	})
}

// An entry leaves out the members that only hosts read, such as autoApprove.
type entry struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Cwd     string            `json:"cwd"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`

	// Each host has its own way to turn things off.
	Disabled      bool     `json:"disabled"`
	Enabled       *bool    `json:"enabled"`
	DisabledTools []string `json:"disabledTools"`
	ExcludeTools  []string `json:"excludeTools"`
	IncludeTools  []string `json:"includeTools"`
}

type lookupEnv func(name string) (string, bool)

func parseServers(data []byte, lookup lookupEnv) (Servers, error) {
	text, err := textfile.Decode(data)
	if err == nil {
		text, err = hujson.Standardize(append(text, '\n')) // a comment may end the file
	}
	if err != nil {
		// The parser quotes the literal at fault, which may be a secret.
		message, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), `: "`)
		return Servers{}, errors.New("it is not JSON: " + message)
	}
	var file struct {
		MCPServers map[string]entry `json:"mcpServers"`
		Servers    map[string]entry `json:"servers"` // as VS Code has it
	}
	if err := json.Unmarshal(text, &file, json.MatchCaseInsensitiveNames(true)); err != nil {
		return Servers{}, explainJSON(text, err)
	}
	if file.MCPServers != nil && file.Servers != nil {
		return Servers{}, errors.New(`it has both "mcpServers" and "servers"; keep one`)
	}
	if file.MCPServers == nil {
		file.MCPServers = file.Servers
	}
	servers := Servers{choices: map[string]toolChoice{}}
	for _, name := range slices.Sorted(maps.Keys(file.MCPServers)) {
		e := file.MCPServers[name]
		if e.Disabled || e.Enabled != nil && !*e.Enabled {
			continue
		}
		server, err := e.resolve(name, lookup)
		if err != nil {
			return Servers{}, fmt.Errorf("server %s: %w", names.Quote(name), err)
		}
		servers.list = append(servers.list, server)
		servers.choices[name] = toolChoice{only: e.IncludeTools, off: slices.Concat(e.DisabledTools, e.ExcludeTools)}
	}
	if len(servers.list) == 0 {
		return Servers{}, errors.New(`it lists no server under "mcpServers"`)
	}
	return servers, nil
}

// explainJSON says where a file is wrong, in its writer's terms.
func explainJSON(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: %w at %s", line(syntax.ByteOffset), syntax.Err, names.Quote(string(syntax.JSONPointer)))
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	problem := "has the wrong type"
	if errors.Is(err, json.ErrUnknownName) {
		problem = "is unknown"
	} else if semantic.GoType != nil && semantic.GoType.Name() == "string" {
		problem = "must be a string, in quotes"
	}
	return fmt.Errorf("line %d: %s %s", line(semantic.ByteOffset), names.Quote(string(semantic.JSONPointer)), problem)
}

func (e entry) resolve(name string, lookup lookupEnv) (mcpclient.Config, error) {
	server, x := mcpclient.Config{Name: name}, &expander{lookup: lookup}
	if err := mcpwire.CheckServerName(name); err != nil {
		return server, err
	}
	switch command, address := strings.TrimSpace(e.Command), strings.TrimSpace(e.URL); {
	case name == ownName:
		return server, errors.New("the gateway keeps this name for itself; keep the servers in one file, and the gateway's entry in the host's")
	case strings.EqualFold(strings.TrimSpace(e.Type), "sse"):
		return server, errors.New("the old HTTP+SSE transport is not supported; use the server's streamable HTTP endpoint")
	case (command == "") == (address == ""):
		return server, errors.New(`give either "command" or "url"`)
	case command != "":
		server.Command = e.command(command, x)
	default:
		server.URL, server.Header = x.expand(address), http.Header{}
		for _, header := range slices.Sorted(maps.Keys(e.Headers)) {
			server.Header.Set(strings.TrimSpace(header), x.expand(e.Headers[header]))
		}
		if parsed, err := url.Parse(server.URL); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return server, cmp.Or(x.err, errors.New(`"url" is not an http or https URL`))
		}
	}
	return server, x.err
}

func (e entry) command(program string, x *expander) mcpclient.Command {
	command := mcpclient.Command{Args: []string{x.expand(program)}, Dir: x.expand(e.Cwd)}
	for _, arg := range e.Args {
		command.Args = append(command.Args, x.expand(arg))
	}
	for _, variable := range inherited {
		if value, set := x.lookup(variable); set {
			command.Env = append(command.Env, variable+"="+value)
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(e.Env)) {
		command.Env = append(command.Env, variable+"="+x.expand(e.Env[variable]))
	}
	return command
}

var variablePattern = regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}|\$\{input:[^}]*\}`)

// An expander keeps the first variable that it could not replace.
type expander struct {
	lookup lookupEnv
	err    error
}

func (x *expander) expand(text string) string {
	return variablePattern.ReplaceAllStringFunc(text, func(use string) string {
		match := variablePattern.FindStringSubmatch(use)
		value, set := x.lookup(match[1])
		if fallback, given := strings.CutPrefix(match[2], ":-"); given {
			return cmp.Or(value, fallback)
		}
		if !set && x.err == nil {
			x.err = fmt.Errorf("%s is not set in the gateway's environment", names.Quote(use))
		}
		return value
	})
}
