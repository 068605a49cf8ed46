"""Guards an agent on LangChain or LangGraph. It needs the extra: `labelseal[langchain]`.

agent = create_agent(model, tools, middleware=[Guard("policy.yaml")])
"""

import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
    get_notification_metadata,
)
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from . import _guard
from ._errors import GuardError, Question
from ._keys import StrPath
from ._label import Label
from ._link import Object
from ._signed import call_mcp, list_mcp
from ._steps import Awaiting, Blocking, Call, Core, Mode, answer_of, finish, history, log, running
from ._user import User

__all__ = ["Guard", "for_user", "mcp_tools"]

_Result: TypeAlias = ToolMessage | Command[Any]
_ToolHandler: TypeAlias = Callable[[ToolCallRequest], _Result | Awaitable[_Result]]
_ModelHandler: TypeAlias = Callable[[ModelRequest[Any]], ModelResponse[Any] | Awaitable[ModelResponse[Any]]]

# Each message of the model's names its conversation, so that a history with no thread id finds it again.
_STAMP = "labelseal_conversation"
# The key of a run's user in its config, and of their name in each message of the model's.
_USER = "labelseal_user"
_MAX_RAISED = 4096
# These providers show each use of a hosted tool in the message.
_CANDID_PROVIDERS = "anthropic", "openai"
_LANGCHAINS_WORDS = re.compile(
    r"Tool call limit exceeded\. Do not (call '[\w.-]{1,64}' again|make additional tool calls)\."
    r"|Execution stopped before this tool call could run because another tool call in the same batch exceeded the "
    r"limit\."
    r"|Tool call [\w.-]{1,64} with id [\w.:-]{1,128} could not be executed - arguments were malformed or truncated\."
)


def for_user(user: User | str, thread_id: object = None) -> RunnableConfig:
    """Returns the config of a run that serves this user: `agent.invoke(given, for_user("alice", "thread-1"))`."""
    return {"configurable": {_USER: user} | ({} if thread_id is None else {"thread_id": thread_id})}


