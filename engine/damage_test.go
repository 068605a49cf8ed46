package engine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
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
	r.put(store.Key{Kind: "store", ID: "disk"},
		fmt.Sprintf(`{"sources":[{"origin":{},"label":%s}]}`, must(json.Marshal(web))))
	r.wantFile("/a", web)
}

func TestLostWritesMakeEveryStoreTop(t *testing.T) {
	r := newRig(t, files)
	seen := r.version()
	r.put(store.Key{Kind: loss.Kind, ID: loss.ID}, "{}")
	r.wantError(r.tryClear(flow.Clearance{Seen: seen}), engine.ErrStoreChanged)
	r.wantFile("/a", lattice.Top())
	r.clear(flow.Clearance{})
	r.wantFile("/a", clean)
}

func TestRollbackIsSeenThoughTheContextHasGrownAgain(t *testing.T) {
	expect := func(c chat) { c.r.fleet.Must(c.allows("local/clean", nil).Expect(t.Context())) }
	for _, grow := range []func(chat){func(c chat) { c.after(web) }, expect} {
		database := &rewindable{Store: store.NewMemory()}
		c := newRig(t, func(c *engine.Config) { c.Store = database }).chat()
		c.r.replaceIn(rules, "clean: {label: []}", "clean: {label: [web]}") // which the other replica lacks
		started := len(database.undo)
		grow(c)
		database.rewind(started)
		grow(c.elsewhere())
		c.wantContext("TOP")
		c.denies(engine.Top, "shell/exec", nil)
	}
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
  web/get: {}
sources:
  web/get: {label: [web], fields: [{at: /id, label: []}]}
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
		egress("web/get", "{}"), func() error { _, err := call.RunAndRead(ctx, answering(`{"id": 1}`)); return err },
		egress("fs/copy", `{"from": "/b", "to": "/c"}`), egress("fs/copy", `{"from": "/a", "to": "/b"}`),
		func() error { _, err := call.Suspend(ctx, "key"); return err },
		func() (err error) { call, err = session.Resume(ctx, "key"); return err },
		func() error { _, err := call.RunAndRead(ctx, answering(`{"id": 1}`)); return err },
		egress("fs/run", "{}"),
		func() (err error) { ticket, err = session.Ticket(ctx); return err },
		func() error { return session.Redeem(ctx, ticket) },
		egress("fs/run", "{}"), egress("fs/run", "{}"),
		func() error { return r.tryClear(flow.Clearance{Unfinished: true}) },
		func() error { _, err := r.engine.DescribeStore(ctx, "disk", ""); return err },
		func() error { _, err := r.engine.Stores(ctx); return err },
		egress("fs/copy", `{"from": "/a", "to": "/b"}`),
		func() error { return r.tryClear(flow.Clearance{}) },
		func() error { _, err := call.RunAndRead(ctx, bare); return err },
		func() error { _, err := session.Ingest(ctx, "fs/copy", engine.Response{}); return err },
		func() error { _, _, err := session.Receive(ctx, engine.Response{Body: task}); return err },
		func() error { _, _, err := session.Receive(ctx, engine.Response{}); return err },
	}
}

func TestNoFaultOfTheDatabaseIsLostOnABusyDay(t *testing.T) {
	spoiling, fleet := &trippingStore{}, newRig(t, withRules(busyRules))
	task := fleet.agent("agents/a").chat().handOff("agents/b", nil)
	r := fleet.agent("agents/b", func(c *engine.Config) { c.Store = spoiling })
	for _, garble := range []bool{false, true} {
		r.spoilEach(spoiling, garble, func() []func() error { return busyDay(r, task) })
	}
}

// spoilEach runs a day once for each of its operations on the database, with that one spoiled.
func (r *rig) spoilEach(spoiling *trippingStore, garble bool, day func() []func() error) {
	for nth := 0; nth == 0 || spoiling.tripped(); nth++ {
		*spoiling = trippingStore{Store: store.NewMemory(), garble: garble, left: nth}
		r.restart()
		for i, step := range day() {
			err, want := step(), error(nil)
			if spoiling.tripped() && !spoiling.deleted {
				want = engine.StoreFailed
			}
			if !errors.Is(err, want) {
				r.Fatalf("operation %d spoiled (garbled: %t): step %d gives %v", nth, garble, i, err)
			}
			if spoiling.tripped() {
				break
			}
		}
	}
}

