package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/hostfacts"
)

var (
	// systemFolders are those without which no program starts.
	systemFolders = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /etc /System /Library /private/etc
		/private/var/db /private/var/select`)
	// sharedFolders hold more programs, and the files that anyone may leave for another.
	sharedFolders = strings.Fields(`/opt /sys /snap /nix /gnu /run/current-system /home/linuxbrew /var/lib/dpkg
		/var/cache/fontconfig /Applications /tmp`)

	// homeTools lists toolchains, their packages and their settings. No entry holds a login.
	homeTools = strings.Fields(`
		.gitconfig .gitignore .gitignore_global .gitattributes .config/git/config .config/git/ignore
		.config/git/attributes .editorconfig
		bin .local/bin .local/lib .local/include .nix-profile .asdf .tool-versions .local/share/mise
		.config/mise/config.toml .linuxbrew
		go/bin go/pkg sdk .config/go/env .goenv .gvm
		.nvm .config/nvm .volta .fnm .local/share/fnm .nodenv .npm-global .npm-packages .npm/_npx .bun/bin .bun/install
		.deno/bin .yarn/bin .yarn/berry .local/share/pnpm Library/pnpm
		.pyenv .virtualenvs .local/share/virtualenvs .local/share/uv/python .local/share/uv/tools .local/share/pipx
		.local/pipx .local/share/pypoetry .local/share/hatch .conda/envs miniconda3 anaconda3 miniforge3 micromamba
		.rustup .cargo/bin .cargo/env .cargo/registry .cargo/git .cargo/config.toml
		.sdkman .jdks .m2/repository .rbenv .rvm .gem/ruby .dotnet .nuget/packages .ghcup .opam
		.local/share/claude .claude/local .claude/shell-snapshots .claude/skills .claude/plugins
		.codex/packages .codex/skills .codex/plugins .agents/skills .vscode/extensions .vscode-server/extensions
		.cursor/extensions`)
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

// usualTools lists what commands read on any machine, beside [systemFolders].
func usualTools(site Site) []string {
	shared := slices.DeleteFunc(joinEach(site.Root, sharedFolders), func(folder string) bool {
		return Within(site.Home, folder)
	})
	return slices.Concat(shared, joinEach(site.Home, homeTools), joinEach(site.Home+"/.cache", downloads))
}

// readable lists what commands read beside the workspace and [systemFolders].
func (r Rules) readable(site Site) []string { return slices.Concat(usualTools(site), r.Tools, r.Read) }

// Projects returns those of some readable paths that are neither the system's nor a toolchain's.
func (r Rules) Projects(site Site, paths []string) []string {
	tools := slices.Concat(joinEach(site.Root, systemFolders), usualTools(site), r.Tools, site.TempFolders())
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(tools, func(tool string) bool { return tool == path }) ||
			strings.Contains(path, "/tmp/arg0") // Codex's links to itself
	})
}

// Installed reports whether a clean path lies among the user's programs and their settings, outside the workspace.
// No list could name all of those that run later, so they go by their place.
func (r Rules) Installed(site Site, workspace, path string) bool {
	home := Resolve(site.Home)
	if Within(Resolve(path), workspace) && !Within(home, workspace) || r.Protected.Excepts(path) {
		return false
	}
	programs := slices.Concat(joinEach(site.Root, systemFolders), usualTools(site), r.Tools)
	for _, folder := range filepath.SplitList(site.Getenv("PATH")) {
		if filepath.IsAbs(folder) {
			programs = append(programs, Resolve(folder))
		}
	}
	// The list of protected paths knows what runs in the hosts' own folders.
	others := append(site.TempFolders(), filepath.Join(site.Root, "tmp"), home, RepositoryOf(site, workspace).Top)
	for _, h := range All() {
		others = append(others, h.Folder(site), Resolve(h.Folder(site)))
	}
	for _, home := range []string{home, site.Home} {
		if rest, inside := strings.CutPrefix(path, home+"/"); inside {
			if top, _, _ := strings.Cut(rest, "/"); strings.HasPrefix(top, ".") || top == "Library" {
				programs = append(programs, filepath.Join(home, top))
			}
		}
	}
	return longest(programs, path) > longest(others, path)
}

// unusualTools finds what [usualTools] lacks: by links, by variables, on the PATH, and in git's settings.
func unusualTools(site Site) (found []string) {
	usual := append(joinEach(site.Root, systemFolders), usualTools(site)...)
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
		return `"` + h.InstallCommand(site) + " --allow-read " + ShellWord(folder) + `"`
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