class Guard(AgentMiddleware[AgentState[Any], Any, Any], _guard.Guard):
    """Middleware that checks each tool call, and labels each result. Put it last in the list."""

    def __init__(self, policy: StrPath, **settings: Unpack[_guard.Settings]) -> None:
        _guard.Guard.__init__(self, policy, **settings)
        self.tools = [] if self._core.is_anonymous else finish(_own_tools(Blocking, self._core))
        # The calls whose exceptions were labelled and passed on, by user, conversation and id.
        self._raised: dict[tuple[str | None, str, str], None] = {}

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> ToolNode:
        """Returns a ToolNode for a graph of your own. For plans and references, also bind `tools` to the model."""
        key = options.get("messages_key", "messages")
        return ToolNode(
            [*tools, *self.tools],
            wrap_tool_call=lambda request, handler: finish(self._call_tool(Blocking, request, handler, key)),
            awrap_tool_call=lambda request, handler: self._call_tool(Awaiting, request, handler, key),
            **options,
        )

    def before_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        finish(self._begin(Blocking, state["messages"]))

    async def abefore_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._begin(Awaiting, state["messages"])

    def wrap_model_call(self, request: ModelRequest[Any], handler: _ModelHandler) -> ModelResponse[Any]:
        return finish(self._call_model(Blocking, request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: _ModelHandler) -> ModelResponse[Any]:
        return await self._call_model(Awaiting, request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: _ToolHandler) -> _Result:
        return finish(self._call_tool(Blocking, request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: _ToolHandler) -> _Result:
        return await self._call_tool(Awaiting, request, handler)

    def _core_for(self, config: RunnableConfig, messages: Sequence[BaseMessage]) -> Core:
        """A history can outlive its session, and with a JWT another's thread id names a new one. So look at it too."""
        settings = config.get("configurable", {})
        if settings.get(_USER, True) is None:
            raise GuardError("labelseal: the run's user is None; for no user, leave it out of the config")
        core = self._core.for_user(settings.get(_USER))
        if any(message.response_metadata.get(_USER, core.user_name) != core.user_name for message in messages):
            raise GuardError("labelseal: this history is that of a user whom the run does not name")
        return core

    async def _name(
        self, mode: Mode, core: Core, config: RunnableConfig, messages: Sequence[BaseMessage], may_begin: bool = False
    ) -> str | None:
        thread = config.get("configurable", {}).get("thread_id")
        thread = None if thread is None else str(thread)
        if parent := running.get():  # A subagent inherits the thread's id, unless it was given its own.
            own = None if thread == parent.thread else thread
            # Once its run has begun, it sees nothing that its caller gains, as from another subagent.
            if may_begin or parent.is_closed or (self._core, own) not in parent.subagents:
                parent.subagents[self._core, own] = await core.subagent(mode, parent, own)
            return parent.subagents[self._core, own]
        return thread or next((m.response_metadata[_STAMP] for m in reversed(messages) if _is_stamped(m)), None)

    async def _begin(self, mode: Mode, messages: Sequence[BaseMessage]) -> None:
        """Looks at the history before other middleware can summarize it."""
        config, stamps = get_config(), [m.response_metadata[_STAMP] for m in messages if _is_stamped(m)]
        core = self._core_for(config, messages)
        name = await self._name(mode, core, config, messages, may_begin=True)
        if not name or not (stamps or any(_results(messages))):
            return
        await self._admit_errors(mode, core, name, messages)
        await core.open(mode, name, _history(messages))
        # A reply from another conversation can repeat all that it read. But a fork begins with those of its parent.
        if config.get("configurable", {}).get("thread_id") is not None or running.get():
            stamps = stamps[stamps.index(name) :] if name in stamps else []
        for other in dict.fromkeys(stamps):
            await core.join(mode, other, name)

    async def _admit_errors(self, mode: Mode, core: Core, name: str, messages: Sequence[BaseMessage]) -> None:
        """Accepts the words that other middleware has found for an exception that has its label already."""
        for message in messages if self._raised else ():
            if isinstance(message, ToolMessage) and (core.user_name, name, message.tool_call_id) in self._raised:
                self._raised.pop((core.user_name, name, message.tool_call_id), None)
                if message.status == "error":
                    await core.admit(mode, name, "langchain", Label.BOTTOM, _text(message))

    async def _call_model(self, mode: Mode, request: ModelRequest[Any], handler: _ModelHandler) -> ModelResponse[Any]:
        if not getattr(handler, "__name__", "").startswith("_execute_model_"):
            raise GuardError("labelseal: put Guard last in middleware, or the others could add to a checked request")
        config, kept = get_config(), request.state["messages"]
        core = self._core_for(config, [*kept, *request.messages])
        name = await self._name(mode, core, config, kept) or _guard.fresh_name()
        if last := _last_turn(kept):
            await core.end_turn(mode, name, last.id)
        await self._admit_errors(mode, core, name, kept)
        # Middleware before this one may have shown the model more than the state keeps.
        ids = set(map(id, kept))
        added = [message for message in request.messages if id(message) not in ids]
        if core.is_anonymous:
            request = request.override(tools=[*await _own_tools(mode, core), *request.tools])
        hosted = {index: found for index, tool in enumerate(request.tools) if (found := _hosted_name(tool))}
        is_open = bool(hosted or added)
        withheld = await core.open(mode, name, _history([*kept, *added]), list(hosted.values())) if is_open else {}
        for tool_name, why in withheld.items():
            log.warning("the hosted tool %s is not offered to the model: %s", tool_name, why)
        notes = await core.notes(mode, [tool.name for tool in request.tools if isinstance(tool, BaseTool)])
        tools = [_noted(tool, notes) for index, tool in enumerate(request.tools) if hosted.get(index) not in withheld]

        response = await mode.value(handler(request.override(tools=tools)))

        offered = [tool_name for tool_name in hosted.values() if tool_name not in withheld]
        admitted: list[tuple[str, Label | None, str]] = []
        for message in response.result:
            if isinstance(message, AIMessage):
                admitted += [(origin, None, _hosted_text(message)) for origin in _hosted_origins(message, offered)]
            elif isinstance(message, ToolMessage):  # Structured output, in the model's own words.
                admitted.append(("langchain", Label.BOTTOM, _text(message)))
        # If the model called a tool, the check of that call accounts for the history.
        turn = _last_turn(response.result)
        if not is_open and (admitted or turn is None or not turn.tool_calls or not any(map(_is_stamped, kept))):
            await core.open(mode, name, _history(kept))
        for origin, label, text in admitted:
            await core.admit(mode, name, origin, label, text)
        return dataclasses.replace(response, result=[_stamped(one, name, core.user_name) for one in response.result])

    async def _call_tool(
        self, mode: Mode, request: ToolCallRequest, handler: _ToolHandler, node_key: str | None = None
    ) -> _Result:
        if not getattr(handler, "__qualname__", "").startswith("ToolNode."):
            raise GuardError("labelseal: put Guard last in middleware, or the others could change a checked call")
        config, call = request.runtime.config, _call_of(request.tool_call)
        messages_key = node_key or "messages"
        messages = _messages_in(request.state, messages_key)
        core, last = self._core_for(config, messages), _last_turn(messages)
        name = await self._name(mode, core, config, messages, may_begin=node_key is not None)
        if name is None:  # A graph of the user's own, with no thread. Its parallel calls share the message.
            name = last.response_metadata.setdefault(_STAMP, _guard.fresh_name()) if last else _guard.fresh_name()
        turn = (last.id, _unanswered(last, messages)) if last and last.id and not _is_resumed(config) else (None, [])
        # In a graph with no model hook, the stamp on this very turn says nothing of a session.
        past = functools.partial(_history, messages, last if node_key else None)
        step = await core.claim(mode, name, call, turn, past, now=True)
        rounds = itertools.count()

        async def run(arguments: str) -> tuple[_Result, str, bool]:
            if attempt := running.get():
                thread = config.get("configurable", {}).get("thread_id")
                attempt.thread = None if thread is None else str(thread)
            tool_call: ToolCall = {**request.tool_call, "args": json.loads(arguments)}
            result = cast(_Result, await mode.value(handler(request.override(tool_call=tool_call))))
            message = next((one for one in _tool_messages(result, messages_key) if one.tool_call_id == call.id), None)
            return (result, _text(message), message.status == "error") if message else (result, "", False)

        async def appeal(step: Object) -> Object:
            # A resumed node runs from its start, and gets each earlier answer again. So each has a key of its own.
            key = f"{call.id} {next(rounds)}"
            try:
                answer = interrupt({"type": "labelseal", **dataclasses.asdict(Question(**step["ask"]))})
            except GraphInterrupt:
                await core.next(mode, step, answer="later", key=key)
                raise
            return await core.next(mode, step, answer=answer_of(answer), key=key)

        outcome = await core.make(mode, name, call, step, run, appeal, passes=GraphInterrupt)
        if outcome.error:
            if len(self._raised) >= _MAX_RAISED:
                self._raised = {}
            self._raised[core.user_name, name, call.id] = None
            raise outcome.error
        notice = "" if request.tool and request.tool.return_direct else outcome.notice  # That goes to the user.
        if notice and isinstance(outcome.value, ToolMessage) and isinstance(outcome.value.content, str):
            return outcome.value.model_copy(update={"content": outcome.text + notice})
        if outcome.value is not None:
            return outcome.value
        return ToolMessage(
            outcome.text + notice,
            name=call.name,
            tool_call_id=call.id,
            status="error" if outcome.failed else "success",
            artifact={"labelseal_denial": outcome.denial.args[1]} if outcome.denial else None,
        )


async def mcp_tools(client: object, server: str) -> list[BaseTool]:
    """Returns the tools of an MCP server, which may sign. Its tool `t` is `server/t` in the policy.

    `client` is as for `labelseal.call_mcp`, and must stay connected.
    """

    def tool_for(name: str, description: str, schema: Object) -> BaseTool:
        async def call(**arguments: object) -> str:
            return await call_mcp(client, name, arguments)

        return StructuredTool(name=f"{server}__{name}", description=description, args_schema=schema, coroutine=call)

    return [tool_for(tool.name, tool.description or "", tool.input_schema) for tool in await list_mcp(client)]


async def _own_tools(mode: Mode, core: Core) -> list[BaseTool]:
    return [
        StructuredTool(name=own["name"], description=own["description"], args_schema=own["schema"], func=_unguarded)
        for own in await core.own_tools(mode)
    ]


def _unguarded(**_: object) -> str:
    raise GuardError("labelseal: this tool works only behind its guard")


def _call_of(call: ToolCall) -> Call:
    return Call(call["id"] or "", call["name"], json.dumps(call["args"], ensure_ascii=False))


def _messages_in(state: object, key: str) -> list[BaseMessage]:
    found = state if isinstance(state, list) else state.get(key) if isinstance(state, Mapping) else getattr(state, key)
    return convert_to_messages(found or [])


def _last_turn(messages: Sequence[BaseMessage]) -> AIMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)


def _unanswered(turn: AIMessage, messages: Sequence[BaseMessage]) -> list[Call]:
    later = itertools.takewhile(lambda message: message is not turn, reversed(messages))
    answered = {message.tool_call_id for message in later if isinstance(message, ToolMessage)}
    return [_call_of(call) for call in turn.tool_calls if call["id"] not in answered]


def _is_resumed(config: RunnableConfig) -> bool:
    """The rest of an interrupted turn has been made. To check it again would spend plans on calls that never come."""
    scratchpad = config.get("configurable", {}).get("__pregel_scratchpad")
    return bool(scratchpad and (scratchpad.resume or scratchpad.get_null_resume(False) is not None))


def _tool_messages(result: object, key: str) -> Iterator[ToolMessage]:
    if isinstance(result, ToolMessage):
        yield result
    elif isinstance(result, Command):
        yield from _tool_messages(result.update, key)
    elif isinstance(result, list):
        for item in result:
            yield from _tool_messages(item, key)
    elif isinstance(result, Mapping) and "tool_call_id" in result:
        yield from _tool_messages(convert_to_messages([dict(result)]), key)
    elif isinstance(result, Mapping):
        yield from _tool_messages(result.get(key), key)


def _text(message: ToolMessage) -> str:
    """Blocks that are all text count as that text, so that fields and references work on them."""
    if isinstance(message.content, str):
        return message.content
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in message.content]
    if all(block.get("type") == "text" for block in blocks):
        return "\n".join(str(block.get("text")) for block in blocks)
    return json.dumps(blocks, ensure_ascii=False, sort_keys=True, default=str)


