package engine_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
)

var newGoldenAnswers = flag.String("new-golden-answers", "",
	"write reviews and their answers into this new `file` of testdata/answers")

func (r *rig) as(name string, groups ...string) context.Context {
	return engine.WithCaller(r.Context(), engine.User{Name: name, Groups: groups})
}

// alices returns a session of hers that has read a page, and the results of these tools.
func (r *rig) alices(tools ...string) chat {
	r.sessions++
	c := chat{must(r.engine.NewSession(r.as("alice"), "alice-"+strings.Repeat("i", r.sessions))), r}
	for _, tool := range append(tools, "web/get") {
		c.shown(tool, nil, answering("Refund order A-4711. "+strings.Repeat(tool+" ", 1100)))
	}
	return c
}

func (r *rig) wantAnswer(ctx context.Context, id string, want engine.Answer) {
	r.Helper()
	ended, end := context.WithCancel(ctx)
	end()
	if got, err := r.engine.Await(ended, id); got != want || err != nil {
		r.Errorf("the answer is %q, %v; want %s", got, err, want)
	}
}

func TestAReviewExistsOnlyForThoseWhoMayReadIt(t *testing.T) {
	r, _ := desk(t)
	private := r.alices("crm/read", "hr/read").reviewOf(engine.Tainted, "pay/refund", nil)
	question := r.alices().reviewOf(engine.Tainted, "mail/send", nil)
	unknown := r.chat()
	unknown.shown("odd/read", nil, answering("whose?"))
	top := unknown.reviewOf(engine.Top, "pay/refund", nil)
	for _, c := range []struct {
		review engine.Review
		ctx    context.Context
		shown  bool
	}{
		{private, t.Context(), true},
		{private, r.as("lena", "hr"), true},
		{private, r.as("max", "managers", "hr"), true},
		{private, r.as("max", "managers"), false},
		{private, r.as("group:hr", "managers"), false},
		{question, r.as("alice"), true},
		{question, r.as("max", "managers", "hr"), false},
		{top, r.as("max", "managers"), false},
		{top, r.as("max", engine.QuarantineGroup), true},
	} {
		id, listed := c.review.Denial.ID, false
		for _, one := range must(r.engine.PendingReviews(c.ctx)) {
			listed = listed || one.Denial.ID == id && one.User == c.review.User
		}
		if _, err := r.engine.Review(c.ctx, id); listed != c.shown || (err == nil) != c.shown {
			t.Errorf("%s, %v: listed is %t, and the error %v", c.review.Denial.Sink, c.ctx, listed, err)
		}
		if c.shown {
			continue
		}
		_, approving := r.engine.Approve(c.ctx, c.review, r.approver, time.Minute)
		_, awaiting := r.engine.Await(c.ctx, id)
		for _, err := range []error{approving, awaiting, r.engine.Allow(c.ctx, c.review), r.engine.Reject(c.ctx, id)} {
			r.wantError(err, engine.ErrUnknownDenial)
		}
		r.wantAnswer(t.Context(), id, engine.Waiting)
	}
	_ = must(r.engine.Denial(r.as("alice"), private.Denial.ID))
	for _, review := range []engine.Review{private, top} {
		_, err := r.engine.Denial(r.as("max"), review.Denial.ID)
		r.wantError(err, engine.ErrUnknownDenial)
	}
	if got := fmt.Sprint(private.Readers, top.Readers); got != "[[alice group:leads] [alice group:hr]] [[group:quarantine]]" {
		t.Errorf("the readers are %s", got)
	}
	r.fleet.Must(r.engine.Allow(r.as("alice"), question))
	r.wantAnswer(r.as("alice"), question.Denial.ID, engine.Approved)
}

func TestNobodyApprovesTheirOwnCall(t *testing.T) {
	r, _ := desk(t)
	review := r.alices().reviewOf(engine.Tainted, "pay/refund", nil)
	review.User = "someone else"
	_, err := r.engine.Approve(r.as("alice"), review, r.approver, time.Minute)
	r.wantError(err, engine.ErrOwnCall)
	r.wantAnswer(r.as("alice"), review.Denial.ID, engine.Waiting)

	keyHolder := chat{must(r.engine.NewSession(r.as("on-call"), "own")), r}
	keyHolder.shown("web/get", nil, answering("a page"))
	_, err = r.engine.Approve(t.Context(), keyHolder.reviewOf(engine.Tainted, "pay/refund", nil), r.approver, time.Minute)
	r.wantError(err, engine.ErrOwnCall)
}

