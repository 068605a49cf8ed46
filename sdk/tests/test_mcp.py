"""One set of tests for each MCP SDK that the two packages sign for, with no SDK on the caller's side."""

import base64
import json
import os
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from labelseal import Label, Part, Sealer, Source, digest
from rig import NODE_PROGRAMS, TESTS, Peer

SERVERS = {
    "python": [sys.executable, TESTS / "mcp_server.py", "official"],
    "python 1": ["env", f"PYTHONPATH={sys.prefix}/mcp1", sys.executable, TESTS / "mcp_server.py", "1"],
    "fastmcp": [sys.executable, TESTS / "mcp_server.py", "fastmcp"],
    "fastmcp mounted": [sys.executable, TESTS / "mcp_server.py", "mounted"],
    "typescript 1": ["node", NODE_PROGRAMS / "mcp.js", "1"],
    "typescript 2": ["node", NODE_PROGRAMS / "mcp.js", "2"],
}
NONCE, HELD = os.urandom(16), digest(b"held")
ASKING = {"labelseal/nonce": NONCE.hex()}
TWO_BLOCKS = [["note"], ["clipping", ["web"]]]


@pytest.fixture(scope="module")
def declaration(shared_fleet):
    return shared_fleet.declare("notes/shout", "shell/exec")


@pytest.fixture(scope="module", params=SERVERS)
def serve(request, shared_fleet, declaration):
    """Starts a server that is signed once for each label, innermost first. A label is a taint, "" or None."""

    @cache
    def start(*taints):
        signers = [{"key": shared_fleet.key} | ({} if t is None else {"label": t.split()}) for t in taints]
        signers[-1 if "mounted" in request.param else 0]["sanitizers"] = [declaration]
        process = running.enter_context(shared_fleet.start(*SERVERS[request.param], json.dumps(signers)))
        return Caller(process, shared_fleet.verifier())

    with ExitStack() as running:
        yield start


class Caller(Peer):
    def __init__(self, process, verifier):
        super().__init__(process)
        self.verifier = verifier

    def act(self, **plan):
        return self.sealed("tools/call", {"name": "act", "arguments": {"plan": plan}})

    def shout(self, text, meta):
        params = {"name": "shout", "arguments": {"text": text}}
        return self.sealed("tools/call", params, meta, inputs=[(HELD, Label.BOTTOM)])

    def sealed(self, method, params, meta=None, canonical=None, **call):
        reply = self.request(method, params | {"_meta": ASKING | (meta or {})})
        canonical = canonical or json.dumps(params, sort_keys=True, separators=(",", ":"))
        tool = params["name"] if method == "tools/call" else method.replace("/", ":")
        result = self.open(reply, f"notes/{tool}", request_digest=digest(f"{method}\n{canonical}".encode()), **call)
        assert result.verified, (result.reason, reply)
        return result

    def open(self, reply, tool, **call):
        carrier = reply["error"]["data"] if "error" in reply else reply["result"]["_meta"]
        return self.verifier.verify(base64.b64decode(carrier["labelseal/envelope"]), tool, nonce=NONCE, **call)


def shape(result):
    """Returns the kind and the taints of each part."""
    kinds = [part.content_type.removeprefix("application/vnd.labelseal.mcp-")[:-5] for part in result.parts]
    taints = [["TOP"] if part.label.is_top else part.label.to_json()["taints"] for part in result.parts]
    return [" ".join([kind, *tags]) for kind, tags in zip(kinds, taints, strict=True)]


def test_each_block_has_its_label_and_the_rest_has_them_all(serve):
    result = serve("").act(blocks=TWO_BLOCKS, result={"structuredContent": {"copy": "clipping"}})
    assert shape(result) == ["block", "block web", "rest web"]
    note, clipping, rest = (json.loads(part.content) for part in result.parts)
    assert [note, clipping] == [{"type": "text", "text": "note"}, {"type": "text", "text": "clipping"}]
    assert rest["structuredContent"] == {"copy": "clipping"} and "content" not in rest


