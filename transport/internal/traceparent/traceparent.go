// Package traceparent carries a W3C trace's ids from a request to the requests that it causes.
// It leaves out tracestate and baggage, which are free text with no label.
package traceparent

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
)

// Key names it in an HTTP header, and in MCP's _meta.
const Key = "traceparent"

// Into returns ctx within the trace that text names. Text that names none changes nothing.
func Into(ctx context.Context, text string) context.Context {
	if text == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Key: text})
}

// Of returns the text for the trace that ctx is within, or "".
func Of(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Key]
}
