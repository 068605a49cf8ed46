package eino

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cloudwego/eino/schema"
	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/lattice"
)

const (
	plainText = "text/plain; charset=utf-8"
	// partType is that of a schema.ToolOutputPart as JSON, which keeps an image's
	// URL, type and extras together while it is held.
	partType = "application/vnd.labelseal.eino-part+json"
)

// A stream is kept in memory until it ends.
const (
	maxStreamBytes  = envelope.DefaultMaxBytes
	maxStreamChunks = 1 << 20
)

func drain[T any](ctx context.Context, stream *schema.StreamReader[T], size func(T) int) (chunks []T, err error) {
	if stream == nil {
		return nil, nil
	}
	defer stream.Close()
	for total := 0; total <= maxStreamBytes && len(chunks) <= maxStreamChunks; {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return chunks, nil
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		chunks, total = append(chunks, chunk), total+size(chunk)
	}
	return nil, fmt.Errorf("the stream is too long: over %d MiB or %d chunks", maxStreamBytes>>20, maxStreamChunks)
}

func joinTexts(chunks []string) (string, error) { return strings.Join(chunks, ""), nil }

func sizeOf(chunk *schema.ToolResult) int {
	encoded, _ := json.Marshal(chunk) // what cannot be encoded is refused once it is whole
	return len(encoded)
}

func textResponse(_ context.Context, text string) (engine.Response, error) {
	return engine.Response{Body: []byte(text), ContentType: plainText}, nil
}

func isBareText(part schema.ToolOutputPart) bool {
	return part.Type == schema.ToolPartTypeText && len(part.Extra) == 0
}

func partsResponse(ctx context.Context, result *schema.ToolResult) (response engine.Response, err error) {
	// Eino would end the run over a part that it does not know, with the tool's text in the error.
	if _, err := result.ToMessageInputParts(); err != nil {
		return response, err
	}
	switch {
	case result == nil || len(result.Parts) == 0:
		return textResponse(ctx, "")
	case len(result.Parts) == 1 && isBareText(result.Parts[0]):
		return textResponse(ctx, result.Parts[0].Text)
	}
	for _, part := range result.Parts {
		// The engine adds the label that the policy states for the tool, or else TOP.
		encoded := envelope.Part{Label: lattice.Bottom(), ContentType: plainText, Content: []byte(part.Text)}
		if !isBareText(part) {
			encoded.ContentType = partType
			if encoded.Content, err = json.Marshal(part, json.Deterministic(true)); err != nil {
				return engine.Response{}, err
			}
		}
		response.Parts = append(response.Parts, encoded)
	}
	return response, nil
}

func resultOf(reply guard.Reply) *schema.ToolResult {
	asText := func(text string) schema.ToolOutputPart {
		return schema.ToolOutputPart{Type: schema.ToolPartTypeText, Text: text}
	}
	if !slices.ContainsFunc(reply.Parts, func(part engine.Part) bool { return part.ContentType == partType }) {
		return &schema.ToolResult{Parts: []schema.ToolOutputPart{asText(reply.Text)}}
	}
	parts := make([]schema.ToolOutputPart, len(reply.Parts))
	for i, part := range reply.Parts {
		if part.ContentType != partType || json.Unmarshal(part.Content, &parts[i]) != nil {
			parts[i] = asText(string(part.Content))
		}
	}
	if reply.Notice != "" {
		parts = append(parts, asText(reply.Notice))
	}
	return &schema.ToolResult{Parts: parts}
}
