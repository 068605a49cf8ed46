package trust_test

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/keys/trust/statedir"
	"github.com/labelseal/labelseal/verify"
)

func ExampleWatch() {
	ctx := context.Background()
	pin, err := trust.ParsePin(os.Getenv("LABELSEAL_PIN"))
	if err != nil {
		log.Fatal(err)
	}
	watcher, err := trust.Watch(ctx, trust.Config{
		Location: "https://keys.example.com/trust.json",
		Pin:      pin,
		Memory:   statedir.Memory("/var/lib/labelseal"),
		OnError:  func(err error) { log.Print("trust refresh: ", err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer watcher.Close()
	verifier, err := verify.New(watcher)
	fmt.Println(verifier, err)
}

// Once a verifier has seen a revocation, the file from before cannot undo it.
func ExampleWatcher_Refresh() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "trust")
	defer os.RemoveAll(dir)
	published := filepath.Join(dir, "trust.json")

	root, _ := keys.Generate()
	publisher, _ := keys.Generate()
	fleet, _ := operator.New(operator.Setup{RootSigners: []crypto.Signer{root}, Publisher: publisher})
	before, claim := fleet.File(), trust.ClaimID{1}
	_ = fleet.RevokeClaim(claim, "a faulty declaration")
	_ = os.WriteFile(published, fleet.File(), 0o644)

	watcher, _ := trust.Watch(ctx, trust.Config{Location: published, Pin: fleet.Pin(), Memory: statedir.Memory(dir)})
	defer watcher.Close()
	_ = os.WriteFile(published, before, 0o644)
	fmt.Println("rollback:", errors.Is(watcher.Refresh(ctx), trust.ErrRollback))
	fmt.Println("still revoked:", watcher.Bundle().ClaimRevoked(claim))
	// Output:
	// rollback: true
	// still revoked: true
}
