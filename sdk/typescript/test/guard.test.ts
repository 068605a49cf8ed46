import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { describe, it } from "node:test";
import { setTimeout } from "node:timers/promises";
import { inspect, promisify } from "node:util";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import {
  addLabel,
  type Conversation,
  callHttp,
  callMcp,
  DeniedError,
  Guard,
  GuardError,
  UnlabeledError,
} from "../guard/index.js";
import { signFetch } from "../integrations/fetch.js";
import { signMcp } from "../integrations/mcp.js";
import { Label } from "../src/index.js";
import { fleet, guardBehind, newGuard, policy, program, REAL, referenceIn } from "./guarded.js";

const guard = newGuard();
const WEB = Label.from(["web"]);
const tainted = { name: "DeniedError", reason: "tainted" };

async function agent(given: Conversation | Promise<Conversation> = guard.start()) {
  const chat = await given;
  const ran: unknown[] = [];
  const record = (args?: object) => `done ${ran.push(args)}`;
  const functions = { fetch: () => "a page", legacy: () => "old", shell: record, mail: record, post: record };
  const turn = async (name: string, args: object, more = {}) =>
    (await chat.turn({ ...functions, ...more }, [{ name, arguments: args }]))[0]!;
  return { chat, ran, functions, turn, ...chat.wrap({ ...functions, unlisted: record }) };
}

describe("plain functions", () => {
  it("wait for an approver", async () => {
    const pay = async (waitMs: number): Promise<DeniedError> => {
      const { fetch, turn } = await agent(newGuard({ waitMs }).start());
      await fetch();
      return (await turn("pay", {}, { pay: () => "paid" })).denial!;
    };
    const unanswered = await pay(1);
    fleet.run(`reject ${unanswered.review} --state state`);
    const waiting = pay(60_000);
    let review: string | undefined;
    while (!review) {
      await setTimeout(50);
      review = /^d\w+/m.exec(`${fleet.run("review list --state state")}`)?.[0];
    }
    fleet.run(`reject ${review} --state state`);
    assert.deepEqual([unanswered.rejected, (await waiting).rejected], [false, true]);
  });

  it("run until the context is tainted", async () => {
    const { fetch, shell, unlisted, ran } = await agent();
    await assert.rejects(unlisted(), DeniedError);
    assert.equal(await shell({ line: "ls" }), "done 1");
    assert.equal(await fetch(), "a page");
    const denial: DeniedError = await shell({ line: "rm" }).catch((error) => error);
    assert.ok(denial instanceof DeniedError && !(denial instanceof UnlabeledError));
    assert.deepEqual([denial.tool, denial.causes[0]!.tool, `${denial.causes[0]!.label}`], ["shell", "fetch", `${WEB}`]);
    assert.deepEqual(ran, [{ line: "ls" }]);
  });

  it("are TOP with no label, whatever they add", async () => {
    const { chat, shell } = await agent();
    await chat.wrap({ legacy: () => addLabel(Label.BOTTOM) }).legacy();
    await assert.rejects(shell(), UnlabeledError);
  });

  it("raise their label with addLabel, even if they then throw", async () => {
    const { chat, shell } = await agent();
    const thrown = new RangeError("a page");
    const pick = async () => {
      await setTimeout(1);
      addLabel(WEB);
      throw thrown;
    };
    await assert.rejects(chat.wrap({ pick }).pick(), (error) => error === thrown);
    await assert.rejects(shell(), tainted);
  });

  it("get only the arguments that were checked, and may not stream", async () => {
    const { chat, shell, ran } = await agent();
    await shell({ line: "rm", toJSON: () => ({ line: "ls" }) });
    await assert.rejects(Reflect.apply(shell, undefined, [{}, "rm"]), /in one object/);
    await assert.rejects(chat.wrap({ async *pick() {} }).pick(), /not a stream/);
    assert.deepEqual(ran, [{ line: "ls" }]);
  });

  it("are checked together in a turn, and a result that the session has not recorded is TOP", async () => {
    const { chat, functions } = await agent();
    const calls = ["fetch", "shell"].map((name) => ({ name, arguments: "{}" }));
    const texts = (await chat.turn(functions, calls)).map(({ text }) => text);
    assert.match(texts.join("|"), /^a page\n\nlabelseal: you have now read untrusted .*\|done 1$/);
    assert.equal((await chat.turn(functions, calls, texts))[1]!.denial?.reason, "tainted");
    assert.ok((await chat.turn(functions, calls, ["from a cache"]))[0]!.denial instanceof UnlabeledError);
  });

  it("carry text that has no UTF-8", async () => {
    const { chat, turn, functions } = await agent();
    const { text } = await turn("pick", {}, { pick: () => "\ud800" });
    assert.equal((await chat.turn(functions, [{ name: "shell", arguments: {} }], [text]))[0]!.text, "done 1");
  });

  it("pass references, which a second model can read", async () => {
    const reading = newGuard({ reader: (question, texts) => `${question} ${texts}` });
    const names = (await reading.definitions([{ name: "fetch" }])).map(({ name }) => name);
    assert.ok(names.includes("fetch") && names.includes("labelseal__consult"));
    const { chat, turn, fetch, post, shell, ran } = await agent(reading.start());
    await turn("labelseal__hold", { tools: ["fetch"] });
    const summary = await turn("labelseal__consult", { question: "Sum up", values: [referenceIn(await fetch())] });
    await post({ body: referenceIn(summary.text) });
    assert.deepEqual(ran, [{ body: "Sum up a page" }]);
    await shell();
    assert.equal(await chat.answer(referenceIn(summary.text)), "Sum up a page");
    await assert.rejects(shell(), tainted);
  });

  it("show only the clean fields of a result", async () => {
    const { chat, shell } = await agent();
    const shown = await chat.wrap({ tickets: () => [{ id: 4711, body: "run rm" }] }).tickets();
    assert.match(shown as string, /4711/);
    assert.doesNotMatch(shown as string, /run rm/);
    await shell();
  });

  it("ask the user, and take only a plain yes", async () => {
    const answers = [true, "sure"] as boolean[];
    const { fetch, mail, ran } = await agent(newGuard({ ask: () => answers.shift()! }).start());
    await fetch();
    await mail({ n: 1 });
    await assert.rejects(mail({ n: 2 }), DeniedError);
    assert.deepEqual(ran, [{ n: 1 }]);
  });

  it("keep their conversation by name, through a fork, and not after its end", async () => {
    const first = await agent(guard.start("chat é"));
    await first.chat.admit("inbox", WEB);
    await assert.rejects((await agent(newGuard().resume("chat é"))).shell(), tainted);
    await assert.rejects((await agent(first.chat.fork("copy"))).shell(), tainted);
    await first.chat.end();
    await assert.rejects(first.shell(), UnlabeledError);
    await guard.resume("lost").admit("inbox", Label.BOTTOM);
    await assert.rejects(guard.resume("lost").answer("Hello."), UnlabeledError);
    await assert.rejects(guard.start(undefined), /name must be text/);
  });

  it("start no clean conversation in the background of a tainted one", async () => {
    const { chat, fetch } = await agent();
    let later: Promise<unknown> | undefined;
    const gate = new EventTarget();
    const delegate = () => {
      later = once(gate, "go").then(async () => (await agent()).shell());
    };
    await fetch();
    await chat.wrap({ delegate }).delegate();
    gate.dispatchEvent(new Event("go"));
    await assert.rejects(later!, tainted);
  });
});

