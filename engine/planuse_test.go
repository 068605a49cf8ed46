package engine_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

func postTo(channel int) string { return fmt.Sprintf(`{"body": "x", "channel": "c%d"}`, channel) }

func postsTo(channels int) (calls []engine.PlannedCall) {
	for i := range channels {
		calls = append(calls, engine.PlannedCall{Tool: "chat/post", Arguments: []byte(postTo(i))})
	}
	return calls
}

func (c chat) wantMiss(reason engine.Reason, tool string, arguments any, want string) {
	c.r.Helper()
	text := c.denial(reason, tool, arguments).Error()
	if !strings.Contains(text, want) || strings.Contains(text, "evil") {
		c.r.Errorf("%v gives %q, want %q", arguments, text, want)
	}
}

func (c chat) saying(label lattice.Label, text string) engine.Value {
	return must(c.Vouch(c.r.Context(), "page", label, engine.Part{ContentType: "text/plain", Content: []byte(text)}))
}

func TestAChoiceVoidsTheRest(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat().planPost()
	r.fleet.Must(c.PlanChoice(t.Context(), 2, postsTo(4)...))
	c.allows("chat/post", postTo(3)) // which counts, though it needs no plan
	c.after(web).denies(engine.Tainted, "chat/post", postTo(3))
	r.fleet.Must(c.DryRun(t.Context(), request("chat/post", postTo(0))))
	c.allows("chat/post", postTo(1))
	c.denies(engine.Tainted, "chat/post", postTo(0))
	c.allows("chat/post", post) // it was no part of the choice
}

func TestAChoiceIsKeptWholeOrNotAtAll(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat()
	for _, choose := range []int{-1, 0, 3} {
		r.wantError(c.PlanChoice(t.Context(), choose, postsTo(2)...), engine.ErrNotPlannable)
	}
	err := c.PlanChoice(t.Context(), 1, append(postsTo(2), engine.PlannedCall{Tool: "chat/plain"})...)
	if !errors.Is(err, engine.ErrNotPlannable) || !strings.HasPrefix(err.Error(), "call 3: ") {
		t.Errorf("the error is %v", err)
	}
	r.wantError(c.planPost().PlanChoice(t.Context(), 1, postsTo(64)...), engine.ErrNotPlannable)
	c.after(web).denies(engine.Tainted, "chat/post", postTo(0))
}

