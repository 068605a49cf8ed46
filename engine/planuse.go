package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/internal/weblink"
)

// differences says how a call departs from the plan. It compares the arguments as the model wrote
// them. Comparing what a reference stands for would let the model guess at unread content.
func (p *plan) differences(given pointer.Object, attachments []Attachment) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(p.Arguments)) {
		if given[name] == nil {
			found = append(found, "it lacks argument "+names.Quote(name))
		} else if argumentsDigest(given[name], nil, nil) != argumentsDigest(p.Arguments[name], nil, nil) {
			found = append(found, "argument "+names.Quote(name)+" is not as planned")
		}
	}
	extra := slices.ContainsFunc(attachments, func(a Attachment) bool { return !slices.Contains(p.Open, a.Argument) })
	for name := range given {
		extra = extra || p.Arguments[name] == nil && !slices.Contains(p.Open, name)
	}
	if extra { // its name may be an outsider's text
		found = append(found, "it has an argument that is neither planned nor open")
	}
	return found
}

func (p *plan) omits(link string) bool {
	_, listed := slices.BinarySearch(p.Links, link)
	return !listed
}

// A matchedPlan is a plan for the call at hand, and the judgement under it.
type matchedPlan struct {
	id        string
	judgement rule.Judgement
	// miss says why it does not let the call pass.
	miss string
}

func (m matchedPlan) passes() bool { return m.miss == "" }

// matchPlans finds the plans that a call would use up. If it needs one, those that let it pass come first.
func (d *decision) matchPlans(ctx context.Context, needed bool) error {
	if !d.rule.Sink.Plannable || !d.sendable || d.event.Kind == PlanEvent {
		return nil
	}
	plans, err := d.session.engine.plansFor(ctx, d.current.Epoch, d.request.Tool)
	if err != nil || len(plans) == 0 {
		return err
	}
	var given pointer.Object
	_ = json.Unmarshal(d.request.Arguments, &given) // they have been resolved, or there are none
	var nearest []string
	var failing []matchedPlan
	links := map[string][]string{}
	for i := range plans {
		if found := plans[i].differences(given, d.request.Attachments); found != nil {
			if nearest == nil || len(found) < len(nearest) {
				nearest = found
			}
			continue
		}
		matched := matchedPlan{id: plans[i].ID}
		if needed {
			if matched, err = d.tryPlan(ctx, &plans[i], links); err != nil {
				return err
			}
		}
		if matched.passes() {
			d.plans = append(d.plans, matched)
		} else {
			failing = append(failing, matched)
		}
	}
	if d.plans = append(d.plans, failing...); d.plans == nil {
		const most = 4
		d.nearMiss = "a plan waits for this tool, but the call differs: " +
			strings.Join(nearest[:min(most, len(nearest))], ", and ")
	} else if !d.isPlanned() {
		d.nearMiss = "its plan still waits, but " + d.plans[0].miss
	}
	return nil
}

// tryPlan judges the call under a plan that it matches. links holds those of the arguments searched so far.
func (d *decision) tryPlan(ctx context.Context, p *plan, links map[string][]string) (m matchedPlan, err error) {
	cargo := d.cargo(d.current)
	m.id, cargo.Mark, cargo.Open = p.ID, p.Mark, p.Open
	switch m.judgement, err = d.weigh(ctx, cargo); m.judgement.Reason {
	case "":
	case Tainted:
		m.miss = "the policy does not let it pass with these values, after what has been read"
	case Argument:
		m.miss = "does not waive the rules on arguments"
	default:
		m.miss = "waives nothing but taints"
	}
	for i := 0; i < len(p.Open) && m.passes(); i++ {
		name := p.Open[i]
		if _, searched := links[name]; !searched {
			links[name] = d.linksIn(name)
		}
		if slices.ContainsFunc(links[name], p.omits) {
			m.miss = fmt.Sprintf("open argument %s holds a link that the plan does not list, "+
				"so write it with no URL, domain name or email address", names.Quote(name))
		}
	}
	return m, err
}

// linksIn searches what would be sent, since the model could pick a link out of a held value.
func (d *decision) linksIn(argument string) []string {
	links := d.rule.LinksIn(argument)
	for i, as := range d.arguments.attachedAs {
		if as == argument && !d.rule.TakesLinks(pointer.Attached(as)) {
			links = slices.AppendSeq(links, weblink.In(string(d.arguments.attached[i].Content)))
		}
	}
	for _, ref := range d.arguments.references {
		if ref.argument == argument && !d.rule.TakesLinks(ref.place) {
			d.glimpse = d.glimpse.With(d.moment.Glimpse(ref.value.sources())...)
		}
	}
	return names.Distinct(links...)
}

// isPlanned reports whether a plan would let the call pass.
func (d *decision) isPlanned() bool { return len(d.plans) != 0 && d.plans[0].passes() }

// spendPlan uses up one plan, and returns it. Of any number
// of callers, on any replica, one gets each plan.
func (d *decision) spendPlan(ctx context.Context, onlyPassing bool) (*matchedPlan, error) {
	for _, matched := range d.plans {
		if onlyPassing && !matched.passes() {
			break
		}
		spend := func(plans []plan) ([]plan, bool) { return without(plans, matched.id) }
		spent, err := d.session.engine.changePlans(ctx, d.current.Epoch, spend)
		if err != nil {
			return nil, err
		}
		if spent {
			return &matched, nil
		}
	}
	return nil, nil
}

// without drops a plan if it is there, and the rest of its choice if it was the last that could be used.
func without(plans []plan, id string) (kept []plan, found bool) {
	at := slices.IndexFunc(plans, func(p plan) bool { return p.ID == id })
	if at < 0 {
		return nil, false
	}
	for i, p := range plans {
		rival := p.Choice != "" && p.Choice == plans[at].Choice
		if rival {
			p.Left--
		}
		if i != at && (!rival || p.Left > 0) {
			kept = append(kept, p)
		}
	}
	return kept, true
}
