package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"github.com/labelseal/labelseal/engine/store"
)

// The permission profiles that we add. The first is the default, and extends the second.
const (
	codexProfile = "labelseal"
	// codexWorktreeProfile names no path inside .git, as Codex cannot start with one if .git is a file.
	codexWorktreeProfile = codexProfile + "-worktree"
)

// A codexTurn is what a transcript records of the sandbox in force.
type codexTurn struct {
	ID        string `json:"turn_id"`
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
func codexRunning(ctx context.Context, _ *Host, site Site, event *Event, bookmarks store.Store) sandbox {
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
	var box sandbox
	for _, entry := range turn.Profile.Files.Entries {
		switch special := entry.Path.Special.Kind; special {
		case "":
			box.grant(entry.Access, cmp.Or(entry.Path.Path, entry.Path.Pattern))
		case "slash_tmp", "tmpdir":
			box.grant(entry.Access, site.TempFolders()...)
		default:
			if !slices.Contains([]string{"read", "deny", "none"}, entry.Access) {
				box.gap("the sandbox lets commands write outside the workspace")
			}
		}
	}
	box.refuseReopened()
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

func (s *sandbox) grant(access string, paths ...string) {
	switch access {
	case "deny", "none":
		s.hidden = append(s.hidden, paths...)
	case "read":
		s.readOnly = append(s.readOnly, paths...)
	default:
		s.writable = append(s.writable, paths...)
	}
}

// refuseReopened reports a gap if a rule opens a path inside a hidden one, since in Codex the longer path wins.
func (s *sandbox) refuseReopened() {
	for _, path := range slices.Concat(s.readOnly, s.writable) {
		if !slices.Contains(s.hidden, path) && longest(s.hidden, path) >= 0 {
			s.gap("the sandbox lets commands read %s", path)
		}
	}
}

func codexConfigured(h *Host, site Site, workspace string) sandbox {
	config, err := readCodexConfig(h, site, workspace)
	_, found := config.Permissions[config.Profile]
	git, gitErr := os.Stat(filepath.Join(workspace, ".git"))
	switch {
	case err != nil:
		return noSandbox("%v", err)
	case config.SandboxMode == "danger-full-access":
		return noSandbox("the sandbox is off")
	case config.SandboxMode != "" || !found:
		return noSandbox("Codex's standard sandbox lets commands read secrets and our state, and write protected paths")
	case config.Profile == codexProfile && gitErr == nil && !git.IsDir():
		return noSandbox(`.git is a file here, so Codex starts only with "-c default_permissions=%s"`,
			codexWorktreeProfile)
	}
	var network bool
	accesses := map[string]string{}
	for _, profile := range config.lineage() {
		override(&network, profile.Network.Enabled)
		profile.addAccesses(accesses, site, workspace)
	}
	if network {
		return noSandbox("the sandbox lets commands use the network")
	}
	box := sandbox{writable: append(site.TempFolders(), workspace)}
	for path, access := range accesses {
		box.grant(access, path)
	}
	box.refuseReopened()
	if config.Approvals == nil {
		config.Approvals = "on-request"
	}
	if gap := approvalGap(config.Approvals, true); gap != "" {
		box.gap("%s; to rule that out, put this at the top of config.toml, in place of any other: %s",
			gap, codexApprovals)
	}
	return box
}

// codexUnhidden lists the secrets that are links to readable files. Codex's globs skip links, so a link is safe
// only if its target is hidden.
func codexUnhidden(h *Host, site Site, workspace string, secrets []string) (links []string) {
	inWorkspace, elsewhere := mustHide(h, site, secrets)
	isSecret := func(path string) bool {
		name, inside := strings.CutPrefix(path, workspace+"/")
		return inside && slices.ContainsFunc(inWorkspace, func(glob string) bool {
			return doublestar.MatchUnvalidated(glob, name)
		})
	}
	for _, path := range joinEach(workspace, LinksIn(workspace)) {
		if target := Resolve(path); isSecret(path) && !isSecret(target) && longest(elsewhere, target) < 0 {
			links = append(links, path)
		}
	}
	if links == nil {
		return nil
	}
	config, err := readCodexConfig(h, site, workspace)
	if err == nil && (config.SandboxMode != "" || config.Profile == "") {
		return nil // no command is confined
	}
	box := codexConfigured(h, site, workspace)
	return slices.DeleteFunc(links, func(link string) bool { return box.hides(Resolve(link)) })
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

// tightenCodex adds our profiles and approval_policy. The default profile lets commands commit,
// which Codex's own does not: a commit outside the sandbox would taint every conversation.
func tightenCodex(h *Host, site Site, secrets []string, files *changes) error {
	file, err := files.text(codexConfigFile(h, site))
	if err != nil {
		return err
	}
	var config codexConfig
	if err := toml.Unmarshal(file.after, &config); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	if config.SandboxMode != "" || config.Profile != "" {
		return fmt.Errorf("%s sets sandbox_mode or default_permissions, and we will not replace your choice; "+
			"remove that line, or leave out --sandbox", file.Path)
	}
	lines := codexProfileLines(h, site, secrets)
	if chosen, err := config.choosesApprovals(site); err != nil {
		return err
	} else if !chosen {
		lines = append(lines, codexApprovals)
	}
	file.after = append([]byte(strings.Join(lines, ownLine+"\n")+ownLine+"\n"), file.after...)
	if err := toml.Unmarshal(file.after, &config); err != nil {
		return fmt.Errorf("%s has settings that clash with our permission profile: %w", file.Path, err)
	}
	return nil
}

func codexProfileLines(h *Host, site Site, secrets []string) []string {
	const base, full = "permissions." + codexWorktreeProfile, "permissions." + codexProfile
	const roots = `.filesystem.":workspace_roots".`
	lines := []string{`default_permissions = "` + codexProfile + `"`, base + `.extends = ":workspace"`}
	inWorkspace, elsewhere := mustHide(h, site, secrets)
	for _, path := range elsewhere {
		lines = append(lines, base+".filesystem."+quoted(path)+` = "deny"`)
	}
	for _, path := range distinctTemporary(site, site.Home, site.Program, h.Folder(site)) {
		lines = append(lines, base+".filesystem."+quoted(path)+` = "read"`)
	}
	for _, glob := range inWorkspace {
		lines = append(lines, base+roots+quoted(glob)+` = "deny"`)
	}
	inGit := []string{full + `.extends = "` + codexWorktreeProfile + `"`, full + roots + `".git" = "write"`}
	for _, name := range append([]string{".git", ".git/modules"}, Protected...) {
		if strings.HasPrefix(name, ".git/") {
			inGit = append(inGit, full+roots+quoted(name)+` = "read"`)
		} else {
			lines = append(lines, base+roots+quoted(name)+` = "read"`)
		}
	}
	return append(lines, inGit...)
}

// distinctTemporary returns the paths that lie in a temporary folder, which Codex lets commands write.
func distinctTemporary(site Site, paths ...string) (temporary []string) {
	for _, path := range paths {
		if path = Resolve(path); longest(site.TempFolders(), path) >= 0 && longest(temporary, path) < 0 {
			temporary = append(temporary, path)
		}
	}
	return temporary
}
