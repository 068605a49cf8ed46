"""Keys that a service holds, and "A signer that delegates by itself" in docs/format.md."""

import logging
import os
import shutil
import subprocess
import threading
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import _cose, _keys
from ._delegation import MAX_SECONDS, Delegation, Terms, decode_delegation
from ._keyfile import parse_public_key
from ._label import Label
from ._shape import InvalidError, integer, must

_log = logging.getLogger("labelseal")
_LIFE_SECONDS, _RENEW_SECONDS, _RETRY_SECONDS, _TIMEOUT_SECONDS = 3600, 1200, 30, 30


@final
class RemoteKey:
    """An Ed25519 key that a service holds. A `Sealer` has it delegate to a key in memory, so no result waits for it."""

    def __init__(self, public_key: bytes | str, sign: Callable[[bytes], bytes]) -> None:
        """`public_key` is the text of a public key file. `sign` is called on a thread, and returns 64 bytes."""
        self._public_key, self._sign = parse_public_key(public_key), sign

    def _delegate(self, terms: Terms) -> Delegation:
        return decode_delegation(_cose.sign(_cose.DELEGATION, self._public_key, terms.encode(), self._checked))

    def _checked(self, message: bytes) -> bytes:
        signature = self._sign(message)
        is_good = isinstance(signature, bytes) and _keys.has_signed(self._public_key, signature, message)
        must(is_good, "what came back is not this key's Ed25519 signature of the message, in 64 raw bytes")
        return signature


def open_remote(name: str) -> RemoteKey:
    must(name.startswith("exec:"), "this package has no client for Vault: give exec:PROGRAM, or a RemoteKey")
    found = shutil.which(name.removeprefix("exec:"))
    must(found, "exec: names no program; give one, with no arguments")
    program = Path(str(found)).absolute()
    return RemoteKey(_run(program, "public", b""), partial(_run, program, "sign"))


def _run(program: Path, verb: str, given: bytes) -> bytes:
    done = subprocess.run([program, verb], input=given, capture_output=True, timeout=_TIMEOUT_SECONDS)
    if done.returncode:
        said = done.stderr[:500].decode(errors="replace").strip()
        raise OSError(f"{program} {verb} failed with status {done.returncode}, saying {said!r}")
    return done.stdout


class Renewer:
    """Keeps a key in memory delegated to. No seal waits for the parent while the last delegation holds."""

    def __init__(self, parent: RemoteKey, seal_seconds: int, clock: Callable[[], float]) -> None:
        self._parent, self._clock = parent, clock
        self._life = _LIFE_SECONDS + integer(seal_seconds, "ttl_seconds", 1, MAX_SECONDS - _LIFE_SECONDS)
        self._held = self._make()
        self._tried = clock()
        self._attempt = threading.Thread()
        self._lock = threading.Lock()
        threading.Thread(target=_tick, args=[weakref.ref(self)], name="labelseal-renew", daemon=True).start()

    def current(self) -> tuple[_cose.Signer, Delegation]:
        # A seal starts a renewal too, since the ticking thread stands still in a sleep, and is lost in a fork.
        self.renew_if_due()
        if not self._holds():
            self._start(unless=lambda: self._attempt.is_alive()).join(_TIMEOUT_SECONDS)
            if not self._holds():
                raise InvalidError("the delegation has expired, and the remote key did not renew it; see the log")
        return self._held

    def renew_if_due(self) -> None:
        if not 0 <= self._clock() - self._held[1].terms.start < _RENEW_SECONDS:
            # An attempt that hangs does not hold up the next.
            self._start(unless=lambda: 0 <= self._clock() - self._tried < _RETRY_SECONDS)

    def _holds(self) -> bool:
        terms = self._held[1].terms
        return terms.start <= self._clock() < terms.expires

    def _start(self, unless: Callable[[], bool]) -> threading.Thread:
        with self._lock:
            if not unless():
                self._tried, self._attempt = self._clock(), threading.Thread(target=self._renew, daemon=True)
                self._attempt.start()
            return self._attempt

    def _renew(self) -> None:
        try:
            made = self._make()
        except Exception as error:
            _log.warning("the remote key did not renew the delegation: %s", error)
            return
        if not self._holds() or made[1].terms.start > self._held[1].terms.start:
            self._held = made

    def _make(self) -> tuple[_cose.Signer, Delegation]:
        """The key is new each time, so that a stolen one gains nothing by later delegations."""
        key, now = Ed25519PrivateKey.generate(), int(self._clock())
        terms = Terms(now, now + self._life, os.urandom(16), key.public_key().public_bytes_raw(), ["*"], Label.BOTTOM)
        return _cose.Signer(key), self._parent._delegate(terms)


def _tick(reference: "weakref.ref[Renewer]") -> None:
    """Renews for a signer that is idle, until it is dropped."""
    while not threading.Event().wait(_RETRY_SECONDS) and (renewer := reference()):
        renewer.renew_if_due()
        del renewer
