"""The Python blocks of the README and of docs/python.md, with a model that fetches a page and then calls the shell."""

import re

import agents
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call

from guarded import Obedient
from labelseal import DeniedError
from rig import REPOSITORY


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


@pytest.fixture
def readme(guarded_fleet, tmp_path, monkeypatch, capsys):
    """The names that the README's block defines."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.yaml").write_text(blocks("README.md", "yaml")[0])
    names = {"model": Obedient()}
    exec(blocks("README.md", "python")[0], names)
    return names


FETCH, SHELL = ("web__fetch", '{"url": "a"}'), ("shell__exec", '{"line": "ls"}')


def assert_guarded(agent):
    shell = " ".join(SHELL)
    for prompt, status in {shell: "success", f"{' '.join(FETCH)}; {shell}": "error"}.items():
        assert agent.invoke({"messages": prompt})["messages"][-2].status == status


def test_the_readme(readme):
    assert_guarded(readme["agent"])


def test_the_manual(readme):
    for_langchain, for_openai, wrapping, loop, users = blocks("docs/python.md", "python")
    exec(for_langchain, names := readme | {"agent": None})
    assert_guarded(names["agent"])

    calls = [[function_call(*call, call_id=call[0])] for call in (FETCH, SHELL)]
    tools = [agents.function_tool(readme[name]) for name, _ in (FETCH, SHELL)]
    agent = agents.Agent("agent", model=ScriptedModel([*calls, [assistant_message("Done.")]]), tools=tools)
    exec(for_openai, names := {"agent": agent})
    assert "denied (tainted)" in names["result"].new_items[-2].output

    exec(wrapping, names := dict(readme))
    names["web__fetch"]("a")
    with pytest.raises(DeniedError):
        names["shell__exec"]("ls")
    exec(loop + users, readme | {"Guard": names["Guard"]})
