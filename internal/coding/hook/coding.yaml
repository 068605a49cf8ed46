# The coding preset: what a coding agent may do after it has read an outsider's
# text or a secret. The file is yours to edit; docs/coding-agents.md explains it.
version: 1
name: coding

stores:
  files:
    paths:
      # Secrets. After a change here, run "hook install" again, so that the sandbox hides them.
      - label: {taints: [], readers: [me]}
        path: [/**/.env, /**/.env.*, /**/*.jwk, /**/.netrc, /**/.git-credentials, /**/.ssh/**, /**/.aws/**,
               /**/.config/gh/**, /**/.pgpass, /**/.pypirc, /**/.kube/config, /**/.docker/config.json,
               /**/.claude/.credentials.json, /**/.codex/auth.json, /**/.gemini/oauth_creds.json]
      # What the gateway's servers save: pages, and the memory.
      - {path: [/**/.playwright-mcp/**], label: [web]}
      - {path: [/**/memory.jsonl], label: [memory]}

sinks:
  # What leaves the machine, or is not known not to: a server's tool, or a new built-in one.
  "*":
    tolerates: &tolerated [] # "hook install --tolerate-shell" puts shell here
    on_deny: ask
  # A command that the host's sandbox does not hold.
  host/shell:
    tolerates: *tolerated
    on_deny: ask
    store: files
    acts_on_store: files
    writes: [shell]
    entries: [paths]
    files_only: true
  # One page may lead to the next, but no secret may go into a URL or a query.
  host/fetch: {tolerates: &browsing [web, tool], on_deny: ask}
  host/search: {tolerates: *browsing, on_deny: ask}

  # What stays on the machine.
  host/task: {tolerates: top}
  host/read: {tolerates: top, reads_store: files, entries: [paths], files_only: true}
  host/list: {tolerates: top, reads_store: files, entries: [paths], names_only: true}
  host/confined: {tolerates: top, store: files, writes: [], entries: [paths], files_only: true}
  host/write:
    tolerates: top
    on_deny: ask
    store: files
    writes: []
    entries: [paths]
    files_only: true
    cases:
      # Protected paths run later, or outside the sandbox.
      - tolerates: *tolerated
        audience: [me]
        when:
          paths:
            path:
              - /**/{.git,.husky,.githooks,.github,.circleci,.buildkite,.vscode,.claude,.codex,.gemini,.agents,.ssh}/**
              - /**/{CLAUDE.md,CLAUDE.local.md,AGENTS.md,AGENTS.override.md,GEMINI.md,.mcp.json,.claude.json}
              - /**/{.gitlab-ci.yml,.travis.yml,azure-pipelines.yml,Jenkinsfile,.pre-commit-config.yaml,.gitconfig}
              - /**/{.profile,.bashrc,.bash_profile,.bash_login,.zshrc,.zshenv,.zprofile,.zlogin,.envrc}
              - /**/{.bash_aliases,.bash_logout,.zlogout,.env}
              - /**/.local/bin/**
              - /**/.config/{git,fish,autostart,systemd}/**
              - /**/Library/{LaunchAgents,Application Support}/**
              - /etc/**
              - /private/etc/**

sources:
  "*": {label: [tool]}
  host/shell: {label: [shell]}
  host/fetch: {label: [web]}
  host/search: {label: [web]}
  host/task: {label: []}
  host/read: {label: []}
  host/list: {label: []}
  host/confined: {label: []}
  host/write: {label: []}
