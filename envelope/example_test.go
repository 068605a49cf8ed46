package envelope_test

import (
	"fmt"
	"log"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

func Example() {
	key, err := keys.Load("testdata/web.jwk") // from: envelope-tool keygen
	if err != nil {
		log.Fatal(err)
	}
	sealer, err := envelope.NewSealer(key, envelope.WithRevision("1.4.2"))
	if err != nil {
		log.Fatal(err)
	}
	web := lattice.Must(lattice.New("web"))

	// For each call: the runtime sends a nonce, and the tool makes a result.
	nonce, page := envelope.NewNonce(), []byte("<h1>Hello</h1>")
	sealed, err := sealer.Seal(
		envelope.Header{Tool: "web/fetch", Nonce: nonce},
		envelope.Part{Label: web, ContentType: "text/html", Content: page},
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(sealed), "bytes to send in place of the page")
	// Output: 309 bytes to send in place of the page
}

func ExampleSealer_Seal() {
	key, err := keys.Load("testdata/web.jwk")
	if err != nil {
		log.Fatal(err)
	}
	sealer, err := envelope.NewSealer(key)
	if err != nil {
		log.Fatal(err)
	}
	inbox := lattice.Must(lattice.Bottom().OnlyFor("alice"))
	external := lattice.Must(inbox.WithTaints("mail:external"))

	sealed, err := sealer.Seal(envelope.Header{Tool: "mail/search"},
		envelope.Part{Label: inbox, Content: []byte("a note to self")},
		envelope.Part{Label: external, Content: []byte("a stranger's offer")},
		envelope.Part{Content: []byte("a message that nobody labelled")},
	)
	if err != nil {
		log.Fatal(err)
	}
	unverified, err := envelope.Inspect(sealed)
	if err != nil {
		log.Fatal(err)
	}
	for _, claim := range unverified.Claims {
		fmt.Println(claim.Label)
	}
	// Output:
	// {} for ["alice"]
	// {mail:external} for ["alice"]
	// TOP
}
