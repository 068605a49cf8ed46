package hook

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/links"
	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

// rulesOf returns what a sandbox should shield. Each file that the policy keeps from some readers is a secret.
func rulesOf(policy engine.Policy, options Options) host.Rules {
	return host.Rules{
		Secrets: labelledFiles(policy, func(label lattice.Label) bool {
			_, public := label.Readers()
			return !public
		}),
		Protected: sensitive.List{
			Kind: sensitive.Protected, Add: policy.Protected.Add, Except: policy.Protected.Except,
		},
		Additions: options.Sandbox,
	}
}

// labelledFiles lists the files to which the policy gives a label that counts.
func labelledFiles(policy engine.Policy, counts func(lattice.Label) bool) sensitive.List {
	list := sensitive.List{Except: policy.Secrets.Except}
	for _, labelled := range policy.Stores[filesStore].Paths {
		for _, glob := range labelled.Patterns {
			switch {
			case !counts(labelled.Label):
			case glob == match.Secrets:
				list.Kind, list.Add = sensitive.Secret, append(list.Add, policy.Secrets.Add...)
			case !match.IsList(glob):
				list.Add = append(list.Add, path.Join("/", glob))
			}
		}
	}
	return list
}

// A nameFilter is a quick test of whether a file's own name could make it a secret or a private key.
type nameFilter struct {
	exact map[string]bool
	globs []string
	// id changes whenever the test does.
	id string
}

func filterOf(lists ...sensitive.List) nameFilter {
	f, patterns := nameFilter{exact: map[string]bool{}}, []string{"*.jwk"}
	for _, list := range lists {
		patterns = append(patterns, list.Add...)
		for _, entry := range list.Entries() {
			patterns = append(patterns, entry.Name)
		}
	}
	for _, pattern := range patterns {
		if name := storepath.Fold(path.Base(strings.TrimSuffix(pattern, "/**"))); strings.ContainsAny(name, "*?[{") {
			f.globs = append(f.globs, name)
		} else {
			f.exact[name] = true
		}
	}
	f.id = digest(append(patterns, "and their backups")...)
	return f
}

func (f nameFilter) passes(name string) bool {
	name = storepath.Fold(name)
	return f.matches(name) || sensitive.Original(name) != name && f.matches(sensitive.Original(name))
}

func (f nameFilter) matches(name string) bool {
	return f.exact[name] || slices.ContainsFunc(f.globs, func(glob string) bool {
		ending := glob[strings.LastIndexAny(glob, "*?]}")+1:]
		return strings.HasSuffix(name, ending) && doublestar.MatchUnvalidated(glob, name)
	})
}

// holdsNoSecrets reports whether a folder of this name has only installed packages, or what git or our commands
// made. Many a package comes with a key for its tests.
func holdsNoSecrets(name string) bool {
	return name == "node_modules" || name == "site-packages" || name == ".git" || name == host.Scratch
}

// findSecrets returns the secrets, the other files with a label of their own, and the private keys below a folder.
func (g *Guard) findSecrets(ctx context.Context, folder string) []string {
	filter := filterOf(g.labelled, g.rules.Settings())
	return slices.DeleteFunc(g.findNames(ctx, folder, filter.id, filter.passes), func(path string) bool {
		return g.labelled.Covers(path) == "" && !isPrivateKey(path) && !g.holdsLogin(path) || holdsNothing(path)
	})
}

// holdsLogin reports whether a file of settings is a secret by its text, and not already by its name.
func (g *Guard) holdsLogin(path string) bool {
	return links.HoldsLogin(g.rules.Settings(), path) && g.rules.Secrets.Covers(path) == ""
}

// loginIn returns the path that stands for a login, if one of some files holds one.
func (g *Guard) loginIn(paths []string) []string {
	if !slices.ContainsFunc(paths, g.holdsLogin) {
		return nil
	}
	return []string{sensitive.Login}
}

// holdsNothing is true of a sandbox's stand-in for a missing path, and of a Python environment named .env.
func holdsNothing(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return err != nil || info.Size() == 0
	}
	names, _ := os.ReadDir(path) // what we cannot read, the host cannot either
	_, err = os.Lstat(filepath.Join(path, "pyvenv.cfg"))
	return len(names) == 0 || err == nil
}

// secretsBelow returns what a search of a folder may show: a path for each kind of secret, and each private key.
func (c *conversation) secretsBelow(ctx context.Context, folder string) (found []string) {
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
		return nil
	}
	candidates := c.findSecrets(ctx, folder)
	if len(candidates) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for _, path := range slices.DeleteFunc(candidates, c.host.Unsearched(c.site, c.event, folder)) {
		if glob := c.labelled.Covers(path); !seen[glob] || isPrivateKey(path) {
			found, seen[glob] = append(found, path), true
		}
	}
	return found
}
