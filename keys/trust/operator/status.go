package operator

import (
	"fmt"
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

// Due returns what must be done soon to keep the fleet working, as sentences.
func Due(bundle *trust.Bundle, now time.Time) (chores []string) {
	contents, root := bundle.Contents(), bundle.Root()
	if root.Expires.Sub(now) < notice {
		chores = append(chores, "the root "+expiry(root.Expires, now)+"; renew it with trust root propose")
	}
	if contents.Expires.Sub(now) < contents.Expires.Sub(contents.Issued)/2 {
		chores = append(chores, "the bundle "+expiry(contents.Expires, now)+"; run trust renew")
	}
	for _, key := range List(bundle, now) {
		if key.ExpiresSoon {
			chores = append(chores, fmt.Sprintf("the key of %s %s; run keys rotate",
				key.Name, expiry(key.NotAfter, now)))
		}
		if key.State == Retiring && key.Role == trust.Authority {
			chores = append(chores, fmt.Sprintf("declarations by the old key of %s lapse when it %s; "+
				"run sanitizer redeclare", key.Name, expiry(key.NotAfter, now)))
		}
	}
	return chores
}

func expiry(end, now time.Time) string {
	if now.Before(end) {
		return "expires at " + end.UTC().Format(time.RFC3339)
	}
	return "expired at " + end.UTC().Format(time.RFC3339)
}
