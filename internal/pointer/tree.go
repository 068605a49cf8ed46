package pointer

import (
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// smallTree is the size below which a value is cheaper to parse again than to remember.
const smallTree = 1 << 10

// A Tree is valid JSON that remembers where its children lie, so that many pointers cost one
// parse. That takes at most a few times the JSON's own size. It is safe for concurrent use.
type Tree struct {
	Value jsontext.Value

	index sync.Once
	spans []span
	// named gives the span of each member, if Value is an object.
	named map[string]int
	// large holds the children that are not small, by position, and verdicts those of Passes.
	large, verdicts sync.Map
}

type span struct{ start, size uint32 }

// Child returns the member or the element that a segment names, or nil. A "*" is only a name here.
func (t *Tree) Child(segment string) *Tree {
	t.index.Do(t.findChildren)
	position, found := t.named[segment]
	if t.named == nil {
		position, found = Index(segment)
	}
	if !found || position >= len(t.spans) {
		return nil
	}
	at := t.spans[position]
	child := &Tree{Value: t.Value[at.start:][:at.size:at.size]}
	if at.size < smallTree {
		return child
	}
	kept, _ := t.large.LoadOrStore(position, child)
	return kept.(*Tree)
}

func (t *Tree) findChildren() {
	if t.Value.Kind() == '{' {
		t.named = map[string]int{}
	}
	eachChild(t.Value, func(segment string, start, end int) bool {
		if t.named != nil {
			t.named[segment] = len(t.spans)
		}
		t.spans = append(t.spans, span{uint32(start), uint32(end - start)})
		return true
	})
}

// Find returns the one value at p, or nil.
func (t *Tree) Find(p Pointer) *Tree {
	for i := 0; i < len(p) && t != nil; i++ {
		t = t.Child(p[i])
	}
	return t
}

// Passes returns what test says of the value. It runs each test once, and knows it by its name.
func (t *Tree) Passes(name string, test func(jsontext.Value) bool) bool {
	verdict, known := t.verdicts.Load(name)
	if !known {
		verdict, _ = t.verdicts.LoadOrStore(name, test(t.Value))
	}
	return verdict.(bool)
}
