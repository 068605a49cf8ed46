package engine_test

import (
	"context"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
)

func TestSeenResultThatCannotBeLabelledIsTop(t *testing.T) {
	secret := engine.Response{Body: []byte("x"), Annotation: new(onlyFor("me"))}
	for name, see := range map[string]func(*rig, chat) error{
		"its store cannot be read": func(r *rig, c chat) error {
			call := c.allows("fs/read", at("/a"))
			r.store.failGet.Store(new("store"))
			_, err := call.RunSeen(r.Context(), bare)
			return err
		},
		"nor can it after the tool failed": func(r *rig, c chat) error {
			call := c.allows("fs/read", at("/a"))
			r.store.failGet.Store(new("store"))
			_, err := call.RunSeen(r.Context(), failingTool)
			return err
		},
		"its write cannot be recorded": func(r *rig, c chat) error {
			call := c.allows("fs/write", at("/b"))
			r.store.failSwap.Store(new("store"))
			_, err := call.RunSeen(r.Context(), responding(secret))
			return err
		},
		"it answers no call": func(r *rig, c chat) error {
			r.store.failGet.Store(new("store"))
			_, err := c.IngestSeen(r.Context(), "fs/read", engine.Response{})
			return err
		},
		"its tool has no valid name": func(r *rig, c chat) error {
			_, err := c.IngestSeen(r.Context(), "no name", engine.Response{})
			return err
		},
	} {
		r := newRig(t, plainFiles)
		r.download("/a")
		c := r.chat()
		if err := see(r, c); err == nil || !c.context().IsTop() {
			t.Errorf("%s: the context is %s (%v)", name, c.context(), err)
		}
	}
}

// contextStore fails as a real database does once its caller has given up.
type contextStore struct{ store.Store }

func (s contextStore) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	return s.Store.Swap(ctx, key, old, next)
}

func TestSeenResultRaisesTheContextOfACallerWhoGaveUp(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.Store = contextStore{c.Store} })
	ctx, giveUp := context.WithCancel(t.Context())
	c, other := r.chat(), r.chat()
	_, err := c.allows("web/fetch", nil).RunSeen(ctx,
		func(ctx context.Context, a engine.Attempt) (engine.Response, error) {
			defer giveUp()
			return r.signed(web)(ctx, a)
		})
	if c.context() != web {
		t.Errorf("the context is %s (%v)", c.context(), err)
	}
	annotated := engine.Response{Annotation: &clean}
	if _, err := other.IngestSeen(ctx, "local/annotated", annotated); !other.context().HasTaint("wiki") {
		t.Errorf("the context is %s (%v)", other.context(), err)
	}
}
