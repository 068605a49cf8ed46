package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
)

func Example() {
	ctx := context.Background()
	rules, err := policy.Parse([]byte(`{version: 1, sinks: {web/fetch: {tolerates: [web]}, shell/exec: {}}}`))
	if err != nil {
		log.Fatal(err)
	}
	// Add Trust: a bundle or a watcher, to verify signed results.
	eng, err := engine.New(engine.Config{Store: store.NewMemory(), Policy: rules})
	if err != nil {
		log.Fatal(err)
	}
	session, err := eng.NewSession(ctx, "chat-42")
	if err != nil {
		log.Fatal(err)
	}

	// Ask before each call. Then run it, and give the model what comes back.
	call, err := session.Egress(ctx, engine.Request{Tool: "web/fetch", Arguments: []byte(`{"page": "news"}`)})
	if err != nil {
		log.Fatal(err)
	}
	content, err := call.RunAndRead(ctx, func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{Body: []byte("a page with no envelope")}, nil
	})
	fmt.Println(content.Label, content.Reason, err)

	_, err = session.Egress(ctx, engine.Request{Tool: "shell/exec"})
	fmt.Println(errors.Is(err, engine.Top), errors.Is(err, engine.Tainted))
	// Output:
	// TOP absent <nil>
	// true false
}

// A page that is held, and never read, taints only the argument that it is
// passed in.
func ExampleCall_Run() {
	ctx := context.Background()
	eng := must(engine.New(engine.Config{Store: store.NewMemory(), Policy: must(policy.Parse([]byte(`
version: 1
sinks:
  web/fetch: {}
  mail/send: {arguments: {body: {tolerates: [web]}}}
sources:
  web/fetch: {label: [web]}
`)))}))
	session := must(eng.NewSession(ctx, "chat-42"))
	fetch := func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{Body: []byte("today's news")}, nil
	}
	call := must(session.Egress(ctx, engine.Request{Tool: "web/fetch"}))

	page, err := call.Run(ctx, fetch)
	if err != nil {
		log.Fatal(err)
	}
	// The model sees {"$labelseal": "ID"}, and writes it into its next call.
	arguments := must(json.Marshal(map[string]engine.Value{"body": page}))
	mail, err := session.Egress(ctx, engine.Request{Tool: "mail/send", Arguments: arguments})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(mail.Arguments()))

	arguments = must(json.Marshal(map[string]engine.Value{"subject": page}))
	_, err = session.Egress(ctx, engine.Request{Tool: "mail/send", Arguments: arguments})
	fmt.Println(errors.Is(err, engine.Tainted))
	// Output:
	// {"body":"today's news"}
	// true
}
