"""The checks of "Verifying" in docs/format.md, and the result."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, final

from ._bundle import EnrolledKey, matches
from ._claims import Claims, Source
from ._label import Label, join_all
from ._parse import MAX_ENVELOPE_BYTES, Envelope, ParseReason, Refusal, parse
from ._replay import is_first_use
from ._seal import Part, digest
from ._trust import Trust
from ._watch import TrustWatcher

Reason: TypeAlias = Literal[
    ParseReason,
    "stale-trust",
    "unknown-key",
    "bad-signature",
    "revoked",
    "key-retired",
    "not-permitted",
    "not-yet-valid",
    "expired",
    "wrong-call",
    "content-mismatch",
    "missing-input",
    "replayed",
    "declared-top",
]

_SKEW_SECONDS = 60


@final
@dataclass(frozen=True, kw_only=True)
class Result:
    """Decide by `label.flows_to(...)`, not by `verified`: an envelope can verify and still be TOP."""

    parts: Sequence[Part]
    """Never empty, so that a check of every part cannot pass for want of parts."""
    label: Label = Label.TOP
    reason: Reason | None = None
    """Why the label is TOP."""
    signer: str | None = None
    key_id: bytes | None = None
    """The enrolled key: under a delegation, the parent."""
    claims: Claims | None = None

    @property
    def verified(self) -> bool:
        return self.claims is not None

    def __bool__(self) -> bool:
        raise TypeError("a Result is neither true nor false: decide by result.label.flows_to(...)")


class _Call(NamedTuple):
    tool: str
    nonce: bytes | None
    unbound: bool
    request_digest: bytes | None
    receiver: str | None
    inputs: list[tuple[bytes, Label]]

    def is_answered_by(self, claims: Claims) -> bool:
        is_bound = self.unbound is True if self.nonce is None else self.nonce == claims.nonce
        request = self.request_digest
        is_for_request = request is None or (request == claims.request_digest and any(request))
        return (self.tool, self.receiver) == (claims.tool, claims.receiver) and is_bound and is_for_request


@final
class Verifier:
    """Checks envelopes against a trust file. Threads may share one."""

    def __init__(
        self,
        trust: Trust | TrustWatcher | None,
        *,
        max_bytes: int = MAX_ENVELOPE_BYTES,
        clock: Callable[[], float] = time.time,
        first_use: Callable[[str, int, int], bool] = is_first_use,
    ) -> None:
        """A hand-off request verifies once in a process. For replicas, give a `first_use` that they share.

        It gets the request's name, the second until which to remember it, and the present second.
        """
        self._first_use = first_use
        self._trust, self._max_bytes, self._clock = trust, max_bytes, clock

    def verify(
        self,
        data: bytes | None,
        tool: str,
        *,
        nonce: bytes | None = None,
        unbound: bool = False,
        request_digest: bytes | None = None,
        receiver: str | None = None,
        inputs: Iterable[tuple[bytes, Label]] = (),
    ) -> Result:
        """Whatever is missing or cannot be verified comes back TOP, with a reason. No envelope makes it raise.

        Give the call's nonce, or say `unbound`: then the envelope can be replayed until it expires. `inputs`
        has the digest and label of each part that was given to a sanitizer. A `TrustWatcher` may block to fetch.
        """
        data = bytes(data) if isinstance(data, bytes | bytearray | memoryview) else b""
        envelope = parse(data, self._max_bytes)
        if isinstance(envelope, Refusal):
            return _quarantine(envelope.reason, envelope.contents or [data])
        call = _Call(tool, nonce, unbound, request_digest, receiver, list(inputs))
        trust = self._trust
        result = _check(envelope, call, trust.current() if isinstance(trust, TrustWatcher) else trust, self._clock())
        if isinstance(trust, TrustWatcher) and result.reason in ("unknown-key", "stale-trust"):
            result = _check(envelope, call, trust._recheck(), self._clock())
        if result.key_id and receiver is not None:
            name, until = (result.key_id + envelope.claims.id).hex(), envelope.claims.expires + _SKEW_SECONDS
            if self._first_use(name, until, math.floor(self._clock())) is not True:
                return _quarantine("replayed", envelope.contents)
        return result


def _check(envelope: Envelope, call: _Call, trust: Trust | None, now: float) -> Result:
    if trust is None or not now < trust.expires:  # Written so that a time of NaN fails.
        return _quarantine("stale-trust", envelope.contents)
    key = trust._key((envelope.delegation or envelope).sign1.kid)
    if key is None:
        return _quarantine("unknown-key", envelope.contents)
    fault = _check_signer(envelope, key, trust, now) or _check_claims(envelope, call, math.floor(now))
    if fault:
        return _quarantine(fault, envelope.contents)
    floors = [key.floor, envelope.delegated_floor, *(label for _, label in call.inputs)]
    for source in envelope.claims.sources:
        floor = _floor_of(source, trust)
        if isinstance(floor, str):
            return _quarantine(floor, envelope.contents)
        floors.append(floor)
    least = join_all(floors)
    parts = [
        Part(content, label.join(least), content_type)
        for content, (label, content_type, _) in zip(envelope.contents, envelope.parts, strict=True)
    ]
    label = join_all(part.label for part in parts)
    reason: Reason | None = "declared-top" if label.is_top else None
    return Result(parts=parts, label=label, reason=reason, signer=key.name, key_id=key.id, claims=envelope.claims)


def _check_signer(envelope: Envelope, key: EnrolledKey, trust: Trust, now: float) -> Reason | None:
    claims, kid, delegation = envelope.claims, envelope.sign1.kid, envelope.delegation
    terms = delegation.terms if delegation else None
    signer = delegation.delegate(key.public_key, kid) if delegation else key.public_key
    if signer is None or not envelope.sign1.is_signed_by(signer):
        return "bad-signature"
    if trust._revokes(key, claims.id, claims.revision) or (terms and trust._revokes_delegate(kid, terms.id)):
        return "revoked"
    if now >= key.not_after:
        return "key-retired"
    if not key.may_sign(claims.tool) or (terms and not matches(terms.tools, claims.tool)):
        return "not-permitted"
    return "not-yet-valid" if now < max(key.not_before, terms.start if terms else 0) - _SKEW_SECONDS else None


def _check_claims(envelope: Envelope, call: _Call, now: int) -> Reason | None:
    claims = envelope.claims
    if now < claims.issued - _SKEW_SECONDS:
        return "not-yet-valid"
    if now > claims.expires + _SKEW_SECONDS or (envelope.delegation and now >= envelope.delegation.terms.expires):
        return "expired"
    if not call.is_answered_by(claims):
        return "wrong-call"
    if list(map(digest, envelope.contents)) != [signed for _, _, signed in envelope.parts]:
        return "content-mismatch"
    named = set(claims.sanitized.input_digests if claims.sanitized else ())
    if not named <= {given for given, _ in call.inputs} or join_all(label for _, label in call.inputs).is_top:
        return "missing-input"
    return None


def _floor_of(source: Source, trust: Trust) -> Label | Reason:
    key = trust._key(source.key_id)
    if key is None:
        return "unknown-key"
    if trust._revokes(key, None, source.revision):
        return "revoked"
    return key.floor if key.may_sign(source.tool) else "not-permitted"


def _quarantine(reason: Reason, contents: list[bytes]) -> Result:
    return Result(parts=[Part(content, Label.TOP, "") for content in contents], reason=reason)
