// Key files, read and explained as testvectors/keyfiles.json says.

import { createPrivateKey, createPublicKey, type KeyObject } from "node:crypto";
import { base64url, equal, fileText, fromBase64url } from "./bytes.js";
import { parseJSON } from "./json.js";
import { pointOf, soundKey } from "./key.js";
import { bytes, must } from "./shape.js";

const ONLY = "; only Ed25519 is supported";
const SEVERAL = "it holds more than one key";
const UNKNOWN = "not a JWK, a PEM key (PKCS #8 or SPKI) or an OpenSSH key";
const DAMAGED = "its PEM holds a damaged key, or one that is not Ed25519";
const KINDS = new Map([
  ["rsa", "an RSA key"],
  ["ec", "an ECDSA key"],
  ["oct", "a symmetric key"],
  ["x25519", "an X25519 key, for encryption"],
]);

/** Reads a private key that is not encrypted: a JWK, PKCS #8 in PEM, or an OpenSSH key. */
export function readPrivateKey(file: Uint8Array | string): KeyObject {
  const key = read(file);
  must(key !== "encrypted", "it is encrypted; decrypt it, or load it into an ssh-agent");
  must(key.type === "private", "this is a public key; signing needs the private one");
  return key;
}

export function readPublicFile(file: Uint8Array | string): KeyObject {
  const key = read(file);
  const isPublic = key !== "encrypted" && key.type === "public";
  must(isPublic, "this is a private key; give the public one, such as the .pub.jwk file");
  return soundKey(pointOf(key));
}

function read(file: Uint8Array | string): KeyObject | "encrypted" {
  must(typeof file === "string" || file instanceof Uint8Array, "a key must be the text or the bytes of its file");
  must(file.length <= 64 * 1024, "a key file may have 64 KiB");
  const source = fileText(file)
    .split(/[\r\n]/)
    .map((line) => line.trim())
    .filter((line) => !/^($|#|\/\/ )/.test(line))
    .join("\n");
  must(source !== "", "it is empty");
  const key = (source[0] === "{" ? fromJWK : source.includes("-----BEGIN ") ? fromPEM : fromLine)(source);
  if (key !== "encrypted") checkKind(key.asymmetricKeyType);
  return key;
}

function checkKind(kind = ""): void {
  must(kind === "ed25519", `this is ${KINDS.get(kind) ?? "another kind of key"}${ONLY}`);
}

/** A library's error can quote the secret, so none is passed on. */
function explained<T>(why: string, parse: () => T): T {
  try {
    return parse();
  } catch {
    throw new TypeError(`labelseal: ${why}`);
  }
}

function fromJWK(source: string): KeyObject {
  const notJSON = "not well-formed JSON; is it cut short, or is there a stray comma or a second key?";
  const { kty, crv, x, d } = explained(notJSON, () => JSON.parse(source));
  if (["RSA", "EC", "oct"].includes(kty)) checkKind(kty.toLowerCase());
  const [point, seed] = explained("not one well-formed Ed25519 JWK", () => {
    parseJSON(source);
    must(kty === "OKP" && crv === "Ed25519", "another curve");
    const half = (value: unknown) => bytes(fromBase64url(value, "a half"), "a half", 32, 32);
    return [half(x), d == null ? undefined : half(d)] as const;
  });
  return fromHalves(point, seed);
}

function fromHalves(point: Uint8Array, seed?: Uint8Array): KeyObject {
  const jwk = { kty: "OKP", crv: "Ed25519", x: base64url(point) };
  if (!seed) return createPublicKey({ format: "jwk", key: jwk });
  const key = createPrivateKey({ format: "jwk", key: { ...jwk, d: base64url(seed) } });
  must(equal(point, pointOf(key)), "its public half does not belong to its private half");
  return key;
}

function fromPEM(source: string): KeyObject | "encrypted" {
  const block = /^-----BEGIN (.+)-----\n((?:(?!-----).*\n)*)-----END \1-----$/m.exec(source);
  must(block !== null, "its PEM is damaged or cut short");
  const [kind, key] = [block[1]!, Buffer.from(block[2]!, "base64")];
  must(!/^(EC|RSA) /.test(kind), `this is an RSA or ECDSA key${ONLY}`);
  must(!source.includes("-----BEGIN ", block.index + 1), SEVERAL);
  must(kind !== "CERTIFICATE", "this is a certificate; give the key itself");
  if (kind === "ENCRYPTED PRIVATE KEY") return "encrypted";
  if (kind === "PUBLIC KEY") return explained(DAMAGED, () => createPublicKey({ key, format: "der", type: "spki" }));
  if (kind === "PRIVATE KEY") return explained(DAMAGED, () => createPrivateKey({ key, format: "der", type: "pkcs8" }));
  must(kind === "OPENSSH PRIVATE KEY", UNKNOWN);
  return fromOpenSSH(key);
}

/** The layout is in OpenSSH's PROTOCOL.key. */
function fromOpenSSH(data: Buffer): KeyObject | "encrypted" {
  must(data.toString("latin1", 0, 15) === "openssh-key-v1\0", DAMAGED);
  const field = fields(data.subarray(15), DAMAGED);
  const [cipher] = [field(), field(), field()];
  if (cipher.toString() !== "none") return "encrypted";
  field(4); // The count of keys, and the public one.
  const secret = fields(field(), DAMAGED);
  checkSSHKind(secret(8).toString());
  const [point, halves] = [secret(), secret()];
  must(point.length === 32 && halves.length === 64, DAMAGED);
  return fromHalves(point, halves.subarray(0, 32));
}

function fromLine(source: string): KeyObject {
  const lines = [...source.matchAll(/^(?:ssh|ecdsa)-\S+[ \t]+(\S+)/gm)];
  must(lines.length < 2, SEVERAL);
  const field = fields(Buffer.from(lines[0]?.[1] ?? "", "base64"), UNKNOWN);
  checkSSHKind(field().toString());
  const point = field();
  must(point.length === 32, UNKNOWN);
  return fromHalves(point);
}

function checkSSHKind(name: string): void {
  checkKind(name.startsWith("ecdsa-") ? "ec" : name.replace(/^ssh-/, ""));
}

/** Returns a function that skips some bytes, and then reads one of SSH's counted strings. */
function fields(data: Buffer, fault: string): (skip?: number) => Buffer {
  let end = 0;
  return (skip = 0) => {
    const start = end + skip + 4;
    end = start <= data.length ? start + data.readUInt32BE(start - 4) : Infinity;
    must(end <= data.length, fault);
    return data.subarray(start, end);
  };
}
