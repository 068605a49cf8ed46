// Runs the plan on standard input with an official TypeScript client, and prints
// the revision that it spoke, the outcome of each step, and what it was asked.
import { text } from "node:stream/consumers";

const plan = JSON.parse(await text(process.stdin));
const first = plan.client === "sdk-1";
const load = (path) =>
  import(`@modelcontextprotocol/${first ? `sdk/client/${path}.js` : path === "stdio" ? "client/stdio" : "client"}`);
const { Client } = await load("index");
const { StdioClientTransport } = await load("stdio");
const { StreamableHTTPClientTransport } = await load("streamableHttp");

const capabilities = { ...(plan.answers && { elicitation: {} }), ...(plan.roots && { roots: {} }) };
const versionNegotiation = { mode: plan.direct ? "legacy" : "auto" };
const client = new Client({ name: "test", version: "1" }, { capabilities, ...(!first && { versionNegotiation }) });
const schemas = await import("@modelcontextprotocol/sdk/types.js");
const questions = [];
if (plan.answers) {
  client.setRequestHandler(first ? schemas.ElicitRequestSchema : "elicitation/create", ({ params }) => {
    questions.push(params.message);
    return plan.answers.shift();
  });
}
if (plan.roots) {
  client.setRequestHandler(first ? schemas.ListRootsRequestSchema : "roots/list", () => ({
    roots: plan.roots.map((uri) => ({ uri })),
  }));
}
const requestInit = {
  headers: { "Labelseal-Session": plan.session, Authorization: `Bearer ${process.env.LABELSEAL_TOKEN}` },
};
await client.connect(
  plan.url
    ? new StreamableHTTPClientTransport(new URL(plan.url), { requestInit })
    : new StdioClientTransport({ command: plan.command[0], args: plan.command.slice(1), env: process.env }),
);
const methods = {
  "tools/list": "listTools",
  "tools/call": "callTool",
  "prompts/list": "listPrompts",
  "prompts/get": "getPrompt",
  "resources/list": "listResources",
  "resources/templates/list": "listResourceTemplates",
  "resources/read": "readResource",
  "completion/complete": "complete",
};
const outcomes = [];
for (const { method, params } of plan.steps) {
  outcomes.push(await client[methods[method]](params).catch((error) => ({ failed: error.message })));
}
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion?.() ?? "2025-11-25", outcomes, questions }));
await client.close();
