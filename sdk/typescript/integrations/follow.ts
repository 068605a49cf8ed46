// Follows a file that may be replaced: a key, or a delegation.

import { readFileSync, type Stats, statSync } from "node:fs";
import { resolve } from "node:path";
import { must } from "../src/shape.js";

/** How long a copy over the file may take. */
const REWRITE_MILLISECONDS = 2000;

export function follow<T>(given: string, parse: (file: Buffer) => T): () => T {
  const isPipe = !statUnquoted(given).isFile();
  const path = resolve(given);
  const read = (file: Buffer) => {
    try {
      return parse(file);
    } catch (error) {
      throw new TypeError((error as Error).message.replace(/^(labelseal: )?/, () => `labelseal: ${path}: `));
    }
  };
  let data = readFileSync(path);
  let value = read(data);
  let settled: Stats | undefined;
  return () => {
    if (isPipe) return value;
    const stats = statSync(path);
    if (settled && isUnchanged(settled, stats)) return value;
    // Within one tick of the file system's clock, a second change could leave the same times.
    const isSettled = Date.now() - Math.max(stats.mtimeMs, stats.ctimeMs) >= REWRITE_MILLISECONDS;
    const now = readFileSync(path);
    try {
      if (!now.equals(data)) [value, data] = [read(now), now];
      settled = isSettled ? stats : undefined;
    } catch (error) {
      if (Math.abs(Date.now() - statSync(path).mtimeMs) >= REWRITE_MILLISECONDS) throw error;
    }
    return value;
  };
}

function isUnchanged(a: Stats, b: Stats): boolean {
  return a.ino === b.ino && a.size === b.size && a.mtimeMs === b.mtimeMs && a.ctimeMs === b.ctimeMs;
}

/** The system's error would quote a key that was given in place of its path. */
function statUnquoted(path: string): Stats {
  must(!/"kty"|PRIVATE KEY-----/.test(path), "this is a key, where the path of its file belongs: use readPrivateKey");
  try {
    return statSync(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    must(!mayBeEncodedKey(path), `the key's path is not shown, since it may be the key itself: ${code}`);
    throw error;
  }
}

/** A seed has 64 digits in hexadecimal, and 43 in base64. Any other form of a key is longer. */
function mayBeEncodedKey(path: string): boolean {
  const isBase64 = path.match(/[\w+/-]{40,}/g)?.some((run) => /[A-Z]/.test(run));
  return !/\.[a-z0-9]{1,8}$/i.test(path) && (isBase64 || /[0-9a-f]{64}/i.test(path));
}
