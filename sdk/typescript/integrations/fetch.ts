/**
 * Signs the responses of a handler that takes a `Request` and returns a `Response`, as docs/http.md specifies.
 *
 *     export default { fetch: signFetch(handler, { tool: "web/fetch", key: "web.jwk", label: Label.from(["web"]) }) };
 *
 * @module
 */

import { digest } from "../src/bytes.js";
import { Label } from "../src/label.js";
import { claimsToBeEnvelope, MAX_ENVELOPE_BYTES } from "../src/parse.js";
import type { ToolResult } from "../src/seal.js";
import { integer, must, nonceFromHex, object, toolName } from "../src/shape.js";
import { readBody } from "./body.js";
import { SIGNER_OPTIONS, Signer, type SignerOptions, unwrap } from "./signer.js";
import { Statement } from "./statement.js";

export { addLabel } from "./statement.js";

export interface FetchOptions extends SignerOptions {
  readonly tool: string;
  /** For the body of a request that has a nonce. 16 MiB by default. */
  readonly maxRequestBytes?: number;
  /** 64 MiB by default. */
  readonly maxResponseBytes?: number;
  /** What a proxy in front removes from each path, such as "/tools". */
  readonly strippedPrefix?: string;
}

const NONCE = "Labelseal-Nonce";
const ENVELOPE = "application/vnd.labelseal.envelope+cbor";
const TEXT = "text/plain; charset=utf-8";
const FAILURE = "the adapter could not sign a response; see its log\n";
/** These describe the handler's body or say how to cache it, and would be false of an envelope. */
const OF_THE_BODY = [
  /^content-(digest|disposition|encoding|language|length|location|md5|range)$/,
  /^(accept-ranges|(repr-)?digest|etag|last-modified|location|trailer|transfer-encoding)$/,
  /^(age|cdn-cache-control|expires|surrogate-control)$/,
];

type Call = Required<Pick<ToolResult, "tool" | "nonce" | "requestDigest">>;

/** Signs each response, errors too, as a result of `tool`. A caller that sends no nonce gets the plain response. */
export function signFetch<R extends Request, Rest extends unknown[]>(
  handler: (request: R, ...rest: Rest) => Response | Promise<Response>,
  options: FetchOptions,
): (request: R, ...rest: Rest) => Promise<Response> {
  const adapter = new Adapter(options);
  return (request, ...rest) => adapter.serve(request, async (inner) => handler(inner as R, ...rest));
}

class Adapter {
  readonly #signer: Signer;
  readonly #tool: string;
  readonly #maxRequestBytes: number;
  readonly #maxResponseBytes: number;
  readonly #prefix: string;

  constructor(options: FetchOptions) {
    object(options, "the options", "tool", "maxRequestBytes", "maxResponseBytes", "strippedPrefix", ...SIGNER_OPTIONS);
    const { maxRequestBytes = 16 * 2 ** 20, maxResponseBytes = MAX_ENVELOPE_BYTES, strippedPrefix = "" } = options;
    must(/^(\/|$)/.test(strippedPrefix), "the stripped prefix must be a path that begins with /");
    this.#signer = new Signer(options);
    this.#tool = toolName(options.tool);
    this.#maxRequestBytes = integer(maxRequestBytes, "maxRequestBytes", 1);
    this.#maxResponseBytes = integer(maxResponseBytes, "maxResponseBytes", 1);
    this.#prefix = strippedPrefix.replace(/\/$/, "");
  }

