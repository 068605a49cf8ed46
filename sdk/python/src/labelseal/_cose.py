"""COSE_Sign1, as in "Signed objects" in docs/format.md."""

from collections.abc import Callable
from typing import NamedTuple

import cbor2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from . import _cbor, _keys
from ._shape import InvalidError, binary, items, mapping, must

MAX_SIGNED_BYTES = 262_144
SEAL = "application/vnd.labelseal.seal+cwt"
DECLARATION = "application/vnd.labelseal.declaration+cwt"
DELEGATION = "application/vnd.labelseal.delegation+cwt"

_EDDSA, _ED25519 = -8, -19
_TAG_AND_ARRAY = b"\xd2\x84"


class Sign1(NamedTuple):
    """Holding one says nothing about its signature."""

    header: bytes
    kid: bytes
    payload: bytes
    signature: bytes

    def is_signed_by(self, key: Ed25519PublicKey) -> bool:
        return _keys.has_signed(key, self.signature, cbor2.dumps(["Signature1", self.header, b"", self.payload]))


class Signer:
    """Signs seals with one key. All that comes before the payload is encoded once."""

    def __init__(self, key: Ed25519PrivateKey) -> None:
        must(isinstance(key, Ed25519PrivateKey), "the key must be an Ed25519 private key, or the path of one")
        header = cbor2.dumps(_header(_EDDSA, _keys.key_id(key.public_key()), SEAL))
        self.key, self.point = key, key.public_key().public_bytes_raw()
        self._signed_prefix = b"\x84" + cbor2.dumps("Signature1") + header + cbor2.dumps(b"")
        self._prefix = _TAG_AND_ARRAY + header + cbor2.dumps({})

    def sign(self, payload: bytes) -> bytes:
        encoded = _cbor.head(_cbor.BYTES, len(payload)) + payload
        return b"".join((self._prefix, encoded, b"\x58\x40", self.key.sign(self._signed_prefix + encoded)))


def sign(media_type: str, key: Ed25519PublicKey, payload: bytes, signature_of: Callable[[bytes], bytes]) -> bytes:
    header = _header(_EDDSA, _keys.key_id(key), media_type)
    signature = signature_of(cbor2.dumps(["Signature1", header, b"", payload]))
    return cbor2.dumps(cbor2.CBORTag(18, [header, {}, payload, signature]))


def decode(signed: bytes, media_type: str) -> Sign1:
    protected, _, payload, signature = items(_cbor.decode(signed[1:]), "a COSE_Sign1", 4, 4)
    fields = mapping(_cbor.decode(binary(protected, "the header")), "the header")
    kid = binary(fields.get(4), "the key id", 32, 32)
    header = _header(_ED25519 if fields.get(1) == _ED25519 else _EDDSA, kid, media_type)
    sign1 = Sign1(header, kid, binary(payload, "the payload"), binary(signature, "the signature", 64, 64))
    # Also checks the tag, the algorithm and the type, and that there is no other header.
    rebuilt = cbor2.dumps(cbor2.CBORTag(18, [header, {}, sign1.payload, sign1.signature]))
    must(signed == rebuilt, f"expected {media_type}, in the one encoding")
    return sign1


def names_another_algorithm(signed: bytes) -> bool:
    found = _cbor.read_bytes(signed, 2) if signed.startswith(_TAG_AND_ARRAY) else None
    if found is None:
        return False
    try:
        fields = mapping(_cbor.decode(found[0]), "the header")
        # Encoding again shows up trailing bytes. The key is matched by type, since True == 1.
        is_whole = len(cbor2.dumps(fields)) == len(found[0])
    except (InvalidError, cbor2.CBORError):
        return False
    algorithm = next((value for key, value in fields.items() if type(key) is int and key == 1), None)
    return is_whole and type(algorithm) in (int, str) and algorithm not in (_EDDSA, _ED25519)


def _header(algorithm: int, kid: bytes, media_type: str) -> bytes:
    return cbor2.dumps({1: algorithm, 4: kid, 16: media_type})
