package engine_test

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
)

const command = `{"run": "make", "jobs": 9007199254740993}`

// approvedChat has read a web page, and has one approved call of command.
func approvedChat(t *testing.T) (chat, trust.ClaimID) {
	c := newRig(t).chat()
	c.read(c.page(web))
	return c, c.r.approve(c.denial(engine.Tainted, "shell/reviewed", command).ID)
}

func (r *rig) signApproval(subject capability.Subject) []byte {
	signed, _, err := capability.Approve(r.approver, capability.Grant{
		Subject: subject, Pin: r.fleet.Pin(), Issued: r.fleet.Now(), Expires: r.fleet.Now().Add(time.Hour),
	})
	r.fleet.Must(err)
	return signed
}

func TestApprovalLetsTheCallThrough(t *testing.T) {
	c, claim := approvedChat(t)
	call := c.allows("shell/reviewed", `{"jobs":9007199254740993,"run":"make"}`)
	last := c.r.events[len(c.r.events)-1]
	if call.Overridden().Reason != engine.Tainted || last.Outcome != engine.OutcomeApproved ||
		last.Claim != claim || last.Signer != "on-call" {
		t.Errorf("the last event is %+v", last)
	}
	c.denies(engine.Tainted, "shell/exec", nil)
}

func TestApprovalUsedTwiceIsDenied(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	c.read(c.page(web))
	signed := r.signApproval(must(r.engine.Review(t.Context(),
		c.denial(engine.Tainted, "shell/reviewed", command).ID)).Subject())
	r.fleet.Must(r.engine.Submit(t.Context(), signed))
	var wins atomic.Int32
	var racing sync.WaitGroup
	for range 50 {
		racing.Go(func() {
			if _, err := c.Egress(t.Context(), request("shell/reviewed", command)); err == nil {
				wins.Add(1)
			}
		})
	}
	racing.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d calls went out", wins.Load())
	}
	r.wantError(r.engine.Submit(t.Context(), signed), engine.ErrUnknownDenial)
	c.denies(engine.Tainted, "shell/reviewed", command)
}

func TestApprovalInAForkIsDenied(t *testing.T) {
	c, _ := approvedChat(t)
	c.fork().denies(engine.Tainted, "shell/reviewed", command)
	c.allows("shell/reviewed", command)
}

func TestApprovalInALaterSessionOfTheSameNameIsDenied(t *testing.T) {
	c, _ := approvedChat(t)
	c.r.fleet.Must(c.End(t.Context()))
	later := chat{must(c.r.engine.NewSession(t.Context(), c.Name())), c.r}
	later.read(later.page(web))
	later.denies(engine.Tainted, "shell/reviewed", command)
}

func TestApprovalForChangedArgumentsIsDenied(t *testing.T) {
	c, _ := approvedChat(t)
	c.denies(engine.Tainted, "shell/reviewed", strings.Replace(command, "make", "rm", 1))
	c.denies(engine.Tainted, "shell/reviewed", strings.Replace(command, "993", "992", 1)) // the same as a float
	c.denies(engine.Tainted, "mail/send", command)
	attached := request("shell/reviewed", command)
	attached.Attachments = []engine.Attachment{{ID: c.page(clean).ID}}
	_, err := c.Egress(t.Context(), attached)
	c.r.wantError(err, engine.Tainted)
	c.allows("shell/reviewed", command)
}

func TestNewOrWorseSourceVoidsAnApproval(t *testing.T) {
	for name, change := range map[string]func(chat){
		"worse":    func(c chat) { c.read(c.page(testfleet.Tainted("mail"))) },
		"new tool": func(c chat) { c.read(c.hold("web/search", nil, c.r.signed(web))) },
		"new signer": func(c chat) {
			c.read(c.hold("web/fetch", nil, signing(c.r.fleet.Adapter("other", web, "*"), "a", web)))
		},
		"lesser reason": func(c chat) { c.read(c.page(onlyFor("alice"))) },
	} {
		t.Log(name)
		c, _ := approvedChat(t)
		change(c)
		c.denies(engine.Tainted, "shell/reviewed", command)
	}
	c, _ := approvedChat(t)
	c.read(c.hold("local/clean", nil, bare))
	c.allows("shell/reviewed", command)
}

