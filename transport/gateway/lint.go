package gateway

import (
	"maps"
	"slices"

	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Tools returns the pinned tools, for [policy.Lint].
func (l Lock) Tools() (all []policy.Tool) {
	for _, server := range slices.Sorted(maps.Keys(l.servers)) {
		pinned := l.of(server)
		for _, tool := range tools.define(pinned.Tools) {
			if name, nameable := mcpwire.ToolName(server, tool.name); nameable {
				says := hintsOf(tool)
				all = append(all, policy.Tool{
					Name: name, Schema: slices.Clone(tool.members["inputSchema"]),
					ReadOnly: says.readOnly, ClosedWorld: says.closedWorld, Signs: pinned.Signs,
				})
			}
		}
	}
	return all
}
