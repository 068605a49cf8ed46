// The bytes of "Over MCP" in docs/format.md.

import { isDeepStrictEqual } from "node:util";
import canonicalize from "canonicalize";
import { digest } from "../src/bytes.js";
import { decode } from "../src/cbor.js";
import { type Claims, KEY, MAX_PARTS } from "../src/claims.js";
import { decodeSign1, MAX_SEAL_BYTES } from "../src/cose.js";
import { jsonHex } from "../src/json.js";
import { joinAll, Label, type LabelJSON } from "../src/label.js";
import type { ToolResult } from "../src/seal.js";
import { bytes, list, map, must, nonceFromHex, optional, toolName } from "../src/shape.js";
import { type Signer, unwrap } from "./signer.js";
import type { Statement } from "./statement.js";

export type Members = Record<string, unknown>;
export type Reply = { result: Members; error?: undefined } | { result?: undefined; error: Members & { code: number } };

/** A request whose reply is to be sealed. */
export interface Call extends Required<Pick<ToolResult, "tool" | "nonce" | "requestDigest">> {
  readonly method: string;
}

export const LABEL = "labelseal/label";
const [NONCE, ENVELOPE, INPUTS] = ["labelseal/nonce", "labelseal/envelope", "labelseal/inputs"] as const;
const CALL_TOOL = "tools/call";
/** Leaves room for the stub in a message that a gateway takes. */
const MAX_SEALED_BYTES = ((16 * 2 ** 20 - 4096) / 4) * 3;

/** A result from a cache would skip the nonce. */
const UNCACHED = { ttlMs: 0, cacheScope: "private" };
export const STUBS = new Map<unknown, Members>([
  // By this mark, a stub whose _meta a proxy has dropped cannot pass for an empty result.
  [CALL_TOOL, { content: [], structuredContent: { "labelseal/stub": "The result is in an envelope, under _meta." } }],
  ["prompts/get", { messages: [] }],
  ["completion/complete", { completion: { values: [] } }],
  ["resources/read", { contents: [], ...UNCACHED }],
  ["tools/list", { tools: [], ...UNCACHED }],
  ["prompts/list", { prompts: [], ...UNCACHED }],
  ["resources/list", { resources: [], ...UNCACHED }],
  ["resources/templates/list", { resourceTemplates: [], ...UNCACHED }],
]);

export function failure(message: string, code = -32603): Reply {
  return { error: { code, message } };
}

export function members(value: unknown): Members {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as Members) : {};
}

/** It is undefined if the request has no nonce. */
export function callOf(server: string, method: string, { _meta, ...params }: Members): Call | undefined {
  const nonce = optional(members(_meta)[NONCE], nonceFromHex);
  if (!nonce) return undefined;
  const isNamed = method !== CALL_TOOL || (typeof params.name === "string" && /^[\w./-]+$/.test(params.name));
  must(isNamed, "a seal cannot name this tool: use letters, digits and . _ / -");
  const tool = toolName(`${server}/${method === CALL_TOOL ? params.name : method.replaceAll("/", ":")}`);
  const kept = Object.entries(params).filter(([, value]) => !["null", '""', "{}"].includes(JSON.stringify(value)));
  // The package's types declare a default export, and it is a CommonJS function.
  const canonical = (canonicalize as unknown as typeof canonicalize.default)(Object.fromEntries(kept));
  return { method, tool, nonce, requestDigest: digest(`${method}\n${canonical}`) };
}

export function sanitizerClaim(declaration: Uint8Array, params: Members): Claims["sanitizer"] {
  return optional(members(params._meta)[INPUTS], (listed) => {
    const digits = list(listed, INPUTS, 1, MAX_PARTS).map((entry) => jsonHex(entry, `each of ${INPUTS}`, 64));
    return { declaration, inputDigests: digits.map((entry) => Buffer.from(entry, "hex")) };
  });
}

/** Reads what a sanitizer signs as. Whether the declaration holds is for the caller's engine to say. */
export function declaredTool(declaration: Uint8Array): string {
  try {
    const signed = bytes(declaration, "a declaration", 1, MAX_SEAL_BYTES);
    const { payload } = decodeSign1(signed, "application/vnd.labelseal.declaration+cwt");
    return toolName(map(decode(payload), "the claims").get(KEY.tool));
  } catch (cause) {
    throw new TypeError('labelseal: expected a declaration, as "envelope-tool sanitizer declare" writes it', { cause });
  }
}