func TestApprovalIsCheckedAgainWhenUsed(t *testing.T) {
	for name, change := range map[string]func(*rig, trust.ClaimID){
		"expired":          func(r *rig, _ trust.ClaimID) { r.fleet.Advance(10 * time.Minute) },
		"claim revoked":    func(r *rig, id trust.ClaimID) { r.fleet.Must(r.fleet.RevokeClaim(id, "a slip")) },
		"approver revoked": func(r *rig, _ trust.ClaimID) { r.fleet.Must(r.fleet.RevokeKey("on-call", "stolen")) },
	} {
		t.Log(name)
		c, claim := approvedChat(t)
		change(c.r, claim)
		c.denies(engine.Tainted, "shell/reviewed", command)
		if review := must(c.r.engine.PendingReviews(t.Context()))[0]; review.Approved {
			t.Error("it is still listed as approved")
		}
	}
}

func TestApprovalThatCannotBeSpentDenies(t *testing.T) {
	c, _ := approvedChat(t)
	c.r.store.failSwap.Store(new("review"))
	c.denies(engine.StoreFailed, "shell/reviewed", command)
}

func TestWhatCanBeApproved(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	page := c.page(web)
	for _, denial := range []*engine.Denial{
		c.denial(engine.Tainted, "shell/exec", args{"x": page}),
		c.denial(engine.Argument, "shell/reviewed", "[]"),
	} {
		_, err := r.engine.Review(t.Context(), denial.ID)
		r.wantError(err, engine.ErrUnknownDenial)
	}
	denial := c.denial(engine.Tainted, "shell/reviewed", args{"x": page})
	again := c.denial(engine.Tainted, "shell/reviewed", args{"x": page})
	if again.ID != denial.ID || len(must(r.engine.PendingReviews(t.Context()))) != 1 {
		t.Error("a retry made a second review")
	}
	review := must(r.engine.Review(t.Context(), denial.ID))
	if string(review.Arguments) != `{"x":"text"}` || review.Approved {
		t.Errorf("review: %+v", review)
	}
	_, err := r.engine.Approve(t.Context(), review, r.authority, time.Minute)
	r.wantError(err, capability.NotPermitted)
	shown := review
	shown.Arguments = []byte(`{"x":"something harmless"}`)
	_, err = r.engine.Approve(t.Context(), shown, r.approver, time.Minute)
	r.wantError(err, engine.ErrUnknownDenial)
	c.denies(engine.Tainted, "shell/reviewed", args{"x": page})

	r.approve(denial.ID)
	if !must(r.engine.Review(t.Context(), denial.ID)).Approved {
		t.Error("it is not listed as approved")
	}
}

func TestApprovalForAnotherAttachedArgumentIsDenied(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	script := c.page(clean)
	c.read(c.page(web))
	attach := func(argument string) error {
		_, err := c.Egress(t.Context(), engine.Request{
			Tool: "shell/reviewed", Attachments: []engine.Attachment{{ID: script.ID, Argument: argument}},
		})
		return err
	}
	denial, _ := errors.AsType[*engine.Denial](attach("stdin"))
	r.approve(denial.ID)
	r.wantError(attach("script"), engine.Tainted)
	r.wantError(attach("stdin"), nil)
}

func TestReviewSurvivesJSON(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	c.read(c.page(must(web.OnlyFor("alice"))))
	c.read(c.hold("web/fetch", nil, bare))
	call := args{"to": 7, "body": c.page(web)}
	sent := must(stdjson.Marshal(must(r.engine.Review(t.Context(), c.denial(engine.Top, "mail/send", call).ID))))
	var received engine.Review
	r.fleet.Must(stdjson.Unmarshal(sent, &received))
	r.fleet.Must(r.engine.Submit(t.Context(), r.signApproval(received.Subject())))
	c.allows("mail/send", call)
}

func TestRejectedCallIsNotQueuedAgain(t *testing.T) {
	c, _ := approvedChat(t)
	r := c.r
	id := must(r.engine.PendingReviews(t.Context()))[0].Denial.ID
	r.fleet.Must(r.engine.Reject(t.Context(), id))
	r.wantError(r.engine.Reject(t.Context(), id), engine.ErrUnknownDenial)
	again := c.denial(engine.Tainted, "shell/reviewed", command)
	if again.Review || len(must(r.engine.PendingReviews(t.Context()))) != 0 {
		t.Errorf("it waits again: %v", again)
	}
	last := r.events[len(r.events)-1]
	if last.Outcome != engine.OutcomeDenied || r.eventsOf(engine.RejectionEvent)[0].ID != id {
		t.Errorf("the events are %+v", r.events)
	}
	if !c.denial(engine.Tainted, "shell/reviewed", `{"run": "ls"}`).Review {
		t.Error("another call does not wait")
	}
	r.fleet.Advance(24 * time.Hour)
	if !c.denial(engine.Tainted, "shell/reviewed", command).Review {
		t.Error("the rejection lasts for more than a day")
	}
}

