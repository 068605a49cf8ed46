package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestSanitizerDocs runs all of docs/sanitizers.md, with the two servers that it assumes.
func TestSanitizerDocs(t *testing.T) {
	t.Parallel()
	serve := func(tool, answer string) string {
		server := mcp.NewServer(&mcp.Implementation{Name: tool}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: tool},
			func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer}}}, nil, nil
			})
		options := &mcp.StreamableHTTPOptions{Stateless: true}
		endpoint := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
			return server
		}, options))
		t.Cleanup(endpoint.Close)
		return endpoint.URL
	}
	page, err := os.ReadFile(filepath.Join(repositoryRoot, "docs/sanitizers.md"))
	if err != nil {
		t.Fatal(err)
	}
	config := fmt.Sprintf(`{"mcpServers": {"web": {"url": %q}, "tickets": {"url": %q}}}`,
		serve("fetch", " URGENT\n"), serve("create", "Created"))
	runnable := "```sh\necho '" + config + "' >mcp.json\n```\n" +
		strings.ReplaceAll(string(page), "```sh elsewhere", "```sh")
	if err := checkDocPage(t, runnable, compiledGoText(t)); err != nil {
		t.Error(err)
	}
}
