// Package tracing makes an OpenTelemetry span of each decision and each result.
//
// The rule: a span holds no content, argument, taint or user, and nothing else that a peer or a model wrote.
//
//	eng, err := engine.New(engine.Config{Store: sessions, Observe: tracing.Observer(provider)})
//
// A span's parent is the one in the context that the engine was given.
package tracing

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/labelseal/labelseal/engine"
)

var spanNames = map[engine.EventKind]string{
	engine.DecisionEvent: "labelseal decision",
	engine.IngestEvent:   "labelseal result",
}

// Observer returns a function for [engine.Config.Observe].
func Observer(provider trace.TracerProvider) func(context.Context, engine.Event) {
	tracer := provider.Tracer("github.com/labelseal/labelseal")
	return func(ctx context.Context, event engine.Event) {
		name, traced := spanNames[event.Kind]
		if !traced {
			return
		}
		attributes := slices.DeleteFunc([]attribute.KeyValue{
			attribute.String("gen_ai.tool.name", event.Known),
			attribute.String("labelseal.outcome", string(event.Outcome)),
			attribute.String("labelseal.reason", event.Reason),
			attribute.String("labelseal.id", event.ID),
			attribute.String("labelseal.call", event.Call),
		}, func(a attribute.KeyValue) bool { return a.Value.AsString() == "" })
		began := trace.WithTimestamp(time.Now().Add(-event.Took))
		_, span := tracer.Start(ctx, name, began, trace.WithAttributes(attributes...))
		span.End(trace.WithTimestamp(time.Now()))
	}
}
