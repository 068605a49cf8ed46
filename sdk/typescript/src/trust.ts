import { type Bundle, type EnrolledKey, readBundle } from "./bundle.js";
import { base64url, fileText, hex } from "./bytes.js";
import type { Claims } from "./claims.js";
import { jsonHex, parseJSON } from "./json.js";
import { type Root, readPublished, readRoots } from "./roots.js";
import { must, object, text } from "./shape.js";

export const MAX_FILE_BYTES = 128 * 2 ** 20;
/** More than the most roots and signatures need. Parsing millions of values would take long, and much memory. */
const MAX_PUNCTUATION = 2 ** 18;

/** A trust file that a pin vouches for. Only {@link Trust.load} makes one. */
export class Trust {
  readonly #roots: readonly Root[];
  readonly #bundle: Bundle;

  private constructor(roots: readonly Root[], bundle: Bundle) {
    this.#roots = roots;
    this.#bundle = bundle;
  }

  /**
   * Checks a trust file against the fleet's pin, and throws if it fails. Pass the one in
   * use as `kept`, so that an older file cannot undo a revocation.
   */
  static load(file: Uint8Array | string, pin: string, kept?: Trust): Trust {
    must(Buffer.byteLength(file) <= MAX_FILE_BYTES, "a trust file may have 128 MiB");
    const source = fileText(file);
    const punctuation = /[{[,]/g;
    for (let count = 1; punctuation.test(source); count++) {
      must(count <= MAX_PUNCTUATION, "a trust file has too many roots or signatures");
    }
    const json = object(parseJSON(source), "a trust file", "format", "roots", "bundle");
    must(json.format === "labelseal-trust/1", "a trust file's format must be labelseal-trust/1");
    const roots = readRoots(json.roots, jsonHex(text(pin, "the pin").trim(), "the pin", 64));
    const trust = new Trust(roots, readBundle(readPublished(json.bundle, roots.at(-1)!), roots));
    must(!kept || trust.mayReplace(kept), "the trust file is older than the kept one, or a fork of it");
    return trust;
  }

  /** The second since 1970 from which it trusts nobody. */
  get expires(): number {
    return Math.min(this.#bundle.expires, this.#roots.at(-1)!.expires);
  }

  /** @internal */
  key(kid: Uint8Array): EnrolledKey | undefined {
    return this.#bundle.keys.get(base64url(kid));
  }

  /** @internal */
  revokes(key: EnrolledKey, { id, revision = "" }: Partial<Pick<Claims, "id" | "revision">>): boolean {
    const { revoked } = this.#bundle;
    return (
      revoked.key.has(key.id) || (!!id && revoked.claim.has(hex(id))) || revoked.revision.has(`${key.name}@${revision}`)
    );
  }

  /** @internal */
  revokesDelegate(kid: Uint8Array, delegationId: Uint8Array): boolean {
    return this.#bundle.revoked.key.has(base64url(kid)) || this.#bundle.revoked.claim.has(hex(delegationId));
  }

  /** @internal */
  mayReplace(kept: Trust): boolean {
    if (!kept.#roots.every((root, i) => root.digest === this.#roots[i]?.digest)) return false;
    const [next, last] = [this.#bundle, kept.#bundle];
    if (this.#roots.length > kept.#roots.length || next.digest === last.digest) return true;
    const keeps = (kind: keyof Bundle["revoked"]) =>
      [...last.revoked[kind]].every((target) => next.revoked[kind].has(target));
    return next.version > last.version && keeps("key") && keeps("claim") && keeps("revision");
  }
}
