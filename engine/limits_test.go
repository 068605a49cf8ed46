package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
)

func numbered(prefix string, count int) (all []string) {
	for n := range count {
		all = append(all, fmt.Sprint(prefix, n))
	}
	return all
}

func TestLimitsOfHoldsPlansGroupsAndPointers(t *testing.T) {
	c := newRig(t, withRules(planRules), func(c *engine.Config) {
		c.MaxBytes = 2000
		c.Directory.Members = func(context.Context, string) ([]string, error) { return nil, nil }
		c.Policy.Groups = map[string][]string{"all": numbered("group:g", 1024)}
	}).chat()
	c.r.wantError(c.HoldResults(t.Context(), numbered("web/t", 65)...), engine.ErrTooManyHeldTools)
	if c.HoldResults(t.Context(), strings.Repeat("x", 1000)) == nil {
		t.Error("a name that no tool could have was kept")
	}
	c.r.wantError(c.tryPlan("chat/post", post, numbered("a", 33)...), engine.ErrNotPlannable)

	large := c.hold("disk/save", nil, answering(`[1, "`+strings.Repeat("x", 1900)+`"]`)).Reference()
	c.allows("web/post", args{"x": slices.Repeat([]string{large + "/0"}, 9)})
	c.denies(engine.Argument, "web/post", args{"x": slices.Repeat([]string{large + "/1"}, 2)})
	deep := c.hold("disk/save", nil, answering(strings.Repeat("[", 70)+strings.Repeat("]", 70))).Reference()
	c.allows("web/post", args{"x": deep + strings.Repeat("/0", 64)})
	c.denies(engine.Argument, "web/post", args{"x": deep + strings.Repeat("/0", 65)})

	c.after(onlyFor("group:all")).denies(engine.LookupFailed, "chat/post", post)
}

func TestSearchForWaysOnIsBounded(t *testing.T) {
	trials := 0
	c := newRig(t, func(c *engine.Config) {
		c.Policy.Sinks["t"] = engine.Sink{
			Arguments: map[string]rule.ArgumentRule{"x": {OneOf: must(match.OneOf(numbered("a", 100)...))}},
			Check:     func(context.Context, []byte) error { trials++; return nil },
		}
	}).chat()
	for arguments, most := range map[string]int{
		`{"x": "b"}`: 1 + 48, `null`: 1 + 48, `{"x": "` + strings.Repeat("b", 1<<20) + `"}`: 1,
	} {
		trials = 0
		if c.WaysOn(t.Context(), request("t", arguments)); trials > most {
			t.Errorf("%.20s was checked %d times", arguments, trials)
		}
	}
}

func TestTextsThatMentionReferencesCostBoundedReads(t *testing.T) {
	database := counting(store.NewMemory())
	c := newRig(t, func(c *engine.Config) { c.Store = database }).chat()
	c.allows("shell/exec", args{
		"x": slices.Repeat([]string{"see $labelseal:v" + strings.Repeat("0", 20)}, 2*envelope.MaxParts),
	})
	for kind, reads := range database.gets {
		if reads > envelope.MaxParts {
			t.Errorf("%d reads of %s", reads, kind)
		}
	}
}

func TestStoredDenialAndQuestionKeepSomeCausesAndCountTheRest(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.Policy.Sinks["shell/exec"] = engine.Sink{Ask: true} })
	c := r.chat()
	for _, origin := range numbered("origin", 70) {
		c.read(must(c.Vouch(t.Context(), origin, web, engine.Part{})))
	}
	c.shown("local/top", nil, bare)
	denial := c.denial(engine.Top, "shell/exec", nil)
	if text := denial.Question().Text(); strings.Count(text, "\n") > 10 {
		t.Errorf("the question is %s", text)
	}
	kept := must(r.engine.Denial(t.Context(), denial.ID))
	if len(kept.Offenders) != 64 || kept.Omitted != 7 || kept.Offenders[0].Tool != "local/top" {
		t.Errorf("%d are kept and %d omitted, and the first is %s",
			len(kept.Offenders), kept.Omitted, kept.Offenders[0].Tool)
	}
}

func TestQuotaHoldsForSessionsThatTakeTurns(t *testing.T) {
	r := newRig(t, withQuota)
	c, other := r.chat(), r.chat()
	for held := 0; c.vouch(2000) == nil; held += 2000 {
		if _ = other.vouch(1); held > quota {
			t.Fatalf("it holds %d bytes", held)
		}
	}
}
