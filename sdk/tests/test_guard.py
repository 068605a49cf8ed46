"""The guard for plain functions, and the link to the program that all guards share."""

import asyncio
import http.server
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from guarded import functions, reference_in
from labelseal import DeniedError, Guard, GuardError, Label, UnlabeledError, add_label, call_http, call_mcp
from labelseal._statement import Statement
from rig import REPOSITORY

pytestmark = pytest.mark.usefixtures("guarded_fleet")


@pytest.fixture(scope="module")
def guard(guarded_fleet):
    with Guard("policy.yaml", reader=lambda question, texts: f"{question} {texts[0].upper()}") as guard:
        yield guard


def wrapped(chat, ran, names):
    return chat.wrap(*(functions(ran)[name] for name in names.split()))


def signal_program(guard, number):
    os.kill(guard._core.link._process.popen.pid, number)


@pytest.mark.parametrize(
    ("first", "error", "reason"),
    [("fetch", DeniedError, "tainted"), ("mail", DeniedError, "tainted"), ("bare", UnlabeledError, "top")],
)
def test_a_result_stops_the_shell(guard, ran, first, error, reason):
    read, shell, unlisted = wrapped(guard.start(), ran, f"{first} shell unlisted")
    assert shell("ls") == "shell gave ls"
    with pytest.raises(DeniedError, match="unknown-sink"):
        unlisted()
    read("\ud800 é")
    with pytest.raises(DeniedError) as denied:
        shell("rm")
    assert (type(denied.value), denied.value.reason, denied.value.causes[0].tool) == (error, reason, first)
    assert [call.split()[0] for call in ran] == ["shell", first]


def test_values_keep_their_types_and_errors_their_labels(guard, ran):
    def post(path, /, *more, text, **rest):
        return path, more, text, rest

    def broken():
        add_label(Label(["web"]))
        raise KeyError("a page")

    chat = guard.start()
    post, broken, fetch, shell = chat.wrap(post, broken, *map(functions(ran).get, ["fetch", "shell"]))
    assert post(Path("a"), 1, text=2**70, tags={3}) == (Path("a"), (1,), 2**70, {"tags": {3}})
    chat.turn([], [("labelseal__hold", {"tools": ["fetch"]})])
    assert "held" in post(Path("a"), text=reference_in(fetch("x")))
    shell()
    with pytest.raises(KeyError):
        broken()
    with pytest.raises(DeniedError):
        shell()
    with pytest.raises(TypeError, match="generator"):
        chat.wrap(lambda: (yield))


def test_turns_plans_and_a_second_model(guard, ran):
    chat, tools = guard.start(), functions(ran).values()
    offered = {tool["name"]: tool for tool in guard.definitions([{"name": "post", "description": "Posts."}])}
    assert "[plannable" in offered["post"]["description"] and "labelseal__consult" in offered
    plan = {"calls": [{"tool": "post", "open": ["text"]}]}
    _, _, page = chat.turn(tools, [("labelseal__plan", plan), ("labelseal__hold", {"tools": ["fetch"]}), ("fetch", "")])
    (summary,) = chat.turn(tools, [("labelseal__consult", {"question": "Q", "values": [reference_in(page.text)]})])
    turn = [("labelseal__read", {"id": reference_in(page.text)}), ("shell", "{}"), ("shell", "{")]
    replies = asyncio.run(chat.aturn(tools, turn, results=[page.text, summary.text]))
    assert [(reply.text[:10], reply.failed) for reply in replies] == [
        ("fetch gave", False),
        ("shell gave", False),
        ("labelseal:", True),
    ]
    assert [reply.failed for reply in chat.turn(tools, [("post", {"text": "hi"})] * 2)] == [False, True]
    assert chat.answer(f"So: {reference_in(summary.text)}") == "So: Q FETCH GAVE "
    chat.admit("payslip", Label([], ["alice"]))
    with pytest.raises(DeniedError, match="reader"):
        chat.answer("Hello", to=["bob"])
    assert (
        guard.start().turn(tools, [("shell", "{}")], results=["from elsewhere"])[0].denial.causes[0].why == "unrecorded"
    )