/** What a block adds to its result's label. */
export function blockLabel(block: unknown): Label {
  const meta = members(members(block)._meta);
  try {
    return LABEL in meta ? Label.from(meta[LABEL] as LabelJSON) : Label.BOTTOM;
  } catch {
    return Label.TOP;
  }
}

/** The content blocks of a tool's result, of a prompt or of a resource. */
export function blocksOf({ content, contents, messages }: Members): unknown[] {
  const elements = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
  return [
    ...elements(content),
    ...elements(contents),
    ...elements(messages).map((message) => members(message).content),
  ];
}

/** Returns the stub that carries `reply`. One that is too large to carry is replaced by a signed error. */
export function sealReply(signer: Signer, call: Call, reply: Reply, statement: Statement): Reply {
  const { tool, nonce, requestDigest } = call;
  const sealed = signer.seal({ ...contentsOf(call, reply, statement), tool, nonce, requestDigest });
  if (sealed.length > MAX_SEALED_BYTES) {
    const tooLarge = failure(`the result is too large: the limit is ${MAX_SEALED_BYTES} bytes with its seal`);
    return sealReply(signer, call, tooLarge, statement);
  }
  const carrier = { [ENVELOPE]: Buffer.from(sealed).toString("base64") };
  if (reply.error) return { error: { code: reply.error.code, message: "sealed error", data: carrier } };
  return { result: { ...STUBS.get(call.method), resultType: "complete", _meta: carrier } };
}

function contentsOf(call: Call, { result, error }: Reply, statement: Statement): Omit<ToolResult, "tool"> {
  const carried = members(error ? error.data : result._meta)[ENVELOPE];
  if (carried !== undefined) {
    const upstream = unwrap(Buffer.from(String(carried), "base64"), call.nonce, statement.close());
    // For an error that may take the place of these parts.
    statement.add(upstream ? joinAll(upstream.parts.map(({ label }) => label)) : Label.TOP);
    return upstream ?? { parts: [part(error ?? result, Label.TOP, error ? "error" : "result")], status: error?.code };
  }
  if (error) return { parts: [part(error, statement.close(), "error")], status: error.code };
  // A failure may quote the input, so no declaration speaks for it.
  const sanitizer = result.isError === true ? undefined : statement.sanitizer;
  const maySplit = call.method === CALL_TOOL && result.isError !== true && !sanitizer;
  // A copy, since a handler may return the same blocks again.
  return { parts: partsOf(JSON.parse(JSON.stringify(result)), statement, maySplit), sanitizer };
}

function partsOf(result: Members, statement: Statement, maySplit: boolean): ToolResult["parts"] {
  const blocks = blocksOf(result);
  const own = blocks.map(blockLabel);
  const stated = statement.close(own);
  const whole = joinAll([stated, ...own]);
  const labels = blocks.map((block, i) => (copiesStructured(block, result) ? whole : stated.join(own[i])));
  for (const block of blocks.map(members).filter((block) => LABEL in members(block._meta))) {
    const { [LABEL]: _, ...meta } = members(block._meta);
    block._meta = Object.keys(meta).length > 0 ? meta : undefined;
  }
  const { content, ...rest } = result;
  const differ = new Set(labels.map(String)).size > 1;
  if (!maySplit || !differ || blocks.length >= MAX_PARTS || !isDeepStrictEqual(blocks, content)) {
    return [part(result, whole, "result")];
  }
  // The rest has every block's label, since structuredContent and _meta may repeat any block.
  return [...blocks.map((block, i) => part(block, labels[i]!, "block")), part(rest, whole, "rest")];
}

/** SDKs append such a copy by themselves, with no label. */
function copiesStructured(block: unknown, { structuredContent }: Members): boolean {
  try {
    return (
      structuredContent !== undefined && isDeepStrictEqual(JSON.parse(`${members(block).text}`), structuredContent)
    );
  } catch {
    return false;
  }
}

function part(value: unknown, label: Label, shape: string): ToolResult["parts"][number] {
  // JSON.stringify escapes only half of a surrogate pair, which strict JSON refuses. A decoder would give U+FFFD.
  const content = JSON.stringify(value).replace(/(\\\\)|\\ud[89a-f]../g, (_, backslash) => backslash ?? "\ufffd");
  return { label, content, contentType: `application/vnd.labelseal.mcp-${shape}+json` };
}
