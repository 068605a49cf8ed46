package releasedtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

const releasedPolicy = `
version: 1
sinks:
  shell/exec: {}
  mail/send: {on_deny: review, recipients: [to], arguments: {kind: {one_of: [plain]}}}
  web/*: {tolerates: top}
  wiki/get: {tolerates: top}
  disk/download: {tolerates: top, store: disk}
  disk/write: {tolerates: top, store: disk}
  disk/read: {tolerates: top, reads_store: disk}
sources:
  wiki/get: {label: [wiki]}
  disk/*: {label: []}
`

// newPolicy is the same, with the keys that the first release does not know.
var newPolicy = strings.NewReplacer(
	"download: {", "download: {writes: [download], ",
	"store: disk}", "store: disk, entries: [path]}",
).Replace(releasedPolicy)

var (
	web     = testfleet.Tainted("web")
	private = lattice.Must(testfleet.Tainted("mail").OnlyFor("alice"))
)

// A pair is the two releases, on one database.
type pair struct {
	*testing.T
	fleet             *testfleet.Fleet
	deployment        deployment
	released, current release
	sessions          int
}

type release struct {
	*pair
	policy string
	run    func(step) reply
}

func newPair(t *testing.T, runReleased func(step) reply) *pair {
	p := &pair{T: t, fleet: testfleet.New(t)}
	adapter := p.fleet.Add(trust.Key{
		Name: "tools", Role: trust.Adapter, Tools: []string{"web/*"}, Floor: lattice.Bottom(),
	})
	approver := p.fleet.Add(trust.Key{Name: "on-call", Role: trust.Approver, Tools: []string{"*"}})
	p.deployment = deployment{
		Database: filepath.Join(t.TempDir(), "sessions.db"), Pin: p.fleet.Pin().String(),
		Adapter: must(adapter.ExportSecretJWK()), Approver: must(approver.ExportSecretJWK()),
	}
	p.released, p.current = release{p, releasedPolicy, runReleased}, release{p, newPolicy, step.run}
	return p
}

func (r release) deployed() deployment {
	d := r.deployment
	d.Policy, d.Trust = r.policy, r.fleet.File()
	return d
}

func (r release) try(s step) reply {
	s.deployment = r.deployed()
	return r.run(s)
}

func (r release) do(s step) reply {
	r.Helper()
	got := r.try(s)
	if got.Err != "" {
		r.Fatalf("%s %s: %s", s.Do, s.Tool, got.Err)
	}
	return got
}

func (r release) start() string {
	r.sessions++
	return r.startAs(fmt.Sprint("chat-", r.sessions))
}

func (r release) startAs(name string) string {
	r.do(step{Do: "start", Session: name})
	return name
}

func (r release) fetch(session, revision string, label lattice.Label) string {
	return r.do(step{Do: "call", Session: session, Tool: "web/fetch", Revision: revision, Label: label}).ID
}

func (r release) wantDenied(want engine.Reason, session, tool, arguments string) string {
	r.Helper()
	got := r.do(step{Do: "send", Session: session, Tool: tool, Arguments: arguments})
	if got.Denied != want {
		r.Errorf("%s %s: denied for %q, want %q", tool, arguments, got.Denied, want)
	}
	return got.ID
}

// disk returns the context of a new session that reads a path. A failure gives TOP, as it denies.
func (r release) disk(path string) lattice.Label {
	session := r.start()
	file := r.try(step{Do: "call", Session: session, Tool: "disk/read", Arguments: fmt.Sprintf(`{"path": %q}`, path)})
	if r.try(step{Do: "read", Session: session, ID: file.ID}).Err != "" {
		return lattice.Top()
	}
	return r.try(step{Do: "describe", Session: session}).Label
}

func saving(path, value string) string {
	return fmt.Sprintf(`{"path": %q, "content": {"$labelseal": %q}}`, path, value)
}

