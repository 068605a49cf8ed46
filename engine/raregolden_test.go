package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

// The files in testdata/rare hold the members that records have only in uncommon cases.
var newRareRecords = flag.String("new-rare-records", "", "write records into this new `file` of testdata/rare")

const rareRules = `
version: 1
unlabeled: review
stores:
  disk: {paths: [{path: ["/srv/.env"], label: {taints: [], readers: [me]}}]}
sinks:
  shell/exec: {}
  page/render: {}
  web/*: {tolerates: top, repeatable: true}
  text/*: {tolerates: top}
  tools/*: {tolerates: top}
  chat/post: {plannable: true, arguments: {body: {tolerates: [web]}}}
  mail/send: {recipients: [to], arguments: {copies: {max: 1}}, on_deny: review}
  vault/open: {audience: [], deny: true, on_deny: review}
  log/append: {tolerates: top, store: log, writes: [web]}
  fs/write: {tolerates: top, store: disk, writes: [], entries: [path]}
  fs/read: {tolerates: top, reads_store: disk, entries: [path]}
  fs/run: {acts_on_store: disk, entries: [path]}
  fs/move: {tolerates: top, store: disk, writes: [web], entries: [from, to], names_only: true}
sources:
  fs/*: {label: []}
  fs/move: {label: [web], require_annotations: true, fields: [{at: /id, is: integer, label: []}]}
`

func TestRareGoldenRecordsOpenWhole(t *testing.T) {
	if *newRareRecords != "" {
		writeRareRecords(t, filepath.Join("testdata", "rare", *newRareRecords))
	}
	eachGoldenFile(t, "rare", withRules(rareRules), func(r *rig, g goldenRecords) {
		useRareStores(r)
		useRareCalls(r, g)
		useRareHistory(r, g)
	})
}

func useRareStores(r *rig) {
	for path, want := range map[string]lattice.Label{
		"/a": web, "/many": clean, "/other": clean, "/moved": web.Join(onlyFor("me")),
	} {
		r.wantFile(path, want)
	}
	r.fleet.Must(r.engine.ClearStore(r.Context(), "log", flow.Clearance{Reason: "checked"}))
	if log := must(r.engine.DescribeStore(r.Context(), "log", "")); len(log.Unfinished) != 65 || log.Label != web {
		r.Errorf("after a clear, %d unfinished calls leave %s", len(log.Unfinished), log.Label)
	}
	r.restart(withRules(strings.Replace(rareRules, "sources:", "sources:\n  fs/n3: {label: [mail]}", 1)))
	r.wantFile("/many", mail)
}

func useRareCalls(r *rig, g goldenRecords) {
	ctx, c := r.Context(), chat{r.engine.Session("golden"), r}
	moved := responding(engine.Response{Body: []byte(`{"id": 7, "name": "a"}`), Annotation: &clean})
	if shown := must(must(c.Resume(ctx, "move")).RunAndRead(ctx, moved)); shown.Held.ID == "" {
		r.Errorf("the resumed call lost its fields: %+v", shown)
	}
	review := must(r.engine.Review(ctx, g.Waiting))
	if !review.Approved || len(review.Parts) != 1 {
		r.Errorf("the review is %+v", review)
	}
	must(c.Egress(ctx, rareMail(g.Named["secret"])))
	must(r.engine.Review(ctx, g.Named["guess"]))
	c.allows("shell/exec", args{"text": engine.Value{ID: g.Named["quoted"]}})
	_, err := c.Read(ctx, g.Named["quarantined"])
	r.wantError(err, engine.ErrQuarantined)
	r.wantError(c.Redeem(ctx, g.Named["ticket"]), nil)
	planner := chat{r.engine.Session("planner"), r}
	planner.allows("chat/post", args{"to": "bob", "body": "open"})

	r.restart(func(c *engine.Config) {
		c.Policy.Unlabeled = rule.Admit
		c.Agent = &engine.Agent{Name: "agents/b", Sealer: r.tools, Accepts: []string{"agents/*"}}
	})
	if task := r.chat().receive(g.Request); task.Reason != engine.Replayed {
		r.Errorf("the request is taken again: %+v", task)
	}
}

func useRareHistory(r *rig, g goldenRecords) {
	if denial := must(r.engine.Denial(r.Context(), g.Named["audited"])); !denial.Audited || denial.Omitted != 1 {
		r.Errorf("the denial omits %d", denial.Omitted)
	}
	refetched := func(i engine.Incident) bool { return i.Refetched == 2 && i.Peer == "replica" && i.Revision == "r1" }
	if incidents := must(r.engine.Incidents(r.Context())); !slices.ContainsFunc(incidents, refetched) {
		r.Errorf("the incidents are %+v", incidents)
	}
	if info := must(r.engine.Describe(r.Context(), "fork")); info.Parent != "golden" || !info.Label.IsTop() {
		r.Errorf("the fork is %+v", info)
	}
}