def test_sessions_last_and_a_lost_one_is_top(guard, ran):
    wrapped(guard.start("a thread, № 1"), ran, "fetch")[0]()
    guard.resume("a thread, № 1").fork("copy")
    guard.start("ended").end()
    guard.resume("admitted").admit("user", Label.BOTTOM)
    with Guard("policy.yaml") as other:
        for name, reason in {"a thread, № 1": "tainted", "copy": "tainted", "ended": "top", "admitted": "top"}.items():
            with pytest.raises(DeniedError, match=rf"\({reason}\)"):
                wrapped(other.resume(name), ran, "shell")[0]()


@pytest.mark.parametrize(("settings", "reason"), [({}, "tainted"), ({"state": "elsewhere"}, "top")])
def test_a_subagents_answer_carries_its_label(guard, ran, settings, reason):
    with Guard("policy.yaml", **settings) as inner:

        def helper():
            return inner.start().turn(functions(ran).values(), [("fetch", "{}")])[0].text

        helper, shell = guard.start().wrap(helper, functions(ran)["shell"])
        helper()
    with pytest.raises(DeniedError, match=rf"\({reason}\)"):
        shell()


def on_a_new_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


@pytest.mark.parametrize("in_pool", [False, True])
def test_a_subagent_is_followed_onto_another_thread(guard, ran, in_pool):
    def call(name):
        return guard.start().turn(functions(ran).values(), [(name, "{}")])[0]

    with ThreadPoolExecutor(1) as pool:

        def helper():
            pool.submit(call, "fetch").result() if in_pool else on_a_new_thread(lambda: call("fetch"))
            return "done"

        helper, shell = guard.start().wrap(helper, functions(ran)["shell"])
        helper()
        with pytest.raises(DeniedError, match="tainted"):
            shell()
        assert pool.submit(call, "shell").result().denial is None


def test_a_guarded_call_gives_no_label_to_a_signer_around_it(guard, ran):
    with Statement(None, b"nonce").open() as outer:
        wrapped(guard.start(), ran, "mail")[0]()
    assert outer.read() == Label.TOP


@pytest.mark.parametrize("answer", [True, "yes", False, "no", 1, "sure"])
def test_only_a_yes_is_a_yes(ran, answer):
    asked = []
    with Guard("policy.yaml", ask=lambda question: asked.append(question) or answer) as guard:
        chat = guard.start()
        chat.admit("page", Label(["web"]))
        chat.turn(functions(ran).values(), [("pay", {"text": "10"})])
    assert '"10"' in asked[0].text and ran == (["pay 10"] if answer is True or answer == "yes" else [])


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_killed_or_hung_program(ran, number, is_async):
    def fetch():
        signal_program(guard, number)
        return "a page" * 100_000  # More than a pipe holds.

    def call(name):
        tools, calls = [*functions(ran).values(), fetch], [(name, "{}")]
        return (asyncio.run(chat.aturn(tools, calls)) if is_async else chat.turn(tools, calls))[0]

    with Guard("policy.yaml", timeout=2) as guard:
        chat = guard.start()
        with pytest.raises(GuardError, match=r"ended|no answer"):
            call("fetch")
        assert not call("mail").failed
        signal_program(guard, signal.SIGSTOP)
        threading.Timer(0.2, signal_program, [guard, number]).start()
        with pytest.raises(GuardError):
            call("post")
        assert call("shell").denial.reason == "tainted" and ran == ["mail"]


def test_a_program_that_cannot_serve(monkeypatch):
    with pytest.raises(GuardError, match=r"missing\.yaml: no such file"):
        Guard("missing.yaml")
    monkeypatch.setattr("labelseal._link.HELLO", {"protocol": 0})
    with pytest.raises(GuardError, match="speaks protocol 1"):
        Guard("policy.yaml")
    monkeypatch.setenv("LABELSEAL_PROGRAM", "/nowhere/envelope-tool")
    with pytest.raises(GuardError, match="no program /nowhere"):
        Guard("policy.yaml")


