programs: [github-mcp-server, ghcr.io/github/github-mcp-server, "https://api.githubcopilot.com/mcp"]
trusts: >-
  It believes the server's own labels, by which a private repository holds no outsider's text. The gateway turns
  on the server's feature ifc_labels for that. A result with no label counts as an outsider's and as private.
  Whatever a read sends is taken to be seen by GitHub alone.
feature: {name: ifc_labels, flag: --features, variable: GITHUB_FEATURES, header: X-MCP-Features}
store: github
readers: [me, github]
rules:
  # The server calls these private, for such as a count of private repositories. Most work begins with them.
  - tools: [get_me, list_issue_types]
    note: your own profile and settings
    sink: 'tolerates: ["*"], audience: [github], on_deny: ask'
    source: 'label: [], private_readers: "*", require_annotations: false'
  - tools: [actions_get, actions_list, find_duplicate, get_commit, get_discussion, get_discussion_comments,
      get_file_blame, get_file_contents, get_job_logs, get_label, get_repository_tree, list_branches,
      list_commits, list_discussion_categories, list_discussions, list_issue_fields, list_issues, list_label,
      list_pull_requests, list_tags, pull_request_read]
    note: reads one repository
    sink: &scoped 'tolerates: ["*"], audience: [github], on_deny: ask, reads_store: github, scope: [owner, repo]'
    # The server labels no error. Here one has only GitHub's own words and the request, such as a 404.
    source: |-
      label: [], require_annotations: true, private_readers: [me, github], error_label: [],
      unannotated_label: {taints: [github], readers: [me, github]}
  - tools: [issue_read]
    note: reads one repository, or the issues that it links to
    sink: *scoped
    source: |-
      label: [], require_annotations: true, private_readers: [me, github], error_label: [],
      unannotated_label: {taints: [github], readers: [me, github]},
      cases: [{when: {method: {one_of: [get_sub_issues, get_parent]}}, label: {taints: [github], readers: [me, github]}}]
  - tools: [get_global_security_advisory, list_global_security_advisories, search_code, search_commits, search_issues,
      search_pull_requests, search_repositories]
    note: reads any repository
    sink: &read 'tolerates: ["*"], audience: [github], on_deny: ask, reads_store: github'
    source: |-
      label: [], require_annotations: true, private_readers: [me, github], error_label: [github],
      unannotated_label: {taints: [github], readers: [me, github]}
  # The next rules state their readers, as what is private there is not for the repository that a call names.
  - tools: [get_gist, get_team_members, get_teams, list_gists, projects_get, projects_list]
    note: reads what lies in no repository
    sink: 'tolerates: ["*"], audience: [github], on_deny: ask, reads_store: github-other'
    source: &private |-
      label: {taints: [], readers: [me, github]}, require_annotations: true, error_label: [github],
      unannotated_label: [github]
  - {tools: [list_repository_collaborators], note: reads what only maintainers see, sink: *scoped, source: *private}
  # The server trusts the release notes and the tags of any repository, even a stranger's.
  - tools: [get_code_scanning_alert, get_dependabot_alert, get_latest_release, get_release_by_tag, get_tag,
      list_code_scanning_alerts, list_dependabot_alerts, list_releases, list_repository_security_advisories]
    note: may read an outsider's text, or a draft
    sink: *scoped
    source: &theirs "label: {taints: [github], readers: [me, github]}, require_annotations: false"
  - tools: [get_code_quality_finding, get_copilot_space, get_notification_details, github_support_docs_search,
      issue_dependency_read, list_copilot_spaces, list_notifications, list_org_repository_security_advisories,
      list_starred_repositories, search_orgs, search_users, ui_get]
    note: reads, with no label that covers it
    sink: *read
    source: *theirs
  - tools: [get_secret_scanning_alert, list_secret_scanning_alerts]
    note: returns secrets
    sink: *scoped
    source: "label: {taints: [github], readers: [me]}, require_annotations: false"
  - tools: [add_comment_to_pending_review, add_issue_comment, add_issue_comment_reaction, add_issue_reaction,
      add_pull_request_review_comment, add_pull_request_review_comment_reaction, add_reply_to_pull_request_comment,
      create_branch, create_issue, create_or_update_file, create_pull_request, create_pull_request_review,
      delete_file, delete_pending_pull_request_review, issue_write, label_write, merge_pull_request,
      pull_request_review_write, push_files, request_copilot_review, request_pull_request_reviewers,
      set_issue_fields, submit_pending_pull_request_review, update_issue_assignees, update_issue_body,
      update_issue_labels, update_issue_milestone, update_issue_state, update_issue_title, update_issue_type,
      update_pull_request, update_pull_request_body, update_pull_request_branch, update_pull_request_draft_state,
      update_pull_request_state, update_pull_request_title]
    note: seen by those who see that repository
    sink: 'audience: ["group:SERVER/$scope"], on_deny: ask, store: github, scope: [owner, repo]'
    # These answer with ids, URLs and what they were sent.
    source: &receipt "label: []"
  # These name a second repository, or set a program to work.
  - tools: [actions_run_trigger, add_sub_issue, assign_copilot_to_issue, assign_copilot_to_issue_with_intent,
      create_pull_request_with_copilot, issue_dependency_write, remove_sub_issue, reprioritize_sub_issue,
      sub_issue_write]
    note: anyone may see it
    sink: "on_deny: ask, store: github, scope: [owner, repo]"
    source: *theirs
  - tools: [create_gist, update_gist]
    note: anyone may see it
    sink: &other "on_deny: ask, store: github-other"
    source: *receipt
  - {tools: [projects_write], note: anyone may see it, sink: *other, source: *theirs}
  - tools: [create_repository, discussion_comment_write, fork_repository]
    note: anyone may see it, in any repository
    sink: "on_deny: ask, store: github"
    source: *receipt
  - tools: [dismiss_notification, manage_notification_subscription, manage_repository_notification_subscription,
      mark_all_notifications_read, resolve_review_thread, star_repository, unresolve_review_thread, unstar_repository]
    note: sends no text
    sink: "audience: [github], on_deny: ask, store: github-marks"
    source: *receipt
  - tools: [delete_repository]
    note: the server would ask you itself, and the gateway passes on no server's question
    sink: "deny: true, store: github"
    source: *receipt
