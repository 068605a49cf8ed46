package hook

import (
	"context"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/lattice"
)

// The program adds the rules in this file to the user's policy, so that a new release guards an old install.

// The policy's names for text that no tool's result accounts for.
const (
	downloadSource = builtinPrefix + "download"
	commitSource   = builtinPrefix + "commit"
	unseenSource   = builtinPrefix + "unseen"
)

// outsiders bears the taints of text that holds no secret, so it leaves out "shell".
var outsiders, _ = lattice.Tolerate("web", "tool", "download", "commit", "forge", "memory")

// documentationSites are those on which an outsider can neither publish nor read the logs. A site that fetches
// what its URL names, as a registry of packages may, does not belong here.
var documentationSites = []string{
	"code.claude.com", "developer.mozilla.org", "doc.rust-lang.org", "docs.anthropic.com", "docs.aws.amazon.com",
	"docs.djangoproject.com", "docs.docker.com", "docs.github.com", "docs.npmjs.com", "docs.oracle.com",
	"docs.python.org", "git-scm.com", "kubernetes.io", "man7.org", "nodejs.org", "peps.python.org", "react.dev",
	"sqlite.org", "www.rfc-editor.org", "www.sqlite.org", "www.typescriptlang.org",
}

// documentationTool matches the tools of the common documentation servers that only search their own index.
var documentationTool = lazy.Regexp(`(?i)^[^/]*(` +
	`context7[^/]*/(resolve.library.id|query.docs|get.library.docs)|` +
	`aws.documentation[^/]*/(search_documentation|read_documentation|recommend)|` +
	`(microsoft|learn)[^/]*/microsoft_(docs_search|code_sample_search)|` +
	`cloudflare[^/]*/search_cloudflare_documentation|` +
	`openai[^/]*/(search_openai_docs|list_openai_docs))$`)

func addBuiltInRules(p *engine.Policy) {
	p.Sinks, p.Sources = overlaid(p.Sinks, nil), overlaid(p.Sources, nil) // either may be nil
	for name, label := range map[string]lattice.Label{
		downloadSource: lattice.Must(lattice.New("download")), commitSource: lattice.Must(lattice.New("commit")),
		unseenSource: lattice.Top(), forgeTool: lattice.Must(lattice.New("forge")),
	} {
		if _, stated := p.Sources[name]; !stated {
			p.Sources[name] = engine.Source{Label: label}
		}
	}
	anyTaint, _ := lattice.Tolerate("*") // but no secret
	addUnlessListed(p.Sinks, forgeTool, engine.Sink{Tolerates: anyTaint})
	for _, name := range []string{fetchTool, searchTool} {
		if sink, listed := p.Sinks[name]; listed && sink.Tolerates.Tolerates("web") {
			sink.Tolerates = sink.Tolerates.Widen(outsiders)
			p.Sinks[name] = sink
		}
	}
}

// addRulesForCall adds the project's rules, and those that only one call needs, before the engine starts.
func (c *conversation) addRulesForCall(ctx context.Context) error {
	err := c.addProjectRules(c.event.Workspace)
	p, call := &c.config.Policy, &c.event.Call
	if c.opening.Wait(); err != nil || c.openingErr != nil {
		return err
	}
	if call.Action == host.Fetch {
		named, err := load[heard](ctx, c.database, c.heardKey())
		sites := slices.Concat(documentationSites, c.sites, c.host.AllowedSites(c.site, c.event.Workspace))
		if named != nil {
			sites = append(sites, named.Sites...)
		}
		limitFetches(p, sites)
		return err
	}
	installed := func(path string) bool { return c.rules.Installed(c.site, c.event.Workspace, path) }
	if call.Action == host.Write && slices.ContainsFunc(c.withLinks(c.spellings(call.Paths)), installed) {
		p.Protected.Add = []string{"/**"}
	}
	if tool := toolName(call); call.Server != "" && documentationTool().MatchString(tool) && !p.Sinks["*"].Deny {
		search, _ := p.Sink(searchTool)
		addUnlessListed(p.Sinks, tool, engine.Sink{Tolerates: search.Tolerates, Ask: true})
	}
	return nil
}

func trustServers(p *engine.Policy, servers []string) {
	anyTaint, _ := lattice.Tolerate("*")
	for _, server := range servers { // hosts respell a server's name, and Codex also its hyphens
		for _, name := range []string{server, hostfacts.ForModel(server), strings.ReplaceAll(server, "-", "_")} {
			addUnlessListed(p.Sinks, name+"/*", engine.Sink{Tolerates: anyTaint, Ask: true})
			addUnlessListed(p.Sources, name+"/*", engine.Source{Label: lattice.Bottom()})
		}
	}
}

// addUnlessListed leaves a tool alone if the user has written any entry for it but "*".
func addUnlessListed[T any](entries map[string]T, tool string, entry T) {
	for pattern := range entries {
		if prefix, wide := strings.CutSuffix(pattern, "*"); pattern == tool || wide && prefix != "" &&
			strings.HasPrefix(tool, prefix) {
			return
		}
	}
	entries[tool] = entry
}

// limitFetches keeps the policy's rule for some sites, and the policy's own cases. A fetch of any other site sends
// data out, as a server's tool does.
func limitFetches(p *engine.Policy, sites []string) {
	sink, listed := p.Sink(fetchTool)
	if !listed {
		return
	}
	named := sink
	named.Cases = nil
	sink.Cases = append(slices.Clone(sink.Cases), engine.SinkCase{When: onSites(sites), Sink: named})
	sink.Tolerates = sink.Tolerates.Narrow(p.Sinks["*"].Tolerates)
	p.Sinks[fetchTool] = sink
}

func trustPages(p *engine.Policy, sites []string) {
	if stated, listed := p.Statement(fetchTool); listed && len(sites) != 0 {
		clean := rule.StatementCase{When: onSites(sites), Statement: engine.Source{Label: lattice.Bottom()}}
		stated.Cases = rule.ListOf(append(stated.Cases.All(), clean)...)
		p.Sources[fetchTool] = stated
	}
}

func onSites(sites []string) match.When {
	hosts, _ := match.HostIn(slices.DeleteFunc(slices.Clone(sites), func(site string) bool {
		_, err := match.HostIn(site)
		return err != nil
	})...)
	return match.When{"url": {Host: hosts}}
}

// heard is what we keep of a conversation, besides its label.
type heard struct {
	// Sites lists those that the user has named.
	Sites []string `json:"sites,omitempty"`
	// Delegated says that it has started a subagent that can search the web with no hook.
	Delegated bool `json:"delegated,omitzero"`
	// Command is the place in the transcript of the user's last command that we have labelled.
	Command int64 `json:"command,omitzero"`
}

func (c *conversation) heardKey() store.Key {
	return store.Key{Kind: heardKind, ID: digest(c.host.Name, c.event.Conversation)}
}

func (c *conversation) hear(ctx context.Context, add func(*heard)) error {
	return change(ctx, c.database, c.heardKey(), sessionTTL, func(old *heard) *heard {
		var next heard
		if old != nil {
			next = *old
		}
		add(&next)
		return &next
	})
}

func (c *conversation) hearSites(ctx context.Context) error {
	const maxSites = 256
	sites := c.event.NamedSites()
	if sites == nil {
		return nil
	}
	return c.hear(ctx, func(h *heard) {
		h.Sites = slices.DeleteFunc(h.Sites, func(site string) bool { return slices.Contains(sites, site) })
		h.Sites = append(h.Sites, distinct(sites)...)
		h.Sites = h.Sites[max(0, len(h.Sites)-maxSites):]
	})
}