func TestRejectedResultIsDiscarded(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.Policy.Unlabeled = rule.HoldForReview })
	c := r.chat()
	waiting := c.quarantined("web/fetch", bare)
	r.fleet.Must(r.engine.Reject(t.Context(), waiting.Review))
	_, err := c.Read(t.Context(), waiting.Value)
	r.wantError(err, engine.UnknownValue)
}

func TestReviewEndsWithItsSession(t *testing.T) {
	for name, end := range map[string]func(chat){
		"ended": func(c chat) {
			c.r.fleet.Must(c.End(t.Context()))
			if left := must(c.r.store.List(t.Context(), "review")); len(left) != 0 {
				t.Errorf("the content is still stored under %q", left)
			}
		},
		"expired": func(c chat) { c.r.fleet.Advance(2 * time.Hour) },
		"replaced": func(c chat) {
			c.r.fleet.Advance(2 * time.Hour)
			must(c.r.engine.NewSession(t.Context(), c.Name()))
		},
	} {
		t.Log(name)
		r := newRig(t, func(c *engine.Config) { c.SessionTTL = time.Hour })
		c := r.chat()
		c.read(c.page(web))
		review := must(r.engine.Review(t.Context(), c.denial(engine.Tainted, "shell/reviewed", command).ID))
		end(c)
		_, err := r.engine.Review(t.Context(), review.Denial.ID)
		r.wantError(err, engine.ErrUnknownDenial)
		r.wantError(r.engine.Submit(t.Context(), r.signApproval(review.Subject())), engine.ErrUnknownDenial)
		if len(must(r.engine.PendingReviews(t.Context()))) != 0 {
			t.Error("it is still listed")
		}
	}
}

// A countingStore counts the reads and writes of each kind of record.
type countingStore struct {
	store.Store
	gets, swaps map[string]int
}

func counting(s store.Store) *countingStore {
	return &countingStore{s, map[string]int{}, map[string]int{}}
}

func (s *countingStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.gets[key.Kind]++
	return s.Store.Get(ctx, key)
}

func (s *countingStore) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	s.swaps[key.Kind]++
	return s.Store.Swap(ctx, key, old, next)
}

func TestOneReviewIsReadWithoutTheOthers(t *testing.T) {
	database := counting(store.NewMemory())
	r := newRig(t, func(c *engine.Config) { c.Store = database })
	c := r.chat()
	c.read(c.page(web))
	var id string
	for i := range 20 {
		id = c.denial(engine.Tainted, "shell/reviewed", args{"n": i}).ID
	}
	clear(database.gets)
	review := must(r.engine.Review(t.Context(), id))
	if string(review.Arguments) != `{"n":19}` || database.gets["review"] != 1 {
		t.Errorf("it read %d reviews, and found %s", database.gets["review"], review.Arguments)
	}
}

func TestCallWithAReferenceCanBeApprovedHoursLater(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	page, other := c.page(web, web), c.page(web)
	call := args{"x": page.Parts[1]}
	denial := c.denial(engine.Tainted, "shell/reviewed", call)
	r.fleet.Advance(23 * time.Hour)
	r.approve(denial.ID)
	c.allows("shell/reviewed", call)
	_, err := c.Read(t.Context(), other.ID)
	r.wantError(err, engine.UnknownValue)
}

func TestSessionNamedByAnAddressCanBeApproved(t *testing.T) {
	r := newRig(t)
	c := chat{must(r.engine.NewSession(t.Context(), "ann@corp.example/1")), r}
	c.read(c.page(web))
	c = chat{r.engine.Session(must(r.engine.Sessions(t.Context()))[0].Name), r}
	r.approve(c.denial(engine.Tainted, "shell/reviewed", command).ID)
	c.allows("shell/reviewed", command)
}
