"""Remembers the hand-off requests that this process has verified."""

import heapq
import threading

_lock = threading.Lock()
_seen: set[str] = set()
_by_end: list[tuple[int, str]] = []


def is_first_use(name: str, until: int, now: int) -> bool:
    with _lock:
        while _by_end and _by_end[0][0] < now:
            _seen.remove(heapq.heappop(_by_end)[1])
        if name in _seen:
            return False
        _seen.add(name)
        heapq.heappush(_by_end, (until, name))
        return True
