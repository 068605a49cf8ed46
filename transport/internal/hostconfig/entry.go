package hostconfig

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// An entry reads one server. It takes every host's spelling of a setting, since
// people copy entries from one host to another.
type entry struct {
	*object
	file *reader
	// given is the server's name in the file.
	given  string
	server Server
}

func newEntry(r *reader, name string, m *member) *entry {
	e := &entry{object: newObject("", m.value, new(error)), file: r, given: m.name}
	e.server.Name = name
	return e
}

// isOff reads the switch of a server or of a tool.
func isOff(settings *object) bool {
	enabled := get[*bool](settings, "enabled")
	return get[bool](settings, "disabled") || enabled != nil && !*enabled
}

// off reports whether the user has turned the server off, and applies the limits on its tools.
func (e *entry) off() bool {
	if isOff(e.object) {
		return true
	}
	for _, l := range e.file.limits {
		if l.stops != nil && l.stops(e.given) {
			e.file.note("The server %s stays off, because of %s.", names.Quote(e.given), l.setting)
			return true
		}
		if l.hides != nil {
			e.server.hides = append(e.server.hides, func(tool string) bool { return l.hides(e.given, tool) })
		}
	}
	return false
}

func (e *entry) read() {
	e.refuseUnsupported()
	command, address := e.commandLine(), strings.TrimSpace(get[string](e.object, "url", "httpUrl", "serverUrl"))
	switch {
	case command == nil && address == "" && e.file.host == zed:
		e.fail(`only Zed can start an extension's server; give it a "command"`)
	case (command == nil) == (address == ""):
		e.fail(`give either "command" or "url"`)
	case command != nil:
		e.readCommand(command)
	default:
		e.readURL(address)
	}
	if e.server.Name == GatewayName || startsGatewayOn(e.server.Command.Args, e.file.path) {
		*e.err = nil
		e.fail("it is the gateway itself, or has the name that the gateway keeps; " +
			"keep the servers in one file, and the gateway's entry in the host's")
	}
	e.readToolChoice()
	e.readTimeouts()
	e.readRoots()
	e.readOAuth()
	e.server.PinAfter = get[[]Call](e.object, "pinAfter")
	for _, m := range e.members {
		if !m.read && *e.err == nil && !slices.Contains(forHostsOnly, fold(m.name)) {
			e.file.note("The gateway does not use %s in the server %s.", names.Quote(m.name), e.server.Name)
		}
	}
}

// forHostsOnly lists the members that neither restrict a server nor feed it, as [fold] gives them.
var forHostsOnly = strings.Fields(`name description version gallery icon source settings dev sandbox trust autoapprove
	alwaysallow alwaysload required supportsparalleltoolcalls`)

const (
	noGoogle = `the gateway does not use Google's credentials; give it "oauth" or "headers"`
	noHelper = `the gateway runs no program to make headers; give them under "headers"`
	noRemote = "the gateway starts servers only on its own machine"
)

// unsupported maps each setting that the gateway cannot honour to the reason.
var unsupported = map[string]string{
	"sandboxEnabled":           `the gateway has no sandbox; start the server through one in "command"`,
	"authProviderType":         noGoogle,
	"targetAudience":           noGoogle,
	"targetServiceAccount":     noGoogle,
	"headersHelper":            noHelper,
	"http_headers_helper":      noHelper,
	"remote":                   noRemote,
	"experimental_environment": noRemote,
	"environment_id":           noRemote,
	"tcp":                      "the gateway speaks only stdio and streamable HTTP",
}

func (e *entry) refuseUnsupported() {
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		if m := e.find(name); m != nil && !turnsNothingOn(m.value) {
			e.fail(fmt.Sprintf("it sets %s: %s", e.describe(m.name), unsupported[name]))
		}
	}
	switch transport := get[string](e.object, "type", "transport", "transportType"); fold(transport) {
	case "sse":
		e.fail(string(mcpclient.OldTransport))
	case "ws", "websocket", "sdk":
		e.fail(fmt.Sprintf("its type is %s, but %s", names.Quote(transport), unsupported["tcp"]))
	}
}

func turnsNothingOn(value jsontext.Value) bool {
	return slices.Contains([]string{"false", `""`, `"local"`, `"dynamic_discovery"`, "[]", "{}"}, string(value)) ||
		value.Kind() == '{' && newObject("", value, new(error)).kind("enabled") == 'f'
}

// commandLine returns the program and its arguments, or nil.
func (e *entry) commandLine() []word {
	args := get[[]word](e.object, "args")
	if e.kind("command") == '[' { // OpenCode
		if line := get[[]word](e.object, "command"); len(line) != 0 {
			return append(line, args...)
		}
		return nil
	}
	if e.kind("command") == '{' { // Zed's older form
		inner := e.child("command")
		path := get[word](inner, "path")
		e.members = append(e.members, inner.members...)
		return slices.Concat([]word{path}, get[[]word](inner, "args"), args)
	}
	program := strings.TrimSpace(get[string](e.object, "command"))
	if program == "" {
		return nil
	}
	// Cursor takes a whole line. Only a plain one is split, since a path may have spaces.
	parts := strings.Fields(program)
	if len(args) != 0 || strings.ContainsAny(parts[0], `/\${`) || strings.ContainsAny(program, `"'`) {
		parts = []string{program}
	}
	var line []word
	for _, part := range parts {
		line = append(line, word(part))
	}
	return append(line, args...)
}

