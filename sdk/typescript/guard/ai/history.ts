// What the AI SDK's messages say of a conversation.

import type { ModelMessage, ToolResultPart } from "ai";
import type { History } from "../api.js";
import { history, textOf } from "../steps.js";

export type Output = ToolResultPart["output"];

/** What the model is told when the guard itself fails in a call. */
export const UNFINISHED = "labelseal: the guard could not finish this call, which may or may not have been made.";

/** Errors that hold nothing of a tool's. A UI stream that redacts errors puts the first in their place. */
const FIXED_WORDS = ["An error occurred.", "Tool call execution denied.", `GuardError: ${UNFINISHED}`];

export function outputText(output: Output): string {
  if (output.type === "execution-denied") return output.reason ?? "";
  if (output.type === "content" && output.value.every((part) => part.type === "text")) {
    return output.value.map(({ text }) => text).join("\n");
  }
  return textOf(output.value);
}

type Part = Exclude<ModelMessage["content"], string>[number];

export function partsOf(messages: readonly ModelMessage[]): Part[] {
  return messages.flatMap(({ content }): Part[] => (typeof content === "string" ? [] : content));
}

/** The answer to each request for approval, by the id of its call. */
export function approvalsIn(messages: readonly ModelMessage[]): Map<string, { approved: boolean; reason?: string }> {
  const [calls, answers] = [new Map<string, string>(), new Map<string, { approved: boolean; reason?: string }>()];
  for (const part of partsOf(messages)) {
    if (part.type === "tool-approval-request") calls.set(part.approvalId, part.toolCallId);
    if (part.type === "tool-approval-response") answers.set(calls.get(part.approvalId) ?? "", part);
  }
  return answers;
}

/** Lists the results in any of these versions of a history. */
export function historyOf(versions: readonly (readonly ModelMessage[])[], partial: boolean): History {
  const messages = [...new Set(versions.flat())];
  const refusals = new Set([...approvalsIn(messages).values()].map((one) => (one.approved ? undefined : one.reason)));
  const results = partsOf(messages).flatMap((part) => {
    if (part.type !== "tool-result") return [];
    const text = outputText(part.output);
    // The reason for a refusal is the user's own words.
    const isError = part.output.type === "execution-denied" || part.output.type === "error-text";
    return isError && (!text || FIXED_WORDS.includes(text) || refusals.has(text))
      ? []
      : [[part.toolName, text] as const];
  });
  return history(results, partial || versions.some(hasReply));
}

/** A reply can repeat results that were left out of the history. A greeting, before any prompt, cannot. */
function hasReply(messages: readonly ModelMessage[]): boolean {
  const roles = messages.map(({ role }) => role);
  return roles.lastIndexOf("assistant") > roles.indexOf("user") || stampsIn(messages).length > 0;
}

/** The conversations that the model's replies were made in, or their users, in order. */
export function stampsIn(messages: readonly ModelMessage[], of: "conversation" | "user" = "conversation"): string[] {
  return partsOf(messages.filter(({ role }) => role === "assistant"))
    .map((part) => ("providerOptions" in part ? part.providerOptions?.labelseal?.[of] : undefined))
    .filter((name) => typeof name === "string");
}

/** Whether the request points to messages that the provider keeps. */
export function isKeptByProvider(providerOptions: Record<string, object | undefined> = {}): boolean {
  return Object.values(providerOptions)
    .flatMap((options) => Object.entries(options ?? {}))
    .some(([name, value]) => /^(previous\w+Id|conversation|cachedContent)$/.test(name) && value != null);
}