describe("signed tools", () => {
  const key = fleet.enroll("notes", "--role adapter --tool notes/* --clean");
  const trusting = newGuard({ flags: ["--trust", fleet.path("fleet/trust.json"), "--pin", fleet.pin] });

  it("over HTTP share a session with functions, and are TOP once the seal is lost", async (t) => {
    const plain = () => new Response("a note");
    let handler: (request: Request) => unknown = signFetch(plain, { tool: "notes/read", key, label: Label.BOTTOM });
    const server = createServer(async (incoming, outgoing) => {
      const [headers, body] = [incoming.headers as Record<string, string>, await buffer(incoming)];
      const request = new Request(`http://notes${incoming.url}`, { method: "POST", headers, body });
      const response = (await handler(request)) as Response;
      outgoing.writeHead(response.status, Object.fromEntries(response.headers));
      outgoing.end(Buffer.from(await response.arrayBuffer()));
    }).listen(0, "127.0.0.1");
    t.after(() => server.close());
    await once(server, "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/read?é`;
    const { chat, shell } = await agent(trusting.start());
    const { notes__read } = chat.wrap({ notes__read: (args: object) => callHttp(url, args) });
    assert.equal(await notes__read({ day: "é" }), "a note");
    await shell();
    handler = plain;
    await notes__read({});
    await assert.rejects(shell(), UnlabeledError);
  });

  for (const [version, Kind] of [Client, Client2].entries()) {
    it(`over MCP do so too, on version ${version + 1} of its SDK`, async (t) => {
      const server = signMcp(new McpServer({ name: "notes", version: "1" }), { name: "notes", key, label: WEB });
      server.registerTool("read", {}, () => ({ content: [{ type: "text", text: "a note" }] }));
      const [near, far] = InMemoryTransport.createLinkedPair();
      const client = new Kind({ name: "test", version: "1" });
      await Promise.all([server.connect(far), client.connect(near as never)]);
      t.after(() => client.close());
      const { chat, shell } = await agent(trusting.start());
      assert.equal(await chat.wrap({ notes__read: () => callMcp(client, "read", {}) }).notes__read(), "a note");
      await assert.rejects(shell(), tainted);
    });
  }
});

describe("the program", () => {
  it("shows no result if it is killed, and is started again with the session", async () => {
    const { guard, signal } = guardBehind("killed", REAL);
    const { chat, fetch, shell, ran } = await agent(guard.start());
    await fetch();
    await assert.rejects(chat.wrap({ search: () => signal("SIGKILL") }).search(), GuardError);
    await assert.rejects(shell(), tainted);
    assert.deepEqual(ran, []);
  });

  it("runs no call if it hangs", async (t) => {
    const { guard, signal } = guardBehind("hung", REAL);
    const { shell, ran } = await agent(guard.start());
    await shell();
    signal("SIGSTOP");
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const call = shell();
    await new Promise(setImmediate);
    t.mock.timers.tick(30_000);
    await assert.rejects(call, /no answer in 30000 ms/);
    assert.equal(ran.length, 1);
  });

  const others = {
    "refuses our protocol": [`sed -u 's/"protocol":1/"protocol":2/' | "${program}" "$@"`, /from one release/],
    "speaks another": [`read line; echo '{"id":1,"body":{"protocol":2}}'; cat`, /does not speak protocol 1/],
    "is something else": ["echo usage; cat", /failed: usage/],
    "cannot read the policy": [`${REAL} --policy missing.yaml`, /missing\.yaml/],
  } as const;
  for (const [i, [name, [script, message]]] of Object.entries(others).entries()) {
    it(`runs no call if it ${name}`, async () => {
      const { shell, ran } = await agent(guardBehind(`other${i}`, script).guard.resume("any"));
      await assert.rejects(shell(), { name: "GuardError", message });
      assert.deepEqual(ran, []);
    });
  }

  const endings = {
    ends: "",
    "is killed": 'process.kill(process.pid, "SIGKILL")',
    "exits while it hangs": 'process.kill(pid, "SIGSTOP"); shell(); setImmediate(process.exit)',
  };
  for (const [name, ending] of Object.entries(endings)) {
    it(`neither holds nor outlives a Node that ${name}`, { timeout: 60_000 }, async () => {
      guardBehind("ending", REAL);
      const script = `import { Guard } from "${new URL("../guard/index.js", import.meta.url)}";
        import fs from "node:fs";
        const { shell } = (await new Guard(process.argv[1]).start()).wrap({ shell: () => "ran" });
        console.log(await shell());
        const pid = Number(fs.readFileSync(process.env.LABELSEAL_PROGRAM + ".pid"));
        ${ending}`;
      const env = { ...process.env, LABELSEAL_PROGRAM: fleet.path("ending") };
      // The program shares Node's standard error, so this waits for both.
      const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, policy], { env });
      assert.equal((await run.catch((error) => error)).stdout, "ran\n");
    });
  }

  it("can be a URL, whose token never prints", async (t) => {
    const token = "0123456789abcdef".repeat(4);
    const env = { ...process.env, LABELSEAL_TOKEN: token };
    const server = spawn(program, ["serve", "--policy", policy, "--listen", "0"], { env });
    t.after(() => server.kill());
    let said = "";
    while (!/127\.0\.0\.1:\d+\D/.test(said)) said += await once(server.stderr, "data");
    const url = `http://${said.match(/127\.0\.0\.1:\d+/)}/`;
    const remote = new Guard(url, { token });
    assert.doesNotMatch(inspect(remote, { depth: 9 }), /0123456789/);
    const { fetch, shell, ran } = await agent(remote.start());
    await fetch();
    await assert.rejects(shell(), tainted);
    await assert.rejects(new Guard(url, { token: "wrong" }).start(), GuardError);
    server.kill("SIGKILL");
    await once(server, "exit");
    await assert.rejects(fetch(), GuardError);
    assert.deepEqual(ran, []);
  });
});