func (e *entry) readCommand(line []word) {
	command := mcpclient.Command{Env: e.environment(), Dir: e.file.project}
	for i, arg := range line {
		text := e.expandArgument(string(arg))
		if i == 0 || e.file.host == vsCode {
			text = e.file.expandHome(text)
		}
		command.Args = append(command.Args, text)
	}
	if dir := get[string](e.object, "cwd"); dir != "" {
		command.Dir = e.expandPath(dir)
	}
	e.server.Command = command
}

func (e *entry) readURL(address string) {
	e.server.URL, e.server.Header = e.expand(address), http.Header{}
	parsed, err := url.Parse(e.server.URL)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		e.fail(`"url" is not an http or https URL`)
	}
	set := func(name, value string) {
		if !names.IsText(name + strings.ReplaceAll(value, "\t", "")) {
			e.fail(fmt.Sprintf("the header %s has a line break or another control character", names.Quote(name)))
		}
		e.server.Header.Set(strings.TrimSpace(name), value)
	}
	headers := get[map[string]word](e.object, "headers", "http_headers")
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		set(name, e.expandValue(name, string(headers[name])))
	}
	for name, variable := range get[map[string]string](e.object, "env_http_headers") {
		if value, _ := e.file.need(variable, ""); value != "" {
			set(name, value)
		}
	}
	if variable := get[string](e.object, "bearer_token_env_var"); variable != "" {
		set("Authorization", "Bearer "+e.require(variable, variable))
	}
}

func (e *entry) readToolChoice() {
	for _, name := range []string{"disabledTools", "excludeTools"} {
		if off := get[[]string](e.object, name); off != nil {
			e.server.hides = append(e.server.hides, func(tool string) bool { return names.MatchAny(off, tool) })
		}
	}
	lists := []string{"includeTools", "enabledTools", "allowedTools"}
	if e.kind("tools") == '[' {
		lists = append(lists, "tools")
	}
	for _, name := range lists {
		only := get[[]string](e.object, name)
		for i := range only {
			only[i], _, _ = strings.Cut(only[i], "(") // Gemini CLI takes "tool(...)" as the tool
		}
		if only != nil {
			e.server.hides = append(e.server.hides, func(tool string) bool { return !names.MatchAny(only, tool) })
		}
	}
	modes := []string{get[string](e.object, "default_tools_approval_mode")}
	if e.kind("tools") == '{' {
		tools := e.child("tools")
		for _, m := range tools.members {
			modes = append(modes, get[string](tools.open(m), "approval_mode"))
			if isOff(tools.open(m)) {
				e.server.hides = append(e.server.hides, func(tool string) bool { return tool == m.name })
			}
		}
	}
	if slices.ContainsFunc(modes, func(mode string) bool { return mode != "" && mode != "auto" && mode != "approve" }) {
		e.file.asks = true
	}
}

func (e *entry) readTimeouts() {
	duration := func(name string, unit time.Duration) time.Duration {
		const year = 365 * 24 * time.Hour
		count, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(string(get[word](e.object, name))), "0"), 64)
		if err != nil || count < 0 || math.IsNaN(count) {
			e.fail(e.describe(name) + " is not a number, or is below zero")
		}
		return time.Duration(min(count*float64(unit), float64(year)))
	}
	s := &e.server
	s.Timeout = cmp.Or(duration("tool_timeout_sec", time.Second), duration("request_timeout_ms", time.Millisecond))
	s.StartTimeout = cmp.Or(duration("startup_timeout_sec", time.Second),
		duration("startup_timeout_ms", time.Millisecond))
	switch unit := e.file.host.timeoutUnit; {
	case e.find("timeout") == nil:
	case unit == 0:
		e.file.note(`The gateway does not use "timeout" in the server %s, since hosts differ on its unit. `+
			`Write "tool_timeout_sec".`, s.Name)
	case e.file.host == openCode && duration("timeout", unit) < mcpclient.DefaultTimeout:
		s.StartTimeout = duration("timeout", unit) // OpenCode documents it for the first listing
	default:
		s.Timeout = cmp.Or(s.Timeout, duration("timeout", unit))
	}
}

// readRoots takes a list of folders, or whether to pass on the host's.
func (e *entry) readRoots() {
	if e.find("roots") == nil {
		return
	}
	roots := &e.server.Roots
	if e.kind("roots") != '[' {
		if roots.FromHost = get[bool](e.object, "roots"); !roots.FromHost {
			roots.Folders = []string{}
		}
		return
	}
	roots.Folders = []string{}
	for _, folder := range get[[]string](e.object, "roots") {
		roots.Folders = append(roots.Folders, e.expandPath(folder))
	}
}
