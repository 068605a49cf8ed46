# These tests, and those beside them, run on a draft that has one server for each preset, named after it.
version: 1
tests:
  - name: working in one's own files taints nothing
    steps:
      - {call: filesystem/list_allowed_directories}
      - {call: filesystem/directory_tree, arguments: {path: /app}}
      - {call: filesystem/search_files, arguments: {path: /app, pattern: "*.go"}}
      - {call: filesystem/read_multiple_files, arguments: {paths: [/app/a.go, /app/b.go]}}
      - {call: filesystem/edit_file, arguments: {path: /app/a.go}}
      - {call: filesystem/move_file, arguments: {source: /app/a.go, destination: /app/c.go}}
      - {call: filesystem/write_file, arguments: {path: /app/.github/workflows/ci.yml}}
      - {call: filesystem/read_text_file, arguments: {path: /app/c.go}, context: []}
  - name: a secret stays on the machine
    steps:
      - {call: filesystem/read_text_file, arguments: {path: /app/.ENV}, context: {taints: [], readers: [me]}}
      - {call: fetch/fetch, expect: ask, reason: reader}
      - {call: filesystem/write_file, arguments: {path: /app/copy}}
      - session: new
      - {call: filesystem/read_media_file, arguments: {path: /app/copy}}
      - {call: fetch/fetch, expect: ask, reason: reader}
  - name: a secret that was moved is still one
    steps:
      - {call: filesystem/move_file, arguments: {source: /home/ann/.ssh, destination: /app/old}}
      - session: new
      - {call: filesystem/read_text_file, arguments: {path: /app/old/config}}
      - {call: fetch/fetch, expect: ask, reason: reader}
  - name: a path that could be any counts as a secret
    steps:
      - {call: filesystem/read_text_file, arguments: {path: /app/sub/../.env}}
      - {call: fetch/fetch, expect: ask}
  - name: brackets are part of a name
    steps:
      - {call: filesystem/edit_file, arguments: {path: "/app/[id]/page.tsx"}, context: []}
      - call: fetch/fetch
      - {call: filesystem/write_file, arguments: {path: "/app/[id]/{a}.md"}}
      - {call: filesystem/write_file, arguments: {path: "/app/[id]/.git/config"}, expect: ask}
      - session: new
      - {call: filesystem/read_text_file, arguments: {path: "/app/[id]/page.tsx"}, context: []}
      - {call: filesystem/read_text_file, arguments: {path: "/app/[ID]/{a}.md"}, context: [web]}
      - {call: filesystem/read_text_file, arguments: {path: "/app/[id]/.env"}, context: {taints: [web], readers: [me]}}
  - name: a saved page taints that file alone
    steps:
      - call: fetch/fetch
      - {call: filesystem/write_file, arguments: {path: /app/page.md}}
      - session: new
      - {call: filesystem/read_text_file, arguments: {path: /app/main.go}, context: []}
      - {call: filesystem/read_text_file, arguments: {path: /app/page.md}, context: [web]}
  - name: a page cannot change what runs later
    steps:
      - call: fetch/fetch
      - {call: filesystem/write_file, arguments: {path: /app/.git/hooks/pre-commit}, expect: ask, reason: tainted}
      - {call: filesystem/write_file, arguments: {path: /app/bare/HEAD}, expect: ask}
      - {call: filesystem/edit_file, arguments: {path: /app/agents.md}, expect: ask}
      - {call: filesystem/edit_file, arguments: {path: /app/policy.yaml}, expect: ask}
      - {call: filesystem/move_file, arguments: {source: /app/a, destination: /app/.git/config}, expect: ask}
      - {call: filesystem/move_file, arguments: {source: /app/.git, destination: /app/a}, expect: ask}
  - name: a page cannot change what a shell, a build or an agent loads
    steps:
      - call: fetch/fetch
      - {call: filesystem/write_file, arguments: {path: /app/.agents/skills/a/SKILL.md}, expect: ask}
      - {call: filesystem/write_file, arguments: {path: /app/.travis.yml}, expect: ask}
      - {call: filesystem/write_file, arguments: {path: /home/ann/.zlogin}, expect: ask}
      - {call: filesystem/write_file, arguments: {path: /home/ann/.local/bin/git}, expect: ask}
      - {call: filesystem/write_file, arguments: {path: /app/.env}, expect: ask}
  - name: the tokens of gh and of coding agents are secrets
    steps:
      - {call: filesystem/read_text_file, arguments: {path: /home/ann/.config/gh/hosts.yml}}
      - {call: fetch/fetch, expect: ask, reason: reader}
      - session: new
      - {call: filesystem/read_text_file, arguments: {path: /home/ann/.codex/auth.json}}
      - {call: fetch/fetch, expect: ask, reason: reader}
  - name: a template is no secret, and a cloud's login is one
    steps:
      - {call: filesystem/read_text_file, arguments: {path: /app/.env.example}, context: []}
      - {call: filesystem/read_text_file, arguments: {path: /home/ann/.azure/msal_token_cache.json}}
      - {call: fetch/fetch, expect: ask, reason: reader}
      - {call: filesystem/write_file, arguments: {path: /app/lefthook.yml}}
      - {call: filesystem/read_text_file, arguments: {path: /home/ann/Downloads/a.txt}}
      - {call: filesystem/write_file, arguments: {path: /app/lefthook.yml}, expect: ask, reason: tainted}
      - session: new
      - {call: filesystem/read_text_file, arguments: {path: /app/src/downloads/a.go}, context: []}
