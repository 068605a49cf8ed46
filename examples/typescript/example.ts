import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { Label, readPrivateKey, seal, Trust, verify } from "./src/index.js";

// The caller makes a new nonce for each call.
const call = { tool: "web/fetch", nonce: randomBytes(16) };

// The adapter seals its result.
const key = readPrivateKey(readFileSync("web.jwk", "utf8"));
const envelope = seal(key, { ...call, parts: [{ label: Label.from(["web"]), content: "hello" }] });

// The caller verifies it, and decides by the label.
const trust = Trust.load(readFileSync("fleet/trust.json", "utf8"), readFileSync("fleet/pin", "utf8"));
for (const received of [envelope, Buffer.from("hello")]) {
  const { label, reason } = verify(received, trust, call);
  console.log(`${label}`, reason ?? "verified", label.flowsTo(Label.from(["web"])) ? "allow" : "deny");
}
