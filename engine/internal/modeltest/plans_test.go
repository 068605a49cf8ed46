package modeltest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/testfleet"
)

// pin is a sink that stores what it is sent, and bears no taint without a plan.
var pin = &sink{
	name: "notes/pin", bit: anyGate + 1, hasAudience: true, audience: alice, writesNotes: true,
	wider: map[string]ceiling{"body": {taints: web | ads}, "at": {taints: web}},
}

var plannable = []*sink{shell, render, send, send, post, pin, pin}

func allowPlans(c *engine.Config) {
	sinks := c.Policy.Sinks
	body := map[string]rule.ArgumentRule{"body": sinks[send.name].Arguments["body"]}
	body["at"] = rule.ArgumentRule{Tolerates: sinks[fetch.name].Tolerates, Is: match.Time}
	sinks[pin.name] = engine.Sink{Audience: sinks[write.name].Audience, Store: sinks[write.name].Store, Arguments: body}
	raw := sinks[send.name].Arguments["raw"]
	raw.Links = true
	sinks[send.name].Arguments["raw"] = raw
	for _, s := range plannable {
		entry := sinks[s.name]
		entry.Plannable = true
		sinks[s.name] = entry
	}
}

// A planWorld is a world in which sessions also plan.
type planWorld struct {
	*world
	plans   []*intention
	reached map[string]int
}

var planActions = strings.Fields(strings.Repeat("use ", 10) + strings.Repeat("plan ", 12) +
	strings.Repeat("taint taint withdraw withdraw fork recalled browse ", 2) +
	"lapse outlive revoke sanitize read vouch give expire end")

// playPlans runs one step for each seed, up to the first disagreement.
func playPlans(t testfleet.T, seeds []uint64) *planWorld {
	w := &planWorld{world: newWorld(t, variant{fault: allowPlans}), reached: map[string]int{}}
	for _, seed := range seeds {
		if w.mismatch != "" {
			break
		}
		d := newDice(^seed)
		action, current := pick(d, planActions...), recent(d, w.sessions)
		w.note("%s", action)
		switch action {
		case "plan":
			w.planAndGoOn(d, current)
		case "use":
			if len(w.plans) != 0 {
				w.use(d, recent(d, w.plans), current)
			}
		case "withdraw":
			w.withdraw(d)
		case "outlive":
			w.outlive(d)
		case "taint":
			w.takeIn(current, label{taints: pick(d, web, web, mail, ads), readers: everyone})
		case "browse":
			w.browse(d, current)
		case "recalled":
			w.recalled(d)
		case "lapse":
			w.lapse()
		default:
			w.do(step{Action: action, Seed: seed})
		}
	}
	return w
}

func (w *planWorld) takeIn(s *session, stated label) {
	if s.ended {
		return
	}
	w.note("  %s reads %v", w.realSession[s].Name(), stated)
	value, err := w.realSession[s].Vouch(w.ctx, "page", stated.real(), engine.Part{Content: []byte("text")})
	w.fleet.Must(err)
	_, err = w.realSession[s].Read(w.ctx, value.ID)
	w.fleet.Must(err)
	s.context = append(s.context, source{origin: &origin{label: stated}})
}

// recalled shows, in a session of its own, what planned calls have stored.
func (w *planWorld) recalled(d dice) {
	w.start()
	s := w.sessions[len(w.sessions)-1]
	w.call(d, request{session: s, sink: recall}, false)
	w.call(d, request{session: s, sink: pick(d, fetch, render), passed: w.references(d, s, "body")}, false)
	w.start()
}

// lapse passes half a plan's life, and keeps the trust file fresh.
func (w *planWorld) lapse() {
	if w.now+5*day < forever {
		w.now += 5 * day
		w.fleet.Advance(5 * day)
		w.publish(w.fleet.Renew())
	}
}

// written returns a request's arguments and more, by name and as JSON. No other call in a
// script has a topic, so none of those fits a plan.
func (w *planWorld) written(r request, more map[string]string) (byName map[string]string, encoded []byte) {
	var arguments map[string]jsontext.Value
	w.fleet.Must(json.Unmarshal(w.realRequest(r).Arguments, &arguments))
	for name, value := range more {
		if arguments[name] == nil {
			arguments[name] = jsontext.Value(value)
		}
	}
	byName = map[string]string{}
	for name, value := range arguments {
		byName[name] = string(value)
	}
	encoded, err := json.Marshal(arguments, json.Deterministic(true))
	w.fleet.Must(err)
	return byName, encoded
}

