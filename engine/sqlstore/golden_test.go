package sqlstore

import (
	"context"
	"crypto"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
)

// Each folder of testdata holds a store as a release wrote it, and what that
// release saw in it. Add one for a new format, and never change an old one.
var newGolden = flag.String("new-golden", "", "write a store into this new `folder` of testdata")

// goldenTime is far ahead, because sweeps go by the real clock.
var goldenTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

type golden struct {
	Pin       string
	Sessions  []engine.SessionInfo
	Reviews   []engine.Review
	Incidents []engine.Incident
	Denial    *engine.Denial
	// Values holds the ids of the session "holder".
	Values struct{ Page, Quoted, Quarantined string }
}

func (g *golden) look(ctx context.Context, eng *engine.Engine, denial string) {
	g.Sessions, g.Reviews, g.Incidents = must(eng.Sessions(ctx)), nil, must(eng.Incidents(ctx))
	for _, pending := range must(eng.PendingReviews(ctx)) {
		g.Reviews = append(g.Reviews, must(eng.Review(ctx, pending.Denial.ID)))
	}
	g.Denial = must(eng.Denial(ctx, denial))
	for i := range g.Reviews {
		r := &g.Reviews[i]
		r.Epoch, r.Evidence, r.Readers = "", nil, nil // the first release did not show them
	}
}

func TestGoldenStoresOpenWhole(t *testing.T) {
	if *newGolden != "" {
		writeGolden(t, filepath.Join("testdata", *newGolden))
	}
	for _, folder := range must(os.ReadDir("testdata")) {
		if strings.HasPrefix(folder.Name(), recoveredPrefix) {
			continue
		}
		t.Run(folder.Name(), func(t *testing.T) {
			ctx, dir := t.Context(), t.TempDir()
			check(os.CopyFS(dir, os.DirFS(filepath.Join("testdata", folder.Name()))))
			var want golden
			check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "contents.json"))), &want,
				json.RejectUnknownMembers(true)))
			s, pin := database(filepath.Join(dir, "sessions.db")).open(t), must(trust.ParsePin(want.Pin))
			var bundle *trust.Bundle
			memory := store.TrustMemory(s, trust.ForgetOnRestart())
			check(memory.UpdateTrust(ctx, pin, func(kept []byte) (_ []byte, err error) {
				bundle, err = trust.Parse(kept, pin)
				return nil, err
			}))
			eng := must(engine.New(engine.Config{
				Store: s, Trust: bundle, Policy: rules, Now: func() time.Time { return goldenTime },
			}))

			got := want
			got.look(ctx, eng, want.Denial.ID)
			if got, want := goldenJSON(got), goldenJSON(want); got != want {
				t.Errorf("the store holds\n%s\nwant\n%s", got, want)
			}
			useGolden(t, eng, want)
		})
	}
}

func goldenJSON(g golden) string {
	return string(must(json.Marshal(g, jsontext.WithIndent("  ")))) + "\n"
}

// useGolden carries on where writeGolden stopped.
func useGolden(t *testing.T, eng *engine.Engine, g golden) {
	ctx, holder := t.Context(), eng.Session("holder")
	var outcomes []string
	for _, call := range [][2]string{
		{"holder", "shell/exec"}, {"reader", "shell/exec"}, {"fork", "shell/exec"},
		{"reader", "mail/send"}, {"reader", "mail/send"}, {"bare", "notes/add"},
	} {
		outcomes = append(outcomes, outcome(ctx, eng.Session(call[0]), call[1]))
	}
	if want := []string{"allowed", "tainted", "tainted", "allowed", "tainted", "top"}; !slices.Equal(outcomes, want) {
		t.Errorf("the calls gave %q, want %q", outcomes, want)
	}
	if _, err := holder.Egress(ctx, passing("shell/exec", g.Values.Quoted)); err != nil {
		t.Errorf("the sanitized value lost its declaration: %v", err)
	}
	if _, err := holder.Read(ctx, g.Values.Quarantined); !errors.Is(err, engine.ErrQuarantined) {
		t.Errorf("reading the quarantined value gave %v", err)
	}
	if recalled := must(holder.Ingest(ctx, "memory/read", engine.Response{})); recalled.Label != goldenLabel {
		t.Errorf("the tools' shared store is %s", recalled.Label)
	}
	page := must(holder.Read(ctx, g.Values.Page))
	if !reflect.DeepEqual(page.Parts, goldenParts) || page.Label != goldenLabel ||
		!reflect.DeepEqual(page.Status, new(200)) {
		t.Errorf("the page is %+v", page)
	}
}

var (
	goldenLabel = must(testfleet.Tainted("web").OnlyFor("alice", "bob"))
	goldenParts = []engine.Part{
		{ContentType: "text/html", Content: []byte("<p>one\ntwo")},
		{ContentType: "image/png", Content: []byte{0x89, 0, '\n', 0xff}},
	}
)

