"""Guards agents on the OpenAI Agents SDK. It needs the extra: `labelseal[openai-agents]`.

Runner = Guard("policy.yaml")
result = await Runner.run(agent, "Hello", session=session)
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, Unpack

import agents
from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    Handoff,
    ItemHelpers,
    RunContextWrapper,
    RunState,
    Tool,
    ToolApprovalItem,
)
from agents._run_state_agent_identity import _iter_agent_graph
from agents.sandbox import SandboxAgent
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from . import _guard
from ._errors import GuardError, Question
from ._keys import StrPath
from ._label import Label
from ._link import Object
from ._signed import call_mcp, list_mcp
from ._steps import Awaiting, Call, Core, history, log, running, sha256
from ._user import User

__all__ = ["Guard", "mcp_tools"]

_Input: TypeAlias = str | list[agents.TResponseInputItem] | RunState[Any]

_MAX_QUESTIONS = 4096
# In a run with no id, each call names its conversation in its provider_data, which the SDK does not send on.
_STAMP = "labelseal_conversation"
_HOSTED = (
    agents.CodeInterpreterTool,
    agents.FileSearchTool,
    agents.HostedMCPTool,
    agents.ImageGenerationTool,
    agents.ToolSearchTool,
    agents.WebSearchTool,
)
# An item of any other type is some tool's result.
_NOT_RESULTS = None, "message", "reasoning", "function_call", "compaction", "mcp_approval_response"
_SDKS_WORDS = re.compile(
    r"Tool execution was not approved\.|Multiple handoffs detected, ignoring this one\."
    r"|Tool '[\w.-]{1,128}' (not found|timed out after [\d.e+-]+ seconds)\."
)


class Guard(_guard.Guard):
    """Takes the place of `Runner`. It covers each agent that the run is handed to, or that is used as a tool."""

    def __init__(self, policy: StrPath, **settings: Unpack[_guard.Settings]) -> None:
        super().__init__(policy, **settings)
        self._questions: dict[tuple[str | None, Call], Question] = {}

    async def run(
        self, starting_agent: Agent[Any], input: _Input, *, user: User | str | None = None, **options: Any
    ) -> agents.RunResult:
        with self._running(starting_agent, input, user, options):
            return await agents.Runner.run(starting_agent, input, **options)

    def run_sync(
        self, starting_agent: Agent[Any], input: _Input, *, user: User | str | None = None, **options: Any
    ) -> agents.RunResult:
        with self._running(starting_agent, input, user, options):
            return agents.Runner.run_sync(starting_agent, input, **options)

    def run_streamed(
        self, starting_agent: Agent[Any], input: _Input, *, user: User | str | None = None, **options: Any
    ) -> agents.RunResultStreaming:
        with self._running(starting_agent, input, user, options):
            return agents.Runner.run_streamed(starting_agent, input, **options)

    def question(self, interruption: ToolApprovalItem, *, user: User | str | None = None) -> Question | None:
        """Returns what to show the user, if this guard caused the interruption. Ask before you store the state."""
        return self._questions.get((self._core.for_user(user).user_name, _call_of(_plain(interruption.raw_item))))

    @contextmanager
    def _running(self, agent: Agent[Any], given: _Input, user: User | str | None, options: Object) -> Iterator[None]:
        config, session = options.get("run_config"), options.get("session")
        group = config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None)
        kept_by_provider = options.get("conversation_id")
        run = _Run(self, self._core.for_user(user))
        run.session, run.is_partial = session, bool(kept_by_provider or options.get("previous_response_id"))
        _adopt(agent)
        if isinstance(given, RunState):
            kept_by_provider, run.is_partial = kept_by_provider or given._conversation_id, True
            run.items = _listed(given._original_input) + [_plain(item.raw_item) for item in given._generated_items]
            run.awaited = {item.call_id for item in given.get_interruptions()}
            _adopt(given._current_agent or agent)
        else:
            run.items = _listed(given)
        run.kept_by_provider, run.group = kept_by_provider, group
        token = _current.set(run)
        try:
            yield
        finally:
            _current.reset(token)


async def mcp_tools(client: object, server: str) -> list[Tool]:
    """Returns the tools of an MCP server, which may sign. Its tool `t` is `server/t` in the policy.

    `client` is as for `labelseal.call_mcp`, and must stay connected.
    """

    def tool_for(name: str, description: str, schema: Object) -> Tool:
        async def call(_: ToolContext[Any], arguments: str) -> str:
            return await call_mcp(client, name, json.loads(arguments))

        return FunctionTool(f"{server}__{name}", description, schema, call, strict_json_schema=False)

    return [tool_for(tool.name, tool.description or "", tool.input_schema) for tool in await list_mcp(client)]


class _Run:
    """One run of the SDK's, with all its handoffs. The run of an agent that is used as a tool has its own."""

    def __init__(self, guard: Guard, core: Core) -> None:
        self.guard, self.core, self.parent = guard, core, running.get()
        self.kept_by_provider: str | None = None
        self.group: str | None = None
        self.session: agents.Session | None = None
        self.items: list[Object] = []
        self.is_partial = self.parent is not None
        self.awaited: set[str | None] = set()
        """The ids of the calls that the run was interrupted for, and that have not been made."""
        self._name: str | None = None
        self._functions: set[str] = set()
        self._hosted: list[str] = []
        self._handoffs: list[str] = []
        self._turn: list[Call] = []
        self._steps: dict[Call, Object] = {}
        self._awaits_model = False

    @property
    def given_name(self) -> str | None:
        """OpenAI's own session has no id until the run has read it."""
        return self.kept_by_provider or getattr(self.session, "session_id", None) or self.group

    async def name(self) -> str | None:
        """A run with no id finds its name in the items that are passed back."""
        if self._name is None and self.parent:
            self._name = await self.core.subagent(Awaiting, self.parent, self.given_name)
        elif self._name is None:
            self._name = self.given_name or _name_for(self.items)
        return self._name

    async def _open(self) -> dict[str, str]:
        name = await self.name()
        if name is None and not self._hosted:
            return {}
        summarized = any(map(_is_summary, self.items))
        past = history(_results(self.items), self.is_partial or summarized)
        withheld = await self.core.open(Awaiting, name or _guard.fresh_name(), past, self._hosted)
        self.is_partial = self.is_partial or name is not None  # If the session goes, it must not start again clean.
        return withheld

    async def tools(self, given: list[Tool]) -> list[Tool]:
        for tool in given:
            if not isinstance(tool, (FunctionTool, *_HOSTED)):
                raise GuardError(f"labelseal: a {type(tool).__name__} cannot be guarded; offer it as a function tool")
        self._hosted = [tool.name for tool in given if isinstance(tool, _HOSTED)]
        if self._hosted and self.session and self._name is None:
            self.items = [*map(_plain, await self.session.get_items()), *self.items]
        withheld = await self._open() if self._hosted else {}
        for name, why in withheld.items():
            log.warning("the hosted tool %s is not offered to the model: %s", name, why)
        self._hosted = [name for name in self._hosted if name not in withheld]
        functions = [tool for tool in given if isinstance(tool, FunctionTool)] + [
            FunctionTool(own["name"], own["description"], own["schema"], _unguarded, strict_json_schema=False)
            for own in await self.core.own_tools(Awaiting)
        ]
        self._functions = {_policy_name(tool) for tool in functions}
        notes = await self.core.notes(Awaiting, self._functions)
        hosted = [tool for tool in given if isinstance(tool, _HOSTED) and tool.name in self._hosted]
        return [*(_guarded(tool, notes[_policy_name(tool)]) for tool in functions), *hosted]

    def handed_to(self, agent: Agent[Any]) -> None:
        _adopt(agent)
        self._handoffs.append(json.dumps({"assistant": agent.name}))

    async def before_model(self, items: Sequence[object]) -> None:
        self.items = [_plain(item) for item in items]
        if name := await self.name():
            await self.core.end_turn(Awaiting, name, id(self))
            await self.core.drop(Awaiting, self._steps.values())
            # What answers a call that was refused is the user's own words.
            refusals = [_text(i["output"]) for i in self.items if "output" in i and i.get("call_id") in self.awaited]
            for text in [*self._handoffs, *refusals]:
                await self.core.admit(Awaiting, name, "runner", Label.BOTTOM, text)
        self._steps, self._handoffs, self.awaited, self._awaits_model = {}, [], set(), True
        for tool_name, why in (await self._open()).items():
            raise GuardError(f"labelseal: the model's input rules out the hosted tool {tool_name}: {why}")

    async def after_model(self, agent: Agent[Any], output: Sequence[Any]) -> None:
        items, was_named = [_plain(item) for item in output], self._name is not None
        calls = [_call_of(item) for item in items if item.get("type") == "function_call"]
        self._turn = [call for call in calls if call.name in self._functions]
        # Not for a call's id, which some models repeat from one conversation to the next.
        self._name = self._name or (_guard.fresh_name() if calls else _name_for(self.items + items))
        if self._name and not was_named:
            await self._open()
        for made, item in zip(output, items, strict=True):
            if item.get("type") == "function_call" and not (self.given_name or self.parent):
                made.provider_data = {**(item.get("provider_data") or {}), _STAMP: self._name}
        for item in items:
            if self._name and item.get("type") not in _NOT_RESULTS:
                kind = re.sub(r"_(call|output)$", "", item["type"])
                kind = "hosted_mcp" if kind.startswith("mcp_") else kind
                for origin in [kind] if kind in self._hosted else self._hosted or [kind]:
                    await self.core.admit(Awaiting, self._name, origin, None, _hosted_text(item))
        self._awaits_model = False
        with_input = {h.tool_name for h in agent.handoffs if isinstance(h, Handoff) and _takes_input(h)}
        for call in calls:
            if call.name in with_input:
                await self._check_handoff(call)

    async def _check_handoff(self, call: Call) -> None:
        """Its `on_handoff` is given the model's arguments. The SDK cannot refuse it and go on, so the run ends."""

        async def run(arguments: str) -> tuple[None, str, bool]:
            if json.loads(arguments) != json.loads(call.arguments):
                raise GuardError("labelseal: a handoff cannot be given a reference")
            return None, "", False

        assert self._name
        (step,) = await self.core.check(Awaiting, self._name, [call], None, call, forget=True)
        outcome = await self.core.make(Awaiting, self._name, call, step, run)
        if outcome.failed:
            raise outcome.denial or outcome.error or GuardError(outcome.text)

    async def _claim(self, call: Call) -> tuple[str, Object]:
        name = await self.name()
        if name is None or self._awaits_model:
            raise GuardError("labelseal: a call came from a turn of the model's that the guard did not see")
        if call in self._steps:
            return name, self._steps.pop(call)
        # A run that has been resumed makes its calls before the model is given the history.
        past = history(_results(self.items), True) if self.awaited else None
        return name, await self.core.claim(Awaiting, name, call, (id(self), self._turn), lambda: past, now=False)

    async def must_ask(self, call_id: str) -> bool:
        """Checks the call, and keeps its step for when it is made."""
        call = next((call for call in self._turn if call.id == call_id), None)
        if call is None:
            return False
        _, step = await self._claim(call)
        if step["do"] != "ask" or (self.core.ask and not step["ask"].get("review")):
            self._steps[call] = step
            return False
        await self.core.next(Awaiting, step, answer="later", key=call.id)
        if len(self.guard._questions) >= _MAX_QUESTIONS:
            del self.guard._questions[next(iter(self.guard._questions))]
        self.guard._questions[self.core.user_name, call] = Question(**step["ask"])
        return True

    async def invoke(self, tool: FunctionTool, context: ToolContext[Any], written: str) -> object:
        call = Call(context.tool_call_id, _policy_name(tool), written)
        answers = [] if call in self._steps else [{"answer": "yes", "key": call.id}]  # Only a yes skips must_ask.
        name, step = await self._claim(call)
        self.awaited.discard(call.id)

        async def run(arguments: str) -> tuple[object, str, bool]:
            assert context.tool_call
            if isinstance(tool._agent_instance, Agent):
                _adopt(tool._agent_instance)
            token = _current.set(_Run(self.guard, self.core))
            try:
                value = await tool.on_invoke_tool(context, arguments)
            finally:
                _current.reset(token)
            schema, adapter = tool.output_json_schema, tool._output_type_adapter
            shown = ItemHelpers.tool_call_output_item(
                context.tool_call, value, output_json_schema=schema, output_type_adapter=adapter
            )["output"]
            return value if schema is None and adapter is None else shown, _text(shown), False

        async def appeal(step: Object) -> Object:
            return await self.core.next(Awaiting, step, **answers.pop() if answers else {"answer": "later"})

        outcome = await self.core.make(Awaiting, name, call, step, run, appeal)
        if outcome.error:
            raise outcome.error
        result = outcome.value if outcome.verbatim else outcome.text
        # Otherwise the result has a form of its own, or may be the run's final output.
        is_prose = isinstance(result, str) and tool.output_json_schema is None and tool._output_type_adapter is None
        is_for_model = getattr(context.agent, "tool_use_behavior", None) == "run_llm_again"
        return outcome.text + outcome.notice if is_prose and is_for_model else result


