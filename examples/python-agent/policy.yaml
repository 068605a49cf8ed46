version: 1
sinks:
  web/fetch: {tolerates: [docs]}
  shell: {tolerates: [docs]} # the company's own docs may guide a command
sources:
  # web/fetch is not listed, since its adapter signs the label of each page.
  shell: {label: []}
