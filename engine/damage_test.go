package engine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/loss"
	"github.com/labelseal/labelseal/lattice"
)

// A forgetful database leaves one member out of the records whose kind has a prefix.
type forgetful struct {
	store.Store
	kind, member string
}

func (s *forgetful) Get(ctx context.Context, key store.Key) (store.Record, error) {
	record, err := s.Store.Get(ctx, key)
	var value any
	if s.member != "" && strings.HasPrefix(key.Kind, s.kind) && json.Unmarshal(record.Data, &value) == nil {
		s.forget(value)
		record.Data = must(json.Marshal(value))
	}
	return record, err
}

func (s *forgetful) forget(value any) {
	switch value := value.(type) {
	case map[string]any:
		delete(value, s.member)
		for _, child := range value {
			s.forget(child)
		}
	case []any:
		for _, child := range value {
			s.forget(child)
		}
	}
}

func TestRecordThatLacksAMemberIsNeverClean(t *testing.T) {
	for member, kind := range map[string]string{
		"sources": "store", "paths": "store", "path": "store/", "at": "store/", "below": "store/",
		"nonce": "call/", "labels": "call/",
	} {
		database := &forgetful{Store: store.NewMemory()}
		r := newRig(t, files, func(c *engine.Config) { c.Store = database })
		r.download("/a/finished")
		c := r.chat()
		c.allows("fs/download", at("/a/running"))
		must(c.allows("fs/read", at("/a")).Suspend(t.Context(), "key"))

		database.kind, database.member = kind, member
		call, resumeErr := c.Resume(t.Context(), "key")
		value, err := call.Run(t.Context(), bare)
		if cmp.Or(resumeErr, err) == nil && !value.Label.IsTop() {
			t.Errorf("without %s, the result is %s", member, value.Label)
		}
	}
}

func (r *rig) put(key store.Key, data string) {
	must(r.store.Swap(r.Context(), key, 0, store.NewRecord([]byte(data), time.Time{})))
}

func TestStoreWithOnlyAListOfSourcesHasThemAtEveryPath(t *testing.T) {
	r := newRig(t, files)
	r.put(store.Key{Kind: "store", ID: "disk"}, fmt.Sprintf(`{"sources":[{"origin":{},"label":%s}]}`, must(json.Marshal(web))))
	r.wantFile("/a", web)
}

func TestLostWritesMakeEveryStoreTop(t *testing.T) {
	r := newRig(t, files)
	r.put(store.Key{Kind: loss.Kind, ID: loss.ID}, "{}")
	r.wantFile("/a", lattice.Top())
}

func TestRollbackIsSeenThoughTheContextHasGrownAgain(t *testing.T) {
	database := &rewindable{Store: store.NewMemory()}
	c := newRig(t, func(c *engine.Config) { c.Store = database }).chat()
	started := len(database.undo)
	c.after(web)
	database.rewind(started)
	c.elsewhere().after(clean)
	c.wantContext("TOP")
	c.denies(engine.Top, "shell/exec", nil)
}

// An overtaken database lets another caller in, once, just before a write of one kind.
type overtaken struct {
	store.Store
	kind  string
	other func()
}

func (s *overtaken) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if other := s.other; other != nil && key.Kind == s.kind {
		s.other = nil
		other()
	}
	return s.Store.Swap(ctx, key, old, next)
}

func TestReadThatIsOvertakenStillRaisesTheContext(t *testing.T) {
	database := &overtaken{Store: store.NewMemory(), kind: "session"}
	c := newRig(t, func(c *engine.Config) { c.Store = database }).chat()
	page := c.page(web)
	database.other = func() { c.elsewhere().after(mail) }
	c.read(page)
	c.wantContext("{mail, web}")
}

func TestCallThatIsOvertakenDoesNotGetThePlanToo(t *testing.T) {
	database := &overtaken{Store: store.NewMemory(), kind: "plans"}
	c := newRig(t, withRules(planRules), func(c *engine.Config) { c.Store = database }).chat().planPost().after(web)
	database.other = func() { c.elsewhere().allows("chat/post", post) }
	c.denies(engine.Tainted, "chat/post", post)
}

