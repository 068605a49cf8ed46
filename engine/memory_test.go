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
