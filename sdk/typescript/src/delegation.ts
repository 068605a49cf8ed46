// "Delegation" in docs/format.md.

import type { KeyObject } from "node:crypto";
import { matches, patterns } from "./bundle.js";
import { digest, equal, hex } from "./bytes.js";
import { decode, encode, MAP, Writer } from "./cbor.js";
import { encodeLabel, labelFromWire, time } from "./claims.js";
import { decodeSign1, isSignedBy, type Sign1 } from "./cose.js";
import { keyId, pointOf, soundKey } from "./key.js";
import type { Label } from "./label.js";
import { bytes, integer, list, map, must, toolName } from "./shape.js";

export const DELEGATION = "application/vnd.labelseal.delegation+cwt";
export const MAX_DELEGATION_SECONDS = 86_400;
const KEY = { expires: 4, start: 5, id: 7, to: -65558, tools: -65559, floor: -65560 } as const;
const MAX_REMEMBERED = 4096;

export interface Terms {
  readonly start: number;
  readonly expires: number;
  readonly id: Uint8Array;
  readonly to: Uint8Array;
  readonly tools: readonly string[];
  readonly floor: Label;
}

/** What a delegation says of itself. Anyone could have written it. */
export interface Delegation extends Terms {
  readonly signed: Uint8Array;
  readonly sign1: Sign1;
}

export function encodeTerms(terms: Terms): Uint8Array {
  const out = new Writer().head(MAP, 6);
  for (const name of ["expires", "start", "id", "to", "tools"] as const) {
    out.encoded(encode(KEY[name])).encoded(encode(terms[name]));
  }
  return out.encoded(encode(KEY.floor)).encoded(encodeLabel(terms.floor)).done();
}

export function decodeDelegation(signed: Uint8Array): Delegation {
  const sign1 = decodeSign1(signed, DELEGATION);
  const wire = map(decode(sign1.payload), "a delegation");
  const start = time(wire.get(KEY.start));
  const terms = {
    start,
    expires: integer(time(wire.get(KEY.expires)), "a delegation's expiry", start + 1, start + MAX_DELEGATION_SECONDS),
    id: bytes(wire.get(KEY.id), "a delegation's id", 16, 16),
    to: bytes(wire.get(KEY.to), "a delegate's key", 32, 32),
    tools: [...new Set(patterns(list(wire.get(KEY.tools), "a delegation's tools", 1, 256), toolName))].sort(),
    floor: labelFromWire(wire.get(KEY.floor)),
  };
  must(equal(sign1.payload, encodeTerms(terms)), "the delegation is not in the one encoding");
  return { ...terms, signed, sign1 };
}

/** The delegates of delegations whose signatures were good. That says nothing of trust, which is asked at each use. */
const good = new Map<string, KeyObject>();

/** Returns the key with this id, if `parent`, the key that the header names, delegated to it. */
export function delegateOf(delegation: Delegation, parent: KeyObject, kid: Uint8Array): KeyObject | undefined {
  const name = hex(digest(delegation.signed));
  let key = good.get(name);
  if (!key) {
    if (!isSignedBy(delegation.sign1, parent)) return undefined;
    try {
      key = soundKey(delegation.to);
    } catch {
      return undefined;
    }
    if (good.size >= MAX_REMEMBERED) good.clear();
    good.set(name, key);
  }
  return equal(kid, keyId(key)) ? key : undefined;
}

const lastUsed = new WeakMap<KeyObject, Delegation>();

/** Reads a delegation that a signer was given, and throws unless it holds for this key now. */
export function ownDelegation(signed: Uint8Array, key: KeyObject, now: number, tool?: string): Delegation {
  let delegation = lastUsed.get(key);
  if (!equal(bytes(signed, "the delegation"), delegation?.signed) || !delegation) {
    delegation = readDelegation(signed);
    must(equal(delegation.to, pointOf(key)), "the delegation is for another key");
    lastUsed.set(key, delegation);
  }
  must(now < delegation.expires, "the delegation has expired");
  const isCovered = tool === undefined || matches(delegation.tools, toolName(tool));
  must(isCovered, `the delegation does not cover the tool ${tool}`);
  return delegation;
}

export function readDelegation(file: Uint8Array): Delegation {
  try {
    return decodeDelegation(Uint8Array.from(file));
  } catch (cause) {
    throw new TypeError('labelseal: expected a delegation, as "envelope-tool delegate" writes it', { cause });
  }
}
