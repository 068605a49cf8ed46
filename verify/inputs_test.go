package verify

import (
	"errors"
	"testing"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

func TestOmittingItsDeclarationDoesNotShedASanitizersInputs(t *testing.T) {
	fleet := testfleet.New(t)
	sealed := fleet.Seal(fleet.Adapter("escape", lattice.Bottom(), "escape"),
		envelope.Header{Tool: "escape"}, lattice.Bottom(), "output")
	verifier, err := New(fleet, WithClock(fleet.Now))
	fleet.Must(err)
	for input, want := range map[lattice.Label]error{testfleet.Tainted("web"): nil, lattice.Top(): MissingInput} {
		inputs := map[envelope.Digest]lattice.Label{envelope.DigestOf([]byte("input")): input}
		result, err := verifier.Verify(t.Context(), sealed, Call{Tool: "escape", Unbound: true, Inputs: inputs})
		if result.Label() != input || !errors.Is(err, want) {
			t.Errorf("from %v: got %v, %v", input, result.Label(), err)
		}
	}
}
