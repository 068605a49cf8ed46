"""Key files, delegations and remote keys in the Python package."""

import sys
import threading
import time
import traceback
from pathlib import Path

import pytest

from labelseal import InvalidError, Label, Part, RemoteKey, Sealer, Trust, Verifier, parse_key
from labelseal._json import base64url
from labelseal._keyfile import parse_public_key
from labelseal._keys import key_id
from labelseal._relay import unwrap
from rig import vectors

KEY_FILES = vectors("keyfiles.json")
CLEAN = Part(b"hello", Label.BOTTOM)


@pytest.mark.parametrize("vector", KEY_FILES["files"], ids=lambda vector: vector["name"])
def test_a_key_file_is_read_or_explained(vector):
    for kind, read in (("private", lambda file: parse_key(file).public_key()), ("public", parse_public_key)):
        try:
            found = {"kid": base64url(key_id(read(bytes.fromhex(vector["file"]))))}
        except InvalidError as error:
            found = {"error": str(error)}
        assert found == vector[kind]


@pytest.mark.parametrize("vector", KEY_FILES["paths"])
def test_a_key_in_place_of_its_path_is_not_shown(vector):
    path = bytes.fromhex(vector["path"]).decode()
    with pytest.raises((InvalidError, OSError)) as refusal:
        Sealer(path)
    shown = "".join(traceback.format_exception(refusal.value)) + str(refusal.value.__context__)
    assert (path[-40:].strip() in shown) == vector["shown"]


def test_a_given_delegation_is_carried_followed_and_not_overstepped(fleet):
    fleet.run("keygen --out pod.jwk")
    fleet.run("delegate --key any.jwk --to pod.pub.jwk --ttl 1h --tool web/* --taint pod --out pod.grant")
    pod, grant, skip = fleet.folder / "pod.jwk", fleet.folder / "pod.grant", 0
    sealer = Sealer(pod, delegation=grant, clock=lambda: time.time() + skip)
    sealed = sealer.seal("web/a", CLEAN, nonce=bytes(16))
    result = fleet.verifier().verify(sealed, "web/a", nonce=bytes(16))
    assert (result.label, result.signer) == (Label(["pod"]), "any")
    assert result.key_id == key_id(parse_key(Path(fleet.key).read_bytes()).public_key())
    assert unwrap(sealed, bytes(16), Label.BOTTOM)[0][0].label == Label(["pod"])
    with pytest.raises(InvalidError, match="does not cover"):
        sealer.seal("mail/a", CLEAN)
    with pytest.raises(InvalidError, match="another key"):
        Sealer(fleet.key, delegation=grant.read_bytes())
    skip = 3600
    with pytest.raises(InvalidError, match="expired"):
        sealer.seal("web/a", CLEAN)
    fleet.run("delegate --key any.jwk --to pod.pub.jwk --ttl 2h --out next.grant")
    (fleet.folder / "next.grant").replace(grant)
    sealer.seal("mail/a", CLEAN)


class TestRemoteKey:
    @pytest.fixture(autouse=True)
    def service(self, shared_fleet):
        self.fleet, self.now, self.asked = shared_fleet, int(time.time()), 0
        self.public = (shared_fleet.folder / "any.pub.jwk").read_bytes()
        self.answer = self.good = parse_key(Path(shared_fleet.key).read_bytes()).sign
        self.sealer = Sealer(RemoteKey(self.public, self.sign), clock=lambda: self.now)

    def sign(self, message):
        self.asked += 1
        return self.answer(message)

    def delegation_after(self, seconds, *, settle=True):
        self.now += seconds
        sealed = self.sealer.seal("a", CLEAN)
        if settle and (attempt := self.sealer._current.__self__._attempt).is_alive():
            attempt.join()
        verifier = Verifier(Trust(self.fleet.file.read_bytes(), self.fleet.pin), clock=lambda: self.now)
        result = verifier.verify(sealed, "a", unbound=True)
        assert (result.label, result.signer) == (Label.BOTTOM, "any")
        return result.claims.delegation

    def test_it_is_asked_once_in_twenty_minutes(self):
        first = self.delegation_after(0)
        assert (self.delegation_after(1199), self.asked) == (first, 1)
        self.delegation_after(1)
        assert self.delegation_after(0) != first and self.asked == 2

    @pytest.mark.parametrize("fault", [lambda _: 1 / 0, lambda _: bytes(64), lambda _: None])
    def test_an_outage_or_a_wrong_signature_loses_no_seal_until_the_delegation_ends(self, fault):
        first, self.answer = self.delegation_after(0), fault
        assert {self.delegation_after(seconds) for seconds in (1200, 29, 1, 2669)} == {first}
        assert self.asked == 4
        with pytest.raises(InvalidError, match="did not renew"):
            self.delegation_after(1)
        self.answer = self.good
        assert self.delegation_after(0) != first

    def test_a_service_that_hangs_holds_up_neither_a_seal_nor_the_next_attempt(self):
        first, asked, released = self.delegation_after(0), threading.Event(), threading.Event()
        self.answer = lambda _: (asked.set(), released.wait())
        assert self.delegation_after(1200, settle=False) == first
        asked.wait()
        self.answer = self.good
        self.delegation_after(30)
        assert self.delegation_after(0) != first
        released.set()

    def test_an_idle_signer_renews(self, monkeypatch):
        monkeypatch.setattr("labelseal._remote._RETRY_SECONDS", 0.01)
        self.sealer, asked = Sealer(RemoteKey(self.public, self.sign), clock=lambda: self.now), threading.Event()
        self.answer = lambda message: (asked.set(), self.good(message))[1]
        self.now += 1200
        assert asked.wait(60)

    def test_a_program_signs_and_its_failure_is_explained(self, tmp_path):
        program = tmp_path / "key service"
        program.write_text(f"""#!{sys.executable}
import sys
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
key = Ed25519PrivateKey.from_private_bytes({self.good.__self__.private_bytes_raw()!r})
sys.stdout.buffer.write({self.public!r} if sys.argv[1] == "public" else key.sign(sys.stdin.buffer.read()))""")
        program.chmod(0o700)
        self.sealer = Sealer(f"exec:{program}", clock=lambda: self.now)
        assert self.delegation_after(0)
        program.write_text("#!/bin/sh\necho access denied >&2; exit 3")
        with pytest.raises(OSError, match="status 3, saying 'access denied'"):
            Sealer(f"exec:{program}")
