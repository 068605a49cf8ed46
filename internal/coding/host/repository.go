package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/lazy"
)

// foldersAbove lists the folders from the top of the repository down to the
// workspace's parent. It looks past the nearest .git, which a command may have
// made, but not as far as a repository that holds the user's whole home folder.
func foldersAbove(site Site, workspace string) (folders []string) {
	var passed []string
	home, inRepository := Resolve(site.Home), hasGit(workspace)
	for folder := workspace; folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		if inRepository && Within(home, folder) {
			break
		}
		if passed = append(passed, folder); hasGit(folder) {
			folders, inRepository = passed, true
		}
	}
	slices.Reverse(folders)
	return folders
}

// hasGit reports whether a folder has a real .git. Sandboxes make empty ones, as Codex does in /tmp.
func hasGit(folder string) bool {
	info, err := os.Stat(filepath.Join(folder, ".git"))
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(folder, ".git/HEAD"))
		return err == nil
	}
	return err == nil && info.Size() != 0
}

// otherRoots lists the tops of the repositories that a workspace belongs to, apart
// from itself: those above it, and the main one of a linked worktree.
func otherRoots(site Site, workspace string) (roots []string) {
	for _, folder := range append(foldersAbove(site, workspace), workspace) {
		if main, _, found := strings.Cut(pointedAt(folder, ".git"), "/.git/worktrees/"); found {
			roots = append(roots, main)
		}
		if folder != workspace && hasGit(folder) {
			roots = append(roots, folder)
		}
	}
	return roots
}

// pointedAt returns the folder that one of git's pointer files names, or "".
func pointedAt(folder, name string) string {
	text, _ := readSettings(filepath.Join(folder, name)) // .git is most often a folder
	if target := strings.TrimPrefix(strings.TrimSpace(string(text)), "gitdir: "); target != "" {
		return Resolve(Absolute(target, folder))
	}
	return ""
}

// A Repository is the one that a folder is checked out from. Its paths are empty if there is none.
type Repository struct {
	// Top is the top of the checkout. Own is git's folder for it, and Common the one that all worktrees share.
	Top, Own, Common string
	// linked says that .git is a file.
	linked bool
	site   Site
}

// RepositoryOf returns the nearest one, at or above a folder.
func RepositoryOf(site Site, folder string) Repository {
	for !filepath.IsAbs(folder) || !hasGit(folder) {
		if folder == filepath.Dir(folder) {
			return Repository{site: site}
		}
		folder = filepath.Dir(folder)
	}
	r := Repository{Top: folder, Own: pointedAt(folder, ".git"), site: site}
	if r.linked = r.Own != ""; !r.linked {
		r.Own = filepath.Join(folder, ".git")
	}
	if r.Common = pointedAt(r.Own, "commondir"); r.Common == "" {
		r.Common = r.Own
	}
	return r
}

func (r Repository) settings() gitSettings {
	if r.Top == "" {
		return readGitSettings(r.site, userGitFiles(r.site), "")
	}
	return readGitSettings(r.site, append(userGitFiles(r.site), r.Common+"/config", r.Own+"/config.worktree"), r.Top)
}

// Runs lists what decides which programs git runs: its settings, its folders of hooks, and the links in those.
func (r Repository) Runs() (paths []string) {
	if r.Top == "" {
		return nil
	}
	settings := r.settings()
	for _, folder := range append(settings.hooks, r.Common+"/hooks", r.Top+"/.husky", r.Top+"/.githooks") {
		paths = append(append(paths, folder), joinEach(folder, LinksIn(folder))...)
	}
	return slices.Concat(paths, settings.included, []string{r.Common + "/config"})
}

// Logins lists the files of git's settings that hold a password or a token.
func (r Repository) Logins() []string { return r.settings().logins }

// SignsCommits reports whether git is set to sign each commit.
func (r Repository) SignsCommits() bool { return r.settings().signs }

func userGitFiles(site Site) []string {
	return joinEach(site.Home, []string{".gitconfig", ".config/git/config"})
}

type gitSettings struct {
	// files holds included, and the other files that git reads because of a setting.
	included, files, hooks, logins []string
	signs                          bool
}

var (
	gitSetting = lazy.Regexp(
		`(?im)^[ \t]*(?:\[([\w.]+).*?\])?[ \t]*(?:([a-z][\w-]*)[ \t]*=[ \t]*((?:"[^"\n]*"|[^"#;\r\n])*))?`)
	gitLogin = lazy.Regexp(
		`(?im)https?://([^/\s:@]*:[^/\s@]+|[\w-]{30,})@|^\s*(extraheader|\w*token|\w*pass(word)?)\s*=\s*\S`)
)

// readGitSettings takes every value that might hold, whatever its conditions. Running git would cost more than
// the rest of a hook.
func readGitSettings(site Site, files []string, top string) (s gitSettings) {
	const maxFiles = 64
	for i := 0; i < len(files) && i < maxFiles; i++ { // an include adds to files
		text, _ := readSettings(files[i]) // git cannot read it either
		if gitLogin().Match(text) {
			s.logins = append(s.logins, files[i])
		}
		var section string
		for _, match := range gitSetting().FindAllStringSubmatch(string(text), -1) {
			if match[1] != "" {
				section = strings.TrimSuffix(strings.ToLower(match[1]), "if") // includeIf
			}
			value := site.AtHome(strings.ReplaceAll(strings.TrimSpace(match[3]), `"`, ""))
			switch section + "." + strings.ToLower(match[2]) {
			case "include.path":
				if file := filepath.Clean(Absolute(value, filepath.Dir(files[i]))); !slices.Contains(files, file) {
					files, s.included, s.files = append(files, file), append(s.included, file), append(s.files, file)
				}
			case "core.hookspath":
				s.hooks = append(s.hooks, filepath.Clean(Absolute(value, top)))
				s.files = append(s.files, value)
			case "core.excludesfile", "core.attributesfile", "commit.template":
				s.files = append(s.files, value)
			case "commit.gpgsign":
				s.signs = slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
			}
		}
	}
	return s
}
