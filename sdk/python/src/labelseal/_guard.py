"""The guard for plain functions, and what the guards for frameworks share with it."""

import asyncio
import dataclasses
import functools
import inspect
import json
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypedDict, TypeVar, Unpack, cast

from ._errors import DeniedError, GuardError
from ._keys import StrPath
from ._label import Label, checked
from ._link import Object
from ._steps import Ask, Awaiting, Blocking, Call, Core, Mode, Outcome, Reader, finish, history, running
from ._user import Token, User

Function: TypeAlias = Callable[..., Any]
_F = TypeVar("_F", bound=Function)


class Settings(TypedDict, total=False):
    """What any guard takes beside its policy. docs/python.md explains each."""

    state: StrPath
    flags: Sequence[str]
    token: Token
    timeout: float
    wait: float
    ask: Ask
    reader: Reader
    on_denial: Callable[[DeniedError], object]


@dataclass(frozen=True)
class Reply:
    """The answer to one call. Give the model `text`, and nothing else."""

    text: str
    failed: bool
    denial: DeniedError | None


class Guard:
    """Checks an agent's calls against a policy: a file's path, or the URL of an `envelope-tool serve`.

    fetch, shell = Guard("policy.yaml").start().wrap(fetch, shell)
    """

    def __init__(self, policy: StrPath, **settings: Unpack[Settings]) -> None:
        self._core = Core(policy, **settings)

    def start(self, name: object = None, *, user: User | str | None = None) -> "Conversation":
        """Begins a conversation whose history is empty. If the name is in use, it keeps all that was read under it.

        Inside a guarded tool it is a subagent's, and the tool's result carries all that it reads.
        """
        return finish(self._start(Blocking, name, user))

    async def astart(self, name: object = None, *, user: User | str | None = None) -> "Conversation":
        return await self._start(Awaiting, name, user)

    async def _start(self, mode: Mode, given: object, user: User | str | None) -> "Conversation":
        core, name = self._core.for_user(user), None if given is None else str(given)
        if parent := running.get():
            return Conversation(core, await core.subagent(mode, parent, name))
        name = fresh_name() if name is None else name
        await core.open(mode, name, history(()))
        return Conversation(core, name)

    def resume(self, name: object, *, user: User | str | None = None) -> "Conversation":
        """Carries on the conversation with this thread or session id. If its session has been lost, it is TOP."""
        return Conversation(self._core.for_user(user), str(name))

    def definitions(self, tools: Iterable[Object], *, user: User | str | None = None) -> list[Object]:
        """Returns tools with notes on the policy in their descriptions, and then the guard's own.

        Each has a "name", a "description" and, as its "parameters", a JSON Schema. They are the same for all
        users, so only a guard with no token of its own needs one.
        """
        tools, core = list(tools), self._core.for_user(user)
        notes = finish(core.notes(Blocking, [tool["name"] for tool in tools]))
        noted = [tool | {"description": tool.get("description", "") + notes[tool["name"]]} for tool in tools]
        return noted + [
            {"name": own["name"], "description": own["description"], "parameters": own["schema"]}
            for own in finish(core.own_tools(Blocking))
        ]

    def close(self) -> None:
        """Ends the program now, and not when the guard is collected. A later call starts it again."""
        self._core.link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def fresh_name() -> str:
    return f"run/{uuid.uuid4().hex}"


