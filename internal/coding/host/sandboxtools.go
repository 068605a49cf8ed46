package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/links"
	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/terminal"
)

var (
	// downloads lists the folders of ~/.cache that hold what a tool fetched, and cannot make again with no network.
	downloads = strings.Fields(`pre-commit pypoetry node deno ms-playwright puppeteer Cypress node-gyp prisma`)

	// toolVariables name a toolchain's folder, or one that holds those given here.
	toolVariables = map[string][]string{
		"GOROOT": {""}, "GOMODCACHE": {""}, "GOPATH": {"bin", "pkg"}, "RUSTUP_HOME": {""}, "PYENV_ROOT": {""},
		"CARGO_HOME": {"bin", "env", "registry", "git", "config.toml"}, "NVM_DIR": {""}, "VOLTA_HOME": {""},
		"PNPM_HOME": {""}, "JAVA_HOME": {""}, "ASDF_DATA_DIR": {""}, "MISE_DATA_DIR": {""}, "CONDA_PREFIX": {""},
		"TMPDIR":            {""}, // Claude Code's sandbox reaches its proxy through a socket there
		"CLAUDE_CONFIG_DIR": {"shell-snapshots", "skills", "plugins"}, "CODEX_HOME": {"packages", "skills", "plugins"},
	}
)

// usualTools lists what commands read on any machine, beside [sensitive.SystemFolders].
func usualTools(site Site) []string {
	shared := slices.DeleteFunc(joinEach(site.Root, sensitive.SharedFolders), func(folder string) bool {
		return Within(site.Home, folder)
	})
	fetched := joinEach(site.Home+"/.cache", downloads)
	return slices.Concat(shared, joinEach(site.Home, sensitive.HomeTools), fetched)
}

// readable lists what commands read beside the workspace and [sensitive.SystemFolders].
func (r Rules) readable(site Site) []string { return slices.Concat(usualTools(site), r.Tools, r.Read) }

// Projects returns those of some readable paths that are neither the system's nor a toolchain's.
func (r Rules) Projects(site Site, paths []string) []string {
	system := joinEach(site.Root, sensitive.SystemFolders)
	tools := slices.Concat(system, usualTools(site), r.Tools, site.TempFolders())
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(tools, func(tool string) bool { return tool == path }) ||
			strings.Contains(path, "/tmp/arg0") // Codex's links to itself
	})
}

// Installed reports whether a clean path lies among the user's programs and their settings, outside the workspace.
func (r Rules) Installed(site Site, workspace, path string) bool {
	home := Resolve(site.Home)
	if Within(Resolve(path), workspace) && !Within(home, workspace) || r.Protected.Excepts(path) {
		return false
	}
	// The list of protected paths knows what runs in the hosts' own folders.
	others := append(site.TempFolders(), RepositoryOf(site, workspace).Top)
	for _, h := range All() {
		others = append(others, h.Folder(site), Resolve(h.Folder(site)))
	}
	machine := links.Machine(site.Root, site.Home, site.Getenv("PATH"))
	machine.Programs, machine.Others = append(machine.Programs, r.Tools...), others
	return machine.Installed(path)
}

// unusualTools finds what [usualTools] lacks: by links, by variables, on the PATH, and in git's settings.
func unusualTools(site Site) (found []string) {
	usual := append(joinEach(site.Root, sensitive.SystemFolders), usualTools(site)...)
	candidates := slices.Concat(readGitSettings(site, userGitFiles(site), "").files, usual)
	for name, parts := range toolVariables {
		for _, folder := range filepath.SplitList(site.Getenv(name)) {
			candidates = append(candidates, joinEach(folder, parts)...)
		}
	}
	for _, folder := range filepath.SplitList(site.Getenv("PATH")) {
		if longest(usual, folder) < 0 && filepath.IsAbs(folder) && !inProject(site, folder) {
			candidates = append(candidates, folder)
			if filepath.Base(folder) == "bin" {
				beside := joinEach(filepath.Dir(folder), []string{"lib", "libexec", "include"})
				candidates = append(candidates, beside...)
			}
		}
	}
	for _, path := range existing(candidates) {
		for _, path := range []string{filepath.Clean(path), Resolve(path)} {
			if filepath.IsAbs(path) && longest(usual, path) < 0 && !Within(Resolve(site.Home), Resolve(path)) {
				found = append(found, path)
			}
		}
	}
	return found
}

// inProject takes a repository with a hidden name for a version manager's or for dotfiles.
func inProject(site Site, folder string) bool {
	top := RepositoryOf(site, folder).Top
	return top != "" && !Within(Resolve(site.Home), top) && filepath.Base(top)[0] != '.'
}

// Unreachable lists the folders on the PATH that a confined command cannot read.
func (s Sandbox) Unreachable(site Site) []string {
	return slices.DeleteFunc(filepath.SplitList(site.Getenv("PATH")), func(folder string) bool {
		names, _ := os.ReadDir(folder)
		return len(names) == 0 || !filepath.IsAbs(folder) || s.CanRead(Resolve(folder))
	})
}

// Lacks says what most commands in a workspace will fail for, and what to do about it. It is "" if all is there.
func (s Sandbox) Lacks(h *Host, site Site, workspace string) string {
	allow := func(folder string) string {
		return `"` + h.InstallCommand(site) + " --allow-read " + terminal.ShellWord(folder) + `"`
	}
	for _, folder := range filepath.SplitList(site.Getenv("PATH")) {
		// Codex puts a folder of its own installation on the PATH, and runs itself inside the sandbox.
		if own := filepath.Dir(folder); filepath.Base(folder) == "codex-path" && !s.CanRead(Resolve(own)) {
			return "no command can start, since the sandbox hides Codex itself; run " + allow(own) + ", and restart it"
		}
	}
	if venv := workspace + "/.env/pyvenv.cfg"; h.Host == hostfacts.Claude && exists(venv) && !s.CanRead(venv) {
		return "the sandbox hides the Python environment .env for its name; make one named .venv instead"
	}
	if top := RepositoryOf(site, workspace).Top; top != "" && !Within(Resolve(site.Home), top) && !s.CanRead(top) {
		return "commands cannot use git or read the rest of the repository; start " + h.Title + " in " + top +
			", or let them read it with " + allow(top)
	}
	return ""
}
