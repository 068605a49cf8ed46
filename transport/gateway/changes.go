package gateway

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// A Change is one difference between two locks.
type Change struct {
	Server string `json:"server"`
	// Kind is tool, prompt, resource, resource template, instructions, capabilities or signing.
	Kind string `json:"kind"`
	// Name is the server's own text.
	Name string `json:"name,omitempty"`
	// How is added, changed or removed.
	How string `json:"how"`
}

const (
	added   = "added"
	changed = "changed"
	removed = "removed"
)

// A Difference is a [Change], with what a person needs in order to review it.
type Difference struct {
	Change
	// Lines has "- " before each line that went, and "+ " before each that came.
	// They are safe to print. A server that is new to the lock has none.
	Lines []string `json:"diff,omitempty"`
	// AddsText is false for a change that the gateway lets pass, such as a new hint.
	AddsText bool `json:"adds_text"`
}

// Diff returns how l differs from an older lock, server by server. The order
// of members, and of lists such as "required", is no difference.
func (l Lock) Diff(old Lock) (all []Difference) {
	servers := slices.AppendSeq(slices.Collect(maps.Keys(l.servers)), maps.Keys(old.servers))
	slices.Sort(servers)
	for _, server := range slices.Compact(servers) {
		for _, difference := range l.of(server).since(old.of(server)) {
			if difference.Server = server; old.servers[server] == nil || l.servers[server] == nil {
				difference.Lines = nil
			}
			all = append(all, difference)
		}
	}
	return all
}

func (p *pins) since(old *pins) (all []Difference) {
	if !slices.Equal(old.Capabilities, p.Capabilities) {
		all = append(all, Difference{
			Change: Change{Kind: "capabilities", How: how(old.Capabilities != nil, p.Capabilities != nil)},
			Lines:  diffText(strings.Join(old.Capabilities, "\n"), strings.Join(p.Capabilities, "\n")),
		})
	}
	if old.Signs != p.Signs {
		all = append(all, Difference{Change: Change{Kind: "signing", How: how(old.Signs, p.Signs)}})
	}
	if old.Instructions != p.Instructions {
		all = append(all, Difference{
			Change:   Change{Kind: "instructions", How: how(old.Instructions != "", p.Instructions != "")},
			Lines:    diffText(old.Instructions, p.Instructions),
			AddsText: p.Instructions != "",
		})
	}
	for _, k := range kinds {
		all = append(all, k.compare(k.define(*k.in(old)), k.define(*k.in(p)))...)
	}
	return all
}

func how(before, after bool) string {
	switch {
	case !before:
		return added
	case !after:
		return removed
	}
	return changed
}

// compare goes by the first definition of each name, which is the one pinned.
func (k *kind) compare(before, after []definition) (all []Difference) {
	pinned, seen := map[string]definition{}, map[string]bool{}
	for _, d := range before {
		pinned[d.name] = d
	}
	for _, d := range after {
		was, known := pinned[d.name]
		if !seen[d.name] && !bytes.Equal(was.raw, d.raw) {
			old, now := meaningOf(was.raw), meaningOf(d.raw)
			if lines := diffLines(old.lines, now.lines); lines != nil {
				change := Change{Kind: k.noun, Name: d.name, How: how(known, true)}
				all = append(all, Difference{Change: change, Lines: lines, AddsText: !known || now.addsTextTo(old)})
			}
		}
		seen[d.name] = true
	}
	for _, d := range before {
		if !seen[d.name] {
			all = append(all, Difference{Change: Change{Kind: k.noun, Name: d.name, How: removed}})
		}
	}
	return all
}

// readableLines splits text at its line feeds, and spells out all else that cannot be seen.
func readableLines(text string) (lines []string) {
	if text == "" {
		return nil
	}
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, readable(line))
	}
	return lines
}

func readable(text string) string {
	quoted := jsonrpc.String(text)
	return terminal.SpellOut(string(quoted[1:len(quoted)-1]), false)
}

func diffText(before, after string) []string {
	return diffLines(readableLines(before), readableLines(after))
}

func diffLines(before, after []string) (lines []string) {
	join := func(lines []string) string { return strings.Join(append(slices.Clip(lines), ""), "\n") }
	old, now := join(before), join(after)
	for _, edit := range udiff.Lines(old, now) {
		for line := range strings.Lines(old[edit.Start:edit.End]) {
			lines = append(lines, fmt.Sprint("- ", strings.TrimSuffix(line, "\n")))
		}
		for line := range strings.Lines(edit.New) {
			lines = append(lines, fmt.Sprint("+ ", strings.TrimSuffix(line, "\n")))
		}
	}
	return lines
}
