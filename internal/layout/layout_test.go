// Package layout holds no code. Its tests keep the imports running downward.
package layout

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/labelseal/labelseal"

// core maps each package that every user links to those that it may import.
var core = map[string][]string{
	"lattice":    {},
	"keys":       {},
	"keys/trust": {"lattice", "keys"},
	"envelope":   {"lattice", "keys"},
	"verify":     {"lattice", "keys", "keys/trust", "envelope"},
	"capability": {"lattice", "keys", "keys/trust"},

	"engine/match":              {},
	"engine/flow":               signed,
	"engine/rule":               append(signed, "engine/flow", "engine/match"),
	"engine/internal/record":    {"lattice", "keys", "keys/trust", "engine/store"},
	"engine/internal/reference": {},
	"engine/internal/overlap":   {},
	"engine/internal/newest":    {"lattice", "keys", "keys/trust", "engine/store"},
	"engine/internal/quota":     {"lattice", "keys", "keys/trust", "engine/store", "engine/internal/record"},
	"engine/internal/ledger": append(signed, "engine/flow", "engine/match", "engine/rule", "engine/store",
		"engine/internal/record"),
	"engine": append(signed, "engine/flow", "engine/match", "engine/rule", "engine/store",
		"engine/internal/record", "engine/internal/ledger", "engine/internal/quota", "engine/internal/reference",
		"engine/internal/newest", "engine/internal/overlap"),
}

var signed = []string{"lattice", "keys", "keys/trust", "envelope", "verify", "capability"}

// coreModules is all that the core may link: no SQL driver, YAML or transport.
var coreModules = []string{
	"filippo.io/edwards25519",
	"github.com/bmatcuk/doublestar/v4",
	"github.com/fxamacker/cbor/v2",
	"github.com/go-jose/go-jose/v4",
	"github.com/go-json-experiment/json",
	"github.com/x448/float16",
	"golang.org/x/crypto",
	"golang.org/x/sys",
	"golang.org/x/text",
	"mvdan.cc/xurls/v2",
}

func TestCoreImports(t *testing.T) {
	for name, allowed := range core {
		listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps",
			"-f", "{{if .DepOnly}}{{with .Module}}{{.Path}} {{$.ImportPath}}{{end}}{{end}}", module+"/"+name).Output()
		if err != nil || len(listed) == 0 {
			t.Fatalf("listing what %s imports: %v", name, err)
		}
		for line := range strings.Lines(string(listed)) {
			from, path, _ := strings.Cut(strings.TrimSpace(line), " ")
			ours := strings.TrimPrefix(path, module+"/")
			if from == module && !strings.HasPrefix(ours, "internal/") && !slices.Contains(allowed, ours) ||
				from != module && !slices.Contains(coreModules, from) {
				t.Errorf("%s links %s", name, path)
			}
		}
	}
}

// below lists the public packages that the top-level internal may import: the
// value types that every layer shares.
var below = []string{"lattice", "keys"}

// imports yields each import of one of our packages by those that match a
// pattern. Both names are relative to the module.
func imports(t *testing.T, pattern string) iter.Seq2[string, string] {
	listed, err := exec.CommandContext(t.Context(), "go", "list",
		"-f", "{{range .Imports}}{{$.ImportPath}} {{.}}\n{{end}}", module+"/"+pattern).Output()
	if err != nil || len(listed) == 0 {
		t.Fatalf("listing what %s imports: %v", pattern, err)
	}
	return func(yield func(from, to string) bool) {
		for line := range strings.Lines(string(listed)) {
			from, to, _ := strings.Cut(strings.TrimSpace(line), " ")
			if to, ours := strings.CutPrefix(to, module+"/"); ours && !yield(strings.TrimPrefix(from, module+"/"), to) {
				return
			}
		}
	}
}

func within(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

func TestInternalImportsNothingAboveIt(t *testing.T) {
	for from, to := range imports(t, "internal/...") {
		exempt := strings.HasPrefix(from, "internal/test") || within(from, "internal/coding")
		if !exempt && !within(to, "internal") && !slices.Contains(below, to) {
			t.Errorf("%s imports %s", from, to)
		}
	}
}

func TestOnlyTheCommandImportsTheHooks(t *testing.T) {
	for from, to := range imports(t, "...") {
		if within(to, "internal/coding") && !within(from, "internal/coding") && !within(from, "cmd") {
			t.Errorf("%s imports %s", from, to)
		}
	}
}

func TestHostFactsIsALeaf(t *testing.T) {
	for from, to := range imports(t, "internal/hostfacts") {
		t.Errorf("%s imports %s", from, to)
	}
}

// Package host keeps its place in a transcript in the database, and so may import engine/store.
// It takes the script that stands in for gh from package forge, which knows nothing of labels either.
func TestHostKnowsNothingOfLabels(t *testing.T) {
	for from, to := range imports(t, "internal/coding/host") {
		allowed := to == "engine/store" || to == "internal/coding/forge"
		if !allowed && (!within(to, "internal") || within(to, "internal/coding")) {
			t.Errorf("%s imports %s", from, to)
		}
	}
}

// A verdict is a function of values: the kernel opens nothing, and asks no clock.
func TestKernelIsPure(t *testing.T) {
	impure := regexp.MustCompile(`\btime\.(Now|Since|Until|After|Sleep|Tick|New)|"(os|io|net|net/http|math/rand.*|crypto/rand)"`)
	for _, name := range []string{"flow", "match", "rule"} {
		files, _ := filepath.Glob(filepath.Join("..", "..", "engine", name, "*.go"))
		if len(files) == 0 {
			t.Fatalf("%s has no files", name)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if found := impure.Find(text); err != nil || found != nil && !strings.HasSuffix(file, "_test.go") {
				t.Errorf("%s uses %s (%v)", file, found, err)
			}
		}
	}
}
