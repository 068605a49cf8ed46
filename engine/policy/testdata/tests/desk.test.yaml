version: 1
tests:
  - name: a page closes the shell, in that session alone
    steps:
      - call: shell/exec
      - {call: web/fetch, arguments: {url: "https://example.com"}, context: [web]}
      - {call: shell/exec, expect: ask, reason: tainted}
      - {session: new, context: []}
      - call: shell/exec
      - session: first
      - {call: shell/exec, expect: ask}
  - name: a saved page keeps its taint
    steps:
      - call: web/fetch
      - {call: notes/save, arguments: {path: /page}}
      - session: new
      - {call: notes/read, arguments: {path: /other}, context: []}
      - {call: notes/read, arguments: {path: /page}, context: [web]}
      - {session: new, context: []}
  - name: each test has stores of its own
    steps:
      - {call: notes/read, arguments: {path: /page}, context: []}
  - name: a large refund needs an approver
    steps:
      - {call: pay/refund, arguments: {amount: 99.5}}
      - {call: pay/refund, arguments: {amount: 1e2}, expect: review, reason: forbidden}
      - {call: pay/refund, arguments: {amount: "5"}, expect: deny}
  - name: a ticket's text is passed on unread
    steps:
      - call: tickets/search
        result: [{id: 7, body: my printer is on fire}]
        as: found
        shows: ['"id":7']
        hides: [printer]
      - {call: chat/post, arguments: {to: ann, body: "$labelseal:found/0/body"}}
      - {call: chat/post, arguments: {to: eve, body: "$labelseal:found/0/body"}, expect: deny, reason: reader}
      - read: found/0/body
        shows: [printer]
        context: {taints: [customer], readers: ["group:support"]}
  - name: an error has no fields
    steps:
      - {call: tickets/search, result: [{id: 7}], failed: true, hides: ["7"]}
  - name: a plan passes once
    steps:
      - {plan: shell/exec, expect: deny}
      - {plan: chat/post, arguments: {to: ann}, open: [body]}
      - call: web/fetch
      - {call: chat/post, arguments: {to: ann, body: a summary}}
      - {call: chat/post, arguments: {to: ann, body: a summary}, expect: deny, reason: tainted}
  - name: a plan chooses, and takes only its own links
    steps:
      - {plan: chat/post, arguments: {body: hello}, open: [to], expect: deny}
      - {choose: 1, calls: [{tool: shell/exec}, {tool: chat/post}], expect: deny}
      - choose: 1
        calls:
          - {tool: chat/post, arguments: {to: ann}, open: [body], links: [news.example]}
          - {tool: chat/post, arguments: {to: eve}, open: [body]}
      - call: web/fetch
      - {call: chat/post, arguments: {to: eve, body: see news.example}, expect: deny}
      - {call: chat/post, arguments: {to: ann, body: see news.example}}
      - {call: chat/post, arguments: {to: eve, body: a summary}, expect: deny}
  - name: a tool that is not a source must sign
    steps:
      - {call: wiki/read, expect: quarantine, context: []}
      - {call: wiki/read, signed: [wiki], result: a page, shows: [a page], context: [wiki]}
      - {call: notes/read, annotated: [untrusted], context: [untrusted, wiki]}
      - {call: wiki/edit, expect: deny, reason: unknown-sink}
