// Takes a call through the program's steps, as in docs/serve.md. Each framework's guard is built on this.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import canonicalize from "canonicalize";
import { apart } from "../integrations/statement.js";
import { digest, hex } from "../src/bytes.js";
import { Label } from "../src/label.js";
import { integer, list, must, object } from "../src/shape.js";
import type { Given, History, OwnTool, Result, Run, Step } from "./api.js";
import { DeniedError, GuardError, type Question, UnlabeledError } from "./errors.js";
import { child, type Link, remote, type Token } from "./link.js";

type Awaitable<T> = T | PromiseLike<T>;

/** What any guard takes beside its policy. */
export interface Settings {
  /** The folder for sessions. It defaults to $LABELSEAL_STATE, or ~/.labelseal. */
  readonly state?: string;
  /** More flags for `envelope-tool serve`. */
  readonly flags?: readonly string[];
  /** For a URL. It defaults to $LABELSEAL_TOKEN. */
  readonly token?: Token;
  /** How long the program may take over one request. 30,000 by default. */
  readonly timeoutMs?: number;
  /** How long a call may wait for an approver, at a sink with `on_deny: review`. By default it does not. */
  readonly waitMs?: number;
  /** Puts a question to the user there and then, in place of the framework's approval. */
  readonly ask?: (question: Question) => Awaitable<boolean | "no" | "yes" | "yes-for-session">;
  /** A second model, with no tools, which reads what is held. */
  readonly reader?: (question: string, texts: string[]) => Awaitable<string>;
  readonly onDenial?: (denial: DeniedError) => unknown;
}

/** Whom a conversation serves. It is fixed at the start, and a later run must give the same one. */
export interface User {
  readonly name: string;
  /** Each without "group:". With a token, only that gives them. */
  readonly groups?: readonly string[];
  /** The user's JWT, for a `serve` that has --oidc-issuer. */
  readonly token?: Token;
}

export interface Call {
  readonly conversation: string;
  readonly id: string;
  readonly name: string;
  readonly arguments: string;
}

/** How a call ended. The model is given `text`, and then any `notice`. */
export interface Outcome {
  readonly text: string;
  readonly notice?: string | undefined;
  readonly failed: boolean;
  /** What the tool returned or threw. It is set only if `text` is the text of that, so that it may be passed on. */
  readonly own?: { readonly value: unknown };
  readonly denial?: DeniedError;
}

/** Runs a tool with the arguments that were checked. What it throws is a result too. */
export type Runner = (run: Run) => Promise<{ value: unknown; text: string; failed?: boolean }>;

/** One run of a tool. It gathers what `addLabel`, a signed call or a subagent says of the result. */
export class Attempt {
  readonly statement = apart();
  signed?: Result;

  constructor(
    readonly core: Core,
    readonly call: Call,
    readonly step: Step & { do: "run" },
  ) {}

  /** What a function returns in place of a signed result, which only the program can open. */
  get standIn(): string {
    return `(a signed result, ${this.step.run.nonce})`;
  }
}

const attempts = new AsyncLocalStorage<Attempt>();

/** The attempt that started this code. It may have ended since. */
export function running(): Attempt | undefined {
  return attempts.getStore();
}

const unused = new FinalizationRegistry<Link>((link) => link.close());

/** What all the users of one guard share. The program ends when this is collected. */
interface Shared {
  readonly link: Link;
  readonly settings: Settings;
  readonly database: string;
  /** For a URL: the link that bears another token. */
  readonly bearing?: (token?: Token) => Link;
  readonly notes: Map<string, string>;
  ownTools?: OwnTool[];
}

