package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// buildCommand builds envelope-tool in dir, and returns its path.
func buildCommand(dir string) string {
	root := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/labelseal/labelseal").Output())
	tool := filepath.Join(dir, "envelope-tool")
	peak(exec.Command("go", "-C", strings.TrimSpace(string(root)), "build", "-o", tool, "./cmd/envelope-tool"))
	return tool
}

// commandMemory builds envelope-tool, and measures its peak resident memory.
// Linux starts a child's peak at its parent's, so call it before the rest.
func commandMemory() []finding {
	dir := must(os.MkdirTemp("", "labelseal-speed"))
	defer os.RemoveAll(dir)
	in := func(name string) string { return filepath.Join(dir, name) }

	tool, f := buildCommand(dir), newFleet()
	check(os.WriteFile(in("trust.json"), f.File(), 0o600))
	check(os.WriteFile(in("key.jwk"), must(f.keys[0].ExportSecretJWK()), 0o600))

	// run pipes the named file to the command, if there is one.
	run := func(piped, args string) float64 {
		command := exec.Command(tool, strings.Fields(args)...)
		command.Dir = dir
		command.Env = []string{
			"LABELSEAL_TRUST=trust.json", "LABELSEAL_PIN=" + f.Pin().String(), "LABELSEAL_STATE=state",
		}
		if piped != "" {
			file := must(os.Open(in(piped)))
			defer file.Close()
			command.Stdin = io.MultiReader(file) // an *os.File would be passed as a file
		}
		return peak(command)
	}
	const sign = "sign --key key.jwk --tool web/fetch --taint web --out sealed "
	const verify = "verify --tool web/fetch --unbound --out opened "
	cases := []struct{ measure, piped, args string }{
		{"`sign`", "", sign + "content"},
		{"`sign` from a pipe", "content", sign + "-"},
		{"`verify --out`", "", verify + "sealed"},
		{"`verify --out` from a pipe", "sealed", verify + "-"},
	}
	peaks := make([][]any, len(cases))
	for _, size := range []int64{256, 6 * mebibyte, 60 * mebibyte} {
		content := must(os.Create(in("content")))
		must(io.CopyN(content, rand.Reader, size))
		check(content.Close())
		for i, c := range cases {
			peaks[i] = append(peaks[i], run(c.piped, c.args))
		}
	}
	var findings []finding
	for i, c := range cases {
		findings = append(findings, finding{
			"Peak memory of " + c.measure + ": 256 B, 6 MiB, 60 MiB",
			fmt.Sprintf("%.0f, %.0f, %.0f MiB", peaks[i]...),
		})
	}
	return findings
}

// peak runs command, and returns its peak resident memory in MiB.
func peak(command *exec.Cmd) float64 {
	if output, err := command.CombinedOutput(); err != nil {
		check(fmt.Errorf("%s: %w\n%s", command, err, output))
	}
	return float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}
