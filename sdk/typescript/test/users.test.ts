import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { it } from "node:test";
import { inspect } from "node:util";
import { type Guard, GuardError } from "../guard/ai/index.js";
import { newGuard, policy, program } from "./guarded.js";

const tools = { fetch: () => "a page", shell: () => "done" };
const shellAs = (guard: Guard, name: string) => guard.resume(name).wrap(tools).shell();

it("a conversation keeps its user, who passes to forks and subagents", async () => {
  const guard = newGuard();
  const alice = guard.forUser({ name: "alice", groups: ["gold"] });
  const chat = await alice.start("hers");
  await chat.fork("her copy");
  const { delegate } = chat.wrap({ delegate: async () => (await guard.start()).wrap(tools).shell() });
  assert.equal(await delegate(), "done");
  for (const other of [guard, guard.forUser("bob")]) await assert.rejects(shellAs(other, "her copy"), /user/);
  assert.equal(await shellAs(alice, "her copy"), "done");
  for (const user of [undefined, "", { name: "alice", token: undefined }, { name: "alice", token: "no URL" }]) {
    assert.throws(() => guard.forUser(user as never));
  }
});

it("one guard serves many signed-in users", async (t) => {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const issuer = createServer((_, response) =>
    response.end(JSON.stringify({ issuer: iss, jwks_uri: iss, keys: [publicKey.export({ format: "jwk" })] })),
  ).listen(0, "127.0.0.1");
  t.after(() => issuer.close());
  await once(issuer, "listening");
  const iss = `http://127.0.0.1:${(issuer.address() as AddressInfo).port}`;
  const mint = (sub: string, life = 3600) => {
    const parts = [{ alg: "EdDSA" }, { iss, sub, aud: "guard", exp: Math.floor(Date.now() / 1000) + life }];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${signed}.${sign(null, Buffer.from(signed), privateKey).toString("base64url")}`;
  };
  const flags = ["--listen", "0", "--oidc-issuer", iss, "--oidc-audience", "guard"];
  const server = spawn(program, ["serve", "--policy", policy, ...flags]);
  t.after(() => server.kill());
  let said = "";
  while (!/127\.0\.0\.1:\d+\D/.test(said)) said += await once(server.stderr, "data");
  const guard = newGuard({}, `http://${said.match(/127\.0\.0\.1:\d+/)}`);

  const converse = async (name: string, number: number) => {
    const { fetch, shell } = (await guard.forUser({ name, token: async () => mint(name) }).start("same")).wrap(tools);
    if (number % 2) await fetch();
    return shell().catch((error) => error.reason);
  };
  assert.deepEqual(await Promise.all([..."abcd"].map(converse)), ["done", "tainted", "done", "tainted"]);
  await assert.rejects(guard.start(), GuardError);
  await assert.rejects(guard.forUser({ name: "a", token: mint("b") }).start(), /subject/);
  await assert.rejects(guard.forUser({ name: "a", token: mint("a", -1) }).start(), /expired/);
  const chat = await guard.forUser({ name: "a", token: mint("a") }).start();
  assert.doesNotMatch(inspect([chat, guard.forUser({ name: "a", token: mint("a") })], { depth: 9 }), /eyJ/);
});
