package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
	"github.com/labelseal/labelseal/transport/internal/preset"
)

const draftHeader = `# A draft. Outside presets, the notes on the right are the servers' own, unchecked hints.
# A sink with no "tolerates" may be called only while the model has read nothing tainted.
# With "on_deny: ask", a call that breaks its rule is put to you.
version: 1
` + enforcing + `
# unlabeled: drop # by default a result with no valid label enters as TOP, unless the session has a user

`

const (
	enforcing = "mode: enforce # or audit, which records denials and stops nothing"
	asks      = "on_deny: ask"
)

// maxDraftSinks is in bytes. It keeps a draft well within the size of a policy file.
const maxDraftSinks = 160 << 10

// A Draft is a first policy, for a person to edit.
type Draft struct {
	// Policy is commented YAML. It enforces, and asks.
	Policy  string
	Presets []PresetUse
	// Warnings says where a store could launder taint, or a preset was not used.
	Warnings []string
}

// InAuditMode returns a policy that records what the draft would deny, and stops nothing.
func (d Draft) InAuditMode() string {
	return strings.Replace(d.Policy, enforcing, "mode: audit # this stops nothing; enforce does", 1)
}

// Draft writes a policy for the pinned tools. A server gets a preset if its entry
// runs a well-known program and its tools match. chosen overrides that, by the
// server's name; see [Servers.CheckPresets]. Every other tool gets cautious rules.
func (l Lock) Draft(servers Servers, chosen map[string]string) (result Draft) {
	drafts := l.drafts()
	for _, d := range drafts {
		d.entry = servers.entry(d.server).Config
		if warning := d.choosePreset(chosen[d.server]); warning != "" {
			result.Warnings = append(result.Warnings, warning)
		}
		d.sinks = d.sinkForEachTool()
	}
	result.Warnings = append(result.Warnings, shorten(drafts)...)
	var sinks, sources strings.Builder
	for _, d := range drafts {
		sinks.WriteString(d.sinks)
		d.writeSource(&sources)
		if p := d.preset; p != nil {
			result.Presets = append(result.Presets, PresetUse{d.server, p.Name, p.Trusts, d.uncoveredBy(p)})
		} else if d.writable {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s may keep what it is sent, and so launder taint. "+
				"The draft tracks that as the store %q. Give the same store to any server that reaches the same data; "+
				"writes that bypass the gateway are not seen.", d.server, d.tag))
		}
	}
	result.Policy = preset.WithAnchors(draftHeader + diskSection(drafts, sinks.String()) +
		"sinks:\n" + orEmptyMap(sinks.String()) +
		"\n# Servers that sign nothing get their label here.\nsources:\n" + orEmptyMap(sources.String()))
	return result
}

func (l Lock) drafts() (drafts []*draft) {
	for _, name := range slices.Sorted(maps.Keys(l.servers)) {
		if mcpwire.CheckServerName(name) != nil {
			continue
		}
		d := &draft{server: name, tag: names.FoldTag(name), pins: l.of(name)}
		if names.CheckTag(d.tag) != nil || d.tag == "top" {
			d.tag = "mcp:" + d.tag
		}
		d.tools = slices.DeleteFunc(tools.define(d.pins.Tools), needsTasks)
		d.writable = slices.ContainsFunc(d.tools, func(tool definition) bool { return !hintsOf(tool).readOnly })
		drafts = append(drafts, d)
	}
	return drafts
}

// shorten gives the servers with the most tools one rule each, until the policy is small enough to load.
func shorten(drafts []*draft) (warnings []string) {
	size := 0
	for _, d := range drafts {
		size += len(d.sinks)
	}
	longestFirst := func(a, b *draft) int { return len(b.sinks) - len(a.sinks) }
	for _, d := range slices.SortedStableFunc(slices.Values(drafts), longestFirst) {
		if size <= maxDraftSinks {
			break
		}
		if d.preset != nil {
			continue
		}
		short := d.sinkForAllTools()
		size, d.sinks = size-len(d.sinks)+len(short), short
		warnings = append(warnings, fmt.Sprintf("%s has %d tools, so the draft has one strict rule for them all. "+
			"Add a rule for each tool that needs a looser one.", d.server, len(d.tools)))
	}
	return warnings
}

