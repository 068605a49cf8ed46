// The TypeScript side of the differential test, as sdk/tests/verifier is Go's. It also seals, if a case says so.

import { createInterface } from "node:readline";
import { hex } from "../../src/bytes.js";
import { type Call, digest, Label, type LabelJSON, readPrivateKey, seal, Trust, verify } from "../../src/index.js";

const decoded = (base64: string) => Buffer.from(base64, "base64");
const ifGiven = (base64?: string) => (base64 ? decoded(base64) : undefined);

let trust: Trust | undefined;
for await (const line of createInterface({ input: process.stdin })) {
  const given = JSON.parse(line);
  const now = new Date(given.now * 1000);
  const { tool, receiver, unbound } = given;
  const call = { tool, receiver, nonce: ifGiven(given.nonce), requestDigest: ifGiven(given.request) };
  if (given.key) {
    const parts = given.parts.map(([content, label, contentType]: [string, LabelJSON, string]) => {
      return { content: decoded(content), label: Label.from(label), contentType };
    });
    const sources = given.sources.map(([id, tool, revision]: string[]) => ({ keyId: decoded(id!), tool, revision }));
    const claims = {
      ...call,
      parts,
      sources,
      delegation: ifGiven(given.delegation),
      notes: new Map<string, string>(given.notes),
    };
    console.log(JSON.stringify(Buffer.from(seal(readPrivateKey(given.key), claims, { now })).toString("base64")));
    continue;
  }
  try {
    if (given.trust) trust = Trust.load(decoded(given.trust), given.pin);
  } catch {
    trust = undefined;
  }
  const inputs = given.inputs?.map((input: { digest: string; label: LabelJSON }) => {
    return { digest: decoded(input.digest), label: Label.from(input.label) };
  });
  const result = verify(decoded(given.envelope), trust, { ...call, unbound, inputs } as Call, { now });
  const parts = result.parts.map((part) => [`${part.label}`, part.contentType ?? "", hex(digest(part.content))]);
  console.log(JSON.stringify({ verified: result.verified, label: result.label, reason: result.reason ?? "", parts }));
}
