package guard

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/sanitize"
)

const plainText = "text/plain; charset=utf-8"

// A Tool is something that the model can call. Make one with [Func] or
// [Sanitizer], or fill it in for a tool that signs its results.
type Tool struct {
	// Name is the tool's name in the policy. The model is given it with "__" for each "/".
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments.
	Schema []byte
	Run    engine.Tool

	sanitizes bool
	// fault is why the tool could not be made. [New] reports it.
	fault error
}

// A Definition is a tool as a model's API takes it.
type Definition struct {
	Name        string
	Description string
	Schema      []byte
}

// Func makes a tool of a function. In is a struct, whose fields are the
// arguments. A string result is given to the model as it is, an
// [engine.Response] is taken as the tool's response, and any other becomes JSON.
//
// The policy must list the tool under sources, or its results are TOP. An error
// is a result too: it has the tool's label, and the model can read it.
func Func[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Tool {
	tool := Tool{Name: name, Description: description}
	schema, err := jsonschema.For[In](nil)
	if err == nil {
		tool.Schema, err = json.Marshal(schema)
	}
	if tool.fault = err; run == nil {
		return tool
	}
	tool.Run = func(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
		var in In
		if err := json.Unmarshal(attempt.Arguments, &in, json.RejectUnknownMembers(true)); err != nil {
			return Failure(fmt.Errorf("the arguments do not fit the tool: %w", err)), nil
		}
		out, err := run(ctx, in)
		if err != nil {
			return Failure(err), nil
		}
		return responseOf(out), nil
	}
	return tool
}

func responseOf[Out any](out Out) engine.Response {
	switch out := any(out).(type) {
	case engine.Response:
		return out
	case string:
		return engine.Response{Body: []byte(out), ContentType: plainText}
	}
	encoded, err := json.Marshal(out, json.Deterministic(true))
	if err != nil {
		return Failure(err)
	}
	return engine.Response{Body: encoded, ContentType: "application/json"}
}

// Failure returns a tool's error as its response. An error's text can quote a
// page or a secret, so it must be labelled like any other result.
func Failure(err error) engine.Response {
	return engine.Response{Body: []byte(err.Error()), ContentType: plainText, Failed: true}
}

// Sanitizer makes a tool of a sanitizer. The model can call it with a reference,
// or have the [Reader]'s answer passed through it. The description should say
// what form of input it takes, since the reader is told that too.
func Sanitizer(name, description string, sanitizer *sanitize.Sanitizer) Tool {
	tool := Tool{Name: name, Description: description, Schema: []byte(sanitizerSchema), sanitizes: true}
	if sanitizer != nil {
		tool.Run = sanitizer.Tool
	}
	return tool
}

const sanitizerSchema = `{"type":"object","properties":{"value":{"type":"string","description":"A reference."}},` +
	`"required":["value"],"additionalProperties":false}`

// PolicyName returns the policy's name for a tool that a model knows as name: each "__" is a "/".
func PolicyName(name string) string { return strings.ReplaceAll(name, "__", "/") }

// modelName has no "/", which model APIs refuse.
func modelName(tool string) string { return strings.ReplaceAll(tool, "/", "__") }
