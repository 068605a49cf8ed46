package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/internal/names"
)

// A DenialCause is one thing that denies calls to a sink.
type DenialCause struct {
	Sink   string `json:"sink"`
	Reason Reason `json:"reason"`
	// Tool is where the offending data came from, and Store the last that it
	// crossed. Either may be empty.
	Tool  string `json:"tool,omitempty"`
	Store string `json:"store,omitempty"`
	// Detail is for a person: the offence, or what is wrong with the arguments. It names
	// who may not read only if that is the same in each denial.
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
		for cause, detail := range d.causes() {
			count, counted := counts[cause]
			if counted && count.Detail != detail {
				detail = cause.Detail
			}
			count.DenialCause = cause
			count.Detail = detail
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

// causes gives each cause without people's names, so that it is the same for all users, and then its detail in full.
func (d *Denial) causes() map[DenialCause]string {
	if d.Value != "" {
		return nil // a quarantined result is an incident
	}
	causes := map[DenialCause]string{}
	for _, o := range d.Offenders {
		detail := o.Offence()
		cause := DenialCause{Sink: d.Sink, Reason: o.Reason, Tool: o.Tool, Store: o.Stored.Store, Detail: detail}
		if len(o.HiddenFrom) != 0 && o.HiddenFrom[0] != names.Wildcard {
			cause.Detail = strings.Replace(detail, fmt.Sprintf("%q", o.HiddenFrom), "all who would see it", 1)
		}
		causes[cause] = detail
	}
	for _, problem := range d.Problems {
		general := problem
		if d.User != "" {
			general = strings.ReplaceAll(problem, strconv.Quote(d.User), strconv.Quote(names.User))
		}
		causes[DenialCause{Sink: d.Sink, Reason: Argument, Detail: general}] = problem
	}
	if d.Reason == UnknownSink || len(causes) == 0 {
		causes[DenialCause{Sink: d.Sink, Reason: d.Reason, Detail: d.summary()}] = d.summary()
	}
	return causes
}
