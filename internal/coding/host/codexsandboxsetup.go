package host

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/sensitive"
)

// The permission profiles that we add. The first is the default, and extends the second.
const (
	codexProfile = "labelseal"
	// codexWorktreeProfile names no path inside .git, as Codex cannot start with one if .git is a file.
	codexWorktreeProfile = codexProfile + "-worktree"
)

// worktreeProfile names the profile that lets the commands of one linked worktree use its repository.
func worktreeProfile(top string) string {
	return fmt.Sprintf("%s-%.3x", codexWorktreeProfile, sha256.Sum256([]byte(top)))
}

// StartCommand returns how the host must be started in a workspace, or "" if that needs no flag.
func (h *Host) StartCommand(site Site, workspace string) string {
	if r := RepositoryOf(site, workspace); h.Host != hostfacts.Codex || !r.linked || r.Top != workspace {
		return ""
	}
	return "codex -c default_permissions=" + worktreeProfile(workspace)
}

// setAside begins a line of the user's that would override our profile, until we uninstall.
const setAside = "# set aside by labelseal: "

var setAsideLines = lazy.Regexp(`(?m)^` + setAside)

// tightenCodex adds our profiles and approval_policy. The default profile lets commands commit,
// which Codex's own does not: a commit outside the sandbox would taint every conversation.
func tightenCodex(h *Host, site Site, rules Rules, files *changes) error {
	file, err := files.text(codexConfigFile(h, site))
	if err != nil {
		return err
	}
	var config codexConfig
	if err := toml.Unmarshal(file.after, &config); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	if config.Profile != "" && !strings.HasPrefix(config.Profile, ":") {
		return fmt.Errorf("%s sets default_permissions to a profile of your own, which we will not replace; "+
			"remove that line, or give --sandbox=false", file.Path)
	}
	for _, s := range slices.Backward(statements(file.after)) {
		if s.under("sandbox_mode") || s.under("default_permissions") || s.under("project_doc_max_bytes") {
			file.after = slices.Concat(file.after[:s.start], []byte(setAside), file.after[s.start:])
		}
	}
	// A user who lets commands write nothing keeps that, and must be able to approve each write.
	readOnly := config.SandboxMode == "read-only" || config.Profile == ":read-only"
	lines := codexProfileLines(h, site, rules, map[bool]string{true: "read", false: "write"}[readOnly])
	lines = append(lines, codexNoLoading)
	if chosen, err := config.choosesApprovals(site); err != nil {
		return err
	} else if !chosen && !readOnly {
		lines = append(lines, codexApprovals)
	}
	file.after = append([]byte(strings.Join(lines, ownLine+"\n")+ownLine+"\n"), file.after...)
	if err := toml.Unmarshal(file.after, &config); err != nil {
		return fmt.Errorf("%s has settings that clash with our permission profile: %w", file.Path, err)
	}
	var excluded []string
	for _, pattern := range variablePatterns(rules) {
		excluded = append(excluded, quoted(pattern))
	}
	script := codexScript(h, site)
	file.after = withKey(file.after, "["+strings.Join(excluded, ", ")+"]", codexVariables, "exclude")
	file.after = withKey(file.after, quoted(script), codexVariables, "set", "BASH_ENV")
	file.after = withKey(file.after, quoted(filepath.Dir(script)), codexVariables, "set", "ZDOTDIR")
	// In this sandbox, a first-level bash takes itself for a remote shell, and skips BASH_ENV.
	file.after = withKey(file.after, `"1"`, codexVariables, "set", "SHLVL")
	return nil
}

// codexNoLoading keeps Codex from looking for AGENTS.md. It would start several sandboxes at once for that, which
// often fail on each other's stand-ins, and would then load the empty stand-in for AGENTS.override.md.
const codexNoLoading = "project_doc_max_bytes = 0"

const codexVariables = "shell_environment_policy"

// withKey adds a line of ours below the header of the nearest table. It adds none if the user has set the key.
func withKey(text []byte, value string, key ...string) []byte {
	at, known := 0, 0
	for _, s := range statements(text) {
		if s.header && len(s.key) > known && len(s.key) < len(key) && slices.Equal(s.key, key[:len(s.key)]) {
			at, known = s.end, len(s.key)
		}
	}
	line := strings.Join(key[known:], ".") + " = " + value + ownLine + "\n"
	if added := slices.Concat(text[:at], []byte(line), text[at:]); decodeTOML(added) != nil {
		return added
	}
	return text
}

// setsOwnVariables reports whether a statement is one that [withKey] added. Without comments, its value shows that.
func (s statement) setsOwnVariables(own []byte, rewritten bool) bool {
	return s.under(codexVariables) && !s.header && (s.marked || rewritten && ownVariables().Match(own))
}

var ownVariables = lazy.Regexp(`/labelseal\b|\*_BEARER|\bSHLVL\b`)

