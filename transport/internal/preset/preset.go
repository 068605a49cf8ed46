// Package preset holds policies for well-known MCP servers, as data. Each file
// in data has its policy tests beside it.
package preset

import (
	"embed"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"
)

//go:embed data/*.preset.yaml data/shared.yaml
var files embed.FS

// A Preset is the rules for one server's tools.
type Preset struct {
	Name string `yaml:"-"`
	// Programs holds the packages, commands, images and URLs that run the server.
	Programs []string `yaml:"programs"`
	// Trusts says what the rules take on trust, for the user to check.
	Trusts string `yaml:"trusts"`
	// Store is the one that a tool with no rule is taken to use, and SecondStore
	// another that it may read.
	Store       string `yaml:"store"`
	SecondStore string `yaml:"second_store"`
	// Readers, if given, are the only ones who may read the result of such a tool.
	Readers []string `yaml:"readers"`
	// Paths holds its labels for the paths of the disk, as a policy writes them.
	Paths []string `yaml:"paths"`
	// Output names the settings that move the folder in which it saves files.
	Output struct {
		Flag     string `yaml:"flag"`
		Variable string `yaml:"variable"`
		Label    string `yaml:"label"`
	} `yaml:"output"`
	// Feature makes the server label its results. Flag, Variable and Header each take a list of features.
	Feature struct {
		Name     string `yaml:"name"`
		Flag     string `yaml:"flag"`
		Variable string `yaml:"variable"`
		Header   string `yaml:"header"`
	} `yaml:"feature"`
	Rules []Rule `yaml:"rules"`
}

// A Rule is the policy's entries for some tools.
type Rule struct {
	Tools []string `yaml:"tools"`
	// Arguments, if given, lists all that those tools are known to take. A tool
	// that has another may do more than the rule allows for, and is not covered.
	Arguments []string `yaml:"arguments"`
	// GuardsFiles says that the rule checks which files a call names. The cautious
	// draft cannot, so it asks about every call of such a tool that is not covered.
	GuardsFiles bool   `yaml:"guards_files"`
	Note        string `yaml:"note"`
	// Sink and Source are the keys of the entries, as a policy writes them. SERVER is the server's name.
	Sink   string `yaml:"sink"`
	Source string `yaml:"source"`
	// Root says where the tools resolve a relative path: "folder" or "cwd".
	Root string `yaml:"root"`
}

// All returns the presets, in order of name.
var All = sync.OnceValue(func() (all []*Preset) {
	entries, _ := files.ReadDir("data")
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), ".preset.yaml"); found {
			p := &Preset{Name: name}
			decode(entry.Name(), p)
			all = append(all, p)
		}
	}
	return all
})

func decode(name string, into any) {
	data, err := files.ReadFile(path.Join("data", name))
	if err == nil {
		err = yaml.UnmarshalWithOptions(data, into, yaml.Strict())
	}
	if err != nil {
		panic(err) // the files are part of the program
	}
}

// Named returns a preset, or nil.
func Named(name string) *Preset {
	for _, p := range All() {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// RuleFor returns the rule that covers a tool with these arguments, or nil.
func (p *Preset) RuleFor(tool string, arguments []string) *Rule {
	for i, rule := range p.Rules {
		unknown := func(argument string) bool { return !slices.Contains(rule.Arguments, argument) }
		if slices.Contains(rule.Tools, tool) && (rule.Arguments == nil || !slices.ContainsFunc(arguments, unknown)) {
			return &p.Rules[i]
		}
	}
	return nil
}

// GuardsFiles reports whether a tool of this name has a rule with [Rule.GuardsFiles].
func (p *Preset) GuardsFiles(tool string) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.GuardsFiles && slices.Contains(r.Tools, tool) })
}

// WithAnchors spells out each list that rules share, where a policy first refers to it.
func WithAnchors(policy string) string {
	var shared map[string]string
	decode("shared.yaml", &shared)
	for name, list := range shared {
		list = strings.ReplaceAll(strings.TrimSpace(list), "\n", "\n      ")
		policy = strings.Replace(policy, "*"+name, "&"+name+" "+list, 1)
	}
	return policy
}
