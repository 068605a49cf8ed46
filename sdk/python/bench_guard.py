"""Compares the CPU time that a guard adds to each tool call with what FIDES adds: python bench_guard.py [ROUNDS]

It needs Linux, for the CPU clock of the guard's second process.
"""

import asyncio
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import agent_framework as af
from agent_framework.security import SecureAgentConfig
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

import labelseal
import labelseal.langchain

CALLS = 10  # In each conversation, one in each turn.
CONVERSATIONS = 5  # In each round.
POLICY = "{version: 1, sinks: {fetch: {tolerates: [web]}}, sources: {fetch: {label: [web]}}}"

numbers = itertools.count()
fetched: list[str] = []


async def fetch(url: str) -> str:
    """Fetches a page."""
    fetched.append(url)
    return f"Page {next(numbers)}. " + "word " * 200  # Each is new, as real pages are.


class Client(af.FunctionInvocationLayer[Any], af.BaseChatClient[Any]):
    async def _inner_get_response(self, *, messages: Sequence[af.Message], **_: Any) -> af.ChatResponse[Any]:
        call = af.Content.from_function_call(f"call_{next(numbers)}", "fetch", arguments='{"url": "news.example"}')
        is_done = sum(message.role == "tool" for message in messages) == CALLS
        return af.ChatResponse(messages=[af.Message("assistant", ["Done." if is_done else call])])


class Model(BaseChatModel):
    _llm_type = property(lambda _: "scripted")

    def bind_tools(self, *_: Any, **__: Any) -> "Model":
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        call = {"name": "fetch", "args": {"url": "news.example"}, "id": f"call_{next(numbers)}"}
        message = AIMessage("Done.") if len(messages) > 2 * CALLS else AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return self._generate(messages)


class Idle(AgentMiddleware):
    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        return await handler(request)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        return await handler(request)


def contestants(
    plain: labelseal.Guard, middleware: labelseal.langchain.Guard
) -> dict[str, Callable[[], Awaitable[object]]]:
    """Each holds one conversation."""
    tool = af.tool(fetch, additional_properties={"source_integrity": "untrusted"})
    # By default FIDES hides each page from the model. Our policy shows it.
    hides, shows = (SecureAgentConfig(allow_untrusted_tools={"fetch"}, auto_hide_untrusted=on) for on in (True, False))
    guarded: list[Callable[[str], Awaitable[str]]] = []

    async def fetch_guarded(url: str) -> str:
        return await guarded[0](url)

    bare, hiding, showing = (af.Agent(Client(), tools=[tool], context_providers=p) for p in (None, [hides], [shows]))
    ours = af.Agent(Client(), tools=[af.tool(fetch_guarded, name="fetch")])
    chain, chain_guarded = create_agent(Model(), [fetch]), create_agent(Model(), [fetch], middleware=[middleware])
    chain_idle = create_agent(Model(), [fetch], middleware=[Idle()])

    async def with_ours() -> object:
        guarded[:] = (await plain.astart()).wrap(fetch)
        return await ours.run("Go.", session=ours.create_session())

    prompt: Any = {"messages": "Go."}
    return {
        "Agent Framework": lambda: bare.run("Go.", session=bare.create_session()),
        "Agent Framework + FIDES": lambda: hiding.run("Go.", session=hiding.create_session()),
        "Agent Framework + FIDES, hiding nothing": lambda: showing.run("Go.", session=showing.create_session()),
        "Agent Framework + labelseal": with_ours,
        "LangChain": lambda: chain.ainvoke(prompt),
        "LangChain + middleware that does nothing": lambda: chain_idle.ainvoke(prompt),
        "LangChain + labelseal": lambda: chain_guarded.ainvoke(prompt),
    }


def program_time(guards: Sequence[Any]) -> float:
    # This is the id that clock_getcpuclockid gives a process's clock.
    return sum(time.clock_gettime(~guard._core.link._process.popen.pid << 3 | 2) for guard in guards)


async def main(folder: Path, rounds: int) -> None:
    (policy := folder / "policy.yaml").write_text(POLICY)
    guards = labelseal.Guard(policy, state=folder), labelseal.langchain.Guard(policy, state=folder)
    entries = contestants(*guards)
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in entries}
    for _, (name, converse) in itertools.product(range(1 + rounds), entries.items()):
        fetched.clear()
        before = time.process_time(), program_time(guards)
        for _ in range(CONVERSATIONS):
            await converse()
        python, program = time.process_time() - before[0], program_time(guards) - before[1]
        assert len(fetched) == CALLS * CONVERSATIONS, name
        samples[name].append(((python + program) / len(fetched), program / len(fetched)))

    def added(name: str) -> float:
        pairs = zip(samples[name][1:], samples[name.partition(" + ")[0]][1:], strict=True)  # The first round warms up.
        return statistics.median(guarded[0] - bare[0] for guarded, bare in pairs)

    print(
        "| Agent | CPU for each call | Added | Of that, in envelope-tool | Added, beside FIDES |\n|---|--:|--:|--:|--:|"
    )
    for name, taken in samples.items():
        whole, program = (statistics.median(column) * 1000 for column in zip(*taken[1:], strict=True))
        ratio = added(name) / added("Agent Framework + FIDES")
        more = f"{added(name) * 1000:.2f} ms | {program:.2f} ms | {ratio:.2f}" if "+" in name else "| |"
        print(f"| {name} | {whole:.2f} ms | {more} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 30))
