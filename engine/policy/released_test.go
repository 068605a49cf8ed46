package policy_test

import (
	"testing"

	"github.com/labelseal/labelseal/engine/policy"
)

func TestBuiltInListsTakeAPolicysChanges(t *testing.T) {
	const sinks = `
sinks:
  read: {tolerates: top, reads_store: files, entries: [path], files_only: true}
  write: {cases: [{when: {path: {path: [$protected]}}, deny: true}]}
sources: {"*": {label: []}}
`
	const tests = `
version: 1
tests:
  - name: changes
    steps:
      - {call: read, arguments: {path: /w/.env.development}, context: []}
      - {call: write, arguments: {path: /w/main.go}}
      - {call: write, arguments: {path: /w/jenkinsfile}, expect: deny}
      - {call: write, arguments: {path: /w/Makefile}, expect: deny}
      - {call: write, arguments: {path: /w/.vscode/launch.json}}
      - {call: read, arguments: {path: /w/mine}, context: &secret {taints: [], readers: [me]}}
      - session: new
      - {call: read, arguments: {path: /w/.env.local}, context: *secret}
      - session: new
      - {call: read, arguments: {path: /h/.vault-token}, context: *secret}
`
	const start = "version: 1\nprotected: {add: [/**/Makefile], except: [/w/.vscode]}\n" +
		"stores: {files: {paths: [{label: {taints: [], readers: [me]}, path: "
	for name, secrets := range map[string]string{
		"named": "[$secrets]}]}}\nsecrets: {add: [/w/mine, /**/.env.local], except: [/**/.env.*]}",
		"spelled out by a release, and edited": `[/**/.env, /**/.env.local, /**/*.jwk, /**/.netrc, /**/.git-credentials,
  /**/.ssh/**, /**/.aws/**, /**/.config/gh/**, /**/.pgpass, /**/.pypirc, /**/.kube/config, /**/.docker/config.json,
  /**/.claude/.credentials.json, /**/.codex/auth.json, /**/.gemini/oauth_creds.json, /w/mine]}]}}`,
	} {
		rules := must(policy.Parse([]byte(start + secrets + sinks)))
		if err := must(policy.ParseTests([]byte(tests)))[0].Run(t.Context(), rules); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, bad := range []string{"secrets: {add: [.env]}", "protected: {except: [$secrets]}", "secrets: [/a]"} {
		if _, err := policy.Parse([]byte("version: 1\n" + bad)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
