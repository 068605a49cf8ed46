import assert from "node:assert/strict";
import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { encode } from "../src/cbor.js";
import { encodeClaims } from "../src/claims.js";
import { signPayload } from "../src/cose.js";
import { type Call, digest, Label, type LabelJSON, type Reason, Trust, verify } from "../src/index.js";
import { parseJSON } from "../src/json.js";
import { keyId } from "../src/key.js";
import { repository } from "./fleet.js";

interface LabelFile {
  decode: { name: string; document: string; label: LabelJSON; error: boolean }[];
  join: { name: string; a: LabelJSON; b: LabelJSON; join: LabelJSON; a_flows_to_b: boolean }[];
}

interface EnvelopeFile {
  pin: string;
  trust: object;
  vectors: {
    name: string;
    now: number;
    max_bytes?: number;
    envelope: string;
    call: {
      tool: string;
      receiver?: string;
      nonce?: string;
      unbound?: boolean;
      request?: string;
      inputs?: Record<string, LabelJSON>;
    };
    expect: { verified: boolean; label: LabelJSON; reason?: Reason; parts?: LabelJSON[] };
  }[];
}

const read = <File>(name: string): File => JSON.parse(readFileSync(join(repository, "testvectors", name), "utf8"));
const unhex = (text: string) => Buffer.from(text, "hex");

describe("labels.json", () => {
  const file = read<LabelFile>("labels.json");
  assert.ok(file.decode.length > 0 && file.join.length > 0);

  for (const { name, document, label, error } of file.decode) {
    it(`decode: ${name}`, () => {
      const decode = () => Label.from((parseJSON(document) as { label?: LabelJSON }).label);
      if (error) assert.throws(decode, /labelseal: /);
      else assert.deepEqual(decode().toJSON(), label);
    });
  }

  for (const vector of file.join) {
    it(`join: ${vector.name}`, () => {
      const [a, b] = [Label.from(vector.a), Label.from(vector.b)];
      assert.deepEqual(a.join(b).toJSON(), vector.join);
      assert.deepEqual(b.join(a).toJSON(), vector.join);
      assert.equal(a.flowsTo(b), vector.a_flows_to_b);
    });
  }
});

for (const fileName of ["no-label.json", "envelopes.json", "handoff.json", "delegations.json"]) {
  describe(fileName, () => {
    const file = read<EnvelopeFile>(fileName);
    assert.ok(file.vectors.length > 0);
    const trust = Trust.load(JSON.stringify(file.trust), file.pin);

    for (const { name, now, max_bytes, envelope, call, expect } of file.vectors) {
      it(name, () => {
        // The cast lets through a call with no nonce that is not unbound, as JavaScript would.
        const typedCall = {
          tool: call.tool,
          receiver: call.receiver,
          nonce: call.nonce && unhex(call.nonce),
          unbound: call.unbound,
          requestDigest: call.request && unhex(call.request),
          inputs: Object.entries(call.inputs ?? {}).map(([hash, label]) => ({
            digest: unhex(hash),
            label: Label.from(label),
          })),
        } as Call;
        const result = verify(unhex(envelope), trust, typedCall, {
          now: new Date(now * 1000),
          maxBytes: max_bytes,
          firstUse: () => true,
        });

        const { verified, label, reason } = result;
        const parts = result.parts.map((part) => part.label);
        assert.deepEqual(
          JSON.parse(JSON.stringify({ verified, label, reason, parts: verified ? parts : undefined })),
          expect,
        );
        assert.ok(parts.length > 0 && (verified || parts.every((part) => part.isTop)));
      });
    }
  });
}

it("writes the specification's example, byte for byte", () => {
  const key = createPrivateKey({
    format: "jwk", // RFC 8037, appendix A.1.
    key: {
      kty: "OKP",
      crv: "Ed25519",
      x: "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo",
      d: "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A",
    },
  });
  const payload = encodeClaims({
    tool: "web/fetch",
    issued: 1_800_000_000,
    expires: 1_800_000_300,
    id: unhex("000102030405060708090a0b0c0d0e0f"),
    nonce: unhex("101112131415161718191a1b1c1d1e1f"),
    parts: [{ label: Label.from(["web"]), contentType: "text/plain", digest: digest("hello") }],
  });
  const envelope = encode(["labelseal/1", signPayload(payload, key, keyId(key)), [Buffer.from("hello")]]);
  assert.equal(Buffer.from(envelope).toString("hex"), read<EnvelopeFile>("envelopes.json").vectors[0]?.envelope);
});
