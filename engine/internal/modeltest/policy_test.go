package modeltest

// The policy is written twice: as a file for the engine, and as the model's sinks.
const policyFile = `
version: 1
sinks:
  shell/exec: {on_deny: review}
  web/fetch: {tolerates: [web]}
  page/render: {tolerates: [mail], audience: []}
  mail/send:
    recipients: [to]
    arguments:
      body: {tolerates: [web, ads]}
      raw: {tolerates: top}
      to: {one_of: [alice, bob]}
    on_deny: review
  chat/post: {tolerates: [ads], audience: [alice], recipients: [to], arguments: {to: {one_of: [alice, bob]}}}
  notes/write: {tolerates: ["*"], audience: [alice], store: notes}
  notes/read: {tolerates: top, reads_store: notes}
  web/get: {tolerates: top}
  files/*: {tolerates: top}
  text/clean: {tolerates: top}
`

type sink struct {
	name string
	bit  set
	ceiling
	wider                   map[string]ceiling
	audience                set
	hasAudience, addressed  bool
	writesNotes, readsNotes bool
	review, unlisted        bool
}

var (
	anything = ceiling{top: true}

	shell  = &sink{name: "shell/exec", bit: 1, review: true}
	fetch  = &sink{name: "web/fetch", bit: 2, ceiling: ceiling{taints: web}}
	render = &sink{name: "page/render", bit: 4, ceiling: ceiling{taints: mail}, hasAudience: true}
	send   = &sink{name: "mail/send", bit: 8, addressed: true, review: true, wider: map[string]ceiling{
		"body": {taints: web | ads}, "raw": anything,
	}}
	post = &sink{
		name: "chat/post", bit: 16, ceiling: ceiling{taints: ads}, hasAudience: true, audience: alice,
		addressed: true,
	}
	write = &sink{
		name: "notes/write", bit: 32, ceiling: ceiling{taints: anyTaint}, hasAudience: true, audience: alice,
		writesNotes: true,
	}

	recall   = &sink{name: "notes/read", ceiling: anything, readsNotes: true}
	browse   = &sink{name: "web/get", ceiling: anything}
	open     = &sink{name: "files/open", ceiling: anything}
	clean    = &sink{name: "text/clean", ceiling: anything}
	unlisted = &sink{name: "disk/format", unlisted: true}

	// gates holds the sinks that can refuse data, in the order of their bits.
	gates = []*sink{shell, fetch, render, send, post, write}
)

const anyGate set = 63
