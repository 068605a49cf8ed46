version: 1
mode: enforce
unlabeled: refetch
sinks:
  shell/exec: {audience: [alice]}
  web/fetch: {tolerates: [web], repeatable: true, hold: true}
  fs/read_*: {tolerates: top, reads_store: disk}
  fs/write_file: {tolerates: ["*"], audience: [], store: disk}
  mail/send:
    recipients: [to, cc]
    arguments:
      body: {tolerates: [web]}
      to: {one_of: ["*@corp.example"]}
    on_deny: review
sources:
  fs/*: {label: {taints: [], readers: [alice]}, store: disk}
  wiki/*: {label: [wiki], require_annotations: true, hold: true}
