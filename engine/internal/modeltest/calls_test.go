package modeltest

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
)

// references passes a value as the first argument, and now and then as others.
func (w *world) references(d dice, s *session, arguments ...string) (list []passed) {
	for i, argument := range arguments {
		if len(s.values) > 0 && (i == 0 || d.oneIn(5)) {
			list = append(list, passed{argument, recent(d, s.values)})
		}
	}
	return list
}

func (w *world) anyRequest(d dice, s *session) request {
	r := request{session: s, sink: pick(d, gates...), text: pick(d, "hello", "bye")}
	if d.oneIn(40) {
		r.sink = unlisted
	}
	if !d.oneIn(6) {
		r.passed = w.references(d, s, pick(d, "body", "body", "extra"), "raw")
	}
	if d.oneIn(40) {
		r.passed = w.references(d, pick(d, w.sessions...), "extra") // perhaps not this session's
	}
	if r.sink.addressed {
		r.to, r.badTo = pick(d, "alice", "alice", "alice", "bob", "bob", "mallory", ""), d.oneIn(20)
		if to := w.references(d, s, "to"); d.oneIn(8) && to != nil && len(to[0].value.texts) == 1 {
			r.to, r.badTo, r.passed = "", false, append(r.passed, to...)
		}
	}
	return r
}

func (w *world) realRequest(r request) engine.Request {
	arguments := map[string]any{}
	if r.text != "" {
		arguments["text"] = r.text
	}
	if r.at != "" {
		arguments["at"] = r.at
	}
	if r.badTo {
		arguments["to"] = 7
	} else if r.to != "" {
		arguments["to"] = r.to
	}
	for _, p := range r.passed {
		arguments[p.argument] = w.realValue[p.value]
	}
	encoded, err := json.Marshal(arguments, json.Deterministic(true))
	w.fleet.Must(err)
	return engine.Request{Tool: r.sink.name, Arguments: encoded}
}

// call puts a request to both sides, and runs it if it may go out.
func (w *world) call(d dice, r request, strip bool) {
	want, asked := w.decideAndGlimpse(r), w.realRequest(r)
	call, err := w.realSession[r.session].Egress(w.ctx, asked)
	var denied *engine.Denial
	if err == nil {
		denied = call.Overridden()
	} else if !errors.As(err, &denied) {
		w.fleet.Must(err)
	}

	outcome := "allowed"
	if denied != nil {
		outcome = string(denied.Reason)
	}
	w.note("  %s calls %s %s: %s", w.realSession[r.session].Name(), asked.Tool, asked.Arguments, outcome)
	if !w.agree("decision", outcome, cmp.Or(want.reason, "allowed")) {
		return
	}
	switch {
	case denied == nil && want.released:
		outcome = "released"
	case denied == nil || w.audit:
	case err == nil:
		outcome = "approved"
		w.spend(r, want)
	default:
		_, must := w.approvalsFor(r, want)
		w.agree("approval used", false, must)
		if r.sink.review && w.resolvable(r) {
			w.denials = append(w.denials, denial{denied.ID, r, want, w.changes})
		}
	}
	w.outcomes = append(w.outcomes, outcome)
	if err == nil {
		w.letOut(r)
	}
	if err == nil && w.resolvable(r) {
		w.run(d, r, call, strip)
	}
}

// spend checks the approval that the engine says it used.
func (w *world) spend(r request, d decision) {
	usable, _ := w.approvalsFor(r, d)
	i := slices.IndexFunc(usable, func(a *approval) bool {
		return w.realApproval[a] == w.lastEvent[engine.DecisionEvent].Claim
	})
	if w.agree("approval holds", true, i >= 0) {
		usable[i].used = true
	}
}

func (w *world) resolvable(r request) bool {
	return !r.session.ended && !slices.ContainsFunc(r.passed, func(p passed) bool {
		return !w.holds(r.session, p.value)
	})
}

func (w *world) approve(d dice) {
	if len(w.denials) == 0 {
		return
	}
	denied, signer := recent(d, w.denials), recent(d, w.approver.keys)
	review, err := w.engine.Review(w.ctx, denied.id)
	if errors.Is(err, engine.ErrUnknownDenial) {
		w.note("  %s no longer waits", denied.id)
		return
	}
	w.fleet.Must(err)
	id, err := w.engine.Approve(w.ctx, review, w.realKey[signer], approvalLife)
	w.note("  %s: %v", denied.id, err)
	if w.agree("approval accepted", err == nil, w.maySign(signer)) && err == nil {
		a := &approval{
			request: denied.request, decision: denied.decision, signer: signer, expires: w.now + approvalLife,
			changes: denied.changes,
		}
		w.approvals, w.realApproval[a] = append(w.approvals, a), id
	}
}

// retry repeats an approved call: mostly as it was, or else with one change.
func (w *world) retry(d dice, current *session) {
	if len(w.approvals) == 0 {
		return
	}
	r := recent(d, w.approvals).request
	switch d.IntN(8) {
	case 0:
		r.session = current
	case 1:
		r.text = "changed"
	}
	w.call(d, r, false)
}
