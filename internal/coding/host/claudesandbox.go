package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/terminal"
)

type claudeSettings struct {
	OnlyManagedRules bool `json:"allowManagedPermissionRulesOnly"`

	Permissions struct {
		Allow   []string `json:"allow"`
		Deny    []string `json:"deny"`
		Folders []string `json:"additionalDirectories"`
	} `json:"permissions"`
	Sandbox struct {
		Enabled  *bool `json:"enabled"`
		Required *bool `json:"failIfUnavailable"`
		Network  struct {
			Strict  *bool    `json:"strictAllowlist"`
			Allowed []string `json:"allowedDomains"`
			Denied  []string `json:"deniedDomains"`
		} `json:"network"`
		Filesystem struct {
			AllowRead  []string `json:"allowRead"`
			AllowWrite []string `json:"allowWrite"`
			DenyWrite  []string `json:"denyWrite"`
			DenyRead   []string `json:"denyRead"`
		} `json:"filesystem"`
		Credentials struct {
			Files []struct {
				Path string `json:"path"`
				Mode string `json:"mode"`
			} `json:"files"`
		} `json:"credentials"`
	} `json:"sandbox"`
}

// claudeUnderstood lists the sandbox's settings that we read, or that cannot
// widen it. Any other might, so it is a gap.
var claudeUnderstood = []string{
	"sandbox.enabled", "sandbox.failIfUnavailable", "sandbox.autoAllowBashIfSandboxed",
	"sandbox.allowUnsandboxedCommands",
	"sandbox.network.strictAllowlist", "sandbox.network.deniedDomains", "sandbox.network.allowManagedDomainsOnly",
	"sandbox.filesystem.allowWrite", "sandbox.filesystem.denyWrite", "sandbox.filesystem.denyRead",
	"sandbox.filesystem.allowRead",
	// These only narrow it, or change what the host reports. We do not rely on its own list of credentials.
	"sandbox.credentials.files", "sandbox.credentials.envVars", "sandbox.credentials.preset",
	"sandbox.ignoreViolations", "sandbox.allowManagedExcludedCommandsOnly",
}

// claudeKeeps lists the paths that the sandbox makes read-only by default.
var claudeKeeps = []string{".mcp.json", ".vscode"}

// anyWorkspace begins a path, in the user's settings, that holds in whichever
// workspace Claude Code runs. There a relative path would mean ~/.claude, and
// on Linux a glob cannot deny writes.
func anyWorkspace() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/cwd/"
	}
	return "/**/"
}

func claudeConfigured(h *Host, site Site, workspace string) Sandbox {
	temporary := cmp.Or(site.Getenv("CLAUDE_CODE_TMPDIR"), site.Getenv("TMPDIR"), filepath.Join(site.Root, "tmp"))
	box := Sandbox{
		readable: []string{"/"}, writable: []string{workspace}, hidesTargets: true, pinsFolders: true,
		shared: Resolve(filepath.Join(temporary, fmt.Sprint("claude-", os.Getuid()))),
	}
	if repository := RepositoryOf(site, workspace); repository.Top == workspace {
		box.writable = append(box.writable, repository.Common)
		box.readOnly = joinEach(repository.Common, []string{"hooks", "config"})
	}
	for _, name := range claudeKeeps {
		box.readOnly = append(box.readOnly, filepath.Join(workspace, name))
	}
	var enabled, required, strict, closed bool
	var decider string
	for _, file := range claudeFiles(h, site, workspace) {
		var settings claudeSettings
		var all map[string]jsontext.Value
		if err := h.readJSON(file, &settings, &all); errors.Is(err, errRejected) {
			claudeLayer{site: site, workspace: workspace, file: file, box: &box}.addWidening()
			continue
		} else if err != nil {
			return noSandbox("%v", err)
		}
		layer := claudeLayer{site: site, workspace: workspace, file: file, box: &box}
		layer.addPaths(&settings)
		layer.addRules(&settings)
		layer.refuseUnknown("sandbox", all["sandbox"])
		if override(&enabled, settings.Sandbox.Enabled); settings.Sandbox.Enabled != nil {
			decider = file
		}
		override(&required, settings.Sandbox.Required)
		if !layer.inProject() { // Claude Code ignores it there
			override(&strict, settings.Sandbox.Network.Strict)
			closed = closed || slices.Contains(settings.Sandbox.Network.Denied, "*")
		}
	}
	for _, file := range claudeOuterFiles(site, workspace) {
		claudeLayer{site: site, workspace: workspace, file: file, box: &box}.addWidening()
	}
	switch {
	case !enabled && cmp.Or(decider, h.HooksFile(site)) == h.HooksFile(site):
		return h.sandboxOff(site)
	case !enabled:
		return noSandbox("the sandbox is off, by sandbox.enabled in %s; take that out", decider)
	case !required:
		box.gap("without sandbox.failIfUnavailable, commands run unconfined if the sandbox cannot start")
	case !strict:
		box.gap("without sandbox.network.strictAllowlist, a command can be granted the network while it runs")
	case !closed && box.fetchRule != "":
		box.gap(`%s, which opens that domain to commands too; add "*" to sandbox.network.deniedDomains in %s`,
			box.fetchRule, h.HooksFile(site))
	}
	return box
}

