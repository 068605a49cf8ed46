// Package impact finds what a key, a revision or a claim has touched.
//
// The rule: what cannot be told apart from the target counts as the target.
package impact

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// A Target is what is to be revoked, or has been.
type Target struct {
	bundle *trust.Bundle
	keys   map[keys.ID]bool
	claims map[trust.ClaimID]bool
	// revisions holds those of each adapter, and "" for a seal that names none.
	revisions map[string][]string
	// Unenrolled holds the ids that the bundle does not know. Each may be a delegate's, which nothing records.
	Unenrolled []string
}

// NewTarget takes the values of revoke's flags. A name that is not enrolled is an
// error, so that a slip does not pass for a key that touched nothing.
func NewTarget(bundle *trust.Bundle, namesOrIDs, revisions, claims []string) (*Target, error) {
	t := &Target{bundle, map[keys.ID]bool{}, map[trust.ClaimID]bool{}, map[string][]string{}, nil}
	enrolled := bundle.Contents().Keys
	for _, wanted := range namesOrIDs {
		found := false
		for _, key := range enrolled {
			if key.Name == wanted || key.Public.String() == wanted {
				t.keys[key.Public.ID()], found = true, true
			}
		}
		// An id may be that of a thief's key, which a new root has dropped.
		if id, err := keys.ParseID(wanted); err == nil {
			if t.keys[id] = true; !found {
				t.Unenrolled = append(t.Unenrolled, wanted)
			}
		} else if !found {
			return nil, fmt.Errorf("no key is enrolled as %s", names.Quote(wanted))
		}
	}
	for _, release := range revisions {
		adapter, revision, _ := strings.Cut(release, "@")
		if revision == "" || !slices.ContainsFunc(enrolled, func(key trust.Key) bool { return key.Name == adapter }) {
			return nil, fmt.Errorf("%s is not NAME@REV for an enrolled name", names.Quote(release))
		}
		t.revisions[adapter] = append(t.revisions[adapter], revision, "")
	}
	for _, text := range claims {
		id, err := trust.ParseClaimID(text)
		if err != nil {
			return nil, err
		}
		t.claims[id] = true
	}
	return t, nil
}

func (t *Target) is(s flow.Signer) bool {
	key, _ := t.bundle.Key(s.KeyID)
	return t.keys[s.KeyID] || t.claims[s.Claim] || slices.Contains(t.revisions[key.Name], s.Revision)
}

func (t *Target) isIn(sources []flow.Influence) bool {
	return slices.ContainsFunc(sources, func(s flow.Influence) bool { return slices.ContainsFunc(s.Signers, t.is) })
}

// A Report is what a target has touched.
type Report struct {
	// Sessions are live, and have read the target's data.
	Sessions []string `json:"sessions"`
	Stores   []Store  `json:"stores"`
	// Results and Calls come from audit files. Unread counts what those have lost or garbled.
	Results []Line `json:"results"`
	Calls   []Line `json:"calls"`
	Unread  int    `json:"unread_records"`
	// Untraced counts the other calls that went out, and whose records do not say what they carried.
	Untraced int `json:"untraced_calls"`
	// Empty is set if the database that was searched has no session and no store at all.
	Empty bool `json:"-"`
}

// A Store holds the target's data at these paths. With none, a call is still writing it.
type Store struct {
	Name  string   `json:"name"`
	Paths []string `json:"paths"`
}

// Search adds the sessions and the stores of a database.
func (r *Report) Search(ctx context.Context, t *Target, eng *engine.Engine) error {
	sessions, err := eng.Sessions(ctx)
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if t.isIn(session.Context) {
			r.Sessions = append(r.Sessions, session.Name)
		}
	}
	stores, err := eng.Stores(ctx)
	if err != nil {
		return err
	}
	r.Empty = len(sessions)+len(stores) == 0
	for _, store := range stores {
		if !t.isIn(store.Sources) {
			continue
		}
		if store, err = eng.DescribeStore(ctx, store.Name, ""); err != nil {
			return err
		}
		found := Store{Name: store.Name}
		for _, entry := range store.Entries {
			if t.isIn(entry.Sources) {
				found.Paths = append(found.Paths, entry.Path)
			}
		}
		r.Stores = append(r.Stores, found)
	}
	return nil
}
