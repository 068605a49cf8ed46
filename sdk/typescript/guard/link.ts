// The way to `envelope-tool serve`: a child process, or a URL.

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { type Operations, PROTOCOL } from "./api.js";
import { GuardError } from "./errors.js";
import { traceparent } from "./trace.js";

/** With --json, the program's own failure has no id, and its error is text. */
type Answer = { id?: number; body?: unknown; error?: string | { message: string } };

interface Channel {
  readonly isOpen: boolean;
  send(op: string, body: string, traceparent: string): Promise<Answer>;
  close(): void;
}

/** Keeps a channel open. A request that the program dies under fails, and is never sent again. */
export class Link {
  readonly #open: () => Channel;
  #current?: { channel: Channel; greeted: Promise<unknown> };

  constructor(open: () => Channel) {
    this.#open = open;
  }

  async request<Op extends keyof Operations>(op: Op, body: Operations[Op][0]): Promise<Operations[Op][1]> {
    if (!this.#current?.channel.isOpen) {
      const channel = this.#open();
      const greeted = exchange(channel, "hello", { protocol: PROTOCOL }).then(({ protocol }) => {
        if (protocol !== PROTOCOL) throw new GuardError(`labelseal: the program does not speak protocol ${PROTOCOL}`);
      });
      greeted.catch(() => channel.close());
      this.#current = { channel, greeted };
    }
    const { channel, greeted } = this.#current;
    await greeted;
    return exchange(channel, op, body);
  }

  close(): void {
    this.#current?.channel.close();
  }
}

async function exchange<Op extends keyof Operations>(channel: Channel, op: Op, body: Operations[Op][0]) {
  // A lone surrogate has no UTF-8, so it is sent as it is hashed: as U+FFFD.
  const json = JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  const answer = await channel.send(op, json, await traceparent());
  if (!answer.body) throw new GuardError(`labelseal: ${messageOf(answer)}`);
  return answer.body as Operations[Op][1];
}

function messageOf({ error }: Answer): string {
  return typeof error === "string" ? error : (error?.message ?? "the answer is not envelope-tool's");
}

export function child(flags: readonly string[], timeoutMs: number): Link {
  const name = process.platform === "win32" ? "envelope-tool.exe" : "envelope-tool";
  const own = fileURLToPath(new URL(`../../_bin/${name}`, import.meta.url));
  const program = process.env.LABELSEAL_PROGRAM || (existsSync(own) ? own : name);
  // A later start must find the same files and database, wherever this process has moved to.
  const place = { cwd: process.cwd(), env: { ...process.env } };
  return new Link(() => start(program, ["serve", "--json", ...flags], place, timeoutMs));
}

/** How to end each program that owes an answer. It may be hung, and would then miss the end of its input. */
const busy = new Set<() => void>();
process.on("exit", () => {
  for (const kill of busy) kill();
});

function start(program: string, args: string[], place: object, timeoutMs: number): Channel {
  // Being detached keeps Ctrl-C from it, so that a shutdown can finish its calls. It ends when its input does.
  const run = spawn(program, args, { ...place, stdio: ["pipe", "pipe", "inherit"], detached: true, windowsHide: true });
  const waiting = new Map<number | undefined, (answer: Answer) => void>();
  let lastId = 0;
  let ended: string | undefined;

  const kill = () => void run.kill("SIGKILL");
  const fail = (why: string) => {
    ended ??= why;
    kill();
    for (const deliver of waiting.values()) deliver({ error: ended });
  };
  run.on("error", ({ message }) =>
    fail(`${message}; install a package that carries envelope-tool, or set LABELSEAL_PROGRAM`),
  );
  run.on("close", () => fail("envelope-tool ended"));
  run.stdin.on("error", () => {}); // The program is ending, and its output or its exit will say why.
  let text = "";
  createInterface({ input: run.stdout }).on("line", (line) => {
    text += `${line}\n`;
    if (text.startsWith("{\n") && line !== "}") return; // The program's own failure takes several lines.
    try {
      const answer: Answer = JSON.parse(text);
      text = "";
      (waiting.get(answer.id) ?? (() => fail(messageOf(answer))))(answer);
    } catch {
      fail(`envelope-tool failed: ${text.slice(0, 2000)}`);
    }
  });
  // Only a request's timer keeps Node alive.
  for (const handle of [run, run.stdin as Socket, run.stdout as Socket]) handle.unref();

  return {
    get isOpen() {
      return ended === undefined;
    },
    close() {
      ended ??= "the guard was closed";
      run.stdin.end();
    },
    send: (op, body, traceparent) =>
      new Promise((resolve) => {
        if (ended) return resolve({ error: ended });
        const id = ++lastId;
        // If the event loop was blocked, the answer may be there to read. So look once more.
        const late = () => waiting.has(id) && fail(`envelope-tool gave no answer in ${timeoutMs} ms`);
        const timer = setTimeout(() => setImmediate(late), timeoutMs);
        busy.add(kill);
        waiting.set(id, (answer) => {
          clearTimeout(timer);
          waiting.delete(id);
          if (waiting.size === 0) busy.delete(kill);
          resolve(answer);
        });
        run.stdin.write(`{"id":${id},"op":"${op}","traceparent":${JSON.stringify(traceparent)},"body":${body}}\n`);
      }),
  };
}

/** A function is called for each request, and so can renew a JWT. */
export type Token = string | (() => string | PromiseLike<string>);

export function remote(url: string, token: Token | undefined, timeoutMs: number): Link {
  return new Link(() => {
    const channel = {
      isOpen: true,
      close() {
        channel.isOpen = false;
      },
      async send(op: string, body: string, traceparent: string): Promise<Answer> {
        const borne = (typeof token === "function" ? await token() : token)?.trim();
        if (!borne) return { error: "with a URL, give token or set LABELSEAL_TOKEN, or give each user their token" };
        const headers = { Authorization: `Bearer ${borne}`, "Content-Type": "application/json", traceparent };
        try {
          const options = { method: "POST", headers, body, signal: AbortSignal.timeout(timeoutMs) };
          const response = await fetch(`${url.replace(/\/+$/, "")}/v1/${op}`, { ...options, redirect: "error" });
          const answer = (await response.json()) as Answer;
          return response.ok ? { body: answer } : { error: messageOf(answer) };
        } catch (cause) {
          channel.close(); // What answers next may be another version.
          throw new GuardError(`labelseal: envelope-tool at ${new URL(url).host} gave no answer`, { cause });
        }
      },
    };
    return channel;
  });
}
