package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
)

func TestCancelledCallIsNoFaultOfTheDatabase(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	call, err := c.Egress(ctx, request("shell/exec", nil))
	if call != nil || !errors.Is(err, context.Canceled) || errors.Is(err, engine.StoreFailed) {
		t.Errorf("got %v", err)
	}
	for _, event := range r.events {
		if event.Reason == string(engine.StoreFailed) {
			t.Errorf("it counts as %+v", event)
		}
	}
}

func TestFaultOfTheDatabaseIsLoggedWithItsCause(t *testing.T) {
	var log strings.Builder
	r := newRig(t, func(c *engine.Config) { c.Audit = slog.New(slog.NewJSONHandler(&log, nil)) })
	c := r.chat()
	r.store.failGet.Store(new("session"))
	c.denies(engine.StoreFailed, "shell/exec", nil)
	if !strings.Contains(log.String(), errStoreDown.Error()) {
		t.Errorf("the log is %s", log.String())
	}
}

func TestFailedToolCallEmitsAnEvent(t *testing.T) {
	r := newRig(t)
	call := r.chat().allows("web/fetch", nil)
	_, err := call.Run(t.Context(), failingTool)
	r.wantError(err, engine.ErrToolFailed)
	last := r.events[len(r.events)-1]
	if last.Call != call.ID() || last.Tool != "web/fetch" || last.Outcome != "failed" {
		t.Errorf("the last event is %+v", last)
	}
}
