package sqlstore

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/testpostgres"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// serveReplica is a runtime that answers each line of its input with one line:
//
//	read SESSION FILE        ingests an envelope and reads it
//	call SESSION TOOL [N]    checks N calls at once; "audit" does so in audit mode
func serveReplica(location, trustFile, pin string) {
	ctx := context.Background()
	s := must(database(location).try(ctx))
	watcher := must(trust.Watch(ctx, trust.Config{
		Location: trustFile, Pin: must(trust.ParsePin(pin)),
		Memory: store.TrustMemory(s, trust.ForgetOnRestart()), Interval: 50 * time.Millisecond,
	}))
	auditing := rules
	auditing.AuditOnly = true
	// Handles are kept, as a runtime keeps them, with whatever they cache.
	sessions := map[[2]string]*engine.Session{}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		words := append(strings.Split(input.Text(), "\t"), "1")
		handle := [2]string(words)
		if sessions[handle] == nil {
			config := engine.Config{Store: s, Trust: watcher, Policy: rules}
			if words[0] == "audit" {
				config.Policy = auditing
			}
			sessions[handle] = must(engine.New(config)).Session(words[1])
		}
		session := sessions[handle]
		if words[0] == "read" {
			value := must(session.Ingest(ctx, "web/fetch", engine.Response{Body: must(os.ReadFile(words[2]))}))
			fmt.Println(string(must(session.Read(ctx, value.ID)).Parts[0].Content))
			continue
		}
		var all sync.WaitGroup
		outcomes := make([]string, must(strconv.Atoi(words[3])))
		for i := range outcomes {
			all.Go(func() { outcomes[i] = outcome(ctx, session, words[2]) })
		}
		all.Wait()
		fmt.Println(strings.Join(outcomes, " "))
	}
}

type replica struct {
	input  io.Writer
	output *bufio.Reader
}

func (r replica) send(words ...string) { fmt.Fprintln(r.input, strings.Join(words, "\t")) }

func (r replica) answer() string {
	line, _ := r.output.ReadString('\n') // a replica that died answers nothing
	return strings.TrimSpace(line)
}

// A cluster is three replicas, and an operator's own engine, on one database.
type cluster struct {
	*testing.T
	replicas  [3]replica
	operator  *engine.Engine
	fleet     *testfleet.Fleet
	approver  *keys.PrivateKey
	trustFile string
	page      string
}

func newCluster(t *testing.T, db database) *cluster {
	dir := t.TempDir()
	c := &cluster{
		T: t, fleet: testfleet.New(t),
		trustFile: filepath.Join(dir, "trust.json"), page: filepath.Join(dir, "page.env"),
	}
	web := testfleet.Tainted("web")
	c.approver = c.fleet.Add(trust.Key{Name: "on-call", Role: trust.Approver, Tools: []string{"*"}})
	check(os.WriteFile(c.page, c.fleet.Seal(c.fleet.Adapter("web", web, "web/*"),
		envelope.Header{Tool: "web/fetch"}, web, "page"), 0o600))
	check(os.WriteFile(c.trustFile, c.fleet.File(), 0o600))
	for i := range c.replicas {
		cmd := process(t, "replica", string(db), c.trustFile, c.fleet.Pin().String())
		c.replicas[i] = replica{must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
		check(cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	}
	c.operator = must(engine.New(engine.Config{Store: db.open(t), Trust: c.fleet}))
	return c
}

func (c *cluster) expect(r replica, want string, words ...string) {
	c.Helper()
	r.send(words...)
	if got := r.answer(); got != want {
		c.Fatalf("%q gave %q, want %q", words, got, want)
	}
}

func (c *cluster) expectOfAll(want string, words ...string) {
	c.Helper()
	for _, r := range c.replicas {
		c.expect(r, want, words...)
	}
}

// await asks each replica until it gives the answer. Until then it may give only those meanwhile.
func (c *cluster) await(want string, meanwhile []string, words ...string) {
	c.Helper()
	for _, r := range c.replicas {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			r.send(words...)
			if got := r.answer(); got == want {
				break
			} else if !slices.Contains(meanwhile, got) || time.Now().After(deadline) {
				c.Fatalf("%q gave %q, want %q", words, got, want)
			}
		}
	}
}

func (c *cluster) taintedSession(name string) {
	must(c.operator.NewSession(c.Context(), name))
	c.expect(c.replicas[0], "page", "read", name, c.page)
}

func TestAReadOnOneReplicaDeniesTheNextCallOnAnother(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		c := newCluster(t, db)
		for i := range 12 {
			name := fmt.Sprint("chat-", i)
			must(c.operator.NewSession(t.Context(), name))
			c.expectOfAll("allowed", "call", name, "shell/exec")
			c.expect(c.replicas[i%3], "page", "read", name, c.page)
			c.expect(c.replicas[(i+1)%3], "tainted", "call", name, "shell/exec")
			c.expect(c.replicas[(i+2)%3], "tainted", "call", name, "shell/exec")
		}
	})
}

