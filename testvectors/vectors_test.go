package testvectors_test

import (
	"cmp"
	"encoding/hex"
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

func load(t *testing.T, name string, into any) {
	t.Helper()
	data, err := os.ReadFile(name)
	if err = errors.Join(err, json.Unmarshal(data, into, json.RejectUnknownMembers(true))); err != nil {
		t.Fatal(err)
	}
}

func loadSigned[V any](t *testing.T, name string) (*trust.Bundle, []V) {
	t.Helper()
	var file struct {
		Pin     trust.Pin      `json:"pin"`
		Trust   jsontext.Value `json:"trust"`
		Vectors []V            `json:"vectors"`
	}
	load(t, name, &file)
	bundle, err := trust.Parse(file.Trust, file.Pin)
	if err != nil || len(file.Vectors) == 0 {
		t.Fatalf("%d vectors, %v", len(file.Vectors), err)
	}
	return bundle, file.Vectors
}

// wantJSON compares as plain JSON, so that what is expected never passes
// through the decoder under test.
func wantJSON(t *testing.T, got, want any) {
	t.Helper()
	var plain any
	data, err := json.Marshal(got)
	if err = errors.Join(err, json.Unmarshal(data, &plain)); err != nil || !reflect.DeepEqual(plain, want) {
		t.Errorf("got %s, want %v (%v)", data, want, err)
	}
}

func TestLabels(t *testing.T) {
	var file struct {
		Decode []struct {
			Name     string `json:"name"`
			Document string `json:"document"`
			Label    any    `json:"label"`
			Error    bool   `json:"error"`
		} `json:"decode"`
		Join []struct {
			Name    string        `json:"name"`
			A       lattice.Label `json:"a"`
			B       lattice.Label `json:"b"`
			Join    any           `json:"join"`
			FlowsTo bool          `json:"a_flows_to_b"`
		} `json:"join"`
	}
	load(t, "labels.json", &file)
	for _, v := range file.Decode {
		t.Run(v.Name, func(t *testing.T) {
			var result struct {
				Label lattice.Label `json:"label"`
			}
			if err := json.Unmarshal([]byte(v.Document), &result); (err != nil) != v.Error {
				t.Errorf("error %v, want one: %t", err, v.Error)
			}
			wantJSON(t, result.Label, v.Label)
		})
	}
	for _, v := range file.Join {
		t.Run(v.Name, func(t *testing.T) {
			wantJSON(t, v.A.Join(v.B), v.Join)
			wantJSON(t, v.B.Join(v.A), v.Join)
			wantJSON(t, v.A.FlowsTo(v.B), v.FlowsTo)
		})
	}
}

type envelopeVector struct {
	Name     string `json:"name"`
	Now      int64  `json:"now"`
	MaxBytes int    `json:"max_bytes"`
	Call     struct {
		Tool     string                   `json:"tool"`
		Receiver string                   `json:"receiver"`
		Nonce    hexBytes                 `json:"nonce"`
		Unbound  bool                     `json:"unbound"`
		Request  hexBytes                 `json:"request"`
		Inputs   map[string]lattice.Label `json:"inputs"`
	} `json:"call"`
	Envelope   hexBytes `json:"envelope"`
	Diagnostic string   `json:"diagnostic"`
	Expect     any      `json:"expect"`
}

func (v *envelopeVector) run(t *testing.T, bundle *trust.Bundle) verify.Reason {
	verifier, err := verify.New(bundle,
		verify.WithClock(func() time.Time { return time.Unix(v.Now, 0) }),
		verify.WithMaxBytes(cmp.Or(v.MaxBytes, envelope.DefaultMaxBytes)))
	call := verify.Call{
		Tool: v.Call.Tool, Nonce: v.Call.Nonce, Unbound: v.Call.Unbound, Inputs: map[envelope.Digest]lattice.Label{},
	}
	call.Receiver = v.Call.Receiver
	copy(call.Request[:], v.Call.Request)
	for text, label := range v.Call.Inputs {
		var digest envelope.Digest
		_, hexErr := hex.Decode(digest[:], []byte(text))
		call.Inputs[digest], err = label, errors.Join(err, hexErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	result, _ := verifier.Verify(t.Context(), v.Envelope, call)
	got := struct {
		Verified bool            `json:"verified"`
		Label    lattice.Label   `json:"label"`
		Reason   verify.Reason   `json:"reason,omitempty"`
		Parts    []lattice.Label `json:"parts,omitempty"`
	}{Verified: result.Verified(), Label: result.Label(), Reason: result.Reason()}
	for _, part := range result.Parts() {
		if result.Verified() || !part.Label().IsTop() {
			got.Parts = append(got.Parts, part.Label())
		}
	}
	wantJSON(t, got, v.Expect)
	return result.Reason()
}

func TestEnvelopes(t *testing.T) {
	seen := map[verify.Reason]bool{}
	for _, name := range []string{"envelopes.json", "no-label.json", "handoff.json", "delegations.json"} {
		bundle, vectors := loadSigned[envelopeVector](t, name)
		for _, v := range vectors {
			t.Run(v.Name, func(t *testing.T) { seen[v.run(t, bundle)] = true })
		}
	}
	for _, reason := range []verify.Reason{
		"too-large", "absent", "unsupported", "malformed", "stale-trust", "unknown-key",
		"bad-signature", "revoked", "key-retired",
		"not-permitted", "not-yet-valid", "expired", "wrong-call", "content-mismatch", "missing-input", "declared-top",
	} {
		if !seen[reason] {
			t.Errorf("no vector gives %s", reason)
		}
	}
}

func TestBundleDigest(t *testing.T) {
	var file struct {
		Pin   trust.Pin `json:"pin"`
		Files []struct {
			Name  string         `json:"name"`
			Valid bool           `json:"valid"`
			Trust jsontext.Value `json:"trust"`
		} `json:"files"`
	}
	load(t, "bundle-digest.json", &file)
	for _, v := range file.Files {
		if _, err := trust.Parse(v.Trust, file.Pin); (err == nil) != v.Valid {
			t.Errorf("%s: %v", v.Name, err)
		}
	}
}
