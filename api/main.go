// Command api checks that a program which follows the docs still compiles.
//
// A name is promised once the manual, a README or an Example has shown it, and
// promised.txt lists each with its signature. The check fails if one of those
// is gone, changed, or hidden from "go doc", or if the docs show a name that
// is not on the list. With -record, it adds such names instead.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A record maps each promised name to its signature.
type record map[string]string

func main() {
	root := flag.String("root", "..", "the repository's top `folder`")
	add := flag.Bool("record", false, "add the names that the docs have begun to show")
	flag.Parse()
	if err := run(*root, []string{".", "guard/eino"}, "promised.txt", *add); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(root string, modules []string, file string, add bool) error {
	promised, err := readRecord(file)
	if err != nil {
		return err
	}
	lib, err := load(root, modules)
	if err != nil {
		return err
	}
	lib.nameTypes(promised)
	shown, err := lib.shown(root)
	if err != nil {
		return err
	}
	faults := lib.broken(promised)
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		if _, known := promised[name]; known {
			continue
		}
		if promised[name] = ""; !add {
			faults = append(faults,
				fmt.Errorf("%s shows %s; to promise it, run scripts/api --record", shown[name], name))
		}
	}
	if err := errors.Join(faults...); err != nil || !add {
		return err
	}
	return os.WriteFile(file, lib.describe(promised), 0o644)
}

func readRecord(file string) (record, error) {
	text, err := os.ReadFile(file)
	promised := record{}
	for line := range strings.Lines(string(text)) {
		if name, signature, _ := strings.Cut(strings.TrimSpace(line), " "); name != "" {
			promised[name] = signature
		}
	}
	return promised, err
}

// broken lists the promises that the library does not keep.
func (l *library) broken(promised record) (faults []error) {
	for _, name := range slices.Sorted(maps.Keys(promised)) {
		switch object := l.names[name]; {
		case object == nil:
			faults = append(faults, fmt.Errorf("%s is gone", name))
		case l.signature(name) != promised[name]:
			faults = append(faults,
				fmt.Errorf("%s has changed\n\twas %s\n\tis  %s", name, promised[name], l.signature(name)))
		case isHidden(object):
			faults = append(faults, fmt.Errorf("go doc cannot show %s, whose declaration is not public", name))
		}
	}
	return faults
}

// describe returns the text of a record of these names as they now stand.
func (l *library) describe(promised record) (text []byte) {
	l.nameTypes(promised)
	for _, name := range slices.Sorted(maps.Keys(promised)) {
		text = fmt.Appendln(text, name, l.signature(name))
	}
	return text
}
