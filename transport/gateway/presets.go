package gateway

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/internal/preset"
)

// noPreset asks [Lock.Draft] to give a server the cautious draft, whatever it is.
const noPreset = "none"

// maxPresetTools is more than any server with a preset has. It keeps a draft that cannot be shortened small.
const maxPresetTools = 300

// A PresetUse says that a server got the rules that were written for a well-known one.
type PresetUse struct {
	Server string `json:"server"`
	Preset string `json:"preset"`
	// Trusts says what those rules take on trust.
	Trusts string `json:"trusts"`
	// Uncovered lists the tools that got the cautious draft all the same.
	Uncovered []string `json:"uncovered"`
}

// CheckPresets reports a choice for [Lock.Draft] that names no server or no preset.
func (s Servers) CheckPresets(chosen map[string]string) error {
	known := []string{noPreset}
	for _, p := range preset.All() {
		known = append(known, p.Name)
	}
	for _, server := range slices.Sorted(maps.Keys(chosen)) {
		if s.entry(server).Name == "" {
			return fmt.Errorf("%s is not one of the servers %v", names.Quote(server), s)
		}
		if !slices.Contains(known, chosen[server]) {
			return fmt.Errorf("%s is not one of: %s", names.Quote(chosen[server]), strings.Join(known, ", "))
		}
	}
	return nil
}

// choosePreset sets the preset that the user chose, or else the one whose
// program the entry runs. Tools that only look like a preset's get a warning.
func (d *draft) choosePreset(chosen string) (warning string) {
	if chosen == noPreset {
		return ""
	}
	for _, p := range preset.All() {
		covered := len(d.tools) - len(d.uncoveredBy(p))
		switch wanted := p.Name == chosen || chosen == "" && p.IsRunBy(d.entry); {
		case wanted && covered != 0 && len(d.tools) <= maxPresetTools:
			d.preset = p
			return ""
		case wanted:
			warning = fmt.Sprintf("The tools of %s do not match the preset %s, so it has the cautious draft.",
				d.server, p.Name)
		case chosen == "" && warning == "" && 2*covered > len(d.tools):
			warning = fmt.Sprintf("%s has the tools of the preset %s, but its entry does not name that server's "+
				"program, so it has the cautious draft. If it is that server, and sees the same paths as the others, "+
				"draft again with --preset %[1]s=%[2]s.", d.server, p.Name)
		}
	}
	return warning
}

// labelling turns on a well-known server's own labels, if the policy asks for them.
func labelling(entry mcpclient.Config, rules engine.Policy) mcpclient.Config {
	for pattern, source := range rules.Sources {
		if !source.RequireAnnotations || !strings.HasPrefix(pattern, entry.Name+"/") {
			continue
		}
		for _, p := range preset.All() {
			if p.Feature.Name != "" && p.IsRunBy(entry) {
				return p.WithFeature(entry)
			}
		}
	}
	return entry
}

func argumentsOf(tool definition) []string {
	properties := jsonrpc.Members(jsonrpc.Members(tool.members["inputSchema"])["properties"])
	return slices.Collect(maps.Keys(properties))
}

func (d *draft) uncoveredBy(p *preset.Preset) (uncovered []string) {
	for _, tool := range d.tools {
		if p.RuleFor(tool.name, argumentsOf(tool)) == nil {
			uncovered = append(uncovered, tool.name)
		}
	}
	return uncovered
}

// ruleFor returns nil for a tool that gets the cautious draft.
func (d *draft) ruleFor(tool definition) *preset.Rule {
	if d.preset == nil {
		return nil
	}
	return d.preset.RuleFor(tool.name, argumentsOf(tool))
}

// keptFromPreset returns the keys that a tool with no rule needs beside the cautious
// ones, so that it is no less guarded than its server's other tools.
func (d *draft) keptFromPreset(tool definition) string {
	var keys []string
	if d.preset != nil && d.preset.SecondStore != "" {
		keys = append(keys, "acts_on_store: "+d.preset.SecondStore) // a sink has only one reads_store
	}
	if d.preset != nil && d.preset.GuardsFiles(tool.name) {
		keys = append(keys, "deny: true")
	}
	return strings.Join(keys, ", ")
}

// continued indents the later lines of an entry.
func continued(keys string) string { return strings.ReplaceAll(keys, "\n", "\n    ") }

func (d *draft) presetSink(name string, rule *preset.Rule) string {
	var root string
	if folder := d.preset.RootFor(rule, d.entry); folder != "" {
		root = "root: " + strconv.Quote(folder)
	}
	keys := strings.ReplaceAll(rule.Sink, "SERVER", strings.ToLower(d.server))
	return sinkLine(name, rule.Note, continued(keys), root)
}

func (d *draft) writePresetSources(out *strings.Builder) {
	for _, tool := range d.tools {
		if rule := d.ruleFor(tool); rule != nil {
			name, _ := mcpwire.ToolName(d.server, tool.name)
			fmt.Fprintf(out, "  %s: {%s}\n", strconv.Quote(name), continued(rule.Source))
		}
	}
}

var namesDisk = lazy.Regexp(`store: "?files\b"?[,}]`)

// diskSection gives the presets' labels to the paths of the store that they share, if any sink uses it.
func diskSection(drafts []*draft, sinks string) string {
	var paths []string
	for _, d := range drafts {
		if d.preset != nil {
			paths = append(paths, d.preset.PathsFor(d.entry)...)
		}
	}
	if len(paths) == 0 || !namesDisk().MatchString(sinks) {
		return ""
	}
	slices.Sort(paths)
	return "stores:\n  files: # the hooks use it too, and so must any server that reaches your files\n" +
		"    paths:\n    - " + strings.Join(slices.Compact(paths), "\n    - ") + "\n\n"
}
