package host

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/sensitive"
)

// A codexTurn is what a transcript records of the sandbox in force.
type codexTurn struct {
	ID        string `json:"turn_id"`
	Cwd       string `json:"cwd"`
	Approvals any    `json:"approval_policy"`
	Profile   struct {
		Type    string `json:"type"`
		Network string `json:"network"`
		Files   struct {
			Type    string `json:"type"`
			Entries []struct {
				Access string `json:"access"`
				Path   struct {
					Path    string `json:"path"`
					Pattern string `json:"pattern"`
					Special struct {
						Kind string `json:"kind"`
					} `json:"value"`
				} `json:"path"`
			} `json:"entries"`
		} `json:"file_system"`
	} `json:"permission_profile"`
}

// codexRunning takes its evidence from the transcript. The payload says neither
// which sandbox is in force, nor that a command asks to leave it.
func codexRunning(ctx context.Context, _ *Host, site Site, event *Event, bookmarks store.Store) Sandbox {
	found, err := findCall(ctx, &event.payload, bookmarks)
	if err != nil {
		return noSandbox("the transcript does not show how the command will run")
	}
	var turn codexTurn
	switch profile := &turn.Profile; {
	case !found.scripted && !staysInSandbox(found.arguments):
		return noSandbox("the command asks to leave or widen the sandbox")
	case json.Unmarshal(found.turn, &turn) != nil || turn.ID == "" || turn.ID != event.payload.Turn:
		return noSandbox("the transcript does not show this turn's sandbox")
	case profile.Type != "managed" || profile.Files.Type != "restricted":
		return noSandbox("the sandbox is off")
	case profile.Network != "restricted":
		return noSandbox("the sandbox lets commands use the network")
	}
	if gap := approvalGap(turn.Approvals, found.scripted); gap != "" {
		return noSandbox("%s", gap)
	}
	if filepath.IsAbs(turn.Cwd) { // the payload has only the command's own folder
		event.Workspace = Resolve(turn.Cwd)
	}
	var box Sandbox
	for _, entry := range turn.Profile.Files.Entries {
		path := cmp.Or(entry.Path.Path, entry.Path.Pattern)
		if special := entry.Path.Special.Kind; special != "" {
			path = ":" + special
		}
		box.grant(site, entry.Access, path)
	}
	return box
}

// codexPlain lists the arguments of a command that leave the sandbox as it is.
var codexPlain = []string{
	"cmd", "workdir", "shell", "login", "tty", "yield_time_ms", "max_output_tokens", "justification", "prefix_rule",
}

func staysInSandbox(encoded string) bool {
	var arguments map[string]jsontext.Value
	if json.Unmarshal([]byte(encoded), &arguments, lenient) != nil {
		return false
	}
	for name, value := range arguments {
		usual := name == "sandbox_permissions" && string(value) == `"use_default"`
		if isSet(value) && !usual && !slices.Contains(codexPlain, name) {
			return false
		}
	}
	return true
}

// grant takes an absolute path, or one of Codex's names, which begin with a colon.
func (s *Sandbox) grant(site Site, access, path string) {
	paths := []string{path}
	switch {
	case path == ":minimal":
		paths = joinEach(site.Root, sensitive.SystemFolders)
	case path == ":slash_tmp" || path == ":tmpdir":
		paths = site.TempFolders()
	case strings.HasPrefix(path, ":"):
		paths = []string{"/"}
	}
	switch access {
	case "deny", "none":
		if path == ":root" || !strings.HasPrefix(path, ":") { // we cannot tell what another name hides
			s.hidden = append(s.hidden, paths...)
		}
	case "read":
		s.readable, s.readOnly = append(s.readable, paths...), append(s.readOnly, paths...)
	default:
		s.writable = append(s.writable, paths...)
	}
}

func codexConfigured(h *Host, site Site, workspace string) Sandbox {
	config, err := readCodexConfig(h, site, workspace)
	var own codexConfig
	repository := RepositoryOf(site, workspace)
	if config.Profile == codexProfile && repository.linked && repository.Top == workspace {
		config.Profile = worktreeProfile(workspace) // Codex starts here only with that one
	}
	switch _, found := config.Permissions[config.Profile]; {
	case cmp.Or(err, readTOML(codexConfigFile(h, site), &own)) != nil:
		return noSandbox("%v", err)
	case config.SandboxMode != own.SandboxMode:
		return noSandbox("our sandbox is off, by sandbox_mode in the project's .codex/config.toml; take that out")
	case config.SandboxMode == "" && config.Profile == worktreeProfile(workspace) && !found:
		box := noSandbox("Codex has no profile for this worktree; run %s here", h.installing(site))
		box.Outdated = true
		return box
	case config.SandboxMode != "" || !found:
		return h.sandboxOff(site)
	}
	var network bool
	accesses := map[string]string{}
	for _, profile := range config.lineage() {
		if strings.HasPrefix(profile.Extends, ":") { // one of Codex's own
			accesses[":root"], accesses[":slash_tmp"], accesses[workspace] = "read", "write", "write"
		}
		override(&network, profile.Network.Enabled)
		profile.addAccesses(accesses, site, workspace)
	}
	if network {
		return noSandbox("the sandbox lets commands use the network")
	}
	var box Sandbox
	for path, access := range accesses {
		box.grant(site, access, path)
	}
	if config.Approvals == nil {
		config.Approvals = "on-request"
	}
	if gap := approvalGap(config.Approvals, true); gap != "" {
		box.gap("%s; to rule that out, put this at the top of config.toml, in place of any other: %s",
			gap, codexApprovals)
	}
	return box
}

// lineage lists the profiles that the default one extends, and then that one.
func (c *codexConfig) lineage() (profiles []codexPermissions) {
	profile, found := c.Permissions[c.Profile]
	for ; found && len(profiles) < len(c.Permissions); profile, found = c.Permissions[profile.Extends] {
		profiles = slices.Insert(profiles, 0, profile)
	}
	return profiles
}

func (p codexPermissions) addAccesses(accesses map[string]string, site Site, workspace string) {
	for path, access := range p.Filesystem {
		if path = site.AtHome(path); path == ":workspace_roots" {
			path = workspace
		}
		switch access := access.(type) {
		case string:
			accesses[path] = access
		case map[string]any:
			for name, access := range access {
				accesses[filepath.Join(path, name)] = fmt.Sprint(access)
			}
		}
	}
}
