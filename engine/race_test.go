package engine_test

import (
	"context"
	"path"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
)

// An overtaken database lets another caller in, once: just before a write of a
// kind that matches a pattern or, if afterRead is set, just after such a read.
type overtaken struct {
	store.Store
	kind      string
	afterRead bool
	other     func()
}

func (s *overtaken) letIn(kind string, afterRead bool) {
	if other := s.other; other != nil && afterRead == s.afterRead && must(path.Match(s.kind, kind)) {
		s.other = nil
		other()
	}
}

func (s *overtaken) Get(ctx context.Context, key store.Key) (store.Record, error) {
	defer s.letIn(key.Kind, true)
	return s.Store.Get(ctx, key)
}

func (s *overtaken) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	s.letIn(key.Kind, false)
	return s.Store.Swap(ctx, key, old, next)
}

func (s *overtaken) under(c *engine.Config) { s.Store, c.Store = c.Store, s }

func TestReadThatIsOvertakenStillRaisesTheContext(t *testing.T) {
	database := &overtaken{kind: "session"}
	c := newRig(t, database.under).chat()
	page := c.page(web)
	database.other = func() { c.elsewhere().after(mail) }
	c.read(page)
	c.wantContext("{mail, web}")
}

func TestCallThatIsOvertakenDoesNotGetThePlanToo(t *testing.T) {
	database := &overtaken{kind: "plans"}
	c := newRig(t, withRules(planRules), database.under).chat().planPost().after(web)
	database.other = func() { c.elsewhere().allows("chat/post", post) }
	c.denies(engine.Tainted, "chat/post", post)
}

func TestCallThatIsOvertakenDoesNotGetTheApprovalToo(t *testing.T) {
	database := &overtaken{kind: "review"}
	c := newRig(t, database.under).chat().after(web)
	c.r.approve(c.denial(engine.Tainted, "shell/reviewed", nil).ID)
	database.other = func() { c.elsewhere().allows("shell/reviewed", nil) }
	c.denies(engine.Tainted, "shell/reviewed", nil)
}

func TestClearWhileAWriteFinishesKeepsItsLabel(t *testing.T) {
	// The write has to be copied again after the clear, which may fail.
	for failing, want := range map[string]error{"none": nil, "store/": engine.StoreFailed} {
		database := &overtaken{kind: "store"}
		r := newRig(t, files, database.under)
		call := r.chat().allows("fs/download", at("/page"))
		// The write is then in the tree, and still listed as unfinished.
		database.other = func() {
			r.clear(flow.Clearance{})
			r.store.failSwap.Store(&failing)
		}
		_, err := call.Run(t.Context(), bare)
		r.wantError(err, want)
		r.store.failSwap.Store(nil)
		r.wantFile("/page", web)
	}
}

func TestCallThatIsOvertakenDoesNotMakeTheEngineForgetWhatWasRead(t *testing.T) {
	for _, reborn := range []bool{false, true} {
		past := &rewindable{Store: store.NewMemory()}
		database := &overtaken{Store: past, kind: "session", afterRead: true}
		r := newRig(t, func(c *engine.Config) { c.Store = database })
		c, beforeRead := r.chat(), 0
		handle := func() chat { return chat{r.engine.Session(c.Name()), r} }
		database.other = func() {
			if reborn {
				c.startAgain(r.engine)
			}
			beforeRead = len(past.undo)
			handle().after(web)
		}
		c.allows("shell/exec", nil)
		past.rewind(beforeRead)
		handle().denies(engine.Top, "shell/exec", nil)
	}
}
