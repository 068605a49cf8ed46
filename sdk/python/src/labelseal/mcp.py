"""Signs the results of a server on the official MCP SDK or on FastMCP. It needs the extra: `labelseal[mcp]`.

A result that nobody labelled is signed as TOP. That goes for errors too, and for resources and prompts.
"""

from collections.abc import Iterable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from mcp.types import ContentBlock, TextContent

from . import _mcpwire as wire
from ._keys import StrPath
from ._label import Label, checked
from ._mcpsign import Middleware
from ._seal import Sealer, as_sealer
from ._shape import must
from ._statement import current, starting_label

if TYPE_CHECKING:
    from fastmcp import FastMCP
    from mcp.server import MCPServer, Server

__all__ = ["labeled", "sign"]


def sign(
    server: "MCPServer[Any] | Server[Any] | FastMCP[Any]",
    name: str,
    sealer: Sealer | StrPath,
    *,
    label: Label | None = None,
    sanitizers: Iterable[bytes | StrPath] = (),
) -> None:
    """Makes `server` sign its tool `t` as `name/t`. A caller that sends no nonce gets the plain result.

    A handler can raise `label` with `add_label` and `labeled`. With no `label`, a result is TOP unless its
    handler calls `add_label`. `sanitizers` are declarations, or their files: each makes the tool that it
    names a declared sanitizer.
    """
    middleware = Middleware(wire.server_name(name), as_sealer(sealer), starting_label(label), sanitizers)
    if any(kind.__module__.startswith("fastmcp.") for kind in type(server).__mro__):
        from fastmcp import __version__

        # On another version, a mounted server's label could be lost.
        must(__version__.startswith("4."), f"FastMCP {__version__} cannot be signed: use version 4")
    if version("mcp").startswith("1."):
        from . import _mcp1

        _mcp1.attach(getattr(server, "_mcp_server", server), middleware)
    else:
        from . import _mcp2

        _mcp2.attach(server, middleware)


def labeled(block: ContentBlock | str, label: Label) -> ContentBlock:
    """Returns a copy of a content block that has `label` on top of its result's label. A string is a text block."""
    if isinstance(block, str):
        block = TextContent(type="text", text=block)
    label = checked(label).join(wire.block_label({"_meta": block.meta}))
    if statement := current():
        statement.add_block(label)
    return block.model_copy(update={"meta": {**(block.meta or {}), wire.LABEL: label.to_json()}})
