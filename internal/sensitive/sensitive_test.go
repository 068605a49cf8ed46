package sensitive_test

import (
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/storepath"
)

var (
	secrets   = sensitive.List{Kind: sensitive.Secret}
	protected = sensitive.List{Kind: sensitive.Protected}
)

func check(t *testing.T, list sensitive.List, want bool, paths string) {
	t.Helper()
	for path := range strings.FieldsSeq(paths) {
		if glob := list.Covers(path); (glob != "") != want {
			t.Errorf("%s: covered by %q, want %v", path, glob, want)
		}
		if want && list.Reaches(path, false) == "" {
			t.Errorf("%s is covered, but not reached", path)
		}
	}
}

func TestSecrets(t *testing.T) {
	check(t, secrets, true, `/w/.env /w/.ENV /w/api/.env.production /w/prod.env /w/.env/prod /w/.env.example/.env.x
		/h/.npmrc /w/server.pem /w/config/master.key /h/.kube/prod.yaml /h/.config/gcloud/a.json /w/a.jwk /w/.envrc
		/h/.cargo/credentials.toml /h/.codex/config.labelseal /w/terraform.tfstate /h/.bash_history /proc/7/environ
		/w/.env-production /w/.env_local`)
	check(t, secrets, false, `/w/main.go /w/.env.example /w/a/.env.local.sample /w/example.env /w/app.template.env
		/w/.env/lib/python3/os.py /w/a.pub.jwk /v/certifi/cacert.pem /w/.docker/Dockerfile /w/.cargo/config.toml
		/w/etc/shadow /h/.config /w/id_rsa.pub /w/.github/ci.yml /w/.env-example /w/.env_py3/lib/os.py`)
}

func TestProtected(t *testing.T) {
	check(t, protected, true, `/w/.git/hooks/pre-commit /w/.git /w/Jenkinsfile /w/docs/agents.md /etc/hosts /w/.env
		/w/.envrc /w/.cursor/hooks.json /w/lefthook.yml /h/.zshrc /w/.claude/worktrees/a/.claude/settings.json
		/w/.claude/worktrees/a/.git /w/.claude/worktrees`)
	check(t, protected, false, `/w/main.go /w/.gitignore /w/etc/hosts /w/.claude/worktrees/a/main.go /h/.npmrc`)
}

func TestAFolderReachesWhatCouldLieBelow(t *testing.T) {
	for _, c := range []struct {
		path           string
		descends, want bool
	}{
		{"/h/.config", false, true}, {"/", false, true}, {"/w", false, false}, {"/w", true, true},
		{"/w/.env.example", false, false}, {"/w/library", false, false},
	} {
		if glob := secrets.Reaches(c.path, c.descends); (glob != "") != c.want {
			t.Errorf("%+v: reaches %q", c, glob)
		}
	}
}

func TestAPolicysChanges(t *testing.T) {
	list := sensitive.List{
		Kind: sensitive.Secret, Add: []string{"/w/private", "**/real.pem"},
		Except: []string{"/w/fixtures", "**/.npmrc"},
	}
	check(t, list, true, `/w/private/a /w/Private /w/fixtures/real.pem /w/Fixtures/a.pem /w/fixtures2/a.pem`)
	check(t, list, false, `/w/fixtures/a/a.pem /w/.npmrc`)
	if glob := list.Reaches("/w/fixtures/a.pem", false); glob != "" {
		t.Errorf("an exception reaches %s", glob)
	}
}

func TestEntriesAreFitForASandbox(t *testing.T) {
	for _, e := range append(secrets.Entries(), protected.Entries()...) {
		if _, err := storepath.ParseGlob(e.Glob()); err != nil || strings.ContainsAny(e.Name, "?[{\n\t") {
			t.Errorf("%q is not a plain name: %v", e.Name, err)
		}
	}
	for _, e := range secrets.Entries() {
		glob, _ := storepath.ParseGlob(e.Glob())
		for _, needed := range []string{"/w/.npmrc", "/w/.env.example", "/w/venv/cacert.pem", "/w/test/a.key"} {
			if e.Shield&sensitive.Workspace != 0 && glob.Reaches(needed, false) {
				t.Errorf("hiding %s would hide %s", e.Name, needed)
			}
		}
	}
}

func TestSecretVariables(t *testing.T) {
	for want, variables := range map[bool]string{
		true: `DEPLOY_TOKEN ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD npm_config__authToken GH_PAT
			SENTRY_DSN DATABASE_URL=postgres://ann:made-up@db/app`,
		false: `PATH PWD OLDPWD HOME TOKENIZERS_PARALLELISM MAX_TOKENS GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 KEYMAP
			DATABASE_URL=postgres://ann@db/app`,
	} {
		for variable := range strings.FieldsSeq(variables) {
			if name, value, _ := strings.Cut(variable, "="); sensitive.IsSecretVariable(name, value) != want {
				t.Errorf("%s: want %v", variable, want)
			}
		}
	}
}
