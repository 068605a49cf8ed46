package guard_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
)

const diskRules = `
version: 1
sinks:
  disk/download: {deny: true, on_deny: ask, store: disk, writes: [web]}
  disk/run: {acts_on_store: disk}
  disk/test: {acts_on_store: disk, on_deny: ask}
  disk/shell: {deny: true, on_deny: ask, acts_on_store: disk, store: disk, writes: []}
sources:
  disk/*: {label: []}
`

// newDisk returns a conversation whose user agrees to every call, and counts the questions.
func newDisk(t *testing.T) (d *desk, asked *int) {
	d, asked = &desk{T: t}, new(0)
	config := guard.Config{Ask: func(_ context.Context, q *engine.Question) engine.Consent { *asked++; return q.Yes() }}
	for _, name := range []string{"disk/download", "disk/run", "disk/test", "disk/shell"} {
		config.Tools = append(config.Tools, guard.Func(name, "", func(context.Context, text) (string, error) {
			d.effects = append(d.effects, name)
			return "", nil
		}))
	}
	d.engine = must(engine.New(engine.Config{Store: store.NewMemory(), Policy: must(policy.Parse([]byte(diskRules)))}))
	d.Conversation = must(must(guard.New(d.engine, config)).Start(t.Context(), "chat"))
	return d, asked
}

func TestYesToADownloadDoesNotLetItsTurnRunIt(t *testing.T) {
	d, _ := newDisk(t)
	reply := d.Turn(t.Context(), call("disk__download", `{}`), call("disk__run", `{}`))[1]
	d.did("disk/download")
	if !errors.Is(reply.Err, engine.Tainted) || !strings.Contains(reply.Text, "The call was not made") {
		t.Errorf("got %+v", reply)
	}
}

func TestUserIsAskedAboutWhatWasWrittenAfterTheCheck(t *testing.T) {
	d, asked := newDisk(t)
	reply := d.Turn(t.Context(), call("disk__download", `{}`), call("disk__test", `{}`))[1]
	if d.did("disk/download", "disk/test"); reply.Failed || *asked != 2 {
		t.Errorf("after %d questions, got %+v", *asked, reply)
	}
}

func TestYesToOneCallDoesNotVoidTheYesToTheNext(t *testing.T) {
	d, asked := newDisk(t)
	replies := d.Turn(t.Context(), call("disk__shell", `{"text": "a"}`), call("disk__shell", `{"text": "b"}`))
	if slices.ContainsFunc(replies, func(r guard.Reply) bool { return r.Failed }) || *asked != 2 {
		t.Errorf("after %d questions, got %+v", *asked, replies)
	}
}

func TestFailureOfAHeldSecretIsHeldToo(t *testing.T) {
	d := newDesk(t, guard.Config{})
	if reply := d.try("files__payslip", `{"text": "fail"}`); reply.Failed {
		t.Errorf("the model can tell what a tool made of a secret: %+v", reply)
	}
	d.heldPage()
	if reply := d.try("web__fetch", `{"text": "fail"}`); !reply.Failed {
		t.Errorf("the failure of a public result is not reported: %+v", reply)
	}
}
