"""The way to `envelope-tool serve`: a child process, or a URL."""

import asyncio
import contextlib
import copy
import http.client
import io
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, cast
from urllib.parse import urlsplit

from ._errors import GuardError
from ._user import Token, User

Object: TypeAlias = dict[str, Any]

HELLO = {"protocol": 1}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def utf8(text: str) -> bytes:
    """A lone surrogate has no UTF-8, so it is sent and hashed as "?"."""
    return text.encode(errors="replace")


def _trace() -> dict[str, str]:
    """Names the current span. An application that has not imported OpenTelemetry has none."""
    api = sys.modules.get("opentelemetry.trace")
    if api is None or not (span := api.get_current_span().get_span_context()).is_valid:
        return {}
    return {"traceparent": f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"}


class Link(Protocol):
    def request(self, op: str, body: Object) -> Object: ...
    async def arequest(self, op: str, body: Object) -> Object: ...
    def close(self) -> None: ...


def _body_of(answer: Object) -> Object:
    if "body" not in answer:
        raise GuardError(f"labelseal: {answer['error']['message']}")
    body: Object = answer["body"]
    return body


def _find_program() -> str:
    own = Path(__file__).with_name("_bin") / ("envelope-tool.exe" if os.name == "nt" else "envelope-tool")
    wanted = os.environ.get("LABELSEAL_PROGRAM") or (str(own) if own.exists() else "envelope-tool")
    if found := shutil.which(wanted):
        return str(Path(found).absolute())
    raise GuardError(
        f"labelseal: there is no program {wanted}; install a package that carries it, or set LABELSEAL_PROGRAM"
    )


class _Process:
    """One run of the program. Once it has ended, each request fails."""

    def __init__(self, command: list[str], folder: Path, env: dict[str, str], timeout: float) -> None:
        try:
            # Its own session keeps Ctrl-C from it. It ends when its input does.
            self.popen = subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder, env=env, start_new_session=True
            )
        except OSError as error:
            raise GuardError(f"labelseal: {command[0]} cannot be started: {error}") from error
        assert self.popen.stdin and self.popen.stdout
        self._in, self._out = self.popen.stdin, self.popen.stdout
        self._timeout, self._ids, self._writing = timeout, itertools.count(1), threading.Lock()
        self._waiting: dict[int, tuple[float, Callable[[Object], None]]] = {}
        self._why = "envelope-tool ended"
        self.ended = threading.Event()
        for work in self._read, self._watch:
            threading.Thread(target=work, name="labelseal", daemon=True).start()

    def send(self, op: str, body: Object, deliver: Callable[[Object], None]) -> None:
        """Calls `deliver` once, on any thread."""
        number = next(self._ids)
        line = memoryview(utf8(_encode({"id": number, "op": op, "body": body, **_trace()}) + "\n"))
        self._waiting[number] = time.monotonic() + self._timeout, deliver
        with self._writing:
            try:
                while line:
                    line = line[self._in.write(line) :]
            except (OSError, ValueError):
                pass  # The program is ending, and the reader will say why.
            except BaseException:
                self.popen.kill()  # Half of a line may have gone out.
                raise
        if self.ended.is_set():
            self._fail_all()

    def _read(self) -> None:
        lines = io.BufferedReader(cast(io.RawIOBase, self._out), 1 << 16)
        try:
            for line in lines:
                answer = json.loads(line)
                self._waiting.pop(answer["id"])[1](answer)
        except (ValueError, LookupError, TypeError):
            # With --json, a program that cannot start says why in an object of several lines.
            said = (line + lines.read(1 << 16)).decode(errors="replace")
            self._why = f"envelope-tool failed: {said}"
            with contextlib.suppress(ValueError, LookupError, TypeError):
                self._why = str(json.loads(said)["error"])
        finally:
            self.popen.kill()
            self.popen.wait()
            self.ended.set()
            self._fail_all()
            self._out.close()
            self.close_input()

    def _watch(self) -> None:
        """Killing the program also frees a thread that is stuck writing to it."""
        while not self.ended.wait(min(1, self._timeout / 4)):
            if any(deadline < time.monotonic() for deadline, _ in self._waiting.copy().values()):
                self._why = f"envelope-tool gave no answer in {self._timeout:g} seconds"
                self.popen.kill()

    def _fail_all(self) -> None:
        with contextlib.suppress(KeyError):
            while True:
                self._waiting.popitem()[1][1]({"error": {"message": self._why}})

    def close_input(self) -> None:
        with self._writing:
            self._in.close()

    def disown(self) -> None:
        """For the child of a fork, which has copies of the pipes but none of the threads."""
        self._in.close()
        self._out.close()
        self.popen.returncode = 0

    def request(self, op: str, body: Object) -> Object:
        answers: list[Object] = []
        done = threading.Lock()
        done.acquire()

        def deliver(answer: Object) -> None:
            answers.append(answer)
            done.release()

        self.send(op, body, deliver)
        done.acquire()
        return _body_of(answers[0])


