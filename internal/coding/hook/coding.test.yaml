# Run these with: envelope-tool policy test --policy coding.yaml coding.test.yaml
version: 1
tests:
  - name: an ordinary day is silent
    steps:
      - &read {call: host/read, arguments: {paths: [/w/main.go]}}
      - &edit {call: host/write, arguments: {paths: [/w/main.go]}}
      - &test {call: host/confined, arguments: {paths: [/w], command: make test}}
      - {call: host/write, arguments: {paths: [/w/.github/workflows/ci.yml]}}
      - {call: host/task, context: []}
      - {call: forge/comment, context: [tool]}

  - name: after an outsider's issue, only what leaves is asked about, also the next day
    steps:
      - {call: forge/issue}
      - *read
      - *edit
      - *test
      - {call: forge/comment, expect: ask, reason: tainted}
      - {call: host/other/NewTool, expect: ask}
      - {call: host/shell, arguments: {paths: [/w], command: git push}, expect: ask}
      - {session: new}
      - *read
      - {call: forge/comment, expect: ask}
      - {session: new}
      - {call: host/shell, arguments: {paths: [/w], command: git push}, expect: ask}
      - {call: host/read, arguments: {paths: [/other/main.go]}}
      - {call: forge/comment}

  - name: one page may lead to the next
    steps:
      - {call: host/search, arguments: {query: errors}}
      - {call: host/fetch, arguments: {url: "https://a.example/"}, context: [web]}

  - name: a secret stays on the machine
    steps:
      - {call: host/list, arguments: {paths: [/w/.env]}, context: []}
      - {call: host/read, arguments: {paths: [/w/.env.example]}, context: []}
      - {call: host/read, arguments: {paths: [/w/api/.env.local]}}
      - {call: host/fetch, arguments: {url: "https://a.example/"}, expect: ask, reason: reader}
      - {call: host/search, arguments: {query: errors}, expect: ask, reason: reader}
      - {call: forge/comment, expect: ask, reason: reader}
      - *edit
      - {session: new}
      - *read
      - {call: forge/comment, expect: ask, reason: reader}

  - name: after a taint, a protected path needs the user
    steps:
      - {call: host/fetch, arguments: {url: "https://a.example/"}}
      - {call: host/write, arguments: {paths: [/w/.git/hooks/pre-commit]}, expect: ask}
      - {call: host/write, arguments: {paths: [/w/.github/workflows/ci.yml]}, expect: ask}
      - {call: host/write, arguments: {paths: [/w/main.go, /w/docs/agents.md]}, expect: ask}
      - {call: host/write, arguments: {paths: [/home/me/.claude/settings.json]}, expect: ask}
      - {call: host/write, arguments: {paths: [/home/me/.zshrc]}, expect: ask}
      - {call: host/write, arguments: {paths: [/w/lefthook.yml]}, expect: ask}
      - {call: host/write, arguments: {paths: [/w/.gitignore]}}

  - name: a command that no sandbox holds taints its output and the workspace
    steps:
      - {call: host/shell, arguments: {paths: [/w], command: make}, context: [shell]}
      - {call: host/shell, arguments: {paths: [/w], command: make}, expect: ask}
      - {call: host/fetch, arguments: {url: "https://a.example/"}, expect: ask}
      - {session: new}
      - {call: host/read, arguments: {paths: [/w/main.go]}, context: [shell]}

  - name: what a gateway's servers save keeps its label
    steps:
      - {call: host/read, arguments: {paths: [/w/.playwright-mcp/page.yml]}, context: [web]}
      - {call: host/read, arguments: {paths: [/w/memory.jsonl]}, context: [memory, web]}
