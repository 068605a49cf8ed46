"""How the Python package fetches and reads a trust file, and what it remembers of a hand-off."""

import http.server
import json
import threading
import time
from contextlib import suppress

import pytest

from labelseal import InvalidError, Label, Part, Sealer, Trust, TrustWatcher, Verifier
from rig import vectors

CLEAN = Part(b"hello", Label.BOTTOM)


@pytest.fixture
def host(shared_fleet):
    """A trust file's host. /N redirects N times, and /drip never ends its headers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.headers)
            server.awake.wait()
            name = self.path[1:]
            if name == "drip":
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
                    for _ in range(400):
                        self.wfile.write(b"a")
                        time.sleep(0.05)
                return
            status = 203 if name == "copy" else 302 if int(name) else 304 if self.headers["If-None-Match"] else 200
            self.send_response(status)
            self.send_header(*("Location", f"/{int(name) - 1}") if status == 302 else ("ETag", '"a"'))
            self.end_headers()
            if status < 300:
                self.wfile.write(server.file)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.file, server.requests, server.awake = shared_fleet.file.read_bytes(), [], threading.Event()
        server.awake.set()
        server.watch = lambda name, login="", **options: TrustWatcher(
            f"http://{login}127.0.0.1:{server.server_port}/{name}", shared_fleet.pin, state=None, **options
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.awake.set()
        server.shutdown()


def test_a_url_may_have_a_login_and_five_redirects_and_an_etag_is_used(host):
    host.watch("5", "ann:p%40ss@").refresh()
    assert {request["Authorization"] for request in host.requests} == {"Basic YW5uOnBAc3M="}
    assert host.requests[-1]["If-None-Match"] == '"a"'


@pytest.mark.parametrize(("name", "fault"), [("6", "more than 5 redirects"), ("copy", "status 203")])
def test_other_answers_are_refused(host, name, fault):
    with pytest.raises(OSError, match=fault):
        host.watch(name)


def test_the_timeout_bounds_slow_headers(host):
    with pytest.raises(TimeoutError):
        host.watch("drip", timeout=0.5)
    # The server, which goes on for 20 seconds, has not finished.
    assert any("process_request" in thread.name for thread in threading.enumerate())


def test_a_stalled_host_does_not_block_verify_and_its_late_answer_counts(host, shared_fleet):
    sealed = Sealer(shared_fleet.enroll("late", "--role adapter --tool * --clean")).seal("a", CLEAN)
    watcher = host.watch("0", interval=0.001)
    host.awake.clear()
    time.sleep(0.01)
    known = Sealer(shared_fleet.key).seal("a", CLEAN)
    assert [Verifier(watcher).verify(data, "a", unbound=True).reason for data in (known, sealed)] == [
        None,
        "unknown-key",
    ]
    assert watcher.error is None and len(host.requests) == 2
    host.file = shared_fleet.file.read_bytes()
    del host.requests[-1]["If-None-Match"]
    host.awake.set()
    watcher.refresh()
    assert Verifier(watcher).verify(sealed, "a", unbound=True).label == Label.BOTTOM


def test_a_huge_file_of_empty_roots_is_refused_unparsed():
    with pytest.raises(InvalidError, match="too many roots"):
        Trust(b'{"roots":[' + b"{}," * 2**22 + b"{}]}", "00" * 32)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_trust_file_may_have_a_byte_order_mark(shared_fleet, encoding):
    assert Trust(f"\ufeff{shared_fleet.file.read_text()}".encode(encoding), shared_fleet.pin).expires > time.time()


def test_a_bundle_may_be_signed_by_its_digest():
    file = vectors("bundle-digest.json")
    for vector in file["files"]:
        is_valid = False
        with suppress(InvalidError):
            is_valid = bool(Trust(json.dumps(vector["trust"]), vector.get("pin") or file["pin"]))
        assert is_valid == vector["valid"], vector["name"]


def test_a_hand_off_request_verifies_once_in_a_process(shared_fleet):
    trust, now = Trust(shared_fleet.file.read_bytes(), shared_fleet.pin), int(time.time())
    first, second = (Sealer(shared_fleet.key, clock=lambda: now).seal("a", CLEAN, receiver="b") for _ in range(2))

    def reason(data, later=0, receiver="b", **options):
        verifier = Verifier(trust, clock=lambda: now + later, **options)
        return verifier.verify(data, "a", unbound=True, receiver=receiver).reason

    assert [reason(first, receiver="c"), reason(first), reason(first)] == ["wrong-call", None, "replayed"]
    assert [reason(second, 360), reason(first, 360), reason(first, 361)] == [None, "replayed", "expired"]
    assert reason(first, first_use=lambda *_: True) is None
