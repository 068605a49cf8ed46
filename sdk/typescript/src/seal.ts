import { type KeyObject, randomFillSync } from "node:crypto";
import { digest } from "./bytes.js";
import { ARRAY, Writer } from "./cbor.js";
import { encodeClaims, type OptionalClaims } from "./claims.js";
import { MAX_SEAL_BYTES, signPayload } from "./cose.js";
import { ownDelegation } from "./delegation.js";
import { keyId } from "./key.js";
import { Label } from "./label.js";
import { MAX_ENVELOPE_BYTES } from "./parse.js";
import { bytes, integer, must, text } from "./shape.js";

export interface ToolResult extends OptionalClaims {
  readonly tool: string;
  readonly parts: readonly {
    /** Covers the content, and why it was selected. If it is missing, TOP is signed. */
    readonly label: Label;
    /** A string is sealed as its UTF-8. */
    readonly content: Uint8Array | string;
    readonly contentType?: string;
  }[];
}

export interface SealOptions {
  /** Five minutes by default. */
  readonly ttlSeconds?: number;
  /** 64 MiB by default. */
  readonly maxBytes?: number;
  readonly now?: Date;
}

/** Returns the envelope. It throws if anything is outside the format, and never trims to fit. */
export function seal(key: KeyObject, result: ToolResult, options: SealOptions = {}): Uint8Array {
  const { ttlSeconds = 300, maxBytes = MAX_ENVELOPE_BYTES, now = new Date() } = options;
  const issued = Math.floor(now.getTime() / 1000);
  if (result.delegation !== undefined) ownDelegation(result.delegation, key, issued, result.tool);
  const parts = result.parts.map(({ label, content, contentType = "application/octet-stream" }) => {
    must(label == null || label instanceof Label, "a part's label must come from Label.from");
    const data =
      content instanceof Uint8Array ? content : Buffer.from(text(content, "content that is not a Uint8Array"));
    return { label: label ?? Label.TOP, contentType, data, digest: digest(data) };
  });
  const expires = issued + integer(ttlSeconds, "ttlSeconds", 1);
  // Object.assign is quicker than a spread.
  const payload = encodeClaims(Object.assign({}, result, { issued, expires, id: newId(), parts }));
  const signed = bytes(signPayload(payload, key, keyId(key)), "the seal", 0, MAX_SEAL_BYTES);
  const out = new Writer(parts.reduce((size, part) => size + part.data.length + 5, signed.length + 21));
  out.head(ARRAY, 3).text("labelseal/1").bytes(signed).head(ARRAY, parts.length);
  for (const part of parts) out.bytes(part.data);
  return bytes(out.done(), "the envelope", 0, maxBytes);
}

// One call for many ids, as crypto.randomUUID does it.
const ids = new Uint8Array(16 * 256);
let used = ids.length;

function newId(): Uint8Array {
  if (used === ids.length) {
    randomFillSync(ids);
    used = 0;
  }
  used += 16;
  return ids.slice(used - 16, used);
}
