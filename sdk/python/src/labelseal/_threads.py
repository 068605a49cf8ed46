"""Lets a context variable follow work onto other threads, as it follows a task.

Without that, a subagent that a tool runs in a pool would start clean, and its label would not come back. Python has no
hook for it, so we wrap the two methods that hand work to a thread. They do nothing new while the variable is unset.
"""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
V = TypeVar("V")


@functools.cache
def carry_to_threads(variable: ContextVar[V | None]) -> None:
    plain_start, plain_submit = threading.Thread.start, ThreadPoolExecutor.submit

    def under(value: V | None, work: Callable[P, T]) -> Callable[P, T]:
        def run(*args: P.args, **kwargs: P.kwargs) -> T:
            token = variable.set(value)
            try:
                return work(*args, **kwargs)
            finally:
                variable.reset(token)

        return run

    def start(self: threading.Thread) -> None:
        if (value := variable.get()) is not None:
            self.run = under(value, self.run)  # type: ignore[method-assign]
        plain_start(self)

    def submit(self: ThreadPoolExecutor, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        if (value := variable.get()) is None:
            return plain_submit(self, fn, *args, **kwargs)
        # A thread that the pool starts now will serve others too, so only this piece of work gets the value.
        return under(None, lambda: plain_submit(self, under(value, fn), *args, **kwargs))()

    threading.Thread.start = start  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign, assignment]
