// What the middleware for each transport shares.

import { KeyObject } from "node:crypto";
import { readFileSync, type Stats, statSync } from "node:fs";
import { resolve } from "node:path";
import { equal } from "../src/bytes.js";
import { readPrivateKey } from "../src/key.js";
import type { Label } from "../src/label.js";
import { MAX_ENVELOPE_BYTES, parse } from "../src/parse.js";
import { seal, type ToolResult } from "../src/seal.js";
import { must, optional } from "../src/shape.js";
import { checked } from "./statement.js";

export interface SignerOptions {
  /** A key, or the path of its file. Replace the file, and the next seal is by the new key. */
  readonly key: KeyObject | string;
  /** The least label of every result. Without one, a result is TOP unless its handler calls `addLabel`. */
  readonly label?: Label;
  /** The adapter's release, by which an operator can revoke it. */
  readonly revision?: string;
  /** Five minutes by default. */
  readonly ttlSeconds?: number;
  /** Told why a result was replaced by an error. The default is `console.error`. */
  readonly onError?: (error: unknown) => void;
}

export const SIGNER_OPTIONS = ["key", "label", "revision", "ttlSeconds", "onError"] as const;

/** How long a copy over a key file may take. */
const REWRITE_MILLISECONDS = 2000;

export class Signer {
  readonly label: Label | undefined;
  readonly report: (error: unknown) => void;
  readonly #key: () => KeyObject;
  readonly #options: SignerOptions;

  constructor(options: SignerOptions) {
    const { key, label, onError = console.error } = options;
    must(typeof key === "string" || key instanceof KeyObject, "the key must be a KeyObject, or the path of a file");
    this.label = optional(label, () => checked(label));
    this.report = onError;
    this.#key = typeof key === "string" ? follow(key) : () => key;
    this.#options = options;
    // A faulty key or option should stop the server's start, and not its first call.
    this.seal({ tool: "check", parts: [{ label: checked(label), content: "" }] });
  }

  seal(result: ToolResult): Uint8Array {
    const { revision, ttlSeconds } = this.#options;
    return seal(this.#key(), Object.assign({}, result, { revision }), { ttlSeconds });
  }
}

function follow(given: string): () => KeyObject {
  // The system's error would quote a key that was given in place of its path.
  must(!/"kty"|PRIVATE KEY-----/.test(given), "this is a key, where the path of its file belongs: use readPrivateKey");
  const path = resolve(given);
  const isPipe = !statSync(path).isFile();
  let text = readFileSync(path, "utf8");
  let key = readPrivateKey(text);
  let settled: Stats | undefined;
  return () => {
    if (isPipe) return key;
    const stats = statSync(path);
    if (settled && isUnchanged(settled, stats)) return key;
    // Within one tick of the file system's clock, a second change could leave the same times.
    const isSettled = Date.now() - Math.max(stats.mtimeMs, stats.ctimeMs) >= REWRITE_MILLISECONDS;
    const now = readFileSync(path, "utf8");
    try {
      if (now !== text) [key, text] = [readPrivateKey(now), now];
      settled = isSettled ? stats : undefined;
    } catch (error) {
      if (Math.abs(Date.now() - statSync(path).mtimeMs) >= REWRITE_MILLISECONDS) throw error;
    }
    return key;
  };
}

function isUnchanged(a: Stats, b: Stats): boolean {
  return a.ino === b.ino && a.size === b.size && a.mtimeMs === b.mtimeMs && a.ctimeMs === b.ctimeMs;
}

/**
 * What a signer in front of a signer takes from the inner envelope, with each part raised by `label`.
 * It is undefined unless `data` is an envelope for this nonce. The seal is not verified, since it can only raise
 * the label.
 */
export function unwrap(data: Uint8Array, nonce: Uint8Array, label: Label): Omit<ToolResult, "tool"> | undefined {
  const envelope = parse(data, MAX_ENVELOPE_BYTES);
  if ("reason" in envelope) return undefined;
  const { claims, contents } = envelope;
  if (!equal(nonce, claims.nonce) || claims.parts.length !== contents.length) return undefined;
  const parts = claims.parts.map((part, i) => ({
    label: label.join(part.label),
    contentType: part.contentType,
    content: contents[i]!,
  }));
  const { status, notes, sanitizer, sources } = claims;
  return { parts, status, notes, sanitizer, sources };
}
