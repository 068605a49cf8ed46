// Steps 1 to 9 of "Verifying" in docs/format.md.

import { equal } from "./bytes.js";
import { ARRAY, BYTES, byteString, head, TEXT } from "./cbor.js";
import { type Claims, decodeClaims, MAX_PARTS } from "./claims.js";
import { decodeSign1, MAX_SEAL_BYTES, namesAnotherAlgorithm, type Sign1 } from "./cose.js";
import { type Delegation, decodeDelegation } from "./delegation.js";

export const MAX_ENVELOPE_BYTES = 64 * 2 ** 20;

export type ParseReason = "too-large" | "absent" | "malformed" | "unsupported";

export interface Envelope {
  readonly sign1: Sign1;
  readonly claims: Claims;
  readonly delegation?: Delegation;
  readonly contents: readonly Uint8Array[];
}

interface Refusal {
  readonly reason: ParseReason;
  /** Present if the outer array is sound. */
  readonly contents?: readonly Uint8Array[];
}

const NAME = Buffer.from("labelseal/");
const SEAL_OFFSET = 13;

export function claimsToBeEnvelope(data: Uint8Array): boolean {
  return equal(NAME, data.subarray(2, 12)) && data[0]! >> 5 === ARRAY && data[1]! >> 5 === TEXT;
}

export function parse(data: Uint8Array, maxBytes: number): Envelope | Refusal {
  if (!(data.length <= maxBytes)) return { reason: "too-large" };

  if (!claimsToBeEnvelope(data)) return { reason: "absent" };
  const [first, second] = data;
  const isVersion1 = second === 0x6b && data[12] === 0x31;
  if (data.length === 12 || (isVersion1 && first !== 0x83)) return { reason: "malformed" };
  if (!isVersion1) return { reason: "unsupported" };

  if ((head(data, SEAL_OFFSET, BYTES)?.size ?? 0) > MAX_SEAL_BYTES) return { reason: "too-large" };
  const seal = byteString(data, SEAL_OFFSET);
  if (!seal) return { reason: "malformed" };
  const array = head(data, seal.end, ARRAY);
  if (array && array.size > MAX_PARTS) return { reason: "too-large" };
  const contents = array && readContents(data, array.end, array.size);

  if (namesAnotherAlgorithm(seal.value)) return { reason: "unsupported", contents };
  if (!contents) return { reason: "malformed" };
  try {
    const sign1 = decodeSign1(seal.value);
    const claims = decodeClaims(sign1.payload);
    return { sign1, claims, contents, delegation: claims.delegation && decodeDelegation(claims.delegation) };
  } catch {
    return { reason: "malformed", contents };
  }
}

function readContents(data: Uint8Array, offset: number, count: number): Uint8Array[] | undefined {
  const contents = [];
  while (contents.length < count) {
    const content = byteString(data, offset);
    if (!content) return undefined;
    contents.push(content.value);
    offset = content.end;
  }
  return count > 0 && offset === data.length ? contents : undefined;
}
