/**
 * Signs the results of a server on the official MCP SDK, version 1 or 2. A result that nobody labelled
 * is signed as TOP. That goes for errors too, and for resources and prompts.
 *
 *     signMcp(server, { name: "notes", key: "notes.jwk", label: Label.BOTTOM });
 *
 * @module
 */

import { readFileSync } from "node:fs";
import type { Label } from "../src/label.js";
import { list, must, object, text } from "../src/shape.js";
import * as wire from "./mcpwire.js";
import { SIGNER_OPTIONS, Signer, type SignerOptions } from "./signer.js";
import { checked, current, enclosing, Statement } from "./statement.js";

export { addLabel } from "./statement.js";

export interface McpOptions extends SignerOptions {
  /** The server's name in the gateway's config. Its tool `t` is signed as `name/t`. */
  readonly name: string;
  /** Declarations, or the paths of their files. Each makes the tool that it names a declared sanitizer. */
  readonly sanitizers?: readonly (Uint8Array | string)[];
}

/** The SDK's `Server`, as far as signing needs it. */
export interface Connectable {
  readonly transport?: unknown;
  connect(transport: never): Promise<void>;
}

interface Transport {
  start(): Promise<void>;
  send(message: wire.Members, options?: unknown): Promise<void>;
  onmessage?(message: wire.Members, extra?: unknown): void;
}

/** Call it before the server connects. A caller that sends no nonce gets the plain result. */
export function signMcp<S extends Connectable | { readonly server: Connectable }>(server: S, options: McpOptions): S {
  const middleware = new Middleware(options);
  const inner = ("server" in server ? server.server : server) as Connectable;
  must(inner.transport === undefined, "signMcp must be called before the server connects");
  const connect = inner.connect.bind(inner);
  inner.connect = (transport) => {
    middleware.attach(transport);
    return connect(transport);
  };
  return server;
}

/** Returns a copy of a content block that has `label` on top of its result's label. A string is a text block. */
export function labeled(block: string, label: Label): { type: "text"; text: string };
export function labeled<const Block extends { type: string }>(block: Block, label: Label): Block;
export function labeled(block: string | wire.Members, label: Label): wire.Members {
  const given = typeof block === "string" ? { type: "text", text: block } : block;
  const joined = checked(label).join(wire.blockLabel(given));
  current()?.addBlock(joined);
  return { ...given, _meta: { ...wire.members(given._meta), [wire.LABEL]: joined.toJSON() } };
}

/** It works on a transport's messages, which both versions of the SDK handle alike. */
class Middleware {
  readonly #name: string;
  readonly #signer: Signer;
  readonly #declarations = new Map<string, Uint8Array>();

  constructor(options: McpOptions) {
    object(options, "the options", "name", "sanitizers", ...SIGNER_OPTIONS);
    this.#name = text(options.name, "a server's name", 1, 64);
    const isName = /^[A-Za-z0-9.-]+(_[A-Za-z0-9.-]+)*$/.test(this.#name);
    must(isName, "a server's name has letters, digits, dots and hyphens, with single underscores between them");
    this.#signer = new Signer(options);
    for (const given of list(options.sanitizers ?? [], "sanitizers")) {
      const declaration = typeof given === "string" ? readFileSync(given) : (given as Uint8Array);
      const tool = wire.declaredTool(declaration);
      must(
        tool.startsWith(`${this.#name}/`) && !tool.includes(":"),
        `${tool} is declared, but is not a tool of ${this.#name}`,
      );
      must(!this.#declarations.has(tool), `${tool} has two declarations`);
      this.#declarations.set(tool, declaration);
    }
  }

  attach(transport: Transport): void {
    // A reply is matched by its async context as well as its id, since a caller may use an id twice.
    const requests = new WeakMap<Statement, { id: unknown; call?: wire.Call }>();
    const [start, send] = [transport.start.bind(transport), transport.send.bind(transport)];

    transport.send = (message, options) => {
      const isReply = !("method" in message);
      const statement = [...enclosing()].find((s) => isReply && requests.has(s) && requests.get(s)!.id === message.id);
      if (!statement) return send(message, options);
      const finish = () => send(this.#finish(message, statement, requests.get(statement)!.call), options);
      return (statement.signer === statement ? this.#signer.ready()?.then(finish) : undefined) ?? finish();
    };
    // The server has set onmessage by the time that it starts the transport.
    transport.start = () => {
      const deliver = transport.onmessage?.bind(transport);
      transport.onmessage = (message, extra) => {
        if (message.id === undefined || !wire.STUBS.has(message.method)) return deliver?.(message, extra);
        const begun = this.#begin(message.method as string, wire.members(message.params));
        if (begun instanceof Error) {
          send({ jsonrpc: "2.0", id: message.id, ...wire.failure(begun.message, -32602) }).catch(this.#signer.report);
        } else {
          requests.set(begun.statement, { id: message.id, call: begun.call });
          begun.statement.run(() => deliver?.(message, extra));
        }
      };
      return start();
    };
  }

  #begin(method: string, params: wire.Members): { statement: Statement; call?: wire.Call } | Error {
    try {
      const call = wire.callOf(this.#name, method, params);
      const statement = new Statement(this.#signer.label, call?.nonce);
      const declaration = call && this.#declarations.get(call.tool);
      if (declaration) statement.signer!.sanitizer = wire.sanitizerClaim(declaration, params);
      return { statement, call };
    } catch (error) {
      return error as Error;
    }
  }

  #finish(message: wire.Members, statement: Statement, call: wire.Call | undefined): wire.Members {
    // For a signer around this one that knows nothing of blocks.
    for (const block of wire.blocksOf(wire.members(message.result))) statement.addBlock(wire.blockLabel(block));
    if (!call || statement.signer !== statement) return message;
    const { jsonrpc, id } = message;
    try {
      return { jsonrpc, id, ...wire.sealReply(this.#signer, call, message as wire.Reply, statement) };
    } catch (error) {
      this.#signer.report(error);
      return { jsonrpc, id, ...wire.failure("the server could not sign the reply; see its log") };
    }
  }
}
