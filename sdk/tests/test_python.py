"""What only the Python package has: slips in its use, following a key file, and the trust watcher."""

import asyncio
import base64
import http.server
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp.server import MCPServer

from labelseal import InvalidError, Label, Part, Sealer, TrustWatcher, Verifier, add_label
from labelseal import _mcpwire as wire
from labelseal._statement import Statement
from labelseal.mcp import sign

CLEAN = Part(b"hello", Label.BOTTOM)


@pytest.mark.parametrize("arguments", [("web",), (None,), ([], None), ([], "alice"), ({"taints": ["web"]},), ([1],)])
def test_a_slip_does_not_make_a_label(arguments):
    with pytest.raises(InvalidError):
        Label(*arguments)


def test_label_text_with_a_repeated_name_or_past_the_limit_is_refused():
    assert Label.parse(b' [" Web"]\r\n') == Label(["web"])
    with pytest.raises(InvalidError):
        Label.parse('{"taints":["web"],"taints":[],"readers":"*"}')
    with pytest.raises(InvalidError):
        Label.parse("[]" + " " * 2**19)


def test_what_is_missing_is_top(shared_fleet):
    sealer, verifier = Sealer(shared_fleet.key), shared_fleet.verifier()
    for part in (Part(b""), Part(b"", None)):
        assert verifier.verify(sealer.seal("a", part), "a", unbound=True).reason == "declared-top"
    sealed = sealer.seal("a", CLEAN)
    assert verifier.verify(sealed, "a", unbound=True).label == Label.BOTTOM
    assert verifier.verify(sealed, "a").reason == verifier.verify(sealed, "a", unbound="no").reason == "wrong-call"
    assert verifier.verify(sealed, "a", unbound=True, inputs=[(bytes(32), None)]).reason == "missing-input"
    assert verifier.verify(None, "a", unbound=True).reason == "absent"
    assert Verifier(None).verify(sealed, "a", unbound=True).reason == "stale-trust"
    with pytest.raises(TypeError):
        bool(verifier.verify(b"", "a"))


@pytest.mark.parametrize(
    ("parts", "claims"),
    [
        ([], {}),
        ([CLEAN] * 1025, {}),
        ([Part("text", Label.BOTTOM)], {}),
        ([Part(b"", [])], {}),
        ([Part(bytes(2**26), Label.BOTTOM)], {}),
        ([CLEAN], {"nonce": b""}),
        ([CLEAN], {"status": True}),
        ([CLEAN], {"notes": {"a": "\ud83d"}}),
        ([CLEAN], {"notes": {"a": "a" * 2**18}}),
    ],
)
def test_seal_refuses(shared_fleet, parts, claims):
    with pytest.raises(InvalidError):
        Sealer(shared_fleet.key).seal("a", *parts, **claims)


def test_a_key_file_is_followed_and_a_damaged_one_soon_signs_nothing(fleet):
    sealer, second = Sealer(fleet.key), fleet.enroll("second", "--role adapter --tool * --clean")
    Path(second).replace(fleet.key)
    assert fleet.verifier().verify(sealer.seal("a", CLEAN), "a", unbound=True).signer == "second"
    Path(fleet.key).write_text("{")
    os.utime(fleet.key, (0, 0))
    with pytest.raises(InvalidError):
        sealer.seal("a", CLEAN)


