package engine

import (
	"strconv"
	"testing"
	"time"
)

func TestEngineRemembersItsLatestSessionsAndNoMore(t *testing.T) {
	var seen seenState
	for n := range 2*rememberedSessions + 1 {
		seen.noteSighting(strconv.Itoa(n), sighting{epoch: "e", created: time.Unix(1, 0)})
	}
	if seen.sighting("0").epoch != "" || seen.sighting(strconv.Itoa(rememberedSessions)).epoch == "" {
		t.Errorf("it remembers %d sessions", len(seen.older)+len(seen.recent))
	}
}

func TestEngineForgetsTheUsageOfIdleSessions(t *testing.T) {
	var unreported unreportedUsage
	for n := range int64(100) {
		unreported.admit(strconv.FormatInt(n, 10), usage{n + 1: 1}, 1, time.UnixMilli(n))
	}
	if len(unreported.byEpoch) > 3 {
		t.Errorf("it has the usage of %d sessions", len(unreported.byEpoch))
	}
}