func TestBesideTheFirstRelease(t *testing.T) {
	runReleased := startReleased(t)
	for name, test := range map[string]func(*pair){
		"its sessions and values open whole":  sessionsAndValuesOpenWhole,
		"its approvals work":                  approvalsWork,
		"its stores open whole":               storesOpenWhole,
		"its writes reach every entry":        writesReachEveryEntry,
		"it never sees a lower label":         neverSeesALowerLabel,
		"it never sees a folded source lower": neverSeesAFoldedSourceLower,
	} {
		t.Run(name, func(t *testing.T) { test(newPair(t, runReleased)) })
	}
}

func sessionsAndValuesOpenWhole(p *pair) {
	chat := p.released.start()
	held := p.released.fetch(chat, "r1", private)
	p.released.do(step{Do: "read", Session: chat, ID: p.released.fetch(chat, "r2", web)})
	p.released.do(step{
		Do: "read", Session: chat, ID: p.released.do(step{Do: "call", Session: chat, Tool: "wiki/get"}).ID,
	})
	p.released.fetch(chat, "", web)
	for _, s := range []step{{Do: "describe", Session: chat}, {Do: "count incidents"}} {
		want, got := p.released.do(s), p.current.do(s)
		if !reflect.DeepEqual(got, want) || len(want.Context)+want.Count == 0 {
			p.Errorf("%s: got %+v, want %+v", s.Do, got, want)
		}
	}
	got := p.current.do(step{Do: "read", Session: chat, ID: held})
	if got.Label != private ||
		!reflect.DeepEqual(got.Parts, []engine.Part{{ContentType: "text/plain", Content: []byte(resultText)}}) {
		p.Errorf("the held value is %+v", got)
	}
	p.current.wantDenied(engine.Tainted, chat, "shell/exec", "")
	p.fleet.Must(p.fleet.RevokeRevision("tools", "r2", "faulty"))
	p.current.wantDenied(engine.Top, chat, "shell/exec", "")
}

// approvalsWork tries each release at each stage, on a denial with offenders of each kind, and problems.
func approvalsWork(p *pair) {
	for _, stages := range [][3]release{
		{p.released, p.released, p.current}, {p.released, p.current, p.current}, {p.current, p.released, p.current},
	} {
		denier, approver, sender := stages[0], stages[1], stages[2]
		chat := denier.start()
		denier.do(step{Do: "read", Session: chat, ID: denier.fetch(chat, "r1", private)})
		denier.do(step{Do: "read", Session: chat, ID: denier.do(step{Do: "call", Session: chat, Tool: "wiki/get"}).ID})
		mail := fmt.Sprintf(`{"to": "bob", "kind": "fancy", "body": {"$labelseal": %q}}`, denier.fetch(chat, "", web))
		id := denier.wantDenied(engine.Top, chat, "mail/send", mail)
		// The first release may be unable to read a new denial, which is safe.
		if got := approver.try(step{Do: "approve", ID: id}); got.Err != "" && denier.policy == newPolicy {
			p.current.do(step{Do: "approve", ID: id})
		} else if got.Err != "" {
			p.Fatal(got.Err)
		}
		sender.wantDenied("", chat, "mail/send", mail)
		sender.wantDenied(engine.Top, chat, "mail/send", mail)
	}
}

func storesOpenWhole(p *pair) {
	chat := p.released.start()
	for revision, label := range map[string]lattice.Label{"r1": web, "r2": private} {
		p.released.do(step{
			Do: "call", Session: chat, Tool: "disk/write",
			Arguments: saving("/a", p.released.fetch(chat, revision, label)),
		})
	}
	// The first release kept no paths, so its writes may be at any.
	if got := p.current.disk("/b"); got != web.Join(private) {
		p.Errorf("the store is %s", got)
	}
	p.fleet.Must(p.fleet.RevokeRevision("tools", "r1", "faulty"))
	if got := p.current.disk("/b"); !got.IsTop() {
		p.Errorf("after a revocation, the store is %s", got)
	}
}

