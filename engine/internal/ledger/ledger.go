// Package ledger keeps the labels of what tools write to stores.
//
// The database changes one record at a time, so a store has three parts:
//
//   - The journal has a record for each write that has not finished (journal.go).
//   - The tree has a record for each path that holds something with a label (tree.go).
//   - The head has what concerns the whole store. Most writes only read it (head.go).
//
// A write is in the journal before its tool runs, and leaves only once it is in the
// tree. A reader looks at the journal first, and so finds it in at least one of them.
//
// A clear takes effect by one change to the head. Whoever next loads the head carries
// it out before doing anything else, so nobody sees half of one (clear.go).
//
// A write keeps its label, finished or not, until a person clears it. No time limit ends that.
package ledger

import (
	"context"
	"sync"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/internal/storepath"
)

// A Ledger is the labels of all the stores in one database. It is safe for concurrent use.
type Ledger struct {
	db record.DB

	mutex  sync.Mutex
	stores map[string]*memory
}

// memory is what this process knows of one store.
type memory struct {
	// serial is the highest that the head has had. A lower one means that the database lost writes.
	serial int64
	// head was decoded from the record of this version.
	head    *head
	version int64
	// writes holds records of the journal by id. It is replaced, never changed.
	writes map[string]*Write
}

// New returns the ledger in a database.
func New(db record.DB) *Ledger { return &Ledger{db: db, stores: map[string]*memory{}} }

// remember runs change on what is known of a store, and returns a copy of that.
func (l *Ledger) remember(name string, change func(*memory)) memory {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.stores[name] == nil {
		l.stores[name] = &memory{}
	}
	change(l.stores[name])
	return *l.stores[name]
}

func (l *Ledger) recall(name string) memory { return l.remember(name, func(*memory) {}) }

// The keys of the records. They, and the records' JSON, are a stored format.
const headKind = "store"

func shortHash(text string) string { return record.Hash(text)[:32] }

// kindOf begins the kind of each record of a store but its head.
func kindOf(name string) string { return headKind + "/" + shortHash(name) }

// Names returns the stores that have been written.
func (l *Ledger) Names(ctx context.Context) ([]string, error) { return l.db.List(ctx, headKind) }

// An Entry is what was written to one path, which may be a folder. The root stands for the whole store.
type Entry struct {
	Path string       `json:"path"`
	At   flow.Sources `json:"at"`
}

// coarsen folds entries into their nearest common folders, until there are at most limit.
func coarsen(m flow.Moment, entries []Entry, limit int) []Entry {
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = entry.Path
	}
	var folded []Entry
	places := map[string]int{}
	for i, path := range storepath.Coarsen(paths, limit) {
		place, known := places[storepath.Fold(path)]
		if !known {
			place, places[storepath.Fold(path)], folded = len(folded), len(folded), append(folded, Entry{Path: path})
		}
		folded[place].At = m.Merge(folded[place].At, entries[i].At)
	}
	return folded
}
