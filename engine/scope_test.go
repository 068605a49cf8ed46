package engine_test

import (
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
)

func TestAScopeNamesTheAudienceAndThePartOfTheStore(t *testing.T) {
	r := newRig(t, withRules(`
version: 1
sinks:
  web/fetch: {tolerates: top}
  git/push: {tolerates: [web], scope: [owner, repo], audience: ["group:git/$scope"], store: git}
  git/read: {tolerates: top, scope: [owner, repo], reads_store: git}
sources: {git/*: {label: []}}`))
	private := web.Join(onlyFor("group:git/acme/api", "group:git/"))
	c := r.chat().after(private)
	c.hold("git/push", `{"owner": "Acme", "repo": "API"}`, bare)
	for _, elsewhere := range []string{
		`{"owner": "acme", "repo": "web"}`, `{"owner": "acme/api"}`, `{"owner": "acme", "repo": ["api", "web"]}`,
		`{"owner": "acme", "repo": "api", "Repo": "web"}`, `{"owner": "acme", "repo": "web/../api"}`, `{}`,
	} {
		c.denies(engine.Reader, "git/push", elsewhere)
	}
	for arguments, written := range map[string]bool{
		`{"owner": "acme", "repo": "api"}`: true, `{"owner": "acme", "repo": "web"}`: false, `{"owner": "acme"}`: true,
	} {
		if got := r.chat().hold("git/read", arguments, bare).Label; got.HasTaint("web") != written {
			t.Errorf("%s is %s", arguments, got)
		}
	}
	for _, sink := range []string{`{audience: ["$scope"]}`, `{scope: [a]}`, `{scope: [a], store: s, entries: [b]}`} {
		if _, err := policy.Parse([]byte("{version: 1, sinks: {t: " + sink + "}}")); err == nil {
			t.Errorf("%s was accepted", sink)
		}
	}
}
