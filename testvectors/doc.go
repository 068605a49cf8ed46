// Package testvectors holds JSON files for testing an implementation of
// labelseal in any language, and the test that runs them against this one.
// README.md describes the files.
package testvectors

//go:generate go run ./generate
