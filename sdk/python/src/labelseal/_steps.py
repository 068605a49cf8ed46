"""Takes a call through the program's steps, as in docs/serve.md. Each framework's guard is built on this.

It is written once, as coroutines. With `Blocking`, none of them ever suspends, so `finish` can run one with no loop.
"""

import asyncio
import contextlib
import copy
import hashlib
import inspect
import logging
import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from ._errors import DeniedError, GuardError, Question, denial_error
from ._keys import StrPath
from ._label import Label
from ._link import HELLO, Child, ForUser, Link, Object, Remote, utf8
from ._statement import Statement
from ._threads import carry_to_threads
from ._user import Token, User

T = TypeVar("T")
Answer: TypeAlias = bool | str
Ask: TypeAlias = Callable[[Question], Answer | Awaitable[Answer]]
Reader: TypeAlias = Callable[[str, list[str]], str | Awaitable[str]]

log = logging.getLogger("labelseal")

_MAX_TURNS = 4096
_DATABASE_VARIABLES = "STATE", "STORE", "NAMESPACE"


class Blocking:
    """How a step waits, in code that is not async."""

    @staticmethod
    async def request(link: Link, op: str, body: Object) -> Object:
        return link.request(op, body)

    @staticmethod
    async def wait(future: Future[T]) -> T:
        return future.result()

    @staticmethod
    async def sleep(seconds: float) -> None:
        time.sleep(seconds)

    @staticmethod
    async def value(result: T | Awaitable[T]) -> T:
        if inspect.isawaitable(result):
            if inspect.iscoroutine(result):
                result.close()
            raise GuardError("labelseal: an async function cannot be called from a run that is not async")
        return result


class Awaiting(Blocking):
    """How a step waits, on an event loop."""

    @staticmethod
    async def request(link: Link, op: str, body: Object) -> Object:
        return await link.arequest(op, body)

    @staticmethod
    async def wait(future: Future[T]) -> T:
        return future.result() if future.done() else await asyncio.shield(asyncio.wrap_future(future))

    @staticmethod
    async def sleep(seconds: float) -> None:
        await asyncio.sleep(seconds)

    @staticmethod
    async def value(result: T | Awaitable[T]) -> T:
        return await result if inspect.isawaitable(result) else result


Mode: TypeAlias = type[Blocking]


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a blocking step suspended")


def sha256(text: str) -> str:
    return hashlib.sha256(utf8(text)).hexdigest()


def history(results: Iterable[tuple[str, str]], partial: bool = False) -> Object:
    """Takes the tool and the text of each result that the model is given."""
    return {"results": [{"tool": tool, "sha256": sha256(text)} for tool, text in results], "partial": partial}


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


@dataclass
class Outcome(Generic[T]):
    """How a call ended. The model is given `text`, and then `notice` if there is a place for it."""

    text: str
    failed: bool = False
    verbatim: bool = False
    """The text is that of `value` or `error`, so those may be passed on."""
    value: T | None = None
    error: Exception | None = None
    denial: DeniedError | None = None
    notice: str = ""


class Attempt(Statement):
    """One run of a tool. It gathers what `add_label`, a signed call or a subagent says of the result."""

    def __init__(self, core: "Core", conversation: str, call: Call, step: Object) -> None:
        super().__init__(None, None)
        # A server that signs around us must not take our silence for a label.
        self.outer = self.signer = None
        self.core, self.conversation, self.call, self.step = core, conversation, call, step
        self.signed: Object | None = None
        self.thread: str | None = None
        """The id that the framework would hand on to a subagent."""
        self.subagents: dict[tuple[Core, str | None], str] = {}
        """Their conversations, by guard and by the id that each was given."""

    @property
    def stand_in(self) -> str:
        """What a function returns in place of a signed result, which only the program can open."""
        return f"(a signed result, {self.step['run']['nonce']})"

    def result(self, text: str, failed: bool) -> Object:
        result = self.signed if self.signed and text == self.stand_in else {"text": text, "failed": failed}
        return {**result, "label": self.read().to_json()} if self._labels or self._inner else result