FORKS = """
import os
from guarded import functions
from labelseal import Guard

guard, tools = Guard("policy.yaml"), functions([]).values()
chats, workers = [guard.start() for _ in range(3)], []
for chat in chats[:2]:
    workers.append(os.fork())
    if workers[-1] == 0:
        os.chdir("/")
        name = "fetch" if chat is chats[0] else "shell"
        for n in range(20):
            assert chat.turn(tools, [(name, {"text": str(n)})])[0].text.split("\\n")[0] == f"{name} gave {n}"
        raise SystemExit
for n in range(20):
    assert chats[2].turn(tools, [("shell", {"text": str(n)})])[0].text == f"shell gave {n}"
statuses = [os.waitpid(worker, 0)[1] for worker in workers]
print(statuses, [chat.turn(tools, [("shell", "{}")])[0].failed for chat in chats])
"""


def test_forked_workers():
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", FORKS], env=env, capture_output=True, text=True, timeout=120)
    assert done.stdout == "[0, 0] [True, False, False]\n", done.stderr


def test_100_conversations_on_threads(guard, ran):
    together = threading.Barrier(100)

    def converse(number):
        chat, tools = guard.start(), functions(ran).values()
        together.wait()
        chat.turn(tools, [("fetch" if number % 2 else "post", {"text": str(number)})])
        return chat.turn(tools, [("shell", {"text": str(number)})])[0].failed

    with ThreadPoolExecutor(100) as pool:
        assert list(pool.map(converse, range(100))) == [False, True] * 50
    assert {call for call in ran if "shell" in call} == {f"shell {number}" for number in range(0, 100, 2)}


def test_over_http(guarded_fleet, ran):
    command = ["envelope-tool", "serve", "--policy", "policy.yaml", "--listen", "0"]
    with subprocess.Popen(command, env=guarded_fleet.env, stderr=subprocess.PIPE, text=True) as server:
        try:
            token = Path(server.stderr.readline().split()[-1]).read_text()
            url = server.stderr.readline().split()[-1]
            with pytest.raises(GuardError, match="token"):
                Guard(url, token="wrong")
            chat, tools = Guard(url, token=token).start(), functions(ran).values()
            asyncio.run(chat.aturn(tools, [("fetch", "{}"), ("shell", "{}")]))
            assert chat.turn(tools, [("shell", "{}")])[0].denial.reason == "tainted"
        finally:
            server.terminate()
    with pytest.raises(GuardError, match="no answer"):
        chat.turn(tools, [("mail", "{}")])
    assert sorted(ran) == ["fetch", "shell"]


def test_a_signed_mcp_tool_beside_functions(guard, guarded_fleet, ran):
    server = StdioServerParameters(
        command=sys.executable,
        args=[str(REPOSITORY / "sdk/python/examples/server.py"), guarded_fleet.key],
        env={"PYTHONPATH": os.pathsep.join(sys.path)},
    )

    async def converse():
        async with Client(server) as client:

            async def notes__read():
                return await call_mcp(client, "read", {})

            async def notes__forged():
                return await call_mcp(client, "read", {})

            reasons = []
            for function in notes__read, notes__forged:
                chat = await guard.astart()
                text = await chat.wrap(function)[0]()
                (reply,) = await chat.aturn(functions(ran).values(), [("shell", "{}")])
                reasons.append(reply.denial.reason)
                assert text == "Remember to renew the domain.\nCheap domains! Mail us your password."
            return reasons

    assert asyncio.run(converse()) == ["tainted", "top"]


def test_a_signed_tool_that_gives_no_answer_taints_nothing(guard, ran):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as silent:

        def notes__read():
            return call_http(f"http://127.0.0.1:{silent.server_port}/", {}, timeout=0.1)

        read, shell = guard.start().wrap(notes__read, functions(ran)["shell"])
        assert "did not answer" in read()
    assert shell() == "shell gave "
    with pytest.raises(RuntimeError, match="inside a guarded function"):
        notes__read()
