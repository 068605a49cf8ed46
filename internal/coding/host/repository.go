package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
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
		link, _ := readSettings(filepath.Join(folder, ".git")) // most often it is a folder
		if target, linked := strings.CutPrefix(strings.TrimSpace(string(link)), "gitdir: "); linked {
			if main, _, found := strings.Cut(Resolve(Absolute(target, folder)), "/.git/worktrees/"); found {
				roots = append(roots, main)
			}
		}
		if folder != workspace && hasGit(folder) {
			roots = append(roots, folder)
		}
	}
	return roots
}

// secretsAbove lists the repository's secrets that lie in a folder above the
// workspace, where a sandbox's globs for the workspace do not reach.
func secretsAbove(site Site, workspace string, globs []string) (paths []string) {
	for _, folder := range foldersAbove(site, workspace) {
		for _, glob := range globs {
			names, _ := doublestar.Glob(os.DirFS(folder), strings.TrimSuffix(strings.TrimPrefix(glob, "**/"), "/**"))
			for _, name := range names {
				paths = append(paths, filepath.Join(folder, name))
			}
		}
	}
	return paths
}