func TestOneOfFiftyRacingUsesOfAnApprovalWins(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		c := newCluster(t, db)
		for round := range 5 {
			name := fmt.Sprint("chat-", round)
			c.taintedSession(name)
			c.expectOfAll("tainted", "call", name, "mail/send")
			waiting := slices.DeleteFunc(must(c.operator.PendingReviews(t.Context())),
				func(r engine.PendingReview) bool { return r.Denial.Session != name })
			if len(waiting) != 1 {
				t.Fatalf("%d reviews wait for one call", len(waiting))
			}
			must(c.operator.Approve(t.Context(), must(c.operator.Review(t.Context(), waiting[0].Denial.ID)), c.approver, time.Hour))

			for i, uses := range []string{"17", "17", "16"} {
				c.replicas[i].send("call", name, "mail/send", uses)
			}
			outcomes := map[string]int{}
			for _, r := range c.replicas {
				for word := range strings.FieldsSeq(r.answer()) {
					outcomes[word]++
				}
			}
			if outcomes["allowed"] != 1 || outcomes["tainted"] != 49 {
				t.Fatalf("round %d: %v", round, outcomes)
			}
		}
	})
}

func TestARevocationSeenByOneProcessReachesEveryReplica(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		c := newCluster(t, db)
		c.taintedSession("chat")
		c.expectOfAll("allowed", "call", "chat", "notes/add")
		// The replicas' own copy stays as it was, as on a stale mirror.
		check(c.fleet.RevokeKey("web", "stolen"))
		newer := c.trustFile + ".new"
		check(os.WriteFile(newer, c.fleet.File(), 0o600))
		must(trust.Watch(t.Context(), trust.Config{
			Location: newer, Pin: c.fleet.Pin(), Memory: store.TrustMemory(db.open(t), trust.ForgetOnRestart()),
		})).Close()
		c.await("top", []string{"allowed"}, "call", "chat", "notes/add")
	})
}

func TestAnOutageDeniesEverythingAndServiceResumes(t *testing.T) {
	t.Parallel()
	server := testpostgres.For(t)
	c := newCluster(t, database(server.URL()))
	must(c.operator.NewSession(t.Context(), "clean"))
	c.taintedSession("tainted")
	for range 2 {
		c.expectOfAll("allowed", "call", "clean", "shell/exec")
		c.expectOfAll("allowed", "audit", "tainted", "shell/exec")
		c.expectOfAll("tainted", "call", "tainted", "shell/exec")

		server.Crash()
		for _, mode := range []string{"call", "audit"} {
			for _, session := range []string{"clean", "tainted", "unknown"} {
				c.expectOfAll("store-failed", mode, session, "shell/exec")
				c.expectOfAll("store-failed", mode, session, "web/fetch") // though it tolerates TOP
			}
		}

		check(server.Start(quickRecovery))
		// Signed data is TOP until the trust file's memory has answered again.
		c.await("tainted", []string{"store-failed", "top"}, "call", "tainted", "shell/exec")
	}
	c.expect(c.replicas[1], "page", "read", "clean", c.page)
	c.expectOfAll("tainted", "call", "clean", "shell/exec")
}
