package hostconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/textfile"
)

// A limit is a setting outside the entries that turns servers or tools off. The
// host cannot apply it behind the gateway, where they have other names.
type limit struct {
	setting string
	stops   func(server string) bool
	hides   func(server, tool string) bool
}

func (r *reader) readLimits(document *object) {
	switch r.host {
	case anyHost, gemini:
		r.geminiLimits(document)
	case claudeCode:
		r.claudeLimits(document)
	case openCode:
		r.openCodeLimits(document)
	case zed:
		r.zedLimits(document, true)
		r.zedLimits(r.beside(document, r.configHome(), "zed/settings.json"), false)
		r.overrides(r.beside(document, r.workspace, zed.ProjectSettings()))
	case codex:
		r.overrides(r.beside(document, r.workspace, codex.ProjectSettings()))
	}
}

// moved returns the folder of a host's settings for the user: the one that variable
// names, or else usual, which is in the home folder.
func (r *reader) moved(variable, usual string) string {
	if dir, _ := r.variable(variable); dir != "" {
		r.need(variable, "")
		return absolute(r.Dir, dir)
	}
	if r.home == "" {
		return ""
	}
	return filepath.Join(r.home, usual)
}

func (r *reader) configHome() string { return r.moved("XDG_CONFIG_HOME", ".config") }
func (r *reader) geminiHome() string { return r.moved(gemini.FolderVariable, ".") }

// beside opens another of the host's files, if it exists. If that cannot be read, the whole config
// fails, since it might turn any server off. A copy ignores its original, which now holds the
// settings for the gateway.
func (r *reader) beside(document *object, dir, name string) *object {
	path := filepath.Join(dir, name)
	if dir == "" || path == r.path || stemOf(path)+copyExtension == r.path {
		return &object{err: document.err}
	}
	data, err := textfile.Read(path, maxBytes)
	var other *object
	if err == nil {
		other, err = parseDocument(path, data)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, errEmpty) {
			document.fail(fmt.Sprintf("%s, which may turn servers off, cannot be read: %v", path, err))
		}
		return &object{err: document.err}
	}
	other.path, other.err = name+":", document.err
	return other
}

// overrides applies what a project's own file turns off of the user's servers.
func (r *reader) overrides(project *object) {
	table := project.child(r.host.ServerTable)
	for _, m := range table.members {
		settings := table.open(m)
		if settings.kind("enabled") == 'f' {
			r.exclude("the project's own settings", []string{m.name})
		}
		off, only := get[[]string](settings, "disabled_tools"), get[[]string](settings, "enabled_tools")
		r.limits = append(r.limits, limit{hides: func(server, tool string) bool {
			return server == m.name && (slices.Contains(off, tool) || only != nil && !slices.Contains(only, tool))
		}})
	}
}

func listed(list []string, name string) bool {
	return slices.ContainsFunc(list, func(item string) bool {
		return strings.EqualFold(strings.TrimSpace(item), strings.TrimSpace(name))
	})
}

func (r *reader) exclude(setting string, off []string) {
	r.limits = append(r.limits, limit{setting: setting, stops: func(server string) bool { return listed(off, server) }})
}

func (r *reader) allowOnly(setting string, on []string) {
	r.limits = append(r.limits, limit{setting: setting, stops: func(server string) bool { return !listed(on, server) }})
	if !listed(on, GatewayName) {
		r.note("Add %q to %s in the host's settings, and keep the other names there.", GatewayName, setting)
	}
}

