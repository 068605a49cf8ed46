"""Calls to tools that sign their results, from inside a guarded function."""

import base64
import contextlib
import http.client
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._link import Object, connect, utf8
from ._parse import MAX_ENVELOPE_BYTES
from ._seal import digest
from ._steps import Attempt, log, running

if TYPE_CHECKING:
    from mcp.types import Tool

_NO_ANSWER = {"failed": True}


def _attempt() -> Attempt:
    attempt = running.get()
    if attempt is None or attempt.is_closed or attempt.signed:
        raise RuntimeError("a signed tool can be called only inside a guarded function, and only once in each call")
    return attempt


def call_http(url: str, body: object, *, headers: Mapping[str, str] | None = None, timeout: float = 60) -> str:
    """Posts `body` as JSON to a tool that signs. Return its result as it is: the guard puts the content in its place.

    It follows no redirect. In async code, call it through `asyncio.to_thread`.
    """
    attempt, sent, content_type = _attempt(), utf8(json.dumps(body)), "application/json"
    connection, target = connect(url, timeout)
    fields = {name.title(): value for name, value in (headers or {}).items()}
    fields |= {"Content-Type": content_type, "Labelseal-Nonce": attempt.step["run"]["nonce"]}
    try:
        with contextlib.closing(connection):
            connection.request("POST", target, sent, fields)
            response = connection.getresponse()
            content = response.read(MAX_ENVELOPE_BYTES + 1)
        if len(content) > MAX_ENVELOPE_BYTES:
            raise OSError("the response is too large")
    except (OSError, http.client.HTTPException) as error:  # Its text may quote the peer, so the model is not told.
        log.warning("%s gave no answer: %r", attempt.call.name, error)
        attempt.signed = _NO_ANSWER
        return attempt.stand_in
    attempt.signed = {
        "http": {
            "body": base64.b64encode(content).decode(),
            "content_type": response.getheader("Content-Type", ""),
            "request": digest(f"POST\n{target}\n{content_type}\n".encode() + sent).hex(),
            "peer": f"{connection.host}:{connection.port}",
        }
    }
    return attempt.stand_in


async def call_mcp(client: object, name: str, arguments: Mapping[str, object]) -> str:
    """Calls a tool of an MCP server, which may sign. Return its result as it is, as with `call_http`.

    `client` is a connected `ClientSession`, or has one as its `session`, as the SDK's, FastMCP's and OpenAI's do.
    """
    from mcp import types
    from mcp.shared.exceptions import MCPError

    attempt, request = _attempt(), {"name": name, "arguments": dict(arguments)}
    params = types.CallToolRequestParams.model_validate(request | {"_meta": attempt.step["run"]["meta"]})
    try:
        # Not call_tool, which would hold a sealed result to the schema of the plain one.
        result = await _session_of(client).send_request(types.CallToolRequest(params=params), types.CallToolResult)
        reply = {"result": result.model_dump(by_alias=True, mode="json", exclude_none=True)}
    except MCPError as error:
        if error.code in (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT) and error.data is None:
            log.warning("%s gave no answer: %r", attempt.call.name, error)
            attempt.signed = _NO_ANSWER
            return attempt.stand_in
        reply = {"error": error.error.model_dump(by_alias=True, mode="json", exclude_none=True)}
    attempt.signed = {"mcp": {"request": request, "reply": reply}}
    return attempt.stand_in


def _session_of(client: object) -> Any:
    return getattr(client, "session", client)


async def list_mcp(client: object) -> list["Tool"]:
    from mcp.types import PaginatedRequestParams

    tools: list[Tool] = []
    params: Object = {}
    while True:
        page = await _session_of(client).list_tools(**params)
        tools += page.tools
        if not page.next_cursor:
            return tools
        params = {"params": PaginatedRequestParams(cursor=page.next_cursor)}
