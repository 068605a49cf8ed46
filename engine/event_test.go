package engine_test

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
)

func TestAuditTrailHasIdsAndNoContent(t *testing.T) {
	const secret = "secret"
	var log bytes.Buffer
	r := newRig(t, func(c *engine.Config) { c.Audit = slog.New(slog.NewJSONHandler(&log, nil)) })
	c := r.chat()
	key := r.fleet.Add(trust.Key{Name: "web", Role: trust.Adapter, Tools: []string{"web/*"}, Floor: web})
	call := c.allows("web/fetch", args{secret: secret})
	page := must(call.Run(t.Context(),
		signing(r.fleet.Sealer(key, envelope.WithRevision("1.4")), secret, testfleet.Tainted(secret))))
	c.read(page)
	denial := c.denial(engine.Tainted, "shell/exec", args{secret: page})

	type line struct {
		Level, Msg, Outcome, Reason, ID, Call, Tool, Peer, Signer, Revision string
	}
	var got []line
	for text := range strings.Lines(log.String()) {
		var l line
		r.fleet.Must(json.Unmarshal([]byte(text), &l, json.MatchCaseInsensitiveNames(true)))
		got = append(got, l)
	}
	want := []line{
		{Level: "INFO", Msg: "decision", Outcome: "allowed", ID: call.ID(), Tool: "web/fetch"},
		{
			Level: "INFO", Msg: "ingest", Outcome: "verified", ID: page.ID, Call: call.ID(), Tool: "web/fetch",
			Peer: "replica-1", Signer: "web", Revision: "1.4",
		},
		{Level: "INFO", Msg: "read", ID: page.ID, Tool: "web/fetch"},
		{Level: "WARN", Msg: "decision", Outcome: "denied", Reason: "tainted", ID: denial.ID, Tool: "shell/exec"},
	}
	if !slices.Equal(got, want) || strings.Contains(log.String(), secret) {
		t.Errorf("the log is\n%s", &log)
	}
}

func TestDenialExplainsItself(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	private := c.page(onlyFor("alice"))
	c.read(private)
	page := c.page(web)
	stripped := c.hold("web/fetch", nil, responding(engine.Response{Peer: "\x1b[2J\nreplica"}))
	denial := c.denial(engine.Top, "shell/exec", args{
		"a": c.hold("text/upper", args{"x": page}, r.signed(clean)), "b": stripped,
	})

	kept := must(r.engine.Denial(t.Context(), denial.ID))
	want := strings.NewReplacer("DENIAL", denial.ID, "PRIVATE", private.ID, "PAGE", page.ID,
		"STRIPPED", stripped.ID).Replace(
		`shell/exec denied (top): a referenced result of web/fetch is TOP (absent); decision DENIAL
  web/fetch result PRIVATE from replica-1, signed by tools: may not be read by everyone
    to lift: send it only to its readers, or state the sink's audience
  web/fetch result PAGE from replica-1, signed by tools: brought the taint web
    to lift: pass it through a sanitizer declared for this sink, or tolerate the taint in this argument
  web/fetch result STRIPPED from \x1b[2J\nreplica: is TOP (absent)
    to lift: have the tool send an envelope, or list it under sources; then fetch it in a new session`)
	if kept.Explain() != want || !slices.Equal(kept.Offenders[1].Path, []string{"tool text/upper"}) {
		t.Errorf("got\n%s\nwant\n%s\npath %q", kept.Explain(), want, kept.Offenders[1].Path)
	}
	_, err := r.engine.Denial(t.Context(), "d0")
	r.wantError(err, engine.ErrUnknownDenial)
}

func TestAuditTrailLeavesOutAToolThatIsNoName(t *testing.T) {
	r := newRig(t)
	r.chat().denies(engine.UnknownSink, "the secret is 42", nil)
	if events := r.eventsOf(engine.DecisionEvent); len(events) != 1 || events[0].Tool != "" {
		t.Errorf("got %+v", events)
	}
}
