"""Steps 1 to 9 of "Verifying" in docs/format.md."""

from typing import Literal, NamedTuple, TypeAlias

from . import _cbor, _cose
from ._claims import MAX_PARTS, Claims, SignedPart, decode_claims
from ._delegation import Delegation, decode_delegation
from ._label import Label
from ._shape import InvalidError

MAX_ENVELOPE_BYTES = 64 * 2**20
PREFIX = b"\x83\x6blabelseal/1"

ParseReason: TypeAlias = Literal["too-large", "absent", "malformed", "unsupported"]


class Envelope(NamedTuple):
    sign1: _cose.Sign1
    claims: Claims
    parts: list[SignedPart]
    contents: list[bytes]
    delegation: Delegation | None

    @property
    def delegated_floor(self) -> Label:
        return self.delegation.terms.floor if self.delegation else Label.BOTTOM


class Refusal(NamedTuple):
    reason: ParseReason
    contents: list[bytes] | None = None  # Present if the outer array is sound.


def claims_to_be_envelope(data: bytes) -> bool:
    return data[2:12] == b"labelseal/" and data[0] >> 5 == _cbor.ARRAY and data[1] >> 5 == _cbor.TEXT


def parse(data: bytes, max_bytes: int) -> Envelope | Refusal:
    if not len(data) <= max_bytes:
        return Refusal("too-large")
    if not claims_to_be_envelope(data):
        return Refusal("absent")
    if not data.startswith(PREFIX):
        return Refusal("malformed" if len(data) == 12 or data[1:13] == PREFIX[1:] else "unsupported")

    seal_head = _cbor.read_head(data, len(PREFIX), _cbor.BYTES)
    if seal_head and seal_head[0] > _cose.MAX_SIGNED_BYTES:
        return Refusal("too-large")
    found = _cbor.read_bytes(data, len(PREFIX))
    if found is None:
        return Refusal("malformed")
    seal, end = found
    array = _cbor.read_head(data, end, _cbor.ARRAY)
    if array and array[0] > MAX_PARTS:
        return Refusal("too-large")
    contents = _read_contents(data, *array) if array else None

    try:
        sign1 = _cose.decode(seal, _cose.SEAL)
        claims, parts = decode_claims(sign1.payload)
        delegation = decode_delegation(claims.delegation) if claims.delegation else None
        return Envelope(sign1, claims, parts, contents, delegation) if contents else Refusal("malformed")
    except InvalidError:
        return Refusal("unsupported" if _cose.names_another_algorithm(seal) else "malformed", contents)


def _read_contents(data: bytes, count: int, offset: int) -> list[bytes] | None:
    contents = []
    for _ in range(count):
        found = _cbor.read_bytes(data, offset)
        if found is None:
            return None
        content, offset = found
        contents.append(content)
    return contents if contents and offset == len(data) else None
