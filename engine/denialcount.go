package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/internal/record"
)

// A DenialCause is one thing that denies calls to a sink.
type DenialCause struct {
	Sink   string `json:"sink"`
	Reason Reason `json:"reason"`
	// Tool is where the offending data came from, and Store the last that it
	// crossed. Either may be empty.
	Tool  string `json:"tool,omitempty"`
	Store string `json:"store,omitempty"`
	// Detail is for a person: the offence, or what is wrong with the arguments.
	Detail string `json:"detail"`
}

// A DenialCount counts the denials that had one cause.
type DenialCount struct {
	DenialCause
	Count int `json:"count"`
	// Audited is how many of them audit mode let through.
	Audited int `json:"audited"`
	// Latest is the id of the latest one, and Last its time.
	Latest string    `json:"latest"`
	Last   time.Time `json:"last"`
}

// DenialCounts sums up the past week's denials, most frequent cause first. A
// denial with several causes counts under each, since each must be mended.
func (e *Engine) DenialCounts(ctx context.Context) ([]DenialCount, error) {
	counts := map[DenialCause]DenialCount{}
	err := record.Each(ctx, e.db, denialKind, func(d *Denial) error {
		for cause := range d.causes() {
			count := counts[cause]
			count.DenialCause = cause
			count.Count++
			if d.Audited {
				count.Audited++
			}
			if d.Time.After(count.Last) {
				count.Latest, count.Last = d.ID, d.Time
			}
			counts[cause] = count
		}
		return nil
	})
	return slices.SortedFunc(maps.Values(counts), func(a, b DenialCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Sink, b.Sink), cmp.Compare(a.Reason, b.Reason),
			cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Store, b.Store), cmp.Compare(a.Detail, b.Detail))
	}), err
}

func (d *Denial) causes() map[DenialCause]bool {
	if d.Value != "" {
		return nil // a quarantined result is an incident
	}
	causes := map[DenialCause]bool{}
	for _, o := range d.Offenders {
		cause := DenialCause{Sink: d.Sink, Reason: o.Reason, Tool: o.Tool, Store: o.Stored.Store, Detail: o.Offence()}
		causes[cause] = true
	}
	for _, problem := range d.Problems {
		causes[DenialCause{Sink: d.Sink, Reason: Argument, Detail: problem}] = true
	}
	if d.Reason == UnknownSink || len(causes) == 0 {
		causes[DenialCause{Sink: d.Sink, Reason: d.Reason, Detail: d.summary()}] = true
	}
	return causes
}
