package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

// ErrUnknownStore reports a name that neither the policy nor the database has.
var ErrUnknownStore = errors.New("no such store")

// shownClears is how many of a store's latest clears are described.
const shownClears = 10

// StoreInfo describes a store, or one path of it. The zero StoreInfo is TOP.
type StoreInfo struct {
	Name string `json:"name"`
	// Version changes with each write, even one that adds no source.
	Version string `json:"version"`
	// Label and Sources are what a tool that reads it would inherit now.
	Label   lattice.Label    `json:"label"`
	Sources []flow.Influence `json:"sources"`
	// Unfinished lists the calls that may still be writing there.
	Unfinished []UnfinishedWrite `json:"unfinished,omitempty"`
	// Entries lists the paths that were written, in order, and Clears the latest
	// clears. Only [Engine.DescribeStore] gives them.
	Entries []StoreEntry `json:"entries,omitempty"`
	Clears  []PastClear  `json:"clears,omitempty"`
}

// A StoreEntry is what was written to one path; "/" is the store as a whole.
type StoreEntry struct {
	Path    string           `json:"path"`
	Label   lattice.Label    `json:"label"`
	Sources []flow.Influence `json:"sources"`
}

// An UnfinishedWrite is a call that went out, and whose tool has not answered.
type UnfinishedWrite struct {
	Tool  string        `json:"tool"`
	Paths []string      `json:"paths"`
	Label lattice.Label `json:"label"`
	Began time.Time     `json:"began"`
	// Expires is when it is taken to have stopped, and its label can be cleared.
	Expires time.Time `json:"expires"`
}

// Stores describes each store that the policy names or a tool has written, by name.
func (e *Engine) Stores(ctx context.Context) ([]StoreInfo, error) {
	all, err := e.storeNames(ctx)
	if err != nil {
		return nil, err
	}
	infos := make([]StoreInfo, len(all))
	for i, name := range all {
		if infos[i], _, err = e.summarizeStore(ctx, name, storepath.Root); err != nil {
			return nil, err
		}
	}
	return infos, nil
}

// DescribeStore describes one absolute path of a store, with what lies above
// and below it. An empty entry is the whole store.
func (e *Engine) DescribeStore(ctx context.Context, name, entry string) (StoreInfo, error) {
	path, err := cleanEntry(cmp.Or(entry, storepath.Root))
	if err != nil {
		return StoreInfo{}, err
	}
	if name, err = e.knownStore(ctx, name); err != nil {
		return StoreInfo{}, err
	}
	info, head, err := e.summarizeStore(ctx, name, path)
	if err == nil {
		info.Entries, err = e.describeEntries(ctx, name, path, head)
	}
	if err == nil {
		info.Clears, err = e.pastClears(ctx, name, head.Clears)
	}
	if err != nil {
		return StoreInfo{}, err
	}
	return info, nil
}

func (e *Engine) storeNames(ctx context.Context) ([]string, error) {
	written, err := e.db.List(ctx, storeKind)
	return names.Distinct(append(written, e.moment().policy.StoreNames()...)...), databaseFailure(err)
}

// knownStore keeps a misspelt name from passing for a clean store.
func (e *Engine) knownStore(ctx context.Context, name string) (string, error) {
	all, err := e.storeNames(ctx)
	if name = names.FoldTag(name); err == nil && !slices.Contains(all, name) {
		err = fmt.Errorf("%w: %s; the stores are %q", ErrUnknownStore, names.Quote(name), all)
	}
	return name, err
}

func (e *Engine) summarizeStore(ctx context.Context, name, path string) (StoreInfo, *storeHead, error) {
	m, place := e.moment(), rule.Place{Store: name, Paths: []string{path}}
	reader := e.newStoreReader(m, "")
	found, err := reader.findNow(ctx, place)
	if err != nil {
		return StoreInfo{}, nil, err
	}
	head := reader.heads[name]
	info := StoreInfo{Name: name, Version: head.version(m.Now)}
	info.Label, info.Sources = m.Describe(m.policy.PathLabels(place, true).With(m.inherit(found, time.Time{})...))
	for _, write := range head.Unfinished {
		if _, overlaps := overlapping(write.Paths, place.Paths); overlaps && m.Now.Before(write.Expires) {
			label, _ := m.Describe(write.Sources)
			info.Unfinished = append(info.Unfinished, UnfinishedWrite{
				Tool: write.Tool, Paths: slices.Clone(write.Paths), Label: label,
				Began: write.Began, Expires: write.Expires,
			})
		}
	}
	return info, head, nil
}

func (e *Engine) describeEntries(ctx context.Context, name, path string, head *storeHead) ([]StoreEntry, error) {
	tree, err := e.loadTree(ctx, name)
	if err != nil {
		return nil, err
	}
	m, byPath := e.moment(), map[string]entryRecord{}
	add := func(at string, written flow.Sources) {
		if known := byPath[storepath.Fold(at)]; len(written) != 0 && overlap(at, path) {
			byPath[storepath.Fold(at)] = entryRecord{Path: cmp.Or(known.Path, at), At: m.Merge(known.At, written)}
		}
	}
	for _, entry := range tree {
		add(entry.Path, entry.At)
	}
	for _, write := range head.Unfinished {
		for _, at := range write.Paths {
			add(at, write.Sources)
		}
	}
	var entries []StoreEntry
	for _, entry := range byPath {
		label, influences := m.Describe(entry.At)
		entries = append(entries, StoreEntry{Path: entry.Path, Label: label, Sources: influences})
	}
	slices.SortFunc(entries, func(a, b StoreEntry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, nil
}

func (e *Engine) pastClears(ctx context.Context, name string, count int64) (clears []PastClear, err error) {
	for number := max(1, count-shownClears+1); number <= count; number++ {
		stored, err := record.Get[clearRecord](ctx, e.db, clearKey(name, number))
		if err != nil {
			return nil, err
		}
		if stored != nil {
			clears = append(clears, stored.Clear)
		}
	}
	return clears, nil
}
