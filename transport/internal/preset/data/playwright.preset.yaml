programs: ["@playwright/mcp", playwright-mcp, mcp-server-playwright]
trusts: >-
  Every page counts as an outsider's text, and as public even if you are logged in to it. The server is taken
  not to open local files, and to save its own in .playwright-mcp or its --output-dir.
store: browser
paths:
  - '{label: [web], path: ["/**/.playwright-mcp/**"]}'
  - "{label: {taints: [], readers: [me]}, path: [$secrets]}"
output: {flag: --output-dir, variable: PLAYWRIGHT_MCP_OUTPUT_DIR, label: "[web]"}
rules:
  # A file that the model names must lie in the folder that has the label. It may be at any depth, so any root will do.
  - tools: [browser_snapshot, browser_take_screenshot, browser_find, browser_console_messages,
      browser_network_requests, browser_network_request, browser_pdf_save]
    arguments: [filename, target, element, depth, boxes, type, fullPage, scale, text, regex, maxResults, level, all,
      static, filter, index, part]
    guards_files: true
    note: looks at the page
    sink: |-
      tolerates: [web], reads_store: browser,
      root: /, arguments: {filename: {path: ["/**/.playwright-mcp/**"]}}
    source: &web "label: [web]"
  - tools: [browser_wait_for]
    arguments: [time, text, textGone]
    note: looks at the page
    sink: "tolerates: [web], on_deny: ask, reads_store: browser"
    source: *web
  - tools: [browser_close]
    arguments: []
    note: sends nothing
    sink: "tolerates: [web], on_deny: ask, store: browser"
    source: *web
  - tools: [browser_navigate, browser_navigate_back, browser_tabs, browser_click, browser_hover, browser_drag,
      browser_type, browser_press_key, browser_fill_form, browser_select_option, browser_handle_dialog,
      browser_resize, browser_emulate_media, browser_mouse_move_xy, browser_mouse_click_xy, browser_mouse_drag_xy,
      browser_mouse_down, browser_mouse_up, browser_mouse_wheel]
    note: the site sees it
    sink: "on_deny: ask, plannable: true, store: browser, tolerates: *browsing"
    source: *web
  - tools: [browser_evaluate]
    arguments: [function, element, target, filename]
    guards_files: true
    note: runs code in the page
    sink: |-
      on_deny: ask, store: browser,
      root: /, arguments: {filename: {path: ["/**/.playwright-mcp/**"]}}
    source: *web
  # An upload can be a whole folder, so it counts as all that could lie below its path.
  - tools: [browser_file_upload, browser_drop]
    arguments: [paths, element, target, data]
    guards_files: true
    note: sends files to the site
    sink: "on_deny: ask, store: browser, acts_on_store: files, entries: [paths]"
    source: *web
  - tools: [browser_run_code_unsafe]
    note: runs code on your machine
    sink: "deny: true, on_deny: ask, store: files, reads_store: browser"
    source: *web
