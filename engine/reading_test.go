package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

const deskRules = `
version: 1
groups: {support: [sam]}
sinks:
  web/*: {tolerates: top}
  desk/*: {tolerates: top}
  desk/held: {tolerates: top, hold: true}
  mine/order: {audience: [], arguments: {customer: {one_of: [$user]}}}
  mine/case: {deny: true, cases: [{when: {customer: {one_of: [$user]}}, deny: false}]}
  chat/reply: {audience: [$user]}
  chat/staff: {audience: ["group:staff"]}
  mail/send: {recipients: [to]}
  notes/write: {tolerates: top, store: notes, entries: [path]}
  notes/import: {tolerates: top, store: notes, entries: [path]}
  notes/save: {tolerates: top, store: notes, entries: [path], writes: {taints: [], readers: [$user]}}
  notes/read: {tolerates: top, reads_store: notes, entries: [path]}
sources:
  desk/profile: {label: {taints: [], readers: [$user]}}
  desk/held: {label: {taints: [], readers: ["group:staff"]}}
  desk/faq: {label: []}
  desk/own-*: {label: {taints: [], readers: [$user]}}
  desk/order: {label: [], readers_at: /owner}
  desk/polite: {label: [], readers_at: /owner, error_label: []}
  desk/search: {label: [], readers_at: /rows/*/owner, readers_also: ["group:support"]}
  desk/teams: {label: [], readers_at: /*/rows/*/owner}
  desk/either:
    label: []
    readers_at: /owner
    cases:
      - {when: {kind: {one_of: [faq]}}, readers_at: false}
      - {when: {kind: {one_of: [bill]}}, readers_at: /payer}
  desk/mail:
    label: [mail]
    fields:
      - {at: /*, when: {from: {one_of: [$user]}}, label: []}
      - {at: /*/to, one_of: [$user], label: []}
  notes/*: {label: []}
  notes/import: {label: [], readers_at: /rows/*/owner}
stores:
  notes: {paths: [{path: [/own/**], label: {taints: [], readers: [$user]}}]}
`

func newDesk(t *testing.T, more ...string) *rig {
	return newRig(t, withRules(deskRules+strings.Join(more, "\n")))
}

func (r *rig) chatOf(user string, groups ...string) chat {
	r.sessions++
	option := engine.ForUser(engine.User{Name: user, Groups: groups})
	return chat{must(r.engine.NewSession(r.Context(), fmt.Sprint("chat-", r.sessions), option)), r}
}

func (c chat) labelNow() lattice.Label {
	info, _ := c.r.engine.Describe(c.r.Context(), c.Name()) // on error it is TOP
	return info.Label
}

// told returns what the model is given of a result, or why it is dropped. A drop must change nothing.
func (c chat) told(tool string, arguments any, run engine.Tool) string {
	c.r.Helper()
	before := c.labelNow()
	content, err := c.allows(tool, arguments).RunAndRead(c.r.Context(), run)
	if dropped, ok := errors.AsType[*engine.Quarantined](err); ok {
		if content.Parts != nil || c.labelNow() != before || dropped.Review != "" {
			c.r.Errorf("a dropped result left %v, and the context %s", content, c.labelNow())
		}
		return string(dropped.Reason)
	}
	c.r.fleet.Must(err)
	text := string(content.Parts[0].Content)
	if content.LeftOut {
		text += " and a note"
	}
	return text
}

func (c chat) wantTold(want, tool string, arguments any, run engine.Tool) {
	c.r.Helper()
	if got := c.told(tool, arguments, run); got != want {
		c.r.Errorf("%s: the model was told %s, want %s", tool, got, want)
	}
}

