import { createPublicKey, type KeyObject } from "node:crypto";
import { base64url, digest, fromBase64url, hex } from "./bytes.js";
import { bytes, must } from "./shape.js";

/** 32 bytes in base64url, whose last character has two bits to spare. */
export const KEY_ID = /^[\w-]{42}[AEIMQUYcgkosw048]$/;

const keyIds = new WeakMap<KeyObject, Uint8Array>();

/** The RFC 7638 thumbprint of a key's public half. */
export function keyId(key: KeyObject): Uint8Array {
  must(key.asymmetricKeyType === "ed25519", "the key must be Ed25519");
  if (!keyIds.has(key)) {
    keyIds.set(key, digest(JSON.stringify({ crv: "Ed25519", kty: "OKP", x: base64url(pointOf(key)) })));
  }
  return keyIds.get(key)!;
}

export function readPublicKey(jwk: unknown): KeyObject {
  const { kty, crv, x, d } = Object(jwk) as Record<string, unknown>;
  must(kty === "OKP" && crv === "Ed25519" && d == null, "a JWK must be a public Ed25519 key");
  return soundKey(bytes(fromBase64url(x, "a JWK's x"), "a JWK's x", 32, 32));
}

/** The 32 bytes of a key's public half. */
export function pointOf(key: KeyObject): Uint8Array {
  return (key.type === "private" ? createPublicKey(key) : key).export({ format: "der", type: "spki" }).subarray(-32);
}

const P = 2n ** 255n - 19n;

/** node:crypto takes any 32 bytes for a key, and anyone can sign for a point of small order. */
export function soundKey(encoded: Uint8Array): KeyObject {
  const y = BigInt.asUintN(255, BigInt(`0x${hex(Uint8Array.from(encoded).reverse())}`));
  // On the curve of RFC 8032, x² = u / v.
  const [u, v] = [121666n * (y * y - 1n), 121666n - 121665n * y * y];
  // The eight points of small order are those with y = 0, x = 0 or x² = -y².
  const isSmall = (y * u * (u + v * y * y)) % P === 0n;
  const isPoint = y < P && (u % P === 0n || power(((u * v) % P) + P, (P - 1n) / 2n) === 1n);
  must(isPoint, "not the 32-byte canonical encoding of a curve point");
  must(!isSmall, "a small-order point, for which anyone can sign");
  return createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: base64url(encoded) } });
}

function power(base: bigint, exponent: bigint): bigint {
  return exponent === 0n ? 1n : (power((base * base) % P, exponent / 2n) * (exponent % 2n ? base : 1n)) % P;
}