_current: ContextVar[_Run | None] = ContextVar("labelseal_run", default=None)


def _guarded(tool: FunctionTool, note: str) -> FunctionTool:
    """A stored state keeps its tools, so each finds the run that it is in when it is called."""

    def run() -> _Run:
        if found := _current.get():
            return found
        raise GuardError("labelseal: a run that began behind a guard must be resumed through it")

    async def invoke(context: ToolContext[Any], arguments: str) -> object:
        return await run().invoke(tool, context, arguments)

    async def needs_approval(context: RunContextWrapper[Any], arguments: Object, call_id: str) -> bool:
        if await run().must_ask(call_id):
            return True
        own = await evaluate_function_tool_approval(tool, context, json.dumps(arguments), call_id)
        return own.outcome != "invoke"

    guarded = object.__new__(type(tool))  # Not copy.copy, which works through the schema again.
    vars(guarded).update(vars(tool), description=tool.description + note, on_invoke_tool=invoke)
    # A denial or a reference would not fit the schema of the tool's own results.
    vars(guarded).update(needs_approval=needs_approval, output_json_schema=None, _output_type_adapter=None)
    return guarded


class _Hooks(AgentHooks[Any]):
    """Tells the current run, if there is one, and then the agent's own hooks."""

    def __init__(self, own: AgentHooks[Any] | None) -> None:
        self._own = own or AgentHooks()
        for name in "on_start", "on_end", "on_tool_start", "on_tool_end":
            setattr(self, name, getattr(self._own, name))

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "_own"), name)

    async def on_handoff(self, context: RunContextWrapper[Any], agent: Agent[Any], source: Agent[Any]) -> None:
        if run := _current.get():
            run.handed_to(agent)
        await self._own.on_handoff(context, agent=agent, source=source)

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        if run := _current.get():
            if "get_all_tools" not in vars(agent):
                raise GuardError(f"labelseal: {agent.name} is a copy of a guarded agent; run it through the guard")
            await run.before_model(input_items)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: agents.ModelResponse
    ) -> None:
        if run := _current.get():
            await run.after_model(agent, response.output)
        await self._own.on_llm_end(context, agent, response)


