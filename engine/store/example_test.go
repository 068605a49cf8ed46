package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
)

// A session that the store has forgotten is TOP, not clean.
func ExampleNewMemory() {
	ctx := context.Background()
	start := func() *engine.Engine {
		rules := engine.Policy{Sinks: map[string]engine.Sink{"shell/exec": {}}}
		eng, err := engine.New(engine.Config{Store: store.NewMemory(), Policy: rules})
		if err != nil {
			log.Fatal(err)
		}
		return eng
	}
	session, err := start().NewSession(ctx, "chat-42")
	if err != nil {
		log.Fatal(err)
	}
	_, err = session.Egress(ctx, engine.Request{Tool: "shell/exec"})
	fmt.Println("allowed:", err == nil)

	_, err = start().Session("chat-42").Egress(ctx, engine.Request{Tool: "shell/exec"})
	fmt.Println("TOP after a restart:", errors.Is(err, engine.Top))
	// Output:
	// allowed: true
	// TOP after a restart: true
}
