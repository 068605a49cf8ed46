"""What signing does on every version of the MCP SDK."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _mcpwire as wire
from ._keys import StrPath
from ._label import Label
from ._seal import Sealer
from ._shape import must
from ._statement import Statement

_log = logging.getLogger("labelseal")


class Middleware:
    def __init__(self, name: str, sealer: Sealer, label: Label | None, sanitizers: Iterable[bytes | StrPath]) -> None:
        self._name, self._sealer, self.label = name, sealer, label
        must(not isinstance(sanitizers, str | bytes), "sanitizers must be a list of declarations")
        self._declarations: dict[str, bytes] = {}
        for given in sanitizers:
            declaration = given if isinstance(given, bytes) else Path(given).read_bytes()
            tool = wire.declared_tool(declaration)
            must(tool.startswith(f"{name}/") and ":" not in tool, f"{tool} is declared, but is not a tool of {name}")
            must(tool not in self._declarations, f"{tool} has two declarations")
            self._declarations[tool] = declaration

    def begin(self, method: str, params: Mapping[str, Any]) -> tuple[wire.Call | None, Statement]:
        """Raises ValueError for a faulty request."""
        call = wire.call_of(self._name, method, params)
        statement = Statement(self.label, call.nonce if call else None, method)
        if call and statement.signer and call.tool in self._declarations:
            statement.signer.sanitized = wire.sanitized_by(self._declarations[call.tool], params)
        return call, statement

    def seal(self, call: wire.Call, reply: wire.Reply, statement: Statement) -> wire.Reply:
        try:
            return call.seal(self._sealer, reply, statement)
        except (ValueError, TypeError, OSError):
            _log.exception("a reply of %s could not be signed", call.tool)
            return wire.failure("the server could not sign the reply; see its log")
