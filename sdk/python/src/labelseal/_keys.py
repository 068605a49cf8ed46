"""Ed25519 public keys, and the type of a key's path."""

import hashlib
import os
from typing import TypeAlias

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from . import _json
from ._shape import binary, mapping, must

StrPath: TypeAlias = str | os.PathLike[str]

_P = 2**255 - 19


def key_id(key: Ed25519PublicKey) -> bytes:
    """The RFC 7638 thumbprint."""
    x = _json.base64url(key.public_bytes_raw())
    return hashlib.sha256(f'{{"crv":"Ed25519","kty":"OKP","x":"{x}"}}'.encode()).digest()


def read_key_id(value: object, what: str) -> bytes:
    return binary(_json.from_base64url(value, what), what, 32, 32)


def read_public_key(value: object) -> Ed25519PublicKey:
    jwk = mapping(value, "a JWK")
    is_public = jwk.get("kty") == "OKP" and jwk.get("crv") == "Ed25519" and jwk.get("d") is None
    must(is_public, "a JWK must be a public Ed25519 key")
    return sound_key(binary(_json.from_base64url(jwk.get("x"), "a JWK's x"), "a JWK's x", 32, 32))


def sound_key(point: bytes) -> Ed25519PublicKey:
    """OpenSSL takes any 32 bytes for a key, and anyone can sign for a point of small order."""
    y = int.from_bytes(point, "little") & (2**255 - 1)
    # On the curve of RFC 8032, x² = u / v.
    u, v = 121666 * (y * y - 1), 121666 - 121665 * y * y
    # The eight points of small order are those with y = 0, x = 0 or x² = -y².
    is_small = y * u * (u + v * y * y) % _P == 0
    is_point = y < _P and (u % _P == 0 or pow(u * v, (_P - 1) // 2, _P) == 1)
    must(is_point, "not the 32-byte canonical encoding of a curve point")
    must(not is_small, "a small-order point, for which anyone can sign")
    return Ed25519PublicKey.from_public_bytes(point)


def has_signed(key: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True
