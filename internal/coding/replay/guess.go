package replay

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/labelseal/labelseal/internal/coding/forge"
)

// The reasons for which a command leaves the sandbox.
const (
	pushes       = "a push"
	usesForge    = "a command that writes to the forge, or reads it in another way"
	forgeRefused = "a read of the forge after a secret"
	downloads    = "a download: git fetch, an install, curl"
	usesServer   = "a command that calls a local server"
)

var ownRepository = forge.Repository{Host: "github.com", Owner: "owner", Name: "name"}

// invoking matches where some programs are run in a line of shell.
func invoking(programs string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)(?:^|[;&|(]|\b(?:then|do|sudo) )\s*(?:\w+=\S* +)*(?:` + programs + `)`)
	})
}

const (
	gitWith = `git(?: +-[cC] +\S+)* +`
	word    = `(?:[^\s'";&|()<>]|'[^']*'|"[^"]*")+`
)

// The patterns are compiled when they are used, so that they cost a hook nothing.
var (
	leavers = []struct {
		why     string
		pattern func() *regexp.Regexp
	}{
		{pushes, invoking(gitWith + `push\b`)},
		{usesServer, invoking(`(?:curl|wget) [^;&|\n]*(?:localhost|127\.0\.0\.1)`)},
		{downloads, invoking(gitWith + `(?:fetch|pull|clone|ls-remote)\b|(?:curl|wget|ssh|scp|docker) |` +
			`(?:npm|pnpm|yarn|bun|pip3?|uv|uv pip|cargo|brew|apt|apt-get|gem) +(?:install|i|ci|add|sync|publish)\b|` +
			`go +(?:get|install \S+@|mod +download)`)},
	}
	forgeCall = invoking(`gh((?: +` + word + `)+)(>?)`)
	gitChange = invoking(gitWith + `(?:add|commit|stash|checkout|switch|merge|rebase|reset|cherry-pick|pull|tag)\b`)
)

// guess says what a command would need, by its text. That is good enough for an estimate, and for nothing else.
func guess(command string) need {
	n := need{changesGit: gitChange().MatchString(command)}
	for _, leaver := range leavers {
		if leaver.pattern().MatchString(command) {
			n.outside = cmp.Or(n.outside, leaver.why)
		}
	}
	for _, call := range forgeCall().FindAllStringSubmatch(command, -1) {
		if call[2] != "" { // the 2 of "2>&1" is no argument
			call[1] = strings.TrimSuffix(call[1], " 2")
		}
		if isForgeRead(call[1]) {
			n.readsForge = true
		} else {
			n.outside = cmp.Or(n.outside, usesForge)
		}
	}
	return n
}

// isForgeRead takes the repository that gh's arguments name for the workspace's own, and a variable for a number.
func isForgeRead(arguments string) bool {
	own := ownRepository
	named := regexp.MustCompile(`(?:repos/|--repo[ =]|-R |github\.com/)([\w.-]+)/([\w.-]+)`)
	if found := named.FindStringSubmatch(arguments); found != nil {
		own.Owner, own.Name = found[1], found[2]
	}
	words := regexp.MustCompile(word).FindAllString(arguments, -1)
	for i, text := range words {
		if !strings.Contains(text, "'") {
			text = regexp.MustCompile(`\$\w+|\$\{\w+\}`).ReplaceAllString(text, "1")
		}
		words[i] = regexp.MustCompile(`'([^']*)'|"([^"]*)"`).ReplaceAllString(text, "$1$2")
	}
	return forge.Allowed(words, own)
}
