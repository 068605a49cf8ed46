import { type KeyObject, sign, verify } from "node:crypto";
import { equal } from "./bytes.js";
import { ARRAY, BYTES, byteString, decode, MAP, Writer } from "./cbor.js";
import { bytes, list, map, must } from "./shape.js";

export const MAX_SEAL_BYTES = 262_144;

const TAG_18 = 0xd2;
const SEAL = "application/vnd.labelseal.seal+cwt";
const EDDSA = -8;
const ALGORITHMS: readonly unknown[] = [EDDSA, -19];

/** A seal's COSE_Sign1. Holding one says nothing about its signature. */
export interface Sign1 {
  readonly header: Uint8Array;
  readonly kid: Uint8Array;
  readonly payload: Uint8Array;
  readonly signature: Uint8Array;
}

export function signPayload(payload: Uint8Array, key: KeyObject, kid: Uint8Array): Uint8Array {
  const header = signedHeader(kid, SEAL);
  return encodeSign1({ header, kid, payload, signature: sign(null, signedBytes(header, payload), key) });
}

export function signedHeader(kid: Uint8Array, type: string): Uint8Array {
  return encodeHeader(EDDSA, kid, type);
}

export function isSignedBy({ header, payload, signature }: Sign1, key: KeyObject): boolean {
  return verify(null, signedBytes(header, payload), key, signature);
}

export function decodeSign1(seal: Uint8Array, type = SEAL): Sign1 {
  const [protectedBytes, , payload, signature] = list(decode(seal.subarray(1)), "a COSE_Sign1", 4, 4);
  const fields = map(decode(bytes(protectedBytes, "the header")), "the header");
  must(ALGORITHMS.includes(fields.get(1)), "the algorithm must be Ed25519");
  const kid = bytes(fields.get(4), "the key id", 32, 32);
  const sign1 = {
    header: encodeHeader(fields.get(1) as number, kid, type),
    kid,
    payload: bytes(payload, "the payload"),
    signature: bytes(signature, "the signature", 64, 64),
  };
  // Also checks the tag, the type, and that there is no other header.
  must(equal(seal, encodeSign1(sign1)), "the seal is not in the one encoding");
  return sign1;
}

export function namesAnotherAlgorithm(seal: Uint8Array): boolean {
  const header = seal[0] === TAG_18 && seal[1] === 0x84 ? byteString(seal, 2) : undefined;
  try {
    const algorithm = map(header && decode(header.value), "the header").get(1);
    const named = typeof algorithm === "string" || typeof algorithm === "bigint" || Number.isInteger(algorithm);
    return named && !ALGORITHMS.includes(algorithm);
  } catch {
    return false;
  }
}

function encodeHeader(algorithm: number, kid: Uint8Array, type: string): Uint8Array {
  return new Writer(96)
    .head(MAP, 3)
    .head(0, 1)
    .head(1, -1 - algorithm)
    .head(0, 4)
    .bytes(kid)
    .head(0, 16)
    .text(type)
    .done();
}

export function encodeSign1({ header, payload, signature }: Sign1): Uint8Array {
  const out = new Writer(payload.length + 192).head(6, 18).head(ARRAY, 4);
  return out.bytes(header).head(MAP, 0).bytes(payload).bytes(signature).done();
}

export function signedBytes(header: Uint8Array, payload: Uint8Array): Uint8Array {
  const out = new Writer(payload.length + 128).head(ARRAY, 4).text("Signature1");
  return out.bytes(header).head(BYTES, 0).bytes(payload).done();
}
