import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from agents import SQLiteSession
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

import labelseal
import test_langchain as chain
import test_openai_agents as sdk
from guarded import functions
from labelseal import GuardError, User, langchain, openai_agents
from labelseal.langchain import for_user

pytestmark = pytest.mark.usefixtures("guarded_fleet")


@pytest.fixture(scope="module")
def signed_in(guarded_fleet):
    """The URL of a `serve` that takes only JWTs, and a function that mints one."""
    key = Ed25519PrivateKey.generate()

    class Issuer(BaseHTTPRequestHandler):
        def do_GET(self):
            public = jwt.algorithms.OKPAlgorithm.to_jwk(key.public_key(), as_dict=True)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"issuer": address, "jwks_uri": address, "keys": [public]}).encode())

    def mint(name, life=3600):
        return jwt.encode({"iss": address, "aud": "guard", "sub": name, "exp": int(time.time()) + life}, key, "EdDSA")

    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        address = f"http://127.0.0.1:{issuer.server_port}"
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        command = f"envelope-tool serve --policy policy.yaml --listen 0 --oidc-issuer {address} --oidc-audience guard"
        with subprocess.Popen(command.split(), env=guarded_fleet.env, stderr=subprocess.PIPE, text=True) as server:
            try:
                yield server.stderr.readline().split()[-1], mint
            finally:
                server.terminate()
                issuer.shutdown()


def test_a_conversation_keeps_its_user(ran):
    with labelseal.Guard("policy.yaml") as guard:
        tools = functions(ran).values()
        copy = guard.start("hers", user=User("alice", ["gold"])).fork("her copy")
        for other in "bob", None:
            with pytest.raises(GuardError, match="user"):
                guard.resume(copy.name, user=other).turn(tools, [("shell", {})])
        guard.resume("hers", user="alice").turn(tools, [("shell", {})])
        assert ran == ["shell"]
        with pytest.raises(ValueError, match="URL"):
            guard.start(user=User("alice", token="secret"))
    assert "secret" not in repr(User("alice", token="secret"))


def test_langchain_runs_and_their_subagents_have_the_user(ran):
    @tool
    def helper(text: str) -> str:
        """Runs a subagent."""
        return str(chain.reason(chain.agent_with(guard, ran).invoke(chain.said("shell inner"))))

    with langchain.Guard("policy.yaml") as guard:
        agent = chain.agent_with(guard, ran, tools=[helper], checkpointer=InMemorySaver())
        assert chain.reason(agent.invoke(chain.said("helper; shell"), for_user("alice", "t"))) is None
        for config in for_user("bob", "t"), chain.thread("t"), for_user(None, "new"):
            with pytest.raises(GuardError, match="user"):
                agent.invoke(chain.said("shell"), config)
        with pytest.raises(GuardError, match="user"):
            guard.start("t", user="bob")
    assert ran == ["shell inner", "shell"]


def test_one_guard_serves_many_signed_in_users(signed_in, ran):
    url, mint = signed_in
    guard = langchain.Guard(url, token=mint("app"))

    def converse(number):
        agent, name = chain.agent_with(guard, ran, checkpointer=InMemorySaver()), f"user{number}"
        config = for_user(User(name, token=lambda: mint(name)), "the same id")
        state = agent.invoke(chain.said("fetch+mail; shell" if number % 2 else "shell+shell"), config)
        with pytest.raises(GuardError, match="history"):
            agent.invoke(chain.said("shell"), for_user(User("bob", token=mint("bob")), "the same id"))
        return chain.reason(state)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(converse, range(8))) == [None, "tainted"] * 4
    for token, why in (mint("bob"), "subject"), (mint("alice", -1), "expired"), (None, "subject"):
        with pytest.raises(GuardError, match=why):
            guard.start(user=User("alice", token=token))


def test_a_guard_needs_no_token_of_its_own(signed_in, ran, monkeypatch):
    url, mint = signed_in
    monkeypatch.delenv("LABELSEAL_TOKEN", raising=False)
    alice = User("alice", token=mint("alice"))
    offered = labelseal.Guard(url, token=mint("app")).definitions([])
    assert offered and labelseal.Guard(url).definitions([], user=alice) == offered
    with pytest.raises(GuardError, match="token="):
        labelseal.Guard(url).start(user="alice")

    agent = chain.agent_with(langchain.Guard(url), ran)
    state = agent.invoke(chain.said('labelseal__read {"id": "v1"}; shell'), for_user(alice))
    assert "holds no such result" in state["messages"][2].text
    assert sdk.reason(sdk.run(openai_agents.Guard(url), sdk.agent_for("shell", ran), user=alice)) is None
    assert ran == ["shell", "shell"]


def test_openai_agents_runs_have_the_user(ran):
    with openai_agents.Guard("policy.yaml") as guard:
        session = SQLiteSession("alice's")
        helper = sdk.agent_for("shell inner", ran, name="inner").as_tool("helper", "Helps.")
        agent = sdk.agent_for('helper {"input": "Go."}', ran, helper)
        assert sdk.reason(sdk.run(guard, agent, session=session, user="alice")) is None
        with pytest.raises(GuardError, match="user"):
            sdk.run(guard, sdk.agent_for("shell", ran), session=session, user="bob")
        (asked,) = sdk.run(guard, sdk.agent_for("fetch; pay", ran), user="alice").interruptions
        assert guard.question(asked, user="alice").tool == "pay"
        assert guard.question(asked, user="bob") is None
    assert ran == ["shell inner", "fetch"]
