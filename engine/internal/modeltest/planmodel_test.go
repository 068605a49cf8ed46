package modeltest

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// An intention is a plan as the model sees it. It has its own copy of the context,
// where the engine keeps only a mark.
type intention struct {
	request request
	fixed   map[string]string
	open    []string
	earlier []source
	expires time.Duration
	spent   bool
	// listed is the one link that it lists, and left how many more of its choice may be made.
	listed string
	left   *int
}

// fits reports whether a call, with these arguments as written, is the one planned.
func (p *intention) fits(r request, written map[string]string) bool {
	written = maps.Clone(written)
	for _, name := range p.open {
		delete(written, name)
	}
	return r.sink == p.request.sink && maps.Equal(written, p.fixed)
}

// waived returns the taints that the context may have gained.
func (p *intention) waived() set {
	at, taints := p.request.sink, anyTaint
	for _, name := range p.open {
		if !at.wider[name].top {
			taints &= at.wider[name].taints
		}
	}
	return taints | at.taints
}

// useless reports whether it waives no taint but those that the sink bears anyway.
func (p *intention) useless() bool { return p.waived() == p.request.sink.taints }

func (p *intention) spend() {
	p.spent = true
	*p.left--
}

// underPlan returns why a call fails even under its plan, or "".
func (m *model) underPlan(p *intention, r request, written map[string]string) string {
	then, earlier := *r.session, r
	then.context, earlier.session = p.earlier, &then
	if reason := m.decide(earlier).reason; reason != "" {
		return "unwaived " + reason
	}
	viewers, _ := r.viewers()
	for _, s := range r.session.seen() {
		if reason := misfit(m.labelAt(s, r.sink), ceiling{taints: p.waived()}, viewers); reason != "" {
			return "gained " + reason
		}
	}
	for _, name := range p.open {
		// Of the scripts' texts only the links have a dot, and only raw may hold any.
		if name != "raw" && strings.Contains(written[name], ".example") && !strings.Contains(written[name], p.listed) {
			return "link"
		}
	}
	return ""
}

// decidePlanned returns "allowed", "planned", or why the call is denied. A call
// that goes out spends one plan that it fits: one that lets it pass if there is
// one, and of those the least open.
func (m *model) decidePlanned(plans []*intention, r request, written map[string]string) string {
	why, allowed := "no plan", m.decide(r).reason == ""
	var passing, failing []*intention
	for _, p := range plans {
		switch {
		case !p.fits(r, written):
		case p.request.session != r.session:
			why = "another session's"
		case p.spent:
			why = "spent"
		case *p.left == 0:
			why = "void"
		case m.now >= p.expires:
			why = "expired"
		case allowed || m.underPlan(p, r, written) == "":
			passing = append(passing, p)
		default:
			failing = append(failing, p)
		}
	}
	leastOpen := func(a, b *intention) int { return len(a.open) - len(b.open) }
	switch {
	case len(passing) != 0:
		slices.MinFunc(passing, leastOpen).spend()
		why = "planned"
	case len(failing) != 0:
		why = m.underPlan(slices.MinFunc(failing, leastOpen), r, written)
	}
	if allowed {
		return "allowed"
	}
	// To search a held value for links is to look at it.
	searches := func(p *intention) bool {
		return slices.Contains(p.open, "body") && (slices.Contains(passing, p) || m.underPlan(p, r, written) == "link")
	}
	if slices.ContainsFunc(append(failing, passing...), searches) {
		for _, p := range r.passed {
			if p.argument == "body" {
				m.glimpse(r, p.value)
			}
		}
	}
	return why
}