export function connect(policy: string, settings: Settings): Core {
  object(settings, "the settings", "state", "flags", "token", "timeoutMs", "waitMs", "ask", "reader", "onDenial");
  must(typeof policy === "string" && policy !== "", "the policy must be a file's path, or a URL");
  const timeoutMs = integer(settings.timeoutMs ?? 30_000, "timeoutMs", 1, 2 ** 31 - 1);
  integer(settings.waitMs ?? 0, "waitMs", 0, 2 ** 31 - 1);
  const flags = list(settings.flags ?? [], "flags").map(String);
  if (settings.state !== undefined) flags.push(`--state=${settings.state}`);
  const { LABELSEAL_TOKEN, LABELSEAL_STATE, LABELSEAL_STORE, LABELSEAL_NAMESPACE } = process.env;
  const shared = { settings, notes: new Map<string, string>() };
  if (/^https?:\/\//i.test(policy)) {
    must(!flags.length, "with a URL, leave out state and flags");
    const bearing = (token?: Token) => remote(policy, token, timeoutMs);
    return new Core({ ...shared, link: bearing(settings.token ?? LABELSEAL_TOKEN), database: policy, bearing });
  }
  must(settings.token === undefined, "a token is only for a URL");
  const database = JSON.stringify([flags, process.cwd(), LABELSEAL_STATE, LABELSEAL_STORE, LABELSEAL_NAMESPACE]);
  const local = { ...shared, link: child([`--policy=${policy}`, ...flags], timeoutMs), database };
  unused.register(local, local.link);
  return new Core(local);
}

/** A link, what a guard was told, and the user whom its requests name. */
export class Core {
  readonly link: Pick<Link, "request" | "close">;
  readonly settings: Settings;
  readonly #shared: Shared;
  readonly #user?: User;

