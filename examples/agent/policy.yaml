version: 1
sinks:
  # The runtime's own tools send nothing out.
  agent/*: {tolerates: top}
  # A URL can carry data away, so only a clean context may fetch.
  web/fetch: {hold: true}
  files/read: {tolerates: top, hold: true}
  text/priority: {tolerates: top, hold: true}
  tickets/open: {hold: true}
  mail/send:
    recipients: [to]
    arguments:
      # A page may shape what is said, but not who hears it.
      body: {tolerates: [web]}
    # The receipt inherits the body's taint, so the model must not read it.
    hold: true
