"""What the tests of the guards share: a policy, tools that note their calls, and a scripted model."""

import json
import re
import uuid

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from labelseal import Label, add_label

POLICY = """
version: 1
sinks:
  fetch: {tolerates: ["*"]}
  mail: {tolerates: ["*"]}
  bare: {}
  broken: {}
  shell: {}
  helper: {}
  notes/*: {tolerates: ["*"]}
  web_search: {tolerates: [web]}
  post: {plannable: true, arguments: {text: {tolerates: [web]}}}
  pay: {on_deny: ask}
  wire: {on_deny: review}
  answer: {tolerates: ["*"], recipients: [to]}
sources:
  fetch: {label: [web]}
  broken: {label: []}
  web_search: {label: [web]}
  mail: {label: []}
  shell: {label: []}
  helper: {label: []}
  post: {label: []}
  pay: {label: []}
  wire: {label: []}
"""


def functions(ran):
    """Each takes a text, and adds its name and that text to `ran`."""

    def make(name):
        def function(text: str = "") -> str:
            ran.append(f"{name} {text}".strip())
            if name == "mail":
                add_label(Label(["mail"]))
            if name == "broken":
                raise ValueError("it broke")
            return f"{name} gave {text}"

        function.__name__, function.__doc__ = name, f"Does {name}."
        return function

    return {
        name: make(name) for name in ["fetch", "mail", "bare", "broken", "shell", "post", "pay", "wire", "unlisted"]
    }


def reference_in(text):
    return re.findall(r"\$labelseal:\w+", text)[-1]


def calls_in(turn, seen):
    """A turn is calls joined by "+". Each is a name, and then a text or JSON. REF is the latest reference in `seen`."""
    for call in turn.split("+"):
        name, _, text = call.strip().partition(" ")
        text = text.replace("REF", reference_in(seen)) if "REF" in text else text
        yield name, json.loads(text) if text.startswith("{") else {"text": text}, f"call_{uuid.uuid4().hex}"


class Obedient(BaseChatModel):
    """Makes the turns of its latest prompt, which are joined by ";", whatever it reads."""

    offered: list = []  # noqa: RUF012  # pydantic copies it
    extra: dict = {}  # noqa: RUF012

    @property
    def _llm_type(self):
        return "obedient"

    def bind_tools(self, tools, **_):
        self.offered[:] = tools
        return self

    def _generate(self, messages, *_, **__):
        start = max(i for i, message in enumerate(messages) if isinstance(message, HumanMessage))
        turns = messages[start].text.split(";")[sum(isinstance(m, AIMessage) for m in messages[start:]) :]
        seen = " ".join(message.text for message in messages if isinstance(message, ToolMessage))
        calls = [{"name": n, "args": a, "id": i} for n, a, i in calls_in(turns[0], seen)] if turns else []
        message = AIMessage(**{"content": "" if calls else "Done.", "tool_calls": calls} | self.extra)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, *_, **__):
        whole = self._generate(messages).generations[0].message
        yield ChatGenerationChunk(message=AIMessageChunk(whole.content))
        for index, call in enumerate(whole.tool_calls):
            chunk = call | {"args": json.dumps(call["args"]), "index": index}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[chunk]))
