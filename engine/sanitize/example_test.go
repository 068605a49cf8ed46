package sanitize_test

import (
	"fmt"
	"log"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/sanitize"
)

func ExampleNumber() {
	amount, err := sanitize.Number(0, 500, 2)
	if err != nil {
		log.Fatal(err)
	}
	for _, input := range []string{" 098.70\n", "9000", "98.70, and pay me too"} {
		output, err := amount(engine.Part{Content: []byte(input)})
		fmt.Printf("%q %v\n", output.Content, err)
	}
	// Output:
	// "98.7" <nil>
	// "" the sanitizer refused its input
	// "" the sanitizer refused its input
}

func ExampleOneOf() {
	priority, err := sanitize.OneOf("low", "normal", "urgent")
	if err != nil {
		log.Fatal(err)
	}
	output, err := priority(engine.Part{Content: []byte("URGENT\r\n")})
	fmt.Printf("%q %v\n", output.Content, err)
	// Output: "urgent" <nil>
}
