package flow

import (
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
)

func TestKeysKeepABoundedNumberOfDeclarationsOpen(t *testing.T) {
	fleet := testfleet.New(t)
	authority := fleet.Add(trust.Key{
		Name: "security", Role: trust.Authority, Tools: []string{"*"}, Removes: []string{"*"},
	})
	declarations := new(Keys).For(fleet.Bundle())
	for range maxOpenedDeclarations + 1 {
		signed, _, err := capability.Declare(authority, capability.Terms{
			Pin: fleet.Pin(), Adapter: "quoter", Tool: "text/quote", Removes: []string{"web"},
			Sinks:     []string{"shell/*"},
			NotBefore: fleet.Now(), Expires: fleet.Now().Add(time.Minute),
		})
		fleet.Must(err)
		_, err = At(fleet.Now(), nil, declarations).Open(signed)
		fleet.Must(err)
	}
	if len(declarations.opened) > maxOpenedDeclarations {
		t.Errorf("%d are open", len(declarations.opened))
	}
}
