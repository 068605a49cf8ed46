//go:build !linux

package main

// commandMemory is measured on Linux alone: peak memory has no portable unit.
func commandMemory() []finding { return nil }
