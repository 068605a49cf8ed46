package mcpwire

import (
	"testing"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

const spoiltEntry = `{"name":"x","inputSchema":{"a":1,"a":2}}`

func TestOnlyARepeatInsideAnEntryIsForgiven(t *testing.T) {
	for rest, want := range map[string]string{
		`"result":{"tools":[{"name":"a"},` + spoiltEntry +
			`],"nextCursor":"2"}}`: `{"nextCursor":"2","tools":[{"name":"a"}]}`,
		`"result":{"tools":[` + spoiltEntry + `],"tools":[]}}`:            "",
		`"result":{"tools":[` + spoiltEntry + `],"_meta":{"a":1,"a":2}}}`: "",
		`"result":{"tools":[` + spoiltEntry + `]},"id":2}`:                "",
		`"result":{"tools":[` + spoiltEntry + `]}`:                        "",
		`"result":{"content":[` + spoiltEntry + `]}}`:                     "",
	} {
		m, _, err := ParseFromServer([]byte(`{"jsonrpc":"2.0","id":1,` + rest))
		if string(m.Result) != want || (err == nil) != (want != "") || m.ID == nil && want != "" {
			t.Errorf("%s: got %s, %v", rest, m.Result, err)
		}
	}
}

func FuzzParseFromServer(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a"},` + spoiltEntry + `]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, _, err := ParseFromServer(data); err == nil {
			if _, err := jsonrpc.Parse(m.Line()); err != nil {
				t.Errorf("%s does not parse again: %v", m.Line(), err)
			}
		}
	})
}
