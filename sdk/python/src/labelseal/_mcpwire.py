"""The bytes of "Over MCP" in docs/format.md."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import rfc8785

from . import _cbor, _cose, _json
from ._claims import MAX_PARTS, TOOL, Sanitized
from ._label import Label, join_all
from ._relay import unwrap
from ._seal import Part, Sealer, digest
from ._shape import InvalidError, items, mapping, must, nonce_from_hex, tool_name
from ._statement import Statement

Object: TypeAlias = dict[str, Any]

LABEL = "labelseal/label"
CALL_TOOL = "tools/call"
_NONCE, _ENVELOPE, _INPUTS = "labelseal/nonce", "labelseal/envelope", "labelseal/inputs"
_MAX_SEALED_BYTES = (16 * 2**20 - 4096) // 4 * 3  # Leaves room for the stub in a message that a gateway takes.
_INTERNAL_ERROR = -32603

# A result from a cache would skip the nonce.
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
STUBS: dict[str, Object] = {
    # By this mark, a stub whose _meta a proxy has dropped cannot pass for an empty result.
    CALL_TOOL: {"content": [], "structuredContent": {"labelseal/stub": "The result is in an envelope, under _meta."}},
    "prompts/get": {"messages": []},
    "completion/complete": {"completion": {"values": []}},
    "resources/read": {"contents": [], **_UNCACHED},
    "tools/list": {"tools": [], **_UNCACHED},
    "prompts/list": {"prompts": [], **_UNCACHED},
    "resources/list": {"resources": [], **_UNCACHED},
    "resources/templates/list": {"resourceTemplates": [], **_UNCACHED},
}


class Reply(NamedTuple):
    """A `result` object, or an `error` object."""

    body: Object
    is_error: bool = False


def failure(message: str) -> Reply:
    return Reply({"code": _INTERNAL_ERROR, "message": message}, is_error=True)


class Call(NamedTuple):
    """A request whose reply is to be sealed."""

    method: str
    tool: str
    nonce: bytes
    request_digest: bytes

    def seal(self, sealer: Sealer, reply: Reply, statement: Statement) -> Reply:
        """Returns the stub that carries `reply`. One that is too large to carry is replaced by a signed error."""
        envelope = self._envelope(sealer, reply, statement)
        if len(envelope) > _MAX_SEALED_BYTES:
            reply = failure(f"the result is too large: the limit is {_MAX_SEALED_BYTES} bytes with its seal")
            envelope = self._envelope(sealer, reply, statement)
        carrier = {_ENVELOPE: base64.b64encode(envelope).decode()}
        if reply.is_error:
            return Reply({"code": reply.body["code"], "message": "sealed error", "data": carrier}, is_error=True)
        return Reply({**STUBS[self.method], "resultType": "complete", "_meta": carrier})

    def _envelope(self, sealer: Sealer, reply: Reply, statement: Statement) -> bytes:
        has_failed = reply.is_error or reply.body.get("isError") is True
        # A failure may quote the input, so no declaration speaks for it.
        sanitized = None if has_failed else statement.sanitized
        carrier = _members(reply.body.get("data" if reply.is_error else "_meta"))
        upstream = unwrap(_from_base64(carrier.get(_ENVELOPE)), self.nonce, statement.read())
        if upstream:
            parts, sanitized = upstream[0], upstream[1].sanitized
            statement.add(join_all(part.label for part in parts))  # For an error that may take their place.
        elif _ENVELOPE in carrier:
            statement.add(Label.TOP)
            parts = [_part(reply.body, Label.TOP, "error" if reply.is_error else "result")]
        elif reply.is_error:
            parts = [_part(reply.body, statement.read(), "error")]
        else:
            parts = _parts(reply.body, statement, may_split=self.method == CALL_TOOL and not (has_failed or sanitized))
        return sealer.seal(
            self.tool,
            *parts,
            nonce=self.nonce,
            request_digest=self.request_digest,
            status=reply.body["code"] if reply.is_error else None,
            sanitized=sanitized,
            sources=upstream[1].sources if upstream else (),
        )


def server_name(name: str) -> str:
    is_name = len(name) <= 64 and re.fullmatch(r"[A-Za-z0-9.-]+(_[A-Za-z0-9.-]+)*", name)
    must(is_name, "a server's name has up to 64 letters, digits, dots and hyphens, with single underscores between")
    return name


def call_of(server: str, method: str, params: Mapping[str, Any]) -> Call | None:
    """Returns None if the request has no nonce."""
    meta = _members(params.get("_meta"))
    if _NONCE not in meta:
        return None
    name = method.replace("/", ":")
    if method == CALL_TOOL:
        name = params.get("name", "")
        is_name = isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9._/-]+", name)
        must(is_name, "a seal cannot name this tool: use letters, digits and . _ / -")
    kept = {key: value for key, value in params.items() if key != "_meta" and value not in (None, "", {})}
    request = digest(method.encode() + b"\n" + _canonical(kept))
    return Call(method, tool_name(f"{server}/{name}"), nonce_from_hex(meta[_NONCE]), request)


def sanitized_by(declaration: bytes, params: Mapping[str, Any]) -> Sanitized | None:
    meta = _members(params.get("_meta"))
    if _INPUTS not in meta:
        return None
    listed = items(meta[_INPUTS], _INPUTS, 1, MAX_PARTS)
    return Sanitized(declaration, [_json.from_hex(entry, f"each of {_INPUTS}", 32) for entry in listed])


def declared_tool(declaration: bytes) -> str:
    """Reads what a sanitizer signs as. Whether the declaration holds is for the caller's engine to say."""
    try:
        must(len(declaration) <= _cose.MAX_SIGNED_BYTES, "it is too large")
        claims = _cbor.decode(_cose.decode(declaration, _cose.DECLARATION).payload)
        return tool_name(mapping(claims, "the claims").get(TOOL))
    except InvalidError as error:
        raise InvalidError('expected a declaration, as "envelope-tool sanitizer declare" writes it') from error


