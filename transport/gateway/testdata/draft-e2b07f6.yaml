# A draft. Outside presets, the notes on the right are the servers' own, unchecked hints.
# A sink with no "tolerates" may be called only while the model has read nothing tainted.
version: 1
mode: audit # audit only records denials; enforce also stops the calls
unlabeled: admit # a result with no valid label enters as TOP

stores:
  disk: # every server that reaches your files must use this store
    paths:
    - {label: {taints: [], readers: [me]}, path: &secrets [ # secrets
      "/**/.env", "/**/.env.*", "/**/*.{pem,key,jwk,p12,pfx}", "/**/id_{rsa,ecdsa,ed25519}",
      "/**/{.netrc,.npmrc,.pypirc,.pgpass,.git-credentials}", "/**/{.ssh,.aws,.gnupg,.kube,.docker}/**",
      "/**/.config/gh/**", "/**/{.claude,.codex,.gemini}/{.credentials,auth,oauth_creds}.json"]}
    - {label: {taints: [git], readers: [me]}, path: ["/**/.git/**"]}

sinks:
  # fetch, from the preset fetch
  "fetch/fetch": {on_deny: ask, plannable: true, repeatable: true} # a URL can carry data out
  "fetch/resources:read": {} # sends a URI
  #  "fetch/resources:list": {tolerates: top} # shows resources that are not pinned, and taints the session
  "fetch/prompts:get": {} # sends a prompt's arguments
  # filesystem, from the preset filesystem
  "filesystem/read_file": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, files_only: true, root: "/app"} # reads a file
  "filesystem/read_text_file": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, files_only: true, root: "/app"} # reads a file
  "filesystem/read_media_file": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, files_only: true, root: "/app"} # reads a file
  "filesystem/read_multiple_files": {tolerates: top, reads_store: disk, entries: [paths], literal_paths: true, files_only: true, root: "/app"} # reads files
  "filesystem/write_file": {tolerates: ["*"], audience: [], on_deny: ask,
    store: disk, writes: [], entries: [path], literal_paths: true, files_only: true, names_only: true,
    cases: [{tolerates: [], when: {path: {path: &protected [ # files that are run or obeyed later
      "/**/{.git,.husky,.githooks,.github,.circleci,.ssh,.labelseal}/**", "/**/{HEAD,.gitconfig}",
      "/**/{.vscode,.cursor,.claude,.codex,.gemini,.agents}/**", "/**/{CLAUDE,AGENTS,GEMINI}*.md",
      "/**/{mcp.json,.mcp.json,.claude.json,*.lock.json,*.labelseal,policy.yaml,memory.json,memory.jsonl}",
      "/**/{.gitlab-ci.yml,.pre-commit-config.yaml,Jenkinsfile,.envrc,.profile,.bash*,.zsh*,.zprofile}",
      "/**/{.travis.yml,azure-pipelines.yml,.zlogin,.zlogout,.env}", "/**/.buildkite/**", "/**/.local/bin/**",
      "/**/.config/{git,fish,autostart,systemd}/**", "/**/Library/{LaunchAgents,Application Support}/**"]}}}], root: "/app"} # the path keeps the session's label
  "filesystem/edit_file": {tolerates: ["*"], audience: [], on_deny: ask,
    store: disk, writes: [], entries: [path], literal_paths: true, files_only: true,
    cases: [{tolerates: [], when: {path: {path: *protected}}}], root: "/app"} # also shows some of the file
  "filesystem/create_directory": {tolerates: ["*"], audience: [], on_deny: ask,
    store: disk, writes: [], entries: [path], literal_paths: true, files_only: true, names_only: true,
    cases: [{tolerates: [], when: {path: {path: *protected}}}], root: "/app"} # the path keeps the session's label
  "filesystem/list_directory": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, names_only: true, root: "/app"} # gives names, and no contents
  "filesystem/list_directory_with_sizes": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, names_only: true, root: "/app"} # gives names, and no contents
  "filesystem/directory_tree": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, names_only: true, root: "/app"} # gives names, and no contents
  "filesystem/move_file": {tolerates: ["*"], audience: [], on_deny: ask,
    store: disk, writes: [], entries: [source, destination], literal_paths: true, files_only: true, names_only: true,
    cases: [{tolerates: [], when: {source: {path: *protected}}},
    {tolerates: [], when: {destination: {path: *protected}}}], root: "/app"} # the label moves with the file
  "filesystem/search_files": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, names_only: true, root: "/app"} # gives names, and no contents
  "filesystem/get_file_info": {tolerates: top, reads_store: disk, entries: [path], literal_paths: true, names_only: true, root: "/app"} # gives names, and no contents
  "filesystem/list_allowed_directories": {tolerates: top} # gives your own setting
  # git, from the preset git
  "git/git_status": {tolerates: top, reads_store: history, acts_on_store: disk, entries: [repo_path], names_only: true, root: "/app"} # gives names, and no contents
  "git/git_diff_unstaged": {tolerates: top, reads_store: history, acts_on_store: disk, entries: [repo_path], files_only: true, root: "/app"} # drop files_only if git tracks a secret
  "git/git_diff_staged": {tolerates: top, reads_store: history, acts_on_store: disk, entries: [repo_path], files_only: true, root: "/app"} # drop files_only if git tracks a secret
  "git/git_diff": {tolerates: top, reads_store: history, acts_on_store: disk, entries: [repo_path], files_only: true, root: "/app"} # drop files_only if git tracks a secret
  "git/git_commit": {tolerates: ["*"], audience: [], store: history, writes: []} # the history keeps the session's label
  "git/git_add": {tolerates: ["*"], audience: [], on_deny: ask, store: history, writes: [], root: /, literal_paths: true,
    cases: [{deny: true, when: {files: {path: *secrets}}}]} # asks before it stages a secret by name
  "git/git_reset": {tolerates: ["*"], audience: [], store: history, writes: []} # the history keeps the session's label
  "git/git_log": {tolerates: top, reads_store: history} # reads the history
  "git/git_create_branch": {tolerates: ["*"], audience: [], store: history, writes: []} # the history keeps the session's label
  "git/git_checkout": {tolerates: ["*"], audience: [], store: history, writes: []} # the history keeps the session's label
  "git/git_show": {tolerates: top, reads_store: history, acts_on_store: disk, entries: [repo_path], files_only: true, root: "/app"} # drop files_only if git tracks a secret
  "git/git_branch": {tolerates: top, reads_store: history} # reads the history
  "git/resources:read": {reads_store: "disk"} # sends a URI
  #  "git/resources:list": {tolerates: top, reads_store: "disk"} # shows resources that are not pinned, and taints the session
  "git/prompts:get": {reads_store: "disk"} # sends a prompt's arguments

