package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/internal/record"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/outage"
	"github.com/labelseal/labelseal/lattice"
)

// A Reason says why a call was denied. It is an error, for [errors.Is].
type Reason = flow.Reason

// The reasons, which [flow.Reason] explains. A denial gets the first that applies.
const (
	StoreFailed  = flow.StoreFailed
	Canceled     = flow.Canceled
	LookupFailed = flow.LookupFailed
	UnknownSink  = flow.UnknownSink
	Forbidden    = flow.Forbidden
	Top          = flow.Top
	ClaimRevoked = flow.ClaimRevoked
	Tainted      = flow.Tainted
	Reader       = flow.Reader
	Argument     = flow.Argument
)

// Errors, for [errors.Is].
var (
	// ErrDenied is wrapped by every [Denial].
	ErrDenied = errors.New("denied")
	// ErrUnknownDenial reports an id that names no denial, or none that waits.
	ErrUnknownDenial = errors.New("no such denial")
)

// A Denial is the error for a call that may not go out. It wraps [ErrDenied]
// and its Reason. Its text is safe to show to a model, and its fields are not.
type Denial struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	User    string    `json:"user,omitempty"`
	Sink    string    `json:"sink"`
	Reason  Reason    `json:"reason"`
	// Label is that of the context and of all that the call passes on.
	Label     lattice.Label   `json:"label"`
	Offenders []flow.Offender `json:"offenders"`
	// Omitted counts the offenders that were too many to store.
	Omitted int `json:"omitted,omitzero"`
	// Problems says what is wrong with the arguments.
	Problems []string `json:"problems,omitempty"`
	// Plan says why a plan that waits for this sink does not cover the call.
	Plan string `json:"plan,omitempty"`
	// Audited says that audit mode let the call through.
	Audited bool `json:"audited,omitzero"`
	// Review says that a person may approve it.
	Review bool `json:"review,omitzero"`
	// Asks says that its user may let it through, with no key.
	Asks bool `json:"asks,omitzero"`
	// Rejected says that a person has refused this very call.
	Rejected bool `json:"rejected,omitzero"`
	// Value is set if what waits is no call, but this quarantined result of Sink.
	Value string `json:"value,omitempty"`

	question *Question
	// decision is set while an approver may answer, so that the call can be checked again.
	decision *decision
	cause    error
	// pattern is the policy's own name for the tool of the first offender.
	pattern string
	// problemIDs maps each of Problems to its id, if the two differ.
	problemIDs map[string]string
}

// forModel names a source in our own words and the policy's. It leaves out a
// store's entry, which a model may have chosen.
func (d *Denial) forModel(o flow.Offender) string {
	tool, store := o.Tool, o.Stored.Store
	if len(o.Path) != 0 {
		// Another session's model may have chosen the name, under a pattern such as "web/*".
		tool = d.pattern
	}
	switch {
	case o.ActedOn:
		return "data in store " + store + ", which this tool acts on,"
	case store != "" && o.ByReference:
		return "a referenced value that was read from store " + store
	case store != "":
		return "data that the session read from store " + store
	case tool != "" && o.ByReference:
		return "a referenced result of " + tool
	case tool != "":
		return "a result of " + tool + " in the session's context"
	case o.ByReference:
		return "a referenced value"
	default:
		return "the session's context"
	}
}

func (d *Denial) Error() string {
	sink := d.Sink
	if names.CheckTool(sink) != nil {
		sink = names.Quote(sink)
	}
	text := fmt.Sprintf("%s denied (%s): %s", sink, d.Reason, d.summary())
	if d.Plan != "" {
		text += "; " + d.Plan
	}
	if d.Review {
		return text + "; a person can approve decision " + d.ID + ", and the same call can then be made once"
	}
	if d.Rejected {
		text += "; a person has refused it"
	}
	if d.ID == "" {
		return text
	}
	return text + "; decision " + d.ID
}

func (d *Denial) summary() string {
	if errors.Is(d.cause, UnknownSession) {
		return "this user has no such session (" + string(UnknownSession) + ")"
	}
	switch d.Reason {
	case StoreFailed:
		cause, _ := outage.Explain(d.cause)
		return cause
	case Canceled:
		return "the request was given up before it had been checked"
	case UnknownSink:
		return "the policy does not list this tool"
	case LookupFailed:
		return "the directory cannot say who would see this call, or who may"
	case Forbidden:
		return "the policy has deny: true for this tool, or for these arguments"
	case Argument:
		return strings.Join(d.Problems, "; ")
	default:
		return d.firstOffence()
	}
}

// firstOffender returns the first that has the denial's own reason.
func (d *Denial) firstOffender() (flow.Offender, bool) {
	first := slices.IndexFunc(d.Offenders, func(o flow.Offender) bool { return o.Reason == d.Reason })
	if first < 0 {
		return flow.Offender{}, false
	}
	return d.Offenders[first], true
}

func (d *Denial) firstOffence() string {
	o, found := d.firstOffender()
	if !found {
		return "the data does not fit the sink"
	}
	what := d.forModel(o)
	switch d.Reason {
	case Top:
		return fmt.Sprintf("%s is TOP (%s)", what, o.Why)
	case ClaimRevoked:
		return what + " was sanitized under a declaration that is now revoked"
	case Tainted:
		return what + " has a taint that this sink does not tolerate"
	default:
		return what + " may not be read by all who would see it"
	}
}

// Unwrap returns [ErrDenied], the reason, and the database's error if it failed.
func (d *Denial) Unwrap() []error {
	if d.cause != nil {
		return []error{ErrDenied, d.Reason, d.cause}
	}
	return []error{ErrDenied, d.Reason}
}

// setProblems gives a denial the texts to show, and the ids to sign.
func (d *Denial) setProblems(problems []match.Problem) {
	for _, p := range problems {
		d.Problems = append(d.Problems, p.Text)
		if p.ID == p.Text {
			continue
		}
		if d.problemIDs == nil {
			d.problemIDs = map[string]string{}
		}
		d.problemIDs[p.Text] = p.ID
	}
}

func denialKey(id string) store.Key { return store.Key{Kind: denialKind, ID: id} }

// keptOffenders bounds a stored denial, as a context can have thousands of sources.
const keptOffenders = 64

func (e *Engine) keep(ctx context.Context, denial *Denial) error {
	kept := *denial
	if kept.Omitted = max(0, len(kept.Offenders)-keptOffenders); kept.Omitted != 0 {
		var causes, others []flow.Offender
		for _, o := range kept.Offenders {
			if o.Reason == kept.Reason {
				causes = append(causes, o)
			} else {
				others = append(others, o)
			}
		}
		kept.Offenders = append(causes, others...)[:keptOffenders]
	}
	stored, err := record.New(&kept, denial.Time.Add(historyTTL))
	if err != nil {
		return err
	}
	return e.db.Insert(ctx, denialKey(denial.ID), stored)
}

// Denial returns a denial of the past week. Under [WithCaller], only the caller's own exist.
func (e *Engine) Denial(ctx context.Context, id string) (*Denial, error) {
	denial, err := record.Get[Denial](ctx, e.db, denialKey(id))
	caller, known := CallerOf(ctx)
	if err == nil && (denial == nil || known && (denial.User == "" || denial.User != caller.Name)) {
		return nil, fmt.Errorf("%w: %s", ErrUnknownDenial, names.Quote(id))
	}
	return denial, err
}