def block_with(label):
    return {"content": [{"type": "text", "text": "a", "_meta": {"labelseal/label": label}}]}


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({}, ["result"]),
        ({"add": [["a"], [], ["b"]]}, ["result a b"]),
        ({"add": ["TOP", []]}, ["result TOP"]),
        ({"add": [["a"]], "blocks": TWO_BLOCKS}, ["block a", "block a web", "rest a web"]),
        ({"add": [["web"]], "blocks": [["a", []], ["b", ["web"]]]}, ["result web"]),
        ({"add": [["a"]], "raise": "failed"}, ["result a"]),
        ({"blocks": TWO_BLOCKS, "result": {"isError": True}}, ["result web"]),
        ({"blocks": [["a"]] * 1023 + TWO_BLOCKS[1:]}, ["result web"]),
        ({"blocks": [["a"]] * 1022 + TWO_BLOCKS[1:]}, ["block"] * 1022 + ["block web", "rest web"]),
        ({"blocks": [["a"]], "dropped": ["web"]}, ["result web"]),
        (
            {"blocks": [*TWO_BLOCKS, ['{ "a": 1 }']], "result": {"structuredContent": {"a": 1}}},
            ["block", "block web", "block web", "rest web"],
        ),
        ({"result": block_with("clean")}, ["result TOP"]),
        ({"result": block_with(None)}, ["result TOP"]),
        ({"add": [["a"]], "result": block_with([])}, ["result a"]),
        ({"add": [["a"]], "result": {"_meta": {"ifc": {"integrity": "trusted"}}}}, ["result a"]),
        ({"result": {"_meta": {"labelseal/envelope": "AAAA"}}}, ["result TOP"]),
    ],
    ids=lambda value: str(value)[:60],
)
def test_nothing_lowers_a_label(serve, plan, expected):
    assert shape(serve("").act(**plan)) == expected


def test_with_no_stated_label_a_result_is_top(serve):
    assert shape(serve(None).act(blocks=[["a", []]])) == ["result TOP"]
    assert shape(serve(None).act(add=[["a"]])) == ["result a"]


def test_nested_signers_sign_once_with_both_labels(serve):
    assert shape(serve("a", "b").act(blocks=TWO_BLOCKS)) == ["block a b", "block a b web", "rest a b web"]
    assert shape(serve("a", "b").sealed("tools/list", {})) == ["result a b"]
    assert serve("a", "b").shout("a", {"labelseal/inputs": [HELD.hex()]}).claims.sanitized


def test_an_inner_signer_that_was_told_nothing_is_top(serve):
    assert shape(serve(None, "").act()) == ["result TOP"]


def test_a_proxy_joins_the_labels_of_the_signer_behind_it(serve, shared_fleet):
    def relayed(nonce):
        kinds = ["application/vnd.labelseal.mcp-block+json", "application/vnd.labelseal.mcp-rest+json"]
        parts = [Part(b"{}", Label(taints), kind) for taints, kind in zip([[], ["mail"]], kinds, strict=True)]
        sealed = Sealer(shared_fleet.key).seal("up/read", *parts, nonce=nonce, sources=[source])
        return serve("").act(add=[["a"]], result={"_meta": {"labelseal/envelope": base64.b64encode(sealed).decode()}})

    source = Source(serve("").act().key_id, "far/away")
    assert shape(relayed(NONCE)) == ["block a", "rest a mail"]
    assert relayed(NONCE).claims.sources == [source]
    assert shape(relayed(bytes(16))) == ["result TOP"]


def test_errors_and_prompts_are_signed(serve):
    error = serve("").sealed("prompts/get", {"name": "missing"})
    assert shape(error) == ["error"] and error.claims.status == json.loads(error.parts[0].content)["code"]
    for _ in range(2):  # The handler returns the same block each time.
        assert shape(serve("").sealed("prompts/get", {"name": "greet"})) == ["result web"]