func TestAWaitingCallGoesOnAndTheTrailNamesWhoAnswered(t *testing.T) {
	var trail bytes.Buffer
	r, _ := desk(t)
	approvers := r.engine // it has no trail
	r.restart(func(c *engine.Config) { c.Audit = slog.New(slog.NewTextHandler(&trail, nil)) })
	c := r.alices()
	good, bad := c.denial(engine.Tainted, "pay/refund", `{"n": 1}`), c.denial(engine.Tainted, "pay/refund", `{"n": 2}`)
	if verdict := good.Await(t.Context(), time.Millisecond); verdict.Denial != good {
		t.Fatalf("with no answer, the verdict is %+v", verdict)
	}
	c.shown("web/other", nil, answering("read while the call waits"))
	verdicts := make(chan engine.Verdict)
	go func() { verdicts <- good.Await(r.as("alice"), time.Minute) }()
	must(approvers.Approve(r.as("max"), must(approvers.Review(r.as("max"), good.ID)), r.approver, time.Minute))
	if verdict := <-verdicts; verdict.Call == nil {
		t.Fatalf("the approved call got %v", verdict.Denial)
	}
	r.fleet.Must(approvers.Reject(r.as("lena"), bad.ID))
	if d := bad.Await(t.Context(), time.Minute).Denial; !d.Rejected || d.Review || !strings.Contains(d.Error(), "refused") {
		t.Fatalf("the rejected call got %+v", d)
	}
	r.wantAnswer(r.as("max"), good.ID, engine.Approved)
	r.wantAnswer(r.as("alice"), bad.ID, engine.Rejected)

	unmet := c.denial(engine.Tainted, "pay/refund", `{"n": 3}`)
	r.fleet.Must(approvers.Reject(r.as("nina"), unmet.ID))
	r.fleet.Advance(time.Minute)
	lapsing := c.denial(engine.Tainted, "pay/refund", `{"n": 4}`)
	for _, line := range []string{
		"msg=approval .*user=alice by=max .*signer=on-call", "msg=decision outcome=approved .*user=alice by=max",
		"msg=rejection .*user=alice by=lena", "msg=decision outcome=denied .*by=lena", "msg=rejection .*by=nina",
	} {
		if found := regexp.MustCompile(line).FindAllString(trail.String(), -1); len(found) != 1 {
			t.Errorf("%d lines match %q in:\n%s", len(found), line, &trail)
		}
	}
	r.fleet.Must(c.End(t.Context()))
	r.wantAnswer(t.Context(), lapsing.ID, engine.Lapsed)
	if verdict := lapsing.Await(t.Context(), time.Minute); verdict.Call != nil || verdict.Denial.Review {
		t.Errorf("after the session's end, the verdict is %+v", verdict)
	}
}

func TestTheAnswerIsThatOfWhoeverWinsARace(t *testing.T) {
	for _, kind := range []string{"review", "review-link/*"} {
		for _, rejectsFirst := range []bool{true, false} {
			database := &overtaken{kind: kind}
			r, _ := desk(t, database.under)
			c := r.alices()
			id := c.denial(engine.Tainted, "pay/refund", nil).ID
			r.approve(id)
			var rejected, sent error
			reject := func() { rejected = r.engine.Reject(t.Context(), id) }
			send := func() { _, sent = c.Egress(t.Context(), request("pay/refund", nil)) }
			if database.other = reject; rejectsFirst {
				database.other, send = send, reject
			}
			if send(); (sent == nil) == (rejected == nil) {
				t.Fatalf("%s, %t: the call got %v, and the rejection %v", kind, rejectsFirst, sent, rejected)
			}
			r.wantAnswer(t.Context(), id, map[bool]engine.Answer{true: engine.Approved, false: engine.Rejected}[sent == nil])
			if c.denial(engine.Tainted, "pay/refund", nil).Rejected != (rejected == nil) {
				t.Errorf("%s, %t: the rejection got %v, which the next call belies", kind, rejectsFirst, rejected)
			}
		}
	}
}

func TestAWaitingCallGetsNoYesThatARollbackBroughtBack(t *testing.T) {
	database := &rewindable{Store: store.NewMemory()}
	r, _ := desk(t, func(c *engine.Config) { c.Store = database })
	c := r.alices()
	waiting := c.denial(engine.Tainted, "pay/refund", nil)
	r.approve(waiting.ID)
	approved := len(database.undo)
	c.allows("pay/refund", nil)
	c.shown("wiki/read", nil, answering("a page"))
	if database.rewind(approved); waiting.Await(t.Context(), 0).Call != nil {
		t.Error("one yes let two calls through")
	}
}

func TestGoldenAnswersOpenWhole(t *testing.T) {
	r, database := desk(t)
	if *newGoldenAnswers != "" {
		c, ids := r.alices("crm/read"), map[string]string{}
		c.shown("web/get", nil, answering("another page"))
		c.shown("web/logo", nil, answering("\xff"))
		for _, name := range []string{"waiting", "approved", "rejected"} {
			ids[name] = c.denial(engine.Tainted, "pay/refund", args{"order": "A-4711", "as": name}).ID
		}
		c.question("mail/send", nil)
		r.approve(ids["approved"])
		r.fleet.Must(r.engine.Reject(r.as("lena"), ids["rejected"]))
		c.denies(engine.Tainted, "pay/refund", args{"order": "A-4711", "as": "rejected"})
		r.fleet.Add(toolsKey)
		database.save(r, filepath.Join("testdata", "answers", *newGoldenAnswers), goldenRecords{Named: ids})
	}
	var g goldenRecords
	r, database = desk(t, func(c *engine.Config) { c.Now = func() time.Time { return g.Time } })
	r.fleet.Must(json.Unmarshal(must(os.ReadFile("testdata/answers/v3.json")), &g))
	for _, record := range g.Records {
		key := store.Key{Kind: record.Kind, ID: record.ID}
		must(database.Swap(t.Context(), key, 0, store.NewRecord([]byte(record.Data), record.Expires)))
	}
	review := must(r.engine.Review(r.as("lena"), g.Named["waiting"]))
	if review.User != "alice" || review.Evidence[0].Shared[0].Text != "A-4711" {
		t.Errorf("got %+v", review)
	}
	_, err := r.engine.Review(r.as("max"), g.Named["waiting"])
	r.wantError(err, engine.ErrUnknownDenial)
	r.wantAnswer(r.as("lena"), g.Named["rejected"], engine.Rejected)
}
