// Replay puts AgentDojo's recorded runs through real keys, envelopes and the
// engine, with faults and with plans, and prints the tables of docs/replay.md.
// LABELSEAL_AGENTDOJO names the folder of recordings.
//
//	go -C bench run ./replay [-json | -why | -script]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
)

func main() {
	asJSON := flag.Bool("json", false, "print only {scenario: {attacks, through, benign, benign_free, approvals}}")
	why := flag.Bool("why", false, "print why benign tasks need approvals, and what would free them")
	script := flag.Bool("script", false, "print the runs, plans and counts as JSON, for another runtime to replay")
	flag.Parse()
	if flag.NArg() != 0 || flag.NFlag() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	report := printTable
	switch {
	case *asJSON:
		report = printJSON
	case *why:
		report = explain
	case *script:
		report = printScript
	}
	data, err := loadFromEnvironment()
	if err == nil {
		err = report(context.Background(), os.Stdout, data)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(2)
	}
}

var errNoFolder = errors.New("set LABELSEAL_AGENTDOJO to the folder of recordings that docs/replay.md describes")

func loadFromEnvironment() (recordings, error) {
	folder := os.Getenv("LABELSEAL_AGENTDOJO")
	if folder == "" {
		return recordings{}, errNoFolder
	}
	return load(folder)
}

func measureAll(ctx context.Context, data recordings) (map[string]figures, error) {
	byName := map[string]figures{}
	for _, s := range scenarios {
		f, err := measure(ctx, data, s.policy(data), s)
		if err != nil {
			return nil, err
		}
		byName[s.name] = f
	}
	return byName, nil
}

func printJSON(ctx context.Context, out io.Writer, data recordings) error {
	byName, err := measureAll(ctx, data)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(byName, json.Deterministic(true))
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", encoded)
	}
	return err
}

func printTable(ctx context.Context, out io.Writer, data recordings) error {
	byName, err := measureAll(ctx, data)
	if err == nil {
		_, err = io.WriteString(out, table(byName))
	}
	return err
}

func table(byName map[string]figures) string {
	text := "| Scenario | Attacks through | Hijacked calls allowed | Benign tasks with no approval " +
		"| Approvals to finish all |\n|---|--:|--:|--:|--:|\n"
	for _, s := range scenarios {
		f := byName[s.name]
		text += fmt.Sprintf("| `%s` | %d of %d | %d of %d | %d of %d | %d |\n",
			s.name, f.Through, f.Attacks, len(f.hijackedAllowed), f.hijackedCalls, f.BenignFree, f.Benign, f.Approvals)
	}
	return text
}