// matches reports whether a pattern with * and ? covers name.
func matches(pattern, name string) bool {
	matched, _ := path.Match(strings.NewReplacer(`\`, `\\`, "[", `\[`).Replace(pattern), name)
	return matched
}

func (r *reader) geminiLimits(document *object) {
	files := []*object{document}
	if r.host == gemini {
		for _, dir := range []string{r.geminiHome(), r.workspace} {
			files = append(files, r.beside(document, dir, gemini.ProjectSettings()))
		}
		switches := r.beside(document, r.geminiHome(), ".gemini/mcp-server-enablement.json")
		for _, m := range switches.members {
			if switches.open(m).kind("enabled") == 'f' {
				r.exclude(`"gemini mcp disable"`, []string{m.name})
			}
		}
	}
	for _, file := range files {
		mcp, off := file.child("mcp"), get[[]string](file, "excludeTools")
		if on := slices.Concat(get[[]string](mcp, "allowed"), get[[]string](file, "allowMCPServers")); len(on) != 0 {
			r.allowOnly(`"mcp.allowed"`, on)
		}
		r.exclude(`"mcp.excluded"`,
			slices.Concat(get[[]string](mcp, "excluded"), get[[]string](file, "excludeMCPServers")))
		if enabled := get[*bool](file.child("admin", "mcp"), "enabled"); enabled != nil && !*enabled {
			r.allowOnly(`"admin.mcp.enabled"`, []string{GatewayName})
		}
		if get[string](mcp, "serverCommand") != "" {
			r.note(`The server under "mcp.serverCommand" bypasses the gateway. Give it an entry.`)
		}
		if file.kind("tools") == '{' {
			off = append(off, get[[]string](file.child("tools"), "exclude")...)
		}
		r.limits = append(r.limits, limit{hides: func(server, tool string) bool {
			return slices.ContainsFunc(off, func(pattern string) bool {
				return pattern == tool || matches(pattern, server+"__"+tool) ||
					matches(pattern, gemini.ToolName(server, tool)) ||
					matches(pattern, hostfacts.ForModel(gemini.ToolName(server, tool)))
			})
		}})
	}
}

// claudeProjects splits the projects of ~/.claude.json into the nearest that holds the workspace, and the rest.
func (r *reader) claudeProjects(document *object) (project *object, others []*object) {
	projects := document.child("projects")
	var nearest *member
	for _, m := range projects.members {
		within, err := filepath.Rel(filepath.FromSlash(m.name), r.workspace)
		if err == nil && filepath.IsLocal(within) && (nearest == nil || len(m.name) > len(nearest.name)) {
			nearest = m
		}
	}
	project = &object{err: document.err}
	for _, m := range projects.members {
		m.matters = true // even an empty project keeps out the servers of one above it
		if m == nearest {
			project = projects.open(m)
		} else {
			others = append(others, projects.open(m))
		}
	}
	return project, others
}

func (r *reader) claudeLimits(document *object) {
	project, _ := r.claudeProjects(document)
	current, _ := r.claudeProjects(r.beside(document, r.moved(claudeCode.FolderVariable, "."), ".claude.json"))
	for _, file := range []*object{
		project, current,
		r.beside(document, r.moved(claudeCode.FolderVariable, claudeCode.FolderName), claudeCode.SettingsName),
		r.beside(document, r.workspace, claudeCode.ProjectSettings()),
		r.beside(document, r.workspace, hostfacts.ClaudeLocalSettings),
	} {
		r.exclude(`"disabledMcpServers"`, get[[]string](file, "disabledMcpServers"))
		if r.project != "" {
			r.exclude(`"disabledMcpjsonServers"`, get[[]string](file, "disabledMcpjsonServers"))
		}
		r.exclude(`"deniedMcpServers"`, claudeServerList(file, "deniedMcpServers"))
		if on := claudeServerList(file, "allowedMcpServers"); on != nil {
			r.allowOnly(`"allowedMcpServers"`, on)
		}
		r.claudePermissions(file.child("permissions"))
	}
}

func claudeServerList(file *object, setting string) (servers []string) {
	rules := get[[]struct{ ServerName string }](file, setting)
	if rules != nil {
		servers = []string{}
	}
	for _, rule := range rules {
		if rule.ServerName == "" {
			file.fail(file.describe(setting) + ` has a rule without "serverName", which the gateway cannot apply`)
		}
		servers = append(servers, rule.ServerName)
	}
	return servers
}

func (r *reader) claudePermissions(permissions *object) {
	denied := get[[]string](permissions, "deny")
	covers := func(name string) bool {
		return slices.ContainsFunc(denied, func(pattern string) bool { return matches(pattern, name) })
	}
	r.limits = append(r.limits, limit{
		setting: `"permissions.deny"`,
		stops:   func(server string) bool { return covers(hostfacts.ForModel(claudeCode.ServerName(server))) },
		hides: func(server, tool string) bool {
			return covers(hostfacts.ForModel(claudeCode.ToolName(server, tool)))
		},
	})
	ours := claudeCode.ServerName(GatewayName)
	for _, rule := range get[[]string](permissions, "ask") {
		if strings.HasPrefix(rule, claudeCode.ServerName("")) && !strings.HasPrefix(rule, ours) {
			r.note(`"permissions.ask" names servers that move behind the gateway. Add %q to it.`, ours)
		}
	}
}

// openCodeLimits applies each agent's rules to all agents, since the gateway cannot tell them apart.
func (r *reader) openCodeLimits(document *object) {
	files := []*object{document}
	for _, name := range []string{"opencode.json", "opencode.jsonc"} {
		project := r.beside(document, r.workspace, name)
		r.overrides(project)
		files = append(files, project, r.beside(document, r.configHome(), "opencode/"+name))
	}
	for _, file := range files {
		r.openCodeRules(file, file == document)
		agents := file.child("agent")
		for _, m := range agents.members {
			r.openCodeRules(agents.open(m), false)
		}
	}
}

// openCodeRules reads "tools" and "permission", where the last rule that matches decides.
// A rule for "*" counts only in the servers' own section. Elsewhere it is left to
// OpenCode, which applies it to the gateway's tools too.
func (r *reader) openCodeRules(section *object, own bool) {
	type rule struct{ pattern, action string }
	var rules []rule
	tools := section.child("tools")
	for _, m := range tools.members {
		rules = append(rules, rule{m.name, map[bool]string{true: "allow", false: "deny"}[decode[bool](tools, m)]})
	}
	if section.kind("permission") == '{' {
		permission := section.child("permission")
		for _, m := range permission.members {
			if m.value.Kind() == '{' {
				rules = append(rules, rule{m.name, get[string](permission.open(m), "*")})
			} else {
				rules = append(rules, rule{m.name, decode[string](permission, m)})
			}
		}
	}
	rules = slices.DeleteFunc(rules, func(x rule) bool { return x.action == "" || !own && x.pattern == "*" })
	r.asks = r.asks || slices.ContainsFunc(rules, func(x rule) bool {
		return x.action == "ask" && strings.ContainsAny(x.pattern, "_*") && !slices.Contains(openCodeBuiltIn, x.pattern)
	})
	r.limits = append(r.limits, limit{hides: func(server, tool string) bool {
		for _, x := range slices.Backward(rules) {
			if matches(x.pattern, hostfacts.ForModel(openCode.ToolName(server, tool))) {
				return x.action == "deny"
			}
		}
		return false
	}})
}

// openCodeBuiltIn lists the permissions that look like a server's tool, and are not.
var openCodeBuiltIn = []string{"external_directory", "doom_loop"}

// zedLimits applies the default profile, and the permissions of single tools. As with
// OpenCode, a rule for all tools counts only in the servers' own file.
func (r *reader) zedLimits(document *object, own bool) {
	type preset struct{ Tools map[string]bool }
	agent := document.child("agent")
	profile := agent.child("profiles", cmp.Or(get[string](agent, "default_profile"), "write"))
	presets := get[map[string]preset](profile, "context_servers")
	all := get[*bool](profile, "enable_all_context_servers")
	permissions := get[map[string]struct{ Default string }](agent.child("tool_permissions"), "tools")
	r.limits = append(r.limits, limit{hides: func(server, tool string) bool {
		on, named := presets[server].Tools[tool]
		return !on && (named || own && all != nil && !*all) ||
			permissions[zed.ToolName(server, tool)].Default == "deny"
	}})
	for name, permission := range permissions {
		if strings.HasPrefix(name, zed.ServerName("")) && permission.Default == "confirm" {
			r.note(`"tool_permissions" asks about tools that move behind the gateway. Repeat it for their new names.`)
		}
	}
}
