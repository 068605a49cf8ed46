package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

const (
	lockVersion  = 1
	maxLockBytes = 64 << 20
)

// A Lock holds what each server said of itself when it was pinned: the only text
// of a server's that reaches a model without a label. The zero Lock pins nothing.
type Lock struct{ servers map[string]*pins }

type lockFile struct {
	Version int              `json:"version"`
	Servers map[string]*pins `json:"servers"`
}

// pins holds whole definitions, not digests, so that a person can review a change.
type pins struct {
	Capabilities []string `json:"capabilities"`
	// Signs says that the server sent an envelope. No label depends on it.
	Signs        bool             `json:"signs"`
	Instructions string           `json:"instructions,omitempty"`
	Tools        []jsontext.Value `json:"tools,omitempty"`
	Prompts      []jsontext.Value `json:"prompts,omitempty"`
	Resources    []jsontext.Value `json:"resources,omitempty"`
	Templates    []jsontext.Value `json:"resource_templates,omitempty"`
}

// A kind is one of the lists that a server describes itself with.
type kind struct {
	noun, capability, method string
	// key is the member that names an entry.
	key string
	in  func(*pins) *[]jsontext.Value
}

var (
	tools = &kind{"tool", "tools", mcpwire.ListTools, "name",
		func(p *pins) *[]jsontext.Value { return &p.Tools }}
	prompts = &kind{"prompt", "prompts", mcpwire.ListPrompts, "name",
		func(p *pins) *[]jsontext.Value { return &p.Prompts }}
	resources = &kind{"resource", "resources", mcpwire.ListResources, "uri",
		func(p *pins) *[]jsontext.Value { return &p.Resources }}
	templates = &kind{"resource template", "resources", mcpwire.ListTemplates, "uriTemplate",
		func(p *pins) *[]jsontext.Value { return &p.Templates }}
	kinds = []*kind{tools, prompts, resources, templates}
)

// A definition is one entry of a list.
type definition struct {
	name    string
	raw     jsontext.Value
	members jsonrpc.Object
}

func (k *kind) define(entries []jsontext.Value) []definition {
	definitions := make([]definition, len(entries))
	for i, entry := range entries {
		members := jsonrpc.Members(entry)
		definitions[i] = definition{name: jsonrpc.Text(members[k.key]), raw: entry, members: members}
	}
	return definitions
}

func (p *pins) offers(capability string) bool { return slices.Contains(p.Capabilities, capability) }

// of returns a server's pins. One that was never pinned has none.
func (l Lock) of(server string) *pins {
	if p := l.servers[server]; p != nil {
		return p
	}
	return &pins{}
}

// LoadLock reads a file that [Lock.Save] wrote.
func LoadLock(path string) (Lock, error) {
	data, err := textfile.Read(path, maxLockBytes)
	if err != nil {
		return Lock{}, err
	}
	lock, err := parseLock(data)
	if err != nil {
		return Lock{}, fmt.Errorf("%s: %w", path, err)
	}
	return lock, nil
}

func parseLock(data []byte) (Lock, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return Lock{}, err
	}
	var file lockFile
	err = json.Unmarshal(text, &file, json.RejectUnknownMembers(true))
	switch {
	case file.Version > lockVersion:
		return Lock{}, fmt.Errorf("it is a lock file of version %d; this release reads version %d",
			file.Version, lockVersion)
	case err != nil:
		return Lock{}, fmt.Errorf("it is not a lock file: %w", explainJSON(text, err))
	case file.Version != lockVersion:
		return Lock{}, errors.New(`it is not a lock file: it lacks "version": 1`)
	}
	lock := Lock{servers: file.Servers}
	for name := range file.Servers {
		if err := lock.of(name).tidy(); err != nil {
			return Lock{}, fmt.Errorf("server %s: %w", names.Quote(name), err)
		}
	}
	return lock, nil
}

// tidy compacts each definition, and checks that each has a name of its own.
func (p *pins) tidy() error {
	for _, k := range kinds {
		entries, seen := *k.in(p), map[string]bool{"": true}
		for i, d := range k.define(entries) {
			if seen[d.name] || entries[i].Compact() != nil {
				return fmt.Errorf("%s %d has no %q, or that of another", k.noun, i+1, k.key)
			}
			seen[d.name] = true
		}
	}
	return nil
}

// explainJSON says where a file is wrong, in its writer's terms.
func explainJSON(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: %w at %s",
			line(syntax.ByteOffset), syntax.Err, names.Quote(string(syntax.JSONPointer)))
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	problem := "has the wrong type"
	if errors.Is(err, json.ErrUnknownName) {
		problem = "is unknown"
	}
	return fmt.Errorf("line %d: %s %s", line(semantic.ByteOffset), names.Quote(string(semantic.JSONPointer)), problem)
}

func (l Lock) encode() ([]byte, error) {
	data, err := json.Marshal(lockFile{Version: lockVersion, Servers: l.servers}, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	layOut(&text, jsontext.NewDecoder(bytes.NewReader(data)), 0)
	// Spell out invisible characters, which a model would read and a reviewer would not see.
	data = []byte(terminal.SpellOut(text.String(), false) + "\n")
	if len(data) > maxLockBytes {
		return nil, fmt.Errorf("the servers' descriptions are %w", textfile.TooLarge(maxLockBytes))
	}
	return data, nil
}

// memberDepth is that of a definition's members in a lock file.
const memberDepth = 5

// layOut copies one valid value, with a line for each member of a definition.
func layOut(out *strings.Builder, in *jsontext.Decoder, depth int) {
	opening := in.PeekKind()
	if opening != '{' && opening != '[' || depth == memberDepth {
		value, _ := in.ReadValue()
		out.Write(value)
		return
	}
	_, _ = in.ReadToken()
	out.WriteByte(byte(opening))
	comma := ""
	for ; in.PeekKind() != '}' && in.PeekKind() != ']'; comma = "," {
		out.WriteString(comma + "\n" + strings.Repeat("  ", depth+1))
		if opening == '{' {
			layOut(out, in, depth+1)
			out.WriteString(": ")
		}
		layOut(out, in, depth+1)
	}
	if comma != "" {
		out.WriteString("\n" + strings.Repeat("  ", depth))
	}
	closing, _ := in.ReadToken()
	out.WriteString(closing.String())
}

// Save writes the lock, whole or not at all.
func (l Lock) Save(path string) error {
	data, err := l.encode()
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, 0o644)
}
