package hook

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/labelseal/labelseal/engine/store"
)

// Reading every folder of a large workspace takes far longer than the rest of a
// hook. A folder gets a new ctime when a name in it comes or goes, so we keep
// what we found in each, and read again only those that have changed.

const (
	// worthKeeping is the number of names above which an index saves more time than it takes to write.
	worthKeeping = 1000
	// maxIndexed bounds the folders of an index.
	maxIndexed = 200_000
)

// An index holds listings by their folders' stamps. Losing one costs only time.
type index map[string]listing

// A listing holds the folders in a folder, and the names in it that were looked for.
type listing struct {
	Folders []string `json:"folders,omitempty"`
	Names   []string `json:"names,omitempty"`
}

// A walk looks through a tree of folders. It follows no link.
type walk struct {
	wanted      func(name string) bool
	began       time.Time
	known, next index
	found       []string
	namesRead   int
}

// findNames returns the paths below root whose last names are wanted. The
// purpose must change whenever wanted does.
func (g *Guard) findNames(ctx context.Context, root, purpose string, wanted func(name string) bool) []string {
	w, key := walk{wanted: wanted, began: time.Now()}, store.Key{Kind: indexKind, ID: digest(root, purpose)}
	if known, err := load[index](ctx, g.database, key); err == nil && known != nil {
		w.known = *known
	}
	w.next = make(index, len(w.known))
	w.visit(root)
	if w.namesRead >= worthKeeping && len(w.next) <= maxIndexed {
		_ = change(ctx, g.database, key, sessionTTL, func(*index) *index { return &w.next })
	}
	return w.found
}

func (w *walk) visit(folder string) {
	status, _ := statusOf(folder) // on error, its stamp is in no index
	l, known := w.known[status.stamp]
	if known {
		w.next[status.stamp] = l
	} else {
		l = w.read(folder)
	}
	for _, name := range l.Names {
		w.found = append(w.found, filepath.Join(folder, name))
	}
	for _, name := range l.Folders {
		w.visit(filepath.Join(folder, name))
	}
}

// read lists a folder. It adds the listing to the next index only if any later change is sure to change the stamp.
func (w *walk) read(path string) (l listing) {
	folder, err := os.Open(path)
	if err != nil {
		return l // what we cannot read, the host cannot either
	}
	defer folder.Close()
	// Take the stamp from the open folder, and before reading it. A change during the read then makes the stamp
	// stale.
	status, stamped := statusOfOpen(folder)
	entries, err := folder.ReadDir(-1)
	for _, entry := range entries {
		if entry.IsDir() && !holdsNoSecrets(entry.Name()) {
			l.Folders = append(l.Folders, entry.Name())
		}
		if w.wanted(entry.Name()) {
			l.Names = append(l.Names, entry.Name())
		}
	}
	w.namesRead += len(entries)
	// A folder that has only just changed could change again and keep its stamp.
	settled := stamped && roundedUp(status.changed).Before(w.began)
	unfitForJSON := func(name string) bool { return !utf8.ValidString(name) }
	if err == nil && settled && !slices.ContainsFunc(slices.Concat(l.Folders, l.Names), unfitForJSON) {
		w.next[status.stamp] = l
	}
	return l
}
