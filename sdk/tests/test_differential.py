"""Go, Python and TypeScript must give one verdict. Set LABELSEAL_SEED and LABELSEAL_CASES for a longer search."""

import base64
import contextlib
import json
import os
import subprocess
from typing import get_args

import cbor2

from generate import CLEAN, NOW, POD, TEXTS, TOOLS, Generator
from labelseal import InvalidError, Label, Part, Reason, Sealer, Source, Trust, Verifier, digest, parse_key
from rig import NODE_PROGRAMS

SEED, CASES = int(os.environ.get("LABELSEAL_SEED", 1)), int(os.environ.get("LABELSEAL_CASES", 6000))
NODE = ["node", NODE_PROGRAMS / "verifier.js"]


def ask(command, cases):
    lines = "".join(json.dumps(case, default=lambda data: base64.b64encode(data).decode()) + "\n" for case in cases)
    printed = subprocess.run(command, input=lines.encode(), stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def ask_python(cases):
    for case in cases:
        if "trust" in case:
            trust = None
            with contextlib.suppress(InvalidError):
                trust = Trust(case["trust"], case["pin"])
        result = Verifier(trust, clock=lambda: NOW).verify(
            case["envelope"],
            case["tool"],
            request_digest=case.get("request"),
            inputs=[(given["digest"], Label.from_json(given["label"])) for given in case.get("inputs", [])],
            **{name: case[name] for name in ("nonce", "unbound", "receiver") if name in case},
        )
        parts = [[repr(part.label), part.content_type, digest(part.content).hex()] for part in result.parts]
        reason = result.reason or ""
        yield {"verified": result.verified, "label": result.label.to_json(), "reason": reason, "parts": parts}


def agreed_verdicts(programs, cases):
    verdicts = list(zip(ask([programs / "verifier"], cases), ask_python(cases), ask(NODE, cases), strict=True))
    differences = []
    for case, three in zip(cases, verdicts, strict=True):
        for verdict in three:
            verdict["parts"] = [[json.loads(label), *rest] for label, *rest in verdict["parts"]]
            if verdict["reason"] == "unsupported" and may_be_unsupported_or_malformed(case["envelope"]):
                verdict["reason"] = "malformed"
        if not three[0] == three[1] == three[2]:
            differences.append(([verdict["reason"] for verdict in three], case))
    assert not differences, f"{len(differences)} differ. Go, Python and TypeScript say {differences[0]}"
    return [three[0] for three in verdicts]


def may_be_unsupported_or_malformed(envelope):
    """The format allows either reason for a header that is itself outside the one encoding."""
    try:
        header = cbor2.loads(cbor2.loads(envelope[13:])[2:])
        fields = dict(cbor2.loads(header))
    except (cbor2.CBORError, TypeError, ValueError):
        return False
    is_plain = all(type(key) in (int, str) for key in fields) and all(map(is_in_the_format, fields.items()))
    return not is_plain or not header.startswith(cbor2.dumps(fields, canonical=True))


def is_in_the_format(value):
    if isinstance(value, list | tuple | dict):
        return all(map(is_in_the_format, value.items() if isinstance(value, dict) else value))
    return isinstance(value, str | bytes) or (isinstance(value, int) and -(2**63) <= value < 2**63)


def test_envelopes(programs):
    generator = Generator(SEED)
    cases = [generator.envelope() for _ in range(CASES)]
    cases[0] |= generator.trust()
    reasons = [verdict["reason"] for verdict in agreed_verdicts(programs, cases)]
    assert set(reasons) >= set(get_args(Reason)) - {"stale-trust", "too-large", "replayed"}
    assert reasons.count("") > CASES / 20
    delegated = {reason for reason, case in zip(reasons, cases, strict=True) if b"delegation+cwt" in case["envelope"]}
    assert delegated >= {"", "malformed", "bad-signature", "revoked", "not-permitted", "not-yet-valid", "expired"}


def test_trust_files(programs):
    generator = Generator(SEED)
    sealed = Sealer(CLEAN.private, clock=lambda: NOW).seal("a", Part(b"", Label.BOTTOM))
    places = ["bundle"] * 6 + ["root", "root", "file", "root header", "bundle header"]
    call = {"now": NOW, "tool": "a", "unbound": True, "envelope": sealed}
    cases = [call | generator.trust(generator.choice(places)) for _ in range(CASES // 4)]
    assert {verdict["reason"] for verdict in agreed_verdicts(programs, cases)} >= {"", "stale-trust", "unknown-key"}


def test_all_three_verify_what_python_and_typescript_seal(programs):
    generator, orders = Generator(SEED), []
    for _ in range(200):
        labels = [{"taints": generator.some(["b", "aa"], 2), "readers": generator.some(TEXTS[6:], 5)} for _ in range(3)]
        order = {"key": CLEAN.file, "now": NOW, "tool": generator.choice(TOOLS), "nonce": generator.randbytes(24)}
        order["parts"] = [(generator.content(), label, generator.choice(TEXTS)) for label in labels]
        order["sources"] = [(CLEAN.id, generator.choice(TOOLS), text) for text in generator.choices(TEXTS, k=5)]
        if generator.sometimes(0.5):
            terms = {4: NOW + 1, 5: NOW, -65559: ["*"], -65560: [[], True]}
            order |= {"key": POD.file, "delegation": generator.delegation(CLEAN, POD, terms=terms)}
        orders.append(order | {"receiver": "b", "notes": [(name, "note") for name in generator.sample(TEXTS, 4)]})
    cases = []
    for order, by_node in zip(orders, ask(NODE, orders), strict=True):
        parts = [Part(content, Label.from_json(label), kind) for content, label, kind in order["parts"]]
        call = {name: order[name] for name in ("nonce", "receiver")}
        sources = [Source(*source) for source in order["sources"]]
        sealer = Sealer(parse_key(order["key"]), delegation=order.get("delegation"), clock=lambda: NOW)
        by_python = sealer.seal(order["tool"], *parts, notes=dict(order["notes"]), sources=sources, **call)
        call |= {"now": NOW, "tool": order["tool"]}
        cases += [call | {"envelope": by_python}, call | {"envelope": base64.b64decode(by_node)}]
    cases[0] |= generator.trust()
    verdicts = agreed_verdicts(programs, cases)
    assert verdicts[::2] == verdicts[1::2]
    assert [[part[0] for part in v["parts"]] for v in verdicts[::2]] == [[p[1] for p in o["parts"]] for o in orders]
