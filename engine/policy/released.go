package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/lattice"
)

// A writtenList is a built-in list as a release spelled it out in users' policies. These must not change.
type writtenList struct {
	name  string
	globs []string
}

var (
	presetSecrets = writtenList{match.Secrets, []string{
		"/**/.env", "/**/.env.*", "/**/*.{pem,key,jwk,p12,pfx}", "/**/id_{rsa,ecdsa,ed25519}",
		"/**/{.netrc,.npmrc,.pypirc,.pgpass,.git-credentials}", "/**/{.ssh,.aws,.gnupg,.kube,.docker}/**",
		"/**/.config/gh/**", "/**/{.claude,.codex,.gemini}/{.credentials,auth,oauth_creds}.json",
	}}
	presetProtected = writtenList{match.Protected, []string{
		"/**/{.git,.husky,.githooks,.github,.circleci,.ssh,.labelseal}/**", "/**/{HEAD,.gitconfig}",
		"/**/{.vscode,.cursor,.claude,.codex,.gemini,.agents}/**", "/**/{CLAUDE,AGENTS,GEMINI}*.md",
		"/**/{mcp.json,.mcp.json,.claude.json,*.lock.json,*.labelseal,policy.yaml,memory.json,memory.jsonl}",
		"/**/{.gitlab-ci.yml,.pre-commit-config.yaml,Jenkinsfile,.envrc,.profile,.bash*,.zsh*,.zprofile}",
		"/**/{.travis.yml,azure-pipelines.yml,.zlogin,.zlogout,.env}", "/**/.buildkite/**", "/**/.local/bin/**",
		"/**/.config/{git,fish,autostart,systemd}/**", "/**/Library/{LaunchAgents,Application Support}/**",
	}}
	hookSecrets = writtenList{match.Secrets, []string{
		"/**/.env", "/**/.env.*", "/**/*.jwk", "/**/.netrc", "/**/.git-credentials", "/**/.ssh/**", "/**/.aws/**",
		"/**/.config/gh/**", "/**/.pgpass", "/**/.pypirc", "/**/.kube/config", "/**/.docker/config.json",
		"/**/.claude/.credentials.json", "/**/.codex/auth.json", "/**/.gemini/oauth_creds.json",
	}}
	hookProtected = writtenList{match.Protected, []string{
		"/**/{.git,.husky,.githooks,.github,.circleci,.buildkite,.vscode,.claude,.codex,.gemini,.agents,.ssh}/**",
		"/**/{CLAUDE.md,CLAUDE.local.md,AGENTS.md,AGENTS.override.md,GEMINI.md,.mcp.json,.claude.json}",
		"/**/{.gitlab-ci.yml,.travis.yml,azure-pipelines.yml,Jenkinsfile,.pre-commit-config.yaml,.gitconfig}",
		"/**/{.profile,.bashrc,.bash_profile,.bash_login,.zshrc,.zshenv,.zprofile,.zlogin,.envrc}",
		"/**/{.bash_aliases,.bash_logout,.zlogout,.env}", "/**/.local/bin/**",
		"/**/.config/{git,fish,autostart,systemd}/**", "/**/Library/{LaunchAgents,Application Support}/**",
		"/etc/**", "/private/etc/**",
	}}
)

// missingFrom returns the globs that a user has removed. It reports false unless most are left.
func (w writtenList) missingFrom(globs []string) (missing []string, isThis bool) {
	missing = slices.DeleteFunc(slices.Clone(w.globs), func(glob string) bool { return slices.Contains(globs, glob) })
	return missing, 2*len(missing) < len(w.globs)
}

func (w writtenList) labels(store rule.Store) bool {
	return slices.ContainsFunc(store.Paths, func(labelled rule.PathLabel) bool {
		_, found := w.missingFrom(labelled.Patterns)
		return found
	})
}

// serversFiles labels the files in which the presets' servers keep what they have seen.
func serversFiles() []rule.PathLabel {
	return []rule.PathLabel{
		{Patterns: []string{"/**/.playwright-mcp/**"}, Label: lattice.Must(lattice.New("web"))},
		{Patterns: []string{"/**/memory.jsonl"}, Label: lattice.Must(lattice.New("memory"))},
	}
}

