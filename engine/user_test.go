package engine_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
)

func TestASessionServesOnlyItsUser(t *testing.T) {
	r := newRig(t)
	alice := engine.WithCaller(t.Context(), engine.User{Name: "alice"})
	bob := engine.WithCaller(t.Context(), engine.User{Name: "bob"})
	hers := must(r.engine.NewSession(t.Context(), "hers", engine.ForUser(engine.User{Name: "alice"})))
	sessions := []*engine.Session{
		hers, must(hers.Fork(t.Context(), "fork")), must(r.engine.NewSession(alice, "signed-in")),
	}
	for _, session := range append(sessions, must(r.engine.NewSession(t.Context(), "nobodys"))) {
		_, egress := session.Egress(bob, engine.Request{Tool: "web/fetch"})
		_, fork := session.Fork(bob, "stolen")
		_, describe := r.engine.Describe(bob, session.Name())
		for _, err := range []error{egress, fork, describe, session.End(bob)} {
			if !errors.Is(err, engine.ErrOtherUser) || errors.Is(err, engine.StoreFailed) {
				t.Errorf("%s: got %v", session.Name(), err)
			}
		}
	}
	for _, session := range sessions {
		if _, err := session.Egress(alice, engine.Request{Tool: "web/fetch"}); err != nil {
			t.Errorf("%s: %v", session.Name(), err)
		}
	}
	if listed := must(r.engine.Sessions(alice)); len(listed) != 3 || listed[0].User != "alice" {
		t.Errorf("got %v", listed)
	}
	if _, err := r.engine.NewSession(bob, "posing", engine.ForUser(engine.User{Name: "alice"})); err == nil {
		t.Error("a caller started a session for someone else")
	}
	for _, name := range []string{"", "*", "$user", "group:staff", "a\nb"} {
		if _, err := r.engine.NewSession(t.Context(), "odd", engine.ForUser(engine.User{Name: name})); err == nil {
			t.Errorf("%q was taken for a user", name)
		}
	}
}

func TestGoldenRecordsKeepTheirUser(t *testing.T) {
	var g goldenRecords
	r := newRig(t)
	r.fleet.Must(json.Unmarshal(must(os.ReadFile("testdata/users/v3.json")), &g))
	for _, record := range g.Records {
		stored := store.NewRecord([]byte(record.Data), r.fleet.Now().Add(time.Hour))
		must(r.store.Swap(t.Context(), store.Key{Kind: record.Kind, ID: record.ID}, 0, stored))
	}
	if info := must(r.engine.Describe(t.Context(), "hers")); info.User != "alice" {
		t.Errorf("got %+v", info)
	}
}