class Conversation:
    """One model's history behind a guard. Each method that begins with "a" is the async form of another."""

    def __init__(self, core: Core, name: str) -> None:
        self._core, self.name = core, name
        # Admitting input can start a session, which must then be told that it has missed a history.
        self._is_accounted_for = False

    def wrap(self, *functions: _F) -> tuple[_F, ...]:
        """Returns functions that are checked and labelled in this conversation.

        A call that is denied raises DeniedError. A result that is held, or signed, is returned as text.
        """
        return tuple(self._wrap(function) for function in functions)

    def _wrap(self, function: _F) -> _F:
        name, signature = _name_of(function), inspect.signature(function)

        async def call(mode: Mode, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
            bound = signature.bind(*args, **kwargs)
            slots = _slots(bound)
            written = Call(uuid.uuid4().hex, name, _to_json({key: holder[key] for key, holder in slots.items()}))

            async def run(arguments: str) -> tuple[object, str, bool]:
                if arguments != written.arguments:  # Only what held a reference is replaced, so the rest keep types.
                    before = json.loads(written.arguments)
                    for key, value in json.loads(arguments).items():
                        if value != before[key]:
                            slots[key][key] = value
                return _result(await mode.value(function(*bound.args, **bound.kwargs)))

            past = None if self._is_accounted_for else _history(())
            (step,) = await self._core.check(mode, self.name, [written], past, written, forget=True)
            self._is_accounted_for = True
            outcome = await self._core.make(mode, self.name, written, step, run, passes=GuardError)
            if error := outcome.denial or outcome.error:
                raise error
            return outcome.value if outcome.verbatim else outcome.text

        def blocking(*args: object, **kwargs: object) -> object:
            return finish(call(Blocking, args, kwargs))

        async def awaiting(*args: object, **kwargs: object) -> object:
            return await call(Awaiting, args, kwargs)

        return cast(_F, functools.wraps(function)(awaiting if inspect.iscoroutinefunction(function) else blocking))

    def turn(
        self, tools: Iterable[Function], calls: Iterable[tuple[str, str | Object]], results: Iterable[str] = ()
    ) -> list[Reply]:
        """Checks all the calls of one model turn together, makes them in order, and returns a reply to each.

        A call is a name and its arguments. `results` is the text of each earlier reply in the model's history.
        """
        return finish(self._turn(Blocking, tools, calls, results))

    async def aturn(
        self, tools: Iterable[Function], calls: Iterable[tuple[str, str | Object]], results: Iterable[str] = ()
    ) -> list[Reply]:
        """It makes the calls at once, and runs a function that is not async on a thread."""
        return await self._turn(Awaiting, tools, calls, results)

    async def _turn(
        self, mode: Mode, tools: Iterable[Function], given: Iterable[tuple[str, str | Object]], results: Iterable[str]
    ) -> list[Reply]:
        by_name = {_name_of(function): function for function in tools}
        calls = [
            Call(uuid.uuid4().hex, name, text if isinstance(text, str) else _to_json(text)) for name, text in given
        ]

        async def make(call: Call, step: Object) -> Reply:
            async def run(arguments: str) -> tuple[object, str, bool]:
                function, values = by_name.get(call.name), json.loads(arguments)
                if function is None:
                    return None, "There is no tool of this name.", True
                if mode is Awaiting and not inspect.iscoroutinefunction(function):
                    return _result(await mode.value(await asyncio.to_thread(function, **values)))
                return _result(await mode.value(function(**values)))

            outcome = await self._core.make(mode, self.name, call, step, run, passes=GuardError)
            return Reply(outcome.text + outcome.notice, outcome.failed, outcome.denial)

        steps = await self._core.check(mode, self.name, calls, _history(results), calls[0] if calls else None)
        try:
            if mode is Awaiting and len(calls) > 1:
                return await asyncio.gather(*map(make, calls, steps))
            return [await make(call, step) for call, step in zip(calls, steps, strict=True)]
        except GuardError:
            raise
        except BaseException:
            await self._core.drop(mode, steps)
            raise

    def admit(self, origin: str, label: Label | None, *, result: str | None = None) -> None:
        """Takes in something that no tool returned, such as a retrieved document, before the model sees it.

        `origin` is spelled like a tool's name. If it will be in the history as a tool's result, give its text.
        """
        self._is_accounted_for = False
        finish(self._core.admit(Blocking, self.name, origin, checked(label), result))

    async def aadmit(self, origin: str, label: Label | None, *, result: str | None = None) -> None:
        self._is_accounted_for = False
        await self._core.admit(Awaiting, self.name, origin, checked(label), result)

    def answer(self, text: str, to: Sequence[str] = ()) -> str:
        """Checks the model's final text against the sink `answer`, and fills in its references.

        It raises DeniedError unless those in `to`, or else everyone, may see it.
        """
        return finish(self._answer(Blocking, text, to))

    async def aanswer(self, text: str, to: Sequence[str] = ()) -> str:
        return await self._answer(Awaiting, text, to)

    async def _answer(self, mode: Mode, text: str, to: Sequence[str]) -> str:
        body = {"conversation": self.name, "text": text, "to": [to] if isinstance(to, str) else list(to)}
        step = await mode.request(self._core.link, "answer", body | self._core.waiting)
        outcome: Outcome[None] = await self._core.make(mode, self.name, Call("", "answer", ""), step, _no_tool)
        if outcome.failed:
            raise outcome.denial or GuardError(outcome.text)
        return outcome.text

    def fork(self, name: object) -> "Conversation":
        """Returns a conversation that has all that this one has read. Use it when you copy a thread."""
        self._core.link.request("fork", {"conversation": self.name, "name": str(name)})
        return Conversation(self._core, str(name))

    def end(self) -> None:
        """Forgets the conversation. Its name can then be used again, with an empty history."""
        self._core.link.request("end", {"conversation": self.name})


def _history(results: Iterable[str]) -> Object:
    """It is partial, so that a session which has been lost does not start again clean."""
    return history((("", text) for text in results), partial=True)


async def _no_tool(_: str) -> tuple[None, str, bool]:
    raise AssertionError("an answer runs no tool")


def _name_of(function: Function) -> str:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} is a generator, so its work would be done after the guard has returned")
    return function.__name__


def _slots(bound: inspect.BoundArguments) -> dict[str, dict[str, Any]]:
    """Returns, by each argument's name, the dict that holds it."""
    slots: dict[str, dict[str, Any]] = {}
    for name, value in bound.arguments.items():
        is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        for key in value if is_rest else [name]:
            if key in slots:
                raise TypeError(f"two arguments are named {key}")
            slots[key] = value if is_rest else bound.arguments
    return slots


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, set | frozenset) else str(value)


_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def _result(value: object) -> tuple[object, str, bool]:
    return value, value if isinstance(value, str) else _to_json(value), False
