import asyncio
import contextvars
import os
import re
import signal
import sys
import threading
import time
import uuid

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as stock
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime, tools_condition
from langgraph.types import Command
from mcp import Client, StdioServerParameters
from pydantic import BaseModel

from guarded import Obedient, functions
from labelseal import GuardError, Label
from labelseal.langchain import Guard, mcp_tools
from rig import REPOSITORY

pytestmark = pytest.mark.usefixtures("guarded_fleet")


@pytest.fixture(scope="module")
def guard(guarded_fleet):
    with Guard("policy.yaml") as guard:
        yield guard


def agent_with(guard, ran, *before, tools=(), model=None, **options):
    tools = [*functions(ran).values(), *tools]
    return create_agent(model or Obedient(), tools, middleware=[*before, guard] if guard else [], **options)


def thread(name=None):
    return {"configurable": {"thread_id": name or str(uuid.uuid4())}}


def said(prompt, earlier=()):
    return {"messages": [*earlier, HumanMessage(prompt)]}


def reason(state):
    """Why the last call was denied, or None."""
    last = [message for message in state["messages"] if isinstance(message, ToolMessage)][-1]
    return last.artifact and last.artifact["labelseal_denial"]["reason"]


async def last_of(stream):
    return [value async for mode, value in stream if mode == "values"][-1]


WAYS = {
    "invoke": lambda agent, given: agent.invoke(given),
    "ainvoke": lambda agent, given: asyncio.run(agent.ainvoke(given)),
    "stream": lambda agent, given: [
        v for m, v in agent.stream(given, stream_mode=["messages", "values"]) if m == "values"
    ][-1],
    "astream": lambda agent, given: asyncio.run(last_of(agent.astream(given, stream_mode=["messages", "values"]))),
}


def own_graph(guard, ran):
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [Obedient().invoke(state["messages"])]})
    graph.add_node("tools", guard.tool_node(list(functions(ran).values())))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile()


@pytest.mark.parametrize("build", [agent_with, own_graph])
@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_run(guard, ran, build, way):
    agent = build(guard, ran)
    for prompt, want, calls in [
        ("shell 1; unlisted; shell 2", None, "shell 1,shell 2"),
        ("fetch; shell", "tainted", "fetch"),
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
        state = WAYS[way](agent, said(prompt))
        assert (reason(state), ",".join(sorted(ran))) == (want, calls), prompt
    # With no thread, the messages that are passed back find their conversation.
    assert reason(WAYS[way](agent, said("shell", state["messages"]))) == "tainted"
    assert reason(WAYS[way](agent, said("shell", WAYS[way](agent, said("shell"))["messages"]))) is None


def test_the_model_is_told_of_the_policy(guard, ran):
    model = Obedient()
    state = agent_with(guard, ran, model=model).invoke(said("fetch"))
    assert "\n\nlabelseal: you have now read" in state["messages"][-2].text
    described = {tool.name: tool.description for tool in model.offered}
    assert "[plannable" in described["post"] and "labelseal__plan" in described


def test_a_restored_checkpoint_and_a_thread_from_before_the_guard(guard, ran, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints")) as saver:
        clean, tainted, older, copy = thread(), thread(), thread(), thread()
        agent = agent_with(guard, ran, checkpointer=saver)
        agent.invoke(said("shell"), clean)
        agent.invoke(said("fetch"), tainted)
        agent_with(None, ran, checkpointer=saver).invoke(said("fetch"), older)
        agent.update_state(copy, agent.get_state(tainted).values)
        with Guard("policy.yaml") as restarted, Guard("policy.yaml", state=tmp_path) as elsewhere:
            for one, config, want in [
                (restarted, clean, None),
                (restarted, tainted, "tainted"),
                (restarted, older, "top"),
                (restarted, copy, "top"),
                (elsewhere, tainted, "top"),
            ]:
                assert reason(agent_with(one, ran, checkpointer=saver).invoke(said("shell"), config)) == want
    assert ran.count("shell") == 2


@stock.wrap_tool_call
def cache(request, handler):
    is_hit = request.tool_call["name"] == "post"
    return ToolMessage("from a cache", tool_call_id=request.tool_call["id"]) if is_hit else handler(request)


@stock.wrap_model_call
def injector(request, handler):
    return handler(request.override(messages=[*request.messages, ToolMessage("extra", tool_call_id="x")]))


@tool
def helper(runtime: ToolRuntime, text: str = "") -> Command:
    """Answers with a command, and with a second result if it is given a text."""
    more = [ToolMessage(text, tool_call_id="other")] if text else []
    return Command(update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id), *more]})


@pytest.mark.parametrize(
    ("before", "prompt", "want"),
    [
        ([cache], "post; shell", "top"),
        ([injector], "shell", "top"),
        ([], "helper smuggled; shell", "top"),
        ([], "helper; shell", None),
        ([], 'post {"text": []}; shell', None),
        ([stock.ToolRetryMiddleware(max_retries=1, initial_delay=0)], "broken; shell", None),
        ([stock.ToolCallLimitMiddleware(tool_name="post", run_limit=1)], "post; post; shell", None),
        ([stock.ContextEditingMiddleware(edits=[stock.ClearToolUsesEdit(trigger=1, keep=0)])], "post; shell", None),
    ],
)
def test_other_middleware(guard, ran, before, prompt, want):
    assert reason(agent_with(guard, ran, *before, tools=[helper]).invoke(said(prompt))) == want
    assert ("shell" in ran) == (want is None)


