version: 1
sinks:
  shell/exec: {}
  mail/send: {on_deny: review, recipients: [to], arguments: {kind: {one_of: [plain]}}}
  web/*: {tolerates: top}
  wiki/get: {tolerates: top}
  disk/write: {tolerates: top, store: disk}
  disk/read: {tolerates: top, reads_store: disk}
sources:
  wiki/get: {label: [wiki]}
  disk/*: {label: []}
