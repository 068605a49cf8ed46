// "The bundle" in docs/trust-format.md.

import type { KeyObject } from "node:crypto";
import { base64url, digest, hex } from "./bytes.js";
import { jsonHex, jsonTime, optionalTime, parsePayload } from "./json.js";
import { KEY_ID, keyId, readPublicKey } from "./key.js";
import { Label, type LabelJSON, reader, tag } from "./label.js";
import type { Root } from "./roots.js";
import { integer, list, must, object, text, toolName } from "./shape.js";

export interface Bundle {
  readonly digest: string;
  readonly version: number;
  readonly expires: number;
  readonly keys: ReadonlyMap<string, EnrolledKey>;
  readonly revoked: Record<"key" | "claim" | "revision", Set<string>>;
}

export interface EnrolledKey {
  readonly id: string;
  readonly name: string;
  readonly role: "adapter" | "authority" | "approver";
  readonly publicKey: KeyObject;
  readonly notBefore: number;
  readonly notAfter: number;
  readonly tools: readonly string[];
  readonly floor: Label;
}

export function readBundle(payload: Uint8Array, roots: readonly Root[]): Bundle {
  const json = object(
    parsePayload(payload),
    "the bundle",
    "root_version",
    "root_digest",
    "version",
    "issued",
    "expires",
    "keys",
    "revocations",
  );
  const isForNewest =
    json.root_version === roots.length && jsonHex(json.root_digest, "root_digest", 64) === roots.at(-1)?.digest;
  must(isForNewest, "the bundle must be for the newest root");
  jsonTime(json.issued, "issued");
  const enrolled = list(json.keys, "the bundle's keys", 0, 131_072).map(readKey);
  const keys = new Map(enrolled.map((key) => [key.id, key]));
  must(keys.size === enrolled.length, "a key is enrolled twice");
  return {
    digest: hex(digest(payload)),
    version: integer(json.version, "the bundle's version", 1),
    expires: jsonTime(json.expires, "the bundle's expires"),
    keys,
    revoked: readRevocations(json.revocations),
  };
}

function readKey(value: unknown): EnrolledKey {
  const json = object(
    value,
    "an enrolled key",
    "name",
    "role",
    "jwk",
    "not_before",
    "not_after",
    "tools",
    "floor",
    "removes",
    "adds_readers",
  );
  const { role } = json;
  must(
    role === "adapter" || role === "authority" || role === "approver",
    "a role must be adapter, authority or approver",
  );
  const floor = Label.from(json.floor as LabelJSON | undefined);
  must(role === "adapter" || floor.isTop, "only an adapter has a floor");
  const releases = [...patterns(json.removes, tag), ...patterns(json.adds_readers, reader)];
  must(role === "authority" || releases.length === 0, "only an authority removes taints or adds readers");
  const publicKey = readPublicKey(json.jwk);
  return {
    id: base64url(keyId(publicKey)),
    name: keyName(json.name),
    role,
    publicKey,
    notBefore: jsonTime(json.not_before, "not_before"),
    notAfter: jsonTime(json.not_after, "not_after"),
    tools: patterns(json.tools, toolName),
    floor,
  };
}

function readRevocations(value: unknown): Bundle["revoked"] {
  const revoked = { key: new Set<string>(), claim: new Set<string>(), revision: new Set<string>() };
  for (const entry of list(value, "revocations", 0, 1_048_576)) {
    const record = object(entry, "a revocation", "kind", "target", "time", "reason");
    optionalTime(record.time, "a revocation's time");
    text(record.reason ?? "", "a revocation's reason");
    const target = text(record.target, "a revocation's target");
    if (record.kind === "claim") {
      revoked.claim.add(jsonHex(target, "a revoked claim", 32));
    } else if (record.kind === "key") {
      must(KEY_ID.test(target), "a revoked key must be a key id");
      revoked.key.add(target);
    } else {
      must(record.kind === "revision", "a revocation's kind must be key, claim or revision");
      const [name, ...revision] = target.split("@");
      // NAME@ stands for a seal that states no revision.
      revoked.revision
        .add(`${keyName(name)}@`)
        .add(`${name}@${text(revision.join("@"), "a revoked revision", 1, 256)}`);
    }
  }
  return revoked;
}

function keyName(value: unknown): string {
  const name = text(value, "a key's name", 1, 128);
  must(/^(?!-)[\w.:/-]+$/.test(name) && !KEY_ID.test(name), "a key's name must be a name, and not a key id");
  return name;
}

export function matches(patterns: readonly string[], tool: string): boolean {
  return patterns.some((pattern) => (pattern.endsWith("*") ? tool.startsWith(pattern.slice(0, -1)) : tool === pattern));
}

export function patterns(value: unknown, check: (name: string) => string): string[] {
  return list(value ?? [], "patterns").map((entry) => {
    const pattern = text(entry, "a pattern");
    const stem = pattern.replace(/\*$/, "");
    must(
      pattern === "*" || (!stem.includes("*") && check(stem) === stem),
      "a pattern must be a name, a name and *, or *",
    );
    return pattern;
  });
}