def _is_stamped(message: BaseMessage) -> bool:
    return _STAMP in message.response_metadata


def _stamped(message: BaseMessage, name: str, user: str | None) -> BaseMessage:
    if not isinstance(message, AIMessage):
        return message
    stamps = {_STAMP: name} | ({_USER: user} if user else {})
    return message.model_copy(update={"response_metadata": message.response_metadata | stamps})


def _is_cleared(message: BaseMessage) -> bool:
    return bool(message.response_metadata.get("context_editing", {}).get("cleared"))


def _holds_no_result(message: ToolMessage) -> bool:
    """Whether LangChain or the user wrote it, in place of a call that was never made."""
    notification = get_notification_metadata(message)
    if notification and notification.get("source") == "hitl_interrupt_decision":
        return True
    return _is_cleared(message) or (message.status == "error" and bool(_LANGCHAINS_WORDS.fullmatch(_text(message))))


def _results(messages: Sequence[BaseMessage]) -> Iterator[tuple[str, str]]:
    for message in messages:
        if isinstance(message, ToolMessage):
            if not _holds_no_result(message):
                yield message.name or "", _text(message)
        elif isinstance(message, AIMessage):
            if used := _hosted_uses(message):
                yield used[0], _hosted_text(message)
        elif message.type == "function" or getattr(message, "role", None) in ("tool", "function"):
            yield message.name or "", str(message.content)
        elif isinstance(message.content, list):  # Anthropic's own form, inside a message of the user's.
            for block in message.content:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    yield "", str(block.get("content"))