func override(setting, with *bool) {
	if with != nil {
		*setting = *with
	}
}

// A claudeLayer adds one file of settings to a sandbox.
type claudeLayer struct {
	site            Site
	workspace, file string
	box             *Sandbox
}

// addWidening takes only what widens the sandbox, from a file that Claude Code may or may not read.
func (l claudeLayer) addWidening() {
	var settings claudeSettings
	var all map[string]jsontext.Value
	if err := readJSON(l.file, &settings, &all); err != nil {
		l.box.gap("%v", err)
	}
	for _, setting := range []*bool{settings.Sandbox.Enabled, settings.Sandbox.Required} {
		if setting != nil && !*setting {
			l.box.gap("%s turns the sandbox off, or lets commands run without it", l.file)
		}
	}
	box := l.box
	l.box = &Sandbox{}
	l.addPaths(&settings)
	l.addRules(&settings)
	l.refuseUnknown("sandbox", all["sandbox"])
	box.Gaps, box.writable = append(box.Gaps, l.box.Gaps...), append(box.writable, l.box.writable...)
	box.readable, box.fetchRule = append(box.readable, l.box.readable...), cmp.Or(box.fetchRule, l.box.fetchRule)
}

func (l claudeLayer) inProject() bool {
	return filepath.Dir(l.file) == filepath.Join(l.workspace, hostfacts.Claude.FolderName) &&
		l.workspace != Resolve(l.site.Home)
}

// base is the folder that the file's relative paths start from.
func (l claudeLayer) base() string {
	if l.inProject() || filepath.Base(l.file) == "settings.local.json" {
		return filepath.Dir(filepath.Dir(l.file))
	}
	return filepath.Dir(l.file)
}

func (l claudeLayer) path(written, base string) string {
	if name, found := strings.CutPrefix(written+"/", anyWorkspace()); found {
		return filepath.Join(l.workspace, name)
	}
	return filepath.Clean(Absolute(l.site.AtHome(written), base))
}

// rule returns the path in a permission rule such as Read(./.env), if it is for tool.
func (l claudeLayer) rule(rule, tool string) (path string, found bool) {
	written, found := strings.CutPrefix(strings.TrimSuffix(rule, ")"), tool+"(")
	if strings.HasPrefix(written, "/") && !strings.HasPrefix(written, "//") {
		written = l.base() + written
	}
	return l.path(written, l.workspace), found
}

