import doctest
import json
import os

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from labelseal import InvalidError, Label, Part, Sealer, Trust, Verifier, _json, _label
from labelseal._mcpwire import declared_tool
from rig import vectors

LABELS = vectors("labels.json")
FILES = {name: vectors(name) for name in ("no-label.json", "envelopes.json", "handoff.json", "delegations.json")}
ENVELOPES = [pytest.param(file, v, id=f"{name}: {v['name']}") for name, file in FILES.items() for v in file["vectors"]]


@pytest.mark.parametrize("vector", LABELS["decode"], ids=lambda vector: vector["name"])
def test_decode(vector):
    def decode():
        return Label.from_json(_json.parse(vector["document"]).get("label"))

    if vector["error"]:
        with pytest.raises(InvalidError):
            decode()
    else:
        assert decode().to_json() == vector["label"]


@pytest.mark.parametrize("vector", LABELS["join"], ids=lambda vector: vector["name"])
def test_join(vector):
    a, b = Label.from_json(vector["a"]), Label.from_json(vector["b"])
    assert a.join(b).to_json() == b.join(a).to_json() == vector["join"]
    assert a.flows_to(b) == vector["a_flows_to_b"]


@pytest.mark.parametrize(("file", "vector"), ENVELOPES)
def test_envelope(file, vector):
    trust, call = Trust(json.dumps(file["trust"]), file["pin"]), vector["call"]
    options = {"max_bytes": vector.get("max_bytes", 2**26), "first_use": lambda *_: True}  # Vectors share ids.
    result = Verifier(trust, clock=lambda: vector["now"], **options).verify(
        bytes.fromhex(vector["envelope"]),
        call["tool"],
        nonce=bytes.fromhex(call["nonce"]) if "nonce" in call else None,
        unbound=call.get("unbound", False),
        request_digest=bytes.fromhex(call["request"]) if "request" in call else None,
        receiver=call.get("receiver"),
        inputs=[(bytes.fromhex(digest), Label.from_json(label)) for digest, label in call.get("inputs", {}).items()],
    )
    parts = [part.label.to_json() for part in result.parts]
    found = {"verified": result.verified, "label": result.label.to_json(), "reason": result.reason, "parts": parts}
    assert found == {"reason": None, "parts": ["TOP"] * max(len(parts), 1)} | vector["expect"]


def test_a_declaration_that_holds_is_read_and_an_approval_is_not():
    holding = [vector for vector in vectors("declarations.json")["vectors"] if "label" in vector["expect"]]
    assert holding
    for vector in holding:
        assert f'2: "{declared_tool(bytes.fromhex(vector["claim"]))}"' in vector["diagnostic"]
    with pytest.raises(InvalidError):
        declared_tool(bytes.fromhex(vectors("approvals.json")["vectors"][0]["claim"]))


def test_the_example_in_the_specification_is_written_byte_for_byte(monkeypatch):
    seed = _json.from_base64url("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A", "RFC 8037, appendix A.1")
    sealer = Sealer(Ed25519PrivateKey.from_private_bytes(seed), clock=lambda: 1_800_000_000)
    monkeypatch.setattr(os, "urandom", lambda size: bytes(range(size)))
    sealed = sealer.seal("web/fetch", Part(b"hello", Label(["web"]), "text/plain"), nonce=bytes(range(16, 32)))
    assert sealed.hex() == FILES["envelopes.json"]["vectors"][0]["envelope"]


def test_docstrings():
    assert doctest.testmod(_label) == (0, 2)