func TestReaderThatNoticesARollbackTellsOtherProcesses(t *testing.T) {
	r := newRig(t, files)
	r.download("/page")
	r.fleet.Must(store.Update(t.Context(), r.store, store.Key{Kind: "store", ID: "disk"},
		func(store.Record) (store.Record, error) { return store.Record{}, nil }))
	r.wantFile("/other", lattice.Top())
	r.restart()
	r.wantFile("/other", lattice.Top())
}

// startAgain ends the session, and has an engine start another of the same name.
func (c chat) startAgain(e *engine.Engine) {
	c.r.fleet.Must(e.Session(c.Name()).End(c.r.Context()))
	c.r.fleet.Advance(time.Second)
	must(e.NewSession(c.r.Context(), c.Name()))
}

func TestRollbackIsSeenInASessionThatAnotherReplicaStartedAgain(t *testing.T) {
	database := &rewindable{Store: store.NewMemory()}
	r := newRig(t, func(c *engine.Config) { c.Store = database })
	c := r.chat().after(web).after(mail)
	c.startAgain(must(engine.New(r.config)))
	started := len(database.undo)
	chat{r.engine.Session(c.Name()), r}.after(web)
	database.rewind(started)
	chat{r.engine.Session(c.Name()), r}.denies(engine.Top, "shell/exec", nil)
}

func TestHandleDoesNotGoOnInASessionThatWasStartedAgain(t *testing.T) {
	r := newRig(t)
	c := chat{r.engine.Session(r.chat().Name()), r}.after(web)
	c.startAgain(r.engine)
	c.denies(engine.Top, "shell/exec", nil)
}

func TestRollbackToAnEarlierSessionOfTheSameNameIsSeen(t *testing.T) {
	// If no time has passed, only the first session's own handle can tell.
	for _, pause := range []time.Duration{0, time.Second} {
		database := &rewindable{Store: store.NewMemory()}
		r := newRig(t, func(c *engine.Config) { c.Store = database })
		c, started := r.chat(), len(database.undo)
		r.fleet.Must(c.after(web).End(t.Context()))
		r.fleet.Advance(pause)
		must(r.engine.NewSession(t.Context(), c.Name()))
		if database.rewind(started); pause != 0 {
			c.Session = r.engine.Session(c.Name())
		}
		c.denies(engine.Top, "shell/exec", nil)
	}
}

func TestRollbackOfAStoreIsSeenAfterAnotherStoreWasUsed(t *testing.T) {
	database := &rewindable{Store: store.NewMemory()}
	r := newRig(t, moreStores, func(c *engine.Config) { c.Store = database })
	r.chat().allows("fs/download", at("/a"))
	r.chat().hold("fs/remember", nil, bare)
	database.rewind(0)
	r.wantFile("/a", lattice.Top())
}

func TestPlanOfALostSessionWaivesNothing(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat().after(clean).after(onlyFor("general")).planPost()
	key := store.Key{Kind: "session", ID: c.Name()}
	must(r.store.Swap(t.Context(), key, must(r.store.Get(t.Context(), key)).Version, store.Record{}))
	c.denies(engine.Top, "chat/post", post)
}

func TestLostSessionLeavesNothingBehind(t *testing.T) {
	r := newRig(t, quarantine(rule.HoldForReview))
	for _, name := range []string{"lost", "nul\x00"} {
		lost := r.engine.Session(name)
		r.wantError(lost.HoldResults(t.Context(), "web/fetch"), nil)
		_, err := lost.Ingest(t.Context(), "web/fetch", engine.Response{})
		if dropped, _ := errors.AsType[*engine.Quarantined](err); dropped == nil || dropped.Review != "" {
			t.Errorf("a result that nobody could approve gives %v", err)
		}
		r.store.failGet.Store(new("session")) // the second name must not reach the database
	}
	for _, kind := range []string{"session", "review"} {
		if ids := must(r.store.List(t.Context(), kind)); len(ids) != 0 {
			t.Errorf("there are records of kind %s: %q", kind, ids)
		}
	}
}

