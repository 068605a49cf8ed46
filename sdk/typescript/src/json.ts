import { decode } from "cborg/json";
import { must, text } from "./shape.js";

/** Parses UTF-8 JSON, and refuses a repeated name: JSON.parse would let `"taints":[]` replace `"taints":["web"]`. */
export function parseJSON(json: Uint8Array | string): unknown {
  const data = Buffer.from(json);
  try {
    const source = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
    const value: unknown = JSON.parse(source, (name, member) => {
      must(name.isWellFormed() && (typeof member !== "string" || member.isWellFormed()), "no lone surrogate");
      return member;
    });
    decode(Buffer.from(source.trim()), { useMaps: true, rejectDuplicateMapKeys: true });
    return value;
  } catch {
    // No cause: it would quote the input, which may be a private key given by mistake.
    throw new TypeError("labelseal: expected JSON, in UTF-8 and with no repeated name");
  }
}

/**
 * As parseJSON, but a number with a fraction or an exponent comes out as 0.5, so that 1.0 cannot pass for an integer.
 */
export function parsePayload(payload: Uint8Array): unknown {
  parseJSON(payload);
  const stringOrFraction = /("[^"\\]*(?:\\.[^"\\]*)*")|\d+[.eE][\d.eE+-]+/g;
  return JSON.parse(
    Buffer.from(payload)
      .toString()
      .replace(stringOrFraction, (_, string) => string ?? "0.5"),
  );
}

/** An RFC 3339 time, in seconds since 1970. The first second of the year 1 counts as absent. */
export function jsonTime(value: unknown, what: string): number {
  const seconds = optionalTime(value, what);
  must(seconds !== undefined, `${what} is missing`);
  return seconds;
}

export function optionalTime(value: unknown, what: string): number | undefined {
  if (value == null) return undefined;
  const time = text(value, what);
  const day = /^(\d{4}-\d\d-\d\d)T([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.exec(time)?.[1];
  const seconds = Date.parse(time) / 1000;
  // Date reads 30 February as a day in March.
  must(
    !!day && !Number.isNaN(seconds) && new Date(day).toISOString().startsWith(day),
    `${what} must be an RFC 3339 time`,
  );
  return seconds === -62_135_596_800 ? undefined : seconds;
}

/** In lower case, for comparing. */
export function jsonHex(value: unknown, what: string, digits: number): string {
  const given = text(value, what);
  must(given.length === digits && /^[0-9a-f]*$/i.test(given), `${what} must be ${digits} hexadecimal digits`);
  return given.toLowerCase();
}
