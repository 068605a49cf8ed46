package trust_test

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

func TestNpmJoseVerifiesOurSignatures(t *testing.T) {
	if _, err := os.Stat("testdata/jose/node_modules/jose"); err != nil {
		t.Skip("run npm ci in testdata/jose")
	}
	jose := func(file []byte) (string, error) {
		node := exec.CommandContext(t.Context(), "node", "testdata/jose/verify.mjs")
		node.Stdin = bytes.NewReader(file)
		output, err := node.CombinedOutput()
		return string(output), err
	}
	fleet := must(operator.New(operator.Setup{RootSigners: []crypto.Signer{alice, bob}, Publisher: publisher}))
	proposal := must(fleet.ProposeRoot(operator.RootChange{
		Add: []keys.PublicKey{must(keys.NewPublicKey(carol.Public()))}, Remove: []keys.ID{bob.id()},
	}))
	signing := errors.Join(proposal.Sign(alice), proposal.Sign(bob), proposal.Sign(carol))
	if err := errors.Join(signing, fleet.ApplyRoot(proposal, publisher)); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintln(alice.id(), bob.id()) +
		fmt.Sprintln(alice.id(), bob.id(), carol.id()) + fmt.Sprintln(publisher.id())
	if got, err := jose(fleet.File()); err != nil || got != want {
		t.Errorf("jose says %v:\n%s\nwant:\n%s", err, got, want)
	}

	altered := must(trustdoc.Parse(fleet.File()))
	altered.Bundle.Payload = b64([]byte("{}"))
	if got, err := jose(must(altered.Encode())); err == nil ||
		!strings.Contains(got, "JWSSignatureVerificationFailed") {
		t.Errorf("of an altered bundle, jose says %v:\n%s", err, got)
	}
}
