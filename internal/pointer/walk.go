package pointer

import (
	"bytes"
	"iter"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Children yields the members of an object or the elements of a list, each with
// the segment that names it. The value must be valid JSON, and is not copied.
func Children(value jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		eachChild(value, func(segment string, start, end int) bool { return yield(segment, value[start:end:end]) })
	}
}

func eachChild(value jsontext.Value, visit func(segment string, start, end int) (more bool)) {
	kind := value.Kind()
	if kind != '{' && kind != '[' {
		return
	}
	in := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(in)
	in.Reset(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true))
	_, err := in.ReadToken()
	for position := 0; err == nil && in.PeekKind() != '}' && in.PeekKind() != ']'; position++ {
		var segment string
		if kind == '[' {
			segment = strconv.Itoa(position)
		} else if name, err := in.ReadToken(); err == nil {
			segment = name.String()
		}
		var child jsontext.Value
		if child, err = in.ReadValue(); err != nil {
			return
		}
		if end := int(in.InputOffset()); !visit(segment, end-len(child), end) {
			return
		}
	}
}