func (l claudeLayer) addPaths(settings *claudeSettings) {
	box, files := l.box, &settings.Sandbox.Filesystem
	for _, written := range slices.Concat(files.AllowWrite, settings.Permissions.Folders) {
		box.writable = append(box.writable, Resolve(l.path(written, l.base())))
	}
	for _, written := range files.AllowRead {
		path := l.path(written, l.base())
		if strings.Contains(path, "*") {
			path = filepath.Clean(globFolder(path))
		}
		if path == "/" || l.inProject() && Resolve(path) == "/" {
			box.gap("%s lets commands read every file; take %s out of allowRead", l.file, written)
		}
		box.readable = append(box.readable, path)
	}
	for _, file := range settings.Sandbox.Credentials.Files {
		if file.Mode == "deny" {
			box.hidden = append(box.hidden, l.path(file.Path, l.base()))
		}
	}
	for _, written := range files.DenyWrite {
		box.readOnly = append(box.readOnly, l.path(written, l.base()))
	}
	for _, written := range files.DenyRead {
		box.hidden = append(box.hidden, l.path(written, l.base()))
	}
}

func (l claudeLayer) addRules(settings *claudeSettings) {
	box := l.box
	if settings.OnlyManagedRules {
		box.gap("%s sets allowManagedPermissionRulesOnly, so the rules that hide secrets do not hold", l.file)
	}
	for _, rule := range settings.Permissions.Deny {
		if strings.HasPrefix(rule, "Read(!") || strings.HasPrefix(rule, "Edit(!") {
			box.gap("%s has the rule %s, which may open what another has closed", l.file, rule)
		} else if path, found := l.rule(rule, "Read"); found {
			box.hidden, box.unsearched = append(box.hidden, path), append(box.unsearched, path)
		} else if path, found := l.rule(rule, "Edit"); found {
			box.readOnly = append(box.readOnly, strings.TrimSuffix(path, "/**"))
		}
	}
	for _, rule := range settings.Permissions.Allow {
		if path, found := l.rule(rule, "Edit"); found {
			box.writable = append(box.writable, Resolve(strings.TrimSuffix(path, "/**")))
		} else if strings.HasPrefix(rule, "WebFetch(") {
			box.fetchRule = l.file + " allows " + rule
		}
	}
}

func (l claudeLayer) refuseUnknown(name string, value jsontext.Value) {
	var members map[string]jsontext.Value
	switch {
	case !isSet(value) || slices.Contains(claudeUnderstood, name):
	case json.Unmarshal(value, &members) != nil:
		l.box.gap("%s sets %s, which may widen the sandbox; take it out", l.file, name)
	default:
		for _, member := range slices.Sorted(maps.Keys(members)) {
			l.refuseUnknown(name+"."+member, members[member])
		}
	}
}

// claudePlain lists the arguments of a command that leave the sandbox as it is.
var claudePlain = []string{"command", "description", "timeout", "timeout_ms", "run_in_background"}

func claudeRunning(_ context.Context, h *Host, site Site, event *Event, _ store.Store) Sandbox {
	for argument, value := range event.Call.arguments {
		if isSet(value) && !slices.Contains(claudePlain, argument) {
			return noSandbox("the command asks to leave or widen the sandbox")
		}
	}
	return claudeInForce(h, site, event)
}

// claudeSearching returns what limits Grep, which skips the files that a rule denies to the Read tool.
func claudeSearching(h *Host, site Site, event *Event) Sandbox {
	if event.Call.Name != "Grep" {
		return Sandbox{}
	}
	return claudeInForce(h, site, event)
}

// claudeInForce returns the sandbox of the settings, if they are those of the running host.
func claudeInForce(h *Host, site Site, event *Event) Sandbox {
	if !Within(Resolve(event.Cwd), event.Workspace) {
		return noSandbox("the command runs outside the workspace")
	}
	if h.unloaded(site) {
		return noSandbox(`Claude Code has not loaded our sandbox from %s; "envelope-tool hook doctor" says why`,
			h.HooksFile(site))
	}
	// Only Linux shows how Claude Code was started.
	if _, err := os.Stat(filepath.Join(site.Root, "proc/self")); err == nil {
		if gap := claudeStarted(site, event.Workspace); gap != "" {
			return noSandbox("%s", gap)
		}
	}
	return claudeConfigured(h, site, event.Workspace)
}

// claudeWidening lists the flags, and the rules of --allowedTools, that can change the sandbox.
var claudeWidening = []string{"\x00--settings", "\x00--setting-sources", "\x00--add-dir", "WebFetch(", "Edit("}