func TestSessionOfNoEngineDeniesAWholeTurn(t *testing.T) {
	none, asked := new(engine.Session), request("shell/exec", nil)
	if verdicts := none.EgressTurn(t.Context(), asked, asked); verdicts[0].Denial == nil || verdicts[1].Denial == nil {
		t.Errorf("got %+v", verdicts)
	}
	if ways := none.WaysOn(t.Context(), asked); ways != nil {
		t.Errorf("the ways on are %q", ways)
	}
}

// reviewDay is steps that put a call with a secret up for review, and reject it.
func reviewDay(r *rig) []func() error {
	var (
		ctx     = r.Context()
		session *engine.Session
		secret  engine.Value
		waiting string
	)
	ask := func(byReference bool) func() error {
		return func() error {
			pin := map[bool]any{true: secret, false: "1234"}[byReference]
			_, err := session.Egress(ctx, request("vault/reviewed", args{"pin": pin}))
			if denial, _ := errors.AsType[*engine.Denial](err); denial.Review {
				waiting, err = denial.ID, nil
			}
			return err
		}
	}
	return []func() error{
		func() error { return r.engine.Health(ctx) },
		func() (err error) { session, err = r.engine.NewSession(ctx, "chat"); return err },
		func() (err error) {
			secret, err = session.Vouch(ctx, "vault", onlyFor("me"), engine.Part{Content: []byte("1234")})
			return err
		},
		ask(true), ask(false),
		func() error { return r.engine.Reject(ctx, waiting) },
	}
}

func TestNoFaultOfTheDatabaseIsLostInAReview(t *testing.T) {
	for _, garble := range []bool{false, true} {
		spoiling := &trippingStore{}
		// Under so small a quota, each record is charged at once.
		r := newRig(t, withRules(guessRules), func(c *engine.Config) { c.Store, c.MaxHeldBytes = spoiling, 16<<10 })
		r.spoilEach(spoiling, garble, func() []func() error { return reviewDay(r) })
	}
}

func TestNoFaultOfTheDatabaseIsLostAfterALateWrite(t *testing.T) {
	spoiling := &trippingStore{}
	r := newRig(t, withRules(actingRules), func(c *engine.Config) { c.Store = spoiling })
	r.spoilEach(spoiling, false, func() []func() error {
		left := spoiling.left
		spoiling.left = math.MaxInt
		run := r.chat().allows("fs/run", at("/a"))
		r.download("/a")
		spoiling.left = left
		return []func() error{func() error {
			_, err := run.Run(t.Context(), bare)
			if err == nil {
				t.Error("the call was made")
			} else if errors.Is(err, engine.Tainted) {
				return nil
			}
			return err
		}}
	})
}

func TestNoFailedLookUpLetsACallPass(t *testing.T) {
	left := -1
	lookUp := func() error {
		if left--; left == -1 {
			return errStoreDown
		}
		return nil
	}
	r := newRig(t, withRules(planRules), func(c *engine.Config) {
		c.Directory.Members = func(context.Context, string) ([]string, error) { return []string{"general"}, lookUp() }
		c.Directory.Audience = func(context.Context, string, []byte) (rule.Audience, error) {
			return rule.Audience{}, lookUp()
		}
	})
	for nth, tripped := 0, true; tripped; nth++ {
		left = -1
		c := r.chat().planPost().after(must(web.OnlyFor("group:a", "group:b")))
		left = nth
		err := c.DryRun(t.Context(), request("chat/post", post))
		if tripped = left < 0; tripped != errors.Is(err, engine.LookupFailed) || !tripped && err != nil {
			t.Fatalf("with look-up %d failing, got %v", nth, err)
		}
	}
}

func TestLookUpThatFailsAfterALateWriteStopsTheCall(t *testing.T) {
	seenByAnn := withRules(strings.Replace(actingRules, "on_deny: ask", "audience: [ann]", 1))
	r := newRig(t, seenByAnn, func(c *engine.Config) {
		c.Directory.Members = func(_ context.Context, group string) ([]string, error) {
			return []string{"ann"}, map[string]error{"b": errStoreDown}[group]
		}
	})
	run := r.chat().allows("fs/run", at("/a"))
	r.save("/a", onlyFor("group:a", "group:b"))
	_, err := run.Run(t.Context(), bare)
	r.wantError(err, engine.LookupFailed)
}