// upgrade reads a valid policy that "mcp init" or "hook install" once wrote as they would write it now.
func upgrade(p *rule.Policy) {
	if _, isHooks := p.Sinks["host/confined"]; isHooks {
		p.Name = cmp.Or(p.Name, "coding")
	}
	isDraft := presetSecrets.labels(p.Stores[rule.FormerFilesStore])
	if files := p.Stores[rule.FilesStore]; hookSecrets.labels(files) {
		p.Stores[rule.FilesStore] = rule.Store{Paths: append(files.Paths, serversFiles()...)}
	}
	for _, store := range p.Stores {
		for i := range store.Paths {
			store.Paths[i].Patterns, _ = withBuiltInList(p, store.Paths[i].Patterns)
		}
	}
	for _, sink := range p.Sinks {
		for _, c := range sink.Cases {
			for argument, condition := range c.When {
				if globs, changed := withBuiltInList(p, condition.Path.Globs()); changed {
					condition.Path, _ = match.PathIn(globs...) // each has been accepted
					c.When[argument] = condition
				}
			}
		}
	}
	if isDraft {
		shareFiles(p)
		guardGitHooks(p)
	}
}

// withBuiltInList puts a list's name in the place of its globs. What the user added
// stays, and what they removed becomes an exception.
func withBuiltInList(p *rule.Policy, globs []string) (_ []string, changed bool) {
	for _, written := range []writtenList{presetSecrets, presetProtected, hookSecrets, hookProtected} {
		missing, found := written.missingFrom(globs)
		if !found {
			continue
		}
		except := &p.Secrets.Except
		if written.name == match.Protected {
			except = &p.Protected.Except
		}
		*except = append(*except, missing...)
		slices.Sort(*except)
		*except = slices.Compact(*except)
		isWritten := func(glob string) bool { return slices.Contains(written.globs, glob) }
		return append(slices.DeleteFunc(slices.Clone(globs), isWritten), written.name), true
	}
	return globs, false
}

// shareFiles moves a draft from the presets' own store to the one that the hooks use too.
func shareFiles(p *rule.Policy) {
	rename := func(stores ...*string) {
		for _, name := range stores {
			if *name == rule.FormerFilesStore {
				*name = rule.FilesStore
			}
		}
	}
	for pattern, sink := range p.Sinks {
		rename(&sink.Store, &sink.ReadsStore, &sink.ActsOnStore)
		for i := range sink.Cases {
			inCase := &sink.Cases[i].Sink
			rename(&inCase.Store, &inCase.ReadsStore, &inCase.ActsOnStore)
		}
		p.Sinks[pattern] = sink
	}
	for pattern, stated := range p.Sources {
		cases := stated.Cases.All()
		for i := range cases {
			rename(&cases[i].Statement.Store)
		}
		rename(&stated.Store)
		stated.Cases = rule.ListOf(cases...)
		p.Sources[pattern] = stated
	}
	downloads := rule.PathLabel{
		Patterns: []string{"/{home,Users}/*/Downloads/**", "/root/Downloads/**", "/*:/Users/*/Downloads/**"},
		Label:    lattice.Must(lattice.New("download")),
	}
	paths := slices.Concat(p.Stores[rule.FilesStore].Paths, p.Stores[rule.FormerFilesStore].Paths)
	p.Stores[rule.FilesStore] = rule.Store{Paths: append(paths, downloads)}
	delete(p.Stores, rule.FormerFilesStore)
}

// guardGitHooks replaces the git preset's rule, unless the user has edited it, for the tools that run git's hooks.
func guardGitHooks(p *rule.Policy) {
	anyTaint, _ := lattice.Tolerate("*")
	digest := func(sink rule.Sink) string { return rule.Policy{Sinks: map[string]rule.Sink{"": sink}}.Digest() }
	drafted := digest(rule.Sink{
		Tolerates: anyTaint, Audience: rule.SeenBy(), Store: "history", Writes: new(lattice.Bottom()),
	})
	runsHooks := []string{"git_commit", "git_checkout", "git_create_branch"}
	for _, pattern := range slices.Sorted(maps.Keys(p.Sinks)) {
		server, tool, _ := strings.Cut(pattern, "/")
		sink := p.Sinks[pattern]
		if slices.Contains(runsHooks, tool) && digest(sink) == drafted {
			sink.Tolerates, sink.Audience = lattice.Ceiling{}, rule.Audience{}
			sink.Ask, sink.ActsOnStore = true, rule.FilesStore
			sink.Entries, sink.FilesOnly, sink.NamesOnly = []string{"repo_path"}, true, true
			sink.Root, sink.LiteralPaths = p.Sinks[server+"/git_status"].Root, true
			p.Sinks[pattern] = sink
		}
	}
}
