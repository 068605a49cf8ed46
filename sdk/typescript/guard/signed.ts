// Calls to tools that sign their results, from inside a guarded function.

import { readBody } from "../integrations/body.js";
import { digest, hex } from "../src/bytes.js";
import { MAX_ENVELOPE_BYTES } from "../src/parse.js";
import { must } from "../src/shape.js";
import type { Result, Run } from "./api.js";
import { running } from "./steps.js";

/** A connected `Client` of the official MCP SDK, version 1 or 2. */
export interface McpClient {
  request(request: never, schema: never, options?: never): Promise<unknown>;
  listTools(params?: { cursor?: string }): Promise<{
    tools: { name: string; description?: string; inputSchema: object }[];
    nextCursor?: string;
  }>;
}

async function signed(send: (run: Run) => Promise<Result>): Promise<string> {
  const attempt = running();
  const isFree = !!attempt && !attempt.statement.isClosed && !attempt.signed;
  must(isFree, "a signed tool can be called only inside a guarded function, once in each call");
  attempt.signed = { failed: true };
  try {
    attempt.signed = await send(attempt.step.run);
  } catch (error) {
    console.warn(`labelseal: ${attempt.call.name} gave no answer:`, error); // It may quote the peer.
  }
  return attempt.standIn;
}

/**
 * Posts `body` as JSON to a tool that signs, and follows no redirect. Return its result as it is:
 * the guard puts the content in its place.
 */
export function callHttp(
  url: string | URL,
  body: unknown,
  { headers, signal }: Pick<RequestInit, "headers" | "signal"> = {},
): Promise<string> {
  const [{ pathname, search, host }, sent, type] = [new URL(url), JSON.stringify(body), "application/json"];
  return signed(async ({ nonce }) => {
    const fields = new Headers(headers);
    fields.set("Content-Type", type);
    fields.set("Labelseal-Nonce", nonce);
    const response = await fetch(url, { method: "POST", headers: fields, body: sent, redirect: "manual", signal });
    const content = await readBody(response.body, MAX_ENVELOPE_BYTES);
    must(content !== undefined, "the response is too large");
    const request = hex(digest(`POST\n${pathname}${search}\n${type}\n${sent}`));
    const content_type = response.headers.get("Content-Type") ?? "";
    return { http: { body: content.toString("base64"), content_type, request, peer: host } };
  });
}

/** A schema that takes any result, in the forms of both versions of the SDK. */
const AS_SENT = {
  safeParse: (data: unknown) => ({ success: true, data }),
  "~standard": { version: 1, vendor: "labelseal", validate: (value: unknown) => ({ value }) },
};

/** The codes that version 1 of the SDK makes up for a closed connection and a timeout. */
const NO_ANSWER = [-32000, -32001];

/** Calls a tool of an MCP server, which may sign. Return its result as it is, as with `callHttp`. */
export function callMcp(
  client: McpClient,
  name: string,
  args: unknown,
  options: { signal?: AbortSignal } = {},
): Promise<string> {
  const request = { name, arguments: args };
  return signed(async ({ meta }) => {
    try {
      // Not callTool, which would hold a sealed result to the schema of the plain one.
      const message = { method: "tools/call", params: { ...request, _meta: meta } };
      const result = await client.request(message as never, AS_SENT as never, options as never);
      return { mcp: { request, reply: { result } } };
    } catch (error) {
      const { code, message, data } = Object(error);
      if (typeof code !== "number" || (NO_ANSWER.includes(code) && !data?.["labelseal/envelope"])) throw error;
      return { mcp: { request, reply: { error: { code, message, data } } } };
    }
  });
}
