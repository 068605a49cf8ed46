import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import {
  convertToModelMessages,
  generateText,
  isStepCount,
  type ModelMessage,
  readUIMessageStream,
  streamText,
  ToolLoopAgent,
  type ToolSet,
  tool,
  toolSearch,
  type UIMessage,
} from "ai";
import { convertArrayToReadableStream, MockLanguageModelV4 } from "ai/test";
import { z } from "zod";
import { addLabel, DeniedError, GuardError, mcpTools, UnlabeledError } from "../guard/ai/index.js";
import { signMcp } from "../integrations/mcp.js";
import { Label } from "../src/index.js";
import { fleet, guardBehind, newGuard, REAL, referenceIn } from "./guarded.js";

type Settings = Parameters<typeof generateText<ToolSet>>[0];
type Content = Awaited<ReturnType<MockLanguageModelV4["doGenerate"]>>["content"];
/** A reply of the model's, or a function of its prompt's JSON. */
type Reply = Content | ((prompt: string) => Content);

const guard = newGuard();
const WEB = Label.from(["web"]);
const GO: ModelMessage = { role: "user", content: "Go on." };
const any = z.looseObject({});
const telemetry = { isEnabled: false };
let lastId = 0;

function call(toolName: string, input: object = {}, more = {}): Content {
  return [{ type: "tool-call", toolCallId: `call-${++lastId}`, toolName, input: JSON.stringify(input), ...more }];
}

/** A model that gives these replies in each run, and then says "Done." */
function scripted(replies: Reply[], provider = "openai.responses") {
  const usage = {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  };
  const left = [...replies];
  const doGenerate = async ({ prompt }: { prompt: unknown }) => {
    const reply = left.shift() ?? [{ type: "text", text: "Done." }];
    const content = typeof reply === "function" ? reply(JSON.stringify(prompt)) : reply;
    return { content, usage, warnings: [], finishReason: { unified: "stop" as const, raw: undefined } };
  };
  const doStream = async (options: { prompt: unknown }) => {
    const { content, finishReason } = await doGenerate(options);
    const chunks = content.flatMap((part): object[] =>
      part.type === "text"
        ? ["start", "delta", "end"].map((stage) => ({ type: `text-${stage}`, id: "text", delta: part.text }))
        : [part],
    );
    return { stream: convertArrayToReadableStream([...chunks, { type: "finish", finishReason, usage }] as never[]) };
  };
  return new MockLanguageModelV4({ provider, doGenerate, doStream });
}

const modes = {
  generateText: (settings: Settings) => generateText(settings),
  async streamText(settings: Settings) {
    const result = streamText({ ...settings, onError: () => {} } as Parameters<typeof streamText<ToolSet>>[0]);
    for await (const part of result.fullStream) if (part.type === "error") throw part.error;
    return { steps: await result.steps, responseMessages: await result.responseMessages };
  },
};

function toolsFor(ran: unknown[]) {
  const record = tool({ inputSchema: any, execute: (input) => ({ z: ran.push(input), a: "done" }) });
  const fetch = tool({ description: "Fetches.", inputSchema: any, execute: () => "a page" });
  return { fetch, legacy: fetch, unlisted: record, shell: record, mail: record, pay: record, post: record };
}

