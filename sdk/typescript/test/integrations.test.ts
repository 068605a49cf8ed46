// What goes over the wire is tested in sdk/tests, for this package and Python's alike.

import assert from "node:assert/strict";
import { type KeyObject, randomBytes } from "node:crypto";
import fs, { statSync, utimesSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { it } from "node:test";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { addLabel, signFetch } from "../integrations/fetch.js";
import { type McpOptions, signMcp } from "../integrations/mcp.js";
import { members, sealReply } from "../integrations/mcpwire.js";
import { Signer } from "../integrations/signer.js";
import { Statement } from "../integrations/statement.js";
import { Label, seal, verify } from "../src/index.js";
import { Fleet } from "./fleet.js";

const fleet = new Fleet();
const key = fleet.enroll("first", "--role adapter --tool * --clean");
const second = fleet.enroll("second", "--role adapter --tool * --clean");
const call = { tool: "web/fetch", nonce: randomBytes(16) };
const request = () => new Request("http://localhost/", { headers: { "Labelseal-Nonce": call.nonce.toString("hex") } });
const newServer = () => new McpServer({ name: "notes", version: "1" });

it("a key file is followed, and a damaged one soon signs nothing", async () => {
  const path = fleet.path(fleet.write("current", fleet.read("first.jwk")));
  const handler = signFetch(() => new Response("hello"), {
    tool: call.tool,
    key: path,
    label: Label.BOTTOM,
    onError() {},
  });
  const signer = async () => {
    const result = verify(Buffer.from(await (await handler(request())).arrayBuffer()), fleet.trust(), call);
    return result.verified ? result.signer : result.reason;
  };
  assert.equal(await signer(), "first");
  fleet.write("current", second.export({ format: "pem", type: "pkcs8" }));
  assert.equal(await signer(), "second");
  utimesSync(fleet.path(fleet.write("current", "{")), 0, 0);
  assert.equal(await signer(), "absent");
});

it("a settled key file is read again only when it changes", (t) => {
  const pem = (of: KeyObject) => of.export({ format: "pem", type: "pkcs8" });
  const path = fleet.path(fleet.write("settled", pem(key)));
  utimesSync(path, 1, 1);
  const [before, later] = [statSync(path).ctimeMs, Date.now() + 10_000];
  t.mock.method(Date, "now", () => later);
  const signer = new Signer({ key: path });
  const signedBy = () => {
    const result = verify(signer.seal({ ...call, parts: [{ label: Label.BOTTOM, content: "" }] }), trust, call);
    return result.verified && result.signer;
  };
  const trust = fleet.trust();
  const read = t.mock.method(fs, "readFileSync");
  syncBuiltinESMExports();
  assert.deepEqual([signedBy(), read.mock.callCount()], ["first", 0]);
  read.mock.restore();
  syncBuiltinESMExports();
  // As `cp -p` would: the same file, size and time of modification.
  while (statSync(path).ctimeMs === before) utimesSync(fleet.path(fleet.write("settled", pem(second))), 1, 1);
  assert.equal(signedBy(), "second");
});

it("a relayed result that is too large keeps its label", () => {
  const mail = Label.from(["mail"]);
  const inner = seal(key, { ...call, parts: [{ label: mail, content: new Uint8Array(13_000_000) }] });
  const { error } = sealReply(
    new Signer({ key }),
    { ...call, method: "tools/call", requestDigest: randomBytes(32) },
    { result: { _meta: { "labelseal/envelope": Buffer.from(inner).toString("base64") } } },
    new Statement(Label.BOTTOM, call.nonce),
  );
  const sealed = Buffer.from(String(members(error?.data)["labelseal/envelope"]), "base64");
  assert.equal(String(verify(sealed, fleet.trust(), call).label), String(mail));
});

it("addLabel throws where its label would be lost", async () => {
  assert.throws(() => addLabel(Label.TOP), /outside a request/);
  let resume = () => {};
  let late: Promise<void> | undefined;
  const handler = () => {
    late = new Promise<void>((resolve) => {
      resume = resolve;
    }).then(() => addLabel(Label.TOP));
    return new Response("");
  };
  await signFetch(handler, { tool: call.tool, key })(request());
  resume();
  await assert.rejects(late!, /outside a request/);
});

it("a slip in the options stops the server's start", async () => {
  fleet.enroll("security", "--role authority --tool *");
  fleet.run("sanitizer declare first --key security.jwk --tool other/shout --removes web --sink a --out other.decl");
  const slips: [object, RegExp][] = [
    [{ name: "a__b" }, /server's name/],
    [{ label: ["web"] }, /Label.from/],
    [{ lable: Label.TOP }, /may have only/],
    [{ revision: "" }, /revision/],
    [{ key: fleet.path("first.pub.jwk") }, /first.pub.jwk: this is a public key/],
    [{ key: fleet.read("first.jwk").toString() }, /where the path of its file belongs/],
    [{ sanitizers: [fleet.path("first.pub.jwk")] }, /expected a declaration/],
    [{ sanitizers: [fleet.read("other.decl")] }, /not a tool of notes/],
  ];
  for (const [slip, message] of slips) {
    assert.throws(() => signMcp(newServer(), { name: "notes", key, ...slip } as McpOptions), message);
  }
  const connected = newServer();
  await connected.connect(InMemoryTransport.createLinkedPair()[0]);
  assert.throws(() => signMcp(connected, { name: "notes", key }), /before the server connects/);
});
