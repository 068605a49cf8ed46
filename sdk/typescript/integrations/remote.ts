/**
 * Signs for a key that a service holds, as in "A signer that delegates by itself" in docs/format.md.
 *
 *     signMcp(server, { name: "notes", key: await RemoteKey.open("exec:./kms-key") });
 *
 * @module
 */

import { execFile } from "node:child_process";
import { generateKeyPairSync, type KeyObject, randomBytes } from "node:crypto";
import { basename, resolve } from "node:path";
import { encodeSign1, isSignedBy, signedBytes, signedHeader } from "../src/cose.js";
import { DELEGATION, encodeTerms, MAX_DELEGATION_SECONDS } from "../src/delegation.js";
import { keyId, pointOf } from "../src/key.js";
import { readPublicFile } from "../src/keyfile.js";
import { Label } from "../src/label.js";
import { seal, type ToolResult } from "../src/seal.js";
import { integer, must, object } from "../src/shape.js";

export interface KeyService {
  /** The text of a public key file. */
  readonly publicKey: Uint8Array | string;
  /** Returns the 64 bytes of an Ed25519 signature. */
  sign(message: Uint8Array): Uint8Array | Promise<Uint8Array>;
}

export interface RemoteOptions {
  /** The life of a seal. Five minutes by default. */
  readonly ttlSeconds?: number;
  /** Told of each renewal that fails. The default is `console.error`. */
  readonly onError?: (error: unknown) => void;
}

const [LIFE_SECONDS, RENEW_SECONDS, RETRY_SECONDS, TIMEOUT_SECONDS] = [3600, 1200, 30, 30];
const now = () => Date.now() / 1000;
const isWithin = (since: number, seconds: number) => now() >= since && now() < since + seconds;

/** Keeps a key in memory delegated to. No seal waits for the service while the last delegation holds. */
export class RemoteKey {
  readonly #service: KeyService;
  readonly #parent: KeyObject;
  readonly #ttl: number;
  readonly #report: (error: unknown) => void;
  #held!: { key: KeyObject; delegation: Uint8Array; start: number };
  #tried = -Infinity;
  #attempt: Promise<void> | undefined;

  private constructor(service: KeyService, options: RemoteOptions) {
    object(options, "the options", "ttlSeconds", "onError");
    this.#service = service;
    this.#parent = readPublicFile(service.publicKey);
    this.#ttl = integer(options.ttlSeconds ?? 300, "ttlSeconds", 1, MAX_DELEGATION_SECONDS - LIFE_SECONDS);
    this.#report = options.onError ?? console.error;
  }

  /** Takes a service, or "exec:PROGRAM". It throws if the first delegation fails. */
  static async open(service: KeyService | string, options: RemoteOptions = {}): Promise<RemoteKey> {
    const key = new RemoteKey(typeof service === "string" ? await openProgram(service) : service, options);
    await key.#renew();
    RemoteKey.#tick(new WeakRef(key));
    return key;
  }

  /** Renews for a signer that is idle, until it is dropped. */
  static #tick(reference: WeakRef<RemoteKey>): void {
    const timer = setInterval(() => {
      const key = reference.deref();
      if (key) key.ready();
      else clearInterval(timer);
    }, RETRY_SECONDS * 1000).unref();
  }

  /** As `seal`. It throws if the service has been out for so long that the last delegation has expired. */
  async seal(result: ToolResult): Promise<Uint8Array> {
    await this.ready();
    return this.sealNow(result);
  }

  /** @internal Starts a renewal if one is due, and returns it if there is no sealing without it. */
  ready(): Promise<void> | undefined {
    const { start } = this.#held;
    const holds = isWithin(start, LIFE_SECONDS + this.#ttl);
    if (!holds || !(isWithin(start, RENEW_SECONDS) || isWithin(this.#tried, RETRY_SECONDS))) {
      this.#attempt ??= this.#renew()
        .catch(this.#report)
        .finally(() => {
          this.#attempt = undefined;
        });
    }
    return holds ? undefined : this.#attempt;
  }

  /** @internal */
  sealNow(result: ToolResult): Uint8Array {
    must(result.delegation === undefined, "a remote key delegates by itself, and a delegation cannot be passed on");
    const { key, delegation } = this.#held;
    return seal(key, { ...result, delegation }, { ttlSeconds: this.#ttl, now: new Date(Date.now()) });
  }

  /** The key is new each time, so that a stolen one gains nothing by later delegations. */
  async #renew(): Promise<void> {
    this.#tried = now();
    const [key, start, kid] = [generateKeyPairSync("ed25519").privateKey, Math.floor(now()), keyId(this.#parent)];
    const terms = { start, expires: start + LIFE_SECONDS + this.#ttl, id: randomBytes(16), to: pointOf(key) };
    const payload = encodeTerms({ ...terms, tools: ["*"], floor: Label.BOTTOM });
    const header = signedHeader(kid, DELEGATION);
    const signature = await inTime(this.#service.sign(signedBytes(header, payload)));
    const sign1 = { header, kid, payload, signature };
    must(
      signature instanceof Uint8Array && isSignedBy(sign1, this.#parent),
      "what came back is not this key's Ed25519 signature of the message, in 64 raw bytes",
    );
    this.#held = { key, delegation: encodeSign1(sign1), start };
  }
}

function inTime<T>(work: T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, TIMEOUT_SECONDS * 1000, new Error("labelseal: the remote key did not answer"));
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

async function openProgram(name: string): Promise<KeyService> {
  must(name.startsWith("exec:"), "this package has no client for Vault: give exec:PROGRAM, or a function that signs");
  const given = name.slice("exec:".length);
  const program = basename(given) === given ? given : resolve(given);
  return { publicKey: await run(program, "public"), sign: (message) => run(program, "sign", message) };
}

function run(program: string, verb: string, input?: Uint8Array): Promise<Buffer> {
  const options = { encoding: "buffer", timeout: TIMEOUT_SECONDS * 1000, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    const { stdin } = execFile(program, [verb], options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const said = JSON.stringify(stderr.toString("utf8", 0, 500).trim());
      reject(new Error(`labelseal: ${program} ${verb} failed with ${error.code ?? error.signal}, saying ${said}`));
    });
    stdin?.on("error", () => {}).end(input); // Its exit status says why it did not read.
  });
}
