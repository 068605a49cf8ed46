// Speed measures labelseal beside other Go envelope libraries, and prints the
// tables of docs/performance.md.
//
//	go -C bench run ./speed [-quick] [-json]
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"runtime"
	"time"
)

func main() {
	quick := flag.Bool("quick", false, "measure for a tenth as long, and leave out the command line")
	asJSON := flag.Bool("json", false, "print only {name: speed-up over the fastest peer}")
	flag.Parse()
	if flag.NArg() != 0 {
		flag.Usage()
		os.Exit(2)
	}
	each := stopwatch(6 * time.Second)
	if *quick {
		each /= 10
	}
	if *asJSON {
		check(json.NewEncoder(os.Stdout).Encode(speedUps(compare(each))))
		return
	}

	var memory []finding
	if !*quick {
		memory = commandMemory()
	}
	fmt.Printf("%s, %s/%s, %d cores. Times are in µs.\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	printComparison(compare(each))
	fmt.Print("\n| Measure | Result |\n|---|---|\n")
	for _, f := range append(scaling(each), memory...) {
		fmt.Printf("| %s | %s |\n", f.measure, f.result)
	}
}

// speedUps rounds down, so that rounding never reaches a target.
func speedUps(rows []row) map[string]float64 {
	byName := map[string]float64{}
	for _, r := range rows {
		byName[r.name] = math.Floor(100*r.speedUp(r.ours)) / 100
	}
	return byName
}

func printComparison(rows []row) {
	fmt.Println("| Case | Speed-up | labelseal | Floor | go-cose | go-jose | DSSE | Tables off (speed-up) |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, r := range rows {
		tablesOff := ""
		if r.tablesOff != 0 {
			tablesOff = fmt.Sprintf("%.1f (%.2f)", r.tablesOff, r.speedUp(r.tablesOff))
		}
		fmt.Printf("| %s | **%.2f** | %.1f | %.1f | %.1f | %.1f | %.1f | %s |\n",
			r.name, r.speedUp(r.ours), r.ours, r.floor, r.cose, r.jose, r.dsse, tablesOff)
	}
}

// check ends the run on an error: a figure for work that failed is worthless.
func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
