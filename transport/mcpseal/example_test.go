package mcpseal_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/mcpseal"
)

type query struct {
	Folder string `json:"folder"`
}

func Example() {
	key, err := keys.Generate() // or keys.Load("mail.jwk")
	check(err)
	sealer, err := envelope.NewSealer(key)
	check(err)
	server := mcp.NewServer(&mcp.Implementation{Name: "mail", Version: "1"}, nil)
	external := lattice.Must(lattice.New("external"))

	seal, err := mcpseal.Fixed(sealer, "mail", lattice.Bottom())
	check(err)
	server.AddReceivingMiddleware(seal)
	mcp.AddTool(server, &mcp.Tool{Name: "read"},
		func(ctx context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, any, error) {
			if q.Folder != "drafts" {
				mcpseal.AddLabel(ctx, external)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "No mail."}}}, nil, nil
		})

	// The gateway sends a nonce, and gets an envelope. Anyone else gets the plain result.
	ctx := context.Background()
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err = server.Connect(ctx, serverEnd, nil)
	check(err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, nil).Connect(ctx, clientEnd, nil)
	check(err)
	defer session.Close()
	for _, meta := range []mcp.Meta{{"labelseal/nonce": fmt.Sprintf("%x", envelope.NewNonce())}, nil} {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{
			Meta: meta, Name: "read", Arguments: query{Folder: "inbox"},
		})
		check(err)
		fmt.Println("sealed:", result.Meta["labelseal/envelope"] != nil, "blocks:", len(result.Content))
	}
	// Output:
	// sealed: true blocks: 0
	// sealed: false blocks: 1
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleBlockMeta() {
	external, body := lattice.Must(lattice.New("external")), "Buy now!"
	result := &mcp.CallToolResult{Content: []mcp.Content{
		&mcp.TextContent{Text: "1 new message"},
		&mcp.TextContent{Text: body, Meta: mcpseal.BlockMeta(external)},
	}}
	block, err := result.Content[1].MarshalJSON()
	check(err)
	fmt.Println(string(block))
	// Output: {"type":"text","text":"Buy now!","_meta":{"labelseal/label":{"taints":["external"],"readers":"*"}}}
}

type page struct {
	Text string `json:"text"`
}

func ExampleMarkSanitized() {
	key, err := keys.Load("checks.jwk")
	check(err)
	sealer, err := envelope.NewSealer(key)
	check(err)
	declaration, err := os.ReadFile("length.decl") // from: envelope-tool sanitizer declare
	check(err)
	seal, err := mcpseal.Fixed(sealer, "text", lattice.Bottom())
	check(err)

	server := mcp.NewServer(&mcp.Implementation{Name: "text", Version: "1"}, nil)
	server.AddReceivingMiddleware(seal)
	mcp.AddTool(server, &mcp.Tool{Name: "length"},
		func(ctx context.Context, _ *mcp.CallToolRequest, in page) (*mcp.CallToolResult, any, error) {
			mcpseal.MarkSanitized(ctx, declaration)
			length := strconv.Itoa(len(in.Text))
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: length}}}, nil, nil
		})
	check(server.Run(context.Background(), &mcp.StdioTransport{}))
}
