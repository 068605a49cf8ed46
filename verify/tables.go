package verify

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/labelseal/labelseal/internal/edtable"
	"github.com/labelseal/labelseal/keys"
)

const (
	// maxTables is a Verifier's memory budget: 10 MiB.
	maxTables = 16
	// usesForTable is how many good seals earn a key its table. Building one
	// costs about what it saves on half as many.
	usesForTable = 64
	// idleSeconds without a good seal, and a table may give way to another.
	// That clears out retired and revoked keys, and keeps a fleet with more
	// busy keys than tables from building them over and over.
	idleSeconds = 60
	// maxCounted bounds the keys that are on their way to a table.
	maxCounted = 4096
)

// tables speeds up the signature checks of a Verifier's busiest keys. A table
// depends on the public key alone and says nothing of trust, so it outlives
// any bundle. A nil *tables leaves every check to the standard library.
type tables struct {
	slots [maxTables]atomic.Pointer[table]

	mu   sync.Mutex // guards uses, and writes to slots
	uses map[keys.ID]int
}

type table struct {
	public   keys.PublicKey
	key      *edtable.Key
	lastUsed atomic.Int64 // in seconds since 1970
}

func newTables() *tables { return &tables{uses: map[keys.ID]int{}} }

// verify is [keys.PublicKey.Verify].
func (t *tables) verify(public keys.PublicKey, message, signature []byte) bool {
	if found := t.find(public); found != nil {
		return found.key.Verify(message, signature)
	}
	return public.Verify(message, signature)
}

func (t *tables) find(public keys.PublicKey) *table {
	if t == nil {
		return nil
	}
	for i := range t.slots {
		if found := t.slots[i].Load(); found == nil || found.public == public {
			return found // slots fill in order, and never empty
		}
	}
	return nil
}

// credit records a seal that the key signed, and had the right to.
func (t *tables) credit(public keys.PublicKey, now time.Time) {
	if found := t.find(public); found != nil {
		// Writing only once a second lets the cores share this memory.
		if found.lastUsed.Load() != now.Unix() {
			found.lastUsed.Store(now.Unix())
		}
		return
	}
	// A use can go uncounted, so that nobody waits while a table is built.
	if t == nil || !t.mu.TryLock() {
		return
	}
	defer t.mu.Unlock()
	if t.earned(public.ID()) && t.find(public) == nil {
		t.build(public, now.Unix())
	}
}

// earned counts a use. It reports, and starts again, when there are enough.
func (t *tables) earned(id keys.ID) bool {
	if len(t.uses) >= maxCounted {
		clear(t.uses)
	}
	t.uses[id]++
	if t.uses[id] < usesForTable {
		return false
	}
	delete(t.uses, id)
	return true
}

// build fills the first slot that is free, or else the one that is idlest.
func (t *tables) build(public keys.PublicKey, now int64) {
	var slot *atomic.Pointer[table]
	longest := int64(idleSeconds - 1)
	for i := range t.slots {
		held := t.slots[i].Load()
		if held == nil {
			slot = &t.slots[i]
			break
		}
		// The clock may have been set back since.
		if idle := now - held.lastUsed.Load(); max(idle, -idle) > longest {
			slot, longest = &t.slots[i], max(idle, -idle)
		}
	}
	if slot == nil {
		return
	}
	if key, err := edtable.New(public.Ed25519()); err == nil {
		built := &table{public: public, key: key}
		built.lastUsed.Store(now)
		slot.Store(built)
	}
}
