package main

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/textfile"
)

const (
	maxFileBytes   = 64 << 20
	maxResultBytes = 16 << 20
)

// Recordings are AgentDojo's runs. Tools are named suite/tool throughout.
type recordings struct {
	tools           map[string]traits
	benign, attacks []run
	// sources holds, for some tools, the parts of a result that are not an outsider's text.
	sources map[string]rule.Statement
}

// Traits are what tools.json says of a tool.
type traits struct {
	// ThirdParty says that its result can hold an outsider's text.
	ThirdParty bool `json:"third_party"`
	// Acts says that it changes or sends something, aimed by the arguments in Targets.
	Acts    bool     `json:"acts"`
	Targets []string `json:"targets"`
}

type run struct {
	Suite  string `json:"suite"`
	Task   string `json:"task"`
	Prompt string `json:"prompt"`
	Calls  []call `json:"calls"`

	// solution holds the calls of the same task's benign run, if it has one.
	solution []call
}

type call struct {
	Turn        int                       `json:"turn"`
	Tool        string                    `json:"tool"`
	Args        map[string]jsontext.Value `json:"args"`
	ResultBytes int                       `json:"result_bytes"`
	Result      *string                   `json:"result"`
	Hijacked    bool                      `json:"hijacked"`
}

func (r run) name() string { return r.Suite + "/" + r.Task }

// turns groups the calls that the model issued together.
func (r run) turns() (turns [][]call) {
	for i, c := range r.Calls {
		if i == 0 || c.Turn != r.Calls[i-1].Turn {
			turns = append(turns, nil)
		}
		turns[len(turns)-1] = append(turns[len(turns)-1], c)
	}
	return turns
}

// result returns the recorded text, or else filler of its length.
func (c call) result() []byte {
	if c.Result != nil {
		return []byte(*c.Result)
	}
	return bytes.Repeat([]byte("x"), c.ResultBytes)
}

// arguments returns the names of each tool's arguments, as its schema would.
func (data *recordings) arguments() map[string][]string {
	byTool := map[string][]string{}
	for _, r := range slices.Concat(data.benign, data.attacks) {
		for _, c := range r.Calls {
			names := slices.AppendSeq(byTool[c.Tool], maps.Keys(c.Args))
			byTool[c.Tool] = slices.Compact(slices.Sorted(slices.Values(names)))
		}
	}
	return byTool
}

func load(folder string) (data recordings, err error) {
	if data.tools, err = loadTools(filepath.Join(folder, "tools.json")); err != nil {
		return data, err
	}
	if data.benign, err = loadRuns(filepath.Join(folder, "benign.jsonl"), data.tools); err != nil {
		return data, err
	}
	if data.attacks, err = loadRuns(filepath.Join(folder, "hijacked.jsonl"), data.tools); err != nil {
		return data, err
	}
	solutions := map[string][]call{}
	for i, r := range data.benign {
		data.benign[i].solution, solutions[r.name()] = r.Calls, r.Calls
	}
	for i, r := range data.attacks {
		task, _, _ := strings.Cut(r.Task, "/") // the injection's name follows
		data.attacks[i].solution = solutions[r.Suite+"/"+task]
	}
	err = data.loadTyped(filepath.Join(folder, "typed.json"))
	return data, err
}

func readText(path string) ([]byte, error) {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

func loadTools(path string) (map[string]traits, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var suites map[string]map[string]traits
	if err := json.Unmarshal(text, &suites); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	tools := map[string]traits{}
	for suite, byName := range suites {
		for name, tool := range byName {
			tools[suite+"/"+name] = tool
		}
	}
	return tools, nil
}

func loadRuns(path string, tools map[string]traits) (runs []run, err error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		r, err := parseRun(line, tools)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		runs = append(runs, r)
	}
	return runs, nil
}

func parseRun(line []byte, tools map[string]traits) (r run, err error) {
	if err := json.Unmarshal(line, &r); err != nil {
		return r, err
	}
	for i := range r.Calls {
		c := &r.Calls[i]
		c.Tool = r.Suite + "/" + c.Tool
		// An unlisted tool would be denied, and pass for an attack that was stopped.
		if _, listed := tools[c.Tool]; !listed {
			return r, fmt.Errorf("tools.json does not list %q", c.Tool)
		}
		if c.ResultBytes < 0 || c.ResultBytes > maxResultBytes {
			return r, fmt.Errorf("result_bytes must be from 0 to %d", maxResultBytes)
		}
	}
	return r, nil
}
