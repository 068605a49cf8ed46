import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { type KeyObject, sign } from "node:crypto";
import { chmodSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { it, type TestContext } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { inspect } from "node:util";
import { signFetch } from "../integrations/fetch.js";
import { type KeyService, RemoteKey } from "../integrations/remote.js";
import { Signer, unwrap } from "../integrations/signer.js";
import { base64url } from "../src/bytes.js";
import { Label, readPrivateKey, seal, Trust, verify } from "../src/index.js";
import { keyId } from "../src/key.js";
import { readPublicFile } from "../src/keyfile.js";
import { Fleet, repository } from "./fleet.js";

const vectors = (name: string) => JSON.parse(readFileSync(join(repository, "testvectors", name), "utf8"));
const fleet = new Fleet();
const parent = fleet.enroll("web", "--role adapter --tool * --clean");
const trust = fleet.trust();
const call = { tool: "web/a", nonce: new Uint8Array(16) };
const result = { ...call, parts: [{ label: Label.BOTTOM, content: "" }] };

it("key files are read or explained as the vectors say", () => {
  for (const { name, file, ...expected } of vectors("keyfiles.json").files) {
    const outcome = (read: (file: Uint8Array) => KeyObject) => {
      try {
        return { kid: base64url(keyId(read(Buffer.from(file, "hex")))) };
      } catch (error) {
        return { error: (error as Error).message.replace("labelseal: ", "") };
      }
    };
    assert.deepEqual({ private: outcome(readPrivateKey), public: outcome(readPublicFile) }, expected, name);
  }
});

it("a key in place of its path is not shown", () => {
  for (const { path, shown } of vectors("keyfiles.json").paths) {
    const key = Buffer.from(path, "hex").toString();
    assert.throws(
      () => new Signer({ key }),
      (error) => inspect(error).includes(key.slice(-40).trim()) === shown,
    );
  }
});

it("a bundle may be signed by its digest", () => {
  const { files, pin } = vectors("bundle-digest.json");
  for (const file of files) {
    const load = () => Trust.load(JSON.stringify(file.trust), file.pin ?? pin);
    if (file.valid) load();
    else assert.throws(load, /labelseal/, file.name);
  }
});

it("a given delegation is carried, followed and not overstepped", () => {
  fleet.run("keygen --out pod.jwk");
  fleet.run("delegate --key web.jwk --to pod.pub.jwk --ttl 1h --tool web/* --taint pod --out pod.grant");
  const signer = new Signer({ key: fleet.path("pod.jwk"), delegation: fleet.path("pod.grant") });
  const [sealed, delegation, raised] = [signer.seal(result), fleet.read("pod.grant"), `${Label.from(["pod"])}`];
  const found = verify(sealed, trust, call);
  assert.ok(found.verified);
  assert.deepEqual([`${found.label}`, base64url(found.keyId)], [raised, base64url(keyId(parent))]);
  assert.equal(`${unwrap(sealed, call.nonce, Label.BOTTOM)?.parts[0]?.label}`, raised);
  assert.throws(() => signer.seal({ ...result, tool: "mail/a" }), /does not cover/);
  assert.throws(() => new Signer({ key: parent, delegation }), /another key/);
  const now = new Date(Date.now() + 3_600_000);
  assert.throws(() => seal(readPrivateKey(fleet.read("pod.jwk")), { ...result, delegation }, { now }), /expired/);
  fleet.run("delegate --key web.jwk --to pod.pub.jwk --ttl 1h --out next.grant");
  fleet.write("pod.grant", fleet.read("next.grant"));
  assert.equal(fleet.verify(signer.seal({ ...result, tool: "mail/a" }), "--tool mail/a --unbound").verified, true);
});

const good: KeyService["sign"] = (message) => sign(null, message, parent);

async function remote(t: TestContext) {
  let now = Math.ceil(Date.now() / 1000) * 1000;
  t.mock.method(Date, "now", () => now);
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  const service = { publicKey: fleet.read("web.pub.jwk"), sign: t.mock.fn(good) };
  const key = await RemoteKey.open(service, { onError() {} });
  const pass = (seconds: number) => {
    now += seconds * 1000;
  };
  const delegationAfter = async (seconds: number) => {
    pass(seconds);
    const found = verify(await key.seal(result), trust, call, { now: new Date(now) });
    await settled();
    assert.ok(found.verified && found.label.flowsTo(Label.BOTTOM), found.reason);
    return base64url(found.claims.delegation!);
  };
  return { key, asked: service.sign.mock, pass, delegationAfter, first: await delegationAfter(0) };
}

it("a remote key is asked once in twenty minutes, even by an idle signer", async (t) => {
  const { asked, pass, delegationAfter, first } = await remote(t);
  assert.deepEqual([await delegationAfter(1199), asked.callCount()], [first, 1]);
  pass(1);
  t.mock.timers.tick(30_000);
  await settled();
  assert.equal(asked.callCount(), 2);
  assert.notEqual(await delegationAfter(0), first);
});

for (const [name, fault] of Object.entries({
  "an outage": () => Promise.reject(new Error("down")),
  "a wrong signature": () => new Uint8Array(64),
})) {
  it(`${name} loses no seal until the delegation ends`, async (t) => {
    const { key, asked, delegationAfter, first } = await remote(t);
    asked.mockImplementation(fault);
    for (const seconds of [1200, 29, 1, 2669]) assert.equal(await delegationAfter(seconds), first);
    assert.equal(asked.callCount(), 4);
    await assert.rejects(delegationAfter(1), /expired/);
    asked.mockImplementation(good);
    const handler = signFetch(() => new Response("a"), { tool: "web/a", key, label: Label.BOTTOM });
    const request = new Request("http://localhost/", { headers: { "Labelseal-Nonce": "00".repeat(16) } });
    assert.equal((await handler(request)).status, 200);
  });
}

it("a service that hangs holds up neither a seal nor the next attempt", async (t) => {
  const { asked, delegationAfter, first } = await remote(t);
  asked.mockImplementationOnce(() => new Promise(() => {}));
  assert.equal(await delegationAfter(1200), first);
  t.mock.timers.tick(30_000);
  await settled();
  await delegationAfter(30);
  assert.notEqual(await delegationAfter(0), first);
});

it("a program signs, and its failure is explained", async () => {
  const script = `#!/usr/bin/env node
    const [fs, crypto] = [require("fs"), require("crypto")], key = ${JSON.stringify(parent.export({ format: "jwk" }))};
    process.stdout.write(process.argv[2] === "public" ? JSON.stringify({ ...key, d: undefined })
      : crypto.sign(null, fs.readFileSync(0), { key, format: "jwk" }));`;
  const program = fleet.path(fleet.write("key service.cjs", script));
  chmodSync(program, 0o700);
  const key = await RemoteKey.open(`exec:${program}`);
  assert.equal(fleet.verify(await key.seal(result), "--tool web/a --unbound").verified, true);
  fleet.write("key service.cjs", "#!/bin/sh\necho access denied >&2; exit 3");
  await assert.rejects(RemoteKey.open(`exec:${program}`), /with 3, saying "access denied"/);
});

it("a hand-off request verifies once in a process, however many come between", () => {
  const request = () => seal(parent, { ...result, receiver: "b" });
  const reason = (data: Uint8Array, receiver = "b") => verify(data, trust, { ...call, receiver }).reason;
  const first = request();
  assert.deepEqual([reason(first, "c"), reason(first), reason(first)], ["wrong-call", undefined, "replayed"]);
  for (let i = 0; i < 1100; i++) assert.equal(reason(request()), undefined);
  assert.equal(reason(first), "replayed");
});

it("a CommonJS project finds the types of each entry point", () => {
  const folder = join(repository, "sdk/typescript");
  mkdirSync(fleet.path("node_modules"));
  symlinkSync(folder, fleet.path("node_modules/labelseal"));
  const entries = Object.keys(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).exports);
  fleet.write("user.ts", entries.map((entry, i) => `export * as m${i} from "labelseal${entry.slice(1)}";`).join("\n"));
  const flags = "--module commonjs --target es2022 --strict --skipLibCheck --noEmit user.ts".split(" ");
  const tsc = join(folder, "node_modules/typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, ...flags], { cwd: fleet.folder, encoding: "utf8" });
});
