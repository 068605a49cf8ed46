import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { it } from "node:test";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { newGuard } from "./guarded.js";

it("a decision's span joins the current trace", async (t) => {
  const collector = createServer().listen(0, "127.0.0.1");
  t.after(() => collector.close());
  await once(collector, "listening");
  const guard = newGuard({ flags: ["--otlp", `http://127.0.0.1:${(collector.address() as AddressInfo).port}`] });
  const { shell } = (await guard.start()).wrap({ shell: () => "done" });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager());
  const span = { traceId: "4bf92f3577b34da6a3ce929d0e0e4736", spanId: "00f067aa0ba902b7", traceFlags: 1 };
  await context.with(trace.setSpanContext(context.active(), span), shell);
  guard.close();
  const [request, response] = await once(collector, "request");
  const sent = await buffer(request);
  response.end();
  assert.ok(sent.includes(span.traceId, 0, "hex") && sent.includes(span.spanId, 0, "hex"));
});
