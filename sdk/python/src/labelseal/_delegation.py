"""A delegation, as in "Delegation" in docs/format.md."""

import hashlib
from typing import NamedTuple

import cbor2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from . import _cbor, _cose, _keys
from ._bundle import matches, read_patterns
from ._claims import LAST_SECOND
from ._label import Label, from_wire
from ._shape import InvalidError, binary, integer, items, mapping, must, tool_name

MAX_SECONDS = 86_400
_EXPIRES, _START, _ID, _TO, _TOOLS, _FLOOR = 4, 5, 7, -65558, -65559, -65560
_MAX_REMEMBERED = 4096

# The delegates of delegations whose signatures were good. That says nothing of trust, which is asked at each use.
_good: dict[bytes, tuple[Ed25519PublicKey, bytes]] = {}


class Terms(NamedTuple):
    start: int
    expires: int
    id: bytes
    to: bytes
    tools: list[str]
    floor: Label

    def encode(self) -> bytes:
        claims = {_EXPIRES: self.expires, _START: self.start, _ID: self.id, _TO: self.to, _TOOLS: self.tools}
        return cbor2.dumps({**claims, _FLOOR: _cbor.decode(self.floor._wire)})


class Delegation(NamedTuple):
    """What a delegation says of itself. Anyone could have written it."""

    signed: bytes
    sign1: _cose.Sign1
    terms: Terms

    def delegate(self, parent: Ed25519PublicKey, kid: bytes) -> Ed25519PublicKey | None:
        """Returns the key with this id, if `parent`, the key that the header names, delegated to it."""
        name = hashlib.sha256(self.signed).digest()
        if (found := _good.get(name)) is None:
            if not self.sign1.is_signed_by(parent):
                return None
            try:
                key = _keys.sound_key(self.terms.to)
            except InvalidError:
                return None
            if len(_good) >= _MAX_REMEMBERED:
                _good.clear()
            found = _good[name] = key, _keys.key_id(key)
        return found[0] if found[1] == kid else None

    def check_use(self, tool: str, now: float) -> None:
        must(now < self.terms.expires, "the delegation has expired")
        must(matches(self.terms.tools, tool_name(tool)), f"the delegation does not cover the tool {tool}")


def decode_delegation(signed: bytes) -> Delegation:
    sign1 = _cose.decode(signed, _cose.DELEGATION)
    wire = mapping(_cbor.decode(sign1.payload), "a delegation")
    start = integer(wire.get(_START), "a delegation's start", 0)
    terms = Terms(
        start=start,
        expires=integer(wire.get(_EXPIRES), "a delegation's expiry", start + 1, min(start + MAX_SECONDS, LAST_SECOND)),
        id=binary(wire.get(_ID), "a delegation's id", 16, 16),
        to=binary(wire.get(_TO), "a delegate's key", 32, 32),
        tools=sorted(set(read_patterns(items(wire.get(_TOOLS), "a delegation's tools", 1, 256), tool_name))),
        floor=from_wire(wire.get(_FLOOR)),
    )
    must(sign1.payload == terms.encode(), "the delegation is not in the one encoding")
    return Delegation(signed, sign1, terms)
