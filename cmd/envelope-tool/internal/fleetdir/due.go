package fleetdir

import (
	"fmt"
	"time"

	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

// rootNotice is how long before the root expires we begin to warn.
const rootNotice = 30 * 24 * time.Hour

// Due returns what must be done soon to keep the fleet working, as sentences.
func Due(bundle *trust.Bundle, now time.Time) (chores []string) {
	contents, root := bundle.Contents(), bundle.Root()
	if root.Expires.Sub(now) < rootNotice {
		chores = append(chores, "the root "+expiry(root.Expires, now)+"; renew it with trust root propose")
	}
	if contents.Expires.Sub(now) < contents.Expires.Sub(contents.Issued)/2 {
		chores = append(chores, "the bundle "+expiry(contents.Expires, now)+"; run trust renew")
	}
	if file, _ := trustdoc.Parse(bundle.File()); file.Bundle.ByDigest() {
		chores = append(chores, "the bundle is too long for the publisher's service, and is signed by its digest; "+
			"upgrade any verifier from before delegation, which refuses that")
	}
	for _, key := range operator.List(bundle, now) {
		if key.ExpiresSoon {
			chores = append(chores, fmt.Sprintf("the key of %s %s; run keys rotate",
				key.Name, expiry(key.NotAfter, now)))
		}
		if key.State == operator.Retiring && key.Role == trust.Authority {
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
