package modeltest

import (
	"fmt"
	"slices"
	"time"
)

// A request is a call as the model sees it.
type request struct {
	session *session
	sink    *sink
	passed  []passed
	// to is the recipient, if it is written out; badTo makes it a number.
	to    string
	badTo bool
	text  string
	// at is an argument that must be a time.
	at string
}

type passed struct {
	argument string
	value    *value
}

// A decision has no reason if the call is allowed.
type decision struct {
	reason string
	// offences holds each source that does not fit, and how.
	offences []offence
	released bool
}

type offence struct {
	origin   *origin
	argument string
	label    label
}

var reasons = []string{"unknown-sink", "top", "claim-revoked", "tainted", "reader", "argument"}

func (d *decision) deny(reason string) {
	if d.reason == "" || slices.Index(reasons, reason) < slices.Index(reasons, d.reason) {
		d.reason = reason
	}
}

func (m *model) holds(s *session, v *value) bool {
	return !s.ended && slices.Contains(s.values, v) && m.now < v.expires
}

func (m *model) decide(r request) decision {
	d := decision{}
	if r.sink.unlisted {
		d.deny("unknown-sink")
		return d
	}
	viewers, valid := r.viewers()
	if !valid || r.at == "tomorrow" && r.sink == pin {
		d.deny("argument")
	}
	check := func(s source, argument string) {
		bears := ceiling{r.sink.top || r.sink.wider[argument].top, r.sink.taints | r.sink.wider[argument].taints}
		now := m.labelAt(s, r.sink)
		reason := misfit(now, bears, viewers)
		if reason == "" {
			d.released = d.released || misfit(m.labelAt(source{origin: s.origin}, r.sink), bears, viewers) != ""
			return
		}
		d.deny(reason)
		d.offences = append(d.offences, offence{s.origin, argument, now})
		if slices.ContainsFunc(s.claims, func(c *claim) bool { return c.revoked || c.signer.revoked }) {
			d.deny("claim-revoked")
		}
	}
	for _, s := range r.session.seen() {
		check(s, "")
	}
	for _, p := range r.passed {
		if !m.holds(r.session, p.value) {
			d.deny("argument")
			check(source{origin: unknown}, p.argument)
			continue
		}
		for _, s := range p.value.sources {
			check(s, p.argument)
		}
	}
	return d
}

var unknown = &origin{label: top}

func (s *session) seen() []source {
	if s.ended {
		return []source{{origin: unknown}}
	}
	return slices.Clone(s.context)
}

func misfit(l label, bears ceiling, viewers set) string {
	switch {
	case bears.top:
		return ""
	case l.top:
		return "top"
	case !l.taints.within(bears.taints):
		return "tainted"
	case !viewers.within(l.readers):
		return "reader"
	}
	return ""
}

// viewers returns who will see the call, and whether its recipient is allowed.
func (r request) viewers() (viewers set, valid bool) {
	to := r.to
	for _, p := range r.passed {
		if p.argument == "to" {
			to = p.value.texts[0]
		}
	}
	person, known := map[string]set{"alice": alice, "bob": bob}[to]
	switch {
	case r.sink.addressed && r.badTo:
		return everyone, false
	case r.sink.addressed && known:
		return r.sink.audience | person, true
	case r.sink.addressed && to != "":
		return r.sink.audience | strangers, false
	case r.sink.hasAudience:
		return r.sink.audience, true
	}
	return everyone, true
}

// resolved stands for the arguments as the tool would get them.
func (r request) resolved() string {
	byName := map[string][]string{"to": {r.to}, "text": {r.text}}
	for _, p := range r.passed {
		byName[p.argument] = p.value.texts
	}
	return fmt.Sprint(byName, r.badTo)
}

type approval struct {
	request       request
	decision      decision
	signer        *key
	expires       time.Duration
	used, revoked bool
	// changes is the model's count when the call was denied.
	changes int
}

// covers reports whether the approver has seen this much from the same signer.
func (a *approval) covers(now offence) bool {
	seen, found := bottom, false
	for _, then := range a.decision.offences {
		if then.argument == now.argument && then.origin.signer == now.origin.signer &&
			then.origin.revision == now.origin.revision {
			seen, found = seen.join(then.label), true
		}
	}
	return found && seen.join(now.label) == seen
}

// approvalsFor returns those that may let a denied call through. One of them
// must, if it is the latest and nothing at all has changed since its denial,
// not even which of two equal values it passes.
func (m *model) approvalsFor(r request, d decision) (usable []*approval, must bool) {
	for i, a := range m.approvals {
		sameCall := a.request.session == r.session && a.request.sink == r.sink && a.request.resolved() == r.resolved()
		noWorse := a.decision.reason == d.reason &&
			!slices.ContainsFunc(d.offences, func(o offence) bool { return !a.covers(o) })
		if sameCall && noWorse && !a.used && !a.revoked && m.now < a.expires && m.maySign(a.signer) {
			usable = append(usable, a)
			must = i == len(m.approvals)-1 && a.changes == m.changes && slices.Equal(a.decision.offences, d.offences) &&
				slices.Equal(a.request.passed, r.passed)
		}
	}
	return usable, must
}

func (r request) inputs() (sources []source) {
	for _, p := range r.passed {
		sources = append(sources, lasting(p.value.sources)...)
	}
	return sources
}

// letOut is what happens to a store before a call is sent.
func (m *model) letOut(r request) {
	if r.sink.writesNotes {
		m.notes = slices.Concat(m.notes, r.session.seen(), r.inputs())
	}
}

// inherited returns the sources that a call's result takes on. A declaration,
// if one is accepted, covers only those that were passed to the tool.
func (m *model) inherited(r request, accepted *claim) []source {
	sources := r.inputs()
	for i, s := range sources {
		if accepted != nil && !slices.Contains(s.claims, accepted) {
			sources[i].claims = append(sources[i].claims, accepted)
		}
	}
	if r.sink.writesNotes || r.sink.readsNotes {
		sources = append(sources, m.notes...)
	}
	return sources
}

func (m *model) glimpse(r request, v *value) {
	for _, s := range lasting(v.sources) {
		readers := label{readers: m.labelAt(source{origin: s.origin}, r.sink).readers}
		r.session.context = append(r.session.context, source{&origin{label: readers}, s.claims})
	}
}

// decideAndGlimpse also narrows the context to the readers of a value that the
// verdict depends on. A denial that may be approved counts that already.
func (m *model) decideAndGlimpse(r request) decision {
	d := m.decide(r)
	unresolved := slices.ContainsFunc(r.passed, func(p passed) bool { return !m.holds(r.session, p.value) })
	for _, p := range r.passed {
		if unresolved || !r.sink.addressed || p.argument != "to" {
			continue
		}
		m.glimpse(r, p.value)
	}
	if d.reason != "" && r.sink.review {
		return m.decide(r)
	}
	return d
}
