import * as cborg from "cborg";

export const BYTES = 2;
export const ARRAY = 4;

/** Writes the one encoding: RFC 8949, section 4.2.1. */
export function encode(value: unknown): Uint8Array {
  return cborg.encode(value, cborg.rfc8949EncodeOptions);
}

/** Lets other encodings through, so encode what you take from it, and compare. */
export function decode(data: Uint8Array): unknown {
  return cborg.decode(data, { useMaps: true });
}

/**
 * Reads the shortest head of a major type, if one is at `offset`. Limits go by the head
 * alone, which a decoder cannot report without first reading all that follows.
 */
export function head(data: Uint8Array, offset: number, major: number): { size: number; end: number } | undefined {
  const first = data[offset];
  if (first === undefined || first >> 5 !== major || (first & 31) > 27) return undefined;
  if ((first & 31) < 24) return { size: first & 31, end: offset + 1 };
  const width = 2 ** ((first & 31) - 24);
  const end = offset + 1 + width;
  const size = data.subarray(offset + 1, end).reduce((sum, byte) => sum * 256 + byte, 0);
  const least = width === 1 ? 24 : 256 ** (width / 2);
  return end <= data.length && size >= least ? { size, end } : undefined;
}

export function byteString(data: Uint8Array, offset: number): { value: Uint8Array; end: number } | undefined {
  const found = head(data, offset, BYTES);
  if (!found || found.end + found.size > data.length) return undefined;
  const end = found.end + found.size;
  return { value: data.subarray(found.end, end), end };
}
