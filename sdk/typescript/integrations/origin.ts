// Where a trust file is published: a path, or a URL.

import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { Readable } from "node:stream";
import { must } from "../src/shape.js";
import { MAX_FILE_BYTES } from "../src/trust.js";
import { readBody } from "./body.js";

const MAX_REDIRECTS = 5;
/** Many hosts derive an ETag from size and time, so a renewed file can have the tag of the old one. */
const ETAG_MILLISECONDS = 600_000;

export class Origin {
  readonly #location: URL | string;
  readonly #timeout: number;
  #last: { etag: string | null; file: Buffer; time: number } | undefined;

  constructor(location: string, timeoutSeconds: number) {
    this.#location = location.includes("://") ? secure(location.trim()) : resolve(location);
    this.#timeout = Math.ceil(timeoutSeconds * 1000);
  }

  /** Makes the next read fetch the whole file. */
  forget(): void {
    this.#last = undefined;
  }

  async read(): Promise<Buffer> {
    if (typeof this.#location === "string") {
      return whole(Readable.toWeb(createReadStream(this.#location)) as ReadableStream<Uint8Array>);
    }
    const last = this.#last && Math.abs(Date.now() - this.#last.time) < ETAG_MILLISECONDS ? this.#last : undefined;
    const signal = AbortSignal.timeout(this.#timeout);
    for (let url = this.#location, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const { status, headers, body } = await get(url, last?.etag, signal);
      if (status === 200) {
        this.#last = { etag: headers.get("ETag"), file: await whole(body), time: Date.now() };
        return this.#last.file;
      }
      await body?.cancel();
      if (status === 304 && last?.etag) return last.file;
      const location = [301, 302, 303, 307, 308].includes(status) && headers.get("Location");
      must(!!location, `the trust file's URL gave the HTTP status ${status}`);
      const next = secure(location, url);
      must(url.protocol === "http:" || next.protocol === "https:", "the trust file's URL redirects away from HTTPS");
      url = next;
    }
    throw new Error(`labelseal: the trust file's URL has more than ${MAX_REDIRECTS} redirects`);
  }
}

function get(url: URL, etag: string | null | undefined, signal: AbortSignal): Promise<Response> {
  const headers = new Headers({ "Cache-Control": "no-cache" });
  if (etag) headers.set("If-None-Match", etag);
  if (url.username || url.password) {
    const login = percentDecode(`${url.username}:${url.password}`);
    headers.set("Authorization", `Basic ${Buffer.from(login).toString("base64")}`);
  }
  return fetch(url.origin + url.pathname + url.search, { signal, redirect: "manual", headers });
}

async function whole(body: ReadableStream<Uint8Array> | null): Promise<Buffer> {
  const file = await readBody(body, MAX_FILE_BYTES);
  must(file !== undefined, "a trust file may have 128 MiB");
  return file;
}

function secure(location: string, base?: URL): URL {
  must(URL.canParse(location, base?.href), "the trust file's URL is malformed"); // Node's error quotes it.
  const url = new URL(location, base);
  const isLoopback = /^(localhost|\[::1\]|127(\.\d+){3})$/.test(url.hostname);
  const isSecure = url.protocol === "https:" || (url.protocol === "http:" && isLoopback);
  must(isSecure, "a trust file's URL must be HTTPS; plain HTTP is for loopback only");
  return url;
}
