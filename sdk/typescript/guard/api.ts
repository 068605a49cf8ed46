// The bodies of transport/serve/openapi.yaml, as far as this package uses them.

import type { LabelJSON } from "../src/label.js";
import type { Question } from "./errors.js";

export const PROTOCOL = 1;

export interface History {
  results: { tool: string; sha256: string }[];
  partial: boolean;
}

export interface Denial {
  id: string;
  tool: string;
  reason: string;
  causes: { tool: string; label: LabelJSON; why?: string }[];
  explanation: string;
  review?: string;
  rejected?: boolean;
}

export interface Run {
  arguments: string;
  nonce: string;
  meta: Record<string, unknown>;
  holds?: boolean;
}

export type Step =
  | { do: "wait"; id: string; review?: string; seconds?: number }
  | { do: "run"; id: string; run: Run }
  | { do: "consult"; id: string; consult: { question: string; texts: string[] } }
  | { do: "ask"; id: string; ask: Question }
  | { do: "reply"; id?: undefined; reply: Said };

interface Said {
  text: string;
  verbatim?: boolean;
  notice?: string;
  failed?: boolean;
  denial?: Denial;
}

export interface Result {
  text?: string;
  http?: { body: string; content_type: string; request: string; peer: string };
  mcp?: { request: object; reply: object };
  failed?: boolean;
  label?: LabelJSON;
}

export type Given = { result?: Result; answer?: "no" | "yes" | "yes-for-session" | "later"; key?: string };

export interface OwnTool {
  name: string;
  description: string;
  schema: Record<string, unknown>;
}

type In<Body> = { conversation: string } & Body;

type Wait = { wait?: number };

/** Each operation's request and response. */
export interface Operations {
  hello: [{ protocol: number }, { protocol: number }];
  tools: [{ names: string[]; reader: boolean }, { notes: Record<string, string>; tools: OwnTool[] }];
  open: [In<{ history: History; hosted?: string[] }>, { withheld: Record<string, string> }];
  admit: [In<{ origin: string; label?: LabelJSON; sha256?: string }>, unknown];
  check: [
    In<{ history?: History; calls: { name: string; arguments: string; now: boolean }[]; reader: boolean }> & Wait,
    { steps: Step[] },
  ];
  next: [{ step: string } & Given, Step];
  drop: [{ steps: string[] }, unknown];
  answer: [In<{ text: string; to: readonly string[] }> & Wait, Step];
  fork: [{ conversation?: string; step?: string; name: string }, { conversation: string }];
  end: [{ conversation: string }, unknown];
}