func TestOnlyTheUsersOwnNameIsTheUser(t *testing.T) {
	r := newDesk(t)
	for user, values := range map[string][]string{
		"alice": {`"alice"`, `"bob"`, `"Alice"`, `"$user"`, `["alice","bob"]`, `7`},
		"42":    {`42`, `42.0`, `"042"`, `4.2e1`, `43`},
		"a*":    {`"a*"`, `"ab"`},
		"true":  {`"true"`, `true`},
		"1e3":   {`"1e3"`, `1000`, `1e3`},
	} {
		c := r.chatOf(user)
		for tool, reason := range map[string]engine.Reason{"mine/order": engine.Argument, "mine/case": engine.Forbidden} {
			c.allows(tool, `{"customer":`+values[0]+`}`)
			for _, value := range values[1:] {
				c.denies(reason, tool, `{"customer":`+value+`}`)
			}
			for _, value := range []string{`""`, `"$user"`, values[0]} {
				r.chat().denies(reason, tool, `{"customer":`+value+`}`)
			}
		}
	}
}

func TestUserAsReaderAndAudience(t *testing.T) {
	r := newDesk(t)
	alice, nobody := r.chatOf("alice"), r.chat()
	alice.shown("desk/profile", nil, bare)
	for _, c := range []chat{alice, alice.fork()} {
		c.allows("chat/reply", nil)
		c.allows("mail/send", args{"to": "alice"})
		c.denies(engine.Reader, "mail/send", args{"to": "bob"})
		c.denies(engine.Reader, "mail/send", args{"to": "$user"})
	}
	nobody.allows("chat/reply", nil)
	nobody.shown("desk/profile", nil, bare)
	nobody.denies(engine.Reader, "chat/reply", nil)
	nobody.denies(engine.Reader, "mail/send", args{"to": "$user"})
	r.chat().after(onlyFor("$user")).denies(engine.Reader, "chat/reply", nil)
	alice.wantTold("unreadable", "web/fetch", nil, r.signed(onlyFor("$user")))
}

func TestAFieldCanAskForTheUser(t *testing.T) {
	r := newDesk(t)
	mails := answering(`[{"from":"alice","body":"hers"},{"from":"$user","to":"$user","body":"forged"},{"from":"","to":""}]`)
	for c, want := range map[chat]bool{r.chatOf("alice"): true, r.chatOf("bob"): false, r.chat(): false} {
		content := c.shown("desk/mail", nil, mails)
		view := string(content.Parts[0].Content)
		if strings.Contains(view, "hers") != want || strings.Contains(view, "$user") || strings.Contains(view, `""`) {
			t.Errorf("got %s", view)
		}
		if c.read(engine.Value{ID: content.Held.ID + "/0/body"}); c.labelNow().IsBottom() != want {
			t.Errorf("the context is %s", c.labelNow())
		}
	}
}

func TestUserStaysBoundAcrossSessionsAndPolicies(t *testing.T) {
	r := newDesk(t)
	alice, bob, runtime := r.chatOf("alice"), r.chatOf("bob"), r.chat()
	profile := alice.hold("desk/profile", nil, bare)
	_, err := alice.Give(t.Context(), profile.ID, bob.Session)
	r.wantError(err, engine.Unreadable)
	runtime.read(must(alice.Give(t.Context(), profile.ID, runtime.Session)))
	runtime.allows("mail/send", args{"to": "alice"})
	runtime.denies(engine.Reader, "chat/reply", nil)

	alice.shown("desk/faq", nil, bare)
	stricter := strings.Replace(deskRules, "faq: {label: []}", "faq: {label: {taints: [], readers: [$user]}}", 1)
	reader := r.chatOf("carol")
	reader.shown("desk/faq", nil, bare)
	reader.read(must(alice.Give(t.Context(), must(alice.Output(t.Context(), engine.Part{})).ID, reader.Session)))
	r.fleet.Must(r.engine.SetPolicy(t.Context(), must(policy.Parse([]byte(stricter)))))
	alice.allows("chat/reply", nil)
	alice.denies(engine.Reader, "mail/send", args{"to": "bob"})
	reader.denies(engine.Reader, "chat/reply", nil)
}