// plan makes one plan, or now and then a choice of up to three.
func (w *planWorld) plan(d dice, s *session) {
	calls, kept := make([]engine.PlannedCall, pick(d, 1, 1, 1, 2, 3)), true
	left, first := 1+d.IntN(len(calls))/2, len(w.plans)
	for i := range calls {
		p := &intention{earlier: s.seen(), expires: w.now + valueLife, left: &left}
		calls[i] = w.intend(d, s, p)
		kept = kept && p.request.sink != fetch && w.decide(p.request).reason == "" && !p.useless()
		w.plans = append(w.plans, p)
	}
	err := w.realSession[s].PlanChoice(w.ctx, left, calls...)
	w.note("  %s plans %d of %s: %v", w.realSession[s].Name(), left, calls, err)
	if !errors.Is(err, engine.ErrDenied) && !errors.Is(err, engine.ErrNotPlannable) {
		w.fleet.Must(err)
	}
	w.agree("plan kept", err == nil, kept)
	for _, p := range w.plans[first:] {
		p.spent = !kept // one that was refused is tried too
	}
}

// intend draws the call of a plan.
func (w *planWorld) intend(d dice, s *session, p *intention) engine.PlannedCall {
	r := request{session: s, sink: pick(d, plannable...), text: "hello"}
	if d.oneIn(25) {
		r.sink = fetch
	}
	if r.sink.wider != nil || d.oneIn(6) {
		p.open = strings.Fields(pick(d, "", "body", "body", "body", "body", "raw", "body raw", "to"))
	}
	if r.sink == pin && d.oneIn(2) {
		p.open = strings.Fields(pick(d, "at", "at body"))
	}
	if r.sink.addressed && !slices.Contains(p.open, "to") {
		r.to = pick(d, "alice", "alice", "alice", "bob", "bob", "mallory")
	}
	if d.oneIn(5) && !slices.Contains(p.open, "body") {
		r.passed = w.references(d, s, "body")
	}
	fixed, encoded := w.written(r, map[string]string{"topic": pick(d, "1", "2", "3")})
	p.request, p.fixed, p.listed = r, fixed, pick(d, "a.example", "b.example")
	return engine.PlannedCall{Tool: r.sink.name, Arguments: encoded, Open: p.open, Links: []string{p.listed}}
}

// planAndGoOn mostly plans in a new session, which has read little, and then makes
// the call after a taint. Left to chance, few plans would be kept, and fewer used.
func (w *planWorld) planAndGoOn(d dice, s *session) {
	if !d.oneIn(3) {
		w.start()
		s = w.sessions[len(w.sessions)-1]
	}
	if d.oneIn(2) {
		w.browse(d, s)
	}
	w.plan(d, s)
	if !d.oneIn(4) {
		w.takeIn(s, pick(d, label{taints: web, readers: everyone}, label{taints: web, readers: everyone}, d.label()))
	}
	if d.oneIn(5) {
		w.revoke(d)
	}
	if d.oneIn(3) {
		w.call(d, request{session: s, sink: open}, false) // a value to pass by reference
	}
	for back := 1; back <= len(w.plans) && w.plans[len(w.plans)-back].left == w.plans[len(w.plans)-1].left; back++ {
		if !d.oneIn(4) {
			w.use(d, w.plans[len(w.plans)-back], s)
		}
	}
}

// outlive tries a plan that has expired, while a later one of its session still waits.
func (w *planWorld) outlive(d dice) {
	w.start()
	s, first := w.sessions[len(w.sessions)-1], len(w.plans)
	for range 2 {
		w.plan(d, s)
		w.lapse()
	}
	w.takeIn(s, label{taints: web, readers: everyone})
	w.use(d, w.plans[first], s)
}

