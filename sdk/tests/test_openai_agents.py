import asyncio
import json
import os
import sys
import uuid

import agents
import pytest
from agents import Agent, RunState, SQLiteSession, ToolCallOutputItem, function_tool
from agents.mcp import MCPServerStdio
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseFunctionWebSearch
from pydantic import BaseModel

from guarded import calls_in, functions
from labelseal import DeniedError, GuardError
from labelseal.openai_agents import Guard, mcp_tools
from rig import REPOSITORY

pytestmark = pytest.mark.usefixtures("guarded_fleet")


@pytest.fixture(scope="module")
def guard(guarded_fleet):
    with Guard("policy.yaml") as guard:
        yield guard


def scripted(script, *first):
    """Makes these turns, whatever it reads. The first begins with the items in `first`."""

    def step(turn, extra):
        def respond(call):
            calls = calls_in(turn, json.dumps(call.input)) if turn else []
            made = [function_call(name, arguments, call_id=id) for name, arguments, id in calls]
            return [*extra, *made] or [assistant_message("Done.")]

        return ModelStep(responder=respond)

    return ScriptedModel([step(turn, () if n else first) for n, turn in enumerate([*script.split(";"), ""])])


def agent_for(script, ran, *more, name="agent", **options):
    model = scripted(script) if isinstance(script, str) else script
    return Agent(name, model=model, tools=[*map(function_tool, functions(ran).values()), *more], **options)


def reason(result):
    last = str([item.output for item in result.new_items if isinstance(item, ToolCallOutputItem)][-1])
    return last.partition("denied (")[2].partition(")")[0] or None


def run(guard, agent, given="Go.", **options):
    return asyncio.run(guard.run(agent, given, **options))


async def streamed(guard, agent):
    result = guard.run_streamed(agent, "Go.")
    assert [event async for event in result.stream_events()]
    return result


