// Verifies the trust file on standard input with npm's jose, and prints who
// signed each document. Any bad signature ends it with an error.
import { json } from "node:stream/consumers";
import { base64url, calculateJwkThumbprint, decodeProtectedHeader, flattenedVerify, generalVerify, importJWK } from "jose";

const payloadOf = (jws) => JSON.parse(new TextDecoder().decode(base64url.decode(jws.payload)));

async function signersOf(jws, type, jwks) {
  const byID = new Map();
  for (const jwk of jwks) byID.set(await calculateJwkThumbprint(jwk), await importJWK(jwk, "EdDSA"));
  const signers = [];
  for (const signature of jws.signatures) {
    const key = byID.get(decodeProtectedHeader(signature).kid);
    const { protectedHeader } = await flattenedVerify({ payload: jws.payload, ...signature }, key, { algorithms: ["EdDSA"] });
    if (protectedHeader.typ !== `application/vnd.labelseal.${type}+json`) throw new Error("wrong typ");
    await generalVerify(jws, key);
    signers.push(protectedHeader.kid);
  }
  return signers;
}

const file = await json(process.stdin);
let root = { keys: [] };
for (const jws of file.roots) {
  const previous = root;
  root = payloadOf(jws);
  console.log((await signersOf(jws, "root", [...previous.keys, ...root.keys])).join(" "));
}
console.log((await signersOf(file.bundle, "bundle", root.publishers)).join(" "));