// withdraw revokes the release of what a session read before it planned. That taint
// was not gained since, so the plan does not waive it.
func (w *planWorld) withdraw(d dice) {
	w.start()
	s := w.sessions[len(w.sessions)-1]
	w.call(d, request{session: s, sink: browse}, false)
	w.call(d, request{session: s, sink: clean, passed: w.references(d, s, "body")}, false)
	w.read(d, s)
	if w.plan(d, s); w.plans[len(w.plans)-1].spent || len(w.claims) == 0 {
		return
	}
	c := w.claims[len(w.claims)-1]
	c.revoked = true
	w.publish(w.fleet.RevokeClaim(w.realClaim[c].id, "by the script"))
	w.takeIn(s, label{taints: web, readers: everyone})
	w.use(d, w.plans[len(w.plans)-1], s)
}

// browse reads a signed result, perhaps through a sanitizer.
func (w *planWorld) browse(d dice, s *session) {
	w.call(d, request{session: s, sink: pick(d, browse, open, open)}, false)
	if d.oneIn(2) {
		w.call(d, request{session: s, sink: clean, passed: w.references(d, s, "body")}, false)
	}
	w.read(d, s)
}

// fill returns the planned call with its open arguments, and now and then a change.
func (w *planWorld) fill(d dice, p *intention, current *session) request {
	r := p.request
	r.passed = slices.Clone(r.passed)
	for _, name := range p.open {
		switch {
		case name == "to" && r.sink.addressed:
			r.to = pick(d, "alice", "bob", "mallory")
		case name == "at":
			r.at = pick(d, "2024-02-29T10:00", "tomorrow")
		case name != "to" && d.oneIn(2):
			r.passed = append(r.passed, w.references(d, r.session, name)...)
		}
	}
	switch d.IntN(16) {
	case 0, 1:
		r.session = current
	case 2:
		r.text = "changed"
	case 3:
		r.text = ""
	case 4:
		r.passed = append(r.passed, w.references(d, r.session, "extra")...)
	case 5:
		r.sink = pick(d, shell, render, pin)
	}
	return r
}

func (w *planWorld) use(d dice, p *intention, current *session) {
	r := w.fill(d, p, current)
	more := map[string]string{"topic": p.fixed["topic"]}
	for _, name := range p.open {
		if name != "to" && d.oneIn(2) {
			more[name] = pick(d, `"see notes.txt"`, `"see a.example"`, `[{"b.example": 1}]`)
		}
	}
	written, encoded := w.written(r, more)
	want := w.decidePlanned(w.plans, r, written)
	w.reached[want]++
	passes := want == "allowed" || want == "planned"

	session, asked := w.realSession[r.session], engine.Request{Tool: r.sink.name, Arguments: encoded}
	w.note("  %s calls %s %s: %s", session.Name(), asked.Tool, encoded, want)
	w.agree("dry run passes", session.DryRun(w.ctx, asked) == nil, passes)
	call, err := session.Egress(w.ctx, asked)
	if !w.agree("call passes", err == nil, passes) || !passes {
		return
	}
	outcome := w.lastEvent[engine.DecisionEvent].Outcome
	w.agree("recorded as planned", outcome == engine.OutcomePlanned, want == "planned")
	w.letOut(r)
	w.run(d, r, call, false)
}

func TestPlansAgreeWithModel(t *testing.T) {
	t.Parallel()
	// As for the other scripts, two draws make a seed.
	seed := rapid.Custom(func(t *rapid.T) uint64 {
		return rapid.Uint64().Draw(t, "high")<<20 ^ rapid.Uint64().Draw(t, "low")
	})
	rapid.Check(t, func(t *rapid.T) { playPlans(t, rapid.SliceOfN(seed, 15, 40).Draw(t, "script")).mustAgree(t) })
}

func TestPlanScriptsReachEveryOutcome(t *testing.T) {
	t.Parallel()
	reached := map[string]int{}
	for seed := range fixedScripts {
		var seeds []uint64
		for _, s := range fixedScript(seed) {
			seeds = append(seeds, s.Seed)
		}
		w := playPlans(t, seeds)
		w.mustAgree(t)
		for outcome, count := range w.reached {
			reached[outcome] += count
		}
	}
	t.Log(reached)
	for _, outcome := range []string{
		"link", "void",
		"allowed", "planned", "no plan", "spent", "expired", "another session's", "gained top", "gained tainted",
		"gained reader", "unwaived top", "unwaived tainted", "unwaived argument", "unwaived claim-revoked",
	} {
		if reached[outcome] < 3 {
			t.Errorf("%s was reached %d times", outcome, reached[outcome])
		}
	}
}