// claudeStarted says why the settings may not describe the sandbox of this process, if they may not.
func claudeStarted(site Site, workspace string) (gap string) {
	process := filepath.Join(site.Root, "proc", site.Getenv(hostfacts.Claude.ProcessVariable))
	cwd, cwdErr := os.Readlink(process + "/cwd")
	line, lineErr := os.ReadFile(process + "/cmdline")
	if cwdErr != nil || lineErr != nil {
		return "we cannot see how Claude Code was started"
	} else if cwd != workspace {
		return "Claude Code has moved to another folder"
	}
	for _, word := range claudeWidening {
		if bytes.Contains(line, []byte(word)) {
			return "Claude Code was started with " + strings.TrimPrefix(word, "\x00") + ", which may change the sandbox"
		}
	}
	return ""
}

func tightenClaude(h *Host, site Site, rules Rules, files *changes) error {
	settings, err := files.json(h.HooksFile(site))
	if err != nil {
		return err
	}
	for _, key := range []string{"/sandbox/enabled", "/sandbox/failIfUnavailable", "/sandbox/network/strictAllowlist"} {
		settings.set(key, true)
	}
	if key := "/sandbox/autoAllowBashIfSandboxed"; settings.root.Find(key) == nil {
		settings.set(key, true)
	}
	// A domain that the user lets the fetch tool use would be open to commands too. One that they name for commands
	// is their choice, and ends confinement.
	var own claudeSettings
	if settings.decode("", &own); len(own.Sandbox.Network.Allowed) == 0 {
		settings.add("/sandbox/network/deniedDomains", `"*"`)
	}
	add := func(list string, paths ...string) {
		for _, path := range paths {
			settings.add("/sandbox/filesystem/"+list, quoted(site.fromHome(path)))
		}
	}
	for _, name := range rules.protectedNames() {
		if !slices.Contains(claudeKeeps, name) {
			add("denyWrite", anyWorkspace()+name)
		}
	}
	add("denyWrite", append(rules.protectedPaths(), rules.Protect...)...)
	add("denyRead", append([]string{"/"}, rules.secretPaths(site)...)...)
	add("allowRead", append(joinEach(site.Root, sensitive.SystemFolders), rules.readable(site)...)...)
	// Only a permission rule can hold a glob that is relative to the workspace.
	for _, glob := range rules.secretGlobs() {
		settings.add("/permissions/deny", quoted("Read("+glob+")"))
	}
	return nil
}

// claudeSetup runs in the shell of each command. A shell shows its first environment in /proc, so one that had a
// secret begins again without it.
const claudeSetup = `if [ -n "${SANDBOX_RUNTIME-}" ]; then
	unset LABELSEAL_NONE %s
	if [ -z "${LABELSEAL_SANDBOX-}" ]; then
		export LABELSEAL_SANDBOX=1
		exec "$0" -c "${BASH_EXECUTION_STRING:-$ZSH_EXECUTION_STRING}"
	fi
%s
	labelseal_setup %s "${CLAUDE_CODE_SESSION_ID-}"
fi
`

func prepareClaude(_ *Host, site Site, workspace string, rules Rules) error {
	file := site.Getenv("CLAUDE_ENV_FILE")
	if file == "" {
		return nil
	}
	names := slices.DeleteFunc(rules.SecretVariables(site), func(name string) bool {
		return !shellName().MatchString(name)
	})
	return appendOnce(file,
		fmt.Sprintf(claudeSetup, strings.Join(names, " "), setupScript(), terminal.ShellWord(workspace)))
}

func claudeHidesVariable(*Host, Site, string) func(string) bool { return shellName().MatchString }

// Strays lists what commands have left in the folder that those of every workspace can write, beside the host's
// own files.
func (s Sandbox) Strays() (paths []string) {
	entries, _ := os.ReadDir(s.shared) // most often it has not been made
	for _, entry := range entries {
		if !claudeOwnTemporary().MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(s.shared, entry.Name()))
		}
	}
	return paths
}

var claudeOwnTemporary = lazy.Regexp(`^(-|cwd-|fswatch-probe-|bash-edit-diff$|plugin-tool-staging$)`)
