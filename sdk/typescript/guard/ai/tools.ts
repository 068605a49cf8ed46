// The AI SDK's tools, made to run only as a step says.

import { asSchema, jsonSchema, type ModelMessage, type Tool, type ToolExecutionOptions, type ToolSet } from "ai";
import { Label } from "../../src/label.js";
import type { Run, Step } from "../api.js";
import { GuardError } from "../errors.js";
import { type Call, type Core, running, textOf } from "../steps.js";
import { type Output, outputText, UNFINISHED } from "./history.js";

type Options = ToolExecutionOptions<never>;

/** A call that has been checked, and waits for the SDK to execute it. */
interface Checked {
  readonly core: Core;
  readonly call: Call;
  readonly step: Step;
}

const REFERENCE = "$labelseal:";
/** The origin of the SDK's own words. */
export const SDK = "ai-sdk";

/** The SDK gives one array of messages to the approval and the execution of all the calls in a reply. */
const waiting = new WeakMap<ModelMessage[], Checked[]>();
/** A run that is aborted, or cut short, leaves calls that it will never make. */
const abandoned = new FinalizationRegistry<Checked[]>((left) => {
  for (const { core, step } of left) void core.drop([step]);
});
const guarded = new WeakSet<object>();

export function expect(messages: ModelMessage[], checked: Checked): void {
  if (!waiting.has(messages)) {
    waiting.set(messages, []);
    abandoned.register(messages, waiting.get(messages)!);
  }
  waiting.get(messages)!.push(checked);
}

function claim(messages: ModelMessage[], { id, name, arguments: args }: Omit<Call, "conversation">): Checked {
  const all = waiting.get(messages) ?? [];
  const index = all.findIndex(({ call }) => call.id === id && call.name === name && call.arguments === args);
  if (index < 0) throw new GuardError("labelseal: this call was not checked; give every setting to guard.wrap");
  return all.splice(index, 1)[0]!;
}

export function isGuarded(tool: Tool | undefined): boolean {
  return guarded.has(tool?.execute ?? {});
}

/** Whether the provider, the app or the SDK runs it, where no call can be checked. */
export function runsElsewhere(tool: Tool): boolean {
  return !tool.execute || isToolSearch(tool);
}

export function isToolSearch(tool: Tool | undefined): boolean {
  return Symbol.for("vercel.ai.toolSearch") in (tool ?? {});
}

/** Returns the tools behind the guard, with the guard's own. */
export async function guardTools(core: Core, tools: ToolSet): Promise<ToolSet> {
  const [own, noted] = await core.tools(Object.keys(tools));
  const all: ToolSet = {};
  for (const [name, tool] of Object.entries(tools)) {
    const { description: given } = tool;
    const description =
      typeof given === "function" ? (options: never) => noted(name, given(options)) : noted(name, given);
    all[name] = runsElsewhere(tool) ? tool : guardTool(name, { ...tool, description } as Tool);
  }
  for (const { name, description, schema } of own) {
    all[name] = guardTool(name, { description, inputSchema: jsonSchema(schema) } as Tool);
  }
  return all;
}

function guardTool(name: string, tool: Tool): Tool {
  const schema = asSchema(tool.inputSchema);
  const validate = (value: unknown) => schema.validate?.(value) ?? { success: true as const, value };
  /** By a call's input: what the model is shown of its output. */
  const shown = new WeakMap<object, Output>();
  const noticed = new WeakMap<object, Output>();

  async function runTool(run: Run, given: unknown, options: Options, early: (output: unknown) => void) {
    let input = given;
    if (holdsReference(given) || textOf(JSON.parse(run.arguments)) !== textOf(given)) {
      const resolved = await validate(JSON.parse(run.arguments));
      // The schema's own error would quote what is held.
      if (!resolved.success) throw new Error("with the references filled in, the arguments do not fit the schema");
      input = resolved.value;
    }
    let value: unknown = await tool.execute!(input, options);
    if (Symbol.asyncIterator in Object(value)) {
      const outputs = value as AsyncIterable<unknown>;
      value = undefined;
      for await (value of outputs) if (!run.holds && value !== running()?.standIn) early(value);
    }
    if (!tool.toModelOutput || value === running()?.standIn) return { value, text: textOf(value) };
    // It is what the model reads, so it is what must be labelled.
    const output = await tool.toModelOutput({ toolCallId: options.toolCallId, input, output: value });
    shown.set(Object(given), output);
    return { value, text: outputText(output) };
  }

  async function make(input: unknown, options: Options, early: (output: unknown) => void = () => {}) {
    const asked = { id: options.toolCallId, name, arguments: JSON.stringify(input) };
    const { core, call, step } = claim(options.messages, asked);
    const { text, notice, failed, own, denial } = await core
      .make(call, step, (run) => runTool(run, input, options, early))
      .catch((cause) => {
        throw new GuardError(UNFINISHED, { cause });
      });
    // The app still gets the tool's own output. One that has an image has no place for a notice.
    const output = shown.get(Object(input));
    if (notice && (output?.type !== "content" || output.value.every((part) => part.type === "text"))) {
      noticed.set(Object(input), { type: "text", value: text + notice });
    }
    if (!own) {
      if (failed) throw denial ?? Object.assign(new Error(text), { toString: () => text });
      return tool.toModelOutput ? { labelseal: text } : text;
    }
    if (!failed) return own.value;
    // An app's history may have the error's message alone, or JSON that is not canonical.
    const other = own.value instanceof Error ? own.value.message : JSON.stringify(own.value);
    if (other && other !== text && (!(own.value instanceof Error) || text.includes(other))) {
      await core.admit(call.conversation, SDK, Label.BOTTOM, other).catch(() => {}); // The history is then TOP.
    }
    throw own.value;
  }

  async function* stream(input: unknown, options: Options): AsyncGenerator<unknown> {
    const { readable, writable } = new TransformStream();
    const writer = writable.getWriter();
    const ignore = () => {};
    const final = make(input, options, (output) => writer.write(output).catch(ignore));
    final.finally(() => writer.close()).catch(ignore);
    let last: unknown = final;
    for await (last of readable) yield last;
    if (last !== (await final)) yield final;
  }

  const isStreaming = Object(tool.execute)[Symbol.toStringTag] === "AsyncGeneratorFunction";
  const execute = (input: unknown, options: Options) => (isStreaming ? stream : make)(input, options);
  guarded.add(execute);
  const toModelOutput: Tool["toModelOutput"] = (call) =>
    noticed.get(Object(call.input)) ?? (tool.toModelOutput ? converted(call) : plainOutput(call.output));
  const converted: NonNullable<Tool["toModelOutput"]> = (call) =>
    typeof call.output?.labelseal === "string"
      ? { type: "text", value: call.output.labelseal }
      : (shown.get(Object(call.input)) ?? tool.toModelOutput!(call));
  // A reference can stand for a URL or a number, so such input is validated once it has been filled in.
  const inputSchema = jsonSchema(() => schema.jsonSchema, {
    validate: (value) => (holdsReference(value) ? { success: true, value } : validate(value)),
  });
  return { ...tool, inputSchema, execute, toModelOutput } as Tool;
}

/** What the SDK shows a model of a tool that has no `toModelOutput`. */
function plainOutput(value: unknown): Output {
  if (typeof value === "string") return { type: "text", value };
  return { type: "json", value: JSON.parse(JSON.stringify(value) ?? "null") };
}

function holdsReference(input: unknown): boolean {
  return JSON.stringify(input)?.includes(REFERENCE) ?? false;
}