func passing(tool, id string) engine.Request {
	return engine.Request{Tool: tool, Arguments: must(json.Marshal(map[string]engine.Value{"text": {ID: id}}))}
}

func writeGolden(t *testing.T, dir string) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal("a golden store needs a new folder: ", err)
	}
	ctx, fleet, path := t.Context(), testfleet.New(t), newSQLite(t)
	fleet.Advance(goldenTime.Sub(fleet.Now()))
	fleet.Fleet = must(operator.New(operator.Setup{
		RootSigners: []crypto.Signer{testfleet.Key(t)}, Publisher: testfleet.Key(t), Now: fleet.Now,
	}))
	adapter := trust.Key{Name: "tools", Role: trust.Adapter, Tools: []string{"*"}, Floor: lattice.Bottom()}
	signer := fleet.Sealer(fleet.Add(adapter), envelope.WithRevision("1.4.2"))
	authority := fleet.Add(trust.Key{
		Name: "security", Role: trust.Authority, Tools: []string{"*"},
		Removes: []string{"*"}, AddsReaders: []string{"*"},
	})
	approver := fleet.Add(trust.Key{Name: "on-call", Role: trust.Approver, Tools: []string{"*"}})
	s := path.open(t)
	check(store.TrustMemory(s, trust.ForgetOnRestart()).UpdateTrust(ctx, fleet.Pin(),
		func([]byte) ([]byte, error) { return fleet.File(), nil }))
	config := engine.Config{Store: s, Trust: fleet, Policy: rules, Now: fleet.Now}
	eng := must(engine.New(config))
	g := golden{Pin: fleet.Pin().String()}

	holder, reader, bare := must(eng.NewSession(ctx, "holder")), must(eng.NewSession(ctx, "reader")),
		must(eng.NewSession(ctx, "bare"))
	sealed := must(signer.Seal(envelope.Header{Tool: "web/fetch", Status: new(200)},
		envelope.Part{
			Label: testfleet.Tainted("web"), ContentType: goldenParts[0].ContentType, Content: goldenParts[0].Content,
		},
		envelope.Part{Label: goldenLabel, ContentType: goldenParts[1].ContentType, Content: goldenParts[1].Content}))
	page := must(holder.Ingest(ctx, "web/fetch", engine.Response{Body: sealed, Peer: "replica-1"}))
	declaration, _, err := capability.Declare(authority, capability.Terms{
		Pin: fleet.Pin(), Adapter: "tools", Tool: "text/quote", Removes: []string{"web"}, Sinks: []string{"shell/exec"},
		NotBefore: goldenTime, Expires: goldenTime.Add(time.Hour),
	})
	check(err)
	header := envelope.Header{
		Tool: "text/quote", Declaration: declaration,
		Inputs: []envelope.Digest{envelope.DigestOf(goldenParts[0].Content)},
	}
	quoted := must(holder.Ingest(ctx, "text/quote",
		engine.Response{Body: fleet.Seal(signer, header, lattice.Bottom(), "'quoted'")}, page.Parts[0].ID))
	g.Values.Page, g.Values.Quoted = page.ID, quoted.ID

	must(reader.Read(ctx, must(holder.Give(ctx, page.ID, reader)).ID))
	must(reader.Fork(ctx, "fork"))
	must(reader.Egress(ctx, engine.Request{Tool: "memory/write"}))
	mail := passing("mail/send", quoted.ID)
	mail.Attachments = []engine.Attachment{{ID: page.ID, Argument: "file"}}
	denial := holder.EgressTurn(ctx, mail)[0].Denial
	approved := reader.EgressTurn(ctx, engine.Request{Tool: "mail/send"})[0].Denial
	must(eng.Approve(ctx, must(eng.Review(ctx, approved.ID)), approver, time.Hour))

	unlabeled := engine.Response{Body: []byte("bare"), ContentType: "text/plain", Peer: "replica-2"}
	must(bare.Read(ctx, must(bare.Ingest(ctx, "web/fetch", unlabeled)).ID))
	config.Policy.Unlabeled = rule.HoldForReview
	_, err = must(engine.New(config)).Session("holder").Ingest(ctx, "web/fetch", unlabeled)
	quarantined, _ := errors.AsType[*engine.Quarantined](err)
	g.Values.Quarantined = quarantined.Value

	g.look(ctx, eng, denial.ID)
	check(s.Close())
	check(os.WriteFile(filepath.Join(dir, "sessions.db"), must(os.ReadFile(string(path))), 0o644))
	check(os.WriteFile(filepath.Join(dir, "contents.json"), []byte(goldenJSON(g)), 0o644))
}
