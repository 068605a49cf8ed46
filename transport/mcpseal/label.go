package mcpseal

import (
	"bytes"
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// AddLabel joins label into that of the result of the request whose context
// this is. It never lowers what was stated before. Call it before the handler
// returns, from any goroutine. If the result is not sealed, it does nothing.
func AddLabel(ctx context.Context, label lattice.Label) {
	change(ctx, func(s *statement) {
		if s.label != nil {
			label = label.Join(*s.label)
		}
		s.label = &label
	})
}

// BlockMeta returns the Meta of a content block that has label on top of the
// whole result's. A gateway can then show the other blocks and hold this one.
//
//	&mcp.TextContent{Text: page, Meta: mcpseal.BlockMeta(web)}
//
// The structured content is signed under the labels of all the blocks.
func BlockMeta(label lattice.Label) mcp.Meta { return mcp.Meta{mcpwire.LabelKey: label} }

// MarkSanitized marks the result of the request whose context this is as a
// sanitizer's output, under its signed declaration. The seal then names all that
// the caller passed by reference, in any argument. An error is never marked, since
// it may quote the input. The result still needs a label of its own.
func MarkSanitized(ctx context.Context, declaration []byte) {
	change(ctx, func(s *statement) { s.declaration = bytes.Clone(declaration) })
}

type statementKey struct{}

// A statement collects the labels that are given to one result. The label is nil until the first is
// given, so that a TOP which was really given is never replaced.
type statement struct {
	mutex       sync.Mutex
	label       *lattice.Label
	declaration []byte
}

func change(ctx context.Context, edit func(*statement)) {
	if s, sealed := ctx.Value(statementKey{}).(*statement); sealed {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		edit(s)
	}
}

func (s *statement) read() mcpwire.Statement {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	said := mcpwire.Statement{Declaration: s.declaration}
	if s.label != nil {
		said.Label = *s.label
	}
	return said
}

// passTo copies the statement to the enclosing middleware, whose context is outer.
func (s *statement) passTo(outer context.Context) {
	said := s.read()
	AddLabel(outer, said.Label)
	if said.Declaration != nil {
		MarkSanitized(outer, said.Declaration)
	}
}
