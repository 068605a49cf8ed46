// The casts stand for a caller in JavaScript, whom the types do not stop.

import assert from "node:assert/strict";
import { createPrivateKey, generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import {
  type Call,
  digest,
  Label,
  type Result,
  readPrivateKey,
  seal,
  type ToolResult,
  Trust,
  verify,
} from "../src/index.js";
import { repository } from "./fleet.js";

it("sources that are not a list are refused, and not left out of the seal", () => {
  const sources = new Set([{ keyId: digest("key"), tool: "web/fetch" }]);
  const result = { tool: "agents/a", parts: [{ label: Label.BOTTOM, content: "" }], sources };
  assert.throws(() => seal(generateKeyPairSync("ed25519").privateKey, result as unknown as ToolResult), /be a list/);
});

describe("a caller who reads only the label gets TOP", () => {
  const file = JSON.parse(readFileSync(join(repository, "testvectors/envelopes.json"), "utf8"));
  const trust = Trust.load(JSON.stringify(file.trust), file.pin);
  const envelope = Buffer.from(file.vectors[0].envelope, "hex");
  const call = { tool: "web/fetch", nonce: Buffer.from(file.vectors[0].call.nonce, "hex") };
  const now = new Date(file.vectors[0].now * 1000);
  const ceiling = Label.from({ taints: ["web"], readers: [] });

  function assertTop(result: Result, reason = result.reason) {
    assert.deepEqual(
      [result.verified, result.label.isTop, result.label.flowsTo(ceiling), result.reason],
      [false, true, false, reason],
    );
    assert.ok(result.parts.length > 0 && result.parts.every((part) => part.label.isTop && !part.contentType));
    assert.ok(!("claims" in result));
  }

  it("unless all is well", () => assert.ok(verify(envelope, trust, call, { now }).label.flowsTo(ceiling)));

  it("with no envelope", () => {
    for (const missing of [undefined, null, "", "hello", {}, []])
      assertTop(verify(missing as undefined, trust, call, { now }), "absent");
  });

  it("with no trust", () => assertTop(verify(envelope, undefined, call, { now }), "stale-trust"));
  it("with an invalid date", () => assertTop(verify(envelope, trust, call, { now: new Date(NaN) }), "stale-trust"));
  it("with a limit that is not a number", () =>
    assertTop(verify(envelope, trust, call, { now, maxBytes: NaN }), "too-large"));

  it("with an empty nonce, or the text false for unbound", () => {
    for (const loose of [{ nonce: new Uint8Array() }, { unbound: "false" }]) {
      assertTop(verify(envelope, trust, { tool: call.tool, ...loose } as Call, { now }), "wrong-call");
    }
  });

  it("with a request digest that neither side filled in", () => {
    // The vectors' key "clean", whose seed is the digest of its name, in PKCS #8.
    const der = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), digest("clean")]);
    const zeros = { ...call, requestDigest: new Uint8Array(32) };
    const parts = [{ label: Label.BOTTOM, content: "" }];
    const sealed = seal(createPrivateKey({ key: der, format: "der", type: "pkcs8" }), { ...zeros, parts }, { now });
    assertTop(verify(sealed, trust, zeros, { now }), "wrong-call");
  });

  it("with an input that has no label", () => {
    const inputs = [{ digest: digest("") }] as unknown as Call["inputs"];
    assertTop(verify(envelope, trust, { ...call, inputs }, { now }), "missing-input");
  });

  it("if any bit is flipped, or the envelope is cut anywhere", () => {
    envelope.forEach((byte, i) => {
      assertTop(verify(envelope.subarray(0, i), trust, call, { now }));
      for (let bit = 1; bit < 256; bit *= 2) assertTop(verify(envelope.with(i, byte ^ bit), trust, call, { now }));
    });
  });

  it("and the content, for quarantine", () => {
    const contentOf = (data: Uint8Array) =>
      verify(data, undefined, call).parts.map((part) => Buffer.from(part.content));
    assert.deepEqual(contentOf(envelope), [Buffer.from("hello")]);
    assert.deepEqual(contentOf(envelope.subarray(0, -1)), [envelope.subarray(0, -1)]);
  });
});

describe("seal refuses", () => {
  const { privateKey } = generateKeyPairSync("ed25519");
  const part = { label: Label.BOTTOM, content: "" };
  const faults: [string, object, RegExp][] = [
    ["no parts", { parts: [] }, /parts has 0 entries/],
    ["1,025 parts", { parts: Array(1025).fill(part) }, /the most is 1024/],
    ["a list for a label", { parts: [{ ...part, label: [] }] }, /Label.from/],
    ["an object for content", { parts: [{ ...part, content: {} }] }, /content/],
    ["a pattern for a tool", { tool: "web/*" }, /a tool/],
    ["a nonce in hexadecimal", { nonce: "00".repeat(16) }, /nonce must be a Uint8Array/],
    ["a request in place of its digest", { requestDigest: Buffer.from("GET /") }, /a digest has 5 bytes/],
    ["a fraction for a status", { status: 1.5 }, /status must be an integer/],
    ["half a surrogate pair", { revision: "\ud83d" }, /valid Unicode/],
    ["a seal past 256 KiB", { notes: new Map([["a", "a".repeat(262_144)]]) }, /the most is 262144/],
    ["an envelope past 64 MiB", { parts: [{ ...part, content: Buffer.alloc(2 ** 26) }] }, /the most is 67108864/],
  ];
  for (const [name, fault, message] of faults) {
    it(name, () =>
      assert.throws(() => seal(privateKey, { tool: "a", parts: [part], ...fault } as ToolResult), message),
    );
  }

  it("a key of another kind", () => {
    assert.throws(() => seal(generateKeyPairSync("ed448").privateKey, { tool: "a", parts: [part] }), /Ed25519/);
  });
});

it("a key file may have a byte-order mark and CRLF, and a broken one is not quoted", () => {
  const jwk = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  assert.equal(readPrivateKey(`\ufeff${JSON.stringify(jwk)}\r\n`).type, "private");
  assert.throws(
    () => readPrivateKey(`{"d":x${jwk.d}}`),
    (error) => !inspect(error).includes(jwk.d!.slice(0, 6)),
  );
});

it("a label cannot be lowered through its JSON", () => {
  const label = Label.from(["web"]);
  (label.toJSON() as unknown as { taints: string[] }).taints.pop();
  assert.equal(label.flowsTo(Label.BOTTOM), false);
});
