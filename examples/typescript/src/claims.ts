import { equal } from "./bytes.js";
import { decode, encode } from "./cbor.js";
import { Label, type LabelJSON } from "./label.js";
import { bytes, integer, list, map, must, optional, text, toolName } from "./shape.js";

export const MAX_PARTS = 1024;

/** The claims that a seal may leave out. */
export interface OptionalClaims {
  /** The caller's nonce, 16 to 64 bytes. Without one, a seal passes only an unbound check. */
  readonly nonce?: Uint8Array;
  readonly requestDigest?: Uint8Array;
  /** The adapter's release, by which an operator can revoke it. */
  readonly revision?: string;
  /** An HTTP status or a JSON-RPC error code. */
  readonly status?: number | bigint;
  /** A sanitizer's declaration, and the digest of each content that it was given. */
  readonly sanitizer?: { readonly declaration: Uint8Array; readonly inputDigests: readonly Uint8Array[] };
  readonly notes?: ReadonlyMap<string, string>;
}

export interface Claims extends OptionalClaims {
  readonly tool: string;
  /** In seconds since 1970, as is `expires`. */
  readonly issued: number;
  readonly expires: number;
  readonly id: Uint8Array;
  readonly parts: readonly { readonly label: Label; readonly contentType: string; readonly digest: Uint8Array }[];
}

const KEY = {
  tool: 2, expires: 4, issued: 6, id: 7, nonce: 10,
  parts: -65537, request: -65538, revision: -65539, status: -65540, sanitizer: -65541, notes: -65542,
} as const;

/** Throws rather than write what a verifier would refuse. */
export function encodeClaims(claims: Claims): Uint8Array {
  const wire = toWire(claims);
  fromWire(wire);
  return encode(wire);
}

export function decodeClaims(payload: Uint8Array): Claims {
  const claims = fromWire(map(decode(payload), "the claims"));
  // Also refuses unknown claims, and lists that Label.from had to sort or fold.
  must(equal(payload, encode(toWire(claims))), "the claims are not in the one encoding");
  return claims;
}

function toWire(claims: Claims): Map<unknown, unknown> {
  const entries: [number, unknown][] = [
    [KEY.tool, claims.tool],
    [KEY.expires, claims.expires],
    [KEY.issued, claims.issued],
    [KEY.id, claims.id],
    [KEY.nonce, claims.nonce],
    [KEY.parts, claims.parts.map((part) => [labelToWire(part.label), part.contentType, part.digest])],
    [KEY.request, claims.requestDigest],
    [KEY.revision, claims.revision],
    [KEY.status, claims.status],
    [KEY.sanitizer, claims.sanitizer && [claims.sanitizer.declaration, claims.sanitizer.inputDigests]],
    [KEY.notes, claims.notes?.size === 0 ? undefined : claims.notes],
  ];
  return new Map(entries.filter(([, value]) => value !== undefined));
}

function fromWire(wire: Map<unknown, unknown>): Claims {
  return {
    tool: toolName(wire.get(KEY.tool)),
    issued: time(wire.get(KEY.issued)),
    expires: time(wire.get(KEY.expires)),
    id: bytes(wire.get(KEY.id), "the id", 16, 16),
    nonce: optional(wire.get(KEY.nonce), (nonce) => bytes(nonce, "the nonce", 16, 64)),
    parts: list(wire.get(KEY.parts), "the list of parts", 1, MAX_PARTS).map(part),
    requestDigest: optional(wire.get(KEY.request), sha256),
    revision: optional(wire.get(KEY.revision), (revision) => text(revision, "the revision", 1, 256)),
    status: optional(wire.get(KEY.status), status),
    sanitizer: optional(wire.get(KEY.sanitizer), sanitizer),
    notes: optional(wire.get(KEY.notes), notes),
  };
}

function labelToWire(label: Label): unknown {
  const json = label.toJSON();
  return json === "TOP" ? json : [json.taints, json.readers === "*" ? true : json.readers];
}

function labelFromWire(value: unknown): Label {
  if (value === "TOP") return Label.TOP;
  const [taints, readers] = list(value, "a label", 2, 2);
  return Label.from({ taints, readers: readers === true ? "*" : list(readers, "readers") } as LabelJSON);
}

function part(value: unknown): Claims["parts"][number] {
  const [label, contentType, digest] = list(value, "a part", 3, 3);
  return { label: labelFromWire(label), contentType: text(contentType, "a content type", 0, 256), digest: sha256(digest) };
}

function time(value: unknown): number {
  return integer(value, "a time", 0, 253_402_300_799);
}

function sha256(value: unknown): Uint8Array {
  return bytes(value, "a digest", 32, 32);
}

function status(value: unknown): number | bigint {
  if (typeof value !== "bigint") return integer(value, "the status", Number.MIN_SAFE_INTEGER);
  must(BigInt.asIntN(64, value) === value, "the status must fit 64 signed bits");
  return value;
}

function sanitizer(value: unknown): Claims["sanitizer"] {
  const [declaration, inputs] = list(value, "the sanitizer claim", 2, 2);
  return {
    declaration: bytes(declaration, "the declaration", 1),
    inputDigests: list(inputs, "the list of inputs", 1, MAX_PARTS).map(sha256),
  };
}

function notes(value: unknown): Map<string, string> {
  const entries = [...map(value, "the notes", 1, 1024)];
  return new Map(entries.map(([name, note]) => [text(name, "a note's name"), text(note, "a note")]));
}
