import { equal } from "./bytes.js";
import { ARRAY, decode, encode, MAP, Writer } from "./cbor.js";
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
  /** The agent to which a request is handed off. */
  readonly receiver?: string;
  readonly sources?: readonly Source[];
  /** What `envelope-tool delegate` wrote for the sealing key, if that is not itself enrolled. */
  readonly delegation?: Uint8Array;
}

/** A signed result that handed-off contents were made from. A revocation of it reaches them. */
export interface Source {
  readonly keyId: Uint8Array;
  readonly tool: string;
  readonly revision?: string;
}

export interface Claims extends OptionalClaims {
  readonly tool: string;
  /** In seconds since 1970, as is `expires`. */
  readonly issued: number;
  readonly expires: number;
  readonly id: Uint8Array;
  readonly parts: readonly { readonly label: Label; readonly contentType: string; readonly digest: Uint8Array }[];
}

export const KEY = {
  tool: 2,
  expires: 4,
  issued: 6,
  id: 7,
  nonce: 10,
  parts: -65537,
  request: -65538,
  revision: -65539,
  status: -65540,
  sanitizer: -65541,
  notes: -65542,
  receiver: -65555,
  sources: -65556,
  delegation: -65557,
} as const;

const PARTS_KEY = encode(KEY.parts);
const encodedLabels = new WeakMap<Label, Uint8Array>();

/** Throws rather than write what a verifier would refuse. Claims are written in the order of the one encoding. */
export function encodeClaims(claims: Claims): Uint8Array {
  const { nonce, parts } = claims;
  const rest = optionalClaims(claims);
  const out = new Writer().head(MAP, (nonce === undefined ? 5 : 6) + rest.length);
  out.head(0, KEY.tool).text(toolName(claims.tool));
  out.head(0, KEY.expires).head(0, time(claims.expires));
  out.head(0, KEY.issued).head(0, time(claims.issued));
  out.head(0, KEY.id).bytes(bytes(claims.id, "the id", 16, 16));
  if (nonce !== undefined) out.head(0, KEY.nonce).bytes(bytes(nonce, "the nonce", 16, 64));
  out.encoded(PARTS_KEY).head(ARRAY, list(parts, "the list of parts", 1, MAX_PARTS).length);
  for (const { label, contentType, digest } of parts) {
    out.head(ARRAY, 3).encoded(encodeLabel(label));
    out.text(text(contentType, "a content type", 0, 256)).bytes(sha256(digest));
  }
  for (const [key, value] of rest) out.encoded(encode(key)).encoded(encode(value));
  return out.done();
}

export function decodeClaims(payload: Uint8Array): Claims {
  const wire = map(decode(payload), "the claims");
  const claims = {
    tool: wire.get(KEY.tool),
    issued: wire.get(KEY.issued),
    expires: wire.get(KEY.expires),
    id: wire.get(KEY.id),
    nonce: wire.get(KEY.nonce),
    parts: list(wire.get(KEY.parts), "the list of parts", 1, MAX_PARTS).map(partFromWire),
    requestDigest: wire.get(KEY.request),
    revision: wire.get(KEY.revision),
    status: wire.get(KEY.status),
    sanitizer: optional(wire.get(KEY.sanitizer), sanitizerFromWire),
    notes: wire.get(KEY.notes),
    ...(wire.has(KEY.receiver) && { receiver: wire.get(KEY.receiver) }),
    ...(wire.has(KEY.sources) && { sources: list(wire.get(KEY.sources), "the sources").map(sourceFromWire) }),
    ...(wire.has(KEY.delegation) && { delegation: wire.get(KEY.delegation) }),
  } as Claims;
  // Encoding checks each value. Comparing refuses unknown claims, and lists that had to be sorted or folded.
  must(equal(payload, encodeClaims(claims)), "the claims are not in the one encoding");
  return claims;
}

function optionalClaims(claims: Claims): [number, unknown][] {
  const entries: [number, unknown][] = [
    [KEY.request, optional(claims.requestDigest, sha256)],
    [KEY.revision, optional(claims.revision, (revision) => text(revision, "the revision", 1, 256))],
    [KEY.status, optional(claims.status, status)],
    [KEY.sanitizer, claims.sanitizer && sanitizerToWire(claims.sanitizer)],
    [KEY.notes, claims.notes?.size === 0 ? undefined : optional(claims.notes, notes)],
    [KEY.receiver, optional(claims.receiver, toolName)],
    [KEY.sources, list(claims.sources ?? [], "the sources").length ? sourcesToWire(claims.sources!) : undefined],
    [KEY.delegation, optional(claims.delegation, (signed) => bytes(signed, "the delegation", 1))],
  ];
  return entries.filter(([, value]) => value !== undefined);
}

export function encodeLabel(label: Label): Uint8Array {
  let encoded = encodedLabels.get(label);
  if (!encoded) {
    const json = label.toJSON();
    encoded = encode(json === "TOP" ? json : [json.taints, json.readers === "*" ? true : json.readers]);
    encodedLabels.set(label, encoded);
  }
  return encoded;
}

export function labelFromWire(value: unknown): Label {
  if (value === "TOP") return Label.TOP;
  const [taints, readers] = list(value, "a label", 2, 2);
  return Label.from({ taints, readers: readers === true ? "*" : list(readers, "readers") } as LabelJSON);
}

function partFromWire(value: unknown) {
  const [label, contentType, digest] = list(value, "a part", 3, 3);
  return { label: labelFromWire(label), contentType, digest };
}

function sourceFromWire(value: unknown) {
  const [keyId, tool, revision] = list(value, "a source", 3, 3);
  return { keyId, tool, revision };
}

/** Sorted by their bytes, and without repeats. */
function sourcesToWire(sources: readonly Source[]): unknown[] {
  const rows = sources.map(({ keyId, tool, revision = "" }) => {
    const row = [sha256(keyId), toolName(tool), text(revision, "a source's revision", 0, 256)] as const;
    return { row, order: Buffer.concat([row[0], Buffer.from(`${row[1]}\0${row[2]}`)]) };
  });
  rows.sort((a, b) => a.order.compare(b.order));
  const distinct = rows.filter(({ order }, i) => !equal(order, rows[i - 1]?.order)).map(({ row }) => row);
  return list(distinct, "the list of sources", 1, 1024);
}

export function time(value: unknown): number {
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

function sanitizerFromWire(value: unknown) {
  const [declaration, inputDigests] = list(value, "the sanitizer claim", 2, 2);
  return { declaration, inputDigests };
}

function sanitizerToWire({ declaration, inputDigests }: NonNullable<Claims["sanitizer"]>): unknown[] {
  return [bytes(declaration, "the declaration", 1), list(inputDigests, "the list of inputs", 1, MAX_PARTS).map(sha256)];
}

function notes(value: unknown): Map<string, string> {
  const entries = [...map(value, "the notes", 1, 1024)];
  return new Map(entries.map(([name, note]) => [text(name, "a note's name"), text(note, "a note")]));
}
