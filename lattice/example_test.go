package lattice_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/labelseal/labelseal/lattice"
)

func Example() {
	for _, document := range []string{`{}`, `{"Label":null}`, `{"Label":[]}`, `{"Label":["web"]}`} {
		var result struct{ Label lattice.Label }
		if err := json.Unmarshal([]byte(document), &result); err != nil {
			log.Fatal(err)
		}
		fmt.Println(document, "is", result.Label)
	}
	// Output:
	// {} is TOP
	// {"Label":null} is TOP
	// {"Label":[]} is BOTTOM
	// {"Label":["web"]} is {web}
}

func ExampleLabel_Join() {
	page := lattice.Must(lattice.New("web"))
	payslip := lattice.Must(lattice.Bottom().OnlyFor("alice", "payroll"))
	fmt.Println(page.Join(payslip))
	fmt.Println(page.Join(lattice.Label{}))
	// Output:
	// {web} for ["alice" "payroll"]
	// TOP
}

func ExampleTolerate() {
	ceiling, err := lattice.Tolerate("mail:*")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ceiling.Admits(lattice.Must(lattice.New("mail:external"))))
	fmt.Println(ceiling.Admits(lattice.Must(lattice.New("web"))))
	fmt.Println(ceiling.Admits(lattice.Top()))
	// Output:
	// true
	// false
	// false
}