def _history(messages: Sequence[BaseMessage], current: AIMessage | None = None) -> Object:
    def hides_more(message: BaseMessage) -> bool:
        is_summary = message.additional_kwargs.get("lc_source") == "summarization"
        return is_summary or _is_cleared(message) or (_is_stamped(message) and message is not current)

    return history(_results(messages), not messages or running.get() is not None or any(map(hides_more, messages)))


def _noted(tool: BaseTool | Object, notes: Mapping[str, str]) -> BaseTool | Object:
    if isinstance(tool, BaseTool) and notes[tool.name]:
        return tool.model_copy(update={"description": tool.description + notes[tool.name]})
    return tool


def _hosted_name(tool: BaseTool | Object) -> str | None:
    """A dict is a tool that the provider runs, unless it describes a function."""
    if not isinstance(tool, dict) or tool.get("type") == "function":
        return None
    if "type" not in tool and tool.keys() & {"parameters", "input_schema"}:
        return None
    return str(tool.get("name") or tool.get("type") or next(iter(tool), "hosted"))


def _hosted_uses(message: AIMessage) -> list[str]:
    if isinstance(message.content, str) and not message.additional_kwargs.get("tool_outputs"):
        return []
    blocks = [block for block in message.content_blocks if block["type"].startswith("server_tool_")]
    return [str(block.get("name")) for block in blocks if "name" in block] or ["hosted"] * bool(blocks)


def _hosted_text(message: AIMessage) -> str:
    """Stands for the hosted results in a message, whose blocks change form as they are stored."""
    return f"hosted results, with: {message.text}"


def _hosted_origins(message: AIMessage, offered: list[str]) -> set[str]:
    """A use that cannot be put down to one tool counts as a use of all."""
    used = {re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)[:64] for name in _hosted_uses(message)}
    if not offered:
        return used
    is_candid = message.response_metadata.get("model_provider") in _CANDID_PROVIDERS
    is_plain = not any(block["type"] == "non_standard" or block.get("annotations") for block in message.content_blocks)
    return used if is_candid and used <= set(offered) and (used or is_plain) else set(offered)
