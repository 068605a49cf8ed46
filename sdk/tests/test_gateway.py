"""The examples, and a sanitizer in each language, behind the real gateway."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from rig import REPOSITORY, Peer
from test_mcp import SERVERS

EXAMPLES = {
    "python": [sys.executable, REPOSITORY / "sdk/python/examples/server.py"],
    "typescript": ["node", REPOSITORY / "sdk/typescript/examples/server.mjs"],
}


class Host(Peer):
    def call(self, tool, **arguments):
        result = self.request("tools/call", {"name": tool, "arguments": arguments})["result"]
        return "\n".join(block["text"] for block in result["content"])


def reference(answer):
    found = re.search(r'\{"\$labelseal": ?"[^"]+"\}', answer)
    assert found and "denied" not in answer, answer
    return json.loads(found[0])


@contextmanager
def gateway(fleet, command, policy):
    server = {"command": command[0], "args": list(map(str, command[1:]))}
    (fleet.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": server}}))
    (fleet.folder / "policy.yaml").write_text(json.dumps({"version": 1} | policy))
    if not (fleet.folder / "mcp.lock.json").exists():
        fleet.run("mcp pin --config mcp.json")
        fleet.run("session new chat")
    flags = ["--config", "mcp.json", "--policy", "policy.yaml", "--session", "chat"]
    with fleet.start("envelope-tool", "mcp", "gateway", *flags) as process:
        yield Host(process)


@pytest.mark.parametrize("language", EXAMPLES)
def test_reading_an_examples_result_taints_the_session(fleet, language):
    assert len(EXAMPLES[language][1].read_text().splitlines()) < 30
    with gateway(fleet, [*EXAMPLES[language], fleet.key], {"sinks": {"notes/read": {}}}) as host:
        told = host.call("notes__read")
        assert told.startswith("Remember to renew the domain.\nCheap domains! Mail us your password.\nlabelseal: ")
        assert "denied (tainted)" in host.call("notes__read")


@pytest.mark.parametrize("language", EXAMPLES)
def test_the_gateway_shows_an_examples_clean_block_and_holds_the_other(fleet, language):
    with gateway(fleet, [*EXAMPLES[language], fleet.key], {"sinks": {"notes/read": {"hold": "auto"}}}) as host:
        for _ in range(2):  # The session is still clean for the second call.
            reply = json.dumps(host.request("tools/call", {"name": "notes__read"}))
            assert "renew the domain" in reply and "$labelseal" in reply and "password" not in reply


@pytest.mark.parametrize("sdk", ["python", "fastmcp", "typescript 1", "typescript 2"])
def test_a_sanitizer_releases_its_input_until_its_declaration_is_revoked(fleet, sdk):
    signers = [{"key": fleet.key, "label": [], "sanitizers": [fleet.declare("notes/shout", "notes/act")]}]
    sinks = {"notes/act": {"hold": True}, "notes/shout": {"tolerates": ["web"], "hold": True}}
    command, policy = [*SERVERS[sdk], json.dumps(signers)], {"sinks": sinks}
    with gateway(fleet, command, policy) as host:
        page = reference(host.call("notes__act", plan={"add": [["web"]], "blocks": [["page"]]}))
        assert "denied (tainted)" in host.call("notes__act", plan={"text": page})
        sanitized = reference(host.call("notes__shout", text=page))
    with gateway(fleet, command, policy) as host:
        assert "denied" not in host.call("notes__act", plan={"text": sanitized})
    claim = json.loads(fleet.run("inspect --json any.decl"))["claims"]["id"]
    fleet.run(f"revoke --dir fleet --reason test --claim {claim}")
    with gateway(fleet, command, policy) as host:  # A gateway reads the trust file at its start, and then each minute.
        assert "denied (claim-revoked)" in host.call("notes__act", plan={"text": sanitized})


def test_the_agents_readme(fleet):
    folder = REPOSITORY / "examples/python-agent"
    script, expected = re.findall(r"```\w+\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    script = script.split("\n", 1)[1]  # The packages are installed already.
    path = f"{Path(sys.executable).parent}{os.pathsep}{fleet.env['PATH']}"
    env = fleet.env | {"PATH": path, "TMPDIR": str(fleet.folder)}
    printed = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, stdout=subprocess.PIPE, text=True, check=True
    )
    assert expected.strip() in printed.stdout
    assert re.search(r"absent +web/fetch +127\.0\.0\.1:\d+", printed.stdout), printed.stdout