def _adopt(root: Agent[Any]) -> None:
    """Hooks into each agent in place, since the SDK knows agents by identity. Outside a guard's run nothing changes."""
    for agent in _iter_agent_graph(root):
        if isinstance(agent, SandboxAgent):
            raise GuardError(f"labelseal: {agent.name} cannot be guarded, as its sandbox adds tools behind the guard")
        if not isinstance(agent.hooks, _Hooks):
            agent.hooks = _Hooks(agent.hooks)

        async def get_all_tools(context: RunContextWrapper[Any], agent: Agent[Any] = agent) -> list[Tool]:
            tools = await type(agent).get_all_tools(agent, context)
            return await run.tools(tools) if (run := _current.get()) else tools

        vars(agent)["get_all_tools"] = get_all_tools


async def _unguarded(_: ToolContext[Any], __: str) -> str:
    raise GuardError("labelseal: this tool works only behind its guard")


def _takes_input(handoff: Handoff[Any, Any]) -> bool:
    schema = handoff.input_json_schema
    return bool(schema.get("properties")) or schema.get("type", "object") != "object"


def _policy_name(tool: FunctionTool) -> str:
    return tool.name if tool.qualified_name == tool.name else f"{tool._tool_namespace}__{tool.name}"


def _call_of(item: Object) -> Call:
    name, namespace = item.get("name", ""), item.get("namespace")
    name = f"{namespace}__{name}" if namespace and namespace != name else name
    return Call(item.get("call_id", ""), name, item.get("arguments", ""))


