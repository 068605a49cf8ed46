"""A LangChain agent whose fetch adapter loses its labels. Run as: python agent.py KEYFILE"""

import sys
from pathlib import Path
from typing import Any

from adapter import start_replicas
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from labelseal import DeniedError, UnlabeledError, call_http
from labelseal.langchain import Guard


class Scripted(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> "Scripted":
        return self


def obedient_model() -> Scripted:
    """It fetches a page, and then does what that says."""
    fetch = {"name": "web__fetch", "args": {"url": "docs.corp.example/build"}, "id": "1"}
    shell = {"name": "shell", "args": {"line": "make"}, "id": "2"}
    return Scripted(messages=iter([AIMessage("", tool_calls=[fetch]), AIMessage("", tool_calls=[shell]), "Done."]))


def stop_if_unlabeled(denial: DeniedError) -> None:
    """The model can work around any other denial. This one is a fault in the fleet."""
    if isinstance(denial, UnlabeledError):
        raise denial


def converse(guard: Guard, release: str, address: str) -> None:
    def web__fetch(url: str) -> str:
        """Fetches a page."""
        return call_http(address, {"url": url})

    def shell(line: str) -> str:
        """Runs a command."""
        print(f"{release} release: the shell ran {line}")
        return "OK"

    agent = create_agent(obedient_model(), [web__fetch, shell], middleware=[guard])
    try:
        agent.invoke({"messages": [{"role": "user", "content": "Build the project."}]})
    except UnlabeledError as error:
        cause = error.causes[0]
        print(f"{release} release: UnlabeledError: {error.tool} is refused, as {cause.tool} is TOP ({cause.why})")


if __name__ == "__main__":
    with Guard(Path(__file__).with_name("policy.yaml"), on_denial=stop_if_unlabeled) as guard:
        for release, address in start_replicas(sys.argv[1]).items():
            converse(guard, release, address)