class Child:
    """Keeps a program running. A request that it dies under fails, and is never sent again."""

    def __init__(self, arguments: Sequence[str], timeout: float) -> None:
        # A later start must find the same files and database, wherever this process has moved to.
        self._settings = [_find_program(), "serve", "--json", *arguments], Path.cwd(), dict(os.environ), timeout
        self._starting = threading.Lock()
        self._process: _Process | None = None
        self._finalizer: weakref.finalize[[], Child]
        _children.add(self)
        self._running()

    def _running(self) -> _Process:
        with self._starting:
            if self._process is None or self._process.ended.is_set():
                process = _Process(*self._settings)
                try:
                    process.request("hello", HELLO)
                except BaseException:
                    process.popen.kill()
                    raise
                if self._process:
                    self._finalizer.detach()
                self._process, self._finalizer = process, weakref.finalize(self, process.close_input)
            return self._process

    def request(self, op: str, body: Object) -> Object:
        return self._running().request(op, body)

    async def arequest(self, op: str, body: Object) -> Object:
        process = self._process
        if process is None or process.ended.is_set():
            process = await asyncio.to_thread(self._running)
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Object] = loop.create_future()

        def settle(answer: Object) -> None:
            if not future.done():
                future.set_result(answer)

        def deliver(answer: Object) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(settle, answer)

        process.send(op, body, deliver)
        return _body_of(await future)

    def close(self) -> None:
        if process := self._process:
            process.close_input()
            if not process.ended.wait(self._settings[3]):
                process.popen.kill()

    def after_fork(self) -> None:
        if self._process:
            self._finalizer.detach()
            self._process.disown()
        self._starting, self._process = threading.Lock(), None


_children: weakref.WeakSet[Child] = weakref.WeakSet()


def _after_fork() -> None:
    for child in _children:
        child.after_fork()


if os.name == "posix":
    os.register_at_fork(after_in_child=_after_fork)


def connect(url: str, timeout: float) -> tuple[http.client.HTTPConnection, str]:
    """Returns a connection and the request's target. It follows no redirect, which could take a credential away."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ValueError("the URL must begin with http:// or https://, and have a host and no user")
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return kind(parts.hostname, parts.port or kind.default_port, timeout=timeout), target


class Remote:
    """A program that listens."""

    def __init__(self, url: str, token: Token | None, timeout: float) -> None:
        self._url, self.token, self._timeout = url.rstrip("/"), token, timeout

    def request(self, op: str, body: Object) -> Object:
        if not self.token:
            raise GuardError("labelseal: with a URL, give the guard or the user a token=, or set LABELSEAL_TOKEN")
        token = self.token if isinstance(self.token, str) else self.token()
        headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json", **_trace()}
        connection, target = connect(f"{self._url}/v1/{op}", self._timeout)
        try:
            with contextlib.closing(connection):
                connection.request("POST", target, utf8(_encode(body)), headers)
                response = connection.getresponse()
                answer = json.loads(response.read())
            return _body_of({"body": answer} if response.status == 200 else answer)
        except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError) as error:
            raise GuardError(f"labelseal: no answer from {self._url} ({type(error).__name__})") from error

    async def arequest(self, op: str, body: Object) -> Object:
        return await asyncio.to_thread(self.request, op, body)

    def close(self) -> None:
        pass


class ForUser:
    """A link that names a user in each request about a conversation, and bears their token if they have one."""

    def __init__(self, link: Link, user: User) -> None:
        if user.token is not None:
            if not isinstance(link, Remote):
                raise ValueError("a user's token is only for a guard that was given a URL")
            link = copy.copy(link)
            link.token = user.token
        self._link, self._naming = link, {"user": user.name, "groups": list(user.groups)}

    def _named(self, op: str, body: Object) -> Object:
        return body | self._naming if op == "fork" or "conversation" in body else body

    def request(self, op: str, body: Object) -> Object:
        return self._link.request(op, self._named(op, body))

    async def arequest(self, op: str, body: Object) -> Object:
        return await self._link.arequest(op, self._named(op, body))

    def close(self) -> None:
        self._link.close()
