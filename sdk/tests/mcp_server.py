"""The server of test_mcp.py: python mcp_server.py SDK SIGNERS. Its tool does what its argument says."""

import json
import sys
import time

from mcp.types import CallToolResult, TextContent

from labelseal import Label, add_label
from labelseal.mcp import labeled, sign

SDK, SIGNERS = sys.argv[1], json.loads(sys.argv[2])
IS_OFFICIAL = SDK in ("official", "1")
CLIPPING = labeled("hello", Label(["web"]))
if SDK == "official":
    from mcp.server import MCPServer

    server = MCPServer("notes", log_level="CRITICAL")
elif SDK == "1":
    from mcp.server.fastmcp import FastMCP

    server = FastMCP("notes", log_level="CRITICAL")
else:
    from fastmcp import FastMCP
    from fastmcp.prompts import Message
    from fastmcp.tools import ToolResult

    server = FastMCP("notes")


def result_of(**members):
    result = CallToolResult.model_validate(members)
    if IS_OFFICIAL:
        return result
    return ToolResult(result.content, result.structured_content, result.meta, is_error=result.is_error)


@server.tool()
def act(plan: dict):
    time.sleep(plan.get("wait", 0))
    for label in plan.get("add", []):
        add_label(Label.from_json(label))
    if "dropped" in plan:
        labeled("dropped", Label(plan["dropped"]))
    if "raise" in plan:
        raise RuntimeError(plan["raise"])
    blocks = plan.get("blocks", [])
    content = [
        labeled(text, Label(*label)) if label else TextContent(type="text", text=text) for text, *label in blocks
    ]
    return result_of(**{"content": content} | plan.get("result", {}))


@server.tool()
def shout(text: str):
    return result_of(content=[TextContent(type="text", text=text.upper())], isError=text == "fail")


@server.prompt()
def greet():
    return [{"role": "user", "content": CLIPPING} if IS_OFFICIAL else Message(CLIPPING)]


for number, options in enumerate(SIGNERS):
    if SDK == "mounted" and number == len(SIGNERS) - 1:
        inner, server = server, FastMCP("outer")
        server.mount(inner)
    label = Label(options["label"]) if "label" in options else None
    sign(server, "notes", options["key"], label=label, sanitizers=options.get("sanitizers", []))
server.run(**{} if IS_OFFICIAL else {"show_banner": False, "log_level": "CRITICAL"})
