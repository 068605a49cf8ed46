package main

import "github.com/spf13/cobra"

func (a *app) transportCommands() []*cobra.Command {
	return []*cobra.Command{
		parentCommand("mcp", "Label and gate MCP servers, unmodified",
			a.mcpInitCommand(), a.mcpPinCommand(), a.mcpGatewayCommand(), a.mcpSidecarCommand(), a.mcpCallCommand(),
			a.mcpLoginCommand(), a.mcpLogoutCommand()),
		a.serveCommand(), a.hookCommand(), a.statusCommand(),
	}
}
