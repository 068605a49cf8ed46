"""Makes sound and damaged envelopes and trust files. Most damage is done before signing, so that it is reached."""

import base64
import copy
import hashlib
import json
import random

import cbor2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

NOW = 1_800_000_000
TOOLS = ["web/fetch", "web/fetch", "web/", "mail/read"]
READERS = ["alice", "bob", "aa", "b", "Zoe", "e\u0301", "\xe9", "\uff21", "\U0001f600", "\ufeffx", "\ufffd", "a b"]
TEXTS = ["", "text/plain", "1.4.2", "1", "\0\n", "\xe9" * 128, "\ufeff", "\uff21", "\U0001f600", "aa", "b"]
ODD_TEXTS = ["*", "TOP", "top", "Web", " web", "web\n", "\u212a", "\x85", "\x7f", "a" * 129, "a" * 257, "\xe9" * 161]
ODD_NUMBERS = [0, 1, -1, -7, -8, -19, 24, 2**53, -(2**53), 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 253_402_300_800]
ODD_JSON = [None, True, False, [], {}, [[]], 1.5, *TEXTS, *ODD_TEXTS, *ODD_NUMBERS]
ODD_CBOR = [*ODD_JSON, 1.0, -8.0, float(NOW), 2**64, cbor2.undefined, cbor2.CBORTag(1, NOW), cbor2.CBORTag(55799, 1)]
ODD_CBOR += [bytes(size) for size in (0, 15, 16, 31, 32, 33, 64, 65)]
CLAIM_KEYS = [1, 2, 3, 4, 10, 16, "a", True, *range(-65543, -65536), *range(-65560, -65554), 5]
MEMBERS = ["floor", "removes", "adds_readers", "tools", "time", "reason", "previous", "d", "Name", "other"]
ODD_IN_TRUST = [
    *ODD_JSON,
    *("adapter", "authority", "key", "claim", "revision", "web*", "*web", "web@1", "web@", "-web", ["web*"], ["A"]),
    *(["a b"], ["**"], ["a\n"], "2030-01-01T00:00:00.5+02:00", "2030-02-30T00:00:00Z", "2030-01-01t00:00:00z"),
    *("0001-01-01T00:00:00Z", "2030-01-01T24:00:00Z", "2030-01-01T00:00:60Z", "2030-01-01", "\ud800", 1.0, "A" * 43),
]


def sha256(data):
    return hashlib.sha256(data).digest()


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Key:
    def __init__(self, name, **terms):
        self.private = Ed25519PrivateKey.from_private_bytes(sha256(name.encode()))
        self.jwk = {"crv": "Ed25519", "kty": "OKP", "x": base64url(self.private.public_key().public_bytes_raw())}
        self.id = sha256(json.dumps(self.jwk, separators=(",", ":")).encode())
        self.file = json.dumps(self.jwk | {"d": base64url(self.private.private_bytes_raw())})
        times = {"not_before": "2020-01-01T00:00:00Z", "not_after": "2030-01-01T00:00:00Z"}
        self.entry = {"name": name, "role": "adapter", "jwk": self.jwk, "tools": ["*"], "floor": []} | times | terms


ROOT, POD, STRANGER, CLEAN = Key("root"), Key("pod"), Key("stranger"), Key("clean")
KEYS = [
    CLEAN,
    Key("web", tools=["web/*"], floor=["web"]),
    Key("private", floor={"taints": [], "readers": ["alice", "bob"]}),
    Key("faulty"),
    Key("stolen"),
    Key("floorless", floor=None),
    Key("retired", not_after="2027-01-15T08:00:00Z"),
    Key("coming", not_before="2027-01-15T08:01:01Z"),
    Key("security", role="authority", floor=None, removes=["web"], adds_readers=["*"]),
]
REVOCATIONS = [
    {"kind": "key", "target": base64url(KEYS[4].id), "time": "2020-01-01T00:00:00Z", "reason": "stolen"},
    {"kind": "revision", "target": "faulty@1.4.2"},
    {"kind": "claim", "target": "00" * 16},
]


