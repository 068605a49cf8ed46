package operator_test

import (
	"crypto"
	"fmt"
	"log"
	"time"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
)

func Example() {
	root, _ := keys.Generate()
	publisher, _ := keys.Generate()
	fleet, err := operator.New(operator.Setup{RootSigners: []crypto.Signer{root}, Publisher: publisher})
	if err != nil {
		log.Fatal(err)
	}

	first, _ := keys.Generate()
	floor := lattice.Must(lattice.Bottom().WithTaints("web"))
	web := trust.Key{
		Name: "web", Role: trust.Adapter, Public: first.PublicKey(), Tools: []string{"web/*"}, Floor: floor,
	}
	if err := fleet.Enroll(web); err != nil {
		log.Fatal(err)
	}
	second, _ := keys.Generate()
	if err := fleet.Rotate("web", second.PublicKey(), 24*time.Hour); err != nil {
		log.Fatal(err)
	}

	// Publish fleet.File(), and give fleet.Pin() to the verifiers.
	for _, key := range operator.List(fleet.Bundle(), time.Now()) {
		fmt.Println(key.Name, key.State)
	}
	// Output:
	// web retiring
	// web active
}

// The publisher key is stolen, and two of three holders replace it.
func ExampleFleet_ProposeRoot() {
	alice, _ := keys.Generate()
	bob, _ := keys.Generate()
	carol, _ := keys.Generate()
	stolen, _ := keys.Generate()
	fleet, _ := operator.New(operator.Setup{
		OfflineRootKeys: []keys.PublicKey{alice.PublicKey(), bob.PublicKey(), carol.PublicKey()},
		Threshold:       2,
		Publisher:       stolen,
	})

	publisher, _ := keys.Generate()
	proposal, _ := fleet.ProposeRoot(operator.RootChange{Publisher: publisher.PublicKey()})
	for _, holder := range []*keys.PrivateKey{alice, carol} {
		if err := proposal.Sign(holder); err != nil {
			log.Fatal(err)
		}
		fmt.Println(fleet.ApplyRoot(proposal, publisher))
	}
	// Output:
	// the proposal needs more signatures: 1 from the keys of root 1, and 1 from those of root 2
	// <nil>
}
