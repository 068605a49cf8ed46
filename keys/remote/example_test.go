package remote_test

import (
	"context"
	"log"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/remote"
	"github.com/labelseal/labelseal/lattice"
)

func ExampleOpen() {
	ctx := context.Background()
	key, err := remote.Open(ctx, "vault:transit/web")
	if err != nil {
		log.Fatal(err)
	}
	sealer, err := envelope.NewSealer(key, envelope.WithRenewalErrors(func(err error) { log.Print(err) }))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := sealer.Seal(envelope.Header{Tool: "web/time"}, envelope.Part{Label: lattice.Bottom()}); err != nil {
		log.Fatal(err)
	}
}