class Generator(random.Random):
    def sometimes(self, chance):
        return self.random() < chance

    def some(self, values, most):
        return sorted(self.sample(values, self.randint(0, most)))

    def key(self):
        return self.choice([*KEYS, STRANGER] if self.sometimes(0.3) else KEYS[:3])

    def label(self):
        if self.sometimes(0.05):
            return "TOP"
        if self.sometimes(0.01):
            taints = [f"{n:0{self.choice([3, 128])}}" for n in range(self.choice([255, 256, 257]))]
            return [sorted(taints), [f"{n:032}" for n in range(self.choice([1023, 1024, 1025]))]]
        return [self.some(["web", "mail", "aa", "b", "a:1"], 3), self.sometimes(0.6) or self.some(READERS, 9)]

    def content(self):
        return self.randbytes(self.choice([0, 1, 23, 24, 255, 256]))

    def sources(self):
        return sorted({(self.key().id, self.choice(TOOLS), self.choice(TEXTS)) for _ in range(self.randint(1, 4))})

    def claims(self, contents):
        issued = NOW + (self.choice([60, 61, -360, -361]) if self.sometimes(0.1) else 0)
        required = {2: self.choice(TOOLS), 4: issued + 300, 6: issued, 7: self.randbytes(16)}
        required[-65537] = [[self.label(), self.choice(TEXTS), sha256(content)] for content in contents]
        optional = {
            10: self.randbytes(self.choice([16, 24, 64])),
            -65538: self.randbytes(32),
            -65539: self.choice(TEXTS[1:]),
            -65540: self.choice([200, -32603, 2**63 - 1, -(2**63), 2**53]),
            -65541: [b"declaration", [self.randbytes(32) for _ in range(self.randint(1, 2))]],
            -65542: dict.fromkeys(self.sample(TEXTS, 3), "note"),
            -65555: "agents/billing",
            -65556: [list(source) for source in self.sources()],
        }
        return required | {key: value for key, value in optional.items() if self.sometimes(0.3)}

    def delegation(self, parent, to, place=None, terms=None):
        """With no terms given, it may be out of date, too long, too narrow, or for a key that is not sound."""
        if terms is None:
            start = NOW + (self.choice([60, 61, -3599, -3600]) if self.sometimes(0.2) else 0)
            life = self.choice([0, 86_400, 86_401]) if self.sometimes(0.1) else 3600
            terms = {4: start + life, 5: start, -65560: self.label()}
            terms[-65559] = ["*"] if self.sometimes(0.6) else self.some(["web/*", "web/fetch", "mail/read", "w*"], 3)
            if self.sometimes(0.1):
                terms |= self.choice([{7: bytes(16)}, {-65558: bytes(32)}, {-65558: self.randbytes(32)}])
        terms = {7: self.randbytes(16), -65558: to.private.public_key().public_bytes_raw()} | terms
        header = {1: -8, 4: parent.id, 16: "application/vnd.labelseal.delegation+cwt"}
        signed = self.signed(parent, header, terms, place.removeprefix("delegation ") if " " in str(place) else None)
        return self.damage_bytes(signed) if place == "delegation all" else signed

    def encoded(self, value, place, as_tree, as_bytes):
        tree = self.damage_tree(value, ODD_CBOR, CLAIM_KEYS) if place == as_tree else value
        data = cbor2.dumps(tree, canonical=True)
        return self.damage_bytes(data) if place == as_bytes else data

    def signed(self, key, header, claims, place):
        protected = self.encoded(header, place, "header", "protected")
        payload = self.encoded(claims, place, "claims", "payload")
        signature = key.private.sign(cbor2.dumps(["Signature1", protected, b"", payload]))
        return b"\xd2" + self.encoded([protected, {}, payload, signature], place, "sign1", "seal")

    def call(self, claims):
        call = {"now": NOW, "tool": claims[2], "nonce": claims.get(10), "unbound": 10 not in claims}
        call |= {"request": claims.get(-65538), "receiver": claims.get(-65555)}
        named = claims.get(-65541, [b"", []])[1]
        call["inputs"] = [{"digest": digest, "label": self.choice([[], ["input"], ["b"], "TOP"])} for digest in named]
        if self.sometimes(0.15):
            slips = {"tool": "other", "nonce": bytes(16), "unbound": False, "request": b"1" * 32, "inputs": []}
            call.update([self.choice([*slips.items(), ("receiver", None), ("receiver", "other")])])
        return {name: value for name, value in call.items() if value is not None}

    def envelope(self):
        """Returns a case, which is damaged in at most one place."""
        place = self.choice(
            [None, None, "claims", "claims", "claims", "payload", "header", "protected", "sign1", "all"]
        )
        key, contents = self.key(), [self.content() for _ in range(self.choice([1, 1, 2, 3, 24]))]
        claims = self.claims(contents)
        if self.sometimes(0.35):
            if self.sometimes(0.4):
                place = f"delegation {place}"
            parent, key = key, self.choice([POD] * 8 + [CLEAN, KEYS[4]])
            claims[-65557] = self.delegation(parent, key if self.sometimes(0.95) else STRANGER, place)
        header = {1: self.choice([-8, -19]), 4: key.id, 16: "application/vnd.labelseal.seal+cwt"}
        seal = self.signed(key, header, claims, place)
        return self.call(claims) | {"envelope": self.encoded(["labelseal/1", seal, contents], place, "outer", "all")}

    def trust(self, place=None):
        def encoded(name, value):
            return json.dumps(self.damage_tree(value, ODD_IN_TRUST, MEMBERS) if place == name else value).encode()

        def jws(kind, payload):
            fields = {"alg": "EdDSA", "kid": base64url(ROOT.id), "typ": f"application/vnd.labelseal.{kind}+json"}
            header, body = base64url(encoded(f"{kind} header", fields)), base64url(payload)
            signature = base64url(ROOT.private.sign(f"{header}.{body}".encode()))
            return {"payload": body, "signatures": [{"protected": header, "signature": signature}]}

        shared = {"version": 1, "expires": "2030-01-01T00:00:00Z"}
        root = encoded("root", shared | {"threshold": 1, "keys": [ROOT.jwk], "publishers": [ROOT.jwk]})
        keys = [key.entry for key in ([CLEAN, KEYS[-1]] if place else KEYS)]
        bundle = shared | {"root_version": 1, "root_digest": sha256(root).hex(), "issued": "2020-01-01T00:00:00Z"}
        bundle = encoded("bundle", bundle | {"keys": keys, "revocations": REVOCATIONS})
        file = {"format": "labelseal-trust/1", "roots": [jws("root", root)], "bundle": jws("bundle", bundle)}
        return {"trust": encoded("file", file), "pin": sha256(root).hex()}

    def damage_tree(self, tree, values, names):
        """Replaces, removes, adds or moves one element."""
        tree = copy.deepcopy(tree)
        holder, key = self.choice(list(slots(tree)))
        action, value = self.choice(["replace", "replace", "remove", "add", "move"]), self.choice(values)
        if action == "replace":
            holder[key] = value
        elif action == "remove":
            del holder[key]
        elif isinstance(holder, dict):
            holder[self.choice(names)] = value if action == "add" else holder[key]
        else:
            holder.insert(self.randint(0, len(holder)), holder[key] if action == "add" else holder.pop(key))
        return tree

    def damage_bytes(self, data):
        at = self.randrange(min(len(data), self.choice([4, 20, len(data), len(data)])))
        before, byte, after = data[:at], data[at], data[at + 1 :]
        return self.choice(
            [
                before + bytes([byte ^ 1 << self.randrange(8)]) + after,
                before + self.randbytes(1) + after,
                before + bytes([byte & 0xE0 | 24, byte & 31]) + after,  # A long head.
                before + bytes([byte & 0xE0 | 31]) + after + b"\xff",  # An indefinite length.
                before + after,
                before,
                data + b"\0",
            ]
        )


def slots(tree):
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(min(len(tree), 4)):
            yield tree, key
            yield from slots(tree[key])
