package httpseal

import (
	"context"
	"slices"
	"sync"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

// AddLabel joins label into that of the response to the request whose context
// this is. It never lowers what was stated before. Call it before the handler
// returns, from any goroutine. If the response is not sealed, it does nothing.
func AddLabel(ctx context.Context, label lattice.Label) {
	if s := statementIn(ctx); s != nil {
		s.add(label)
	}
}

// MarkSanitized marks the response as a sanitizer's output, with its signed
// declaration and the digest of each part that it was given. The response
// still needs a label of its own.
func MarkSanitized(ctx context.Context, declaration []byte, inputs ...envelope.Digest) {
	for s := statementIn(ctx); s != nil; s = s.outer {
		s.mu.Lock()
		s.declaration, s.inputs = slices.Clone(declaration), slices.Clone(inputs)
		s.mu.Unlock()
	}
}

// A statement is what has been said of one response. The zero statement is TOP.
type statement struct {
	// outer is that of a middleware around this one, which does the signing.
	outer *statement

	mu sync.Mutex
	// stated tells a TOP that was said, and stays, from nothing said yet.
	stated      bool
	label       lattice.Label
	declaration []byte
	inputs      []envelope.Digest
}

type statementKey struct{}

func statementIn(ctx context.Context) *statement {
	s, _ := ctx.Value(statementKey{}).(*statement)
	return s
}

func (s *statement) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, statementKey{}, s)
}

func (s *statement) add(label lattice.Label) {
	if s.outer != nil {
		s.outer.add(label)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stated {
		label = label.Join(s.label)
	}
	s.stated, s.label = true, label
}

func (s *statement) read() (label lattice.Label, declaration []byte, inputs []envelope.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.label, s.declaration, s.inputs
}