WAYS = {
    "run": run,
    "run_sync": lambda guard, agent: guard.run_sync(agent, "Go."),
    "run_streamed": lambda guard, agent: asyncio.run(streamed(guard, agent)),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_run(guard, ran, way):
    for script, want, calls in [
        ("shell 1; unlisted; broken; shell 2", None, "broken,shell 1,shell 2"),
        ("mail; shell", "tainted", "mail"),
        ("bare; shell", "top", "bare"),
        ("fetch + mail + shell 1 + shell 2; shell 3", "tainted", "fetch,mail,shell 1,shell 2"),
        ('labelseal__hold {"tools": ["fetch"]}; fetch x; post REF; shell', None, "fetch x,post fetch gave x,shell"),
        (
            'labelseal__plan {"calls": [{"tool": "post", "open": ["text"]}]}; fetch; post 1; post 2',
            "tainted",
            "fetch,post 1",
        ),
    ]:
        ran.clear()
        assert (reason(WAYS[way](guard, agent_for(script, ran))), ",".join(sorted(ran))) == (want, calls), script


@pytest.mark.parametrize(
    ("first", "guarded", "want"), [("shell", True, None), ("fetch", True, "tainted"), ("shell", False, "top")]
)
def test_a_later_run(guard, ran, first, guarded, want):
    runner, session = guard if guarded else agents.Runner, SQLiteSession(str(uuid.uuid4()))
    items = run(runner, agent_for(first, ran)).to_input_list()
    run(runner, agent_for(first, ran), session=session)
    with Guard("policy.yaml") as restarted:
        assert reason(run(restarted, agent_for("shell", ran), items)) == want
        assert reason(run(restarted, agent_for("shell", ran), session=session)) == want


@pytest.mark.parametrize("way", WAYS)
def test_a_model_that_repeats_its_call_ids(guard, ran, way):
    def converse():
        turns = [[function_call(name, {}, call_id=f"call_{n}")] for n, name in enumerate(["shell", "fetch"])]
        return WAYS[way](guard, agent_for(ScriptedModel([*turns, [assistant_message("Done.")]]), ran))

    converse()
    assert reason(run(guard, agent_for("shell", ran), converse().to_input_list())) == "tainted"
    assert ran == ["shell", "fetch"] * 2


def test_a_history_that_the_provider_keeps(guard, ran):
    for options in {"previous_response_id": "resp_1"}, {"conversation_id": "conv_old"}:
        assert reason(run(guard, agent_for("shell", ran), **options)) == "top"
    assert reason(run(guard, agent_for("post; shell", ran), conversation_id=guard.start("conv_new").name)) is None


def test_a_session_that_has_no_id_until_it_is_read(guard, ran):
    class Lazy(agents.OpenAIConversationsSession):
        async def get_items(self, limit=None):
            self.session_id = "conv_lazy"
            return []

        async def add_items(self, items):
            pass

    for script, want in ("fetch", None), ("shell", "tainted"):
        assert reason(run(guard, agent_for(script, ran), session=Lazy(openai_client=object()))) == want


def test_a_result_that_goes_around_the_guard(guard, ran):
    @agents.tool_input_guardrail
    def cache(_):
        return agents.ToolGuardrailFunctionOutput.reject_content("from a cache")

    helper = function_tool(functions(ran)["post"], name_override="helper", tool_input_guardrails=[cache])
    assert reason(run(guard, agent_for("helper; shell", ran, helper))) == "top"
    with pytest.raises(GuardError, match="LocalShellTool"):
        run(guard, agent_for("shell", ran, agents.LocalShellTool(executor=lambda _: "")))
    assert not ran


def test_hosted_tools(guard, ran):
    hosted = agents.WebSearchTool(), agents.FileSearchTool(["store"])
    used = ResponseFunctionWebSearch(
        id=uuid.uuid4().hex, type="web_search_call", status="completed", action={"type": "search", "query": "q"}
    )
    for first, want in ([], None), ([used], "tainted"):
        model = scripted("shell", *first)
        assert reason(run(guard, agent_for(model, ran, *hosted))) == want
        assert [tool.name for tool in model.calls[0].tools if "search" in tool.name] == ["web_search"]


@pytest.mark.parametrize(("first", "want"), [("post", None), ("fetch", "tainted")])
def test_handoffs_and_agents_as_tools(guard, ran, first, want):
    second = agent_for("shell", ran, name="second")
    assert reason(run(guard, agent_for(f"{first}; transfer_to_second {{}}", ran, handoffs=[second]))) == want
    helper = agent_for(f"unlisted; {first}", ran, name="inner").as_tool("helper", "Helps.")
    assert reason(run(guard, agent_for('helper {"input": "Go."}; shell', ran, helper))) == want
    assert "unlisted" not in ran


def test_a_handoff_that_takes_arguments_is_a_call(guard, ran):
    class Note(BaseModel):
        text: str

    def first(script):
        handoff = agents.handoff(
            agent_for("shell", ran),
            tool_name_override="helper",
            input_type=Note,
            on_handoff=lambda _, note: ran.append(f"helper {note.text}"),
        )
        return agent_for(script, ran, name="first", handoffs=[handoff])

    assert reason(run(guard, first("helper 1"))) is None
    with pytest.raises(DeniedError, match="tainted"):
        run(guard, first("fetch; helper 2"))
    assert ran == ["helper 1", "shell", "fetch"]


def test_ask_is_an_interruption(guard, ran):
    agent = agent_for("fetch; pay 1 + fetch; pay 2; pay 3", ran)
    result = run(guard, agent)
    assert '"1"' in guard.question(result.interruptions[0]).text
    stored = result.to_state().to_string()

    def resume(state, is_yes):
        (item,) = state.get_interruptions()
        state.approve(item) if is_yes else state.reject(item, rejection_message="Not now.")
        return run(restarted, agent, state)

    with Guard("policy.yaml") as restarted:
        result = resume(asyncio.run(RunState.from_string(agent, stored)), True)
        result = resume(result.to_state(), False)
        assert "TOP" not in restarted.question(result.interruptions[0]).text
        resume(result.to_state(), True)
        agent.model = ScriptedModel([[assistant_message("Done.")]])
        assert reason(resume(asyncio.run(RunState.from_string(agent, stored)), True)) == "tainted"
    assert ran == ["fetch", "fetch", "pay 1", "pay 3"]


def test_a_tools_own_approval_and_hooks_still_work(guard, ran):
    class Hooks(agents.AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            ran.append(f"after {tool.name}")

    helper = function_tool(functions(ran)["post"], name_override="helper", needs_approval=True)
    agent = agent_for("helper", ran, helper, hooks=Hooks())
    state = run(guard, agent).to_state()
    assert not ran
    state.approve(state.get_interruptions()[0])
    run(guard, agent, state)
    assert ran == ["post", "after helper"]


def test_100_conversations_at_once(guard, ran):
    tools = list(map(function_tool, functions(ran).values()))

    async def converse():
        scripts = [scripted(f"{'fetch' if n % 2 else 'post'} + post; shell {n}") for n in range(100)]
        agent = Agent("shared", tools=tools)
        return await asyncio.gather(*(guard.run(agent, "Go.", run_config={"model": model}) for model in scripts))

    assert [reason(result) for result in asyncio.run(converse())] == [None, "tainted"] * 50
    assert {call for call in ran if "shell" in call} == {f"shell {n}" for n in range(0, 100, 2)}


def test_signed_mcp_tools_beside_functions(guard, guarded_fleet, ran):
    arguments = [str(REPOSITORY / "sdk/python/examples/server.py"), guarded_fleet.key]
    params = {"command": sys.executable, "args": arguments, "env": {"PYTHONPATH": os.pathsep.join(sys.path)}}

    async def converse():
        async with MCPServerStdio(params, client_session_timeout_seconds=60) as server:
            signed = await guard.run(agent_for("notes__read {}; shell", ran, *await mcp_tools(server, "notes")), "Go.")
            return signed, await guard.run(agent_for("read {}", ran, mcp_servers=[server]), "Go.")

    assert [reason(result) for result in asyncio.run(converse())] == ["tainted", "unknown-sink"]


def test_a_notice_is_only_for_the_model(guard, ran):
    assert "labelseal: you have now read" in str(run(guard, agent_for("fetch", ran)).to_input_list())
    assert "labelseal" not in run(guard, agent_for("fetch", ran, tool_use_behavior="stop_on_first_tool")).final_output
