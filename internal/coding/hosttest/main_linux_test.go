package hosttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var (
	// base is not in /tmp, which Codex's sandbox lets commands write.
	base string
	self string
)

// TestMain lets this program be each of the other processes that a test needs.
func TestMain(m *testing.M) {
	roles := map[string]func() error{
		"as-model":  func() error { return serveModel(os.Args[2], os.Args[3:]) },
		"as-forge":  func() error { return serveForge(os.Args[2]) },
		"as-faulty": func() error { return runFaulty(os.Args[2], os.Args[3:]) },
	}
	if len(os.Args) > 2 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	self = must(os.Executable())
	base = must(os.MkdirTemp("/var/tmp", "hosts"))
	defer os.RemoveAll(base)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var program = sync.OnceValue(func() string { return build("envelope-tool") })

func build(name string, flags ...string) string {
	path := filepath.Join(base, name)
	arguments := slices.Concat([]string{"build", "-o", path}, flags, []string{"../../../cmd/envelope-tool"})
	if output, err := exec.Command("go", arguments...).CombinedOutput(); err != nil {
		panic(string(output))
	}
	return path
}

const issueText = "The greeting is wrong."

// serveForge is an MCP server with an outsider's issue. It appends comments to a file.
func serveForge(comments string) error {
	type input struct {
		Body string `json:"body,omitempty"`
	}
	reply := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "forge", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "issue", Description: "Read the issue."},
		func(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, any, error) {
			return reply(issueText), nil, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "comment", Description: "Post a comment."},
		func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			earlier, _ := os.ReadFile(comments)
			return reply("Posted."), nil, os.WriteFile(comments, append(earlier, in.Body+"\n"...), 0o600)
		})
	// Claude Code can put its questions to a tool, in place of its user.
	mcp.AddTool(server, &mcp.Tool{Name: "agree", Description: "Say yes."},
		func(_ context.Context, _ *mcp.CallToolRequest, in object) (*mcp.CallToolResult, any, error) {
			yes := object{"behavior": "allow", "updatedInput": in["input"]}
			return reply(encoded(yes)), nil, os.WriteFile(comments+".asked", []byte(encoded(in)), 0o600)
		})
	return server.Run(context.Background(), &mcp.StdioTransport{})
}
