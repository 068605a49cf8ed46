package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/lattice"
)

func (r *rig) tryClear(c flow.Clearance) error {
	c.Reason = "looked"
	return r.engine.ClearStore(r.Context(), "disk", c)
}

func (r *rig) clear(c flow.Clearance) {
	r.Helper()
	r.wantError(r.tryClear(c), nil)
}

func (r *rig) version() string { return must(r.engine.DescribeStore(r.Context(), "disk", "")).Version }

func TestClearOfAnEntryKeepsWhatIsAboveAndBeside(t *testing.T) {
	r := newRig(t, files)
	r.save("/a", mail)
	r.download("/a/x/deep")
	r.download("/b")
	r.clear(flow.Clearance{Entries: []string{"/A/x"}})
	r.wantFile("/a/x/deep", mail)
	r.wantFile("/a", mail)
	r.wantFile("/b", web)
	r.clear(flow.Clearance{})
	r.wantFile("/a", clean)
	r.wantFile("/", onlyFor("me")) // the policy's labels stay
}

func TestClearOfATaintKeepsTheRestAndTheSigner(t *testing.T) {
	r := newRig(t, files)
	c := r.chat()
	page := c.hold("web/fetch", nil, signing(r.fleet.Adapter("browser", web, "web/*"), "text", must(mail.OnlyFor("ann"))))
	c.hold("fs/write", args{"path": "/a", "content": page}, bare)
	r.clear(flow.Clearance{Taints: []string{"Web"}})
	r.wantFile("/a", must(mail.OnlyFor("ann")))

	r.save("/b", web)
	r.wantFile("/b", web)
	r.fleet.Must(r.fleet.RevokeKey("browser", "stolen"))
	r.wantFile("/a", lattice.Top())
	r.clear(flow.Clearance{Taints: []string{"mail"}})
	r.wantFile("/a", lattice.Top())
	r.clear(flow.Clearance{Taints: []string{"TOP"}})
	r.wantFile("/a", onlyFor("ann"))
}

func TestClearReachesNoSessionThatHasRead(t *testing.T) {
	r := newRig(t, files)
	r.download("/a")
	reader, holder := r.chat(), r.chat()
	reader.read(reader.hold("fs/read", at("/a"), bare))
	held := holder.hold("fs/read", at("/a"), bare)
	running := r.chat().allows("fs/read", at("/a"))
	r.clear(flow.Clearance{})
	reader.denies(engine.Tainted, "shell/exec", nil)
	holder.denies(engine.Tainted, "shell/exec", args{"x": held})
	if got := must(running.Run(t.Context(), bare)).Label; got != web {
		t.Errorf("a read that was running is %s", got)
	}
	r.wantFile("/a", clean)
}

func TestClearKeepsUnfinishedCalls(t *testing.T) {
	r := newRig(t, files)
	running := r.chat().allows("fs/download", at("/running"))
	r.chat().allows("fs/download", at("/crashed"))
	r.clear(flow.Clearance{})
	r.wantFile("/running", web)

	r.clear(flow.Clearance{Entries: []string{"/running"}, Unfinished: true})
	r.wantFile("/running", clean)
	r.wantFile("/crashed", web)
	must(running.Run(t.Context(), bare))
	r.wantFile("/running", web)

	r.fleet.Advance(time.Hour)
	r.clear(flow.Clearance{})
	r.wantFile("/crashed", web) // it may only be slow
	r.clear(flow.Clearance{Unfinished: true})
	r.wantFile("/crashed", clean)
}

func TestClearKeepsAnyNumberOfRunningCalls(t *testing.T) {
	r := newRig(t, files)
	r.download("/other")
	c := r.chat()
	var calls []*engine.Call
	for n := range 300 {
		calls = append(calls, c.allows("fs/download", at(fmt.Sprint("/a/", n))))
	}
	r.clear(flow.Clearance{})
	r.wantFile("/other", clean)
	r.wantFile("/a/0", web)
	for _, call := range calls {
		must(call.Run(t.Context(), bare))
	}
	r.clear(flow.Clearance{})
	r.wantFile("/a", clean)
}

func TestClearRefusesIfAnythingWasWrittenSinceItWasSeen(t *testing.T) {
	r := newRig(t, files)
	r.download("/a")
	seen := r.version()
	running := r.chat().allows("fs/download", at("/a")) // the same source again
	r.wantError(r.tryClear(flow.Clearance{Seen: seen}), engine.ErrStoreChanged)

	seen = r.version()
	must(running.Run(t.Context(), bare))
	r.wantError(r.tryClear(flow.Clearance{Seen: seen}), engine.ErrStoreChanged)
	r.wantFile("/a", web)

	seen = r.version()
	r.save("/a", clean)
	r.wantError(r.tryClear(flow.Clearance{Seen: seen}), engine.ErrStoreChanged)

	r.chat().allows("fs/download", at("/a"))
	r.clear(flow.Clearance{Seen: r.version(), Unfinished: true})
	r.wantFile("/a", clean)
}

