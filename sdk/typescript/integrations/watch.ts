/**
 * Verifies against a trust file that is kept up to date.
 *
 *     const trust = await TrustWatcher.open({ location: url, pin, state: "state" });
 *     const { label, parts } = await trust.verify(envelope, { tool, nonce });
 *
 * @module
 */

import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { lock } from "proper-lockfile";
import writeFileAtomic from "write-file-atomic";
import { jsonHex } from "../src/json.js";
import { must, object, text } from "../src/shape.js";
import { Trust } from "../src/trust.js";
import { type Call, type Result, type VerifyOptions, verify } from "../src/verify.js";
import { Origin } from "./origin.js";

export interface WatchOptions {
  /** A path, or an HTTPS URL. Plain HTTP is for loopback only. */
  readonly location: string;
  readonly pin: string;
  /**
   * A folder that keeps the newest file across restarts. With `null`, an older file that has not
   * expired can undo a revocation after a restart.
   */
  readonly state: string | null;
  /** A minute by default. */
  readonly intervalSeconds?: number;
  /** Bounds a fetch. 30 seconds by default. */
  readonly timeoutSeconds?: number;
  /** Told of each refresh that fails. The default is `console.error`. */
  readonly onError?: (error: unknown) => void;
}

interface Edition {
  readonly file: Buffer;
  readonly trust: Trust;
}

/** The least time between the fetches that unknown keys cause. */
const COOLDOWN_SECONDS = 3;
/** How long after its start a fetch is waited for, while a valid file is held. */
const PATIENCE_MILLISECONDS = 2000;

/**
 * A trust file that is fetched again as it is used: at each interval, and on meeting an unknown key.
 *
 * When a fetch fails, or brings a file that is invalid or older, the newest file so far stays in use
 * until it expires. While the state folder fails, nobody is trusted.
 */
export class TrustWatcher {
  readonly #origin: Origin;
  readonly #pin: string;
  readonly #keptPath: string | undefined;
  readonly #interval: number;
  readonly #report: (error: unknown) => void;
  #newest: Edition | undefined;
  #inUse: Trust | undefined;
  #error: unknown;
  #fetched = -Infinity;
  #fetch: { done: Promise<void>; doneOrSlow: Promise<void> } | undefined;

  private constructor(options: WatchOptions) {
    object(options, "the options", "location", "pin", "state", "intervalSeconds", "timeoutSeconds", "onError");
    const { location, state, intervalSeconds = 60, timeoutSeconds = 30, onError = console.error } = options;
    must(intervalSeconds > 0 && timeoutSeconds > 0, "the interval and the time-out must be positive");
    must(state === null || !!state, "state must be a folder, or null to forget revocations on a restart");
    this.#origin = new Origin(text(location, "the location"), timeoutSeconds);
    this.#pin = jsonHex(text(options.pin, "the pin").trim(), "the pin", 64);
    this.#keptPath = state === null ? undefined : resolve(state, "node-trust", `${this.#pin}.json`);
    [this.#interval, this.#report] = [intervalSeconds, onError];
  }

  /** Fetches the file, and throws if there is none to use. */
  static async open(options: WatchOptions): Promise<TrustWatcher> {
    const watcher = new TrustWatcher(options);
    if (!(await watcher.#noOlderThan(0))) throw watcher.#error;
    return watcher;
  }

  /** What was wrong at the last refresh, for a health check. */
  get error(): unknown {
    return this.#error;
  }

  /** As `verify`, against the newest file. */
  async verify(data: Uint8Array | null | undefined, call: Call, options?: VerifyOptions): Promise<Result> {
    const result = verify(data, await this.#noOlderThan(this.#interval), call, options);
    if (result.reason !== "unknown-key" && result.reason !== "stale-trust") return result;
    return verify(data, await this.#noOlderThan(COOLDOWN_SECONDS), call, options);
  }

  /** Fetches the file now. It throws unless the published file is the one in use, and has not expired. */
  async refresh(): Promise<void> {
    await this.#fetch?.done; // It may have begun before the file was published.
    await this.#start().done;
    if (this.#error) throw this.#error;
  }

  async #noOlderThan(seconds: number): Promise<Trust | undefined> {
    const age = (Date.now() - this.#fetched) / 1000;
    if (age < 0 || age >= seconds) {
      const { done, doneOrSlow } = this.#start();
      await (this.#inUse && Date.now() / 1000 < this.#inUse.expires ? doneOrSlow : done);
    }
    return this.#inUse;
  }

  /** Callers share one fetch. */
  #start(): { done: Promise<void>; doneOrSlow: Promise<void> } {
    if (this.#fetch) return this.#fetch;
    const done = this.#update().finally(() => {
      this.#fetch = undefined;
    });
    const doneOrSlow = new Promise<void>((resolve) => {
      setTimeout(resolve, PATIENCE_MILLISECONDS).unref();
      done.then(resolve, () => resolve());
    });
    this.#fetch = { done, doneOrSlow };
    return this.#fetch;
  }

  async #update(): Promise<void> {
    let offered: Edition | undefined;
    let problem: unknown;
    try {
      offered = this.#parse(await this.#origin.read());
    } catch (error) {
      problem = error;
    }
    try {
      await this.#remember(offered);
      this.#inUse = this.#newest?.trust;
    } catch (error) {
      this.#adopt(offered); // It may hold a revocation, and may not be offered again.
      [problem, this.#inUse] = [error, undefined];
    }
    this.#error = problem ?? faultOf(offered!.trust, this.#inUse!);
    this.#fetched = Date.now();
    if (!this.#error) return;
    this.#origin.forget();
    this.#report(this.#error);
  }

  /** Takes the newest of the file in use, the kept one and the offered one, and keeps that. */
  async #remember(offered: Edition | undefined): Promise<void> {
    const path = this.#keptPath;
    if (!path) return this.#adopt(offered);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const release = await lock(path, {
      realpath: false,
      retries: { retries: 60, minTimeout: 10, maxTimeout: 500 },
      onCompromised: this.#report,
    });
    try {
      const kept = existsSync(path) ? this.#parse(await readFile(path)) : undefined;
      this.#adopt(kept);
      must(!kept || this.#newest!.trust.mayReplace(kept.trust), "the kept trust file is a fork of the one in use");
      this.#adopt(offered);
      if (this.#newest && !kept?.file.equals(this.#newest.file)) await writeFileAtomic(path, this.#newest.file);
    } finally {
      await release();
    }
  }

  #adopt(edition: Edition | undefined): void {
    if (edition && (!this.#newest || edition.trust.mayReplace(this.#newest.trust))) this.#newest = edition;
  }

  #parse(file: Buffer): Edition {
    return this.#newest?.file.equals(file) ? this.#newest : { file, trust: Trust.load(file, this.#pin) };
  }
}

function faultOf(offered: Trust, inUse: Trust): Error | undefined {
  if (!offered.mayReplace(inUse))
    return new Error("labelseal: the trust file is older than the kept one, or a fork of it");
  return Date.now() / 1000 >= inUse.expires ? new Error("labelseal: the trust file has expired") : undefined;
}
