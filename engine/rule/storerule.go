package rule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

// maxEntries bounds the paths of one call. Past it, some are replaced by their nearest common folder.
const maxEntries = 4096

// Stores is the part of a rule that says what a call does with stores.
type Stores struct {
	// Reads holds every store that the call touches, as a tool that writes a
	// store or acts on it can read it too.
	Reads  []Place  `json:"reads,omitempty"`
	Writes []string `json:"writes,omitempty"`
	// PathLabels holds what the policy says of the paths that the call touches.
	PathLabels flow.Sources `json:"path_labels,omitempty"`
	NamesOnly  bool         `json:"names_only,omitzero"`
	// Brings is what the tool writes of its own, if the policy states that.
	Brings *flow.Source `json:"brings,omitempty"`
}

// A Place is the paths that a call touches in one store.
type Place struct {
	Store string   `json:"store"`
	Paths []string `json:"paths"`
	// Clears is how many clears the store had had when the call went out.
	Clears int64 `json:"clears,omitzero"`
}

// WholeStore returns the paths of a call that may touch any.
func WholeStore() []string { return []string{storepath.Root} }

func (p *Policy) storesFor(r *Rule, sourceStore string) Stores {
	touched := touchedStores(&r.Sink, sourceStore)
	if len(touched) == 0 {
		return Stores{}
	}
	stores := Stores{Writes: p.writtenStores(&r.Sink, r.Listed, sourceStore), NamesOnly: r.Sink.NamesOnly}
	forUser := func(s *flow.Source) { s.Label, s.Origin.User = ForUser(s.Label, r.call.User), r.call.User }
	for _, name := range touched {
		place := Place{Store: name, Paths: WholeStore()}
		if len(r.Sink.Entries) != 0 && name == p.storeOfEntries(touched) {
			place.Paths = r.entries()
		} else if len(r.Sink.Scope) != 0 && len(touched) == 1 {
			place.Paths = []string{storepath.Root + r.Sink.scopeOf(&r.call)}
		}
		stores.PathLabels = stores.PathLabels.With(p.PathLabels(place, !r.Sink.FilesOnly).Changed(forUser)...)
		if files := slices.DeleteFunc(slices.Clone(place.Paths), sensitive.StandsIn); len(files) != 0 {
			place.Paths = files // many files share a stand-in, so what is written to one must not be kept there
		}
		place.Paths = names.Distinct(storepath.Coarsen(place.Paths, maxEntries)...)
		stores.Reads = append(stores.Reads, place)
		if name == FilesStore && p.sharesFiles() && !slices.Contains(touched, FormerFilesStore) {
			stores.Reads = append(stores.Reads, Place{Store: FormerFilesStore, Paths: FormerSpelling(place.Paths)})
		}
	}
	if r.Sink.Writes != nil {
		pattern, _ := names.BestMatch(p.Sinks, r.call.Tool)
		origin := flow.Origin{Tool: r.call.Tool}
		stores.Brings = new(flow.StatedSource(origin, *r.Sink.Writes, p.ruleName(pattern, writesName)))
		forUser(stores.Brings)
	}
	return stores
}

// FormerSpelling returns paths of [FilesStore] as [FormerFilesStore] has them.
func FormerSpelling(paths []string) (former []string) {
	for _, path := range paths {
		former = append(former, strings.ReplaceAll(path, "%25", "%"))
	}
	return former
}

// ActedOn returns the places whose contents the call runs or sends.
func (r *Rule) ActedOn() []Place {
	acted := []string{r.Sink.ActsOnStore}
	if acted[0] == FilesStore && !slices.Contains(touchedStores(&r.Sink, ""), FormerFilesStore) {
		acted = append(acted, FormerFilesStore)
	}
	other := func(place Place) bool { return !slices.Contains(acted, place.Store) }
	return slices.DeleteFunc(slices.Clone(r.Result.Stores.Reads), other)
}

// entries returns the paths that a call names, or the whole store if any of
// them is in doubt.
func (r *Rule) entries() (paths []string) {
	given := &r.call.Arguments
	if r.Sink.ActsOnStore == "" {
		// The verdict does not depend on the paths, so read them without [Rule.Depends] noticing.
		given = &match.Arguments{ByName: given.ByName, AttachedAs: given.AttachedAs, Paths: given.Paths}
	}
	for _, name := range r.Sink.Entries {
		found := given.PathsIn(name)
		if paths = append(paths, found...); found == nil {
			return WholeStore()
		}
	}
	if slices.Contains(paths, storepath.Root) {
		return WholeStore()
	}
	return names.Distinct(paths...)
}

// PathLabels returns the labels that the policy gives to a place. Unless descends is
// set, a path is not taken for a folder that a "**" reaches into.
func (p *Policy) PathLabels(place Place, descends bool) flow.Sources {
	var all flow.Sources
	for _, labelled := range p.Stores[place.Store].Paths {
		for _, pattern := range labelled.Patterns {
			if glob := p.lists().Reaching(pattern, place.Paths, descends); glob != "" {
				origin := flow.Origin{Stored: flow.StoredAt{Store: place.Store, Pattern: glob}}
				all = all.With(flow.StatedSource(origin, labelled.Label, p.ruleName(place.Store, pathPrefix+pattern)))
			}
		}
	}
	return all
}

// writesNow returns what the policy now says that a tool writes, or BOTTOM.
func (p *Policy) writesNow(tool string) lattice.Label {
	if sink, _ := names.Lookup(p.Sinks, tool); sink.Writes != nil {
		return *sink.Writes
	}
	return lattice.Bottom()
}

// pathLabelNow returns what the policy says of a pattern now. It is BOTTOM if
// the pattern is no longer listed.
func (p *Policy) pathLabelNow(store, pattern string) lattice.Label {
	label := lattice.Bottom()
	for _, labelled := range p.Stores[store].Paths {
		if slices.Contains(labelled.Patterns, pattern) {
			label = label.Join(labelled.Label)
		}
	}
	return label
}

// In returns the place that the call's arguments name in a store which it touches.
func (s *Stores) In(store string) Place {
	return s.Reads[slices.IndexFunc(s.Reads, func(place Place) bool { return place.Store == store })]
}

// And returns the place with more absolute paths. One that is in doubt stands for all.
func (p Place) And(paths []string) Place {
	p.Paths = slices.Clone(p.Paths)
	for _, path := range paths {
		path, _ = storepath.Clean(path, "")
		p.Paths = append(p.Paths, cmp.Or(path, storepath.Root))
	}
	p.Paths = names.Distinct(storepath.Coarsen(p.Paths, maxEntries)...)
	return p
}

// AlsoReads lets the call read more paths of each store that it writes.
func (s *Stores) AlsoReads(paths []string) {
	for _, name := range s.Writes {
		if len(paths) != 0 {
			s.Reads = append(s.Reads, Place{Store: name}.And(paths))
		}
	}
}
