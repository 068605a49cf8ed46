"""Joins the middleware to version 2 of the MCP SDK, and to FastMCP."""

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from mcp.server import MCPServer, Server
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.jsonrpc_dispatcher import handler_exception_to_error_data
from mcp.types import INVALID_PARAMS
from pydantic import BaseModel

from . import _mcpwire as wire
from ._mcpsign import Middleware
from ._statement import Statement, current

if TYPE_CHECKING:
    from fastmcp.server.middleware import MiddlewareContext

_log = logging.getLogger("labelseal")
_T = TypeVar("_T")


def attach(server: Any, middleware: Middleware) -> None:
    hook = _Hook(middleware)
    if isinstance(server, MCPServer | Server):
        server.middleware.insert(0, hook)
    else:
        server._mcp_server.middleware.insert(0, hook)
        server.middleware.insert(0, hook.when_mounted)


class _Hook:
    def __init__(self, middleware: Middleware) -> None:
        self._middleware = middleware

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        if ctx.request_id is None or ctx.method not in wire.STUBS:
            return await call_next(ctx)
        try:
            call, statement = self._middleware.begin(ctx.method, ctx.params or {})
        except ValueError as error:
            raise MCPError(INVALID_PARAMS, str(error)) from None
        if call is None or statement.signer is not statement:
            return await _run(statement, ctx, call_next)
        try:
            reply = wire.Reply(await _run(statement, ctx, call_next))
        except Exception as error:
            reply = _reply_for(error)
        stub = self._middleware.seal(call, reply, statement)
        if stub.is_error:
            raise MCPError(**stub.body)
        return stub.body

    async def when_mounted(
        self, context: "MiddlewareContext[Any]", call_next: Callable[["MiddlewareContext[Any]"], Awaitable[_T]]
    ) -> _T:
        """Gives this server's label to the one that it is mounted in, since FastMCP then skips the SDK's middleware."""
        outer, method = current(), context.method or ""
        # A server lists what it has mounted to route a call, and none of that list reaches the result.
        is_routing = method.endswith("/list") and outer is not None and method != outer.method
        if method not in wire.STUBS or is_routing:
            return await call_next(context)
        with Statement(self._middleware.label, None, method).open():
            return await call_next(context)


async def _run(statement: Statement, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> wire.Object:
    with statement.open():
        result = await call_next(ctx)
    if isinstance(result, BaseModel):
        result = result.model_dump(by_alias=True, mode="json", exclude_none=True)
    wire.note_blocks(result or {}, statement)
    return result or {}


def _reply_for(error: Exception) -> wire.Reply:
    """Returns what the SDK would have sent, less the text of an exception that it did not expect."""
    sent = handler_exception_to_error_data(error)
    if sent is None:
        _log.error("a handler raised", exc_info=error)
        return wire.failure("Internal server error")
    return wire.Reply(sent.model_dump(by_alias=True, mode="json", exclude_none=True), is_error=True)
