package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/internal/commits"
	"github.com/labelseal/labelseal/internal/names"
)

// A project's rules lie in the state folder, since the agent can write the project itself.

// FindProject returns the project that a folder belongs to: its repository's main checkout, or else the folder.
func FindProject(state, folder string) (string, error) {
	project := cmp.Or(commits.Find(folder).Main(), folder)
	return project, followProject(state, project)
}

// followProject notes where a project with rules lies, and brings them along if the user has renamed it. The old
// path keeps them too, since a new clone may take its place.
func followProject(state, project string) error {
	identity := identityOf(project)
	if identity == "" {
		return nil
	}
	note, rules := filepath.Join(state, "projects", ".last-paths", identity), projectFolder(state, project)
	last, err := os.ReadFile(note)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || string(last) == project {
		return err
	}
	if isMissing(rules) {
		former := projectFolder(state, string(last))
		if len(last) == 0 || isMissing(former) {
			return nil
		} else if err := copyFolder(former, rules); err != nil {
			return fmt.Errorf("the project was renamed, and its rules cannot be copied from %s: %w", former, err)
		}
	}
	return writePrivate(note, []byte(project))
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// copyFolder lets no other hook see half of the copy. One of those may make it first.
func copyFolder(from, to string) error {
	draft, err := os.MkdirTemp(filepath.Dir(to), ".copy")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, os.DirFS(from)); err != nil {
		return err
	}
	if err := os.Rename(draft, to); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// projectFolder returns where a project's rules are kept. Those of "" hold in every project.
func projectFolder(state, project string) string {
	if project == "" {
		return filepath.Join(state, "hook")
	}
	return filepath.Join(state, "projects", filepath.Base(project)+"-"+digest(project)[:12])
}

// ProjectPolicyFile returns where a project's own policy is kept.
func ProjectPolicyFile(state, project string) string {
	return PolicyFile(projectFolder(state, project))
}

// Trusted lists the sites and servers whose text the user takes for clean. Its JSON is a stored format.
type Trusted struct {
	Sites   []string `json:"sites,omitempty"`
	Servers []string `json:"servers,omitempty"`
}

func trustedFile(state, project string) string {
	return filepath.Join(projectFolder(state, project), "trusted.json")
}

// LoadTrusted returns what is trusted in one project or, for "", in all.
func LoadTrusted(state, project string) (trusted Trusted, err error) {
	text, err := readText(trustedFile(state, project))
	if errors.Is(err, fs.ErrNotExist) {
		return trusted, nil
	} else if err == nil {
		err = json.Unmarshal(text, &trusted, json.RejectUnknownMembers(true))
	}
	if err = cmp.Or(err, trusted.check()); err != nil {
		return Trusted{}, fmt.Errorf("%s: %w", trustedFile(state, project), err)
	}
	return trusted, nil
}

func (t Trusted) check() error {
	for _, server := range t.Servers {
		if strings.Contains(server, "/") || server == "" || server+"/" == builtinPrefix ||
			names.CheckTool(server+"/tool") != nil {
			return fmt.Errorf("%s is not the name of a server", names.Quote(server))
		}
	}
	_, err := match.HostIn(t.Sites...)
	return err
}

// Trust adds to what [LoadTrusted] returns, or takes from it.
func Trust(state, project string, given Trusted, remove bool) error {
	trusted, err := LoadTrusted(state, project)
	if err = cmp.Or(err, given.check()); err != nil {
		return err
	}
	for _, server := range given.Servers {
		if name, prefixed := strings.CutPrefix(server, "mcp__"); prefixed && !remove {
			name, _, _ = strings.Cut(name, "__")
			return fmt.Errorf("%s names a host's tool; its server is %s", names.Quote(server), names.Quote(name))
		}
	}
	sites, _ := match.HostIn(given.Sites...) // this puts them in lower case
	for list, items := range map[*[]string][]string{&trusted.Sites: sites.Patterns(), &trusted.Servers: given.Servers} {
		for _, item := range items {
			if !remove {
				*list = distinct(append(*list, item))
			} else if at := slices.Index(*list, item); at >= 0 {
				*list = slices.Delete(*list, at, at+1)
			} else {
				return fmt.Errorf(`%s is not trusted there; "envelope-tool hook trust" lists what is`,
					names.Quote(item))
			}
		}
	}
	text, err := json.Marshal(trusted, jsontext.Multiline(true))
	if err != nil {
		return err
	}
	if err := writePrivate(trustedFile(state, project), append(text, '\n')); err != nil || project == "" {
		return err
	}
	return followProject(state, project)
}

// addProjectRules adds the rules of a workspace's project to the policy, and what the user trusts there.
func (g *Guard) addProjectRules(workspace string) error {
	project, err := FindProject(g.site.State, workspace)
	if err != nil {
		return err
	}
	all, err := LoadTrusted(g.site.State, "")
	own, ownErr := LoadTrusted(g.site.State, project)
	if err := cmp.Or(err, ownErr, g.addProjectPolicy(ProjectPolicyFile(g.site.State, project))); err != nil {
		return err
	}
	p := &g.config.Policy
	g.sites = slices.Concat(all.Sites, own.Sites)
	trustPages(p, g.sites)
	trustServers(p, append(all.Servers, own.Servers...))
	return nil
}

// addProjectPolicy lays a file's entries, if it exists, over those of the same names.
func (g *Guard) addProjectPolicy(file string) error {
	if isMissing(file) {
		return nil
	}
	rules, err := policy.Load(file)
	if err != nil {
		return err
	}
	rules.AdmitForUsers = false // the hooks have no users, so "unlabeled: admit" only spells out the default
	if entries := (engine.Policy{Sinks: rules.Sinks, Sources: rules.Sources}); entries.Digest() != rules.Digest() {
		return fmt.Errorf("%s can have only sinks and sources; put the rest in %s", file, PolicyFile(g.site.State))
	}
	p := &g.config.Policy
	p.Sinks, p.Sources = overlaid(p.Sinks, rules.Sinks), overlaid(p.Sources, rules.Sources)
	addBuiltInRules(p)
	g.site.Settings = append(slices.Clip(g.site.Settings), file)
	return nil
}

func overlaid[T any](below, above map[string]T) map[string]T {
	all := map[string]T{}
	maps.Copy(all, below)
	maps.Copy(all, above)
	return all
}
