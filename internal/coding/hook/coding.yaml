# The coding preset: what a coding agent may do after it has read an outsider's
# text or a secret. The file is yours to edit; docs/coding-agents.md explains it.
version: 1
name: coding

# The program has the lists of secrets and protected paths. After a change here, run "hook install" again, so that
# the sandbox follows it.
secrets: {add: [], except: []}
protected: {add: [], except: []}

stores:
  files:
    paths:
      - {path: [$secrets], label: {taints: [], readers: [me]}}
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
  # No secret may go into a URL or a query. A fetch from a site that you have not named tolerates only what "*" does.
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
        when: {paths: {path: [$protected]}}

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