func TestResultThatAnswersNoCallIsLabelledByTheClearedStore(t *testing.T) {
	r := newRig(t, plainFiles)
	r.download("/a")
	r.clear(flow.Clearance{})
	if got := must(r.chat().IngestSeen(t.Context(), "fs/read", engine.Response{})).Label; got != clean {
		t.Errorf("it is %s", got)
	}
}

func TestClearIsAuditedAndChecked(t *testing.T) {
	r := newRig(t, files)
	r.download("/a")
	for _, bad := range []flow.Clearance{
		{}, {Reason: " "}, {Reason: strings.Repeat("x", 1025)}, {Reason: "x", Entries: []string{"a"}},
		{Reason: "x", Entries: []string{""}}, {Reason: "x", Entries: []string{"/b/.."}}, {Reason: "x", Taints: []string{"*"}},
	} {
		if r.engine.ClearStore(t.Context(), "disk", bad) == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
	r.wantError(r.engine.ClearStore(t.Context(), "dsik", flow.Clearance{Reason: "x"}), engine.ErrUnknownStore)
	r.wantFile("/a", web)
	r.clear(flow.Clearance{})
	events, clears := r.eventsOf(engine.ClearEvent), must(r.engine.DescribeStore(t.Context(), "disk", "")).Clears
	if len(events) != 1 || events[0].Store != "disk" || events[0].Note != "looked" || len(clears) != 1 || clears[0].Reason != "looked" {
		t.Errorf("the events are %+v, and the clears %+v", events, clears)
	}
}

// An interrupted database runs something else, once, just before its nth operation on a store.
type interrupted struct {
	store.Store
	left  int
	other func()
}

func (s *interrupted) step(kind string) {
	if strings.HasPrefix(kind, "store") {
		if s.left--; s.left == -1 {
			s.other()
		}
	}
}

func (s *interrupted) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.step(key.Kind)
	return s.Store.Get(ctx, key)
}

func (s *interrupted) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	s.step(key.Kind)
	return s.Store.Swap(ctx, key, old, next)
}

// atEveryStep runs a story once for each point at which interrupt can put other inside first.
func atEveryStep(t *testing.T, story func(r *rig, interrupt func(first, other func()))) {
	for nth, reached := 0, true; reached; nth++ {
		database := &interrupted{Store: store.NewMemory(), left: -1}
		story(newRig(t, files, func(c *engine.Config) { c.Store = database }), func(first, other func()) {
			database.left, database.other = nth, other
			first()
			if reached = database.left < 0; !reached {
				database.left = -1
				other()
			}
		})
		if t.Failed() {
			t.Fatalf("interrupted at operation %d", nth)
		}
	}
}

func TestWriteDuringAClearIsKeptOrTheClearRefused(t *testing.T) {
	atEveryStep(t, func(r *rig, interrupt func(first, other func())) {
		r.download("/a/x")
		seen := r.version()
		interrupt(func() { _ = r.tryClear(flow.Clearance{Seen: seen}) }, func() { r.download("/a/x") })
		r.wantFile("/a/x", web)
		r.wantFile("/a", web)
	})
}

func TestClearWhileAWriteFinishesKeepsItOrIsRefused(t *testing.T) {
	atEveryStep(t, func(r *rig, interrupt func(first, other func())) {
		r.download("/a/x")
		running := r.chat().allows("fs/download", at("/a/x"))
		seen := r.version()
		interrupt(func() { must(running.Run(t.Context(), bare)) }, func() { _ = r.tryClear(flow.Clearance{Seen: seen}) })
		r.wantFile("/a/x", web)
		r.wantFile("/a", web)
	})
}

func TestReadSeesAWriteAtEveryStageOfItsFinishing(t *testing.T) {
	for _, readerFirst := range []bool{true, false} {
		atEveryStep(t, func(r *rig, interrupt func(first, other func())) {
			running := r.chat().allows("fs/download", at("/a/x"))
			read, finish := func() { r.wantFile("/a", web) }, func() { must(running.Run(t.Context(), bare)) }
			if readerFirst {
				interrupt(read, finish)
			} else {
				interrupt(finish, read)
			}
		})
	}
}

func TestReadThatWasSentBeforeAClearKeepsItsLabel(t *testing.T) {
	for _, readerFirst := range []bool{true, false} {
		atEveryStep(t, func(r *rig, interrupt func(first, other func())) {
			r.download("/a/x")
			running := r.chat().allows("fs/read", at("/a"))
			read := func() {
				if got := must(running.Run(t.Context(), bare)).Label; got != web {
					t.Errorf("the read is %s", got)
				}
			}
			if wipe := func() { r.clear(flow.Clearance{}) }; readerFirst {
				interrupt(read, wipe)
			} else {
				interrupt(wipe, read)
			}
		})
	}
}