func TestStoresKeepEachUsersDataApart(t *testing.T) {
	r := newDesk(t)
	alice, bob := r.chatOf("alice"), r.chatOf("bob")
	alice.shown("notes/save", at("/saved"), bare)
	alice.wantTold(`{"rows":[]} and a note`, "notes/import", at("/rows"), answering(`{"rows":[{"owner":"bob"}]}`))
	alice.wantTold("unreadable", "notes/read", at("/rows"), bare)
	alice.shown("notes/read", at("/own/x"), bare)
	alice.shown("notes/write", at("/a"), bare)
	// So many sources are folded.
	for i := range 300 {
		alice.shown(fmt.Sprint("desk/own-", i), nil, bare)
	}
	alice.shown("notes/write", at("/a"), bare)
	for _, path := range []string{"/saved", "/a"} {
		r.chatOf("alice").wantTold("bare", "notes/read", at(path), bare)
		bob.wantTold("unreadable", "notes/read", at(path), bare)
	}
}

func TestGroupsLetTheUserReadAndNobodyElse(t *testing.T) {
	r := newDesk(t)
	c := r.chatOf("alice", "staff")
	value := c.shown("desk/held", nil, bare).Held
	r.chatOf("bob").wantTold("unreadable", "desk/held", nil, bare)

	// The caller's groups replace those of the start.
	demoted := engine.WithCaller(t.Context(), engine.User{Name: "alice"})
	for _, id := range []string{value.ID, value.ID + ".1", value.ID + "/x"} {
		_, err := c.Read(demoted, id)
		r.wantError(err, engine.Unreadable)
		_, err = c.Egress(demoted, request("web/post", args{"text": "$labelseal:" + id}))
		r.wantError(err, engine.ErrDenied)
	}
	if !c.labelNow().IsBottom() {
		t.Errorf("the context gained %s", c.labelNow())
	}
	c.read(value)
	c.allows("chat/reply", nil)

	// That she is in the group does not make her all of it.
	c = r.chatOf("alice", "staff")
	c.shown("desk/profile", nil, bare)
	c.denies(engine.Reader, "chat/staff", nil)
}

func TestASubagentKeepsItsUsersGroups(t *testing.T) {
	r := newDesk(t)
	c := r.chatOf("alice", "staff")
	c.shown("desk/profile", nil, bare)
	call, subagent := c.allows("desk/faq", args{"task": c.hold("desk/held", nil, bare)}), c.fork()
	r.wantError(call.PassTo(t.Context(), r.chatOf("bob").Session), engine.Unreadable)
	r.fleet.Must(call.PassTo(t.Context(), subagent.Session))
	answer := responding(engine.Response{Body: []byte("done"), Subagents: []*engine.Session{subagent.Session}})
	r.chatOf("alice").wantTold("unreadable", "desk/faq", nil, answer)
	c.wantTold("done", "desk/faq", nil, answer)

	// What her model has read, it can tell her other models.
	r.fleet.Must(subagent.SawUnrecorded(t.Context(), "web/fetch"))
	c.wantTold("declared-top", "desk/faq", nil, answer)
	written := must(subagent.Output(t.Context(), engine.Part{}))
	c.read(must(subagent.Give(t.Context(), written.ID, c.Session)))
}

