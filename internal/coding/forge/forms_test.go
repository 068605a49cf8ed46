package forge

import (
	"fmt"
	"strings"
	"testing"
)

var (
	shop  = Repository{"github.com", "acme", "shop"}
	fork  = Repository{"github.com", "dev", "shop"}
	clone = Place{Own: []Repository{shop, fork}, Head: "fix/greeting", HeadURL: "git@github.com:dev/shop.git"}
)

// words splits at spaces. A "·" stands for a space inside an argument.
func words(line string) (arguments []string) {
	for word := range strings.FieldsSeq(line) {
		arguments = append(arguments, strings.ReplaceAll(word, "·", " "))
	}
	return arguments
}

const (
	inShop  = " --repo=github.com/acme/shop"
	onHub   = " --hostname=github.com"
	threads = `query($o:String!,$n:Int!){repository(owner:$o,name:"shop"){pullRequest(number:$n){` +
		`reviewThreads(first:50,after:"Y3Vy=="){nodes{isResolved·comments(last:1){nodes{author{login}·body}}}}}}}`
)

var reads = map[string]string{
	"pr view 7 -c":                 "pr view --comments=true" + inShop + " 7",
	"pr view":                      "pr view" + inShop + " dev:fix/greeting",
	"pr checks -R dev/shop":        "pr checks --repo=github.com/dev/shop fix/greeting",
	"pr diff #7 --name-only":       "pr diff --name-only=true" + inShop + " 7",
	"issue view 3 --json a -q.[]":  "issue view --json=a --jq=.[]" + inShop + " 3",
	"pr ls -dL5 -l good·first":     "pr list --draft=true --limit=5 --label=good·first" + inShop,
	`issue list -S a·label:"b·c"`:  `issue list --search=a·label:"b·c"` + inShop,
	"run view 8 --log-failed":      "run view --log-failed=true" + inShop + " 8",
	"run list -w ci.yml -b --web":  "run list --workflow=ci.yml --branch=--web" + inShop,
	"release view v1.2":            "release view" + inShop + " v1.2",
	"repo view ACME/Shop --json a": "repo view --json=a github.com/acme/shop",

	"pr view https://github.com/acme/shop/pull/7/files": "pr view" + inShop + " 7",

	"api /repos/{owner}/{repo}/pulls/7/comments --paginate": "api --paginate=true --method=GET " +
		"repos/acme/shop/pulls/7/comments" + onHub,
	"api repos/:owner/:repo/pulls?head=dev:branch": "api --method=GET repos/acme/shop/pulls?head=dev%3Abranch" + onHub,
	"api -X get repos/acme/shop/issues -F page=2 -F state=all": "api --field=page=2 --raw-field=state=all " +
		"--method=GET repos/acme/shop/issues" + onHub,
	"api repos/acme/shop/commits/{branch}/check-runs": "api --method=GET " +
		"repos/acme/shop/commits/fix/greeting/check-runs" + onHub,
	"api graphql -F o={owner} -F n=7 -f query=" + threads: "api --raw-field=o=acme --field=n=7 --raw-field=query=" +
		threads + " graphql" + onHub,
}

func TestAReadIsBuiltAnew(t *testing.T) {
	for given, want := range reads {
		if got, _, err := clone.Translate(words(given)); err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", words(want)) {
			t.Errorf("%s gives %q, %v", given, got, err)
		}
	}
	if !Allowed(words("pr view"), shop) || Allowed(words("pr view -R dev/shop"), shop) {
		t.Error("Allowed differs from Translate")
	}
}

