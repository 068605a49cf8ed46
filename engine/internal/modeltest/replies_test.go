package modeltest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
)

// A reply is what a tool is about to send back.
type reply struct {
	signer   *key
	revision string
	labels   []label
	texts    []string
	// damage is "", "stripped" or "corrupted".
	damage string
	claim  *claim
	// lie is "", or how a sanitizer misstates its inputs: "adds" or "omits".
	lie string
}

func (w *world) anyReply(d dice, r request) reply {
	adapter := w.files
	if r.sink == browse || r.sink == fetch {
		adapter = w.browser
	}
	p := reply{revision: pick(d, "1", "2", "2", ""), labels: []label{bottom}}
	if d.oneIn(8) {
		p.damage = pick(d, "stripped", "stripped", "corrupted")
	}
	switch {
	case r.sink == clean && len(r.passed) > 0:
		adapter, p.claim = w.cleaner, w.anyClaim(d)
		if d.oneIn(10) {
			p.labels = []label{d.label()}
		}
		if d.oneIn(8) {
			p.lie = pick(d, "adds", "omits")
		}
	case d.oneIn(4):
		p.labels = []label{d.label(), d.label()}
	default:
		p.labels = []label{d.label()}
	}
	p.signer = recent(d, adapter.keys)
	for i := range p.labels {
		p.texts = append(p.texts, fmt.Sprint("text ", len(w.realValue), ".", i))
	}
	if len(p.texts) == 1 && d.oneIn(6) {
		p.texts[0] = pick(d, "alice", "bob")
	}
	return p
}

func (w *world) anyClaim(d dice) *claim {
	if len(w.claims) > 0 && d.oneIn(4) {
		return recent(d, w.claims)
	}
	c := &claim{
		signer:  recent(d, pick(d, w.wide, w.wide, w.narrow).keys),
		adapter: w.cleaner,
		sinks:   pick(d, anyGate, d.subset(anyGate)|shell.bit),
		removes: pick(d, anyTaint, anyTaint, web, mail|ads),
		adds:    pick(d, 0, bob, everyone, everyone),
		lasting: d.oneIn(2), unlabeled: d.oneIn(2) && !w.labeledOnly,
		expires: w.now + pick(d, 90*time.Minute, 30*day+30*time.Minute),
	}
	if d.oneIn(15) {
		c.adapter = w.files
	}
	signed, id, err := capability.Declare(w.realKey[c.signer], capability.Terms{
		Pin: w.fleet.Pin(), Adapter: c.adapter.name, Tool: clean.name,
		NotBefore: w.fleet.Now(), Expires: w.fleet.Now().Add(c.expires - w.now),
		Removes: taintNames(c.removes), AddsReaders: readerNames(c.adds), Sinks: gateNames(c.sinks),
		Lasting: c.lasting, Unlabeled: c.unlabeled,
	})
	w.fleet.Must(err)
	w.claims, w.realClaim[c] = append(w.claims, c), declaration{signed, id}
	w.note("  claim %s by %s: %+v", id, c.signer.owner.name, *c)
	return c
}

// seal returns the bytes of a reply, and whether it names just the inputs given.
func (w *world) seal(p reply, attempt engine.Attempt) (sealed []byte, namesAll bool) {
	header := envelope.Header{Tool: attempt.Tool, Nonce: attempt.Nonce}
	if p.claim != nil {
		header.Declaration = w.realClaim[p.claim].signed
		for _, input := range attempt.Inputs {
			header.Inputs = append(header.Inputs, envelope.DigestOf(input.Content))
		}
		first := header.Inputs[0]
		namesAll = p.lie != "omits" ||
			!slices.ContainsFunc(header.Inputs, func(d envelope.Digest) bool { return d != first })
		switch p.lie {
		case "adds":
			header.Inputs = append(header.Inputs, envelope.DigestOf([]byte("never given")))
		case "omits":
			header.Inputs = header.Inputs[:1]
		}
	}
	var parts []envelope.Part
	for i, text := range p.texts {
		parts = append(parts, envelope.Part{
			Label: p.labels[i].real(), ContentType: "text/plain", Content: []byte(text),
		})
	}
	var options []envelope.Option
	if p.revision != "" {
		options = append(options, envelope.WithRevision(p.revision))
	}
	sealed, err := w.fleet.Sealer(w.realKey[p.signer], options...).Seal(header, parts...)
	w.fleet.Must(err)
	return sealed, namesAll
}

func (w *world) run(d dice, r request, call *engine.Call, strip bool) {
	p := w.anyReply(d, r)
	if strip {
		p.damage = "stripped"
	}
	w.note("  %s@%s replies %v %s %s", p.signer.owner.name, p.revision, p.labels, p.damage, p.lie)
	var namesAll bool
	handle, err := call.Run(w.ctx, func(_ context.Context, attempt engine.Attempt) (response engine.Response, _ error) {
		response.Body, namesAll = w.seal(p, attempt)
		switch p.damage {
		case "stripped":
			response.Body = []byte(p.texts[0])
		case "corrupted":
			seal, err := envelope.Inspect(response.Body)
			w.fleet.Must(err)
			response.Body[bytes.Index(response.Body, seal.Signature)]++
		}
		return response, nil
	})
	w.fleet.Must(err)

	var own []source
	for _, signed := range p.labels {
		o := w.verify(p.signer, p.revision, signed)
		if p.damage != "" || p.lie == "adds" {
			o = &origin{label: top, absent: p.damage == "stripped"}
		}
		own = append(own, source{origin: o})
	}
	var accepted *claim
	if p.claim != nil && namesAll && p.claim.adapter == p.signer.owner && own[0].signer != nil {
		accepted = p.claim
	}
	// Most results of a gate are let go, so that the next call passes the same value.
	if r.sink.bit == 0 || d.oneIn(8) {
		w.holdResult(r.session, handle, p, own, w.inherited(r, accepted))
	}
	// The policy does not state what the tool writes of its own, so its result counts for that.
	if r.sink.writesNotes {
		w.notes = slices.Concat(w.notes, own)
	}
}

// holdResult holds a result, and each of its parts if it has several. A
// stripped result has one, which stands in for each.
func (w *world) holdResult(s *session, handle engine.Value, p reply, own, inherited []source) {
	if p.damage == "stripped" {
		for range 2*len(own) - 1 {
			w.hold(s, handle, p.texts[:1], slices.Concat(own[:1], inherited)...)
		}
		return
	}
	w.hold(s, handle, p.texts, slices.Concat(own, inherited)...)
	if len(own) > 1 {
		for i := range own {
			w.hold(s, handle.Parts[i], p.texts[i:i+1], slices.Concat(own[i:i+1], inherited)...)
		}
	}
}
