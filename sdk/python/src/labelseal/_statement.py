"""What handlers and middleware say of the result that is being made."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._claims import Sanitized
from ._label import Label, checked, join_all

_current: ContextVar["Statement | None"] = ContextVar("labelseal", default=None)
_lock = threading.RLock()


class Statement:
    """The labels that one middleware has for one result. With none, the result is TOP."""

    def __init__(self, label: Label | None, nonce: bytes | None, method: str = "") -> None:
        self.outer = current()
        self.nonce: bytes | None = nonce
        self.method = method
        # Of nested middleware, the outermost that saw the nonce signs.
        self.signer: Statement | None = self.outer.signer if self.outer else None
        if nonce is not None and (self.signer is None or self.signer.nonce != nonce):
            self.signer = self
        self.sanitized: Sanitized | None = None
        self.is_closed = False
        self._labels = [] if label is None else [label]
        self._block_labels: set[Label] = set()
        self._inner: list[Statement] = []

    @contextmanager
    def open(self) -> Iterator["Statement"]:
        with _lock:
            if self.outer:
                self.outer._inner.append(self)
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)
            with _lock:
                self.is_closed = True

    def add(self, label: Label) -> None:
        with _lock:
            self._labels.append(label)

    def add_block(self, label: Label) -> None:
        with _lock:
            self._block_labels.add(label)

    def read(self, on_blocks: frozenset[Label] = frozenset()) -> Label:
        """The label of the whole result.

        A block's label counts for the whole unless it is in `on_blocks`, since the block's text may have been moved.
        """
        with _lock:
            said = self._labels + [inner.read(on_blocks) for inner in self._inner]
            return join_all([*said, *self._block_labels - on_blocks]) if said else Label.TOP


def current() -> Statement | None:
    """A task can outlive the request that started it, so a closed statement is passed over."""
    statement = _current.get()
    return None if statement is None or statement.is_closed else statement


def add_label(label: Label) -> None:
    """Joins `label` into that of the result which the running handler is making. It never lowers a label.

    It raises RuntimeError where the label would be lost: outside the middleware, after the handler has
    returned, or on a thread that was not given the context, as `asyncio.to_thread` gives it.
    """
    with _lock:
        statement = current()
        if statement is None:
            raise RuntimeError("add_label was called outside a guarded tool or a request that labelseal is signing")
        statement.add(checked(label))


def starting_label(label: Label | None) -> Label | None:
    return None if label is None else checked(label)