@pytest.mark.parametrize("after", [cache, injector], ids=["tool", "model"])
def test_nothing_may_come_after_the_guard(guard, ran, after):
    with pytest.raises(GuardError, match="last"):
        create_agent(Obedient(), list(functions(ran).values()), middleware=[guard, after]).invoke(said("shell"))
    assert not ran


@pytest.mark.parametrize(("task", "want"), [("post", None), ("fetch", "tainted")])
def test_a_reply_from_another_conversation_brings_its_label(guard, ran, task, want):
    agent, config = agent_with(guard, ran, checkpointer=InMemorySaver()), thread()
    unthreaded = agent_with(guard, ran)
    other, clean = (unthreaded.invoke(said(prompt))["messages"][-1] for prompt in (task, "post"))
    assert reason(unthreaded.invoke(said("shell", [other, clean]))) == want
    agent.invoke(said("post"), config)
    assert reason(agent.invoke(said("shell", [other]), config)) == want


def test_a_forked_thread_takes_no_later_taint_of_its_parent(guard, ran):
    agent, parent, copy = agent_with(guard, ran, checkpointer=InMemorySaver()), thread(), thread()
    messages = agent.invoke(said("post"), parent)["messages"]
    guard.resume(parent["configurable"]["thread_id"]).fork(copy["configurable"]["thread_id"])
    agent.invoke(said("fetch"), parent)
    for earlier in messages, ():
        assert reason(agent.invoke(said("shell", earlier), copy)) is None


def test_a_summary_launders_nothing(guard, ran):
    summarizer = stock.SummarizationMiddleware(
        Obedient(extra={"tool_calls": [], "content": "So far."}), trigger=("messages", 4), keep=("messages", 1)
    )
    foreign = agent_with(None, ran).invoke(said("fetch"))["messages"]
    summary = HumanMessage("So far.", additional_kwargs={"lc_source": "summarization"})
    started = thread(guard.start().name)
    assert reason(agent_with(guard, ran, summarizer).invoke(said("shell", foreign), started)) == "top"
    assert reason(agent_with(guard, ran).invoke(said("shell", [summary]), thread())) == "top"


def test_the_frameworks_own_results_taint_nothing(guard, ran):
    class Verdict(BaseModel):
        text: str

    config, human = thread(), stock.HumanInTheLoopMiddleware({"post": True})
    agent = agent_with(guard, ran, human, checkpointer=InMemorySaver(), response_format=ToolStrategy(Verdict))
    agent.invoke(said("post; Verdict"), config)
    agent.invoke(Command(resume={"decisions": [{"type": "reject", "message": "Not now."}]}), config)
    malformed = AIMessage("", invalid_tool_calls=[{"name": "post", "args": "{", "id": "call_1", "error": None}])
    agent.invoke(said("shell; Verdict", [malformed]), config)
    assert ran == ["shell"]


def test_hosted_tools(guard, ran):
    hosted = [{"type": "web_search"}, {"type": "code_interpreter"}]
    used = [{"type": "web_search_call", "id": "ws_1", "status": "completed"}]
    for provider, content, want in [("openai", used, "tainted"), ("openai", "", None), ("other", "", "tainted")]:
        model = Obedient(extra={"content": content, "response_metadata": {"model_provider": provider}})
        assert reason(agent_with(guard, ran, tools=hosted, model=model).invoke(said("shell"))) == want
        assert [tool for tool in model.offered if isinstance(tool, dict)] == hosted[:1]
    earlier = AIMessage(used, response_metadata={"model_provider": "openai"})
    assert reason(agent_with(guard, ran).invoke(said("shell", [earlier]))) == "top"


def test_ask_is_an_interrupt(guard, ran):
    saver, config = InMemorySaver(), thread()
    state = agent_with(guard, ran, checkpointer=saver).invoke(said("fetch; pay 1 + fetch; pay 2; pay 3"), config)
    assert '"1"' in state["__interrupt__"][0].value["text"] and ran == ["fetch", "fetch"]
    with Guard("policy.yaml") as restarted:
        agent = agent_with(restarted, ran, checkpointer=saver)
        waiting = agent.get_state(config).config
        agent.invoke(Command(resume="yes"), config)
        asyncio.run(agent.ainvoke(Command(resume=False), config))
        # The cause has changed since the user was asked, so a yes is void.
        guard.resume(config["configurable"]["thread_id"]).admit("inbox", Label(["mail"]))
        assert "mail" in agent.invoke(Command(resume=True), config)["__interrupt__"][0].value["text"]
        assert "declined" in agent.invoke(Command(resume="no"), config)["messages"][-2].text
        agent.invoke(Command(resume="yes"), waiting)
    assert [call for call in ran if "pay" in call] == ["pay 1"]


