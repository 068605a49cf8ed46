package releasedtest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/testpostgres"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
)

type labels = map[string]lattice.Label

var (
	clean, top = lattice.Bottom(), lattice.Top()
	web        = testfleet.Tainted("web")
	wiki       = testfleet.Tainted("wiki")
	download   = testfleet.Tainted("download")
	private    = must(testfleet.Tainted("mail").OnlyFor("alice"))
	secret     = must(clean.OnlyFor("me"))
)

func TestReleasedDatabasesOpenWhole(t *testing.T) {
	server := testpostgres.For(t)
	for release, tests := range map[string]map[string]func(*rig){
		"d75d735": {"sessions": sessions, "reviews": reviews, "a store with no paths": storeWithNoPaths},
		"e2b07f6": {
			"sessions": sessions, "reviews": reviews, "consents": consents, "paths": paths, "clears": clears,
			"suspended calls": suspendedCalls, "unfinished writes": unfinishedWrites, "a namespace": namespace,
		},
	} {
		for name, test := range tests {
			t.Run(release+"/"+name, func(t *testing.T) { test(newRig(t, server, release)) })
		}
	}
}

func sessions(r *rig) {
	r.wantSessions(labels{
		"clean": clean, "reader": web.Join(wiki), "fork": web.Join(wiki), "bare": top, "mailer": private.Join(wiki),
	})
	if parent := must(r.Describe(r.Context(), "fork")).Parent; parent != "reader" {
		r.Errorf("the fork's parent is %q", parent)
	}
	r.wantVerdict(allowed, "clean", "shell/exec", "")
	r.wantVerdict(engine.Tainted, "fork", "shell/exec", "")
	r.wantVerdict(engine.Top, "writer", "shell/exec", "") // it had ended
	denial := must(r.Denial(r.Context(), r.ids["denial"]))
	if denial.Sink != "shell/exec" || denial.Reason != engine.Tainted || len(denial.Offenders) != 2 {
		r.Errorf("the denial is %s", denial.Explain())
	}
	if incidents := must(r.Incidents(r.Context())); len(incidents) != 1 || incidents[0].Tool != "web/fetch" {
		r.Errorf("the incidents are %+v", incidents)
	}
	held := must(r.Session("reader").Read(r.Context(), r.ids["held"]))
	if held.Label != private || len(held.Parts) != 1 || string(held.Parts[0].Content) != "one\ntwo" {
		r.Errorf("the held value is %+v", held)
	}
	r.restart("revoked.json") // which revokes the revision that signed the reader's page
	r.wantSessions(labels{"clean": clean, "reader": top, "fork": top, "mailer": private.Join(wiki)})
}

// reviews includes an approval of a denial with problems, and with offenders of each kind.
func reviews(r *rig) {
	approved := map[string]bool{}
	for _, review := range must(r.PendingReviews(r.Context())) {
		approved[review.Denial.ID] = review.Approved
	}
	want := map[string]bool{r.ids["waiting"]: false, r.ids["approved"]: true, r.ids["run"]: true}
	if delete(want, ""); !maps.Equal(approved, want) {
		r.Errorf("the reviews are %v, want %v", approved, want)
	}
	mail := fmt.Sprintf(`{"to":"bob","kind":"fancy","body":{"$labelseal":%q}}`, r.ids["body"])
	r.wantVerdict(allowed, "mailer", "mail/send", mail)
	r.wantVerdict(engine.Top, "mailer", "mail/send", mail)

	waiting := must(r.Review(r.Context(), r.ids["waiting"]))
	must(r.Approve(r.Context(), waiting, must(keys.Parse(r.file("approver.jwk"))), time.Hour))
	r.wantVerdict(allowed, "reader", "mail/send", `{"to":"carol"}`)
	r.wantVerdict(engine.Tainted, "reader", "mail/send", `{"to":"carol"}`)
}

// The first release kept no paths, so its writes may be at any.
func storeWithNoPaths(r *rig) {
	r.wantPaths("disk", labels{"/": web.Join(private), "/other": web.Join(private)})
	r.restart("revoked.json")
	r.wantPaths("disk", labels{"/other": top})
	check(r.ClearStore(r.Context(), "disk", flow.Clearance{Reason: "emptied"}))
	r.wantPaths("disk", labels{"/": clean})
}

