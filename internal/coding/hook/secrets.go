package hook

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/storepath"
)

// keyFiles covers our private keys, which no policy can open to the file tools.
const keyFiles = "/**/*.jwk"

// hiddenSecrets holds those of the built-in secrets that the sandboxes hide.
var hiddenSecrets = []string{
	"/**/.env", "/**/.env.*", "/**/*.jwk", "/**/.netrc", "/**/.git-credentials", "/**/.ssh/**", "/**/.aws/**",
	"/**/.config/gh/**", "/**/.pgpass", "/**/.pypirc", "/**/.kube/config", "/**/.docker/config.json",
	"/**/.claude/.credentials.json", "/**/.codex/auth.json", "/**/.gemini/oauth_creds.json",
}

// secretsOf returns the globs of the files that have a label of their own.
func secretsOf(rules engine.Policy) (globs []string) {
	for _, labelled := range rules.Stores[filesStore].Paths {
		if labelled.Patterns[0] == "/**/.playwright-mcp/**" || labelled.Patterns[0] == "/**/memory.jsonl" {
			continue // an install's sandbox does not hide these
		}
		for _, glob := range labelled.Patterns {
			if glob == match.Secrets {
				globs = slices.Concat(globs, hiddenSecrets, rules.Secrets.Add)
			} else if !match.IsList(glob) {
				globs = append(globs, filepath.ToSlash(filepath.Join("/", glob)))
			}
		}
	}
	return slices.DeleteFunc(globs, func(glob string) bool {
		return slices.Contains(rules.Secrets.Except, glob)
	})
}

func (g *Guard) isSecret(path string) bool {
	return slices.ContainsFunc(g.secrets, func(pattern string) bool {
		glob, _ := storepath.ParseGlob(pattern) // the engine has accepted it
		return glob.Reaches(path, false)
	})
}

// linkableSecrets returns the names, from the top of a folder, of the secrets that may lead through a link.
func (g *Guard) linkableSecrets(folder string) (names []string) {
	links := host.LinksIn(folder)
	for _, glob := range g.secrets {
		name, anywhere := strings.CutPrefix(glob, "/**/")
		switch name = strings.TrimSuffix(name, "/**"); {
		case !anywhere:
		case strings.Contains(name, "/"):
			matches, _ := fs.Glob(os.DirFS(folder), name) // a bad pattern has none
			names = append(names, matches...)
		default:
			for _, link := range links {
				if doublestar.MatchUnvalidated(storepath.Fold(name), storepath.Fold(link)) {
					names = append(names, link)
				}
			}
		}
	}
	return names
}

// secretsBelow returns what a search of a folder may show: a path for each glob
// of secrets that matches one, and each private key.
func (c *conversation) secretsBelow(ctx context.Context, folder string) (found []string) {
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
		return nil
	}
	patterns := c.host.Searchable(c.site, c.event, folder, distinct(append([]string{keyFiles}, c.secrets...)))
	if len(patterns) == 0 {
		return nil
	}
	var globs []storepath.Glob
	for _, pattern := range patterns {
		glob, _ := storepath.ParseGlob(pattern) // the engine has accepted it
		globs = append(globs, glob)
	}
	candidates := c.findNames(ctx, folder, digest(patterns...), func(name string) bool {
		name = storepath.Fold(name)
		return slices.ContainsFunc(globs, func(glob storepath.Glob) bool { return endsIn(glob, name) })
	})
	for _, path := range candidates {
		unmatched := len(globs)
		globs = slices.DeleteFunc(globs, func(glob storepath.Glob) bool { return glob.Reaches(path, false) })
		if len(globs) < unmatched || isPrivateKey(path) {
			found = append(found, path)
		}
	}
	return found
}

// endsIn is a quick test of whether a glob's last name is this one.
func endsIn(glob storepath.Glob, name string) bool {
	for _, segment := range slices.Backward(glob) {
		if segment != "**" {
			return doublestar.MatchUnvalidated(segment, name)
		}
	}
	return true
}
