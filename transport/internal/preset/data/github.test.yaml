version: 1
tests:
  - name: a clean session can write
    steps:
      - {call: github/get_me, context: []}
      - call: github/issue_write
  - name: an issue can lead to more reading, but not to a write or a fetch
    steps:
      - {call: github/issue_read, annotated: [untrusted]}
      - {call: github/get_file_contents, annotated: []}
      - {call: github/create_pull_request, expect: ask, reason: tainted}
      - {call: fetch/fetch, expect: ask}
  - name: the server's own labels leave reading open
    steps:
      - {call: github/list_issues, annotated: [untrusted]}
      - {call: github/search_code, annotated: []}
  - name: a result with no label is an outsider's and private, and an error stops no work
    steps:
      - {call: github/list_branches, failed: true, context: []}
      - {call: github/create_branch, arguments: {owner: acme, repo: api}}
      - {call: github/list_branches, context: {taints: [github], readers: [me, github]}}
  - name: a secret does not go to GitHub
    steps:
      - {call: filesystem/read_text_file, arguments: {path: /app/.env}}
      - {call: github/search_code, expect: ask, reason: reader}
      - {call: github/create_gist, expect: ask, reason: reader}
  - name: a leaked token is a secret
    steps:
      - {call: github/get_secret_scanning_alert, context: {taints: [github], readers: [me]}}
  - name: deleting a repository is denied
    steps:
      - {call: github/delete_repository, expect: deny, reason: forbidden}
