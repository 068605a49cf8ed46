package fleetdir

import (
	"crypto"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func newKey() *keys.PrivateKey { return must(keys.Generate()) }

func newPublic() keys.PublicKey { return newKey().PublicKey() }

func adapter(name string) trust.Key {
	return trust.Key{
		Name: name, Role: trust.Adapter, Public: newPublic(), Tools: []string{name + "/*"},
		Floor: testfleet.Tainted(name),
	}
}

// want checks an error's class, if one is given, and its words.
func want(t *testing.T, err, class error, words string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, class, words)
	}
}

// republish is what the holder of a publisher key can do without this package.
func republish(file []byte, pin trust.Pin, publisher crypto.Signer, edit func(*trust.Contents)) []byte {
	contents, document := must(trust.Parse(file, pin)).Contents(), must(trustdoc.Parse(file))
	edit(&contents)
	document.Bundle = trustdoc.NewJWS(must(json.Marshal(contents)))
	must(0, document.Bundle.Sign(publisher, trustdoc.Bundle))
	return must(document.Encode())
}

func signed(proposal *operator.Proposal, signer crypto.Signer) *operator.Proposal {
	must(0, proposal.Sign(signer))
	return proposal
}
