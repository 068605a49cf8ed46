package engine_test

import (
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

func TestAListedToolGetsNoLessThanItSigned(t *testing.T) {
	r := newRig(t)
	mail := testfleet.Tainted("mail")
	for sealer, want := range map[*envelope.Sealer]lattice.Label{
		r.tools:                               web,
		r.fleet.Sealer(testfleet.Key(t)):      web,
		r.fleet.Adapter("floored", mail, "*"): web.Join(mail),
	} {
		c := r.chat()
		got := c.read(c.hold("local/clean", nil, signing(sealer, "text", clean, web)))
		if got.Label != want || len(got.Parts) != 2 || string(got.Parts[0].Content) != "text" {
			t.Errorf("%d parts, labelled %s, want %s", len(got.Parts), got.Label, want)
		}
	}
	for _, event := range r.eventsOf(engine.IngestEvent) {
		if event.Reason != engine.SignsButStated || event.Outcome != engine.OutcomeStated {
			t.Errorf("no warning: %+v", event)
		}
	}
}

func TestAnEnvelopeThatAnswersNoCallIsContent(t *testing.T) {
	r := newRig(t)
	own := r.fleet.Seal(r.tools, envelope.Header{Tool: "local/clean"}, web, "text")
	another := r.fleet.Seal(r.tools, envelope.Header{Tool: "web/fetch"}, web, "text")
	for body, want := range map[string]lattice.Label{
		string(own): web, string(another): clean, string(own[:40]): lattice.Top(),
	} {
		c := r.chat()
		got := c.read(c.hold("local/clean", nil, responding(engine.Response{Body: []byte(body)})))
		if got.Label != want || string(got.Parts[0].Content) != body {
			t.Errorf("labelled %s, want %s", got.Label, want)
		}
	}
}
