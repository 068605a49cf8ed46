package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/ledger"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

// Errors of describing and clearing a store, for [errors.Is].
var (
	// ErrUnknownStore reports a name that neither the policy nor the database has.
	ErrUnknownStore = errors.New("no such store")
	// ErrStoreChanged reports a write since the version that a person looked at.
	ErrStoreChanged = ledger.ErrChanged
)

const (
	// shownClears is how many of a store's latest clears are described.
	shownClears    = 10
	maxReasonBytes = 1024
)

// StoreInfo describes a store, or one path of it. The zero StoreInfo is TOP.
type StoreInfo struct {
	Name string `json:"name"`
	// Version changes with each write there, even one that adds no source.
	Version string `json:"version"`
	// Label and Sources are what a tool that reads it would inherit now.
	Label   lattice.Label    `json:"label"`
	Sources []flow.Influence `json:"sources"`
	// Unfinished lists the calls that may still be writing there.
	Unfinished []UnfinishedWrite `json:"unfinished,omitempty"`
	// Entries lists the paths that have a label, in order, and Clears the latest clears.
	Entries []StoreEntry     `json:"entries,omitempty"`
	Clears  []flow.PastClear `json:"clears,omitempty"`
}

// A StoreEntry is what was written to one path; "/" is the store as a whole.
type StoreEntry struct {
	Path    string           `json:"path"`
	Label   lattice.Label    `json:"label"`
	Sources []flow.Influence `json:"sources"`
	// Since is when the first program began that wrote there. It is zero if a write named the path.
	Since flow.Stamp `json:"-"`
}

// An UnfinishedWrite is a call that went out, and whose tool has not answered.
type UnfinishedWrite struct {
	Tool  string   `json:"tool"`
	Paths []string `json:"paths"`
	// Label includes what it may have copied so far.
	Label lattice.Label `json:"label"`
	Began time.Time     `json:"began"`
}

// Stores describes each store that the policy names or a tool has written, by name.
func (e *Engine) Stores(ctx context.Context) ([]StoreInfo, error) {
	all, err := e.storeNames(ctx)
	infos := make([]StoreInfo, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		infos[i], err = e.DescribeStore(ctx, all[i], "")
		infos[i].Entries, infos[i].Clears = nil, nil
	}
	if err != nil {
		return nil, err
	}
	return infos, nil
}

// DescribeStore describes one absolute path of a store, with what lies above
// and below it. An empty entry is the whole store. Its cost grows with what has
// a label there, and not with what was written.
func (e *Engine) DescribeStore(ctx context.Context, name, entry string) (StoreInfo, error) {
	path, err := cleanEntry(cmp.Or(entry, storepath.Root))
	if err != nil {
		return StoreInfo{}, err
	}
	if name, err = e.knownStore(ctx, name); err != nil {
		return StoreInfo{}, err
	}
	m, place := e.moment(), rule.Place{Store: name, Paths: []string{path}}
	version, err := e.ledger.Watch(ctx, m.Moment, place)
	if err != nil {
		return StoreInfo{}, err
	}
	listing, err := e.ledger.List(ctx, m.Moment, name, path)
	if err == nil {
		err = e.catchUp(ctx, &m)
	}
	if err != nil {
		return StoreInfo{}, err
	}
	info := StoreInfo{Name: name, Version: strconv.FormatInt(version.Number, 10)}
	info.Label, info.Sources = m.Describe(m.policy.PathLabels(place, true).With(listing.Inherited...))
	for _, written := range listing.Entries {
		label, influences := m.Describe(written.At)
		entry := StoreEntry{Path: written.Path, Label: label, Sources: influences, Since: written.At.Since()}
		info.Entries = append(info.Entries, entry)
	}
	for _, w := range listing.Unfinished {
		call := UnfinishedWrite{Tool: w.Tool, Paths: slices.Clone(w.Paths), Label: m.Join(w.Sources), Began: w.Began}
		info.Unfinished = append(info.Unfinished, call)
	}
	if info.Clears, err = e.ledger.Clears(ctx, name, listing.Clears-shownClears+1, listing.Clears); err != nil {
		return StoreInfo{}, err
	}
	return info, nil
}

// ClearStore removes labels from a store, on a person's word, wholly or not at all. It reaches
// no session that has already read, and keeps the labels that the policy gives to paths, and
// those of calls that have not finished. [Engine.DescribeStore] shows what is left.
func (e *Engine) ClearStore(ctx context.Context, name string, clearance flow.Clearance) error {
	clearance, err := checkClearance(clearance)
	if err != nil {
		return err
	}
	if name, err = e.knownStore(ctx, name); err != nil {
		return err
	}
	number, err := e.ledger.Clear(ctx, e.moment().Moment, name, clearance)
	if number == 0 {
		return err
	}
	e.emit(ctx, Event{Kind: ClearEvent, ID: strconv.FormatInt(number, 10), Store: name, Note: clearance.Reason})
	if err != nil {
		return fmt.Errorf("the clear has taken effect, and the store's next user will complete it: %w", err)
	}
	return nil
}

func checkClearance(c flow.Clearance) (_ flow.Clearance, err error) {
	if strings.TrimSpace(c.Reason) == "" || len(c.Reason) > maxReasonBytes {
		return c, fmt.Errorf("a clear needs a reason, of at most %d bytes", maxReasonBytes)
	}
	c.Entries, c.Taints = slices.Clone(c.Entries), slices.Clone(c.Taints)
	for i := range c.Entries {
		if c.Entries[i], err = cleanEntry(c.Entries[i]); err != nil {
			return c, err
		}
	}
	if len(c.Entries) == 0 {
		c.Entries = rule.WholeStore()
	}
	for i := range c.Taints {
		c.Taints[i] = names.FoldTag(c.Taints[i])
	}
	return c, names.CheckAll(c.Taints, names.CheckTag)
}

func cleanEntry(path string) (string, error) {
	cleaned, ok := storepath.Clean(path, "")
	if !ok {
		return "", fmt.Errorf(`the entry %s must be an absolute path, without ~, .., \ or a glob`, names.Quote(path))
	}
	return cleaned, nil
}

func (e *Engine) storeNames(ctx context.Context) ([]string, error) {
	written, err := e.ledger.Names(ctx)
	return names.Distinct(append(written, e.moment().policy.StoreNames()...)...), err
}

// knownStore keeps a misspelt name from passing for a clean store.
func (e *Engine) knownStore(ctx context.Context, name string) (string, error) {
	all, err := e.storeNames(ctx)
	if name = names.FoldTag(name); err == nil && !slices.Contains(all, name) && !e.policy.Load().ReadsFormer(name) {
		err = fmt.Errorf("%w: %s; the stores are %q", ErrUnknownStore, names.Quote(name), all)
	}
	return name, err
}