// orEmptyMap completes a table that has only comments, which would read as null.
func orEmptyMap(table string) string {
	if strings.Contains("\n"+table, "\n  \"") {
		return table
	}
	return table + "  {}\n"
}

// A draft is one server's part of the policy. It holds no text of the server's
// but its tools' names, whose grammar leaves nothing to escape.
type draft struct {
	server, tag string
	pins        *pins
	tools       []definition
	writable    bool
	entry       mcpclient.Config
	// preset is nil if all of the server has the cautious draft.
	preset *preset.Preset
	// sinks holds its lines under "sinks".
	sinks string
}

type hints struct{ readOnly, closedWorld bool }

func hintsOf(tool definition) hints {
	annotations := jsonrpc.Members(tool.members["annotations"])
	return hints{
		readOnly:    jsonrpc.IsTrue(annotations["readOnlyHint"]),
		closedWorld: annotations["openWorldHint"].Kind() == 'f',
	}
}

func sinkLine(tool, note string, rules ...string) string {
	rules = slices.DeleteFunc(rules, func(rule string) bool { return rule == "" })
	return fmt.Sprintf("  %s: {%s} # %s\n", strconv.Quote(tool), strings.Join(rules, ", "), note)
}

func (d *draft) sinkForAllTools() string {
	var store string
	if d.writable {
		store = "store: " + strconv.Quote(d.tag)
	}
	return sinkLine(d.server+"/*", "too many tools to list", store, asks)
}

func (d *draft) sinkForEachTool() string {
	out := &strings.Builder{}
	line := func(tool, note string, rules ...string) {
		out.WriteString(sinkLine(tool, note, append(rules, asks)...))
	}
	store, title, reads := d.tag, d.server, ""
	if d.preset != nil {
		store, title = cmp.Or(d.preset.Store, store), title+", from the preset "+d.preset.Name
	}
	if d.writable || d.preset != nil && d.preset.Store != "" {
		reads = "reads_store: " + strconv.Quote(store)
	}
	fmt.Fprintf(out, "  # %s\n", title)
	for _, tool := range d.tools {
		name, nameable := mcpwire.ToolName(d.server, tool.name)
		kept := d.keptFromPreset(tool)
		switch says, rule := hintsOf(tool), d.ruleFor(tool); {
		case !nameable:
		case rule != nil:
			out.WriteString(d.presetSink(name, rule))
		case says.readOnly && says.closedWorld:
			line(name, "only reads, locally", `tolerates: ["*"]`, reads, kept)
		case says.readOnly:
			line(name, "only reads, but may send its arguments out", reads, kept)
		default:
			line(name, "may write or act", "store: "+strconv.Quote(store), kept)
		}
	}
	if d.pins.offers(resources.capability) {
		line(mcpwire.MethodName(d.server, mcpwire.ReadResource), "sends a URI", reads)
		out.WriteString("  #" + sinkLine(mcpwire.MethodName(d.server, mcpwire.ListResources),
			"shows resources that are not pinned, and taints the session", `tolerates: top`, reads))
	}
	if d.pins.offers(prompts.capability) {
		line(mcpwire.MethodName(d.server, mcpwire.GetPrompt), "sends a prompt's arguments", reads)
	}
	if d.pins.offers("completions") {
		line(mcpwire.MethodName(d.server, mcpwire.Complete), "sends what is being typed", reads)
	}
	return out.String()
}

func (d *draft) writeSource(out *strings.Builder) {
	if d.pins.Signs {
		fmt.Fprintf(out, "  # %s signs its results, so it is not listed: the gateway needs --trust and --pin.\n",
			d.server)
		return
	}
	label, note := "["+strconv.Quote(d.tag)+"]", "write [] if nobody but you can influence it"
	if d.preset != nil {
		note = "all that the preset does not cover"
		if readers := d.preset.Readers; readers != nil {
			label = fmt.Sprintf("{taints: %s, readers: [%s]}", label, strings.Join(readers, ", "))
		}
	}
	fmt.Fprintf(out, "  %s: {label: %s} # %s\n", strconv.Quote(d.server+"/*"), label, note)
	d.writePresetSources(out)
}
