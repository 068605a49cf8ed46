package gateway

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

const draftHeader = `# A draft. The notes on the right are the servers' own hints, which nothing checks.
# A sink with no "tolerates" may be called only while the model has read nothing tainted.
version: 1
mode: audit # records denials, but lets the calls through; change it to enforce
unlabeled: admit # a result with no valid label enters as TOP

sinks:
`

// DraftPolicy returns a commented policy in audit mode, for a person to edit,
// and warnings of where a store could launder taint.
func (l Lock) DraftPolicy() (policy string, warnings []string) {
	var sinks, sources strings.Builder
	for _, name := range slices.Sorted(maps.Keys(l.servers)) {
		if mcpwire.CheckServerName(name) != nil {
			continue
		}
		d := draft{server: name, tag: names.FoldTag(name), pins: l.of(name)}
		if names.CheckTag(d.tag) != nil || d.tag == "top" {
			d.tag = "mcp:" + d.tag
		}
		d.writable = slices.ContainsFunc(tools.define(d.pins.Tools), func(tool definition) bool { return !hintsOf(tool).readOnly })
		d.writeSinks(&sinks)
		d.writeSource(&sources)
		if d.writable {
			warnings = append(warnings, fmt.Sprintf("%s may keep what it is sent, and so launder taint. The draft tracks that as the store %q. "+
				"Give the same store to any server that reaches the same data; writes that bypass the gateway are not seen.", name, d.tag))
		}
	}
	return draftHeader + orEmptyMap(sinks.String()) + "\n# Servers that sign nothing get their label here.\nsources:\n" + orEmptyMap(sources.String()), warnings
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
	writable    bool
}

type hints struct{ readOnly, closedWorld bool }

func hintsOf(tool definition) hints {
	annotations := jsonrpc.Members(tool.members["annotations"])
	return hints{readOnly: jsonrpc.IsTrue(annotations["readOnlyHint"]), closedWorld: annotations["openWorldHint"].Kind() == 'f'}
}

func (d draft) writeSinks(out *strings.Builder) {
	line := func(tool, note string, rules ...string) {
		fmt.Fprintf(out, "  %s: {%s} # %s\n", strconv.Quote(tool), strings.Join(slices.DeleteFunc(rules, func(rule string) bool { return rule == "" }), ", "), note)
	}
	var reads string
	if d.writable {
		reads = "reads_store: " + strconv.Quote(d.tag)
	}
	fmt.Fprintf(out, "  # %s\n", d.server)
	for _, tool := range tools.define(d.pins.Tools) {
		name, nameable := mcpwire.ToolName(d.server, tool.name)
		switch says := hintsOf(tool); {
		case !nameable:
		case says.readOnly && says.closedWorld:
			line(name, "only reads, locally", `tolerates: ["*"]`, reads)
		case says.readOnly:
			line(name, "only reads, but may send its arguments out", reads)
		default:
			line(name, "may write or act", "store: "+strconv.Quote(d.tag))
		}
	}
	if d.pins.offers(resources.capability) {
		line(mcpwire.MethodName(d.server, mcpwire.ReadResource), "sends a URI", reads)
		out.WriteString("  #")
		line(mcpwire.MethodName(d.server, mcpwire.ListResources), "shows resources that are not pinned, and taints the session", `tolerates: top`, reads)
	}
	if d.pins.offers(prompts.capability) {
		line(mcpwire.MethodName(d.server, mcpwire.GetPrompt), "sends a prompt's arguments", reads)
	}
	if d.pins.offers("completions") {
		line(mcpwire.MethodName(d.server, mcpwire.Complete), "sends what is being typed", reads)
	}
}

func (d draft) writeSource(out *strings.Builder) {
	if d.pins.Signs {
		fmt.Fprintf(out, "  # %s signs its results, so it is not listed: the gateway needs --trust and --pin.\n", d.server)
		return
	}
	fmt.Fprintf(out, "  %s: {label: [%s]} # write [] if nobody but you can influence it\n", strconv.Quote(d.server+"/*"), strconv.Quote(d.tag))
}