def test_a_settled_key_file_is_read_again_only_when_it_changes(fleet, monkeypatch):
    second, opened, real_open = fleet.enroll("second", "--role adapter --tool * --clean"), [], Path.open
    before, later = Path(fleet.key).stat(), time.time() + 10
    monkeypatch.setattr(time, "time", lambda: later)
    sealer = Sealer(fleet.key, clock=lambda: later - 10)
    with monkeypatch.context() as counting:
        counting.setattr(Path, "open", lambda *given: opened.append(given) or real_open(*given))
        counting.setattr(os, "open", lambda *given: pytest.fail("the file was read"))
        sealer.seal("a", CLEAN)
    assert not opened
    # As `cp -p` would: the same file, size and time of modification.
    while Path(fleet.key).stat().st_ctime_ns == before.st_ctime_ns:
        Path(fleet.key).write_bytes(Path(second).read_bytes())
        os.utime(fleet.key, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fleet.verifier().verify(sealer.seal("a", CLEAN), "a", unbound=True).signer == "second"


def test_a_relayed_result_that_is_too_large_keeps_its_label(shared_fleet):
    sealer, call = Sealer(shared_fleet.key), wire.Call("tools/call", "a/b", bytes(16), b"d" * 32)
    inner = sealer.seal("up/read", Part(bytes(13_000_000), Label(["mail"])), nonce=call.nonce)
    reply = wire.Reply({"_meta": {"labelseal/envelope": base64.b64encode(inner).decode()}})
    stub = call.seal(sealer, reply, Statement(Label.BOTTOM, call.nonce))
    sealed = base64.b64decode(stub.body["data"]["labelseal/envelope"])
    assert shared_fleet.verifier().verify(sealed, "a/b", nonce=call.nonce).label == Label(["mail"])


def test_add_label_raises_where_its_label_would_be_lost():
    with pytest.raises(RuntimeError):
        add_label(Label.TOP)
    with Statement(Label.BOTTOM, bytes(16)).open() as statement, ThreadPoolExecutor() as pool:
        with pytest.raises(RuntimeError):
            pool.submit(add_label, Label.TOP).result()
        asyncio.run(asyncio.to_thread(add_label, Label(["web"])))
    assert statement.read() == Label(["web"])


def test_a_slip_in_the_options_stops_the_servers_start(fleet):
    other = fleet.declare("other/shout", "a")
    for slip in ({"name": "a__b"}, {"label": ["web"]}, {"sanitizers": [other]}, {"sanitizers": [fleet.key]}):
        with pytest.raises(InvalidError):
            sign(MCPServer("notes"), **({"name": "notes", "sealer": fleet.key} | slip))


class TestWatcher:
    @pytest.fixture(autouse=True)
    def history(self, fleet, monkeypatch):
        self.fleet, self.empty = fleet, fleet.file.read_bytes()
        self.sealed = Sealer(fleet.enroll("web", "--role adapter --tool * --clean")).seal("a", CLEAN)
        self.enrolled = fleet.file.read_bytes()
        fleet.run("revoke --dir fleet --reason test --key web")
        self.revoked, self.now = fleet.file.read_bytes(), int(time.time())
        monkeypatch.setattr(time, "time", lambda: self.now)

    def watch(self, file, state=None):
        self.fleet.file.write_bytes(file)
        return TrustWatcher(self.fleet.file, self.fleet.pin, state=state)

    def reason(self, watcher):
        return Verifier(watcher).verify(self.sealed, "a", unbound=True).reason

    def test_a_revocation_arrives_within_the_interval_and_no_older_or_broken_file_undoes_it(self):
        watcher = self.watch(self.enrolled)
        self.fleet.file.write_bytes(self.revoked)
        assert self.reason(watcher) is None
        self.now += 60
        assert self.reason(watcher) == "revoked"
        for file in (self.enrolled, b"{"):
            self.fleet.file.write_bytes(file)
            with pytest.raises(InvalidError):
                watcher.refresh()
            assert self.reason(watcher) == "revoked"

    def test_an_unknown_key_causes_a_fetch_after_the_cooldown(self):
        watcher = self.watch(self.empty)
        self.fleet.file.write_bytes(self.enrolled)
        assert self.reason(watcher) == "unknown-key"
        self.now += 3
        assert self.reason(watcher) is None

    def test_the_state_folder_keeps_a_revocation_and_nobody_is_trusted_while_it_is_damaged(self, tmp_path):
        self.watch(self.revoked, tmp_path / "kept")
        watcher = self.watch(self.enrolled, tmp_path / "kept")
        assert self.reason(watcher) == "revoked"
        (tmp_path / "kept/python-trust.db").write_text("not a database" * 100)
        self.now += 60
        assert self.reason(watcher) == "stale-trust"

    def test_a_file_is_fetched_over_http_from_loopback_through_a_redirect(self):
        file = self.enrolled

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response({"/old": 302, "/new": 200}.get(self.path, 404))
                self.send_header("Location", "/new")
                self.end_headers()
                self.wfile.write(file)

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            origin, pin = f"127.0.0.1:{server.server_port}", self.fleet.pin
            assert self.reason(TrustWatcher(f"http://{origin}/old", pin, state=None)) is None
            with pytest.raises(OSError):
                TrustWatcher(f"http://{origin}/gone", pin, state=None)
            with pytest.raises(InvalidError):
                TrustWatcher(f"ftp://{origin}/new", pin, state=None)
            server.shutdown()
