package verify

import (
	"crypto/sha256"
	"sync"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
)

// maxDelegates bounds the delegations whose signatures a Verifier remembers.
const maxDelegates = 4096

// delegates remembers the delegations whose signatures are good, so that a
// delegated seal costs one signature check and not two. It says nothing of trust:
// whether one still holds is asked anew at each use.
type delegates struct {
	mu   sync.RWMutex
	good map[signedBytes]keys.PublicKey
}

// signedBytes stands for a delegation. Its signed part names the parent by its digest.
type signedBytes struct {
	digest    [sha256.Size]byte
	signature [64]byte
}

// keyOf returns the key that parent delegated to. If it did not, that is the
// zero key, which verifies nothing.
func (ds *delegates) keyOf(d *envelope.Delegation, parent keys.PublicKey) keys.PublicKey {
	signed := signedBytes{sha256.Sum256(d.Signed), [64]byte(d.Signature)}
	ds.mu.RLock()
	key, known := ds.good[signed]
	ds.mu.RUnlock()
	if known {
		return key
	}
	key, err := keys.NewPublicKey(d.To)
	if err != nil || !parent.Verify(d.Signed, d.Signature) {
		return keys.PublicKey{}
	}
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.good == nil || len(ds.good) >= maxDelegates {
		ds.good = map[signedBytes]keys.PublicKey{}
	}
	ds.good[signed] = key
	return key
}
