package rule

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

// A Store is what a policy says of a place that tools write to and read from,
// such as a folder or a memory. A store that has no labels of its own need not
// be listed.
type Store struct {
	Paths []PathLabel
}

// A PathLabel labels some paths of a store, whatever was written there. A call
// inherits it if the call touches such a path, or one above or below it.
type PathLabel struct {
	// Patterns holds globs that begin with "/" or "**/", [match.Secrets] or [match.Protected].
	Patterns []string
	// Label is TOP if it is left out.
	Label lattice.Label
}

const (
	// FilesStore is this machine's disk, in a policy that labels [match.Secrets] in it.
	// The hooks and the gateway's presets share it.
	FilesStore = "files"
	// FormerFilesStore is where the presets once wrote. It is read together with FilesStore.
	FormerFilesStore = "disk"
)

func (p *Policy) sharesFiles() bool {
	return slices.ContainsFunc(p.Stores[FilesStore].Paths, func(labelled PathLabel) bool {
		return slices.Contains(labelled.Patterns, match.Secrets)
	})
}

// ReadsFormer reports whether name is [FormerFilesStore], and the policy reads that without naming it.
func (p *Policy) ReadsFormer(name string) bool { return name == FormerFilesStore && p.sharesFiles() }

func (s Store) validate() error {
	for _, labelled := range s.Paths {
		if len(labelled.Patterns) == 0 {
			return errors.New("a label has no path")
		}
		for _, pattern := range labelled.Patterns {
			if _, err := storepath.ParseGlob(pattern); err != nil && !match.IsList(pattern) {
				return err
			}
		}
	}
	return new(mentions).store(s).check()
}

func (p *Policy) validateStores() error {
	named := p.StoreNames()
	for name, described := range p.Stores {
		err := errors.Join(names.CheckTag(name), described.validate())
		if err == nil && !slices.Contains(named, name) {
			err = errors.New(
				"no tool names it with store, reads_store or acts_on_store, so its labels would reach nothing",
			)
		}
		if err != nil {
			return &names.EntryError{Kind: "store", Key: name, Err: err}
		}
	}
	return nil
}

// validateStoreKeys refuses a key that could have no effect.
func (p *Policy) validateStoreKeys(pattern string) error {
	sink := p.Sinks[pattern]
	if sink.Writes == nil && len(sink.Entries) == 0 && !sink.NamesOnly && !sink.FilesOnly {
		return nil
	}
	touched, written := touchedStores(&sink, ""), p.writtenStores(&sink, true, "")
	for _, name := range p.sourceStoresOf(pattern) {
		touched, written = append(touched, name), append(written, p.writtenStores(&sink, true, name)...)
	}
	switch {
	case len(touched) == 0:
		return errors.New("writes, entries, names_only and files_only need a store, and the tool names none")
	case sink.Writes != nil && len(written) == 0:
		return errors.New("it has writes, but no store to write; give it store: NAME")
	}
	return nil
}

// sourceStoresOf returns the stores that Sources names for the tools that the
// sink with this pattern covers.
func (p *Policy) sourceStoresOf(pattern string) []string {
	covering, _ := names.Lookup(p.Sources, pattern)
	stores := []string{covering.Store}
	for narrower, stated := range p.Sources {
		if stated.Store == "" || !names.Match(pattern, narrower) {
			continue
		}
		if best, _ := names.BestMatch(p.Sinks, narrower); best == pattern {
			stores = append(stores, stated.Store)
		}
	}
	return names.Distinct(stores...)
}

// StoreNames returns the name of each store that a tool touches.
func (p *Policy) StoreNames() []string {
	var all []string
	for _, sink := range p.Sinks {
		all = append(all, touchedStores(&sink, "")...)
	}
	for _, stated := range p.Sources {
		all = append(all, stated.Store)
	}
	return names.Distinct(all...)
}

func touchedStores(sink *Sink, sourceStore string) []string {
	return names.Distinct(sink.Store, sink.ReadsStore, sink.ActsOnStore, sourceStore)
}

// writtenStores names the stores that a tool writes. A store that Sources names
// for it counts too, unless the policy says who writes that one. A tool that is
// not listed runs only in audit mode, and may be a writer that was forgotten.
func (p *Policy) writtenStores(sink *Sink, listed bool, sourceStore string) []string {
	if sourceStore == "" || sourceStore == sink.ReadsStore || listed && p.hasWriter(sourceStore) {
		return names.Distinct(sink.Store)
	}
	return names.Distinct(sink.Store, sourceStore)
}

// ActsOnStore reports whether a tool runs or sends what a store holds.
func (p *Policy) ActsOnStore(tool string) bool {
	sink, _ := names.Lookup(p.Sinks, tool)
	return sink.ActsOnStore != ""
}

func (p *Policy) hasWriter(name string) bool {
	for _, sink := range p.Sinks {
		if sink.Store == name {
			return true
		}
	}
	return false
}

// storeOfEntries names the one store that a tool's entries lie in. A tool with
// several stores does not say which, so that must be the only one with paths.
// Otherwise there is none, and the call counts for all of each store.
func (p *Policy) storeOfEntries(touched []string) string {
	if len(touched) > 1 {
		touched = slices.DeleteFunc(slices.Clone(touched), func(name string) bool { return !p.hasPaths(name) })
	}
	if len(touched) != 1 {
		return ""
	}
	return touched[0]
}

func (p *Policy) hasPaths(name string) bool {
	for pattern, sink := range p.Sinks {
		if len(sink.Entries) == 0 {
			continue
		}
		stated, _ := names.Lookup(p.Sources, pattern)
		if slices.Equal(touchedStores(&sink, stated.Store), []string{name}) {
			return true
		}
	}
	return len(p.Stores[name].Paths) != 0
}

// Warnings lists the places where a valid policy leaves in doubt which tools
// write a store, or where. Show them to whoever loads the policy.
func (p Policy) Warnings() []string {
	var warnings []string
	for _, pattern := range slices.Sorted(maps.Keys(p.Sinks)) {
		sink, stores := p.Sinks[pattern], p.sourceStoresOf(pattern)
		for _, name := range stores {
			if name != sink.Store && name != sink.ReadsStore && p.hasWriter(name) {
				warnings = append(warnings, fmt.Sprintf(
					"sink %s is taken only to read store %s, as other sinks write it; "+
						"give it store: %[2]s or reads_store: %[2]s",
					pattern, name))
			}
		}
		touched := names.Distinct(append(stores, touchedStores(&sink, "")...)...)
		if len(sink.Entries) != 0 && len(touched) > 1 && p.storeOfEntries(touched) == "" {
			warnings = append(warnings, fmt.Sprintf(
				"the entries of sink %s could lie in any of the stores %q, so a call counts for all of each",
				pattern, touched))
		}
	}
	return warnings
}

func cloneStores(stores map[string]Store) map[string]Store {
	stores = maps.Clone(stores)
	for name, described := range stores {
		described.Paths = slices.Clone(described.Paths)
		for i := range described.Paths {
			described.Paths[i].Patterns = slices.Clone(described.Paths[i].Patterns)
		}
		stores[name] = described
	}
	return stores
}
