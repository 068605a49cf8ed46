package engine

import (
	"bytes"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/pointer"
)

// documentOf returns the text that fields and pointers look into: what a tool
// would be passed for the value. It may not be JSON.
func (e *Engine) documentOf(value *held) jsontext.Value {
	rendered := e.render(value)
	if rendered.Kind() != '"' {
		return rendered
	}
	text, _ := jsontext.AppendUnquote(nil, bytes.TrimSpace(rendered))
	return text
}

// documents holds the values that pointers last looked into, parsed. A value's content never
// changes. Whether it may still be used, and its labels, are read from the store each time.
type documents struct {
	mutex sync.Mutex
	// recent has the last used at its end.
	recent []*document
}

// maxDocuments bounds their number. Their sizes together may be twice [Config.MaxBytes].
const maxDocuments = 256

type document struct {
	// id is that of a value, or of one part of it.
	epoch, id string
	size      int
	// tree returns nil if the value is not JSON.
	tree func() *pointer.Tree
}

// treeOf returns the document of a value that was fetched by this id, or nil if it is not JSON.
func (e *Engine) treeOf(epoch, id string, value *held) *pointer.Tree {
	return e.documents.use(e.config.MaxBytes, &document{
		epoch: epoch, id: id, size: value.size(),
		tree: sync.OnceValue(func() *pointer.Tree {
			if text := e.documentOf(value); text.IsValid() {
				return &pointer.Tree{Value: text}
			}
			return nil
		}),
	}).tree()
}

// use returns the document that is kept under wanted's name, which is wanted if there was none.
func (all *documents) use(maxBytes int, wanted *document) *document {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	same := func(d *document) bool { return d.id == wanted.id && d.epoch == wanted.epoch }
	if i := slices.IndexFunc(all.recent, same); i >= 0 {
		wanted = all.recent[i]
		all.recent = slices.Delete(all.recent, i, i+1)
	}
	first, size := len(all.recent), wanted.size
	for ; first > 0 && len(all.recent)-first < maxDocuments-1; first-- {
		if size += all.recent[first-1].size; size/2 > maxBytes {
			break
		}
	}
	all.recent = append(slices.Delete(all.recent, 0, first), wanted)
	return wanted
}

func (all *documents) forget(epoch string) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.recent = slices.DeleteFunc(all.recent, func(d *document) bool { return d.epoch == epoch })
}
