"""The chain of signatures in docs/trust-format.md, from the pin to the bundle."""

import hashlib
import sys
from typing import NamedTuple, TypeAlias

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from . import _json, _keys
from ._shape import integer, items, must, record, text

_KeySet: TypeAlias = dict[bytes, Ed25519PublicKey]


class Root(NamedTuple):
    digest: bytes
    expires: float
    threshold: int
    keys: _KeySet
    publishers: _KeySet


class _JWS:
    def __init__(self, value: object, kind: str, max_payload: int) -> None:
        members = record(value, f"a {kind}", "payload", "signatures")
        self._encoded = text(members["payload"], f"a {kind}'s payload", 0, max_payload)
        self.payload = _json.from_base64url(self._encoded, "a payload")
        listed = () if members["signatures"] is None else items(members["signatures"], "signatures", 0, 64)
        self.signatures = [_read_signature(entry, kind) for entry in listed]

    def count_signers(self, keys: _KeySet) -> int:
        signers = {
            kid
            for kid, header, signature, is_by_digest in self.signatures
            if kid in keys and _keys.has_signed(keys[kid], signature, self._signed(header, is_by_digest))
        }
        return len(signers)

    def _signed(self, header: str, is_by_digest: bool) -> bytes:
        covered = _json.base64url(hashlib.sha256(self._encoded.encode()).digest()) if is_by_digest else self._encoded
        return f"{header}.{covered}".encode()


def read_roots(value: object, pin: bytes) -> list[Root]:
    """Returns the roots, oldest first, if the pin vouches for them all."""
    roots: list[Root] = []
    for entry in items(value, "roots", 1, 1024):
        jws = _JWS(entry, "root", 65_536)
        previous = roots[-1] if roots else None
        if previous:
            is_endorsed = jws.count_signers(previous.keys) >= previous.threshold
            must(is_endorsed, "a root lacks the signatures of the one before it")
        else:
            must(hashlib.sha256(jws.payload).digest() == pin, "the trust file is not that of the pin's fleet")
        root = _read_root(jws.payload, len(roots) + 1, previous)
        is_exempt = not previous and not jws.signatures
        must(is_exempt or jws.count_signers(root.keys) >= root.threshold, "a root lacks its own signatures")
        roots.append(root)
    return roots


def read_published(value: object, root: Root) -> bytes:
    """Returns the bundle's payload, if one of the root's publishers signed it."""
    jws = _JWS(value, "bundle", sys.maxsize)
    is_signed = len(jws.signatures) == 1 and jws.count_signers(root.publishers) == 1
    must(is_signed, "the bundle must have one signature, by a publisher")
    return jws.payload


def _read_root(payload: bytes, position: int, previous: Root | None) -> Root:
    root = record(_json.parse(payload), "a root", "version", "previous", "expires", "threshold", "keys", "publishers")
    integer(root["version"], "this root's version", position, position)
    follows = None if root["previous"] is None else _json.from_hex(root["previous"], "previous", 32)
    must(follows == (previous.digest if previous else None), "a root is out of its place")
    keys = _read_key_set(root["keys"], "a root's keys")
    return Root(
        digest=hashlib.sha256(payload).digest(),
        expires=_json.time(root["expires"], "a root's expires"),
        threshold=integer(root["threshold"], "threshold", 1, len(keys)),
        keys=keys,
        publishers=_read_key_set(root["publishers"], "publishers"),
    )


def _read_key_set(value: object, what: str) -> _KeySet:
    keys = [_keys.read_public_key(jwk) for jwk in items(value, what, 1, 32)]
    by_id = {_keys.key_id(key): key for key in keys}
    must(len(by_id) == len(keys), f"{what} must all be different")
    return by_id


def _read_signature(value: object, kind: str) -> tuple[bytes, str, bytes, bool]:
    members = record(value, "a signature", "protected", "signature")
    encoded = text(members["protected"], "a header", 0, 1024)
    header = record(_json.parse(_json.from_base64url(encoded, "a header")), "a header", "alg", "kid", "typ")
    is_by_digest = kind == "bundle" and header["typ"] == "application/vnd.labelseal.bundle-digest+json"
    is_right = header["alg"] == "EdDSA" and (is_by_digest or header["typ"] == f"application/vnd.labelseal.{kind}+json")
    must(is_right, f"a header must be that of a {kind}, with EdDSA")
    kid = _keys.read_key_id(header["kid"], "a header's kid")
    return kid, encoded, _json.from_base64url(members["signature"], "a signature"), is_by_digest
