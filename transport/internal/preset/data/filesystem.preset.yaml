programs: ["@modelcontextprotocol/server-filesystem", mcp-server-filesystem]
trusts: >-
  Your files, but for those in Downloads, count as clean until a tainted session writes them. If outsiders'
  files lie elsewhere in its folders (mail, others' code), give those paths a label under stores.
store: files
paths:
  - "{label: {taints: [], readers: [me]}, path: [$secrets]}"
  - '{label: [download], path: ["/{home,Users}/*/Downloads/**", "/root/Downloads/**", "/*:/Users/*/Downloads/**"]}'
rules:
  - tools: [read_file, read_text_file, read_media_file]
    arguments: [path, head, tail]
    note: reads a file
    sink: "tolerates: top, reads_store: files, entries: [path], literal_paths: true, files_only: true"
    source: &clean "label: []"
    root: folder
  - tools: [read_multiple_files]
    arguments: [paths]
    note: reads files
    sink: "tolerates: top, reads_store: files, entries: [paths], literal_paths: true, files_only: true"
    source: *clean
    root: folder
  - tools: [list_directory, list_directory_with_sizes, directory_tree, search_files, get_file_info]
    arguments: [path, pattern, excludePatterns, sortBy]
    note: gives names, and no contents
    sink: "tolerates: top, reads_store: files, entries: [path], literal_paths: true, names_only: true"
    source: *clean
    root: folder
  - tools: [list_allowed_directories]
    arguments: []
    note: gives your own setting
    sink: "tolerates: top"
    source: *clean
  - tools: [write_file, create_directory]
    arguments: [path, content]
    note: the path keeps the session's label
    sink: |-
      tolerates: ["*"], audience: [], on_deny: ask,
      store: files, writes: [], entries: [path], literal_paths: true, files_only: true, names_only: true,
      cases: [{tolerates: [], when: {path: {path: [$protected]}}}]
    source: *clean
    root: folder
  - tools: [edit_file]
    arguments: [path, edits, dryRun]
    note: also shows some of the file
    sink: |-
      tolerates: ["*"], audience: [], on_deny: ask,
      store: files, writes: [], entries: [path], literal_paths: true, files_only: true,
      cases: [{tolerates: [], when: {path: {path: [$protected]}}}]
    source: *clean
    root: folder
  # With no "writes", the file also gets the result's label, which is how a stranger's commit shows.
  - tools: [move_file]
    arguments: [source, destination]
    note: the label moves with the file
    sink: |-
      tolerates: ["*"], audience: [], on_deny: ask,
      store: files, entries: [source, destination], literal_paths: true, files_only: true, names_only: true,
      cases: [{tolerates: [], when: {source: {path: [$protected]}}},
      {tolerates: [], when: {destination: {path: [$protected]}}}]
    source: *clean
    root: folder
