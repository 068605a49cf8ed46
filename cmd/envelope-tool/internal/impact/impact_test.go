package impact_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/impact"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/audit"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// A page is held and sanitized, and the output goes out by reference and is then read. Then a call is approved.
func TestReferencesDeclarationsAndApprovalsAreFollowed(t *testing.T) {
	fleet, ctx, path := testfleet.New(t), t.Context(), filepath.Join(t.TempDir(), "audit.jsonl")
	trail, err := audit.Open(path, func(err error) { t.Error(err) })
	fleet.Must(err)
	defer trail.Close()
	rules, err := policy.Parse([]byte(`{version: 1, sinks: {web/*: {}, text/quote: {tolerates: [web]}, shell/exec: {},
		pay/send: {on_deny: review}}}`))
	fleet.Must(err)
	eng, err := engine.New(engine.Config{
		Store: store.NewMemory(), Trust: fleet, Policy: rules, Audit: slog.New(trail.Handler()),
	})
	fleet.Must(err)
	web, quote := fleet.Adapter("web", testfleet.Tainted("web"), "web/*"), fleet.Adapter("quote", lattice.Bottom(), "*")
	authority := fleet.Add(trust.Key{
		Name: "chief", Role: trust.Authority, Tools: []string{"*"}, Removes: []string{"*"},
	})
	approver := fleet.Add(trust.Key{Name: "oncall", Role: trust.Approver, Tools: []string{"*"}})
	declaration, declared, err := capability.Declare(authority, capability.Terms{
		Pin: fleet.Pin(), Adapter: "quote", Tool: "text/quote", Removes: []string{"web"}, Sinks: []string{"shell/exec"},
		Lasting: true, NotBefore: fleet.Now(), Expires: fleet.Now().Add(time.Hour),
	})
	fleet.Must(err)
	session, err := eng.NewSession(ctx, "chat")
	fleet.Must(err)
	run := func(sealer *envelope.Sealer, header envelope.Header, passed ...engine.Attachment) []engine.Attachment {
		call, err := session.Egress(ctx, engine.Request{Tool: header.Tool, Attachments: passed})
		fleet.Must(err)
		value, err := call.Run(ctx, func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
			header.Nonce = attempt.Nonce
			return engine.Response{Body: fleet.Seal(sealer, header, lattice.Bottom(), "page")}, nil
		})
		fleet.Must(err)
		return []engine.Attachment{{ID: value.ID}}
	}
	page := run(web, envelope.Header{Tool: "web/fetch"})
	run(web, envelope.Header{Tool: "web/unrelated"})
	quoted := run(quote, envelope.Header{
		Tool: "text/quote", Declaration: declaration, Inputs: []envelope.Digest{envelope.DigestOf([]byte("page"))},
	}, page...)
	run(quote, envelope.Header{Tool: "shell/exec"}, quoted...)
	_, err = session.Read(ctx, quoted[0].ID)
	fleet.Must(err)
	_, err = session.Egress(ctx, engine.Request{Tool: "pay/send"})
	denial, _ := errors.AsType[*engine.Denial](err)
	review, err := eng.Review(ctx, denial.ID)
	fleet.Must(err)
	approval, err := eng.Approve(ctx, review, approver, time.Minute)
	fleet.Must(err)
	run(quote, envelope.Header{Tool: "pay/send"})

	for _, c := range []struct {
		keys, claims, calls []string
		sessions            int
	}{
		{keys: []string{"web"}, calls: []string{"text/quote", "shell/exec", "pay/send"}, sessions: 1},
		{keys: []string{"chief"}, calls: []string{"shell/exec", "pay/send"}, sessions: 1},
		{claims: []string{declared.String()}, calls: []string{"shell/exec", "pay/send"}, sessions: 1},
		{keys: []string{"oncall"}, calls: []string{"pay/send"}},
		{claims: []string{approval.String()}, calls: []string{"pay/send"}},
	} {
		target, err := impact.NewTarget(fleet.Bundle(), c.keys, nil, c.claims)
		fleet.Must(err)
		var report impact.Report
		fleet.Must(errors.Join(report.Search(ctx, target, eng), report.ReadAudit(target, []string{path})))
		var calls []string
		for _, call := range report.Calls {
			calls = append(calls, call.Tool)
		}
		if !slices.Equal(calls, c.calls) || len(report.Sessions) != c.sessions {
			t.Errorf("%+v: got %v, in %v", c, calls, report.Sessions)
		}
	}
}
