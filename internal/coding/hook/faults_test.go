package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
)

// A trippingStore fails one operation: the first after it has served left more.
type trippingStore struct {
	store.Store
	left int
}

func (s *trippingStore) trip() error {
	if s.left--; s.left == -1 {
		return errors.New("the database is down")
	}
	return nil
}

func (s *trippingStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if err := s.trip(); err != nil {
		return store.Record{}, err
	}
	return s.Store.Get(ctx, key)
}

func (s *trippingStore) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if err := s.trip(); err != nil {
		return false, err
	}
	return s.Store.Swap(ctx, key, old, next)
}

// atEachFault runs a story in a new conversation, once for each of its operations
// on the database, with that one failing. The story gets the conversation at an event.
func (r *rig) atEachFault(story func(at func(string, object) *conversation, tripped func() bool)) {
	g := r.guard()
	database := &trippingStore{Store: g.database}
	g.engine = must(engine.New(engine.Config{Policy: g.engine.Policy(), Store: database, SessionTTL: sessionTTL}))
	for nth := 0; nth == 0 || database.left < 0; nth++ {
		database.left = -1
		r.check(g.Clear(r.Context(), r.work, flow.Clearance{Reason: "read", Unfinished: true}))
		c := chat{r, fmt.Sprint("c", r.calls.Add(1))}
		session := must(g.engine.NewSession(r.Context(), SessionName(r.host, c.id)))
		database.left = nth
		story(func(event string, fields object) *conversation {
			parsed := must(r.host.Parse(r.site, c.payload(event, fields)))
			at := &conversation{Guard: g, host: r.host, event: parsed, session: session}
			at.links = at.findLinks
			return at
		}, func() bool { return database.left < 0 })
	}
}

func TestNoFaultOfTheDatabaseLetsACallPassUnlabelled(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Sandbox: new(false)})
	r.tainted().write("../outside.txt")
	reader := r.guard().engine
	for tool, taint := range map[string]string{"Bash": "web", "mcp__forge__issue": "tool"} {
		r.atEachFault(func(at func(string, object) *conversation, tripped func() bool) {
			call := chat{rig: r}.fields(tool, object{})
			c := at("PreToolUse", call)
			output, err := c.before(t.Context())
			if err != nil {
				return
			}
			label := must(reader.Describe(t.Context(), c.session.Name())).Label
			if len(output) != 0 || !label.HasTaint(taint) {
				t.Fatalf("%s gets %q, and the context is %s", tool, output, label)
			}
			if !tripped() && (at("PostToolUse", call).after(t.Context()) != nil) != tripped() {
				t.Fatalf("the hook after %s hides a fault, or makes one up", tool)
			}
		})
	}
}

func TestAConversationThatInheritsAPlanAndCannotBeEndedIsAFault(t *testing.T) {
	r := newRig(t)
	r.codexChat()
	r.atEachFault(func(at func(string, object) *conversation, tripped func() bool) {
		err := at("UserPromptSubmit", object{"prompt": "Read the approved plan at /plan.md"}).prompt(t.Context())
		if (err != nil) != tripped() {
			t.Fatalf("got %v", err)
		}
	})
}

func TestASubagentsLabelThatCannotBeCarriedOverIsAFault(t *testing.T) {
	r := newRig(t)
	notice := object{"prompt": "<task-notification>\n<task-id>a</task-id>\n</task-notification>"}
	earlier := r.tainted()
	r.atEachFault(func(at func(string, object) *conversation, tripped func() bool) {
		earlier.send("SubagentStart", object{"agent_id": "a"})
		err := errors.Join(at("UserPromptSubmit", notice).takeInNotices(t.Context()),
			at("SubagentStop", object{"agent_id": "a"}).followSubagent(t.Context()))
		if (err != nil) != tripped() {
			t.Fatalf("got %v", err)
		}
	})
	r.damage(subagentKind)
	c := r.chat()
	c.wantFault("UserPromptSubmit", notice)
	c.wantFault("SubagentStop", object{"agent_id": "a"})
}

func (r *rig) damage(kind string) {
	database := r.guard().database
	damaged := func(store.Record) (store.Record, error) {
		return store.NewRecord([]byte(`{"allowed": true, "newer": 1}`), time.Time{}), nil
	}
	for _, id := range must(database.List(r.Context(), kind)) {
		r.check(store.Update(r.Context(), database, store.Key{Kind: kind, ID: id}, damaged))
	}
}

func (c chat) wantFault(event string, fields object) {
	c.Helper()
	if output, err := Run(c.Context(), c.host, c.site, bytes.NewReader(c.payload(event, fields)), nil); err == nil {
		c.Errorf("%s %v is no fault: %s", event, fields, output)
	}
}

func TestADamagedRecordOfAWaitingCallIsNoYes(t *testing.T) {
	r := newRig(t)
	c, g := r.codexChat(), r.guard()
	c.call("mcp__forge__issue", object{})
	c.post()
	id := must(g.Status(t.Context(), r.work, c.id)).Waiting[0].ID
	r.damage("review")
	c.wantFault("PreToolUse", c.fields("mcp__forge__comment", object{"body": "hello"}))
	if _, err := g.Status(t.Context(), r.work, c.id); err == nil || g.Allow(t.Context(), id, nil) == nil {
		t.Error("the damage was not reported")
	}
}

func TestWhatAHookCannotReadIsAFault(t *testing.T) {
	r := newRig(t)
	r.chat().wantFault("PreToolUse", object{"tool_name": "Write", "tool_input": object{}})
	r.chat().wantFault("PostToolUse", object{"tool_name": "Read", "tool_input": object{"file_path": r.site.State}})
	c := r.codexChat()
	r.check(os.Symlink("loop", r.work+"/loop"))
	call := c.fields("update_plan", object{})
	call["transcript_path"] = r.work + "/loop"
	c.wantFault("PreToolUse", call)
}

func TestAClearAfterADamagedOfferIsNotClean(t *testing.T) {
	r := newRig(t)
	c := r.tainted()
	c.send("PreToolUse", c.fields("ExitPlanMode", object{}))
	r.damage(offerKind)
	c.wantFault("PreToolUse", c.fields("ExitPlanMode", object{}))
	chat{r, "next"}.wantFault("SessionStart", object{"source": "clear"})
	r.expect(must(r.guard().Status(t.Context(), r.work, "next")).Line(), "TOP")
}

func TestInstallReportsSettingsOfOursThatItCannotUse(t *testing.T) {
	for name, spoil := range map[string]func(*rig, *Options){
		"a bad policy":      func(r *rig, _ *Options) { r.editPolicy("version: 1", "version: [") },
		"a pin and no file": func(_ *rig, options *Options) { options.Pin = testfleet.New(t).Pin().String() },
		"no room for options": func(r *rig, _ *Options) {
			r.check(os.Remove(optionsFile(r.site.State)))
			r.put(optionsFile(r.site.State) + "/file")
		},
	} {
		r, wanted := newRig(t), Installation{}
		spoil(r, &wanted.Options)
		if _, err := Install(t.Context(), r.host, r.site, wanted); err == nil {
			t.Errorf("with %s, it succeeds", name)
		}
	}
}
