version: 1
tests:
  - name: committing one's own work taints nothing
    steps:
      - {call: git/git_status, arguments: &repo {repo_path: /app}}
      - {call: git/git_diff_unstaged, arguments: *repo}
      - {call: git/git_create_branch, arguments: {repo_path: /app, branch_name: fix}}
      - {call: git/git_checkout, arguments: {repo_path: /app, branch_name: fix}}
      - {call: git/git_add, arguments: {repo_path: /app, files: [a.go, "app/[id].tsx"]}}
      - {call: git/git_add, arguments: {repo_path: /app, files: ["."]}}
      - {call: git/git_commit, arguments: {repo_path: /app, message: Fix it}}
      - {call: git/git_log, arguments: *repo}
      - {call: git/git_show, arguments: {repo_path: /app, revision: HEAD}, context: []}
  - name: staging a secret needs the user
    steps:
      - {call: git/git_add, arguments: {repo_path: /app, files: [a.go, .env]}, expect: ask, reason: forbidden}
  - name: a diff has the label of the files in that repository
    steps:
      - call: fetch/fetch
      - {call: filesystem/write_file, arguments: {path: /app/page.md}}
      - session: new
      - {call: git/git_diff_unstaged, arguments: {repo_path: /other}, context: []}
      - {call: git/git_diff_unstaged, arguments: *repo, context: [web]}
  - name: a tainted session taints the history, and no file
    steps:
      - call: fetch/fetch
      - {call: git/git_commit, arguments: {repo_path: /app, message: from the page}, expect: ask}
      - {call: git/git_add, arguments: {repo_path: /app, files: [from-the-page]}}
      - session: new
      - {call: filesystem/read_text_file, arguments: {path: /app/main.go}, context: []}
      - {call: git/git_log, arguments: *repo, context: [web]}
      - session: new
      - {call: git/git_show, arguments: {repo_path: /app, revision: HEAD}, context: [web]}
      - session: new
      - {call: filesystem/read_text_file, arguments: {path: /app/.git/logs/HEAD}}
      - {call: fetch/fetch, expect: ask, reason: tainted}
  - name: a tainted file does not reach git's hooks, in any later session
    steps:
      - call: fetch/fetch
      - {call: filesystem/write_file, arguments: {path: /hooked/test.sh}}
      - session: new
      - {call: git/git_commit, arguments: {repo_path: /other}}
      - {call: git/git_commit, arguments: {repo_path: /hooked}, expect: ask, reason: tainted}
      - {call: git/git_checkout, arguments: {repo_path: /hooked}, expect: ask, reason: tainted}
  - name: nor does a copy of a secret, which a hook could send anywhere
    steps:
      - {call: filesystem/read_text_file, arguments: {path: /app/.env}}
      - {call: filesystem/write_file, arguments: {path: /app/test.sh}}
      - session: new
      - {call: git/git_commit, arguments: {repo_path: /app}, expect: ask, reason: reader}