# Servers that sign nothing get their label here.
sources:
  "fetch/*": {label: ["fetch"]} # all that the preset does not cover
  "fetch/fetch": {label: [web]}
  "filesystem/*": {label: ["filesystem"]} # all that the preset does not cover
  "filesystem/read_file": {label: []}
  "filesystem/read_text_file": {label: []}
  "filesystem/read_media_file": {label: []}
  "filesystem/read_multiple_files": {label: []}
  "filesystem/write_file": {label: []}
  "filesystem/edit_file": {label: []}
  "filesystem/create_directory": {label: []}
  "filesystem/list_directory": {label: []}
  "filesystem/list_directory_with_sizes": {label: []}
  "filesystem/directory_tree": {label: []}
  "filesystem/move_file": {label: []}
  "filesystem/search_files": {label: []}
  "filesystem/get_file_info": {label: []}
  "filesystem/list_allowed_directories": {label: []}
  "git/*": {label: ["git"]} # all that the preset does not cover
  "git/git_status": {label: []}
  "git/git_diff_unstaged": {label: []}
  "git/git_diff_staged": {label: []}
  "git/git_diff": {label: []}
  "git/git_commit": {label: []}
  "git/git_add": {label: []}
  "git/git_reset": {label: []}
  "git/git_log": {label: []}
  "git/git_create_branch": {label: []}
  "git/git_checkout": {label: []}
  "git/git_show": {label: []}
  "git/git_branch": {label: []}
