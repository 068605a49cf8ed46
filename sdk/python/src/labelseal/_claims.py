"""The claims of a seal, as in "Envelopes" in docs/format.md."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cbor2

from . import _cbor
from ._label import Label, from_wire
from ._shape import binary, integer, items, mapping, must, text, tool_name

MAX_PARTS = 1024
TOOL = 2
_EXPIRES, _ISSUED, _ID, _NONCE = 4, 6, 7, 10
_PARTS, _REQUEST, _REVISION, _STATUS, _SANITIZER, _NOTES = range(-65537, -65543, -1)
_RECEIVER, _SOURCES, _DELEGATION = -65555, -65556, -65557
_PARTS_KEY = cbor2.dumps(_PARTS)
LAST_SECOND = 253_402_300_799


class Sanitized(NamedTuple):
    """Marks a sanitizer's output: its signed declaration, and the digest of each content that it was given."""

    declaration: bytes
    input_digests: Sequence[bytes]


class Source(NamedTuple):
    """A signed result that handed-off contents were made from. A revocation of it reaches them."""

    key_id: bytes
    tool: str
    revision: str = ""


class Claims(NamedTuple):
    """What a seal says, apart from its parts. Times are in seconds since 1970."""

    tool: str
    issued: int
    expires: int
    id: bytes
    nonce: bytes | None
    request_digest: bytes | None
    revision: str | None
    status: int | None
    sanitized: Sanitized | None
    notes: Mapping[str, str] | None
    receiver: str | None
    sources: Sequence[Source]
    delegation: bytes | None = None


SignedPart = tuple[Label, str, bytes]  # The label, the content type and the digest.


def encode_claims(claims: Claims, parts: list[SignedPart]) -> bytes:
    """Raises rather than write what a verifier would refuse.

    The claims that most seals have are joined by hand, in their one order, since that is quicker.
    """
    tool, issued, expires, seal_id, nonce = claims[:5]
    pieces = [b"\x02", _tool(tool), b"\x04", _time(expires), b"\x06", _time(issued), b"\x07\x50", seal_id]
    if nonce is not None:
        pieces += b"\x0a", _cbor.head(_cbor.BYTES, len(binary(nonce, "the nonce", 16, 64))), nonce
    pieces += _PARTS_KEY, _cbor.head(_cbor.ARRAY, len(items(parts, "the list of parts", 1, MAX_PARTS)))
    for label, content_type, digest in parts:
        pieces += b"\x83", label._wire, _content_type(content_type), b"\x58\x20", digest
    rest = _optional_claims(claims)
    for key, value in rest.items():
        pieces += cbor2.dumps(key), cbor2.dumps(value)
    return _cbor.head(_cbor.MAP, 5 + (nonce is not None) + len(rest)) + b"".join(pieces)


def _optional_claims(claims: Claims) -> dict[int, object]:
    wire: dict[int, object] = {}
    if claims.request_digest is not None:
        wire[_REQUEST] = _digest(claims.request_digest)
    if claims.revision is not None:
        wire[_REVISION] = text(claims.revision, "the revision", 1, 256)
    if claims.status is not None:
        wire[_STATUS] = integer(claims.status, "the status", -(2**63), 2**63 - 1)
    if claims.sanitized is not None:
        inputs = items(claims.sanitized.input_digests, "the list of inputs", 1, MAX_PARTS)
        wire[_SANITIZER] = [binary(claims.sanitized.declaration, "the declaration", 1), list(map(_digest, inputs))]
    if claims.notes:
        wire[_NOTES] = _notes(claims.notes)
    if claims.receiver is not None:
        wire[_RECEIVER] = tool_name(claims.receiver)
    if claims.sources:
        wire[_SOURCES] = items(_sources(claims.sources), "the list of sources", 1, MAX_PARTS)
    if claims.delegation is not None:
        wire[_DELEGATION] = binary(claims.delegation, "the delegation", 1)
    return wire


def decode_claims(payload: bytes) -> tuple[Claims, list[SignedPart]]:
    wire: dict[object, Any] = mapping(_cbor.decode(payload), "the claims")
    sanitizer = _row(wire[_SANITIZER], 2) if _SANITIZER in wire else None
    claims = Claims(
        tool=text(wire.get(TOOL), "the tool"),
        issued=integer(wire.get(_ISSUED), "a time", 0),
        expires=integer(wire.get(_EXPIRES), "a time", 0),
        id=binary(wire.get(_ID), "the id", 16, 16),
        nonce=wire.get(_NONCE),
        request_digest=wire.get(_REQUEST),
        revision=wire.get(_REVISION),
        status=wire.get(_STATUS),
        sanitized=Sanitized(*sanitizer) if sanitizer else None,
        notes=wire.get(_NOTES),
        receiver=wire.get(_RECEIVER),
        sources=[Source(*_row(source, 3)) for source in items(wire.get(_SOURCES, ()), "the list of sources")],
        delegation=wire.get(_DELEGATION),
    )
    rows = [_row(part, 3) for part in items(wire.get(_PARTS), "the list of parts", 1, MAX_PARTS)]
    parts = [(from_wire(label), text(kind, "a content type"), _digest(digest)) for label, kind, digest in rows]
    # Encoding checks each value. Comparing refuses unknown claims, and lists that had to be sorted or folded.
    must(payload == encode_claims(claims, parts), "the claims are not in the one encoding")
    return claims, parts


def _row(value: object, width: int) -> Sequence[Any]:
    return items(value, "an entry of the claims", width, width)


@lru_cache(maxsize=256)
def _tool(name: str) -> bytes:
    return cbor2.dumps(tool_name(name))


@lru_cache(maxsize=256)
def _content_type(name: str) -> bytes:
    return cbor2.dumps(text(name, "a content type", 0, 256))


@lru_cache(maxsize=4, typed=True)
def _time(seconds: int) -> bytes:
    return cbor2.dumps(integer(seconds, "a time", 0, LAST_SECOND))


def _digest(value: object) -> bytes:
    return binary(value, "a digest", 32, 32)


def _notes(notes: Mapping[str, str]) -> dict[str, str]:
    must(isinstance(notes, Mapping) and len(notes) <= 1024, "the notes must be a map of at most 1,024 entries")
    entries = [(text(name, "a note's name"), text(note, "a note")) for name, note in notes.items()]
    return dict(sorted(entries, key=lambda entry: cbor2.dumps(entry[0])))


def _sources(sources: Iterable[Source]) -> list[tuple[bytes, str, str]]:
    return sorted(
        {(_digest(kid), tool_name(tool), text(revision, "a revision", 0, 256)) for kid, tool, revision in sources}
    )
