programs: ["@modelcontextprotocol/server-memory", mcp-server-memory, mcp/memory]
trusts: What the memory holds now counts as clean. From now on, it keeps the label of each session that writes it.
store: memory
paths:
  # The server's own file, if another server can reach it.
  - '{label: {taints: [memory], readers: [me]}, path: ["/**/memory.{json,jsonl}"]}'
rules:
  - tools: [read_graph, search_nodes, open_nodes]
    arguments: [query, names]
    note: reads the memory
    sink: "tolerates: top, reads_store: memory"
    source: &clean "label: []"
  - tools: [create_entities, create_relations, add_observations]
    arguments: [entities, relations, observations]
    note: the memory keeps the session's label
    sink: 'tolerates: ["*"], audience: [], on_deny: ask, store: memory, writes: []'
    source: *clean
  - tools: [delete_entities, delete_observations, delete_relations]
    arguments: [entityNames, deletions, relations]
    note: cannot be undone
    sink: "audience: [], on_deny: ask, store: memory, writes: []"
    source: *clean
