package transport

import (
	"context"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// proxyVariable makes the test binary a pass-through proxy for the command in its arguments.
const proxyVariable = "LABELSEAL_TEST_PROXY"

// runProxy is what the gateway's speed is held to: the least that a proxy on
// the official Go SDK can do. It checks nothing, not even a schema.
func runProxy(ctx context.Context) error {
	self, command := &mcp.Implementation{Name: "proxy", Version: "1"}, exec.Command(os.Args[1], os.Args[2:]...)
	command.Env = append(os.Environ(), proxyVariable+"=")
	upstream, err := mcp.NewClient(self, nil).Connect(ctx, &mcp.CommandTransport{Command: command}, nil)
	if err != nil {
		return err
	}
	defer upstream.Close()
	server := mcp.NewServer(self, nil)
	server.AddTool(&mcp.Tool{Name: "page", InputSchema: object{"type": "object"}},
		func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return upstream.CallTool(ctx, &mcp.CallToolParams{
				Name: request.Params.Name, Arguments: request.Params.Arguments,
			})
		})
	return server.Run(ctx, &mcp.StdioTransport{})
}
