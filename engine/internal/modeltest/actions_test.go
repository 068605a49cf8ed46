package modeltest

import (
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine"
)

func (w *world) do(s step) {
	d := newDice(s.Seed)
	current := recent(d, w.sessions)
	switch s.Action {
	case "ingest":
		w.call(d, request{session: current, sink: pick(d, browse, open, open)}, s.Strip)
	case "pass":
		w.call(d, request{session: current, sink: open, passed: w.references(d, current, "body", "extra")}, s.Strip)
	case "sanitize":
		w.sanitize(d, current, s.Strip)
	case "store":
		w.call(d, request{session: current, sink: write, passed: w.references(d, current, "body")}, s.Strip)
	case "recall":
		w.call(d, request{session: current, sink: recall}, s.Strip)
	case "egress":
		w.call(d, w.anyRequest(d, current), s.Strip)
	case "retry":
		w.retry(d, current)
	case "approve":
		w.approve(d)
	case "read":
		w.read(d, current)
	case "vouch":
		w.vouch(d, current)
	case "output":
		w.output(current)
	case "give":
		w.give(d, pick(d, w.sessions...), current)
	case "fork":
		w.fork(current)
	case "start":
		w.start()
	case "end":
		w.end(pick(d, w.sessions...))
	case "revoke":
		w.revoke(d)
	case "rotate":
		w.rotate(d)
	case "retire":
		w.retire(d)
	case "expire":
		w.expire(d)
	case "renew":
		w.publish(w.fleet.Renew())
	default:
		panic(s.Action)
	}
}

// sanitize mostly takes a fresh result, and always tries its output at once.
// Left to chance, few scripts would line up a release.
func (w *world) sanitize(d dice, s *session, strip bool) {
	if !d.oneIn(3) {
		w.call(d, request{session: s, sink: pick(d, browse, open)}, strip)
		strip = false
	}
	w.call(d, request{session: s, sink: clean, passed: w.references(d, s, "body", "extra")}, strip)
	w.call(d, w.anyRequest(d, s), false)
}

func (w *world) nextName() string { return fmt.Sprint("s", len(w.sessions)) }

func (w *world) add(s *session, handle *engine.Session) {
	w.sessions, w.realSession[s] = append(w.sessions, s), handle
}

func (w *world) start() {
	handle, err := w.engine.NewSession(w.ctx, w.nextName())
	w.fleet.Must(err)
	w.add(&session{}, handle)
}

func (w *world) fork(parent *session) {
	if !parent.ended {
		handle, err := w.realSession[parent].Fork(w.ctx, w.nextName())
		w.fleet.Must(err)
		w.add(&session{context: parent.seen()}, handle)
	}
}

func (w *world) end(s *session) {
	w.agree("ended", w.realSession[s].End(w.ctx) == nil, !s.ended)
	s.ended = true
}

func (w *world) hold(s *session, handle engine.Value, texts []string, sources ...source) {
	v := &value{texts: texts, sources: sources, expires: w.now + valueLife}
	s.values, w.realValue[v] = append(s.values, v), handle
	w.note("  %s holds %s", w.realSession[s].Name(), handle.ID)
}

func (w *world) read(d dice, s *session) {
	if len(s.values) == 0 {
		return
	}
	v := recent(d, s.values)
	w.note("  %s reads %s", w.realSession[s].Name(), w.realValue[v].ID)
	_, err := w.realSession[s].Read(w.ctx, w.realValue[v].ID)
	if w.agree("read", err == nil, w.holds(s, v)) && err == nil {
		s.context = append(s.context, lasting(v.sources)...)
	}
}

func (w *world) vouch(d dice, s *session) {
	if !s.ended {
		stated, text := d.label(), pick(d, "alice", "bob", "prompt")
		handle, err := w.realSession[s].Vouch(w.ctx, "user", stated.real(), engine.Part{Content: []byte(text)})
		w.fleet.Must(err)
		w.hold(s, handle, []string{text}, source{origin: &origin{label: stated}})
	}
}

