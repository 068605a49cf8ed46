package jsonrpc

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

var parseCases = map[string]error{
	`{"jsonrpc":"2.0","id":0,"method":"m","params":{"a":[1]}}`:          nil,
	`{"jsonrpc":"2.0","method":"m","params":null,"Method":"other"}`:     nil,
	"{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"result\":{\r\n\"a\":\"\\n\"}}": nil,
	`{"jsonrpc":"2.0","id":null,"error":{"code":1}}`:                    nil,
	`{"jsonrpc":"2.0","id":1,"result":{"cut":"\ud83d"},"error":null}`:   nil,
	`{"jsonrpc":"2.0","id":1,"method":"m","params":{"a":"\ud83d"}}`:     ErrSyntax,
	`{"jsonrpc":"2.0","id":1,"method":"m","method":"n"}`:                ErrSyntax,
	`{"jsonrpc":"2.0","id":1,"method":"m","params":{"a":1,"\u0061":2}}`: ErrSyntax,
	`{"jsonrpc":"2.0","id":1,"method":"m"} {}`:                          ErrSyntax,
	`[]`:                                    ErrSyntax,
	`null`:                                  ErrInvalid,
	`{"jsonrpc":"1.0","id":1,"method":"m"}`: ErrInvalid,
	`{"jsonrpc":"2.0","id":1,"Method":"m"}`: ErrInvalid,
	`{"jsonrpc":"2.0","id":null,"method":"m"}`:                ErrInvalid,
	`{"jsonrpc":"2.0","id":{},"method":"m"}`:                  ErrInvalid,
	`{"jsonrpc":"2.0","id":1,"method":"m","params":[]}`:       ErrInvalid,
	`{"jsonrpc":"2.0","id":1,"method":"m","result":{}}`:       ErrInvalid,
	`{"jsonrpc":"2.0","id":1,"result":{},"error":{"code":1}}`: ErrInvalid,
	`{"jsonrpc":"2.0","id":1,"error":{"code":"1"}}`:           ErrInvalid,
}

func TestParse(t *testing.T) {
	for text, want := range parseCases {
		if _, err := Parse([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
	tooMany := `{"jsonrpc":"2.0","id":7,"result":{"a":[` + strings.Repeat("0,", maxTokens) + `0]}}`
	if _, err := Parse([]byte(tooMany)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("too many tokens: got %v", err)
	}
	deep := `{"jsonrpc":"2.0","id":7,"result":{"a":` + strings.Repeat("[", 1<<20)
	if m, err := Parse([]byte(deep)); !errors.Is(err, ErrSyntax) || string(m.ID) != "7" {
		t.Errorf("deep nesting: got id %s, %v", m.ID, err)
	}
}

// endless counts what is read of a line that never ends.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	clear(p)
	return len(p), nil
}

func TestLongLineIsRefusedAtTheLimit(t *testing.T) {
	var line endless
	if _, err := NewReader(&line).Message(); !errors.Is(err, ErrTooLarge) || line.read > MaxBytes+128<<10 {
		t.Errorf("got %v after %d bytes", err, line.read)
	}
}

func TestReaderCarriesOn(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","method":"ping"}`
	atLimit := ping + strings.Repeat(" ", MaxBytes-len(ping))
	stream := "\uFEFF" + ping + "\r\n \n" + atLimit + "\r\n" + atLimit +
		strings.Repeat(" ", 1<<20) + ping + "\nnoise\n" + ping
	reader := NewReader(iotest.DataErrReader(strings.NewReader(stream)))
	for i, want := range []error{nil, nil, ErrTooLarge, ErrSyntax, nil, io.EOF} {
		if _, err := reader.Message(); !errors.Is(err, want) {
			t.Fatalf("message %d: got %v, want %v", i, err, want)
		}
	}
}

// What is accepted goes out as one line, in which a lenient parser finds the same
// message. What is refused keeps no payload.
func FuzzParse(f *testing.F) {
	for text := range parseCases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			if m.Params != nil || m.Result != nil || m.Error != nil || !stdjson.Valid(Refusal(m.ID, err).Line()) {
				t.Fatalf("refused, yet kept %+v", m)
			}
			return
		}
		line := m.Line()
		if bytes.IndexAny(line, "\r\n") != len(line)-1 {
			t.Fatalf("%q is not one line", line)
		}
		again, err := Parse(line)
		if err != nil || !bytes.Equal(again.Line(), line) {
			t.Fatalf("%s came back as %s, %v", line, again.Line(), err)
		}
		var lenient struct {
			Method                string
			Params, Result, Error stdjson.RawMessage
		}
		if err := stdjson.Unmarshal(line, &lenient); err != nil || lenient.Method != m.Method ||
			!sameJSON(lenient.Params, m.Params) || !sameJSON(lenient.Result, m.Result) ||
			!sameJSON(lenient.Error, m.Error) {
			t.Fatalf("encoding/json reads %s as %+v, %v", line, lenient, err)
		}
		if m.Params != nil && !sameJSON(Members(m.Params).Encode(), m.Params) {
			t.Fatalf("%s became %s", m.Params, Members(m.Params).Encode())
		}
	})
}

func sameJSON(a, b []byte) bool {
	decode := func(data []byte) (value any) {
		decoder := stdjson.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // nothing decodes as nil
		return value
	}
	return reflect.DeepEqual(decode(a), decode(b))
}
