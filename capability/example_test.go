package capability_test

import (
	"fmt"
	"log"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

func ExampleDeclare() {
	authority, err := keys.Generate() // in use: keys.Load, of a key enrolled as an authority
	if err != nil {
		log.Fatal(err)
	}
	pin := trust.Pin{1} // in use: trust.ParsePin, of the fleet's pin

	signed, _, err := capability.Declare(authority, capability.Terms{
		Pin: pin, Adapter: "escaper", Tool: "html/escape",
		Removes: []string{"web"}, Sinks: []string{"page/render"},
		Expires: time.Now().Add(30 * 24 * time.Hour),
	})
	if err != nil {
		log.Fatal(err)
	}

	said, err := capability.InspectDeclaration(signed)
	fmt.Println(said.Tool, "removes", said.Removes, "at", said.Sinks, err)
	// Output: html/escape removes [web] at [page/render] <nil>
}
