/**
 * Guards an agent on version 7 of the Vercel AI SDK.
 *
 *     const result = await generateText(await new Guard("policy.yaml").wrap({ model, tools, prompt }));
 *
 * @module
 */

import {
  asSchema,
  dynamicTool,
  type generateText,
  InvalidToolInputError,
  jsonSchema,
  type ModelMessage,
  NoSuchToolError,
  type StepResult,
  type ToolApprovalStatus,
  type ToolSet,
} from "ai";
import { Label } from "../../src/label.js";
import { must } from "../../src/shape.js";
import { GuardError } from "../errors.js";
import { Guard as FunctionGuard } from "../functions.js";
import { callMcp, type McpClient } from "../signed.js";
import { type Core, freshName, nameIn, running } from "../steps.js";
import { approvalsIn, historyOf, isKeptByProvider, outputText, partsOf, stampsIn } from "./history.js";
import { expect, guardTools, isGuarded, isToolSearch, runsElsewhere, SDK } from "./tools.js";
import { Turn } from "./turn.js";

export * from "../index.js";

type Agent = Parameters<typeof generateText<ToolSet>>[0] & { prepareCall?: (call: Agent) => Agent | Promise<Agent> };
type PrepareStep = NonNullable<Agent["prepareStep"]>;
type Approval = Parameters<Extract<Agent["toolApproval"], (options: never) => unknown>>[0];

export class Guard extends FunctionGuard {
  /**
   * Returns guarded settings for `generateText`, `streamText` or a `ToolLoopAgent`. Give it all the settings
   * but the prompt, which you may add later. With no name, the history names its conversation.
   */
  async wrap<const Settings extends { model: unknown }>(
    settings: Settings,
    ...name: [name?: string]
  ): Promise<Settings> {
    return (await guard(this.core, settings as unknown as Agent, nameIn(name))) as unknown as Settings;
  }
}

/** Returns the tools of an MCP server, which may sign. Its tool `t` is `server/t` in the policy. */
export async function mcpTools(client: McpClient, server: string): Promise<ToolSet> {
  const tools: ToolSet = {};
  let cursor: string | undefined;
  do {
    const page = await client.listTools(cursor ? { cursor } : undefined);
    for (const { name, description, inputSchema } of page.tools) {
      tools[`${server}__${name}`] = dynamicTool({
        description,
        inputSchema: jsonSchema(inputSchema),
        execute: (args, { abortSignal }) => callMcp(client, name, args, { signal: abortSignal }),
      });
    }
    cursor = page.nextCursor;
  } while (cursor);
  return tools;
}

async function guard(core: Core, agent: Agent, name: string | undefined): Promise<Agent> {
  must(!Object.values(agent.tools ?? {}).some(isGuarded), "these settings are guarded already");
  const tools = await guardTools(core.inherit(), agent.tools ?? {});
  const repair = agent.repairToolCall ?? agent.experimental_repairToolCall;
  const changed: Partial<Agent> = {
    tools,
    prepareStep: (options) => prepareStep(core.inherit(), agent, tools, name, options),
    toolApproval: (options) => approve(core.inherit(), agent, name, options),
    repairToolCall:
      repair &&
      (async (options) => {
        const repaired = await repair(options);
        return repaired && (Turn.of(options.toolCall)?.stamped(repaired) ?? repaired);
      }),
    async onStepEnd(step) {
      try {
        await remember(tools, step);
      } finally {
        await (agent.onStepEnd ?? agent.onStepFinish)?.(step);
      }
    },
  };
  // It may replace any setting, so it is shown the app's own, and what it returns is guarded anew.
  const own = Object.fromEntries(Object.keys(changed).map((key) => [key, agent[key as keyof Agent]]));
  const prepareCall = async (call: Agent) => {
    const given = { ...call, ...own };
    return guard(core, (await agent.prepareCall!(given)) ?? given, name);
  };
  return { ...agent, ...changed, ...(agent.prepareCall && { prepareCall }) } as Agent;
}

/** Names the conversation of a run that is starting. */
async function conversationOf(core: Core, name: string | undefined, messages: ModelMessage[]): Promise<string> {
  // A history can outlive its session, and with a JWT another's name starts a new one.
  if (stampsIn(messages, "user").some((user) => user !== core.userName)) {
    throw new GuardError("labelseal: this history is that of a user whom the run does not name");
  }
  const parent = running();
  if (parent) return core.subagent(parent, name);
  // A history may come from a browser, so it can name only a conversation whose name cannot be guessed.
  const stamp = stampsIn(messages).at(-1);
  return name ?? (stamp?.startsWith("run/") ? stamp : freshName());
}

/** A reply from another conversation can repeat all that it read. But a fork begins with those of its parent. */
function othersIn(messages: ModelMessage[], conversation: string, isNamed: boolean): string[] {
  const stamps = stampsIn(messages);
  const start = isNamed ? stamps.indexOf(conversation) : 0;
  return start < 0 ? [] : [...new Set(stamps.slice(start))].filter((other) => other !== conversation);
}