func consents(r *rig) {
	r.wantVerdict(allowed, "planner", "chat/post", `{"to":"bob","body":"hello"}`)
	r.wantVerdict(engine.Tainted, "planner", "chat/post", `{"to":"bob","body":"hello"}`)
	for _, want := range []error{nil, engine.ErrTicketSpent} {
		if err := r.Session("planner").Redeem(r.Context(), r.ids["ticket"]); !errors.Is(err, want) {
			r.Errorf("redeeming the ticket gave %v, want %v", err, want)
		}
	}
	for range 2 { // the user said yes for the session
		r.wantVerdict(allowed, "asker", "make/test", "")
		r.wantVerdict(allowed, "asker", "disk/build", at("/web"))
	}
	if r.wantVerdict(engine.Tainted, "asker", "mail/send", `{"to":"eve"}`) {
		r.Error("a rejected call waits for review again")
	}
	r.wantVerdict(allowed, "runner", "disk/run", at("/downloads"))
	r.wantVerdict(engine.Tainted, "runner", "disk/run", at("/downloads"))
}

// written is each path of the store "disk" that has a label.
func written() labels {
	return labels{
		"/web": web, "/docs/private": private, "/downloads": download, "/copy": secret, "/unsigned": top,
		"/folded": web, "/partly": wiki, "/rewritten": web, "/suspended": download, "/unfinished": download,
		"/srv/.env": secret, // a copy may write either of its paths
	}
}

func paths(r *rig) {
	r.wantPaths("disk", written())
	r.wantPaths("disk", labels{
		"/": top, "/docs": private, "/downloads/file": download,
		"/clean": clean, "/docs/clean": clean, "/cleared": clean, "/other": clean,
	})
	info, listed := must(r.DescribeStore(r.Context(), "disk", "")), labels{}
	for _, entry := range info.Entries {
		if entry.Label != clean {
			listed[entry.Path] = entry.Label
		}
	}
	if !maps.Equal(listed, written()) || len(info.Unfinished) != 2 {
		r.Errorf("the store lists %v, and %d unfinished writes", listed, len(info.Unfinished))
	}
	var reasons []string
	for _, past := range info.Clears {
		reasons = append(reasons, past.Reason)
	}
	if slices.Sort(reasons); !slices.Equal(reasons, []string{"read the file", "the page is ours"}) {
		r.Errorf("the clears are %q", reasons)
	}
	r.restart("revoked.json")
	r.wantPaths("disk", labels{"/web": top, "/folded": top, "/docs": private, "/rewritten": web, "/other": clean})
}

func clears(r *rig) {
	seen := must(r.DescribeStore(r.Context(), "disk", "")).Version
	check(r.ClearStore(r.Context(), "disk", flow.Clearance{Reason: "read", Entries: []string{"/docs"}, Seen: seen}))
	left := written()
	left["/docs"], left["/docs/private"] = clean, clean
	r.wantPaths("disk", left)

	check(r.ClearStore(r.Context(), "disk", flow.Clearance{Reason: "read all"}))
	r.wantPaths("disk", labels{"/web": clean, "/unsigned": clean, "/copy": clean, "/unfinished": download})
	check(r.ClearStore(r.Context(), "disk", flow.Clearance{Reason: "all have stopped", Unfinished: true}))
	r.wantPaths("disk", labels{"/unfinished": clean, "/folded": clean, "/": secret})
}

func suspendedCalls(r *rig) {
	slow := r.Session("slow")
	if got := must(must(slow.Resume(r.Context(), "read")).Run(r.Context(), bare)).Label; got != web {
		r.Errorf("the read that was sent before its file was cleared is %s", got)
	}
	must(must(slow.Resume(r.Context(), "download")).Run(r.Context(), bare))
	r.wantPaths("disk", labels{"/suspended": download})
	check(r.ClearStore(r.Context(), "disk", flow.Clearance{Reason: "read all"}))
	r.wantPaths("disk", labels{"/suspended": clean, "/unfinished": download})
}

// unfinishedWrites has more of them than the release kept apart.
func unfinishedWrites(r *rig) {
	jobs := labels{}
	for n := range 140 {
		jobs[fmt.Sprint("/jobs/", n)] = download
	}
	r.wantPaths("queue", jobs)
	check(r.ClearStore(r.Context(), "queue", flow.Clearance{Reason: "all have stopped", Unfinished: true}))
	r.wantPaths("queue", labels{"/": clean})
}

func namespace(r *rig) {
	r.database = must(store.Namespace(r.database, "tenant"))
	r.restart("trust.json")
	r.wantSessions(labels{"clean": wiki})
	r.wantPaths("disk", labels{"/clean": wiki, "/web": clean})
}
