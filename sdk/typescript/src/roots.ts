// The chain of signatures in docs/trust-format.md, from the pin to the bundle.

import { type KeyObject, verify } from "node:crypto";
import { base64url, digest, fromBase64url, hex } from "./bytes.js";
import { jsonHex, jsonTime, parseJSON, parsePayload } from "./json.js";
import { KEY_ID, keyId, readPublicKey } from "./key.js";
import { integer, list, must, object, optional, text } from "./shape.js";

export interface Root {
  readonly digest: string;
  readonly expires: number;
  readonly threshold: number;
  readonly keys: KeySet;
  readonly publishers: KeySet;
}

type KeySet = ReadonlyMap<string, KeyObject>;

/** Returns the roots, oldest first, if the pin vouches for them all. */
export function readRoots(value: unknown, pin: string): Root[] {
  const roots: Root[] = [];
  for (const entry of list(value, "roots", 1, 1024)) {
    const jws = readJWS(entry, "root", 65_536);
    const previous = roots.at(-1);
    if (previous)
      must(jws.countSigners(previous.keys) >= previous.threshold, "a root lacks the signatures of the one before it");
    else must(jws.digest === pin, "the trust file is not that of the pin's fleet");

    const json = object(
      parsePayload(jws.payload),
      "a root",
      "version",
      "previous",
      "expires",
      "threshold",
      "keys",
      "publishers",
    );
    const follows = optional(json.previous ?? undefined, (digest) => jsonHex(digest, "previous", 64));
    must(json.version === roots.length + 1 && follows === previous?.digest, "a root is out of its place");
    const keys = readKeySet(json.keys, "a root's keys");
    const threshold = integer(json.threshold, "threshold", 1, keys.size);
    must((!previous && jws.signatures === 0) || jws.countSigners(keys) >= threshold, "a root lacks its own signatures");
    const publishers = readKeySet(json.publishers, "publishers");
    roots.push({
      digest: jws.digest,
      expires: jsonTime(json.expires, "a root's expires"),
      threshold,
      keys,
      publishers,
    });
  }
  return roots;
}

/** Returns the bundle's payload, if one of the root's publishers signed it. */
export function readPublished(value: unknown, root: Root): Uint8Array {
  const jws = readJWS(value, "bundle", Infinity);
  must(
    jws.signatures === 1 && jws.countSigners(root.publishers) === 1,
    "the bundle must have one signature, by a publisher",
  );
  return jws.payload;
}

function readKeySet(value: unknown, what: string): KeySet {
  const keys = list(value, what, 1, 32).map(readPublicKey);
  const byId = new Map(keys.map((key) => [base64url(keyId(key)), key]));
  must(byId.size === keys.length, `${what} must all be different`);
  return byId;
}

function readJWS(value: unknown, kind: "root" | "bundle", maxPayload: number) {
  const jws = object(value, `a ${kind}`, "payload", "signatures");
  const payload = fromBase64url(text(jws.payload, `a ${kind}'s payload`, 0, maxPayload), "a payload");
  const signatures = list(jws.signatures ?? [], "signatures", 0, 64).map((entry) => {
    const json = object(entry, "a signature", "protected", "signature");
    const { alg, kid, typ } = object(
      parseJSON(fromBase64url(text(json.protected, "a header", 0, 1024), "a header")),
      "a header",
      "alg",
      "kid",
      "typ",
    );
    const isByDigest = kind === "bundle" && typ === "application/vnd.labelseal.bundle-digest+json";
    must(
      alg === "EdDSA" && (isByDigest || typ === `application/vnd.labelseal.${kind}+json`),
      `a header must be that of a ${kind}, with EdDSA`,
    );
    must(KEY_ID.test(text(kid, "a header's kid")), "a header's kid must be a key id");
    return { kid, isByDigest, header: json.protected, signature: fromBase64url(json.signature, "a signature") };
  });
  const covered = (isByDigest: boolean) => (isByDigest ? base64url(digest(jws.payload as string)) : jws.payload);
  const hasSigned = ([id, key]: [string, KeyObject]) =>
    signatures.some(
      ({ kid, isByDigest, header, signature }) =>
        kid === id && verify(null, Buffer.from(`${header}.${covered(isByDigest)}`), key, signature),
    );
  return {
    payload,
    digest: hex(digest(payload)),
    signatures: signatures.length,
    countSigners: (keys: KeySet) => [...keys].filter(hasSigned).length,
  };
}