/** Accounts for the history before the model is given it, and withholds the tools that cannot be checked. */
async function prepareStep(
  core: Core,
  agent: Agent,
  tools: ToolSet,
  name: string | undefined,
  options: Parameters<PrepareStep>[0],
): Promise<Awaited<ReturnType<PrepareStep>>> {
  const content = options.steps.flatMap((step) => step.content);
  for (const part of content) {
    // The SDK took it for the tool's own error, and would go on.
    if (part.type === "tool-error" && part.error instanceof GuardError) throw part.error.cause ?? part.error;
  }
  const earlier = content.map(Turn.of).find(Boolean);
  const conversation = earlier?.conversation ?? (await conversationOf(core, name, options.messages));
  const before = [...options.messages];
  const prepared = await agent.prepareStep?.(options);

  const ownTools = Object.keys(tools).filter((tool) => !Object.hasOwn(agent.tools ?? {}, tool));
  const chosen = prepared?.activeTools ?? agent.activeTools;
  const active = chosen ? [...chosen, ...ownTools] : Object.keys(tools);
  const hosted = active.filter((tool) => tools[tool] && runsElsewhere(tools[tool]));
  const isPartial = !!running() || [agent.providerOptions, prepared?.providerOptions].some(isKeptByProvider);
  const history = historyOf([before, prepared?.messages ?? options.messages], isPartial);
  for (const other of earlier ? [] : othersIn(before, conversation, name !== undefined || !!running())) {
    await core.link.request("open", { conversation, history }); // A lost session must not start again as a fork.
    await core.link.request("fork", { conversation: other, name: conversation });
  }
  const withheld = new Map(
    Object.entries((await core.link.request("open", { conversation, history, hosted })).withheld),
  );
  for (const [tool, why] of withheld) console.warn(`labelseal: ${tool} is not offered to the model: ${why}`);

  const offered = hosted.filter((tool) => !withheld.has(tool) && tools[tool]!.type === "provider");
  const model = await new Turn(core, conversation, offered).watch(prepared?.model ?? options.model);
  if (!chosen && withheld.size === 0) return { ...prepared, model };
  return { ...prepared, model, activeTools: active.filter((tool) => !withheld.has(tool)) };
}

/** Checks a call. The SDK has all the calls of a reply approved before it makes any, so they are checked together. */
async function approve(core: Core, agent: Agent, name: string | undefined, options: Approval) {
  const { toolCall, messages } = options;
  const turn = Turn.of(toolCall);
  const tool = options.tools?.[toolCall.toolName];
  const isCovered = isGuarded(tool) || (tool && tool === agent.tools?.[toolCall.toolName] && runsElsewhere(tool));
  if (!(isCovered || isToolSearch(tool)) || !(turn || approvalsIn(messages).get(toolCall.toolCallId)?.approved)) {
    throw new GuardError(`labelseal: ${toolCall.toolName} cannot be checked; give every setting to guard.wrap`);
  }
  const apps = await appsApproval(agent, options);
  if (!isGuarded(tool) || toolCall.providerExecuted || typeOf(apps) === "denied") return apps;

  const conversation = turn?.conversation ?? (await conversationOf(core, name, messages));
  const call = {
    conversation,
    id: toolCall.toolCallId,
    name: toolCall.toolName,
    arguments: JSON.stringify(toolCall.input),
  };
  let step = (await core.check(conversation, [call], turn ? undefined : historyOf([messages], true), false))[0]!;
  if (step.do === "ask" && (step.ask.review || !core.settings.ask)) {
    const reason = step.ask.text;
    step = await core.next(step, { answer: turn ? "later" : "yes", key: call.id });
    if (turn) return { type: "user-approval", reason } as const;
  }
  const isDenied = step.do === "reply" && step.reply.failed;
  if (turn && typeOf(apps) === "user-approval" && !isDenied) {
    await core.drop([step]); // It is checked again when the run resumes.
    return apps;
  }
  expect(messages, { core, call, step });
  return isDenied ? undefined : apps;
}

/** What the SDK would have decided, had the guard not taken the place of `toolApproval`. */
async function appsApproval({ toolApproval }: Agent, options: Approval): Promise<ToolApprovalStatus> {
  if (typeof toolApproval === "function") return toolApproval(options);
  const { messages, runtimeContext } = options;
  const { toolName, toolCallId, input } = options.toolCall;
  const { needsApproval, contextSchema } = options.tools![toolName]!;
  const rule = toolApproval && Object.hasOwn(toolApproval, toolName) ? toolApproval[toolName] : undefined;
  if (rule != null && typeof rule !== "function") return rule;
  if (!rule && typeof needsApproval !== "function") return needsApproval ? "user-approval" : undefined;

  const given = (options.toolsContext as Record<string, unknown>)[toolName];
  const checked = contextSchema && (await asSchema<unknown>(contextSchema).validate?.(given));
  if (checked && !checked.success) throw checked.error;
  const context = (checked ? checked.value : given) as never;
  if (rule) return rule(input as never, { toolCallId, messages, toolContext: context, runtimeContext });
  const isNeeded =
    typeof needsApproval === "function" && needsApproval(input as never, { toolCallId, messages, context });
  return (await isNeeded) ? "user-approval" : undefined;
}

function typeOf(status: ToolApprovalStatus) {
  return typeof status === "object" ? status.type : status;
}

/** Records the results that the SDK has put in the history by itself. Any other that no step gave is TOP. */
async function remember(tools: ToolSet, step: StepResult<ToolSet>): Promise<void> {
  const turn = step.content.map(Turn.of).find(Boolean);
  for (const result of partsOf(step.response.messages)) {
    if (!turn || result.type !== "tool-result") continue;
    const call = step.toolCalls.find(({ toolCallId }) => toolCallId === result.toolCallId);
    const admit = (origin: string, label?: Label) =>
      turn.core.admit(turn.conversation, origin, label, outputText(result.output));
    // A result with no call in this step is one that the provider had put off.
    if (call ? call.providerExecuted : turn.hosted.includes(result.toolName)) {
      await admit(turn.originOf(result.toolName));
    } else if (call?.invalid) {
      // These quote only the model and the tools' definitions. An error of the app's repair may quote anything.
      const isPlain = NoSuchToolError.isInstance(call.error) || InvalidToolInputError.isInstance(call.error);
      if (isPlain) await admit(SDK, Label.BOTTOM);
    } else if (isToolSearch(tools[result.toolName])) {
      await admit(result.toolName);
    }
  }
}