func (w *world) output(s *session) {
	if !s.ended {
		handle, err := w.realSession[s].Output(w.ctx, engine.Part{Content: []byte("summary")})
		w.fleet.Must(err)
		w.hold(s, handle, []string{"summary"}, s.seen()...)
	}
}

func (w *world) give(d dice, from, to *session) {
	if len(from.values) == 0 || to.ended {
		return
	}
	v := recent(d, from.values)
	w.note("  %s gives %s", w.realSession[from].Name(), w.realValue[v].ID)
	handle, err := w.realSession[from].Give(w.ctx, w.realValue[v].ID, w.realSession[to])
	if w.agree("given", err == nil, w.holds(from, v)) && err == nil {
		w.hold(to, handle, v.texts, slices.Concat(v.sources, from.seen())...)
	}
}

func (w *world) anyOwner(d dice) *owner {
	return pick(d, w.browser, w.files, w.cleaner, w.wide, w.narrow, w.approver)
}

func (w *world) revoke(d dice) {
	const why = "by the script"
	switch kind := d.IntN(8); {
	case kind == 0:
		o := w.anyOwner(d)
		for _, k := range o.keys {
			k.revoked = true
		}
		w.note("  all keys of %s", o.name)
		w.publish(w.fleet.RevokeKey(o.name, why))
	case kind == 1:
		k := pick(d, w.anyOwner(d).keys...)
		k.revoked = true
		w.note("  a key of %s", k.owner.name)
		w.publish(w.fleet.RevokeKey(w.realKey[k].PublicKey().ID().String(), why))
	case kind == 2:
		o, revision := pick(d, w.browser, w.files, w.cleaner), pick(d, "1", "2")
		o.revokedRevisions = append(o.revokedRevisions, revision)
		w.note("  %s@%s", o.name, revision)
		w.publish(w.fleet.RevokeRevision(o.name, revision, why))
	case kind == 3 && len(w.approvals) > 0:
		a := recent(d, w.approvals)
		a.revoked = true
		w.publish(w.fleet.RevokeClaim(w.realApproval[a], why))
	case len(w.claims) > 0:
		c := recent(d, w.claims)
		c.revoked = true
		w.note("  claim %s", w.realClaim[c].id)
		w.publish(w.fleet.RevokeClaim(w.realClaim[c].id, why))
	default:
		w.publish(w.fleet.Renew())
	}
}

func (w *world) endKeys(o *owner, after time.Duration) {
	w.note("  %s, after %v", o.name, after)
	for _, k := range o.keys {
		k.retires = min(k.retires, w.now+after)
	}
}

func (w *world) rotate(d dice) {
	o, overlap := w.anyOwner(d), pick(d, 0, 90*time.Minute)
	if retired := w.now >= o.keys[len(o.keys)-1].retires; retired {
		w.enrollAgain(o)
		return
	}
	w.endKeys(o, overlap)
	w.publish(w.fleet.Rotate(o.name, w.newKey(o), overlap))
}

// enrollAgain brings a retired name back on its old terms, which rotation refuses to do.
func (w *world) enrollAgain(o *owner) {
	w.note("  %s, enrolled again", o.name)
	terms, _ := w.fleet.Bundle().Key(w.realKey[o.keys[0]].PublicKey().ID())
	terms.Public, terms.NotBefore, terms.NotAfter = w.newKey(o), time.Time{}, time.Time{}
	w.publish(w.fleet.Enroll(terms))
}

func (w *world) retire(d dice) {
	o := w.anyOwner(d)
	w.endKeys(o, 0)
	w.publish(w.fleet.Retire(o.name))
}

func (w *world) expire(d dice) {
	if by := pick(d, time.Hour, 2*time.Hour, 2*time.Hour, 2*day, 8*day); w.now+by < forever {
		w.note("  by %v", by)
		w.now += by
		w.changes++
		w.fleet.Advance(by)
	}
}
