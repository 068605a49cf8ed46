"""Makes envelopes."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ._cbor import ARRAY, BYTES, head
from ._claims import Claims, Sanitized, Source, encode_claims
from ._cose import MAX_SIGNED_BYTES, Signer
from ._delegation import Delegation, decode_delegation
from ._follow import Followed
from ._keyfile import parse_key
from ._keys import StrPath
from ._label import Label, checked
from ._parse import MAX_ENVELOPE_BYTES, PREFIX
from ._remote import RemoteKey, Renewer, open_remote
from ._shape import InvalidError, binary, integer, must, text


class Part(NamedTuple):
    """Some content, and a label that covers both it and why it was selected. With no label, it is TOP."""

    content: bytes
    label: Label = Label.TOP
    content_type: str = "application/octet-stream"


def digest(data: bytes) -> bytes:
    """SHA-256, the format's only digest."""
    return sha256(data).digest()


@final
class Sealer:
    """Signs a tool's results with an adapter's key. Threads may share one."""

    def __init__(
        self,
        key: Ed25519PrivateKey | RemoteKey | StrPath,
        *,
        delegation: bytes | StrPath | None = None,
        revision: str | None = None,
        ttl_seconds: int = 300,
        max_bytes: int = MAX_ENVELOPE_BYTES,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Given a path, it follows that key file: replace the file, and the next seal is by the new key.

        Given a `RemoteKey` or "exec:PROGRAM", it has that key delegate to one in memory, and renews in good time.
        `delegation` is what `envelope-tool delegate` wrote for `key`, or a path, which is followed too.
        `revision` names the adapter's release, by which an operator can revoke it.
        """
        self._revision = None if revision is None else text(revision, "the revision", 1, 256)
        self._ttl_seconds = integer(ttl_seconds, "ttl_seconds", 1)
        self._max_bytes = integer(max_bytes, "max_bytes", 1)
        self._clock = clock
        self._current: Callable[[], tuple[Signer, Delegation | None]]
        if isinstance(key, str) and key.startswith(("exec:", "vault:")):
            key = open_remote(key)
        if isinstance(key, RemoteKey):
            must(delegation is None, "a remote key delegates by itself, and a delegation cannot be passed on")
            self._current = Renewer(key, ttl_seconds, clock).current
        else:
            self._current = _local(key, delegation)
            if given := self._current()[1]:
                must(clock() < given.terms.expires, "the delegation has expired")

    def seal(
        self,
        tool: str,
        *parts: Part,
        nonce: bytes | None = None,
        request_digest: bytes | None = None,
        status: int | None = None,
        sanitized: Sanitized | None = None,
        notes: Mapping[str, str] | None = None,
        receiver: str | None = None,
        sources: Sequence[Source] = (),
    ) -> bytes:
        """Returns the envelope. It raises InvalidError if anything is outside the format, and never trims to fit.

        Without the caller's nonce, a seal passes only an unbound check. `receiver` and `sources` are for hand-off.
        """
        signed_parts, contents = [], [head(ARRAY, len(parts))]
        for content, label, content_type in parts:
            contents += head(BYTES, len(binary(content, "a part's content"))), content
            signed_parts.append((checked(label), content_type, sha256(content).digest()))
        signer, delegation = self._current()
        issued = int(self._clock())
        if delegation:
            delegation.check_use(tool, issued)
        expires, seal_id, revision = issued + self._ttl_seconds, os.urandom(16), self._revision
        optional = nonce, request_digest, revision, status, sanitized, notes, receiver, sources
        claims = Claims(tool, issued, expires, seal_id, *optional, delegation.signed if delegation else None)
        seal = signer.sign(encode_claims(claims, signed_parts))
        envelope = b"".join((PREFIX, head(BYTES, len(seal)), seal, *contents))
        if len(seal) > MAX_SIGNED_BYTES or len(envelope) > self._max_bytes:
            raise InvalidError(f"a seal may have {MAX_SIGNED_BYTES} bytes, and an envelope {self._max_bytes}")
        return envelope


def _local(
    key: Ed25519PrivateKey | StrPath, delegation: bytes | StrPath | None
) -> Callable[[], tuple[Signer, Delegation | None]]:
    keys = Followed(key, lambda data: Signer(parse_key(data))) if isinstance(key, str | os.PathLike) else Signer(key)
    grants: Followed[Delegation] | Delegation | None = None
    if delegation is not None:
        grants = (
            _read_delegation(delegation) if isinstance(delegation, bytes) else Followed(delegation, _read_delegation)
        )

    def current() -> tuple[Signer, Delegation | None]:
        signer = keys.current() if isinstance(keys, Followed) else keys
        grant = grants.current() if isinstance(grants, Followed) else grants
        must(grant is None or grant.terms.to == signer.point, "the delegation is for another key")
        return signer, grant

    return current


def _read_delegation(data: bytes) -> Delegation:
    try:
        return decode_delegation(data)
    except InvalidError as error:
        raise InvalidError('expected a delegation, as "envelope-tool delegate" writes it') from error


def as_sealer(sealer: Sealer | StrPath) -> Sealer:
    return sealer if isinstance(sealer, Sealer) else Sealer(sealer)
