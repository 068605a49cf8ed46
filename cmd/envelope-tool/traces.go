package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/tracing"
)

// flushPatience bounds how long a collector that is down delays the end.
const flushPatience = 3 * time.Second

// exportTraces adds to config's observer, if --otlp or OpenTelemetry's own variables name a collector.
func (f *engineFlags) exportTraces(ctx context.Context, config *engine.Config) error {
	var options []otlptracehttp.Option
	if f.otlp != "" {
		address, err := url.Parse(strings.TrimSpace(f.otlp))
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return fmt.Errorf("--otlp must be a URL, such as %q", "http://localhost:4318")
		}
		address.Path = cmp.Or(strings.TrimSuffix(address.Path, "/"), "/v1/traces")
		options = append(options, otlptracehttp.WithEndpointURL(address.String()))
	} else if !f.environmentWantsTraces() {
		return nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { f.warning("traces: " + err.Error()) }))
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "labelseal")), resource.WithFromEnv())
	if err != nil {
		return err
	}
	f.traces = trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service))
	alsoObserve(config, tracing.Observer(f.traces))
	return nil
}

func (f *engineFlags) flushTraces() {
	if f.traces == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
	defer cancel()
	if err := f.traces.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// environmentWantsTraces reads the variables that the exporter itself does not.
func (f *engineFlags) environmentWantsTraces() bool {
	get := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	setting := func(name string) string { return cmp.Or(get("EXPORTER_OTLP_TRACES_"+name), get("EXPORTER_OTLP_"+name)) }
	if setting("ENDPOINT") == "" || get("SDK_DISABLED") == "true" ||
		!strings.Contains(cmp.Or(get("TRACES_EXPORTER"), "otlp"), "otlp") {
		return false
	}
	if setting("PROTOCOL") == "grpc" { // it may be meant for the program that started this one
		f.warning("no traces are sent, since OTEL_ variables ask for gRPC; give --otlp the collector's HTTP URL")
		return false
	}
	return true
}
