// The checks of "Verifying" in docs/format.md, and the result.

import { type EnrolledKey, matches } from "./bundle.js";
import { digest, equal, hex } from "./bytes.js";
import type { Claims, Source } from "./claims.js";
import { isSignedBy } from "./cose.js";
import { delegateOf } from "./delegation.js";
import { joinAll, Label } from "./label.js";
import { type Envelope, MAX_ENVELOPE_BYTES, type ParseReason, parse } from "./parse.js";
import { isFirstUse } from "./replay.js";
import type { Trust } from "./trust.js";

/** Why a label is TOP. */
export type Reason =
  | ParseReason
  | "stale-trust"
  | "unknown-key"
  | "bad-signature"
  | "revoked"
  | "key-retired"
  | "not-permitted"
  | "not-yet-valid"
  | "expired"
  | "wrong-call"
  | "content-mismatch"
  | "missing-input"
  | "replayed"
  | "declared-top";

/** The call that an envelope should answer. An unbound one can be replayed until it expires. */
export type Call = {
  readonly tool: string;
  readonly requestDigest?: Uint8Array;
  /** The verifier's own name, if the envelope should be a request that is handed off to it. */
  readonly receiver?: string;
  /** Each part that the caller gave to a sanitizer. */
  readonly inputs?: readonly { readonly digest: Uint8Array; readonly label: Label }[];
} & (
  | { readonly nonce: Uint8Array; readonly unbound?: false }
  | { readonly nonce?: Uint8Array; readonly unbound: true }
);

export interface Part {
  readonly label: Label;
  /** A view of the bytes that were verified, not a copy. */
  readonly content: Uint8Array;
  readonly contentType?: string;
}

/** `label` is always safe to act on, whether or not `verified` was read. */
export type Result = {
  readonly label: Label;
  /** Present if the label is TOP. */
  readonly reason?: Reason;
  /** Never empty, so that a check of every part cannot pass for want of parts. */
  readonly parts: readonly Part[];
} & (
  | { readonly verified: false; readonly reason: Reason }
  | {
      readonly verified: true;
      readonly signer: string;
      /** The enrolled key: under a delegation, the parent. */
      readonly keyId: Uint8Array;
      readonly claims: Omit<Claims, "parts">;
    }
);

export interface VerifyOptions {
  /** 64 MiB by default. */
  readonly maxBytes?: number;
  readonly now?: Date;
  /**
   * A hand-off request verifies once in a process. For replicas, give a memory that they share. It gets the
   * request's name, the second until which to remember it, and the present second.
   */
  readonly firstUse?: (name: string, until: number, now: number) => boolean;
}

const SKEW_SECONDS = 60;

/** Whatever is missing or cannot be verified comes back TOP, with a reason. No envelope makes it throw. */
export function verify(
  data: Uint8Array | null | undefined,
  trust: Trust | undefined,
  call: Call,
  { maxBytes = MAX_ENVELOPE_BYTES, now = new Date(), firstUse = isFirstUse }: VerifyOptions = {},
): Result {
  if (!(data instanceof Uint8Array)) return quarantine("absent", [new Uint8Array()]);
  const envelope = parse(data, maxBytes);
  if ("reason" in envelope) return quarantine(envelope.reason, envelope.contents ?? [data]);

  const seconds = now.getTime() / 1000;
  const key = findSigner(envelope, trust, seconds);
  if (typeof key === "string") return quarantine(key, envelope.contents);
  const inputs = joinAll((call.inputs ?? []).map((input) => input.label));
  const fault = checkClaims(envelope, call, Math.floor(seconds)) ?? (inputs.isTop ? "missing-input" : undefined);
  if (fault) return quarantine(fault, envelope.contents);

  const floor = floorOfSources(envelope.claims.sources ?? [], trust!);
  if (typeof floor === "string") return quarantine(floor, envelope.contents);

  const { parts: signedParts, ...claims } = envelope.claims;
  const { kid } = (envelope.delegation ?? envelope).sign1;
  if (claims.receiver !== undefined) {
    const isFirst = firstUse(hex(kid) + hex(claims.id), claims.expires + SKEW_SECONDS, Math.floor(seconds));
    if (isFirst !== true) return quarantine("replayed", envelope.contents);
  }
  const least = joinAll([key.floor, envelope.delegation?.floor ?? Label.BOTTOM, inputs, floor]);
  const parts = signedParts.map(({ label, contentType }, i) => ({
    label: label.join(least),
    content: envelope.contents[i]!,
    contentType,
  }));
  const label = joinAll(parts.map((part) => part.label));
  return {
    verified: true,
    label,
    reason: label.isTop ? "declared-top" : undefined,
    parts,
    signer: key.name,
    keyId: kid,
    claims,
  };
}

function findSigner(
  { sign1, claims, delegation }: Envelope,
  trust: Trust | undefined,
  now: number,
): EnrolledKey | Reason {
  // Written so that an invalid Date, which is NaN, fails.
  if (!trust || !(now < trust.expires)) return "stale-trust";
  const key = trust.key((delegation?.sign1 ?? sign1).kid);
  if (!key) return "unknown-key";
  const signer = delegation ? delegateOf(delegation, key.publicKey, sign1.kid) : key.publicKey;
  if (!signer || !isSignedBy(sign1, signer)) return "bad-signature";
  if (trust.revokes(key, claims) || (delegation && trust.revokesDelegate(sign1.kid, delegation.id))) return "revoked";
  if (now >= key.notAfter) return "key-retired";
  if (!maySign(key, claims.tool) || (delegation && !matches(delegation.tools, claims.tool))) return "not-permitted";
  if (now < Math.max(key.notBefore, delegation?.start ?? 0) - SKEW_SECONDS) return "not-yet-valid";
  return key;
}

function checkClaims({ claims, contents, delegation }: Envelope, call: Call, now: number): Reason | undefined {
  if (now < claims.issued - SKEW_SECONDS) return "not-yet-valid";
  if (now > claims.expires + SKEW_SECONDS || (delegation && now >= delegation.expires)) return "expired";
  if (!answers(claims, call)) return "wrong-call";
  if (contents.length !== claims.parts.length) return "content-mismatch";
  if (!contents.every((content, i) => equal(digest(content), claims.parts[i]?.digest))) return "content-mismatch";
  const given = new Set(call.inputs?.map((input) => hex(input.digest)));
  return claims.sanitizer?.inputDigests.some((input) => !given.has(hex(input))) ? "missing-input" : undefined;
}

function answers(claims: Claims, { tool, receiver, nonce, unbound, requestDigest }: Call): boolean {
  if (tool !== claims.tool || receiver !== claims.receiver) return false;
  if (nonce ? !equal(nonce, claims.nonce) : unbound !== true) return false;
  return !requestDigest || (equal(requestDigest, claims.requestDigest) && requestDigest.some((byte) => byte !== 0));
}

function floorOfSources(sources: readonly Source[], trust: Trust): Label | Reason {
  let floor = Label.BOTTOM;
  for (const source of sources) {
    const key = trust.key(source.keyId);
    if (!key) return "unknown-key";
    if (trust.revokes(key, source)) return "revoked";
    if (!maySign(key, source.tool)) return "not-permitted";
    floor = floor.join(key.floor);
  }
  return floor;
}

function maySign({ role, tools }: EnrolledKey, tool: string): boolean {
  return role === "adapter" && matches(tools, tool);
}

function quarantine(reason: Reason, contents: readonly Uint8Array[]): Result {
  return {
    verified: false,
    label: Label.TOP,
    reason,
    parts: contents.map((content) => ({ label: Label.TOP, content })),
  };
}