// writesReachEveryEntry has the first release write what the store as a whole already holds.
func writesReachEveryEntry(p *pair) {
	chat := p.current.start()
	p.current.do(step{
		Do: "call", Session: chat, Tool: "disk/write", Arguments: saving("/a", p.current.fetch(chat, "r1", web)),
	})
	if got := p.current.disk("/b"); got != lattice.Bottom() {
		p.Fatalf("another entry is %s", got)
	}
	chat = p.released.start()
	sent := p.released.do(step{
		Do: "send", Session: chat, Tool: "disk/write", Arguments: saving("/b", p.released.fetch(chat, "r1", web)),
	})
	if got := p.current.disk("/b"); sent.Denied == "" && got != web {
		p.Errorf("the first release wrote %s, and it reads as %s", web, got)
	}
}

func (p *pair) wantNoLower(what string, released, current lattice.Label) {
	p.Helper()
	if released.Join(current) != released {
		p.Fatalf("%s is %s, and the first release sees %s", what, current, released)
	}
}

func neverSeesALowerLabel(p *pair) {
	dice, paths := rand.New(rand.NewPCG(1, 2)), []string{"/a", "/a/x", "/b", "anywhere"}
	for round := range 20 {
		chat, path := p.current.start(), paths[dice.IntN(len(paths))]
		held := p.current.fetch(chat, fmt.Sprint("r", round), testfleet.Tainted(fmt.Sprint("t", dice.IntN(4))))
		write := step{Do: "call", Session: chat, Tool: "disk/write", Arguments: saving(path, held)}
		switch dice.IntN(6) {
		case 0:
			write.Do = "send" // and never finished
		case 1:
			write.Tool = "disk/download"
		case 2:
			p.clear(engine.Clearance{Reason: "looked", Entries: []string{paths[dice.IntN(3)]}})
		case 3:
			p.clear(engine.Clearance{Reason: "looked", Taints: []string{"t0", "t1"}})
		}
		p.current.do(write)
		p.wantNoLower("the store", p.released.disk(path), p.current.disk("/"))

		file := p.current.do(step{
			Do: "call", Session: chat, Tool: "disk/read", Arguments: fmt.Sprintf(`{"path": %q}`, path),
		})
		for _, s := range []step{
			{Do: "read", Session: chat, ID: held}, {Do: "read", Session: chat, ID: file.ID},
			{Do: "describe", Session: chat},
		} {
			p.wantNoLower(s.Do, p.released.try(s).Label, p.current.do(s).Label)
		}
	}
}

func (p *pair) clear(c engine.Clearance) {
	check(p.current.deployed().withEngine(func(ctx context.Context, eng *engine.Engine) error {
		return eng.ClearStore(ctx, "disk", c)
	}))
}

func neverSeesAFoldedSourceLower(p *pair) {
	const deploys = 80
	check(p.current.deployed().withEngine(func(ctx context.Context, eng *engine.Engine) error {
		must(eng.NewSession(ctx, "deployer"))
		for n := range deploys {
			var page reply
			fetch := step{
				deployment: p.deployment, Do: "call", Session: "deployer", Tool: "web/fetch",
				Revision: fmt.Sprint("r", n), Label: web,
			}
			check(fetch.do(ctx, eng, &page))
			check(step{Do: "call", Session: "deployer", Tool: "disk/write", Arguments: saving("/", page.ID)}.do(ctx,
				eng, &page))
		}
		return nil
	}))
	chat := p.current.start()
	p.current.do(step{
		Do: "read", Session: chat, ID: p.current.do(step{Do: "call", Session: chat, Tool: "disk/read"}).ID,
	})
	describe := step{Do: "describe", Session: chat}
	if got := p.current.do(describe); got.Label != web || len(got.Context) >= deploys {
		p.Fatalf("the context is %s, with %d sources", got.Label, len(got.Context))
	}
	p.fleet.Must(p.fleet.RevokeRevision("tools", "r7", "faulty"))
	for _, r := range []release{p.current, p.released} {
		p.wantNoLower("the store", r.disk("/"), lattice.Top())
		p.wantNoLower("a session that read it", r.try(describe).Label, lattice.Top())
	}
}
