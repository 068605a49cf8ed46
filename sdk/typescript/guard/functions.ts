// The guard for plain functions.

import { randomUUID } from "node:crypto";
import { checked } from "../integrations/statement.js";
import type { Label } from "../src/label.js";
import { must } from "../src/shape.js";
import type { Step } from "./api.js";
import { type DeniedError, GuardError } from "./errors.js";
import {
  type Call,
  type Core,
  connect,
  freshName,
  history,
  nameIn,
  running,
  type Settings,
  textOf,
  type User,
} from "./steps.js";

/** Tools by name. Each takes one object, whose members are its arguments. */
export type Functions = Record<string, (args: never) => unknown>;

/** A result that is held, or signed, comes back as text. */
export type Guarded<F extends Functions> = {
  [Name in keyof F]: (...args: Parameters<F[Name]>) => Promise<Awaited<ReturnType<F[Name]>> | string>;
};

export interface Definition {
  readonly name: string;
  readonly description?: string;
  /** A JSON Schema. */
  readonly parameters?: Record<string, unknown>;
}

/** The answer to one call. Give the model `text`, and nothing else. */
export interface Reply {
  readonly text: string;
  readonly failed: boolean;
  readonly denial?: DeniedError;
}

/** Checks an agent's calls against a policy: a file's path, or the URL of an `envelope-tool serve`. */
export class Guard {
  /** @internal */
  protected readonly core: Core;

  constructor(policy: string, settings: Settings = {}) {
    this.core = connect(policy, settings);
    Object.defineProperty(this, "core", { enumerable: false }); // It has the token.
  }

  /** Returns this guard as it serves one user. It is cheap, so make one for each run. */
  forUser(user: User | string): this {
    return Object.create(this, { core: { value: this.core.forUser(user) } });
  }

  /**
   * Begins a conversation whose history is empty. If the name is in use, it keeps all that was read under it.
   * Inside a guarded tool it is a subagent's, and the tool's result carries all that it reads.
   */
  async start(...name: [name?: string]): Promise<Conversation> {
    const [given, parent] = [nameIn(name), running()];
    if (parent) return this.resume(await this.core.subagent(parent, given));
    const conversation = given ?? freshName();
    await this.core.link.request("open", { conversation, history: history([], false) });
    return this.resume(conversation);
  }

  /** Carries on the conversation of this name. If its session has been lost, it is TOP. */
  resume(name: string): Conversation {
    return new Conversation(this.core.inherit(), nameIn([name])!);
  }

  /** Returns tools with notes on the policy in their descriptions, and then the guard's own. */
  async definitions(tools: readonly Definition[]): Promise<Definition[]> {
    const [own, noted] = await this.core.tools(tools.map(({ name }) => name));
    return [
      ...tools.map((tool) => ({ ...tool, description: noted(tool.name, tool.description) })),
      ...own.map(({ name, description, schema }) => ({ name, description, parameters: schema })),
    ];
  }

  /** Ends the program now, and not when the guard is collected. A later call starts it again. */
  close(): void {
    this.core.link.close();
  }
}

/** One model's history behind a guard. */
export class Conversation {
  readonly #core: Core;
  readonly name: string;

  /** @internal */
  constructor(core: Core, name: string) {
    [this.#core, this.name] = [core, name];
  }

  /** Returns functions that are checked and labelled in this conversation. A denied call throws a DeniedError. */
  wrap<F extends Functions>(functions: F): Guarded<F> {
    const wrap = (name: string) => async (args: unknown, more: unknown) => {
      must(more === undefined, `${name} must take all its arguments in one object, so that they can be checked`);
      const call = { conversation: this.name, id: randomUUID(), name, arguments: JSON.stringify(args ?? {}) };
      const [step] = await this.#check([call], []);
      const { text, failed, own, denial } = await this.#make(functions, call, step!);
      if (failed) throw own ? own.value : (denial ?? new Error(text));
      return own ? own.value : text;
    };
    return Object.fromEntries(Object.keys(functions).map((name) => [name, wrap(name)])) as unknown as Guarded<F>;
  }

  /**
   * Checks all the calls of one model turn together, makes them at once, and returns a reply to each.
   * `results` is the text of each tool result in the model's history.
   */
  async turn(
    functions: Functions,
    given: readonly { readonly name: string; readonly arguments: string | object }[],
    results: readonly string[] = [],
  ): Promise<Reply[]> {
    const conversation = this.name;
    const calls = given.map(({ name, arguments: args }) => ({
      conversation,
      id: randomUUID(),
      name,
      arguments: typeof args === "string" ? args : JSON.stringify(args),
    }));
    const steps = await this.#check(calls, results);
    const outcomes = await Promise.all(calls.map((call, i) => this.#make(functions, call, steps[i]!)));
    return outcomes.map(({ text, notice = "", failed, denial }) => ({ text: text + notice, failed, denial }));
  }

  #check(calls: Call[], results: readonly string[]): Promise<Step[]> {
    const named = results.map((text) => ["", text] as const);
    return this.#core.check(this.name, calls, history(named, true), true);
  }

  #make(functions: Functions, call: Call, step: Step) {
    return this.#core.make(call, step, async (run) => {
      if (!Object.hasOwn(functions, call.name)) throw new Error("there is no tool of this name");
      const value = await functions[call.name]!(JSON.parse(run.arguments) as never);
      must(!isLazy(value), `${call.name} must return its whole result, and not a stream, so that it can be labelled`);
      return { value, text: textOf(value) };
    });
  }

  /**
   * Takes in something that the guard did not fetch, such as a retrieved document, before the model sees it.
   * `origin` is spelled like a tool's name. If it will be in the history as a tool's result, give that too.
   */
  async admit(origin: string, label: Label, options: { readonly result?: unknown } = {}): Promise<void> {
    const text = "result" in options ? textOf(options.result) : undefined;
    await this.#core.admit(this.name, origin, checked(label), text);
  }

  /**
   * Checks the model's final text against the sink `answer`, and fills in its references.
   * It throws a DeniedError unless those in `to`, or else everyone, may see it.
   */
  async answer(text: string, to: readonly string[] = []): Promise<string> {
    const conversation = this.name;
    // Admitting input can start a session, which must then be told that it has missed a history.
    await this.#core.link.request("open", { conversation, history: history([], true) });
    const step = await this.#core.link.request("answer", { conversation, text, to, wait: this.#core.wait });
    const outcome = await this.#make({}, { conversation, id: "", name: "answer", arguments: "" }, step);
    if (outcome.failed) throw outcome.denial ?? new GuardError(outcome.text);
    return outcome.text;
  }

  /** Returns a conversation that has all that this one has read. Use it when you copy a chat. */
  async fork(name: string): Promise<Conversation> {
    await this.#core.link.request("fork", { conversation: this.name, name });
    return new Conversation(this.#core, name);
  }

  /** Forgets the conversation. Its name can then be used again, with an empty history. */
  async end(): Promise<void> {
    await this.#core.link.request("end", { conversation: this.name });
  }
}

/** Such a value does its work after the guard has returned. */
function isLazy(value: unknown): boolean {
  const held = Object(value);
  return Symbol.asyncIterator in held || (Symbol.iterator in held && "next" in held);
}
