package sensitive

import (
	"slices"
	"strings"
	"sync"
)

const (
	unshielded Place = 0
	anywhere         = Home | Workspace
)

// A template shows which settings a project needs, and holds none of their values.
const template = "{example,sample,template,tmpl,tpl,dist,defaults,schema}"

// python is what a Python environment holds. Some are named .env.
const python = "/{bin,include,lib,lib64,scripts,share,pyvenv.cfg}/**"

var exceptions = map[string][]string{
	".env":   {".env" + python},
	".env-*": {".env-" + template, ".env-*" + python},
	".env_*": {".env_" + template, ".env_*" + python},
	".env.*": {".env." + template, ".env.*." + template, ".env." + template + ".*", ".env.d.ts"},
	"*.env":  {".env/**", template + ".env", "*[._-]" + template + ".env"},
	"*.jwk":  {"*.pub.jwk"},
	// Certificates and public keys.
	"*.pem":       {"{ca,cacert,cacerts,ca-bundle,ca-certificates,chain,fullchain,public,*.pub}.pem"},
	"*.lock.json": {"packages.lock.json"}, // NuGet's
	// Claude Code's worktrees are checkouts like any other. What is protected inside one still is.
	// Plans and memories run nothing, and whoever loads one takes on its label.
	".claude": {".claude/{worktrees/*,plans,projects/*/memory,agent-memory,agent-memory-local}/**"},
	".gemini": {".gemini/tmp/*/{plans,*/plans,memory}/**"},
}