func TestNoWayInShowsWhatTheUserMayNotRead(t *testing.T) {
	for _, mode := range []string{"", "mode: audit", "unlabeled: admit", "unlabeled: review"} {
		r, ctx := newDesk(t, mode), t.Context()
		c, his := r.chatOf("alice"), r.signed(onlyFor("bob"))
		c.wantTold("unreadable", "web/fetch", nil, his)
		c.wantTold("unreadable", "web/fetch", nil, r.signed(clean, onlyFor("bob")))
		c.wantTold("unreadable", "desk/faq", nil, responding(engine.Response{Annotation: new(onlyFor("bob")), Failed: true}))
		c.wantTold("declared-top", "desk/order", nil, responding(engine.Response{
			Body: []byte(`{"owner":"bob"}`), Annotation: new(lattice.Top()),
		}))
		_, err := c.allows("web/fetch", nil).Run(ctx, his)
		r.wantError(err, engine.Unreadable)
		_, err = c.Ingest(ctx, "desk/order", engine.Response{Body: []byte(`{"owner":"bob"}`)})
		r.wantError(err, engine.Unreadable)
		_, err = c.Read(ctx, must(c.Vouch(ctx, "prompt", onlyFor("bob"), engine.Part{})).ID)
		r.wantError(err, engine.Unreadable)
		must(c.allows("web/fetch", nil).Suspend(ctx, "key"))
		_, err = must(r.engine.Session(c.Name()).Resume(ctx, "key")).RunAndRead(ctx, his)
		r.wantError(err, engine.Unreadable)
		if !c.labelNow().IsBottom() || !c.allows("desk/faq", nil).Holds() {
			t.Errorf("%s: the context is %s, or progress would be passed on", mode, c.labelNow())
		}
		c.read(must(c.Vouch(ctx, "prompt", onlyFor("$user"), engine.Part{})))

		// What the model has seen cannot be taken back, so it counts whole.
		content, err := c.allows("desk/search", nil).RunSeen(ctx, answering(`{"rows":[{"owner":"bob"}]}`))
		if r.wantError(err, engine.Unreadable); content.Parts != nil || c.labelNow().ReadableBy("alice") {
			t.Errorf("got %v, and the context %s", content, c.labelNow())
		}
		for _, event := range r.events {
			if event.User != "alice" {
				t.Errorf("%+v does not name the user", event)
			}
		}
	}
}

func TestALostSessionStillKeepsUsersApart(t *testing.T) {
	r := newDesk(t)
	c := r.chatOf("alice")
	r.fleet.Must(c.End(t.Context()))
	for _, session := range []*engine.Session{c.Session, c.fork().Session, r.engine.Session("never-started")} {
		_, err := chat{session, r}.allows("desk/order", nil).RunAndRead(t.Context(), answering(`{"owner":"bob"}`))
		r.wantError(err, engine.Unreadable)
	}
}

// Signed labels keep users apart under a policy that never speaks of them.
func TestALostSessionCouldBeAnyUsersAfterARestart(t *testing.T) {
	r := newRig(t)
	lost := func(name string) chat { return chat{must(engine.New(r.config)).Session(name), r} }
	bobs := r.signed(onlyFor("bob"))
	lost("hers").wantTold("text", "web/fetch", nil, bobs)
	lost("hers").fork()

	must(r.engine.NewSession(t.Context(), "hers", engine.ForUser(engine.User{Name: "alice"})))
	r.fleet.Must(r.engine.Session("hers").End(t.Context()))
	for _, name := range []string{"hers", ""} {
		lost(name).wantTold("unreadable", "web/fetch", nil, bobs)
		lost(name).wantTold("absent", "web/fetch", nil, bare)
		lost(name).wantTold("text", "web/fetch", nil, r.signed(web))
		_, err := lost(name).Fork(t.Context(), "subagent")
		r.wantError(err, engine.UnknownSession)
	}
	must(lost("hers").Fork(engine.WithoutUser(t.Context()), "nobodys"))
	lost("nobodys").wantTold("text", "web/fetch", nil, bobs)
}

func TestAHandOffReachesOnlyAUserWhoMayReadIt(t *testing.T) {
	r := newDesk(t)
	sender, receiver := r.agent("agents/a").chatOf("alice"), r.agent("agents/b")
	sender.wantTold("her card", "desk/profile", nil, answering("her card"))
	hers := receiver.chatOf("alice")
	if hers.read(hers.receive(sender.handOff("agents/b", nil))); hers.labelNow() != onlyFor("alice") {
		t.Errorf("her context there is %s", hers.labelNow())
	}
	for want, body := range map[error][]byte{engine.Unreadable: sender.handOff("agents/b", nil), verify.Absent: nil} {
		_, _, err := receiver.chatOf("bob").Receive(t.Context(), engine.Response{Body: body})
		r.wantError(err, want)
	}
}