func TestRollbackOfAnotherReplicasReadIsSeen(t *testing.T) {
	database := &rewindable{Store: store.NewMemory()}
	c := newRig(t, func(c *engine.Config) { c.Store = database }).chat()
	started := len(database.undo)
	c.elsewhere().after(web)
	c.denies(engine.Tainted, "shell/exec", nil)
	database.rewind(started)
	c.denies(engine.Top, "shell/exec", nil)
}

func TestLostHandleStaysLostAndSharesNothing(t *testing.T) {
	database := &rewindable{Store: store.NewMemory()}
	r := newRig(t, func(c *engine.Config) { c.Store = database })
	c, started := r.chat(), len(database.undo)
	c.allows("shell/exec", nil)
	r.fleet.Must(c.elsewhere().End(t.Context()))
	c.denies(engine.Top, "shell/exec", nil)
	database.rewind(started)
	c.denies(engine.Top, "shell/exec", nil)

	_, err := r.engine.Session("other").Read(t.Context(), chat{r.engine.Session("one"), r}.page(web).ID)
	r.wantError(err, engine.UnknownValue)
}

const busyRules = `
version: 1
sinks:
  fs/copy: {tolerates: top, store: disk, writes: [web], entries: [from, to], hold: auto}
  fs/run: {acts_on_store: disk, on_deny: ask, repeatable: true, plannable: true}
sources:
  fs/*: {label: [web], fields: [{at: /id, label: []}]}
`

// busyDay is steps that use plans, questions, tickets, stores and requests.
func busyDay(r *rig, task []byte) []func() error {
	var (
		ctx      = r.Context()
		session  *engine.Session
		call     *engine.Call
		question *engine.Question
		ticket   string
	)
	egress := func(tool, arguments string) func() error {
		return func() (err error) {
			asked := request(tool, arguments)
			if question != nil {
				asked.Consent, question = question.YesForSession(), nil
			}
			call, err = session.Egress(ctx, asked)
			if denial, _ := errors.AsType[*engine.Denial](err); denial.Question() != nil {
				question, err = denial.Question(), nil
			}
			return err
		}
	}
	return []func() error{
		func() (err error) { session, err = r.engine.NewSession(ctx, "chat"); return err },
		func() error { return session.Plan(ctx, engine.PlannedCall{Tool: "fs/run"}) },
		func() error { return session.HoldResults(ctx, "fs/run") },
		egress("fs/copy", `{"from": "/b", "to": "/c"}`), egress("fs/copy", `{"from": "/a", "to": "/b"}`),
		func() error { _, err := call.Suspend(ctx, "key"); return err },
		func() (err error) { call, err = session.Resume(ctx, "key"); return err },
		func() error { _, err := call.RunAndRead(ctx, answering(`{"id": 1}`)); return err },
		egress("fs/run", "{}"),
		func() (err error) { ticket, err = session.Ticket(ctx); return err },
		func() error { return session.Redeem(ctx, ticket) },
		egress("fs/run", "{}"), egress("fs/run", "{}"),
		func() error { return r.tryClear(engine.Clearance{Unfinished: true}) },
		func() error { _, err := r.engine.DescribeStore(ctx, "disk", ""); return err },
		func() error { _, err := r.engine.Stores(ctx); return err },
		egress("fs/copy", `{"from": "/a", "to": "/b"}`),
		func() error { return r.tryClear(engine.Clearance{}) },
		func() error { _, err := call.RunAndRead(ctx, bare); return err },
		func() error { _, err := session.Ingest(ctx, "fs/copy", engine.Response{}); return err },
		func() error { _, _, err := session.Receive(ctx, engine.Response{Body: task}); return err },
	}
}

func TestNoFaultOfTheDatabaseIsLostOnABusyDay(t *testing.T) {
	spoiling, fleet := &trippingStore{}, newRig(t, withRules(busyRules))
	task := fleet.agent("agents/a").chat().handOff("agents/b", nil)
	r := fleet.agent("agents/b", func(c *engine.Config) { c.Store = spoiling })
	for nth := 0; nth == 0 || spoiling.tripped(); nth++ {
		*spoiling = trippingStore{Store: store.NewMemory(), left: nth}
		r.restart()
		for i, step := range busyDay(r, task) {
			if err := step(); errors.Is(err, engine.StoreFailed) != spoiling.tripped() || err != nil && !spoiling.tripped() {
				t.Fatalf("operation %d spoiled: step %d gives %v", nth, i, err)
			} else if err != nil {
				break
			}
		}
	}
}
