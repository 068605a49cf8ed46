package engine

import (
	"strconv"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
)

func TestEngineRemembersItsLatestSessionsAndNoMore(t *testing.T) {
	var seen seenState
	for n := range 2*rememberedSessions + 1 {
		seen.noteMark(strconv.Itoa(n), mark{epoch: "e", created: time.Unix(1, 0)})
	}
	if seen.mark("0").epoch != "" || seen.mark(strconv.Itoa(rememberedSessions)).epoch == "" {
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

func TestEngineKeepsABoundedNumberOfDeclarationsOpen(t *testing.T) {
	fleet := testfleet.New(t)
	authority := fleet.Add(trust.Key{
		Name: "security", Role: trust.Authority, Tools: []string{"*"}, Removes: []string{"*"},
	})
	var declarations openedDeclarations
	for range maxOpenedDeclarations + 1 {
		signed, _, err := capability.Declare(authority, capability.Terms{
			Pin: fleet.Pin(), Adapter: "quoter", Tool: "text/quote", Removes: []string{"web"},
			Sinks:     []string{"shell/*"},
			NotBefore: fleet.Now(), Expires: fleet.Now().Add(time.Minute),
		})
		fleet.Must(err)
		_, err = declarations.open(signed, moment{bundle: fleet.Bundle(), now: fleet.Now()})
		fleet.Must(err)
	}
	if len(declarations.opened) > maxOpenedDeclarations {
		t.Errorf("%d are open", len(declarations.opened))
	}
}
