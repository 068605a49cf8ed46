import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { after, it, mock } from "node:test";
import { TrustWatcher, type WatchOptions } from "../integrations/watch.js";
import { Label, seal } from "../src/index.js";
import { Fleet } from "./fleet.js";

const fleet = new Fleet();
const call = { tool: "web/fetch", unbound: true } as const;
const empty = fleet.read("fleet/trust.json");
const envelope = seal(fleet.enroll("web", "--role adapter --tool * --clean"), {
  ...call,
  parts: [{ label: Label.BOTTOM, content: "" }],
});
const enrolled = fleet.read("fleet/trust.json");
fleet.run("revoke --dir fleet --reason test --key web");
const revoked = fleet.read("fleet/trust.json");

let now = Date.now();
mock.method(Date, "now", () => now);
const reasonOf = async (watcher: TrustWatcher) => (await watcher.verify(envelope, call)).reason;
const publish = (file: Uint8Array | string) => fleet.path(fleet.write("published.json", file));
const open = (location: string, options: Partial<WatchOptions> = {}) =>
  TrustWatcher.open({ location, pin: fleet.pin, state: null, onError() {}, ...options });

it("a revocation arrives within the interval, and no older or broken file undoes it", async () => {
  const watcher = await open(publish(enrolled));
  publish(revoked);
  assert.equal(await reasonOf(watcher), undefined);
  now += 60_000;
  assert.equal(await reasonOf(watcher), "revoked");
  for (const file of [enrolled, "{"]) {
    publish(file);
    await assert.rejects(watcher.refresh(), /older than the kept one|expected JSON/);
    assert.equal(await reasonOf(watcher), "revoked");
  }
});

it("an unknown key causes a fetch, after the cooldown", async () => {
  const watcher = await open(publish(empty));
  publish(enrolled);
  assert.equal(await reasonOf(watcher), "unknown-key");
  now += 3000;
  assert.equal(await reasonOf(watcher), undefined);
});

it("the state folder keeps a revocation across a restart, and nobody is trusted while it is damaged", async () => {
  const state = fleet.path("kept");
  await open(publish(revoked), { state });
  const watcher = await open(publish(enrolled), { state });
  assert.equal(await reasonOf(watcher), "revoked");
  fleet.write(`kept/node-trust/${readdirSync(fleet.path("kept/node-trust"))[0]}`, "");
  await assert.rejects(watcher.refresh());
  assert.equal(await reasonOf(watcher), "stale-trust");
});

it("a file is fetched over HTTP from loopback, through a redirect", async () => {
  const server = createServer(({ url }, response) => {
    response
      .writeHead(url === "/old" ? 302 : url === "/new" ? 200 : 404, { Location: "/new", Connection: "close" })
      .end(enrolled);
  });
  after(() => server.close());
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  assert.equal(await reasonOf(await open(`${origin}/old`)), undefined);
  await assert.rejects(open(`${origin}/gone`), /HTTP status 404/);
  await assert.rejects(open(origin.replace("http", "ftp")), /must be HTTPS/);
});

it("opening fails with no file, with no word on the state, or with a misspelled option", async () => {
  await assert.rejects(open(fleet.path("missing")), /ENOENT/);
  await assert.rejects(open(publish(enrolled), { state: undefined }), /state must be/);
  await assert.rejects(open(publish(enrolled), { interval: 1 } as object), /may have only/);
});

/** /N redirects N times. While `stalled` is a list, it holds the answers. */
async function host() {
  const state = { file: enrolled, requests: [] as IncomingHttpHeaders[], stalled: null as (() => void)[] | null };
  const server = createServer(({ url, headers }, response) => {
    state.requests.push(headers);
    const left = Number(url!.slice(1));
    const answer = () => {
      const ETag = `"${state.file.length}"`;
      const status = left ? 302 : headers["if-none-match"] === ETag ? 304 : 200;
      response.writeHead(status, { Location: `/${left - 1}`, ETag, Connection: "close" }).end(state.file);
    };
    if (state.stalled) state.stalled.push(answer);
    else answer();
  });
  after(() => server.close().closeAllConnections());
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return Object.assign(state, { address: `127.0.0.1:${(server.address() as AddressInfo).port}` });
}

it("a URL may have a login and five redirects, and an ETag is used", async () => {
  const { address, requests } = await host();
  await (await open(`http://ann:p%40ss@${address}/5`)).refresh();
  assert.deepEqual([...new Set(requests.map((request) => request.authorization))], ["Basic YW5uOnBAc3M="]);
  assert.ok(requests.at(-1)!["if-none-match"]);
  await assert.rejects(open(`http://${address}/6`), /more than 5 redirects/);
});

it("a stalled host does not block verify, and its late answer counts", async () => {
  const server = await host();
  const watcher = await open(`http://${server.address}/0`);
  [server.stalled, server.file] = [[], revoked];
  now += 60_000;
  assert.deepEqual([await reasonOf(watcher), await reasonOf(watcher)], [undefined, undefined]);
  assert.deepEqual([watcher.error, server.requests.length], [undefined, 2]);
  server.stalled[0]!();
  server.stalled = null;
  await watcher.refresh();
  assert.equal(await reasonOf(watcher), "revoked");
});

it("a huge file of empty roots is refused unparsed", async () => {
  await assert.rejects(open(publish(`{"roots":[${"{},".repeat(2 ** 22)}{}]}`)), /too many roots/);
});

it("a trust file may be in UTF-16", async () => {
  const file = Buffer.from(`\ufeff${enrolled}`, "utf16le");
  assert.equal(await reasonOf(await open(publish(file))), undefined);
  assert.equal(await reasonOf(await open(publish(file.swap16()))), undefined);
});