func codexProfileLines(h *Host, site Site, rules Rules, workspace string) []string {
	lines := []string{`default_permissions = "` + codexProfile + `"`}
	var profile string
	begin := func(name string) {
		if profile = "permissions." + name; name != codexWorktreeProfile {
			lines = append(lines, profile+`.extends = "`+codexWorktreeProfile+`"`)
		}
	}
	grant := func(table, access string, paths ...string) {
		for _, path := range paths {
			key := profile + ".filesystem." + table + quoted(site.fromHome(path)) + " = "
			if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, key) }) {
				lines = append(lines, key+quoted(access))
			}
		}
	}
	const roots = `":workspace_roots".`
	names := append(rules.protectedNames(), ".git/modules")
	inGit := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, ".git/") })

	// Codex cannot open a folder inside one that it denies, so the profile lists all that commands read.
	begin(codexWorktreeProfile)
	grant("", "deny", rules.secretPaths(site)...)
	grant("", "read", slices.Concat([]string{":minimal", filepath.Dir(codexScript(h, site))}, rules.readable(site),
		rules.protectedPaths(), rules.Protect)...)
	grant(roots, workspace, ".")
	grant(roots, "deny", rules.secretGlobs()...)
	grant(roots, "read", ".git")
	grant(roots, "read", slices.DeleteFunc(names, func(name string) bool { return slices.Contains(inGit, name) })...)

	begin(codexProfile)
	grant(roots, workspace, ".git")
	grant(roots, "read", inGit...)
	for _, top := range rules.Worktrees {
		if repository := RepositoryOf(site, top); repository.Top == top && exists(repository.Common+"/objects") {
			begin(worktreeProfile(top))
			grant("", workspace, repository.Common, repository.Own)
			grant("", "read", joinEach(repository.Common, []string{"hooks", "config", "modules", "worktrees"})...)
			grant("", "read", existing(joinEach(repository.Own, []string{"commondir", "gitdir", "config.worktree"}))...)
		}
	}
	return lines
}

// variablePatterns matches the variables to hide, and none that the user lets through.
func variablePatterns(rules Rules) []string {
	patterns := slices.DeleteFunc(sensitive.VariablePatterns(), func(pattern string) bool {
		return slices.ContainsFunc(rules.Variables, func(name string) bool { return matchesAny(name, pattern) })
	})
	for _, name := range rules.Hidden {
		if !matchesAny(name, patterns...) {
			patterns = append(patterns, name)
		}
	}
	return patterns
}

// matchesAny ignores letter case, as Codex does.
func matchesAny(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name)) // a bad one hides nothing
		return matched
	})
}

func codexHidesVariable(h *Host, site Site, workspace string) func(string) bool {
	config, err := readCodexConfig(h, site, workspace)
	return func(name string) bool {
		inherit := config.Variables.Inherit
		return err == nil && (inherit == "core" || inherit == "none" || matchesAny(name, config.Variables.Exclude...))
	}
}

// codexScript is the file that bash and zsh run before each command. Zsh insists on its name.
func codexScript(h *Host, site Site) string {
	return filepath.Join(h.Folder(site), "labelseal", ".zshenv")
}

// codexSetup finds the workspace as the highest folder that the command can write.
const codexSetup = `unset BASH_ENV ZDOTDIR
if [ -n "${ZSH_VERSION-}" ] && [ -r "$HOME/.zshenv" ]; then . "$HOME/.zshenv"; fi
%s
if [ -n "${CODEX_SANDBOX_NETWORK_DISABLED-}" ]; then
	labelseal_at=$(pwd -P) labelseal_top=
	while [ -n "$labelseal_at" ]; do
		[ ! -w "$labelseal_at" ] || labelseal_top=$labelseal_at
		labelseal_at=${labelseal_at%%/*}
	done
	[ -z "$labelseal_top" ] || labelseal_setup "$labelseal_top" "${CODEX_THREAD_ID-}"
fi
`

func prepareCodex(h *Host, site Site, _ string, _ Rules) error { return h.keepScript(site) }

// keepScript keeps [codexScript] up to date while the settings name it, and else deletes it.
func (h *Host) keepScript(site Site) error {
	if h.Host != hostfacts.Codex {
		return nil
	}
	path, text := codexScript(h, site), fmt.Appendf(nil, codexSetup, setupScript())
	config, err := readSettings(codexConfigFile(h, site))
	switch old, _ := readSettings(path); { // one that we cannot read is replaced
	case err != nil:
		return nil //nolint:nilerr // Codex reports that
	case bytes.Contains(config, []byte(quoted(path))) || bytes.Contains(config, []byte("'"+path+"'")):
		if !bytes.Equal(old, text) {
			return writeSettings(path, text, 0o600)
		}
	case old != nil:
		return os.RemoveAll(filepath.Dir(path))
	}
	return nil
}
