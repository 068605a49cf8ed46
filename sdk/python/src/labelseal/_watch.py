"""Keeps up with a published trust file."""

import http.client
import logging
import math
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, final

from ._keys import StrPath
from ._origin import Origin
from ._shape import InvalidError, must
from ._trust import Trust, read_pin

_log = logging.getLogger("labelseal")
_COOLDOWN_SECONDS = 3  # The least time between the fetches that unknown keys cause.
_PATIENCE_SECONDS = 2  # How long after its start a fetch is waited for, while a valid file is held.
_FAULTS = (OSError, ValueError, http.client.HTTPException, sqlite3.Error)


class _Edition(NamedTuple):
    file: bytes
    trust: Trust


@final
class TrustWatcher:
    """A trust file that is fetched again, as it is used, every `interval` seconds and on meeting an unknown key.

    When a fetch fails, or brings a file that is invalid or older, the newest file so far stays in use until
    it expires. While the state folder fails, nobody is trusted. Threads may share a watcher.
    """

    def __init__(
        self, location: StrPath, pin: str, *, state: StrPath | None, interval: float = 60, timeout: float = 30
    ) -> None:
        """Fetches the file, and raises if there is none to use.

        `location` is a path or an HTTPS URL. The folder `state` keeps the newest file across restarts. With
        None, an older file that has not expired can undo a revocation after a restart.
        """
        must(interval > 0 and timeout > 0, "the interval and the time-out must be positive")
        must(state != "", "the state folder's path is empty")
        self._origin = Origin(str(location), timeout)
        self._pin = read_pin(pin).hex()
        self._state = None if state is None else Path(state).absolute()
        self._interval, self._timeout = interval, timeout
        self._lock = threading.Lock()
        self._newest: _Edition | None = None
        self._in_use: Trust | None = None
        self._fetched = self._began = -math.inf
        self._fetch = threading.Thread()
        self.error: Exception | None = None
        """What was wrong at the last refresh, for a health check."""
        if self.current() is None and self.error:
            raise self.error

    def current(self) -> Trust | None:
        """Returns the file in use, after fetching it if that is due. A slow fetch goes on in the background."""
        return self._no_older_than(self._interval) if self._in_use else self._recheck()

    def refresh(self) -> None:
        """Fetches the file now. Raises unless the published file is the one in use, and has not expired."""
        if self._fetch.is_alive():
            self._fetch.join()  # It may have begun before the file was published.
        self._no_older_than(0, is_patient=True)
        if error := self.error:
            raise error

    def _recheck(self) -> Trust | None:
        return self._no_older_than(min(_COOLDOWN_SECONDS, self._interval))

    def _no_older_than(self, seconds: float, *, is_patient: bool = False) -> Trust | None:
        with self._lock:
            # The wall clock, since a monotonic one stands still while the machine sleeps.
            if 0 <= time.time() - self._fetched < seconds:
                return self._in_use
            if not self._fetch.is_alive():
                self._began, self._fetch = time.monotonic(), threading.Thread(target=self._update, daemon=True)
                self._fetch.start()
            fetch, until = self._fetch, self._began + _PATIENCE_SECONDS
        held = self._in_use
        fetch.join(until - time.monotonic() if held and time.time() < held.expires and not is_patient else None)
        return self._in_use

    def _update(self) -> None:
        problem: Exception | None = None
        offered = None
        try:
            offered = self._parse(self._origin.read())
        except _FAULTS as error:
            problem = error
        try:
            self._remember(offered)
        except _FAULTS as error:
            self._adopt(offered)  # It may hold a revocation, and may not be offered again.
            problem, self._in_use = error, None
        else:
            self._in_use = self._newest.trust if self._newest else None
        if not problem and offered and self._in_use:
            if not offered.trust._may_replace(self._in_use):
                problem = InvalidError("the trust file is older than the kept one, or a fork of it")
            elif time.time() >= self._in_use.expires:
                problem = InvalidError("the trust file has expired")
        self.error, self._fetched = problem, time.time()
        if problem:
            self._origin.forget()
            _log.warning("the trust file could not be refreshed: %s", problem)

    def _remember(self, offered: _Edition | None) -> None:
        """Takes the newest of the file in use, the kept one and the offered one, and keeps that."""
        if self._state is None:
            self._adopt(offered)
            return
        self._state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._state / "python-trust.db", self._timeout)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            database.execute("CREATE TABLE IF NOT EXISTS trust (pin TEXT PRIMARY KEY, file BLOB NOT NULL)")
            row = database.execute("SELECT file FROM trust WHERE pin = ?", [self._pin]).fetchone()
            if row:
                kept = self._parse(row[0])
                self._adopt(kept)
                is_in_line = self._newest and self._newest.trust._may_replace(kept.trust)
                must(is_in_line, "the kept trust file is a fork of the one in use")
            self._adopt(offered)
            if self._newest and row != (self._newest.file,):
                database.execute("INSERT OR REPLACE INTO trust VALUES (?, ?)", [self._pin, self._newest.file])

    def _adopt(self, edition: _Edition | None) -> None:
        if edition and (self._newest is None or edition.trust._may_replace(self._newest.trust)):
            self._newest = edition

    def _parse(self, file: bytes) -> _Edition:
        return self._newest if self._newest and self._newest.file == file else _Edition(file, Trust(file, self._pin))
