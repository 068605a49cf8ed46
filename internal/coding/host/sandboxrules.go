package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/storepath"
)

// Rules say what a sandbox should shield, and what it should let through.
type Rules struct {
	Secrets, Protected sensitive.List
	Additions
}

// Additions are what installs have added to the usual sandbox. Their JSON is a stored format.
type Additions struct {
	// Read lists the folders that the user lets commands read, and Variables those that they let them see.
	Read      []string `json:"read,omitempty"`
	Variables []string `json:"variables,omitempty"`
	// Tools lists the toolchains that were found in unusual places.
	Tools []string `json:"tools,omitempty"`
	// Hidden lists the variables that looked like secrets.
	Hidden []string `json:"hidden,omitempty"`
	// Protect lists what a repository runs from a path that has no protected name.
	Protect []string `json:"protect,omitempty"`
	// Worktrees lists the checkouts whose .git is a file.
	Worktrees []string `json:"worktrees,omitempty"`
}

// Allow lets commands read some more folders, which are relative to the workspace, and see some more variables.
func (a *Additions) Allow(site Site, workspace string, folders, variables []string) error {
	for _, folder := range folders {
		folder = Resolve(Absolute(site.AtHome(folder), workspace))
		if _, err := os.Stat(folder); err != nil {
			return fmt.Errorf("--allow-read: %w", err)
		} else if Within(Resolve(site.Home), folder) || Within(folder, Resolve(site.State)) || isGlob(folder) {
			return fmt.Errorf("--allow-read: %s holds your home folder, lies in our state, or has a wildcard", folder)
		}
		a.Read = append(a.Read, folder)
	}
	for _, name := range variables {
		if name = strings.TrimSpace(name); !shellName().MatchString(name) {
			return errors.New("--allow-variable takes a variable's name alone")
		}
		a.Variables = append(a.Variables, name)
	}
	return nil
}

// Discover adds what the machine and a workspace need now, and drops the paths that are gone.
func (r Rules) Discover(site Site, workspace string) Additions {
	a, repository := r.Additions, RepositoryOf(site, workspace)
	a.Tools = existing(append(a.Tools, unusualTools(site)...))
	a.Hidden = slices.Concat(a.Hidden, r.SecretVariables(site))
	a.Hidden = slices.DeleteFunc(a.Hidden, func(name string) bool { return slices.Contains(a.Variables, name) })
	usual := joinEach(workspace, r.protectedNames())
	a.Protect = slices.DeleteFunc(a.Protect, func(path string) bool { return !exists(filepath.Dir(path)) })
	for _, path := range slices.Concat(repository.Runs(), r.linksAtHome(site), site.Settings, []string{site.Program}) {
		if path = Resolve(path); workspace != "" && Within(path, workspace) && !Within(Resolve(site.Home), workspace) &&
			path != workspace && longest(usual, path) < 0 {
			a.Protect = append(a.Protect, path)
		}
	}
	if a.Worktrees = existing(a.Worktrees); repository.linked {
		a.Worktrees = append(a.Worktrees, repository.Top)
	}
	for _, list := range []*[]string{&a.Read, &a.Variables, &a.Tools, &a.Hidden, &a.Protect, &a.Worktrees} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return a
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func existing(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !exists(path) })
}

// shielded returns the built-in entries of a list for a place, less those that the policy excepts everywhere.
func shielded(list sensitive.List, place sensitive.Place) []sensitive.Entry {
	return slices.DeleteFunc(list.Entries(), func(e sensitive.Entry) bool {
		return e.Shield&place == 0 || list.Excepts("/\x00/"+e.Name)
	})
}

// protectedNames lists what must be read-only at the top of a workspace. A sandbox cannot do that by a glob.
func (r Rules) protectedNames() (names []string) {
	for _, entry := range shielded(r.Protected, sensitive.Workspace) {
		// A secret is hidden if it exists. Shielding the name too would fail on a link, which .env often is.
		if entry.Kind&sensitive.Secret == 0 {
			names = append(names, entry.Name)
		}
	}
	for _, glob := range r.Protected.Add {
		if name, anywhere := anyDepth(glob); anywhere && !isGlob(name) {
			names = append(names, name)
		}
	}
	return names
}

