package hostconfig

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
)

// These variables carry what only the host knows to the gateway.
const (
	workspaceVariable = "LABELSEAL_WORKSPACE"
	inputPrefix       = "LABELSEAL_INPUT_"
)

const maxSecretBytes = 1 << 20

// inherited lists all that a server gets of our environment, unless its entry
// passes more: what programs need in order to run, on Unix and on Windows.
var inherited = []string{
	"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
}

// A syntax matches a host's references to variables.
type syntax = *regexp.Regexp

const bracesPattern = `\$\{(?:env:)?\w+(?::-[^}]*)?\}|\$\{(?:input:[^}]*|/)\}`

var (
	literal = regexp.MustCompile(`[^\s\S]`)
	braces  = regexp.MustCompile(bracesPattern)
	editor  = regexp.MustCompile(bracesPattern + `|\$\{\w+:[^}]*\}`)
	shell   = regexp.MustCompile(bracesPattern + `|\$\w+`)
	bare    = regexp.MustCompile(`\{(?:env|file):[^}]+\}`)

	wholeVariable   = lazy.Regexp(`^(Bearer )?(\$[A-Z_][A-Z0-9_]*|%[A-Z_][A-Z0-9_]*%)$`)
	windowsVariable = lazy.Regexp(`%(\w+)%`)
	notInVariable   = lazy.Regexp(`\W`)
)

// variable looks a variable up. It counts as unset if its value is still the reference that the
// host should have replaced.
func (r *reader) variable(name string) (string, bool) {
	value, set := r.Lookup(name)
	if strings.HasPrefix(value, "${input:") || value == "${workspaceFolder}" ||
		slices.ContainsFunc(hosts, func(h *host) bool { return value == fmt.Sprintf(h.reference, name) }) {
		return "", false
	}
	return value, set
}

// need looks a variable up, and records that the gateway's entry must pass it.
func (r *reader) need(name, reference string) (string, bool) {
	if !slices.Contains(inherited, name) {
		r.variables[name] = reference
	}
	return r.variable(name)
}

func (e *entry) require(name, use string) string {
	value, set := e.file.need(name, "")
	if !set {
		e.fail(names.Quote(use) + " is not set in the gateway's environment")
	}
	return value
}

func (e *entry) expand(text string) string {
	return e.file.host.syntax.ReplaceAllStringFunc(text, e.resolve)
}

// expandArgument leaves an unset $NAME, as Gemini CLI does, since it may be meant for a shell.
func (e *entry) expandArgument(text string) string {
	return e.file.host.syntax.ReplaceAllStringFunc(text, func(use string) string {
		if !strings.HasSuffix(use, "}") {
			if _, set := e.file.variable(use[1:]); !set {
				return use
			}
		}
		return e.resolve(use)
	})
}

func (e *entry) expandPath(text string) string {
	return absolute(cmp.Or(e.file.project, e.file.Dir), e.file.expandHome(e.expand(text)))
}

func (r *reader) expandHome(path string) string {
	if r.home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return r.home + path[1:]
	}
	return path
}

func (e *entry) resolve(use string) string {
	body := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(use, "$"), "{"), "}")
	if value, known := e.file.predefined(body); known {
		return value
	}
	if name, fallback, given := strings.Cut(strings.TrimPrefix(body, "env:"), ":-"); given {
		if value, _ := e.file.variable(name); value == "" {
			return fallback
		}
		body = name
	}
	switch source, name, found := strings.Cut(body, ":"); {
	case !found:
		return e.require(body, use)
	case source == "env":
		return e.require(name, use)
	case source == "input":
		return e.input(name, use)
	case source == "file":
		return strings.TrimSpace(e.readFile(absolute(filepath.Dir(e.file.path), e.file.expandHome(name))))
	}
	e.fail(fmt.Sprintf("only the host knows %s; write its value, or ${env:NAME}", names.Quote(use)))
	return ""
}