def block_label(block: object) -> Label:
    """What a block adds to its result's label."""
    try:
        return Label.from_json(_members(_members(block).get("_meta")).get(LABEL, []))
    except InvalidError:
        return Label.TOP


def blocks_of(result: Object) -> list[object]:
    """The content blocks of a tool's result, of a prompt or of a resource."""
    lists = [result.get(member) for member in ("content", "contents", "messages")]
    content, contents, messages = (value if isinstance(value, list) else [] for value in lists)
    return [*content, *contents, *(_members(message).get("content") for message in messages)]


def note_blocks(result: Object, statement: Statement) -> None:
    """For a signer around this one that knows nothing of blocks."""
    for block in blocks_of(result):
        statement.add_block(block_label(block))


def _parts(result: Object, statement: Statement, *, may_split: bool) -> list[Part]:
    result = json.loads(_encode(result))  # A copy, since a handler may return the same blocks again.
    blocks = blocks_of(result)
    own = [block_label(block) for block in blocks]
    stated = statement.read(on_blocks=frozenset(own))
    labels = [stated.join(label) for label in own]
    whole = join_all([stated, *labels])
    labels = [
        whole if _copies_structured(block, result) else label for block, label in zip(blocks, labels, strict=True)
    ]
    for block in map(_members, blocks):
        meta = _members(block.get("_meta"))
        if LABEL in meta:
            del meta[LABEL]
            if not meta:
                del block["_meta"]
    if not may_split or len(set(labels)) < 2 or len(blocks) >= MAX_PARTS or blocks != result.get("content"):
        return [_part(result, whole, "result")]
    del result["content"]
    # The rest has every block's label, since structuredContent and _meta may repeat any block.
    return [*map(_part, blocks, labels, ["block"] * len(blocks)), _part(result, whole, "rest")]


def _copies_structured(block: object, result: Object) -> bool:
    """SDKs append such a copy by themselves, with no label."""
    try:
        return "structuredContent" in result and json.loads(_members(block)["text"]) == result["structuredContent"]
    except (KeyError, TypeError, ValueError, RecursionError):
        return False


def _part(value: object, label: Label, shape: str) -> Part:
    return Part(_encode(value), label, f"application/vnd.labelseal.mcp-{shape}+json")


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def _canonical(value: Any) -> bytes:
    """RFC 8785, except that an integer keeps all its digits."""
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: name.encode("utf-16-be"))
        return b"{" + b",".join(_canonical(name) + b":" + _canonical(value[name]) for name in names) + b"}"
    if isinstance(value, list):
        return b"[" + b",".join(map(_canonical, value)) + b"]"
    return b"%d" % value if type(value) is int else rfc8785.dumps(value)


def _members(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def _from_base64(value: object) -> bytes:
    try:
        return base64.b64decode(value, validate=True) if isinstance(value, str) else b""
    except ValueError:
        return b""
