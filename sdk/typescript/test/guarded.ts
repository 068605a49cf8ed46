import { chmodSync, readFileSync } from "node:fs";
import { after } from "node:test";
import { Guard, type Settings } from "../guard/ai/index.js";
import { Fleet } from "./fleet.js";

export const fleet = new Fleet();
export const program = fleet.path("envelope-tool");
export const policy = fleet.path("policy.yaml");
process.env.LABELSEAL_PROGRAM = program;
process.env.LABELSEAL_STATE = fleet.path("state");

fleet.write(
  "policy.yaml",
  `version: 1
sinks:
  fetch: {tolerates: [web]}
  search: {tolerates: [web]}
  pick: {tolerates: [web]}
  notes/read: {}
  legacy: {}
  shell: {}
  tickets: {}
  delegate: {tolerates: [web]}
  mail: {on_deny: ask}
  pay: {on_deny: review}
  post: {plannable: true, arguments: {body: {tolerates: [web]}}}
  answer: {tolerates: [web], recipients: [to]}
sources:
  fetch: {label: [web]}
  search: {label: [web]}
  pick: {label: []}
  shell: {label: []}
  delegate: {label: []}
  mail: {label: []}
  pay: {label: []}
  post: {label: []}
  tickets: {label: [web], hold: auto, fields: [{at: /*/id, is: integer, label: []}]}
`,
);

const guards: Guard[] = [];
after(() => {
  for (const guard of guards) guard.close();
});

export function newGuard(settings?: Settings, where = policy): Guard {
  guards.push(new Guard(where, settings));
  return guards.at(-1)!;
}

/** Returns a guard that starts this shell script in place of the program, and a way to signal what that became. */
export function guardBehind(name: string, script: string, settings?: Settings) {
  fleet.write(name, `#!/bin/sh\necho $$ >"$0.pid"\n${script}\n`);
  chmodSync(fleet.path(name), 0o755);
  process.env.LABELSEAL_PROGRAM = fleet.path(name);
  const guard = newGuard(settings);
  process.env.LABELSEAL_PROGRAM = program;
  const pid = () => Number(readFileSync(fleet.path(`${name}.pid`), "utf8"));
  return { guard, pid, signal: (signal: NodeJS.Signals) => process.kill(pid(), signal) };
}

export const REAL = `exec "${program}" "$@"`;

export function referenceIn(text: unknown): string {
  return JSON.stringify(text).match(/\$labelseal:[\w-]+/)![0];
}
