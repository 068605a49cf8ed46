package operator

import (
	"time"

	"github.com/labelseal/labelseal/keys/trust"
)

// A State is where an enrolled key is in its life.
type State string

// The states. Only an active or retiring key signs.
const (
	Pending  State = "pending"  // its window is still to begin
	Active   State = "active"   // the newest good key of its name
	Retiring State = "retiring" // replaced, and still within the overlap
	Retired  State = "retired"
	Revoked  State = "revoked"
)

// notice is the longest warning of an expiry.
const notice = 30 * day

// A Listing is an enrolled key as an operator sees it.
type Listing struct {
	trust.Key
	State State `json:"state"`
	// ExpiresSoon marks an active key in the last quarter of its window, and
	// within 30 days of its end.
	ExpiresSoon bool `json:"expires_soon"`
}

// List returns the bundle's keys, in the order of their enrollment.
func List(bundle *trust.Bundle, now time.Time) []Listing {
	enrolled := bundle.Contents().Keys
	list := make([]Listing, len(enrolled))
	replaced := map[string]bool{}
	for i := len(enrolled) - 1; i >= 0; i-- {
		key := enrolled[i]
		list[i].Key = key
		switch {
		case bundle.KeyRevoked(key.Public.ID()):
			list[i].State = Revoked
		case key.Retired(now):
			list[i].State = Retired
		case key.Pending(now):
			list[i].State = Pending
		case replaced[key.Name]:
			list[i].State = Retiring
		default:
			list[i].State, replaced[key.Name] = Active, true
			list[i].ExpiresSoon = key.NotAfter.Sub(now) < min(notice, key.NotAfter.Sub(key.NotBefore)/4)
		}
	}
	return list
}
