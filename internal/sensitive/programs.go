package sensitive

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/storepath"
)

// Program is on the list of protected paths. It stands for a path that is [Machine.Installed].
const Program = "/installed-program"

// StandsIn reports whether a path is [Login] or [Program], which name no file.
func StandsIn(path string) bool { return path == Login || path == Program }

// The places in which programs are installed.
var (
	// SystemFolders are those without which no program starts.
	SystemFolders = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /etc /System /Library /private/etc
		/private/var/db /private/var/select`)
	// SharedFolders hold more programs, and the files that anyone may leave for another.
	SharedFolders = strings.Fields(`/opt /sys /snap /nix /gnu /run/current-system /home/linuxbrew /var/lib/dpkg
		/var/cache/fontconfig /Applications /tmp`)

	// HomeTools lists toolchains, their packages and their settings. No entry holds a login.
	HomeTools = strings.Fields(`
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
)

// A Machine says where a user's programs lie. Its paths are absolute and clean.
type Machine struct {
	// Root is the folder that holds [SystemFolders], and Homes the names of the home folder.
	Root  string
	Homes []string
	// Programs holds more folders of programs. Others holds those that have the user's work, wherever they lie.
	Programs, Others []string
}

// Installed reports whether a clean path lies among the user's programs and their settings. No list could name all
// of those that run later, so they go by their place. The nearest folder that is known decides.
func (m Machine) Installed(path string) bool {
	programs := slices.Clone(m.Programs)
	for _, folder := range slices.Concat(SystemFolders, SharedFolders) {
		programs = append(programs, filepath.Join(m.Root, folder))
	}
	for _, home := range m.Homes {
		if rest, inside := strings.CutPrefix(path, home+"/"); inside {
			if top, _, _ := strings.Cut(rest, "/"); strings.HasPrefix(top, ".") || top == "Library" {
				programs = append(programs, filepath.Join(home, top))
			}
			for _, tool := range HomeTools {
				programs = append(programs, filepath.Join(home, tool))
			}
		}
	}
	nearest := func(folders []string) (length int) {
		for _, folder := range folders {
			if storepath.Within(path, folder) {
				length = max(length, len(folder))
			}
		}
		return length
	}
	return nearest(programs) > nearest(slices.Concat(m.Others, m.Homes, []string{filepath.Join(m.Root, "tmp")}))
}
