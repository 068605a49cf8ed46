package verify_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/verify"
)

func Example() {
	pin, err := trust.ParsePin(os.Getenv("LABELSEAL_PIN"))
	if err != nil {
		log.Fatal(err)
	}
	bundle, err := trust.Load(os.Getenv("LABELSEAL_TRUST"), pin) // trust.Watch keeps up with revocations
	if err != nil {
		log.Fatal(err)
	}
	verifier, err := verify.New(bundle)
	if err != nil {
		log.Fatal(err)
	}

	call := verify.Call{Tool: "web/fetch", Nonce: envelope.NewNonce()}
	result, err := verifier.Verify(context.Background(), callTool(call), call)
	fmt.Println(result.Label(), string(result.Parts()[0].Content()), err)

	// A reply with no envelope is TOP, even if the error is ignored.
	result, _ = verifier.Verify(context.Background(), []byte("<h1>Hello</h1>"), call)
	fmt.Println(result.Label(), result.Reason())
	// Output:
	// {web} <h1>Hello</h1> <nil>
	// TOP absent
}

// callTool stands for the transport, and the adapter at its other end.
var callTool func(verify.Call) []byte

type logT struct{}

func (logT) Helper()           {}
func (logT) Fatal(args ...any) { log.Fatal(args...) }

// deploy does what an operator does before the example runs.
func deploy(dir string) {
	fleet := testfleet.New(logT{})
	web := testfleet.Tainted("web")
	sealer := fleet.Sealer(fleet.Add(trust.Key{Name: "web", Role: trust.Adapter, Tools: []string{"web/*"}, Floor: web}),
		envelope.WithClock(time.Now))
	callTool = func(call verify.Call) []byte {
		return fleet.Seal(sealer, envelope.Header{Tool: call.Tool, Nonce: call.Nonce}, web, "<h1>Hello</h1>")
	}
	path := filepath.Join(dir, "trust.json")
	fleet.Must(errors.Join(os.WriteFile(path, fleet.File(), 0o600), os.Setenv("LABELSEAL_TRUST", path),
		os.Setenv("LABELSEAL_PIN", fleet.Pin().String())))
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "verify")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	deploy(dir)
	m.Run()
}
