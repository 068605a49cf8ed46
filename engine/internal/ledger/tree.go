package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
)

// A node is one path of a store's tree. Each folder above it has a node too.
type node struct {
	Entry
	// Below holds all that was written below the path, so that reading a folder visits no children.
	Below flow.Sources `json:"below"`
	// Clears is how many clears had taken effect when the node was last written. A clear passes
	// over a node that is as new as itself, so carrying one out twice does no harm.
	Clears int64 `json:"clears"`
}

// childKind is the kind of the nodes in one folder, so that listing them costs only what is there.
func childKind(name, folder string) string {
	return kindOf(name) + "/in/" + shortHash(storepath.Fold(folder))
}

func nodeKey(name, at string) store.Key {
	folder := ""
	if at != storepath.Root {
		folder = path.Dir(at)
	}
	return store.Key{Kind: childKind(name, folder), ID: shortHash(storepath.Fold(at))}
}

// decodeNode returns a node with no path if there is none.
func decodeNode(stored store.Record) (*node, error) {
	if stored.Version == 0 {
		return &node{}, nil
	}
	n, err := record.Decode[node](stored.Data)
	if err == nil && (n.Below == nil || !whole([]Entry{n.Entry})) {
		return nil, errors.New("an entry of a store has no sources")
	}
	return n, err
}

func (l *Ledger) loadNode(ctx context.Context, key store.Key) (*node, error) {
	stored, err := l.db.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	n, err := decodeNode(stored)
	return n, l.db.Failure(err)
}

// children returns the keys of the nodes in a folder.
func (l *Ledger) children(ctx context.Context, name string, folder *node) (keys []store.Key, err error) {
	if len(folder.Below) == 0 {
		return nil, nil
	}
	kind := childKind(name, folder.Path)
	ids, err := l.db.List(ctx, kind)
	for _, id := range ids {
		keys = append(keys, store.Key{Kind: kind, ID: id})
	}
	return keys, err
}

// walk visits a node, and then those below it if visit returns true.
func (l *Ledger) walk(ctx context.Context, name string, key store.Key, visit func(*node) bool) error {
	n, err := l.loadNode(ctx, key)
	if err != nil || n.Path == "" || !visit(n) {
		return err
	}
	keys, err := l.children(ctx, name, n)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = l.walk(ctx, name, keys[i], visit)
	}
	return err
}

// raise adds sources to some paths. Folders come first, so that no node is left without a way to it.
func (l *Ledger) raise(
	ctx context.Context, m flow.Moment, name string, paths []string, written flow.Sources, clears int64,
) error {
	var folders []string
	for _, at := range paths {
		folders = append(folders, storepath.Above(at)...)
	}
	var added []node
	for _, folder := range names.Distinct(folders...) {
		added = append(added, node{Entry: Entry{Path: folder}, Below: written, Clears: clears})
	}
	for _, at := range paths {
		added = append(added, node{Entry: Entry{Path: at, At: written}, Clears: clears})
	}
	for _, one := range added {
		if err := l.raiseNode(ctx, m, name, one); err != nil {
			return err
		}
	}
	return nil
}

// raiseNode writes nothing if the node has these sources already, as a busy folder soon does.
func (l *Ledger) raiseNode(ctx context.Context, m flow.Moment, name string, added node) error {
	return l.db.Update(ctx, nodeKey(name, added.Path), func(stored store.Record) (store.Record, error) {
		n, err := decodeNode(stored)
		if err != nil {
			return stored, err
		}
		n.Path, n.Clears = cmp.Or(n.Path, added.Path), max(n.Clears, added.Clears)
		n.At, n.Below = m.Merge(n.At, added.At), m.Merge(n.Below, added.Below)
		next, err := record.New(n, time.Time{})
		if bytes.Equal(next.Data, stored.Data) {
			return stored, err
		}
		return next, err
	})
}
