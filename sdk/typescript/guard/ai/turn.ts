// One reply of the model's: its conversation, and what its provider ran for it.

import { type LanguageModel, type LanguageModelMiddleware, type ProviderMetadata, wrapLanguageModel } from "ai";
import { resolveLanguageModel } from "ai/internal";
import type { Core } from "../steps.js";

type Middleware = Required<LanguageModelMiddleware>;
type Content = Awaited<ReturnType<Middleware["wrapGenerate"]>>["content"][number];
type Chunk = Awaited<ReturnType<Middleware["wrapStream"]>>["stream"] extends ReadableStream<infer C> ? C : never;

/** These show each use of a tool that they run. */
const CANDID_PROVIDERS = /\b(anthropic|openai)[./]/;
/** The origin of what a provider brings in by no tool of the agent's. */
const PROVIDER = "provider";

const turns = new WeakMap<object, Turn>();

export class Turn {
  /** It goes on the parts of the reply, so that a history with no name finds its conversation again. */
  readonly #stamp: { conversation: string; user?: string };
  readonly #admitted = new Set<string>();

  /** `hosted` are the offered tools that the provider runs. */
  constructor(
    readonly core: Core,
    readonly conversation: string,
    readonly hosted: readonly string[],
  ) {
    this.#stamp = core.userName ? { conversation, user: core.userName } : { conversation };
    turns.set(this.#stamp, this);
  }

  /** Finds the turn by the very object that it stamped, which no stored history can hold. */
  static of(part: object): Turn | undefined {
    return turns.get((part as { providerMetadata?: ProviderMetadata }).providerMetadata?.labelseal ?? {});
  }

  stamped<Part extends { providerMetadata?: ProviderMetadata }>(part: Part): Part {
    return { ...part, providerMetadata: { ...part.providerMetadata, labelseal: this.#stamp } };
  }

  /** A tool that was not offered could have taken the name of one that the policy trusts. */
  originOf(tool: string): string {
    return this.hosted.includes(tool) ? tool : PROVIDER;
  }

  /** Returns a model whose reply is stamped, and labelled before any call in it is checked. */
  async watch(given: LanguageModel): Promise<LanguageModel> {
    const model = resolveLanguageModel(given);
    if (!CANDID_PROVIDERS.test(`${model.provider}.${model.modelId}`)) await this.#admit(this.hosted);
    const middleware: LanguageModelMiddleware = {
      wrapGenerate: async ({ doGenerate }) => {
        const result = await doGenerate();
        for (const part of result.content) await this.#see(part);
        const isStamped = (part: Content) => part.type === "tool-call" || (part.type === "text" && part.text !== "");
        return { ...result, content: result.content.map((part) => (isStamped(part) ? this.stamped(part) : part)) };
      },
      wrapStream: async ({ doStream }) => {
        const result = await doStream();
        return { ...result, stream: result.stream.pipeThrough(this.#watchStream()) };
      },
    };
    return wrapLanguageModel({ model, middleware });
  }

  #watchStream(): TransformStream<Chunk, Chunk> {
    // The SDK keeps a text's last metadata, and keeps an empty text if that has any.
    const texts = new Map<string, { providerMetadata?: ProviderMetadata; isEmpty: boolean }>();
    return new TransformStream({
      transform: async (chunk, next) => {
        await this.#see(chunk);
        if (chunk.type === "text-start" || chunk.type === "text-delta" || chunk.type === "text-end") {
          const before = chunk.type === "text-start" ? undefined : texts.get(chunk.id);
          const providerMetadata = chunk.providerMetadata ?? before?.providerMetadata;
          const isEmpty = (before?.isEmpty ?? true) && !(chunk.type === "text-delta" && chunk.delta);
          texts.set(chunk.id, { providerMetadata, isEmpty });
          if (chunk.type === "text-end" && !isEmpty) return next.enqueue(this.stamped({ ...chunk, providerMetadata }));
        }
        next.enqueue(chunk.type === "tool-call" ? this.stamped(chunk) : chunk);
      },
    });
  }

  async #see(part: Content | Chunk): Promise<void> {
    if (part.type === "tool-result" || (part.type === "tool-call" && part.providerExecuted)) {
      await this.#admit([this.originOf(part.toolName)]);
    } else if (part.type === "source" && part.sourceType === "url" && this.#admitted.size === 0) {
      await this.#admit(this.hosted.length > 0 ? this.hosted : [PROVIDER]);
    }
  }

  async #admit(origins: readonly string[]): Promise<void> {
    for (const origin of origins) {
      if (!this.#admitted.has(origin)) await this.core.admit(this.conversation, origin);
      this.#admitted.add(origin);
    }
  }
}