def test_review_waits_for_a_signature(guarded_fleet, ran):
    guarded_fleet.enroll("boss", "--role approver --tool *")
    with Guard("policy.yaml", wait=0.1) as guard:
        agent, config = agent_with(guard, ran, checkpointer=InMemorySaver()), thread()
        agent.invoke(said("fetch; wire"), config)
        review = agent.invoke(Command(resume="yes"), config)["__interrupt__"][0].value["review"]
        assert ran == ["fetch"]
        guarded_fleet.run(f"approve {review} --key boss.jwk")
        agent.invoke(Command(resume="yes"), config)
    assert ran == ["fetch", "wire"]


def test_call_waits_for_its_approver(guarded_fleet, ran):
    guarded_fleet.enroll("manager", "--role approver --tool *")

    def answer():
        for command in "approve {} --key manager.jwk", "reject {}":
            while not (found := re.search(r"(?m)^(\w+) .* waiting .*wire$", guarded_fleet.run("review list"))):
                time.sleep(0.05)
            guarded_fleet.run(command.format(found[1]))

    threading.Thread(target=answer, daemon=True).start()
    denials = []
    with Guard("policy.yaml", wait=60, timeout=5, on_denial=denials.append) as guard:
        result = agent_with(guard, ran).invoke(said("fetch; wire 1; wire 2"))
    assert ran == ["fetch", "wire 1"]
    assert "a person has refused it" in result["messages"][-2].text
    assert [(denial.rejected, denial.review) for denial in denials] == [(True, None)]


@pytest.mark.parametrize(("task", "want"), [("shell", None), ("fetch", "tainted"), ("fetch, pay", "tainted")])
def test_a_subagents_answer_carries_its_label(guard, ran, task, want):
    inner = agent_with(guard, ran)

    def helper(text: str) -> str:
        """Asks a subagent."""
        return inner.invoke(said(text.replace(",", ";")))["messages"][-1].text

    agent, config = agent_with(guard, ran, tools=[helper], checkpointer=InMemorySaver()), thread()
    state = agent.invoke(said(f"helper {task}; shell"), config)
    if "pay" in task:
        state = agent.invoke(Command(resume="yes"), config)
        assert ran == ["fetch", "pay"]
    assert reason(state) == want


def test_a_subagent_takes_no_taint_that_its_caller_gains_later(guard, ran):
    config = thread()

    @stock.after_model
    def sibling(state, runtime):
        if ran:
            guard.resume(config["configurable"]["thread_id"]).admit("inbox", Label(["mail"]))

    def helper(text: str) -> str:
        """Asks a subagent."""
        return agent_with(guard, ran, sibling).invoke(said("post; shell"))["messages"][-1].text

    agent_with(guard, ran, tools=[helper]).invoke(said("helper"), config)
    assert ran == ["post", "shell"]


def test_a_worker_that_outlives_its_tool_keeps_threads_apart(guard, ran):
    contexts, home, away = [], thread(), thread()

    def helper(text: str) -> str:
        """Starts a worker, which has a copy of the context as any task does."""
        contexts.append(contextvars.copy_context())
        return "started"

    agent = agent_with(guard, ran, tools=[helper])
    agent.invoke(said("helper"), home)
    agent.invoke(said("post"), away)
    contexts[0].run(agent.invoke, said("fetch"), away)
    assert [reason(agent.invoke(said("shell"), one)) for one in (home, away)] == [None, "tainted"]


def test_a_dead_program_ends_the_run(ran):
    with Guard("policy.yaml") as guard:

        def helper(text: str) -> str:
            """Kills the program."""
            os.kill(guard._core.link._process.popen.pid, signal.SIGKILL)
            return "unlabelled"

        with pytest.raises(GuardError):
            agent_with(guard, ran, tools=[helper]).invoke(said("helper; shell"))
    assert not ran


def test_100_conversations_at_once(guard, ran):
    agent = agent_with(guard, ran, checkpointer=InMemorySaver())
    prompts = [said(f"{'fetch' if n % 2 else 'post'} + post; shell {n}") for n in range(100)]
    states = asyncio.run(agent.abatch(prompts, [thread() for _ in prompts]))
    assert [reason(state) for state in states] == [None, "tainted"] * 50
    assert {call for call in ran if "shell" in call} == {f"shell {n}" for n in range(0, 100, 2)}


def test_signed_mcp_tools_beside_functions(guard, guarded_fleet, ran):
    arguments = [str(REPOSITORY / "sdk/python/examples/server.py"), guarded_fleet.key]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, env={"PYTHONPATH": os.pathsep.join(sys.path)}
    )

    async def converse():
        async with Client(server) as client:
            agent = agent_with(guard, ran, tools=await mcp_tools(client, "notes"))
            return await agent.ainvoke(said("shell; notes__read {}; shell"))

    state = asyncio.run(converse())
    assert (reason(state), ran) == ("tainted", ["shell"]) and "renew the domain" in state["messages"][4].text