func rareMail(attachment string) engine.Request {
	mail := request("mail/send", args{"to": "eve", "copies": 2})
	mail.Attachments = []engine.Attachment{{ID: attachment, Argument: "file"}}
	return mail
}

func writeRareRecords(t *testing.T, path string) {
	database, ctx := &journal{Store: store.NewMemory()}, t.Context()
	r := newRig(t, withRules(rareRules), func(c *engine.Config) { c.Store = database })
	writeRareStores(r)
	c, g := chat{must(r.engine.NewSession(ctx, "golden")), r}, goldenRecords{Named: map[string]string{}}
	writeRareCalls(c, &g)
	writeRareHistory(c, &g)

	g.Request = r.agent("agents/a").chat().handOff("agents/b", nil)
	receiver := r.agent("agents/b", func(c *engine.Config) { c.Store = database })
	chat{receiver.engine.Session("golden"), receiver}.receive(g.Request)
	database.save(r, path, g)
}

func writeRareStores(r *rig) {
	ctx := r.Context()
	r.save("/cleared", web)
	r.clear(flow.Clearance{Seen: r.version(), Unfinished: true})
	key := r.fleet.Add(toolsKey)
	r.fleet.Must(r.fleet.RevokeRevision("deployed", "never used", "faulty"))
	r.deploy(key, "r", enoughToFold)
	c := r.chat()
	for n := range 260 {
		must(c.IngestSeen(ctx, fmt.Sprint("fs/n", n), engine.Response{}))
	}
	c.hold("fs/write", at("/many"), bare)
	c = r.chat()
	for range 65 {
		c.allows("log/append", nil)
	}
	for _, session := range must(r.engine.Sessions(ctx)) {
		r.fleet.Must(r.engine.Session(session.Name).End(ctx))
	}
}

func writeRareCalls(c chat, g *goldenRecords) {
	r, ctx := c.r, c.r.Context()
	secret, page := c.page(onlyFor("me")), c.page(web)
	must(c.allows("fs/move", args{"from": "/srv/.env", "to": "/moved", "note": page}).Suspend(ctx, "move"))
	c.denies(engine.Tainted, "fs/run", at("/moved"))

	g.Waiting = c.EgressTurn(ctx, rareMail(secret.ID))[0].Denial.ID
	r.approve(g.Waiting)
	c.denies(engine.Forbidden, "vault/open", args{"pin": secret})
	g.Named["guess"] = c.denial(engine.Forbidden, "vault/open", args{"pin": "text"}).ID

	good, _ := r.declare(lasting)
	quoted := c.quote(good, page)
	c.denies(engine.Tainted, "page/render", args{"text": quoted})
	foreign, _ := r.declare(func(terms *capability.Terms) { terms.Adapter = "another" })
	c.quote(foreign, page)
	g.Named["secret"], g.Named["quoted"], g.Named["ticket"] = secret.ID, quoted.ID, must(c.Ticket(ctx))

	planner := chat{must(r.engine.NewSession(ctx, "planner")), r}
	planned := engine.PlannedCall{Tool: "chat/post", Arguments: []byte(`{"to": "bob"}`), Open: []string{"body"}}
	r.fleet.Must(planner.Plan(ctx, planned))
	planner.after(web)
}

func writeRareHistory(c chat, g *goldenRecords) {
	r, ctx := c.r, c.r.Context()
	key := toolsKey
	key.Name, key.Tools = "stale", []string{"web/*"}
	sealer := r.fleet.Sealer(r.fleet.Add(key), envelope.WithRevision("r1"))
	unbound := r.fleet.Seal(sealer, envelope.Header{Tool: "web/fetch", Status: new(200)}, web, "text")
	stale := responding(engine.Response{Body: unbound, Peer: "replica"})
	_, err := c.allows("web/fetch", nil).Run(ctx, stale)
	quarantined, _ := errors.AsType[*engine.Quarantined](err)
	g.Named["quarantined"] = quarantined.Value
	page := must(c.Ingest(ctx, "web/fetch", engine.Response{Body: unbound}))

	fork := chat{must(c.Fork(ctx, "fork")), r}
	must(fork.IngestSeen(ctx, "web/fetch", engine.Response{}))
	fork.denies(engine.Top, "shell/exec", nil)

	r.restart(auditMode, func(c *engine.Config) { c.Policy.Unlabeled = rule.Refetch })
	c = chat{r.engine.Session("golden"), r}
	_, _ = c.allows("web/fetch", nil).Run(ctx, stale)
	g.Named["audited"] = c.allows("shell/exec", args{"all": slices.Repeat([]any{page}, 65)}).Overridden().ID
}
