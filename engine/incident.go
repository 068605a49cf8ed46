package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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

// Incidents returns the most frequent first. Each is kept until it has not
// recurred for a week.
func (e *Engine) Incidents(ctx context.Context) ([]Incident, error) {
	incidents, err := list[Incident](ctx, e, incidentKind)
	slices.SortFunc(incidents, func(a, b Incident) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Peer, b.Peer),
			cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Reason, b.Reason))
	})
	return incidents, err
}

func (e *Engine) countIncident(ctx context.Context, event Event) error {
	id := envelope.DigestOf(fmt.Appendf(nil, "%q", []string{event.Tool, event.Peer, event.Revision, event.Reason}))
	now := e.config.Now().UTC()
	return e.update(ctx, store.Key{Kind: incidentKind, ID: id.String()}, func(record store.Record) (store.Record, error) {
		incident, err := decodeLive[Incident](record, now)
		if err != nil {
			return record, err
		}
		if incident == nil {
			incident = &Incident{Tool: event.Tool, Peer: event.Peer, Revision: event.Revision, Reason: verify.Reason(event.Reason), First: now}
		}
		incident.Count++
		incident.Last = now
		if event.Outcome == OutcomeRefetched {
			incident.Refetched++
		}
		return newRecord(incident, now.Add(historyTTL))
	})
}
