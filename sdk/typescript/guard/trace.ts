// Lets the program's spans join the application's trace, if that uses OpenTelemetry.

const loading = import("@opentelemetry/api").catch(() => undefined);

/** Returns the W3C traceparent of the current span, or "". */
export async function traceparent(): Promise<string> {
  const span = (await loading)?.trace.getActiveSpan()?.spanContext();
  return span ? `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}` : "";
}