running: ContextVar[Attempt | None] = ContextVar("labelseal_attempt", default=None)


@dataclass
class _Turn:
    calls: list[Call | None]
    """Those that have not been claimed."""
    steps: Future[list[Object]] = field(default_factory=Future)


class _Turns(dict[tuple[str | None, str, object], _Turn]):
    """Those whose calls are being claimed, by user, conversation and turn."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.clear()
        self.claiming, self.pid = threading.Lock(), os.getpid()


class Core:
    """A link, and what a guard was told. `for_user` gives one for each run."""

    user: User | None = None

    def __init__(
        self,
        policy: StrPath,
        *,
        state: StrPath | None = None,
        flags: Sequence[str] = (),
        token: Token | None = None,
        timeout: float = 30,
        wait: float = 0,
        ask: Ask | None = None,
        reader: Reader | None = None,
        on_denial: Callable[[DeniedError], object] | None = None,
    ) -> None:
        carry_to_threads(running)
        where = os.fspath(policy)
        if timeout <= 0 or isinstance(flags, str):
            raise ValueError("timeout must be above zero, and flags must be a list")
        if not 0 <= wait < math.inf:
            raise ValueError("wait must be a number of seconds, and not negative")
        self.waiting: Object = {"wait": wait} if wait else {}
        self.link: Link
        if where.lower().startswith(("http://", "https://")):
            token = token or os.environ.get("LABELSEAL_TOKEN")
            if state or flags:
                raise ValueError("with a URL, leave out state and flags")
            self.link, self._database = Remote(where, token, timeout), [where]
        elif token:
            raise ValueError("a token is only for a URL")
        else:
            flags = [*flags, *([] if state is None else [f"--state={os.fspath(state)}"])]
            self.link = Child([f"--policy={where}", *flags], timeout)
            self._database = flags + [os.environ.get(f"LABELSEAL_{name}", "") for name in _DATABASE_VARIABLES]
        self.ask, self._reader, self._on_denial = ask, reader, on_denial
        # Each user's view shares these.
        self._greeting: Object = {}
        self._notes: dict[str, str] = {}
        self._turns = _Turns()
        self.is_anonymous = isinstance(self.link, Remote) and not token
        """It can reach the server only in a run whose user has a token."""
        if not self.is_anonymous:
            finish(self.own_tools(Blocking))

    async def own_tools(self, mode: Mode) -> list[Object]:
        if not self._greeting:
            await mode.request(self.link, "hello", HELLO)
            greeting = await mode.request(self.link, "tools", {"names": [], "reader": bool(self._reader)})
            self._notes |= {tool["name"]: "" for tool in greeting["tools"]}
            self._greeting |= greeting
        return list(self._greeting["tools"])

    @property
    def user_name(self) -> str | None:
        return self.user.name if self.user else None

    def for_user(self, given: User | str | None) -> "Core":
        """Inside a guarded tool the default is that tool's user, whose token goes to no other server."""
        user = given if given is None or isinstance(given, User) else User(given)
        if user is None and (parent := running.get()) and (user := parent.core.user):
            user = user if parent.core._database == self._database else User(user.name, user.groups)
        if user is None:
            return self
        view = copy.copy(self)
        view.user, view.link = user, ForUser(self.link, user)
        return view

    async def notes(self, mode: Mode, names: Iterable[str]) -> dict[str, str]:
        """Returns what to add to the description of each tool, which is empty for most."""
        if new := [name for name in names if name not in self._notes]:
            notes = (await mode.request(self.link, "tools", {"names": new, "reader": bool(self._reader)}))["notes"]
            self._notes |= {name: f" {notes[name]}" if name in notes else "" for name in new}
        return self._notes

    async def subagent(self, mode: Mode, parent: Attempt, name: str | None) -> str:
        """Returns the conversation of an agent that a tool runs. Its session exists, so its history is partial."""
        if parent.is_closed:  # It was left to work in the background, perhaps with a prompt that the parent wrote.
            if name:
                await self.join(mode, parent.conversation, name)
            return name or parent.conversation
        if parent.core._database != self._database:
            parent.add(Label.TOP)  # The parent's program cannot see what this one's sessions read.
        body = {"step": parent.step["id"], "name": f"named {name}" if name else f"call {parent.call.id}"}
        return str((await mode.request(parent.core.link, "fork", body))["conversation"])

    async def join(self, mode: Mode, source: str, conversation: str) -> None:
        """Gives a conversation all that another has read."""
        if source != conversation:
            await mode.request(self.link, "fork", {"conversation": source, "name": conversation})

    async def open(self, mode: Mode, conversation: str, past: Object, hosted: Sequence[str] = ()) -> dict[str, str]:
        """Returns the hosted tools to withhold, with the reasons."""
        body = {"conversation": conversation, "history": past, "hosted": list(hosted)}
        withheld: dict[str, str] = (await mode.request(self.link, "open", body))["withheld"]
        return withheld

    async def admit(self, mode: Mode, conversation: str, origin: str, label: Label | None, text: str | None) -> None:
        """With no label, it has the one that the policy gives `origin`. With `text`, a history may hold that."""
        body: Object = {"conversation": conversation, "origin": origin}
        body |= {} if label is None else {"label": label.to_json()}
        await mode.request(self.link, "admit", body if text is None else body | {"sha256": sha256(text)})

    async def check(
        self,
        mode: Mode,
        conversation: str,
        calls: Sequence[Call],
        past: Object | None,
        now: Call | None,
        forget: bool = False,
    ) -> list[Object]:
        listed = [{"name": call.name, "arguments": call.arguments, "now": call is now} for call in calls]
        body: Object = {"conversation": conversation, "calls": listed, "reader": bool(self._reader), "forget": forget}
        body |= self.waiting
        answer = await mode.request(self.link, "check", body if past is None else body | {"history": past})
        steps: list[Object] = answer["steps"]
        return steps

    async def claim(
        self,
        mode: Mode,
        conversation: str,
        call: Call,
        turn: tuple[object, Sequence[Call]],
        past: Callable[[], Object | None],
        now: bool,
    ) -> Object:
        """Returns a call's step, for a framework that brings the calls of a turn one by one.

        The first to come has them all checked. One that is not as the model wrote it, or comes twice, is checked alone.
        """
        key, calls = (self.user_name, conversation, turn[0]), turn[1]
        index = None
        if len(calls) > 1 and call in calls:
            if self._turns.pid != os.getpid():  # The steps are those of another process's program.
                self._turns.reset()
            with self._turns.claiming:
                is_first = key not in self._turns
                if is_first and len(self._turns) >= _MAX_TURNS:
                    del self._turns[next(iter(self._turns))]
                waiting = self._turns.setdefault(key, _Turn(list(calls)))
                if call in waiting.calls:
                    index = waiting.calls.index(call)
                    waiting.calls[index] = None
        if index is None:
            return (await self.check(mode, conversation, [call], past(), call if now else None))[0]
        if is_first:
            try:
                steps = await self.check(mode, conversation, calls, past(), calls[index] if now else None)
            except BaseException as error:
                self._turns.pop(key, None)
                waiting.steps.set_exception(GuardError(f"labelseal: the turn was not checked: {error!r}"))
                raise
            waiting.steps.set_result(steps)
        return (await mode.wait(waiting.steps))[index]

    async def end_turn(self, mode: Mode, conversation: str, key: object) -> None:
        """Gives up the calls of a turn that never came."""
        waiting = self._turns.pop((self.user_name, conversation, key), None)
        if waiting and waiting.steps.done() and not waiting.steps.exception():
            await self.drop(mode, [s for s, call in zip(waiting.steps.result(), waiting.calls, strict=True) if call])

    async def drop(self, mode: Mode, steps: Iterable[Object]) -> None:
        if ids := [step["id"] for step in steps if "id" in step]:
            with contextlib.suppress(GuardError):  # The program drops them by itself in the end.
                await mode.request(self.link, "drop", {"steps": ids})

    async def next(self, mode: Mode, step: Object, **given: object) -> Object:
        return await mode.request(self.link, "next", {"step": step["id"], **given})

    async def make(
        self,
        mode: Mode,
        conversation: str,
        call: Call,
        step: Object,
        run: Callable[[str], Awaitable[tuple[T, str, bool]]],
        appeal: Callable[[Object], Awaitable[Object]] | None = None,
        passes: type[BaseException] | tuple[type[BaseException], ...] = (),
    ) -> Outcome[T]:
        """Does what each step says.

        `run` takes the checked arguments, and returns the result, its text, and whether it is an error. What it raises
        is a result too, unless it is one of `passes`. `appeal` answers a step that asks, if the guard has no `ask`.
        """
        ran: Outcome[T] = Outcome("")
        try:
            while step["do"] != "reply":
                match step["do"]:
                    case "wait":
                        if "seconds" in step:
                            await mode.sleep(step["seconds"])
                        step = await self.next(mode, step)
                    case "run":
                        attempt = Attempt(self, conversation, call, step)
                        ran = await _attempt(attempt, run, passes)
                        step = await self.next(mode, step, result=attempt.result(ran.text, ran.failed))
                    case "consult":
                        step = await self.next(mode, step, result=await self._consult(mode, step["consult"]))
                    case "ask" if self.ask and not step["ask"].get("review"):
                        answer = await mode.value(self.ask(Question(**step["ask"])))
                        step = await self.next(mode, step, answer=answer_of(answer))
                    case "ask":
                        step = await (appeal(step) if appeal else self.next(mode, step, answer="later"))
                    case other:
                        raise GuardError(f"labelseal: the program asked for {other!r}, which this package cannot do")
        except GuardError:
            raise  # Another request would wait for the program all over again.
        except BaseException:
            await self.drop(mode, [step])
            raise
        reply = step["reply"]
        if reply.get("verbatim"):
            ran.verbatim, ran.notice = True, reply.get("notice", "")
            return ran
        outcome: Outcome[T] = Outcome(reply["text"], reply.get("failed", False), notice=reply.get("notice", ""))
        if "denial" in reply:
            outcome.denial = denial_error(reply["text"], reply["denial"])
            if self._on_denial:
                await mode.value(self._on_denial(outcome.denial))
        return outcome

    async def _consult(self, mode: Mode, consult: Object) -> Object:
        assert self._reader
        try:
            return {"text": str(await mode.value(self._reader(consult["question"], consult["texts"])))}
        except GuardError:
            raise
        except Exception:  # Its text may quote what the second model read.
            log.exception("the second model failed")
            return {"text": "", "failed": True}


async def _attempt(
    attempt: Attempt,
    run: Callable[[str], Awaitable[tuple[T, str, bool]]],
    passes: type[BaseException] | tuple[type[BaseException], ...],
) -> Outcome[T]:
    token = running.set(attempt)
    try:
        with attempt.open():
            value, text, failed = await run(attempt.step["run"]["arguments"])
        return Outcome(text, failed, value=value)
    except passes:
        raise
    except Exception as error:
        return Outcome(f"{type(error).__name__}: {error}", True, error=error)
    finally:
        running.reset(token)


def answer_of(given: object) -> str:
    """Only a plain yes is a yes."""
    word = given.strip().lower() if isinstance(given, str) else "yes" if given is True else "no"
    return word if word in ("yes", "yes-for-session") else "no"