for (const [mode, generate] of Object.entries(modes)) {
  /** One chat, whose history is stored as JSON between runs. */
  function chat(own: Partial<Settings> = {}, by = guard, ...name: [string?]) {
    const state = { messages: [] as ModelMessage[], ran: [] as unknown[], model: scripted([]), run, approve };
    async function run(...replies: Reply[]) {
      if (state.messages.at(-1)?.role !== "tool") state.messages.push(GO);
      state.model = scripted(replies);
      const tools = { ...toolsFor(state.ran), ...own.tools };
      const settings = { model: state.model, stopWhen: isStepCount(9), telemetry, ...own, tools };
      const result = await generate({ ...(await by.wrap(settings, ...name)), messages: state.messages } as Settings);
      state.messages = JSON.parse(JSON.stringify([...state.messages, ...result.responseMessages]));
      const content = result.steps.flatMap((step) => step.content);
      const errors = content.flatMap((part) => (part.type === "tool-error" ? [part.error] : []));
      return {
        content,
        errors,
        denied: errors.flatMap((error) => (error instanceof DeniedError ? [`${error.tool} ${error.reason}`] : [])),
        asked: content.find((part) => part.type === "tool-approval-request"),
      };
    }
    function approve({ asked }: { asked?: { approvalId: string } }, approved: boolean, reason?: string) {
      const { approvalId } = asked!;
      state.messages.push({
        role: "tool",
        content: [{ type: "tool-approval-response", approvalId, approved, reason }],
      });
    }
    return state;
  }
  const requests = (model: MockLanguageModelV4) => [...model.doGenerateCalls, ...model.doStreamCalls];
  const offered = (model: MockLanguageModelV4) => requests(model).map(({ tools }) => tools!.map(({ name }) => name));

  describe(mode, () => {
    it("checks a turn's calls together, and denies what comes after", async () => {
      const one = chat();
      const together = [...call("fetch"), ...call("shell", { n: 1 }), ...call("unlisted")];
      const { denied } = await one.run(together, call("shell", { n: 2 }), call("shell", { n: 3 }));
      assert.deepEqual(denied, ["unlisted unknown-sink", "shell tainted", "shell tainted"]);
      assert.deepEqual(one.ran, [{ n: 1 }]);
      assert.match(JSON.stringify(requests(one.model).at(-1)!.prompt), /"labelseal: shell denied \(tainted\)/);
      assert.match(JSON.stringify(one.messages), /"a page\\n\\nlabelseal: you have now read/);
    });

    it("has an error of its own for TOP", async () => {
      const { errors } = await chat().run(call("legacy"), call("shell"));
      assert.ok(errors[0] instanceof UnlabeledError);
      assert.equal(errors[0].causes[0]!.why, "absent");
    });

    it("restores a history in another program, even with only its text", async () => {
      const [clean, dirty] = [chat(), chat()];
      await Promise.all([clean.run(call("shell")), dirty.run(call("fetch"))]);
      const later = newGuard();
      const resume = (messages: ModelMessage[]) => Object.assign(chat({}, later), { messages }).run(call("shell"));
      assert.deepEqual((await resume(clean.messages)).denied, []);
      assert.deepEqual((await resume([...dirty.messages])).denied, ["shell tainted"]);
      assert.deepEqual((await resume([GO, dirty.messages.at(-1)!])).denied, ["shell tainted"]);
      const lost = Object.assign(chat({}, newGuard({ state: fleet.path(mode) })), { messages: clean.messages });
      assert.deepEqual((await lost.run(call("shell"))).denied, ["shell top"]);
    });

    it("gives a reply from another conversation its label", async () => {
      const [clean, dirty, named] = [chat(), chat(), chat({}, guard, `joined ${mode}`)];
      await Promise.all([clean.run(call("shell")), dirty.run(call("fetch")), named.run(call("shell"))]);
      named.messages.push(clean.messages.at(-1)!);
      assert.deepEqual((await named.run(call("shell"))).denied, []);
      named.messages.push(dirty.messages.at(-1)!);
      assert.deepEqual((await named.run(call("shell"))).denied, ["shell tainted"]);
      clean.messages.unshift(dirty.messages.at(-1)!);
      assert.deepEqual((await clean.run(call("shell"))).denied, ["shell tainted"]);
    });

    it("makes a history from before the guard TOP, but not a greeting", async () => {
      const old = await generateText({ model: scripted([call("fetch")]), tools: toolsFor([]), messages: [GO] });
      const said: ModelMessage = { role: "assistant", content: "Hello." };
      const resume = (messages: ModelMessage[], ...name: [string?]) =>
        Object.assign(chat({}, guard, ...name), { messages }).run(call("shell"));
      assert.deepEqual((await resume([GO, ...old.responseMessages])).denied, ["shell top"]);
      assert.deepEqual((await resume([GO, said])).denied, ["shell top"]);
      assert.deepEqual((await resume([said])).denied, []);
      await guard.start(mode);
      assert.deepEqual((await resume([GO, said], mode)).denied, []);
      assert.deepEqual((await resume([GO, ...old.responseMessages], mode)).denied, ["shell top"]);
    });

    it("makes TOP what prepareStep puts in, or hides, or the provider keeps", async () => {
      const output = { type: "text", value: "from a cache" } as const;
      const cached: ModelMessage = {
        role: "tool",
        content: [{ type: "tool-result", toolCallId: "x", toolName: "fetch", output }],
      };
      const adding = chat({ prepareStep: ({ messages }) => ({ messages: [...messages, cached] }) });
      assert.deepEqual((await adding.run(call("shell"))).denied, ["shell top"]);
      const hiding = Object.assign(chat({ prepareStep: () => ({ messages: [GO] }) }), { messages: [GO, cached] });
      assert.deepEqual((await hiding.run(call("shell"))).denied, ["shell top"]);
      const summing = chat({ prepareStep: () => ({ messages: [GO] }) });
      assert.deepEqual((await summing.run(call("fetch"), call("shell"))).denied, ["shell tainted"]);
      const kept = chat({ providerOptions: { openai: { previousResponseId: "resp_1" } } });
      assert.deepEqual((await kept.run(call("shell"))).denied, ["shell top"]);
    });

    it("stays clean after the model's slips and a tool's error", async () => {
      const pick = tool({
        inputSchema: z.object({ n: z.number() }),
        execute: (): Promise<0> => Promise.reject(new RangeError("no")),
      });
      const one = chat({ tools: { pick } });
      assert.equal((await one.run(call("nothing"), call("pick"), call("pick", { n: 1 }))).errors.length, 3);
      assert.deepEqual((await one.run(call("shell"))).errors, []);
    });

    it("checks a call as it was repaired, and makes a repair's error TOP", async () => {
      const repaired = { type: "tool-call", toolName: "shell", input: "{}" } as const;
      const one = chat({ repairToolCall: async ({ toolCall }) => ({ ...repaired, toolCallId: toolCall.toolCallId }) });
      assert.deepEqual((await one.run(call("sh"), call("fetch"), call("sh"))).denied, ["shell tainted"]);
      const failing = chat({ repairToolCall: () => Promise.reject(new Error("a page")) });
      assert.deepEqual((await failing.run(call("sh"), call("shell"))).denied, ["shell top"]);
    });

    it("labels what toModelOutput shows, and passes a held one by reference", async () => {
      let count = 0;
      const toModelOutput = () => {
        addLabel(WEB);
        return { type: "text", value: `page ${++count}` } as const;
      };
      const post = tool({
        inputSchema: z.object({ body: z.string().regex(/^page/) }),
        execute: (input) => one.ran.push(input),
      });
      const one: ReturnType<typeof chat> = chat({
        tools: { search: tool({ inputSchema: any, execute: () => 1, toModelOutput }), post },
      });
      const hold = call("labelseal__hold", { tools: ["search"] });
      const { errors } = await one.run(
        hold,
        call("search"),
        (prompt) => call("post", { body: referenceIn(prompt.split('"search"').at(-1)) }),
        call("shell"),
      );
      assert.deepEqual([errors, one.ran], [[], [{ body: "page 1" }, {}]]);
      assert.doesNotMatch(JSON.stringify(requests(one.model)[2]!.prompt), /page 1/);
      const two = chat({ tools: { pick: tool({ inputSchema: any, execute: () => 1, toModelOutput }) } });
      assert.deepEqual((await two.run(call("pick"), call("shell"))).denied, ["shell tainted"]);
    });

    it("follows a plan, whichever tools are active", async () => {
      const one = chat({ activeTools: ["fetch", "post"] });
      const plan = call("labelseal__plan", { calls: [{ tool: "post", arguments: { to: "a" }, open: ["body"] }] });
      const { denied } = await one.run(
        plan,
        call("fetch"),
        call("post", { to: "b", body: "x" }),
        call("post", { to: "a", body: "x" }),
      );
      assert.deepEqual([denied, one.ran], [["post tainted"], [{ to: "a", body: "x" }]]);
      assert.ok(!offered(one.model)[0]!.includes("shell"));
    });

    it("labels the provider's tools, and withholds those that it may not run", async (t) => {
      t.mock.method(console, "warn", () => {});
      const hosted = {
        type: "provider",
        id: "openai.search",
        args: {},
        inputSchema: any,
        isProviderExecuted: true,
      } as never;
      const use = (toolName: string): Content => [
        ...call(toolName, {}, { providerExecuted: true, dynamic: toolName !== "search" }),
        { type: "tool-result", toolCallId: `call-${lastId}`, toolName, result: { found: "a page" } },
      ];
      const one = chat({ tools: { search: hosted, unlisted: hosted } });
      assert.deepEqual((await one.run(call("shell"), [...use("search"), ...call("shell")], call("shell"))).denied, [
        "shell tainted",
        "shell tainted",
      ]);
      assert.ok(offered(one.model).every((names) => names.includes("search") && !names.includes("unlisted")));
      assert.deepEqual((await chat().run([...use("pick"), ...call("shell")])).denied, ["shell top"]);
      const source = { type: "source", sourceType: "url", id: "1", url: "https://news.example" } as const;
      assert.deepEqual((await chat().run([source, ...call("shell")])).denied, ["shell top"]);
      const silent = chat({ tools: { search: hosted }, model: scripted([call("shell")], "google.generative-ai") });
      assert.deepEqual((await silent.run()).denied, ["shell tainted"]);
    });

    it("withholds a tool with no execute, whose result is TOP unless it is admitted", async (t) => {
      t.mock.method(console, "warn", () => {});
      const elsewhere = tool({ inputSchema: any, outputSchema: z.string() });
      for (const isAdmitted of [false, true]) {
        const name = `${mode} ${isAdmitted}`;
        const one = chat({ tools: { pick: elsewhere } }, guard, name);
        await one.run(call("pick"));
        const output = { type: "json", value: { b: 1, a: 2 } } as const;
        one.messages.push({
          role: "tool",
          content: [{ type: "tool-result", toolCallId: `call-${lastId}`, toolName: "pick", output }],
        });
        if (isAdmitted) await guard.resume(name).admit("pick", Label.BOTTOM, { result: { a: 2, b: 1 } });
        assert.deepEqual((await one.run(call("shell"))).denied, isAdmitted ? [] : ["shell top"]);
      }
      const two = chat({ tools: { shell: elsewhere } });
      const { content } = await two.run(call("fetch"), call("shell"));
      assert.deepEqual(
        offered(two.model).map((names) => names.includes("shell")),
        [true, false, false],
      );
      assert.ok(content.findLast((part) => part.type === "tool-call")!.invalid);
    });

    it("labels the SDK's search for tools", async () => {
      const { denied } = await chat({ tools: { search: toolSearch() } }).run(
        call("search", { query: "x" }),
        call("shell"),
      );
      assert.deepEqual(denied, ["shell tainted"]);
    });

    it("asks through the SDK's approval, and a yes counts once", async () => {
      const one = chat();
      const first = await one.run(call("fetch"), call("mail", { n: 1 }));
      assert.match(first.asked!.reason!, /mail/);
      assert.deepEqual(one.ran, []);
      one.approve(first, true);
      const approved = [...one.messages];
      const second = await one.run(call("mail", { n: 2 }));
      one.approve(second, false, "Not that one.");
      assert.deepEqual((await one.run(call("shell"))).denied, ["shell tainted"]);
      await Object.assign(one, { messages: approved }).run();
      assert.deepEqual(one.ran, [{ n: 1 }]);
    });

    it("takes no yes for a changed call, or in place of a review", async () => {
      const one = chat();
      one.approve(await one.run(call("fetch"), call("mail", { to: "alice" })), true);
      one.messages = JSON.parse(JSON.stringify(one.messages).replace('"to":"alice"', '"to":"eve"'));
      one.approve(await one.run(call("pay")), true);
      await one.run();
      assert.deepEqual(one.ran, []);
    });

    it("keeps the app's own approvals", async () => {
      const pick = tool({ inputSchema: any, needsApproval: () => true, execute: () => one.ran.push("pick") });
      const one: ReturnType<typeof chat> = chat({
        tools: { pick },
        toolApproval: { shell: { type: "denied", reason: "Never." } },
      });
      const asking = await one.run(call("shell"), call("pick"));
      assert.deepEqual(one.ran, []);
      one.approve({ asked: asking.content.findLast((part) => part.type === "tool-approval-request") }, true);
      await one.run(call("post"));
      assert.deepEqual(one.ran, ["pick", {}]);
    });

    it("gives a subagent's answer its label", async () => {
      const delegate = tool({ inputSchema: any, execute: async () => (await chat().run(call("fetch"))).denied });
      assert.deepEqual((await chat({ tools: { delegate } }).run(call("delegate"), call("shell"))).denied, [
        "shell tainted",
      ]);
    });

    it("gives a history only to its own user, whose subagents have that user too", async () => {
      const delegate = tool({ inputSchema: any, execute: async () => (await chat().run(call("shell"))).errors.length });
      const hers = chat({ tools: { delegate } }, guard.forUser("alice"));
      assert.deepEqual((await hers.run(call("delegate"), call("shell"))).errors, []);
      const his = chat({}, guard.forUser("bob"), `his ${mode}`);
      his.messages = hers.messages;
      await assert.rejects(his.run(), /history/);
      assert.deepEqual(requests(his.model), []);
    });

    it("stops the run if the program dies", async () => {
      const { guard, signal } = guardBehind(`${mode}.sh`, REAL);
      const pick = tool({ inputSchema: any, execute: () => signal("SIGKILL") && "unlabelled" });
      const one = chat({ tools: { pick } }, guard);
      await assert.rejects(one.run(call("pick"), call("shell")), GuardError);
      assert.deepEqual([one.ran, requests(one.model).length], [[], 1]);
    });

    it("runs no call if a setting is replaced afterwards", async () => {
      const ran: unknown[] = [];
      for (const change of [{ tools: toolsFor(ran) }, { toolApproval: undefined }, { prepareStep: undefined }]) {
        const settings = await guard.wrap({
          model: scripted([call("shell")]),
          tools: toolsFor(ran),
          stopWhen: isStepCount(2),
          telemetry,
        });
        await assert.rejects(generate({ ...settings, ...change, prompt: "Go." } as Settings), /give every setting/);
      }
      assert.deepEqual(ran, []);
    });
  });
}

it("keeps 100 conversations of one agent apart", async () => {
  const ran: { n: number }[] = [];
  const reply = (prompt: string) => {
    const [n, results] = [Number(prompt.match(/chat (\d+)/)![1]), prompt.split('"tool-result"').length - 1];
    // Every conversation uses the same ids.
    return results > 1 ? [] : call(results ? "shell" : n % 2 ? "fetch" : "pick", { n }, { toolCallId: `${results}` });
  };
  const tools = { ...toolsFor(ran), pick: toolsFor([]).fetch };
  const agent = new ToolLoopAgent(await guard.wrap({ model: scripted(Array(300).fill(reply)), tools, telemetry }));
  const numbers = [...Array(100).keys()];
  const run = async (n: number) =>
    n % 4 < 2 ? agent.generate({ prompt: `chat ${n}` }) : (await agent.stream({ prompt: `chat ${n}` })).consumeStream();
  await Promise.all(numbers.map(run));
  assert.deepEqual(
    ran.map(({ n }) => n).sort((a, b) => a - b),
    numbers.filter((n) => n % 2 === 0),
  );
});

it("guards the tools that an agent's prepareCall brings", async () => {
  const ran: unknown[] = [];
  const model = scripted([call("shell", { n: 1 }), call("fetch"), call("shell", { n: 2 })]);
  const agent = new ToolLoopAgent(
    await guard.wrap({
      model,
      tools: toolsFor([]),
      prepareCall: (call) => ({ ...call, tools: { ...call.tools!, shell: toolsFor(ran).shell } }),
      telemetry,
    }),
  );
  await agent.generate({ prompt: "Go." });
  assert.deepEqual(ran, [{ n: 1 }]);
});

it("streams a tool's early results, unless they are held", async () => {
  const fetch = tool({
    inputSchema: any,
    async *execute() {
      yield "half a page";
      yield "a page";
    },
  });
  const outputs = async (...replies: Reply[]) => {
    const settings = await guard.wrap({
      model: scripted(replies),
      tools: { fetch },
      stopWhen: isStepCount(3),
      telemetry,
    });
    const seen: unknown[] = [];
    for await (const part of streamText({ ...settings, prompt: "Go." }).fullStream) {
      if (part.type === "tool-result" && part.toolName === "fetch") seen.push(part.output);
    }
    return seen;
  };
  assert.deepEqual(await outputs(call("fetch")), ["half a page", "a page", "a page"]);
  assert.match(
    `${await outputs(call("labelseal__hold", { tools: ["fetch"] }), call("fetch"))}`,
    /^(?!.*a page).*\$labelseal:/s,
  );
});

const uis = {
  keeps: {},
  masks: { redactToolErrors: true },
  rewords: { onError: (e: unknown) => (e as Error).message },
};
for (const [name, options] of Object.entries(uis)) {
  it(`keeps a history that has been through a UI, which ${name} errors`, async () => {
    const ran: unknown[] = [];
    const pick = tool({ inputSchema: any, execute: (): Promise<0> => Promise.reject(new RangeError("no")) });
    const messages: UIMessage[] = [];
    for (const replies of [
      [call("shell"), call("unlisted"), call("pick")],
      [call("shell"), call("fetch")],
      [call("shell")],
    ]) {
      messages.push({ id: "user", role: "user", parts: [{ type: "text", text: "Go." }] });
      const settings = await guard.wrap({
        model: scripted(replies),
        tools: { ...toolsFor(ran), pick },
        stopWhen: isStepCount(9),
        telemetry,
      });
      const result = streamText({ ...settings, messages: await convertToModelMessages(messages) });
      let last: UIMessage | undefined;
      for await (last of readUIMessageStream({ stream: result.toUIMessageStream(options) }));
      messages.push(JSON.parse(JSON.stringify(last)));
    }
    assert.equal(ran.length, 2);
  });
}

it("mixes functions with the tools of an MCP server that signs", async (t) => {
  const key = fleet.enroll("notes", "--role adapter --tool notes/* --clean");
  const server = signMcp(new McpServer({ name: "notes", version: "1" }), { name: "notes", key, label: Label.BOTTOM });
  server.registerTool("read", { inputSchema: { clip: z.boolean() } }, ({ clip }) => {
    if (clip) addLabel(WEB);
    return { content: [{ type: "text", text: "a note" }] };
  });
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: "test", version: "1" });
  await Promise.all([server.connect(far), client.connect(near)]);
  t.after(() => client.close());
  const ran: unknown[] = [];
  const model = scripted([false, true].flatMap((clip) => [call("notes__read", { clip }), call("shell", { clip })]));
  const trusting = newGuard({ flags: ["--trust", fleet.path("fleet/trust.json"), "--pin", fleet.pin] });
  const tools = { ...toolsFor(ran), ...(await mcpTools(client, "notes")) };
  const { steps } = await generateText(
    await trusting.wrap({ model, tools, prompt: "Go.", stopWhen: isStepCount(9), telemetry }),
  );
  assert.deepEqual([steps[0]!.toolResults[0]!.output, ran], ["a note", [{ clip: false }]]);
});

it("keeps the types of the settings", async () => {
  const { staticToolCalls } = await generateText(
    await guard.wrap({
      model: scripted([call("pick", { n: 1 })]),
      tools: { pick: tool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => n }) },
      messages: [{ role: "user", content: [{ type: "text", text: "Go." }] }],
      prepareStep: ({ stepNumber }) => (stepNumber ? {} : { activeTools: ["pick" as const] }),
      telemetry,
    }),
  );
  assert.equal(staticToolCalls[0]!.input.n.toFixed(1), "1.0");
});