func TestTopReachesAUserOnlyIfThePolicySaysSo(t *testing.T) {
	newDesk(t).chatOf("alice").wantTold("absent", "web/fetch", nil, bare)
	newDesk(t).chat().wantTold("bare", "web/fetch", nil, bare)
	newDesk(t, "unlabeled: admit").chatOf("alice").wantTold("bare", "web/fetch", nil, bare)

	r := newDesk(t, "unlabeled: review")
	c := r.chatOf("alice")
	_, err := c.allows("web/fetch", nil).Run(t.Context(), bare)
	held, _ := errors.AsType[*engine.Quarantined](err)
	r.approve(held.Review)
	_, err = c.Give(t.Context(), held.Value, r.chatOf("bob").Session)
	r.wantError(err, engine.Unreadable)
	c.read(engine.Value{ID: held.Value})
}

func TestReadersComeFromTheResult(t *testing.T) {
	r := newDesk(t)
	const same = ""
	for _, row := range [][3]string{
		{"order", `{"owner": "42", "n": 1}`, same},
		{"order", `{"owner":42}`, same},
		{"order", `{"owner":["bob",42,"*"]}`, same},
		{"order", `{"owner":"bob"}`, "unreadable"},
		{"order", `{"owner":[]}`, "unreadable"},
		{"order", `{"owner":["*","$user","group:vip"]}`, "unreadable"},
		{"order", `{"owner":42.0}`, "no-readers"},
		{"order", `{"owner":""}`, "no-readers"},
		{"order", `{"owner":null}`, "no-readers"},
		{"order", `{"owner":[42,{}]}`, "no-readers"},
		{"order", `{"Owner":42}`, "no-readers"},
		{"order", `{"owner":42,"owner":"bob"}`, "no-readers"},
		{"order", `{"owner":42} {"owner":"bob"}`, "no-readers"},
		{"order", `the owner is 42`, "no-readers"},
		{"order", ``, "no-readers"},
		{"search", `{"rows":[{"owner":42}], "total":1}`, same},
		{"search", `{"top":"b","rows":[{"owner":"bob"},{"owner":42}]}`, `{"rows":[{"owner":42}]} and a note`},
		{"search", `{"rows":[{"owner":42},{},7]}`, `{"rows":[{"owner":42}]} and a note`},
		{"search", `{"rows":[],"nearest":"bob"}`, `{"rows":[]}`},
		{"search", `{"rows":{"a":{"owner":42}}}`, "no-readers"},
		{
			"teams", `[{"n":1,"rows":[{"owner":42}]},{"n":2,"rows":[{"owner":7}]},{"n":3}]`,
			`[{"n":1,"rows":[{"owner":42}]},{"rows":[]}] and a note`,
		},
	} {
		c, want := r.chatOf("42", "vip"), row[2]
		if want == same {
			want = row[1]
		}
		c.wantTold(want, "desk/"+row[0], nil, answering(row[1]))
		if strings.Contains(want, "42") {
			c.denies(engine.Reader, "mail/send", args{"to": "carol"})
		}
		c.allows("chat/reply", nil)
	}

	const mixed = `{"rows":[{"owner":"alice"},{"owner":"bob"}]}`
	r.chatOf("sam").wantTold(mixed, "desk/search", nil, answering(mixed))
	nobody := r.chat()
	nobody.wantTold(mixed, "desk/search", nil, answering(mixed))
	nobody.allows("mail/send", args{"to": "sam"})
	nobody.denies(engine.Reader, "mail/send", args{"to": "alice"})
	if nobody.shown("desk/search", nil, answering(`{"rows":[{}]}`)); !nobody.labelNow().IsTop() {
		t.Error("an item with no readers is not TOP")
	}

	c, failure := r.chatOf("alice"), responding(engine.Response{Body: []byte(`{"owner":"alice"}`), Failed: true})
	c.wantTold("no-readers", "desk/order", nil, failure)
	c.wantTold(`{"owner":"alice"}`, "desk/polite", nil, failure)
	const bill = `{"owner":"bob","payer":"alice"}`
	c.wantTold("text", "desk/either", args{"kind": "faq"}, answering("text"))
	c.wantTold(bill, "desk/either", args{"kind": "bill"}, answering(bill))
	c.wantTold("unreadable", "desk/either", nil, answering(bill))
	if !c.read(c.hold("desk/search", nil, answering(mixed))).LeftOut {
		t.Error("a held result lost its note")
	}
}