func (r *reader) predefined(name string) (value string, known bool) {
	switch name {
	case "userHome":
		return r.home, r.home != ""
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	case hostfacts.Claude.WorkspaceVariable:
		return r.workspace, r.host == claudeCode
	case "workspaceFolder", "workspaceRoot", "workspaceFolderBasename":
		if r.project == "" && r.host.syntax == editor && r.workspace != "" {
			r.need(workspaceVariable, "${workspaceFolder}")
		}
		if value = r.workspace; name == "workspaceFolderBasename" {
			value = filepath.Base(value)
		}
		return value, r.workspace != ""
	}
	return "", false
}

func (r *reader) readInputs(section *object) {
	r.inputs = map[string]string{}
	for _, input := range get[[]map[string]any](section, "inputs") {
		id, _ := input["id"].(string)
		r.inputs[id], _ = input["default"].(string)
	}
}

// input returns what VS Code has asked its user for, and passed on in a variable.
func (e *entry) input(id, use string) string {
	name := inputPrefix + strings.ToUpper(notInVariable().ReplaceAllString(id, "_"))
	if other := e.file.variables[name]; other != "" && other != use {
		e.fail(fmt.Sprintf("%s and %s would share the variable %s; rename one",
			names.Quote(use), names.Quote(other), name))
		return ""
	}
	value, set := e.file.need(name, use)
	if !set {
		if value = e.file.inputs[id]; value == "" {
			e.fail(fmt.Sprintf("%s is not set: put its value in the variable %s, or write ${env:NAME}",
				names.Quote(use), name))
		}
	}
	return value
}

func (e *entry) readFile(path string) string {
	data, err := textfile.Read(path, maxSecretBytes)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err != nil {
		e.fail(err.Error())
	}
	return string(data)
}

// environment returns all that a server is started with. Later sources win.
func (e *entry) environment() (env []string) {
	values := map[string]string{}
	for _, name := range inherited {
		if value, set := e.file.Lookup(name); set {
			values[name] = value
		}
	}
	if e.file.host == claudeCode {
		values[hostfacts.Claude.WorkspaceVariable] = e.file.workspace
	}
	for _, name := range e.forwarded() {
		if value, set := e.file.need(name, ""); set {
			values[name] = value
		}
	}
	maps.Copy(values, e.envFile())
	given := get[map[string]*word](e.object, "env", "environment")
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if delete(values, name); given[name] != nil { // VS Code unsets a variable with null
			values[name] = e.expandValue(name, string(*given[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env
}

// expandValue is for a variable or header. It warns of a reference that only some hosts would replace.
func (e *entry) expandValue(name, text string) string {
	if e.file.host == gemini && runtime.GOOS == "windows" {
		text = windowsVariable().ReplaceAllString(text, "$${$1}")
	}
	value := e.expand(text)
	if value == text && e.file.host == anyHost && wholeVariable().MatchString(text) {
		e.file.note("The server %s gets %s as it is written. To pass a variable, write ${NAME}.",
			e.server.Name, names.Quote(name))
	}
	return value
}

// forwarded returns the names under Codex's env_vars.
func (e *entry) forwarded() (forwarded []string) {
	for _, item := range get[[]any](e.object, "env_vars") {
		if table, long := item.(map[string]any); long && table["source"] != "remote" {
			item = table["name"]
		}
		if name, ok := item.(string); ok {
			forwarded = append(forwarded, name)
		} else {
			e.fail(`"env_vars" may list only the names of local variables`)
		}
	}
	return forwarded
}

func (e *entry) envFile() map[string]string {
	path := get[string](e.object, "envFile")
	if path == "" {
		return nil
	}
	// Hosts keep a dollar sign in a value, where the parser would take it for a variable.
	values, err := godotenv.Unmarshal(strings.ReplaceAll(e.readFile(e.expandPath(path)), "$", "\x00"))
	if _, unnamed := values[""]; err != nil || unnamed { // the error quotes the file
		e.fail(`"envFile" has a line that is not NAME=VALUE`)
	}
	for name, value := range values {
		values[name] = strings.ReplaceAll(value, "\x00", "$")
	}
	return values
}
