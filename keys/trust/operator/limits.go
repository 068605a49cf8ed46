package operator

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/keys/trust"
)

// ErrFull reports a bundle with no room for the change. Revoking a key, and
// renewing, never get it.
var ErrFull = errors.New("the bundle is full")

// maxReason is where a reason is cut short, in characters.
const maxReason = 500

// A budget divides a bundle's bytes. Together with the longest chain of roots
// and a record for every key, it stays within what a verifier reads.
type budget struct{ keys, records int }

var fullBudget = budget{keys: 16 << 20, records: 44 << 20}

func (b budget) fitKeys(enrolled []trust.Key) error {
	encoded, err := json.Marshal(enrolled)
	if err == nil && len(encoded) > b.keys {
		return fmt.Errorf("%w: its keys may take %d bytes", ErrFull, b.keys)
	}
	return err
}

// fitRecords makes room by emptying reasons, oldest first. Verifiers do not
// read them. It reports whether that was enough.
func (b budget) fitRecords(records []trust.Revocation) (bool, error) {
	encoded, err := json.Marshal(records)
	excess := len(encoded) - b.records
	for i := 0; excess > 0 && i < len(records); i++ {
		excess -= len(records[i].Reason)
		records[i].Reason = ""
	}
	return excess <= 0, err
}