// protectedPaths lists the absolute paths that the policy adds.
func (r Rules) protectedPaths() (paths []string) {
	for _, glob := range r.Protected.Add {
		if path := strings.TrimSuffix(glob, "/**"); !isGlob(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func anyDepth(glob string) (name string, anywhere bool) {
	name, anywhere = strings.CutPrefix(strings.TrimPrefix(glob, "/"), "**/")
	return strings.TrimSuffix(name, "/**"), anywhere
}

// linksAtHome lists the protected paths of the home folder that are links, or lie in one.
func (r Rules) linksAtHome(site Site) []string {
	return linksAmong(Resolve(site.Home), shielded(r.Protected, sensitive.Home))
}

// linksAmong returns the paths of those entries in a folder that lead through a link.
func linksAmong(folder string, entries []sensitive.Entry) (paths []string) {
	linksIn := map[string][]string{}
	for _, entry := range entries {
		for at, rest := folder, entry.Name; rest != "" && entry.Name[0] != '/'; {
			if _, listed := linksIn[at]; !listed {
				linksIn[at] = LinksIn(at)
			}
			var name string
			name, rest, _ = strings.Cut(rest, "/")
			for _, link := range linksIn[at] {
				if doublestar.MatchUnvalidated(storepath.Fold(name), storepath.Fold(link)) {
					paths = append(paths, filepath.Join(at, link, rest))
				}
			}
			at += "/" + name
		}
	}
	return paths
}

// secretGlobs lists what to hide in a workspace, relative to it.
func (r Rules) secretGlobs() (globs []string) {
	for _, entry := range shielded(r.Secrets, sensitive.Workspace) {
		globs = append(globs, entry.Glob()[1:])
	}
	for _, glob := range r.Secrets.Add {
		if _, anywhere := anyDepth(glob); anywhere {
			globs = append(globs, strings.TrimPrefix(glob, "/"))
		}
	}
	return globs
}

// secretPaths lists what to hide by its absolute path: our state, what the policy adds, and the secrets
// of the home folder that lie in a folder which commands read.
func (r Rules) secretPaths(site Site) []string {
	paths, readable := []string{site.State}, r.readable(site)
	for _, glob := range r.Secrets.Add {
		if _, anywhere := anyDepth(glob); !anywhere {
			paths = append(paths, strings.TrimSuffix(glob, "/**"))
		}
	}
	for _, path := range r.HomeSecrets(site) {
		if longest(readable, path) >= 0 && exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// HomeSecrets lists where the home folder may hold a secret.
func (r Rules) HomeSecrets(site Site) []string { return atHome(site, r.Secrets) }

// HomeSettings lists the settings in the home folder that toolchains need, and that may hold a login.
func (r Rules) HomeSettings(site Site) []string { return atHome(site, r.Settings()) }

func atHome(site Site, list sensitive.List) (paths []string) {
	for _, entry := range shielded(list, sensitive.Home) {
		paths = append(paths, filepath.Join(site.Home, entry.Name))
	}
	return paths
}

// Settings lists the files that are secrets if they hold a login. There are none unless the policy labels that.
func (r Rules) Settings() sensitive.List {
	if r.Secrets.Kind == 0 {
		return sensitive.List{}
	}
	return sensitive.List{Kind: sensitive.Settings, Except: r.Secrets.Except}
}

// SecretVariables names the variables of this process that commands should not see.
func (r Rules) SecretVariables(site Site) (names []string) {
	for _, variable := range site.Environment {
		name, value, _ := strings.Cut(variable, "=")
		if value != "" && sensitive.IsSecretVariable(name, value) && !slices.Contains(r.Variables, name) {
			names = append(names, name)
		}
	}
	return names
}

// Aliases maps each secret or protected name that leads through a link, at the top of the workspace or the home
// folder, to its target. What git runs from another place counts as a hook.
func (r Rules) Aliases(site Site, workspace string) map[string][]string {
	aliases, repository := map[string][]string{}, RepositoryOf(site, workspace)
	entries := slices.Concat(r.Secrets.Entries(), r.Protected.Entries())
	for _, glob := range slices.Concat(r.Secrets.Add, r.Protected.Add) {
		if name, anywhere := anyDepth(glob); anywhere {
			entries = append(entries, sensitive.Entry{Name: name})
		}
	}
	atHome := slices.Clone(entries)
	entries = slices.DeleteFunc(entries, func(e sensitive.Entry) bool { return e.Shield == sensitive.Home })
	for _, name := range slices.Concat(linksAmong(workspace, entries), linksAmong(Resolve(site.Home), atHome)) {
		aliases[name] = []string{Resolve(name)}
	}
	for _, path := range repository.Runs() {
		if target := Resolve(path); r.Protected.Covers(target) == "" && target != repository.Top {
			name := filepath.Join(repository.Common, "hooks", filepath.Base(path))
			aliases[name] = append(aliases[name], target)
		}
	}
	return aliases
}
