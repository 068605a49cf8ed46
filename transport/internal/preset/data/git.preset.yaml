programs: [mcp-server-git, mcp_server_git]
trusts: >-
  What is on the remote's default branch, or was committed in this clone,
  counts as clean. Any other commit has the taint "commit".
store: files
second_store: history
paths:
  # Messages and branch names can be read there as files, with none of the history's label.
  - '{label: {taints: [git], readers: [me]}, path: ["/**/.git/**"]}'
  - "{label: {taints: [], readers: [me]}, path: [$secrets]}"
  - '{label: [download], path: ["/{home,Users}/*/Downloads/**", "/root/Downloads/**", "/*:/Users/*/Downloads/**"]}'
rules:
  # What is written to the history goes to a store of its own, so that a commit does not taint every file.
  # A sink has only one reads_store, so the disk is named with acts_on_store, whose labels a result inherits too.
  - tools: [git_status]
    arguments: [repo_path]
    note: gives names, and no contents
    sink: |-
      tolerates: top, reads_store: history, acts_on_store: files,
      entries: [repo_path], literal_paths: true, names_only: true
    source: &clean "label: []"
    root: cwd
  - tools: [git_diff_unstaged, git_diff_staged, git_diff, git_show]
    arguments: [repo_path, context_lines, target, revision]
    note: a diff that shows a secret is one
    sink: |-
      tolerates: top, reads_store: history, acts_on_store: files,
      entries: [repo_path], literal_paths: true, files_only: true
    source: *clean
    root: cwd
  - tools: [git_log, git_branch]
    arguments: [repo_path, max_count, start_timestamp, end_timestamp, branch_type, contains, not_contains]
    note: reads the history
    sink: "tolerates: top, reads_store: history"
    source: *clean
  # The files are relative to the repository. The patterns match at any depth, so any root will do.
  - tools: [git_add]
    arguments: [repo_path, files]
    guards_files: true
    note: asks before it stages a secret by name
    sink: |-
      tolerates: ["*"], audience: [], on_deny: ask, store: history, writes: [], root: /, literal_paths: true,
      cases: [{deny: true, when: {files: {path: [$secrets]}}}]
    source: *clean
  - tools: [git_reset]
    arguments: [repo_path]
    note: the history keeps the session's label
    sink: 'tolerates: ["*"], audience: [], on_deny: ask, store: history, writes: []'
    source: *clean
  - tools: [git_commit, git_create_branch, git_checkout]
    arguments: [repo_path, message, branch_name, base_branch]
    note: git's hooks may run the repository's files
    sink: |-
      on_deny: ask, store: history, writes: [], acts_on_store: files,
      entries: [repo_path], literal_paths: true, files_only: true, names_only: true
    source: *clean
    root: cwd
