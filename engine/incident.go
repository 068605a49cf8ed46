package engine

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/verify"
)

// An Incident counts the results from one place that were TOP for one reason.
type Incident struct {
	Tool string `json:"tool"`
	Peer string `json:"peer"`
	// Revision is what the seal claimed, if it could be read. It is unverified.
	Revision string        `json:"revision"`
	Reason   verify.Reason `json:"reason"`
	Count    int           `json:"count"`
	// Refetched is how many of them were followed by another attempt.
	Refetched int       `json:"refetched"`
	First     time.Time `json:"first"`
	Last      time.Time `json:"last"`
}

// incidentRows is how many records share one incident's count. When a replica
// loses its labels every result counts, and one record would make them queue.
const incidentRows = 16

func (i *Incident) id() string {
	return envelope.DigestOf(fmt.Appendf(nil, "%q", []string{i.Tool, i.Peer, i.Revision, string(i.Reason)})).String()
}

func (i *Incident) add(other *Incident) {
	i.Count, i.Refetched = i.Count+other.Count, i.Refetched+other.Refetched
	if other.First.Before(i.First) {
		i.First = other.First
	}
	if other.Last.After(i.Last) {
		i.Last = other.Last
	}
}

// Incidents returns the most frequent first. A result is counted for at least
// a week, and an incident is dropped once it has not recurred for a week.
func (e *Engine) Incidents(ctx context.Context) ([]Incident, error) {
	incidents, places := []Incident{}, map[string]int{}
	err := record.Each(ctx, e.db, incidentKind, func(row *Incident) error {
		if place, seen := places[row.id()]; seen {
			incidents[place].add(row)
		} else {
			places[row.id()], incidents = len(incidents), append(incidents, *row)
		}
		return nil
	})
	slices.SortFunc(incidents, func(a, b Incident) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Peer, b.Peer),
			cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Reason, b.Reason))
	})
	return incidents, err
}

// countIncident adds to a random row. If another writer came first it does not
// try that row again, but chooses among twice as many.
func (e *Engine) countIncident(ctx context.Context, event Event) error {
	now := e.config.Now().UTC()
	one := Incident{
		Tool: event.Tool, Peer: event.Peer, Revision: event.Revision, Reason: verify.Reason(event.Reason),
		Count: 1, First: now, Last: now,
	}
	if event.Outcome == OutcomeRefetched {
		one.Refetched = 1
	}
	for rows := incidentRows; ctx.Err() == nil; rows = min(2*rows, 1<<16) {
		key := store.Key{Kind: incidentKind, ID: fmt.Sprint(one.id(), ".", rand.N(rows))}
		if added, err := e.addToRow(ctx, key, one); added || err != nil {
			return databaseFailure(err)
		}
	}
	return databaseFailure(ctx.Err())
}

func (e *Engine) addToRow(ctx context.Context, key store.Key, sum Incident) (added bool, err error) {
	old, err := e.db.Get(ctx, key)
	if err != nil {
		return false, err
	}
	earlier, err := record.DecodeLive[Incident](old, sum.Last)
	if err != nil {
		return false, err
	}
	if earlier != nil {
		sum.add(earlier)
	}
	stored, err := record.New(&sum, sum.Last.Add(historyTTL))
	if err != nil {
		return false, err
	}
	return e.db.Swap(ctx, key, old.Version, stored)
}