def test_the_request_digest_is_canonical(serve):
    arguments = {"plan": {}, "\uff21": 1e21, "\U0001f600": [10.0, 1e-7, "\x7f\n", None], "10": 1, "9": 2}
    canonical = '{"10":1,"9":2,"plan":{},"\U0001f600":[10,1e-7,"\x7f\\n",null],"\uff21":1e+21}'
    params = {"name": "act", "arguments": arguments, "a": None, "b": "", "c": {}, "d": 0, "e": []}
    serve("").sealed("tools/call", params, canonical=f'{{"arguments":{canonical},"d":0,"e":[],"name":"act"}}')


def test_the_request_digest_has_a_uri_as_it_was_sent(serve):
    serve("").sealed("resources/read", {"uri": "HTTPS://example.com/a b/../c"})


@pytest.mark.parametrize("serve", ["typescript 1", "typescript 2"], indirect=True)
def test_half_an_emoji_is_signed_as_a_replacement_character(serve):
    params = {"name": "act", "arguments": {"plan": {"blocks": [["\\ud83d \U0001f680 \ud83d"]]}}, "_meta": ASKING}
    result = serve("").open(serve("").request("tools/call", params), "notes/act")
    assert json.loads(result.parts[0].content)["content"][0]["text"] == "\\ud83d \U0001f680 \ufffd"


def test_calls_in_flight_keep_their_own_labels(serve):
    caller = serve("")
    for number in range(8):
        arguments = {"plan": {"add": [[f"t{number}"]], "wait": (8 - number) / 100}}
        params = {"name": "act", "arguments": arguments, "_meta": ASKING}
        caller.send({"id": f"t{number}", "method": "tools/call", "params": params})
    for reply in [caller.receive() for _ in range(8)]:
        assert caller.open(reply, "notes/act").label == Label([reply["id"]])


def test_a_stub_has_its_mark_and_none_of_the_result(serve):
    params = {"name": "act", "arguments": {"plan": {"blocks": TWO_BLOCKS}}, "_meta": ASKING}
    stub = serve("").request("tools/call", params)["result"]
    assert (stub["content"], list(stub["structuredContent"])) == ([], ["labelseal/stub"])


def test_a_caller_with_no_nonce_gets_the_plain_result(serve):
    arguments = {"plan": {"add": [["a"]], "blocks": TWO_BLOCKS}}
    note, clipping = serve("").request("tools/call", {"name": "act", "arguments": arguments})["result"]["content"]
    assert note["text"] == "note" and Label.from_json(clipping["_meta"]["labelseal/label"]) == Label(["web"])


@pytest.mark.parametrize(
    ("name", "meta"),
    [
        ("act", {"labelseal/nonce": "00"}),
        ("act", {"labelseal/nonce": None}),
        ("resources:read", {}),
        ("shout", {"labelseal/inputs": []}),
        ("shout", {"labelseal/inputs": ["00"]}),
    ],
)
def test_a_faulty_request_is_refused_unsigned(serve, name, meta):
    error = serve("").request("tools/call", {"name": name, "arguments": {"text": "a"}, "_meta": ASKING | meta})["error"]
    assert error["code"] == -32602 and "data" not in error


def test_only_a_sanitizers_success_has_its_declaration(serve, declaration):
    caller, inputs = serve(""), {"labelseal/inputs": [HELD.hex().upper()]}
    assert caller.shout("a", inputs).claims.sanitized == (Path(declaration).read_bytes(), [HELD])
    assert caller.shout("fail", inputs).claims.sanitized is None
    assert caller.shout("a", {}).claims.sanitized is None
    assert caller.sealed("tools/call", {"name": "act", "arguments": {"plan": {}}}, inputs).claims.sanitized is None
