"""Joins the middleware to version 1 of the MCP SDK, which has no place for one."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from anyio import BrokenResourceError, ClosedResourceError
from mcp.types import INVALID_PARAMS, ErrorData, Result

from . import _mcpwire as wire
from ._mcpsign import Middleware

# The SDK rewrites a URI as it parses, so the digest of what was sent travels with the request.
_SENT = "labelseal/request"


def attach(server: Any, middleware: Middleware) -> None:
    run, handle = server.run, server._handle_request

    async def run_noting(read_stream: Any, *more: Any, **named: Any) -> Any:
        return await run(_Noting(read_stream), *more, **named)

    async def handle_signed(responder: Any, request: Any, *more: Any) -> Any:
        if request.method not in wire.STUBS:
            return await handle(responder, request, *more)
        params = request.model_dump(by_alias=True, mode="json", exclude_unset=True).get("params") or {}
        try:
            call, statement = middleware.begin(request.method, params)
            if call:
                call = call._replace(request_digest=bytes.fromhex(params["_meta"].get(_SENT, "")))
        except ValueError as error:
            return await responder.respond(ErrorData(code=INVALID_PARAMS, message=str(error)))
        held = _Held(responder)
        with statement.open():
            await handle(held, request, *more)
        if held.response is None:  # It was cancelled.
            return None
        body = held.response.model_dump(by_alias=True, mode="json", exclude_none=True)
        wire.note_blocks(body, statement)
        if call and statement.signer is statement:
            stub = middleware.seal(call, wire.Reply(body, isinstance(held.response, ErrorData)), statement)
            held.response = ErrorData(**stub.body) if stub.is_error else Result(**stub.body)
        with suppress(BrokenResourceError, ClosedResourceError):  # The caller has gone.
            await responder.respond(held.response)
        return None

    server.run, server._handle_request = run_noting, handle_signed


class _Held:
    """Stands in for the SDK's responder, and holds the response back."""

    def __init__(self, responder: Any) -> None:
        self._responder = responder
        self.response: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._responder, name)

    async def respond(self, response: Any) -> None:
        self.response = response


class _Noting:
    """A stream of messages, in which each request with a nonce is given its digest."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def __aenter__(self) -> "_Noting":
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *failure: object) -> Any:
        return await self._stream.__aexit__(*failure)

    async def __aiter__(self) -> AsyncIterator[Any]:
        async for item in self._stream:
            sent: Any = None if isinstance(item, Exception) else item.message.root
            params = getattr(sent, "params", None) or {}
            with suppress(ValueError):  # The middleware refuses such a request.
                if params and (call := wire.call_of("any", sent.method, params)):
                    params["_meta"][_SENT] = call.request_digest.hex()
            yield item
