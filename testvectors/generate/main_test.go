package main

import (
	"go/build"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheCommittedFilesAreCurrent(t *testing.T) {
	for name, want := range files() {
		if got, err := os.ReadFile(filepath.Join("..", name)); err != nil || string(got) != want {
			t.Errorf("%s is out of date (%v); run go generate ./testvectors", name, err)
		}
	}
}

func TestTheGeneratorUsesNoneOfTheCodeUnderTest(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if strings.Contains(path, "labelseal") {
			t.Errorf("it imports %s", path)
		}
	}
}
