// What the middleware for each transport shares.

import { KeyObject } from "node:crypto";
import { equal } from "../src/bytes.js";
import { ownDelegation, readDelegation } from "../src/delegation.js";
import { readPrivateKey } from "../src/keyfile.js";
import { Label } from "../src/label.js";
import { MAX_ENVELOPE_BYTES, parse } from "../src/parse.js";
import { seal, type ToolResult } from "../src/seal.js";
import { must, optional, text } from "../src/shape.js";
import { follow } from "./follow.js";
import { RemoteKey } from "./remote.js";
import { checked } from "./statement.js";

export interface SignerOptions {
  /** A key, or the path of its file. Replace the file, and the next seal is by the new key. */
  readonly key: KeyObject | RemoteKey | string;
  /** What `envelope-tool delegate` wrote for `key`, or the path of that file, which is followed too. */
  readonly delegation?: Uint8Array | string;
  /** The least label of every result. Without one, a result is TOP unless its handler calls `addLabel`. */
  readonly label?: Label;
  /** The adapter's release, by which an operator can revoke it. */
  readonly revision?: string;
  /** Five minutes by default. */
  readonly ttlSeconds?: number;
  /** Told why a result was replaced by an error. The default is `console.error`. */
  readonly onError?: (error: unknown) => void;
}

export const SIGNER_OPTIONS = ["key", "delegation", "label", "revision", "ttlSeconds", "onError"] as const;

export class Signer {
  readonly label: Label | undefined;
  readonly report: (error: unknown) => void;
  readonly #seal: (result: ToolResult) => Uint8Array;
  readonly #remote: RemoteKey | undefined;
  readonly #revision: string | undefined;

  /** A faulty key or option should stop the server's start, and not its first call. */
  constructor({ key, delegation, label, revision, ttlSeconds, onError = console.error }: SignerOptions) {
    this.label = optional(label, () => checked(label));
    this.report = onError;
    this.#revision = optional(revision, () => text(revision, "the revision", 1, 256));
    if (key instanceof RemoteKey) {
      must(delegation === undefined, "a remote key delegates by itself, and a delegation cannot be passed on");
      must(ttlSeconds === undefined, "with a remote key, give ttlSeconds to RemoteKey.open");
      this.#remote = key;
      this.#seal = (result) => key.sealNow(result);
      return;
    }
    must(typeof key === "string" || key instanceof KeyObject, "the key must be a KeyObject, a RemoteKey or a path");
    must(typeof key !== "string" || !/^(exec|vault):/.test(key), "open a remote key with RemoteKey.open");
    const keys = typeof key === "string" ? follow(key, readPrivateKey) : () => key;
    const grants =
      typeof delegation === "string" ? follow(delegation, (file) => readDelegation(file).signed) : () => delegation;
    this.#seal = (result) => seal(keys(), Object.assign(result, { delegation: grants() }), { ttlSeconds });
    seal(keys(), { tool: "check", parts: [{ label: Label.TOP, content: "" }] }, { ttlSeconds });
    if (delegation !== undefined) ownDelegation(grants()!, keys(), Date.now() / 1000);
  }

  /** Returns what to wait for before sealing, which is nothing unless a remote key's delegation has expired. */
  ready(): Promise<void> | undefined {
    return this.#remote?.ready();
  }

  seal(result: ToolResult): Uint8Array {
    return this.#seal(Object.assign({}, result, { revision: this.#revision }));
  }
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
    label: label.join(part.label).join(envelope.delegation?.floor ?? Label.BOTTOM),
    contentType: part.contentType,
    content: contents[i]!,
  }));
  const { status, notes, sanitizer, sources } = claims;
  return { parts, status, notes, sanitizer, sources };
}
