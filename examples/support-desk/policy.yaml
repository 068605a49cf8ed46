version: 1
sinks:
  # "audience: []" says that no person sees these calls, so they may carry private data.
  shop/orders: {tolerates: [customer], audience: []}
  shop/ticket: {tolerates: [customer], audience: []}
  shop/refund:
    tolerates: [customer]
    audience: []
    arguments:
      customer: {one_of: [$user], required: true}
    cases:
      # "deny" sends every such refund to a manager. They are shown the text whose taint it does not tolerate.
      - {when: {amount: {min: 100}}, deny: true, on_deny: review, tolerates: []}
sources:
  # Each record says whose it is. Managers may read it too, so that they can judge a refund.
  shop/orders: {label: [], readers_at: /*/customer, readers_also: ["group:managers"]}
  shop/ticket: {label: [customer], readers_at: /customer, readers_also: ["group:managers"]}
  shop/refund: {label: []}
