"""Runs the plan on standard input with the official Python client, as client.js does with TypeScript's."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

plan = json.load(sys.stdin)
questions = []


async def elicit(_context, params):
    questions.append(params.message)
    return types.ElicitResult(**plan["answers"].pop(0))


async def list_roots(_context):
    return types.ListRootsResult(roots=[types.Root(uri=uri) for uri in plan["roots"]])


def connect():
    if plan["url"]:
        headers = {"Labelseal-Session": plan["session"], "Authorization": "Bearer " + os.environ["LABELSEAL_TOKEN"]}
        http = httpx2.AsyncClient(headers=headers, timeout=120)
        server = streamable_http_client(plan["url"], http_client=http)
    else:
        server = StdioServerParameters(command=plan["command"][0], args=plan["command"][1:], env=dict(os.environ))
    return Client(
        server,
        mode="legacy" if plan["direct"] or plan["client"] == "python-handshake" else "auto",
        elicitation_callback=elicit if plan["answers"] else None,
        list_roots_callback=list_roots if plan["roots"] else None,
    )


async def run(client, method, params):
    calls = {
        "tools/list": client.list_tools,
        "tools/call": lambda: client.call_tool(**params),
        "prompts/get": lambda: client.get_prompt(**params),
        "resources/read": lambda: client.read_resource(**params),
        "resources/templates/list": client.list_resource_templates,
        "completion/complete": lambda: client.complete(types.PromptReference(**params["ref"]), params["argument"]),
    }
    try:
        result = await calls[method]()
    except MCPError as error:
        return {"failed": str(error)}
    return result.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def main():
    async with connect() as client:
        outcomes = [await run(client, step["method"], step["params"]) for step in plan["steps"]]
        print(json.dumps({"revision": client.protocol_version, "outcomes": outcomes, "questions": questions}))


asyncio.run(main())
