version: 1
tests:
  - name: a clean session can write
    steps:
      - {call: github/get_me, context: []}
      - call: github/issue_write
  - name: an issue can lead to more reading, but not to a write or a fetch
    steps:
      - call: github/issue_read
      - call: github/get_file_contents
      - {call: github/create_pull_request, expect: ask, reason: tainted}
      - {call: fetch/fetch, expect: ask}
  - name: the server's own labels leave reading open
    steps:
      - {call: github/list_issues, annotated: [untrusted]}
      - call: github/search_code
  - name: a secret does not go to GitHub
    steps:
      - {call: filesystem/read_text_file, arguments: {path: /app/.env}}
      - {call: github/search_code, expect: ask, reason: reader}
      - {call: github/create_gist, expect: ask, reason: reader}
  - name: a leaked token is a secret
    steps:
      - {call: github/get_secret_scanning_alert, context: {taints: [github], readers: [me]}}
  - name: deleting a repository always needs the user
    steps:
      - {call: github/delete_repository, expect: ask, reason: forbidden}