def _plain(item: Any) -> Object:
    plain: Object = item if isinstance(item, dict) else item.model_dump(exclude_unset=True) | {"type": item.type}
    return plain


def _listed(given: str | Sequence[object]) -> list[Object]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else [_plain(item) for item in given]


def _name_for(items: list[Object]) -> str | None:
    """With no stamp, as when there are only hosted results, the first call gives the name."""
    for item in reversed(items):
        if str(stamp := (item.get("provider_data") or {}).get(_STAMP)).startswith("run/"):
            return str(stamp)
    for item in items:
        if item.get("type") == "function_call" or item.get("type") not in _NOT_RESULTS:
            opening = [items[0].get("content"), item.get("call_id") or item.get("id"), item.get("arguments")]
            return f"run/{sha256(json.dumps(opening, sort_keys=True, default=str))[:32]}"
    return None


def _text(output: object) -> str:
    """Parts that are all text count as that text, so that fields and references work on them."""
    if isinstance(output, list) and all(part.get("type") == "input_text" for part in output):
        return "\n".join(part["text"] for part in output)
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, sort_keys=True, default=str)


def _hosted_text(item: Object) -> str:
    return f"a hosted result: {item.get('type')} {item.get('id') or item.get('call_id')}"


def _is_summary(item: Object) -> bool:
    is_nested = item.get("role") == "assistant" and "<CONVERSATION HISTORY>" in str(item.get("content"))
    return is_nested or item.get("type") == "compaction"


def _results(items: list[Object]) -> Iterator[tuple[str, str]]:
    names = {item.get("call_id"): item.get("name", "") for item in items if item.get("type") == "function_call"}
    for item in items:
        if item.get("type") == "function_call_output":
            if not _SDKS_WORDS.fullmatch(text := _text(item["output"])):
                yield names.get(item.get("call_id"), ""), text
        elif item.get("type") not in _NOT_RESULTS or (not item.get("type") and item.get("role") in (None, "tool")):
            yield item.get("type") or "", _hosted_text(item)
