package gateway

import (
	"bytes"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/links"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// linksOnThisMachine is for one call. A file that is a secret by its text, or protected by its place, also gets the
// name that stands for that on the built-in list.
func (g *Gateway) linksOnThisMachine() match.Links {
	var finder links.Finder
	machine := sync.OnceValue(func() sensitive.Machine {
		home, _ := os.UserHomeDir() // without one, the other places still count
		return links.Machine("/", home, os.Getenv("PATH"))
	})
	policy := sync.OnceValue(g.engine.Policy)
	return func(root, name string) []string {
		if !filepath.IsAbs(name) {
			name = root + "/" + name
		}
		others, rules, served := finder.OtherNames(name), policy(), machine()
		served.Others = []string{root} // as a workspace is to the hooks
		for _, file := range append(slices.Clone(others), filepath.Clean(name)) {
			if links.ReachesLogin(settingsIn(rules), file) {
				others = append(others, sensitive.Login)
			}
			if served.Installed(file) && !(sensitive.List{Except: rules.Protected.Except}).Excepts(file) {
				others = append(others, sensitive.Program)
			}
		}
		return others
	}
}

func settingsIn(rules engine.Policy) sensitive.List {
	return sensitive.List{Kind: sensitive.Settings, Except: rules.Secrets.Except}
}

// showsLogin reports whether a reply that shows some files has settings among them, and a login in its text.
func showsLogin(settings sensitive.List, paths []string, reply jsonrpc.Reply) bool {
	if !slices.ContainsFunc(paths, func(file string) bool { return settings.Covers(file) != "" }) {
		return false
	}
	var blocks []jsontext.Value
	err := json.Unmarshal(jsonrpc.Members(reply.Result)["content"], &blocks)
	return err != nil || slices.ContainsFunc(blocks, func(block jsontext.Value) bool {
		return sensitive.HoldsLogin(jsonrpc.Text(jsonrpc.Members(block)["text"]))
	})
}

// labelOfShownFiles returns what the policy says of the files in a diff, which git may have from its history.
func (g *Gateway) labelOfShownFiles(call outgoing, params jsonrpc.Object, reply jsonrpc.Reply) lattice.Label {
	paths := shownFiles(jsonrpc.Members(params["arguments"]), reply)
	if paths == nil {
		return lattice.Bottom()
	}
	rules := g.engine.Policy()
	sink, _ := rules.Sink(call.tool)
	if sink.NamesOnly || !slices.Contains([]string{sink.Store, sink.ReadsStore, sink.ActsOnStore}, rule.FilesStore) {
		return lattice.Bottom()
	}
	if showsLogin(settingsIn(rules), paths, reply) {
		paths = append(paths, sensitive.Login)
	}
	label := lattice.Bottom()
	for _, source := range rules.PathLabels(rule.Place{Store: rule.FilesStore, Paths: paths}, false) {
		label = label.Join(source.Label)
	}
	return label
}

// GuardOwnFiles returns rules with more paths on the built-in lists. The config, which may hold
// tokens, and the state folder are secret. They and the others are protected. A path may be empty.
// The presets' label for downloads is also given to the folder in which this user has them.
func GuardOwnFiles(rules engine.Policy, config, state string, others ...string) engine.Policy {
	if rules.Stores[rule.FilesStore].Paths == nil {
		return rules // no server reaches the files, and replicas keep one digest
	}
	rules, secrets := withOwnDownloads(rules), globsFor(state)
	for _, glob := range globsFor(config) {
		// With its full path, a diff of the repository that holds it would count as secret.
		secrets = append(secrets, "/**/"+path.Base(glob))
	}
	rules.Secrets.Add = slices.Concat(rules.Secrets.Add, secrets)
	rules.Protected.Add = slices.Concat(rules.Protected.Add, globsFor(config, state), globsFor(others...))
	return rules
}

func withOwnDownloads(rules engine.Policy) engine.Policy {
	const drafted, underWSL = "/{home,Users}/*/Downloads/**", "/mnt/?/Users/*/Downloads/**"
	globs := []string{underWSL}
	if home, err := os.UserHomeDir(); err == nil {
		for _, folder := range globsFor(links.Downloads(home)...) {
			globs = append(globs, folder+"/**")
		}
	}
	disk := rules.Stores[rule.FilesStore]
	disk.Paths = slices.Clone(disk.Paths)
	for i, labelled := range disk.Paths {
		if slices.Contains(labelled.Patterns, drafted) {
			disk.Paths[i].Patterns = names.Distinct(slices.Concat(labelled.Patterns, globs)...)
		}
	}
	rules.Stores = maps.Clone(rules.Stores)
	rules.Stores[rule.FilesStore] = disk
	return rules
}

var unfitForGlob = lazy.Regexp(`[][{}*?~%\\]+`)

func globsFor(paths ...string) (globs []string) {
	for _, name := range paths {
		if whole, err := filepath.Abs(name); err == nil && name != "" {
			target, _ := links.Follow(whole)
			for _, one := range slices.Compact([]string{whole, target}) {
				globs = append(globs, unfitForGlob().ReplaceAllString(filepath.ToSlash(one), "*"))
			}
		}
	}
	return globs
}

// diffHeader finds, in the JSON of a reply, the name of each file that a unified diff shows.
var diffHeader = lazy.Regexp(`(?:"|\\n)(?:---|\+\+\+) (?:\\")?((?:[^"\\]|\\[^nt"r])+)`)

// shownFiles returns the files whose contents a call shows without naming them in its
// entries: those in a diff, and the one in a git revision such as HEAD:.env.
func shownFiles(arguments jsonrpc.Object, reply jsonrpc.Reply) (paths []string) {
	repository := path.Join("/", jsonrpc.Text(arguments["repo_path"]))
	add := func(names ...string) {
		for _, name := range names {
			if file := path.Join(repository, name); file != repository { // a folder's listing shows no contents
				paths = append(paths, file)
			}
		}
	}
	if _, name, found := strings.Cut(jsonrpc.Text(arguments["revision"]), ":"); found {
		_, afterStage, _ := strings.Cut(name, ":") // as in :0:.env
		add(name, afterStage)
	}
	for _, header := range diffHeaders(reply) {
		name := jsonrpc.Text([]byte(`"` + string(header[1]) + `"`))
		// Git puts a/ or the like before a name, unless it is told not to.
		_, bare, _ := strings.Cut(name, "/")
		add(name, bare)
	}
	return paths
}

func diffHeaders(reply jsonrpc.Reply) [][][]byte {
	if !bytes.Contains(reply.Result, []byte("+++ ")) { // much quicker than the search
		return nil
	}
	return diffHeader().FindAllSubmatch(reply.Result, -1)
}