func TestAllElseIsRefused(t *testing.T) {
	const query = `api graphql -f query=`
	const own = query + `{repository(owner:"acme",name:"shop")`
	for kind, lines := range map[string][]string{
		"a write": {
			"pr comment 7 --body x", "pr merge 7", "run rerun 8", "api repos/acme/shop/issues -f title=x",
			"api -X DELETE repos/acme/shop/issues/comments/1", "api -X GET -X POST repos/acme/shop/issues",
			"api repos/acme/shop/issues -H X-HTTP-Method-Override:POST", "api repos/acme/shop/issues?_method=POST",
			"api repos/acme/shop/releases/assets/1", query + `mutation{repository(owner:"acme",name:"shop"){id}}`,
			own + `{id}}·mutation{a{id}}`, own + "{id}} -f query=mutation{a}",
		},
		"a file or a program": {
			"pr view 7 --web", "pr view 7 -cw", "pr checkout 7", "run download 8", "co 7", "extension exec x", "",
			"pr", "pr view 7 --template x", "api repos/acme/shop/issues --input f", "api repos/acme/shop/pulls --cache 1h",
			"api -X GET repos/acme/shop/issues -F a=@f", "api graphql -F query=@f", "pr view -- --web",
			"pr view -- -w:x", "pr view 7 8", "api repos/acme/shop/contents/.env",
		},
		"the login": {
			"auth token", "auth status -t", "config get oauth_token", "api repos/acme/shop/pulls --verbose",
			"pr view 7 -q env", "pr view 7 -q $ENV.GH_TOKEN", `pr view 7 -q "\(env)"`, "api repos/acme/shop/pulls -q {$ENV}",
			`pr view 7 -q import"a"as$a;$a`, "api repos/acme/shop", "api repos/acme/shop/", "api user",
			"api repos/acme/shop/pulls --hostname example.com", own + "{tempCloneToken}}",
		},
		"another repository": {
			"pr view 7 -R other/shop", "pr list -R example.com/acme/shop", "repo view other/shop", "repo view shop",
			"pr view https://github.com/other/shop/pull/7", "issue view http://example.com/acme/shop/issues/7",
			"pr view https://example.com/acme/shop/pull/7", "pr list -S repo:other/shop", "pr list -S -ORG:other",
			"pr list -S a·OR·b", "pr list -S a)·(b", `pr list -S a"`, "pr list -S a·NOT", "issue list -l a·user:other",
			`issue list -A a"`, "release view ../../../other/shop/releases/1", "run view ../8", "run view -j ../../8",
			"run list -w ../../a.yml", "api repos/other/shop/issues", "api repos/acme/shop/../../other/shop/issues",
			"api repos/acme/shop/commits/a/../../../../other/shop/pulls", "api repos/acme/shop/releases/tags/%2e%2e",
			"api https://example.com/repos/acme/shop/issues", "api search/issues?q=a", "api repos/acme/shop/forks",
			query + `{viewer{login}}`, query + `{repository(owner:"other",name:"shop"){id}}`,
			query + `{repository(owner:$o,name:"shop"){id}} -f o=other`, query + `{repository(name:"a",name:"shop"){id}}`,
			query + `query($o:String="other"){repository(owner:$o,name:"shop"){id}} -f o=acme`,
			query + `{repository(owner:"acme",name:"shop.git"){id}}`,
			query + `query($endCursor:String!){repository(owner:$endCursor,name:"shop"){id}} -f endCursor=acme`,
			own + `{id}·node(id:"a"){id}}`, own + "{parent{id}}}", own + "{issue{author{...on·User{issues{nodes{body}}}}}}}",
			own + "{issue{author{...on·User{pullRequests{nodes{body}}}}}}}", own + "{id#}\n}",
		},
	} {
		for _, line := range lines {
			if got, _, err := clone.Translate(words(line)); err == nil {
				t.Errorf("%s: %s gives %q", kind, line, got)
			}
		}
	}
}

func TestTheCurrentBranchIsOnlyAName(t *testing.T) {
	for head, want := range map[string]string{
		"refs/pull/7/head": "7", "main": "main", "": "", "7": "", "--web": "", "https://github.com/a/b/pull/1": "",
	} {
		got, _, err := Place{Own: []Repository{shop}, Head: head}.Translate(words("pr view"))
		if (err != nil) != (want == "") || err == nil && got[len(got)-1] != want {
			t.Errorf("%q gives %q, %v", head, got, err)
		}
	}
}

func TestOwnFollowsGhsChoice(t *testing.T) {
	remote := func(name, url string) string { return "[remote \"" + name + "\"]\r\n\turl = " + url + "\r\n" }
	origin, upstream := remote("origin", "git@github.com:dev/shop.git"), remote("upstream", "https://GitHub.com/acme/shop/")
	for config, want := range map[string]string{
		origin:            "[github.com/dev/shop]",
		origin + upstream: "[github.com/acme/shop github.com/dev/shop]",
		origin + "gh-resolved = base\n" + upstream:                 "[github.com/dev/shop]",
		origin + "gh-resolved = acme/shop\n":                       "[github.com/acme/shop github.com/dev/shop]",
		origin + remote("friend", "https://github.com/other/shop"): "[github.com/dev/shop]",
		remote("mine", "ssh://git@ssh.github.com:443/dev/shop"):    "[github.com/dev/shop]",
		remote("origin", "https://a:b@git.corp/dev/shop.js.git"):   "[git.corp/dev/shop.js]",
		remote("origin", "https://example.com/dev/shop"):           "[]",
		remote("origin", "github.com/dev/shop"):                    "[]",
		"[submodule \"a\"]\nurl = https://github.com/other/shop\n": "[]",
	} {
		if got := fmt.Sprint(Own(config, []string{"git.corp"})); got != want {
			t.Errorf("%q gives %s", config, got)
		}
	}
}