func TestRacingReplicasGetOnlyWhatWasChosen(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat()
	r.fleet.Must(c.PlanChoice(t.Context(), 3, postsTo(10)...))
	c.after(web)
	var wins atomic.Int32
	var racers sync.WaitGroup
	for i := range 30 {
		replica := must(engine.New(r.config)).Session(c.Name())
		racers.Go(func() {
			if _, err := replica.Egress(t.Context(), request("chat/post", postTo(i%10))); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, engine.Tainted) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); wins.Load() != 3 {
		t.Errorf("%d calls passed", wins.Load())
	}
}

func TestAnOpenArgumentHoldsOnlyListedLinks(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat()
	r.fleet.Must(c.Plan(t.Context(), engine.PlannedCall{
		Tool: "chat/post", Arguments: []byte(`{"title": "fixed.example"}`),
		Open:  []string{"body", "source", "card", "cc", "bcc", "at"},
		Links: []string{"z.example", "docs.rs", "https://news.example/a"},
	}))
	c.after(web)
	with := func(members string) string { return `{"title": "fixed.example", ` + members + `}` }
	held := must(c.saying(web, "See evil.example").MarshalJSON())
	for _, members := range []string{
		`"body": "See evil.example"`, `"body": "evil\u002eexample"`, `"body": "eve@evil.example"`,
		`"body": [{"a": ["https://evil"]}]`, `"body": {"evil.example": 1}`, `"body": "news.example/a?secret"`,
		`"body": "news.example/a and evil.example"`, `"body": ` + string(held),
		`"body": "x", "card": {"url": "https://docs.corp.example", "text": "evil.example"}`,
	} {
		c.wantMiss(engine.Tainted, "chat/post", with(members), "holds a link that the plan does not list")
	}
	attached := request("chat/post", with(`"body": "x"`))
	attached.Attachments = []engine.Attachment{{ID: c.saying(web, "evil.example").ID, Argument: "body"}}
	r.wantError(c.DryRun(t.Context(), attached), engine.Tainted)
	c.wantMiss(engine.Argument, "chat/post", with(`"body": "x", "at": "evil"`), "must be a date and time")
	c.allows("chat/post", with(`"body": "See news.example/a, https://docs.rs and main.py.", "source": "any.example",
		"card": {"url": "https://docs.corp.example/a"}, "cc": ["ann@any.example"], "bcc": "bob@corp.example",
		"at": "2024-02-29 10:00"`))

	r.chat().planPost().allows("chat/post", `{"channel": "general", "body": "any.example"}`) // it needs no plan
}

func TestSearchingAHeldValueForLinksIsAGlimpse(t *testing.T) {
	r := newRig(t, withRules(planRules))
	call := func(c chat) args {
		return args{"channel": "general", "body": "a summary", "quote": c.saying(onlyFor("general"), "evil.example")}
	}
	c, mail := r.chat().plan("chat/post", post, "quote"), testfleet.Tainted("mail")
	c.allows("chat/post", call(c))
	c.wantContext("BOTTOM")
	c.plan("chat/post", post, "quote").after(mail).denies(engine.Tainted, "chat/post", call(c))
	c.wantContext(must(mail.OnlyFor("general")).String())
}

func TestAPlanThatWaivesNothingIsRefused(t *testing.T) {
	c := newRig(t, withRules(planRules)).chat()
	for want, open := range map[string][]string{
		`argument "channel" be left open`: {"body", "channel"}, `argument "Body" be left open`: {"Body", "body"},
		"no taint is tolerated by all": {"body", "quote"},
	} {
		if err := c.tryPlan("chat/post", `{}`, open...); !errors.Is(err, engine.ErrNotPlannable) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", open, err)
		}
	}
	c.r.wantError(c.tryPlan("chat/listed", `{"channel": "random"}`, "body"), engine.ErrNotPlannable)
	c.plan("chat/any", `{}`, "body").plan("chat/listed", `{}`, "body", "channel")
	c.after(web).allows("chat/listed", post)
}

func TestADenialSaysHowTheNearestPlanDiffers(t *testing.T) {
	r := newRig(t, withRules(planRules))
	c := r.chat().plan("chat/post", `{"channel": "a", "title": "b", "body": "c"}`).planPost()
	c.plan("chat/listed", `{}`, "body", "channel").after(web)
	for arguments, want := range map[string]string{
		`{"channel": "evil", "body": "x"}`:               `differs: argument "channel" is not as planned;`,
		`{"body": "x"}`:                                  `differs: it lacks argument "channel";`,
		`{"channel": "general", "body": "x", "evil": 1}`: "differs: it has an argument that is neither planned nor open;",
	} {
		c.wantMiss(engine.Tainted, "chat/post", arguments, want)
	}
	c.wantMiss(engine.Tainted, "chat/listed", `{"channel": "general", "body": "evil.example"}`, "holds a link")
	c.after(testfleet.Tainted("mail")).wantMiss(engine.Tainted, "chat/post", post, "its plan still waits, but the policy does not let it pass")
	if denial := c.denial(engine.Tainted, "chat/pay", `{"amount": 1}`); denial.Plan != "" {
		t.Errorf("a tool with no plan gives %q", denial.Plan)
	}
}

func TestGoldenPlansKeepTheirChoiceAndLinks(t *testing.T) {
	var g goldenRecords
	r := newRig(t, withRules(planRules), func(c *engine.Config) { c.Now = func() time.Time { return g.Time } })
	r.fleet.Must(json.Unmarshal(must(os.ReadFile("testdata/plans/v3.json")), &g))
	for _, record := range g.Records {
		stored := store.NewRecord([]byte(record.Data), record.Expires)
		must(r.store.Swap(t.Context(), store.Key{Kind: record.Kind, ID: record.ID}, 0, stored))
	}
	c := chat{r.engine.Session("planner"), r}
	c.allows("chat/post", `{"channel": "general", "body": "news.example/a"}`)
	c.allows("chat/post", postTo(0))
	c.denies(engine.Tainted, "chat/post", postTo(1))
	if denial := must(r.engine.Denial(t.Context(), g.Named["denial"])); denial.Plan == "" {
		t.Errorf("the denial is %+v", denial)
	}
}