func TestAFailedLookUpShowsNothing(t *testing.T) {
	r := newRig(t, withRules(deskRules), func(c *engine.Config) {
		c.Directory.Members = func(context.Context, string) ([]string, error) { return nil, errStoreDown }
	})
	for _, tool := range []string{"desk/held", "desk/search"} {
		_, err := r.chatOf("alice").allows(tool, nil).RunAndRead(t.Context(), answering(`{"rows":[{"owner":"bob"}]}`))
		r.wantError(err, engine.LookupFailed)
	}
}

func TestOneKindOfDenialIsOneRowForAllUsers(t *testing.T) {
	r := newDesk(t)
	for i := range 30 {
		c := r.chatOf(fmt.Sprint("user-", i))
		c.denies(engine.Argument, "mine/order", args{"customer": "bob"})
		c.shown("desk/profile", nil, bare)
		c.denies(engine.Reader, "mail/send", args{"to": fmt.Sprint("friend-", i)})
		c.denies(engine.Reader, "mail/send", args{"to": fmt.Sprint("uncle-", i)})
	}
	var rows []string
	for _, count := range must(r.engine.DenialCounts(t.Context())) {
		rows = append(rows, fmt.Sprint(count.Count, " ", count.Detail))
	}
	const want = `60 may not be read by all who would see it; 30 argument "customer" is not one of ["$user"]`
	if got := strings.Join(rows, "; "); got != want {
		t.Errorf("got %s", got)
	}
}

var newReadingRecords = flag.String("new-reading-records", "", "write records into this new `file` of testdata/reading")

func TestGoldenRecordsOfUsersOpenWhole(t *testing.T) {
	const rows = `{"rows":[{"owner":"alice"},{"owner":"bob"}]}`
	if *newReadingRecords != "" {
		r, g := newDesk(t, "unlabeled: review"), goldenRecords{}
		database := &journal{Store: store.NewMemory()}
		r.store.Store = database
		r.deploy(r.fleet.Add(toolsKey), "r", 0)
		c := r.chatOf("alice")
		c.shown("desk/profile", nil, bare)
		c.denies(engine.Reader, "mail/send", args{"to": "bob"})
		must(c.allows("desk/search", nil).Suspend(t.Context(), "key"))
		_, err := c.allows("web/fetch", nil).Run(t.Context(), bare)
		held, _ := errors.AsType[*engine.Quarantined](err)
		r.approve(held.Review)
		g.Named = map[string]string{
			"session": c.Name(), "approved": held.Value, "sifted": c.hold("desk/search", nil, answering(rows)).ID,
		}
		database.save(r, "testdata/reading/"+*newReadingRecords, g)
	}
	for _, file := range must(os.ReadDir("testdata/reading")) {
		r, g := newDesk(t), goldenRecords{}
		r.fleet.Must(json.Unmarshal(must(os.ReadFile("testdata/reading/"+file.Name())), &g))
		r.restart(func(c *engine.Config) { c.Now = func() time.Time { return g.Time } })
		for _, record := range g.Records {
			stored := store.NewRecord([]byte(record.Data), record.Expires)
			must(r.store.Swap(t.Context(), store.Key{Kind: record.Kind, ID: record.ID}, 0, stored))
		}
		c := chat{r.engine.Session(g.Named["session"]), r}
		c.allows("chat/reply", nil)
		resumed := must(must(c.Resume(t.Context(), "key")).RunAndRead(t.Context(), answering(rows)))
		for _, content := range []engine.Content{resumed, c.read(engine.Value{ID: g.Named["sifted"]})} {
			if !content.LeftOut || string(content.Parts[0].Content) != `{"rows":[{"owner":"alice"}]}` {
				t.Errorf("got %q", content.Parts)
			}
		}
		c.allows("mail/send", args{"to": "alice"})
		c.read(engine.Value{ID: g.Named["approved"]})
	}
}