// In these groups, names are parted by commas, and a folder's ends in "/".
var groups = []struct {
	kind   Kind
	shield Place
	names  string
}{
	// A project's settings. A shell or a server runs with these.
	{Secret | Protected, anywhere, `.env`},
	{Secret, unshielded, `.envrc`},
	{Secret, Workspace, `.env.local, .env.*.local, .envrc.local, .dev.vars, .envs/`},
	{Secret, unshielded, `.env.*, .env-*, .env_*, *.env, .flaskenv, .secrets, local.settings.json,
		wp-config.php, secrets.json, secrets.yaml, secrets.yml, secrets.toml`},

	// Keys.
	{Secret | Protected, anywhere, `.ssh/`},
	{Secret, anywhere, `*.jwk, id_rsa, id_dsa, id_ecdsa, id_ed25519, id_ecdsa_sk, id_ed25519_sk`},
	{Secret, unshielded, `*.pem, *.key, *.p8, *.p12, *.pfx, *.ppk, *.jks, *.keystore, *.keytab, *.kdbx, *.ovpn`},
	{Secret, Home, `.gnupg/, .password-store/, .config/sops/, .config/age/, .config/op/, .local/share/keyrings/,
		.local/share/kwalletd/, Library/Keychains/`},

	// Forges and package registries.
	{Secret, anywhere, `.netrc, _netrc, .git-credentials, .pypirc`},
	{Secret, Home, `.config/gh/, .config/hub, .config/glab-cli/, .config/git/credentials, .npmrc, .yarnrc,
		.bunfig.toml, .cargo/credentials, .cargo/credentials.toml, .gem/credentials, .local/share/gem/credentials,
		.m2/settings.xml, .m2/settings-security.xml, .gradle/gradle.properties, .ivy2/.credentials, .sbt/.credentials,
		.nuget/NuGet/NuGet.Config, .composer/auth.json, .config/composer/auth.json, .config/pypoetry/auth.toml,
		.config/pip/pip.conf, .pip/pip.conf, .local/share/uv/credentials/, .hex/hex.config,
		.config/dart/pub-credentials.json, .docker/config.json, .dockercfg, .config/containers/auth.json,
		.config/helm/registry/, .config/helm/repositories.yaml`},

	// Clouds and hosting.
	{Secret, anywhere, `.aws/`},
	{Secret, Home, `.azure/, .config/gcloud/, .boto, .s3cfg, .oci/, .aliyun/, .bluemix/, .config/doctl/,
		.config/hcloud/, .config/linode-cli, .config/scw/, .config/openstack/, .config/rclone/, .mc/config.json,
		.fly/config.yml, .config/netlify/, .local/share/com.vercel.cli/, .wrangler/config/, .config/.wrangler/,
		.cloudflared/, .config/configstore/firebase-tools.json, .config/stripe/, .databrickscfg, .sentryclirc`},
	{Secret, unshielded, `credentials.json, application_default_credentials.json, client_secret*.json,
		service-account*.json, service_account*.json, serviceAccountKey.json, *-firebase-adminsdk-*.json`},

	// Infrastructure and databases.
	{Secret, anywhere, `.pgpass, .vault-token, .vault_pass, .vault_pass.txt, .vault-password`},
	{Secret, Workspace, `*.tfstate, *.tfstate.backup`},
	{Secret, unshielded, `terraform.tfvars, terraform.tfvars.json, *.auto.tfvars, secret*.tfvars,
		kubeconfig, *.kubeconfig, kubeconfig.yaml, .htpasswd, /etc/shadow, /run/secrets/, /var/run/secrets/,
		/proc/*/environ`},
	{Secret, Home, `.kube/, .talos/, .config/argocd/, .terraformrc, .terraform.d/credentials.tfrc.json,
		.pulumi/credentials.json, .ansible/galaxy_token, .chef/, .my.cnf, .mylogin.cnf, .pg_service.conf,
		.dbt/profiles.yml, .snowflake/, .snowsql/config`},

	// Agents' and models' logins, and the settings of MCP servers, which hold their tokens.
	{Secret | Protected, Home, `.claude.json, claude_desktop_config.json`},
	{Secret | Protected, unshielded, `*.labelseal`},
	{Secret, Home, `.claude/.credentials.json, .codex/auth.json, .codex/.credentials.json, .gemini/oauth_creds.json,
		.gemini/mcp-oauth-tokens.json, .mcp-auth/, .config/github-copilot/, .local/share/opencode/auth.json,
		.cache/huggingface/token, .cache/huggingface/stored_tokens, .huggingface/token, .kaggle/kaggle.json`},

	// Settings in which many keep a token, and many do not.
	{Secret, unshielded, Login},
	{Settings, unshielded, `.mcp.json, mcp.json, mcp_config.json, opencode.json, opencode.jsonc, .claude/settings.json,
		.claude/settings.local.json, .codex/config.toml, .gemini/settings.json, .vscode/settings.json,
		.vscode/launch.json, .zed/settings.json, .git/config, .gitconfig, .config/git/config, .yarnrc.yml,
		mise.local.toml, .mise.local.toml, .profile, .bashrc, .bash_profile, .bash_login, .bash_aliases, .zshrc,
		.zshrc.local, .zshenv, .zprofile, .config/fish/config.fish, .config/fish/fish_variables`},
	{Settings, Home, `.cargo/config.toml, .config/go/env, .config/mise/config.toml`},

	// What the user typed, and browsers' cookies and passwords.
	{Secret, Home, `.bash_history, .zsh_history, .local/share/fish/fish_history, .python_history, .node_repl_history,
		.psql_history, .mysql_history, .rediscli_history, .mozilla/, .config/google-chrome/, .config/chromium/,
		Library/Cookies/, Library/Application Support/Google/Chrome/, Library/Application Support/Firefox/`},

	// Git. A file named HEAD makes its folder a repository, whose config can name a program for git to run.
	{Protected, Workspace, `.git/hooks/, .git/config, .husky/, .githooks/, .pre-commit-config.yaml,
		lefthook.yml, lefthook.yaml, .lefthook.yml, lefthook-local.yml, .lefthook/`},
	{Protected, unshielded, `.git/, HEAD`},
	{Protected, Home, `.gitconfig, .config/git/`},

	// Continuous integration.
	{Protected, Workspace, `.github/, .gitlab-ci.yml, .circleci/, .buildkite/, .travis.yml, azure-pipelines.yml,
		Jenkinsfile, bitbucket-pipelines.yml, .drone.yml, .woodpecker.yml, .woodpecker/, .forgejo/, .gitea/,
		cloudbuild.yaml, buildspec.yml`},

	// Editors and agents.
	{Protected, anywhere, `.claude/, .codex/, .gemini/, .agents/, .cursor/`},
	{Protected, Workspace, `.envrc, .vscode/, .devcontainer/, .devcontainer.json, .zed/, .windsurf/, .opencode/,
		opencode.json, opencode.jsonc, .mcp.json, .cursorrules, .windsurfrules, .clinerules,
		CLAUDE.md, CLAUDE.local.md, AGENTS.md, AGENTS.override.md, GEMINI.md`},
	{Protected, unshielded, `CLAUDE*.md, AGENTS*.md, GEMINI*.md, mcp.json, .idea/, .config/opencode/`},

	// The gateway's own files, and the memory server's.
	{Secret | Protected, Home, `.labelseal/`},
	{Protected, unshielded, `policy.yaml, *.lock.json, memory.json, memory.jsonl`},

	// What a login or a shell starts.
	{Protected, unshielded, Program},
	{Protected, Home, `.profile, .bashrc, .bash_profile, .bash_login, .bash_logout, .bash_aliases, .zshrc, .zshenv,
		.zprofile, .zlogin, .zlogout, .config/fish/, .local/bin/, .config/autostart/, .config/systemd/,
		Library/LaunchAgents/`},
	{Protected, unshielded, `.bash*, .zsh*, Library/Application Support/, /etc/, /private/etc/`},
}

var builtIn = sync.OnceValue(func() (entries []Entry) {
	for _, group := range groups {
		for written := range strings.SplitSeq(group.names, ",") {
			name, isFolder := strings.CutSuffix(strings.TrimSpace(written), "/")
			entries = append(entries, Entry{
				Name: name, Kind: group.kind, IsFolder: isFolder, Shield: group.shield,
				Except: exceptions[name], segments: segmentsOf(name),
			})
		}
	}
	return slices.Clip(entries)
})
