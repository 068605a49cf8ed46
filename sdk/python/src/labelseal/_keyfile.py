"""Key files, read and explained as testvectors/keyfiles.json says."""

import base64
import json
import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa, x25519
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from . import _json, _keys
from ._shape import InvalidError, mapping, must

_ONLY = "; only Ed25519 is supported"
_PRIVATE = "this is a private key; give the public one, such as the .pub.jwk file"
_ENCRYPTED = "it is encrypted; decrypt it, or load it into an ssh-agent"
_SEVERAL = "it holds more than one key"
_UNKNOWN = "not a JWK, a PEM key (PKCS #8 or SPKI) or an OpenSSH key"
_KINDS = {
    "an RSA key": rsa.RSAPrivateKey | rsa.RSAPublicKey,
    "an ECDSA key": ec.EllipticCurvePrivateKey | ec.EllipticCurvePublicKey,
    "an X25519 key, for encryption": x25519.X25519PrivateKey | x25519.X25519PublicKey,
}
_JWK_KINDS = {"RSA": "an RSA key", "EC": "an ECDSA key", "oct": "a symmetric key"}
# The libraries' errors can hold the secret, so none is passed on.
_FAULTS = (ValueError, TypeError, RecursionError, UnsupportedAlgorithm)


def parse_key(data: bytes | str) -> Ed25519PrivateKey:
    """Reads a private key that is not encrypted: a JWK, PKCS #8 in PEM, or an OpenSSH key."""
    key = _parse(data)
    if isinstance(key, Ed25519PrivateKey):
        return key
    raise InvalidError(_ENCRYPTED if key is None else "this is a public key; signing needs the private one")


def parse_public_key(data: bytes | str) -> Ed25519PublicKey:
    key = _parse(data)
    if isinstance(key, Ed25519PublicKey):
        return _keys.sound_key(key.public_bytes_raw())
    raise InvalidError(_PRIVATE)


def _parse(data: bytes | str) -> Ed25519PrivateKey | Ed25519PublicKey | None:
    """Returns None for an encrypted key."""
    must(len(data) <= 64 * 1024, "a key file may have 64 KiB")
    text = data.removeprefix("\ufeff") if isinstance(data, str) else _json.decode_file(data)
    lines = (line.strip() for line in re.split(r"[\r\n]", text))
    source = "\n".join(line for line in lines if line and not line.startswith(("#", "// ")))
    must(source, "it is empty")
    key = (_from_jwk if source[0] == "{" else _from_pem if "-----BEGIN " in source else _from_line)(source)
    if key is None or isinstance(key, Ed25519PrivateKey | Ed25519PublicKey):
        return key
    kind = next((name for name, types in _KINDS.items() if isinstance(key, types)), "another kind of key")
    raise InvalidError(f"this is {kind}{_ONLY}")


def _from_jwk(source: str) -> object:
    try:
        kind = _JWK_KINDS.get(str(json.loads(source).get("kty")))
    except _FAULTS:
        raise InvalidError(
            "not well-formed JSON; is it cut short, or is there a stray comma or a second key?"
        ) from None
    must(not kind, f"this is {kind}{_ONLY}")
    try:
        jwk = mapping(_json.parse(source), "a JWK")
        must((jwk.get("kty"), jwk.get("crv")) == ("OKP", "Ed25519"), "another curve")
        public = Ed25519PublicKey.from_public_bytes(_json.from_base64url(jwk.get("x"), "x"))
        if jwk.get("d") is None:
            return public
        key = Ed25519PrivateKey.from_private_bytes(_json.from_base64url(jwk["d"], "d"))
    except _FAULTS:
        raise InvalidError("not one well-formed Ed25519 JWK") from None
    must(key.public_key() == public, "its public half does not belong to its private half")
    return key


def _from_pem(source: str) -> object:
    block = re.search(r"^-----BEGIN (.+)-----\n((?:(?!-----).*\n)*)-----END \1-----$", source, re.MULTILINE)
    if block is None:
        raise InvalidError("its PEM is damaged or cut short")
    kind = block[1]
    must(not kind.startswith(("EC ", "RSA ")), f"this is an RSA or ECDSA key{_ONLY}")
    must("-----BEGIN " not in source[block.end() :], _SEVERAL)
    must(kind != "CERTIFICATE", "this is a certificate; give the key itself")
    must(re.fullmatch("PUBLIC KEY|(ENCRYPTED |OPENSSH )?PRIVATE KEY", kind), _UNKNOWN)
    try:
        der = base64.b64decode(block[2])
        if kind == "PUBLIC KEY":
            return serialization.load_der_public_key(der)
        if kind == "PRIVATE KEY":
            return serialization.load_der_private_key(der, None)
        if kind == "ENCRYPTED PRIVATE KEY" or re.match(rb"openssh-key-v1\0(?!\0\0\0\x04none)", der):
            return None
        return serialization.load_ssh_private_key(block[0].encode() + b"\n", None)
    except _FAULTS:
        raise InvalidError("its PEM holds a damaged key, or one that is not Ed25519") from None


def _from_line(source: str) -> object:
    lines = re.findall(r"^(?:ssh|ecdsa)-\S+[ \t]+\S+", source, re.MULTILINE)
    must(len(lines) < 2, _SEVERAL)
    try:
        return serialization.load_ssh_public_key("".join(lines).encode())
    except _FAULTS:
        raise InvalidError(_UNKNOWN) from None
