import { createHash } from "node:crypto";
import { must, text } from "./shape.js";

/** SHA-256, the format's only digest. A string stands for its UTF-8. */
export function digest(data: Uint8Array | string): Uint8Array {
  return createHash("sha256").update(data).digest();
}

export function equal(a: Uint8Array, b: Uint8Array | undefined): boolean {
  return b !== undefined && Buffer.compare(a, b) === 0;
}

export function hex(data: Uint8Array): string {
  return Buffer.from(data).toString("hex");
}

/** Reads UTF-8, or UTF-16 after its byte-order mark, as PowerShell writes it. */
export function fileText(file: Uint8Array | string): string {
  if (typeof file === "string") return file.replace(/^\ufeff/, "");
  const mark = hex(file.subarray(0, 2));
  return new TextDecoder(mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8").decode(file);
}

export function base64url(data: Uint8Array): string {
  return Buffer.from(data).toString("base64url");
}

export function fromBase64url(value: unknown, what: string): Buffer {
  const data = Buffer.from(text(value, what), "base64url");
  must(base64url(data) === value, `${what} must be base64url, with no padding`); // Buffer skips what it cannot read.
  return data;
}
