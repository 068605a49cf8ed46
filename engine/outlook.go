package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
)

// Outlook returns what a model can be told of a tool before it calls it.
func (e *Engine) Outlook(tool string) rule.Outlook {
	m := e.moment()
	return m.policy.Outlook(tool, m.Moment)
}

// OverallOutlook combines the outlooks of all the policy's tools: a field is set if it is set for
// any. Held is also set if unlabeled results wait for review.
func (e *Engine) OverallOutlook() rule.Outlook { return e.policy.Load().OverallOutlook() }

// maxHeldTools bounds a session's record.
const maxHeldTools = 64

// ErrTooManyHeldTools reports a call of [Session.HoldResults] past its limit of 64 tools.
var ErrTooManyHeldTools = errors.New("the session holds the results of too many tools")

// HoldResults treats these tools as HoldAuto for the rest of the session,
// whatever the policy says. It is for a model that wants to pass results on
// without being tainted by them.
func (s *Session) HoldResults(ctx context.Context, tools ...string) error {
	if err := names.CheckAll(tools, names.CheckTool); err != nil {
		return err
	}
	return s.change(ctx, func(current *snapshot) (*sessionRecord, error) {
		next := *current.sessionRecord
		if next.Held = names.Distinct(slices.Concat(current.Held, tools)...); len(next.Held) > maxHeldTools {
			return nil, ErrTooManyHeldTools
		}
		return &next, nil
	})
}
