"""The bundle of docs/trust-format.md."""

import hashlib
import re
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from . import _json, _keys
from ._label import Label, reader, tag
from ._roots import Root
from ._shape import integer, items, key_name, must, record, text, tool_name

Revocation: TypeAlias = tuple[str, bytes | str]  # A kind, and its target.

_BUNDLE = ("root_version", "root_digest", "version", "issued", "expires", "keys", "revocations")
_KEY = ("name", "role", "jwk", "not_before", "not_after", "tools", "floor", "removes", "adds_readers")


class EnrolledKey(NamedTuple):
    id: bytes
    name: str
    is_adapter: bool
    public_key: Ed25519PublicKey
    not_before: float
    not_after: float
    tools: list[str]
    floor: Label

    def may_sign(self, tool: str) -> bool:
        return self.is_adapter and matches(self.tools, tool)


def matches(patterns: list[str], tool: str) -> bool:
    return any(tool.startswith(pattern[:-1]) if pattern.endswith("*") else tool == pattern for pattern in patterns)


class Bundle(NamedTuple):
    digest: bytes
    version: int
    expires: float
    keys: dict[bytes, EnrolledKey]
    revoked: set[Revocation]


def read_bundle(payload: bytes, roots: list[Root]) -> Bundle:
    bundle = record(_json.parse(payload), "the bundle", *_BUNDLE)
    integer(bundle["root_version"], "root_version", len(roots), len(roots))
    is_for_newest = _json.from_hex(bundle["root_digest"], "root_digest", 32) == roots[-1].digest
    must(is_for_newest, "the bundle must be for the newest root")
    _json.time(bundle["issued"], "issued")
    enrolled = [_read_key(key) for key in items(bundle["keys"], "the bundle's keys", 0, 131_072)]
    keys = {key.id: key for key in enrolled}
    must(len(keys) == len(enrolled), "a key is enrolled twice")
    records = items(bundle["revocations"], "revocations", 0, 1_048_576)
    return Bundle(
        digest=hashlib.sha256(payload).digest(),
        version=integer(bundle["version"], "the bundle's version", 1),
        expires=_json.time(bundle["expires"], "the bundle's expires"),
        keys=keys,
        revoked={revocation for entry in records for revocation in _read_revocation(entry)},
    )


def _read_key(value: object) -> EnrolledKey:
    key = record(value, "an enrolled key", *_KEY)
    role, floor = key["role"], Label.from_json(key["floor"])
    must(role in ("adapter", "authority", "approver"), "a role must be adapter, authority or approver")
    must(role == "adapter" or floor.is_top, "only an adapter has a floor")
    releases = read_patterns(key["removes"], tag) + read_patterns(key["adds_readers"], reader)
    must(role == "authority" or not releases, "only an authority removes taints or adds readers")
    public_key = _keys.read_public_key(key["jwk"])
    return EnrolledKey(
        id=_keys.key_id(public_key),
        name=_enrolled_name(key["name"]),
        is_adapter=role == "adapter",
        public_key=public_key,
        not_before=_json.time(key["not_before"], "not_before"),
        not_after=_json.time(key["not_after"], "not_after"),
        tools=read_patterns(key["tools"], tool_name),
        floor=floor,
    )


def _read_revocation(value: object) -> list[Revocation]:
    entry = record(value, "a revocation", "kind", "target", "time", "reason")
    _json.optional_time(entry["time"], "a revocation's time")
    must(isinstance(entry["reason"], str | None), "a revocation's reason must be text")
    if entry["kind"] == "key":
        return [("key", _keys.read_key_id(entry["target"], "a revoked key"))]
    if entry["kind"] == "claim":
        return [("claim", _json.from_hex(entry["target"], "a revoked claim", 16))]
    must(entry["kind"] == "revision", "a revocation's kind must be key, claim or revision")
    name, _, revision = text(entry["target"], "a revocation's target").partition("@")
    text(revision, "a revoked revision", 1, 256)
    # NAME@ stands for a seal that states no revision.
    return [("revision", f"{_enrolled_name(name)}@"), ("revision", f"{name}@{revision}")]


def _enrolled_name(value: object) -> str:
    name = key_name(value)
    must(not re.fullmatch(r"[A-Za-z0-9_-]{42}[AEIMQUYcgkosw048]", name), "a key's name must not be a key id")
    return name


def read_patterns(value: object, check: Callable[[str], str]) -> list[str]:
    patterns = [text(entry, "a pattern") for entry in items([] if value is None else value, "patterns")]
    for stem in (pattern.removesuffix("*") for pattern in patterns if pattern != "*"):
        must("*" not in stem and check(stem) == stem, "a pattern must be a name, a name and *, or *")
    return patterns