  constructor(shared: Shared, user?: User) {
    const link = user?.token === undefined ? shared.link : shared.bearing?.(user.token);
    must(!!link, "a user's token is only for a guard that was given a URL");
    const naming = { user: user?.name, groups: user?.groups };
    [this.#shared, this.#user, this.settings] = [shared, user, shared.settings];
    this.link = {
      request: (op, body) => link.request(op, op === "fork" || "conversation" in body ? { ...body, ...naming } : body),
      close: () => link.close(),
    };
  }

  get userName(): string | undefined {
    return this.#user?.name;
  }

  forUser(given: User | string): Core {
    const user = typeof given === "string" ? { name: given } : given;
    object(user, "the user", "name", "groups", "token");
    must(typeof user.name === "string" && user.name !== "", "a user's name must be text");
    must(!("token" in user) || (!!user.token && !user.groups), "a user's token cannot be empty, or come with groups");
    return new Core(this.#shared, { ...user });
  }

  /** Inside a guarded tool the default is that tool's user, whose token goes to no other server. */
  inherit(): Core {
    const parent = running()?.core;
    if (this.#user || !parent || !parent.#user) return this;
    const isSame = parent.#shared.database === this.#shared.database;
    return new Core(this.#shared, { ...parent.#user, token: isSame ? parent.#user.token : undefined });
  }

  /** Returns the guard's own tools, and a function that adds the policy's note to a tool's description. */
  async tools(names: string[]): Promise<[OwnTool[], (name: string, description?: string) => string | undefined]> {
    const shared = this.#shared;
    if (!shared.ownTools || names.some((name) => !shared.notes.has(name))) {
      const { notes, tools } = await this.link.request("tools", { names, reader: !!this.settings.reader });
      for (const name of names) shared.notes.set(name, Object.hasOwn(notes, name) ? notes[name]! : "");
      shared.ownTools = tools;
    }
    return [shared.ownTools, (name, text) => [text, shared.notes.get(name)].filter(Boolean).join(" ") || undefined];
  }

  /** Returns the conversation of an agent that a tool runs. */
  async subagent(parent: Attempt, name: string | undefined): Promise<string> {
    if (parent.statement.isClosed) {
      // The tool has left it to work in the background, with a prompt that the parent may have written.
      const fork = { conversation: parent.call.conversation, name: name ?? freshName() };
      return (await this.link.request("fork", fork)).conversation;
    }
    // The parent's program cannot see what this one's sessions read.
    if (parent.core.#shared.database !== this.#shared.database) parent.statement.add(Label.TOP);
    const fork = { step: parent.step.id, name: name === undefined ? `call ${parent.call.id}` : `named ${name}` };
    return (await parent.core.link.request("fork", fork)).conversation;
  }

  /** With no label, it has the one that the policy gives `origin`. With `text`, a history may hold that. */
  async admit(conversation: string, origin: string, label?: Label, text?: string): Promise<void> {
    const sha256 = text === undefined ? undefined : hex(digest(text.toWellFormed()));
    await this.link.request("admit", { conversation, origin, label: label?.toJSON(), sha256 });
  }

  /** For how many seconds a call may wait for an approver, if at all. */
  get wait(): number | undefined {
    return this.settings.waitMs ? this.settings.waitMs / 1000 : undefined;
  }

  async check(conversation: string, given: readonly Call[], history: History | undefined, now: boolean) {
    const calls = given.map((call) => ({ name: call.name, arguments: call.arguments, now }));
    const body = { conversation, history, calls, reader: !!this.settings.reader, wait: this.wait };
    return (await this.link.request("check", body)).steps;
  }

  next(step: { id: string }, given: Given = {}): Promise<Step> {
    return this.link.request("next", { step: step.id, ...given });
  }

  /** If this fails, the program drops them by itself in the end. */
  async drop(given: Iterable<Step>): Promise<void> {
    const steps = [...given].flatMap((step) => step.id ?? []);
    if (steps.length > 0) await this.link.request("drop", { steps }).catch(() => {});
  }

  /** Does what each step says. */
  async make(call: Call, first: Step, runner: Runner): Promise<Outcome> {
    let [step, ran]: [Step, Outcome?] = [first];
    try {
      while (step.do !== "reply") {
        let given: Given = {};
        if (step.do === "run") [ran, given] = await attempt(new Attempt(this, call, step), runner);
        else if (step.do === "consult") given = { result: await this.#consult(step.consult) };
        else if (step.do === "ask") given = { answer: await this.#ask(step.ask) };
        else if (step.seconds) await sleep(step.seconds * 1000);
        step = await this.next(step, given);
      }
    } catch (error) {
      // After the program's own failure, another request would wait for it all over again.
      if (!(error instanceof GuardError)) await this.drop([step]);
      throw error;
    }
    const { text, verbatim, notice, failed = false, denial } = step.reply;
    if (verbatim) return { ...ran!, notice };
    if (!denial) return { text, notice, failed };
    const error = new (denial.reason === "top" ? UnlabeledError : DeniedError)(text, denial);
    await this.settings.onDenial?.(error);
    return { text, failed, denial: error };
  }

  async #ask(question: Question): Promise<Given["answer"]> {
    if (!this.settings.ask || question.review) return "later";
    const answer = await this.settings.ask(question);
    return answer === true ? "yes" : answer === "yes" || answer === "yes-for-session" ? answer : "no";
  }

  async #consult({ question, texts }: { question: string; texts: string[] }): Promise<Result> {
    try {
      return { text: textOf(await this.settings.reader!(question, texts)) };
    } catch (error) {
      console.warn("labelseal: the second model failed:", error); // It may quote what that read.
      return { text: "", failed: true };
    }
  }
}

async function attempt(one: Attempt, runner: Runner): Promise<[Outcome, Given]> {
  const ran = attempts.run(one, () => one.statement.run(() => runner(one.step.run)));
  const { value, text, failed = false } = await ran.catch((value) => ({ value, text: errorText(value), failed: true }));
  const label = one.statement.close();
  const result = one.signed && text === one.standIn ? one.signed : { text, failed };
  return [
    { text, failed, own: { value } },
    { result: label.flowsTo(Label.BOTTOM) ? result : { ...result, label: label.toJSON() } },
  ];
}

/** The text of a result. That of JSON is canonical, since a database may reorder the members of a history. */
export function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  // The package's types declare a default export, and it is a CommonJS function.
  return (canonicalize as unknown as typeof canonicalize.default)(JSON.parse(JSON.stringify(value) ?? "null"))!;
}

function errorText(error: unknown): string {
  return error instanceof Error ? `${error}` : error == null ? "unknown error" : textOf(error);
}

/** Takes the tool and the text of each result that the model is given. */
export function history(results: Iterable<readonly [tool: string, text: string]>, partial: boolean): History {
  return {
    results: Array.from(results, ([tool, text]) => ({ tool, sha256: hex(digest(text.toWellFormed())) })),
    partial,
  };
}

export function freshName(): string {
  return `run/${randomUUID()}`;
}

/** A name that is there but undefined is usually a lost id, which must not start a clean conversation. */
export function nameIn(given: readonly unknown[]): string | undefined {
  if (given.length === 0) return undefined;
  must(typeof given[0] === "string" && given[0] !== "", "a conversation's name must be text, or be left out");
  return given[0];
}
