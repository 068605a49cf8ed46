version: 1
stores:
  disk: {paths: [{path: ["/srv/.env"], label: {taints: [], readers: [me]}}]}
sinks:
  shell/exec: {}
  mail/send: {on_deny: review, recipients: [to], arguments: {kind: {one_of: [plain]}}}
  web/*: {tolerates: top}
  wiki/get: {tolerates: top}
  chat/post: {plannable: true, arguments: {body: {tolerates: [web]}}}
  make/test: {on_deny: ask, repeatable: true}
  disk/write: {tolerates: top, store: disk, writes: [], entries: [path]}
  disk/copy: {tolerates: top, store: disk, writes: [], entries: [from, to]}
  disk/download: {tolerates: top, store: disk, writes: [download], entries: [path]}
  disk/read: {tolerates: top, reads_store: disk, entries: [path]}
  disk/run: {acts_on_store: disk, entries: [path], on_deny: review}
  disk/build: {acts_on_store: disk, entries: [path], on_deny: ask, repeatable: true}
  queue/write: {tolerates: top, store: queue, writes: [download], entries: [path]}
  queue/read: {tolerates: top, reads_store: queue, entries: [path]}
sources:
  wiki/get: {label: [wiki]}
  disk/*: {label: []}
  queue/*: {label: []}