  async serve(request: Request, handler: (request: Request) => Promise<Response>): Promise<Response> {
    let nonce: Uint8Array | undefined;
    try {
      if (request.headers.has(NONCE) && request.method !== "HEAD") nonce = nonceFromHex(request.headers.get(NONCE));
    } catch {
      return respond(400, TEXT, `${NONCE} must appear once, and hold 16 to 64 bytes in hexadecimal\n`);
    }
    const statement = new Statement(this.#signer.label, nonce);
    const run = (inner: Request) =>
      statement.run(handler.bind(undefined, inner)).catch((error) => {
        statement.add(Label.TOP); // A handler that did not finish may not have finished labelling.
        throw error;
      });
    if (!statement.signer) return varying(await run(request));
    if (!nonce || statement.signer !== statement) return run(request);

    const body = await readBody(request.body, this.#maxRequestBytes);
    if (!body) return respond(413, TEXT, `a request may have ${this.#maxRequestBytes} bytes\n`);
    const call = { tool: this.#tool, nonce, requestDigest: this.#requestDigest(request, body) };
    try {
      const response = await run(forSealing(request, body));
      const content = await statement.run(() => this.#wholeBody(response));
      await this.#signer.ready();
      return this.#sealed(call, response, content, statement.close());
    } catch (error) {
      await this.#signer.ready();
      return this.#fail(call, error);
    }
  }

  #requestDigest({ method, url, headers }: Request, body: Uint8Array): Uint8Array {
    const target = this.#prefix + url.replace(/^[^/]*\/\/[^/]*|#.*/g, "");
    const head = Buffer.from(`${method}\n${target}\n${headers.get("Content-Type") ?? ""}\n`, "latin1");
    return digest(Buffer.concat([head, body]));
  }

  /** Throws for a response that a signature would misrepresent. */
  async #wholeBody({ body, headers }: Response): Promise<Buffer> {
    const content = await readBody(body, this.#maxResponseBytes);
    must(content !== undefined, `a response may have ${this.#maxResponseBytes} bytes`);
    const coding = headers.get("Content-Encoding") || "identity";
    must(coding.toLowerCase() === "identity", "the handler set a Content-Encoding, though the request accepts none");
    const declared = Number(headers.get("Content-Length") ?? content.length);
    must(!body || declared === content.length, "the handler broke its own Content-Length");
    return content;
  }

  #sealed(call: Call, { status, headers }: Response, content: Buffer, label: Label): Response {
    const location = headers.get("Location");
    // A server behind this one signs, and its label did not get here.
    const isLost = claimsToBeEnvelope(content) || /labelseal-nonce/i.test(headers.get("Vary") ?? "");
    const result = unwrap(content, call.nonce, label) ?? {
      parts: [
        {
          label: isLost ? Label.TOP : label,
          content,
          contentType: headers.get("Content-Type") ?? "",
        },
      ],
      status,
      notes: location ? new Map([["location", location]]) : undefined,
    };
    const kept = [...headers].filter(([name]) => !OF_THE_BODY.some((pattern) => pattern.test(name)));
    // A failure shows outside, for balancers. Of the other statuses, some forbid a body and some get followed.
    return respond(status >= 400 ? status : 200, ENVELOPE, this.#signer.seal({ ...result, ...call }), kept);
  }

  #fail(call: Call, cause: unknown): Response {
    this.#signer.report(cause);
    try {
      const parts = [{ label: Label.TOP, content: FAILURE, contentType: TEXT }];
      return respond(500, ENVELOPE, this.#signer.seal({ ...call, parts, status: 500 }));
    } catch {
      return respond(500, TEXT, FAILURE);
    }
  }
}

/** A seal has no place for a content coding. The request keeps its class, which a framework may have extended. */
function forSealing(request: Request, body: Uint8Array): Request {
  const { url, method, signal } = request;
  const headers = new Headers(request.headers);
  headers.set("Accept-Encoding", "identity");
  return new (request.constructor as typeof Request)(url, { method, headers, signal, body: request.body && body });
}

function varying(response: Response): Response {
  try {
    response.headers.append("Vary", NONCE);
    return response;
  } catch {
    // The headers of a redirect, or of what fetch returned, cannot be changed.
    return varying(new Response(response.body, response));
  }
}

function respond(status: number, type: string, body: Uint8Array | string, kept: [string, string][] = []): Response {
  const headers = new Headers(kept);
  headers.set("Content-Type", type);
  headers.set("Cache-Control", "no-store");
  return varying(new Response(body, { status, headers }));
}
