package hook

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/lattice"
)

func TestACommandsCopyKeepsTheTaintOfAFileElsewhere(t *testing.T) {
	r := newRig(t)
	r.install(Installation{Sandbox: new(false), TolerateShell: new(true)})
	r.tainted().write(r.site.Home + "/other/notes.txt")
	c := r.chat()
	command := c.fields("Bash", object{"command": "cp ~/other/notes.txt ."})
	r.expect(c.send("PreToolUse", command), "")
	r.put("notes.txt")
	c.send("PostToolUse", command)
	r.expect(r.afterReading("notes.txt"), "host/fetch by way of the files")
}

func TestAWriteToANamedPathSparesNothing(t *testing.T) {
	r := newRig(t)
	settle()
	r.tainted().write("old.txt") // whose time stays before the write, as when the clock has stepped back
	r.expect(r.afterReading("old.txt"), "by way of the files")
}

func TestTimesAreComparedOnlyOnOneClock(t *testing.T) {
	r := newRig(t)
	c := &conversation{Guard: r.guard(), event: &host.Event{Workspace: r.work}}
	settle()
	old, now := c.lastChange([]string{r.work + "/old.txt"}), c.now()
	r.put("new.txt")
	if added := c.lastChange([]string{r.work + "/new.txt"}); old.Clock != now.Clock || old.Time >= now.Time || added.Time < now.Time {
		t.Errorf("an old file is of %v, now is %v, and a new file is of %v", old, now, added)
	}
	if other := c.lastChange([]string{"/proc/version"}); other.Clock == now.Clock {
		t.Errorf("another file system has the clock %s too", other.Clock)
	}
}

func TestAForksWriteThatLandsAfterAClearKeepsItsLabel(t *testing.T) {
	for _, unfinished := range []bool{false, true} {
		r := newRig(t)
		fork := r.chat()
		fork.id = "fork"
		write := fork.fields("Write", object{"file_path": "notes.txt"})
		r.expect(fork.send("PreToolUse", write), "")
		r.check(r.guard().Clear(t.Context(), r.work, flow.Clearance{Reason: "read", Unfinished: unfinished}))
		r.put("notes.txt")
		fork.send("PostToolUse", write)
		r.expect(r.afterReading("notes.txt"), "a history that labelseal did not see")
	}
}

func TestAllowingACommandDoesNotOutlastARewriteOrANewSource(t *testing.T) {
	patch := object{"command": "*** Begin Patch\n*** Add File: run.sh\n+x\n*** End Patch\n"}
	for name, change := range map[string]func(chat){
		"nothing":      nil,
		"a rewrite":    func(c chat) { c.call("apply_patch", patch) },
		"a new source": func(c chat) { c.call("mcp__wiki__page", object{}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c, g := r.codexChat(), r.guard()
			c.call("mcp__forge__issue", object{})
			allow := func(answer string) {
				id := regexp.MustCompile(`hook allow (\w+)`).FindStringSubmatch(answer)[1]
				r.check(g.Allow(t.Context(), id, func(Waiting) error { return nil }))
			}
			allow(c.call("mcp__wiki__page", object{}))
			c.call("apply_patch", patch)
			allow(c.shell())
			want := ""
			if change != nil {
				change(c)
				want = `"deny"`
			}
			r.expect(c.shell(), want)
		})
	}
}

func TestOneFollowingOfTheAdviceLeavesNoTaint(t *testing.T) {
	for name, story := range map[string]func(*rig){
		"a recovery": func(r *rig) { r.check(sqlstore.RecoverSQLite(r.Context(), r.site.State+"/sessions.db")) },
		"a refused write": func(r *rig) {
			c := r.tainted()
			c.send("PreToolUse", c.fields("Write", object{"file_path": "AGENTS.md"}))
		},
		"a write elsewhere": func(r *rig) { r.tainted().write(r.site.Home + "/other/notes.txt") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.chat()
			story(r)
			g, printed := r.guard(), new(strings.Builder)
			s := must(g.Status(t.Context(), r.work, ""))
			r.check(g.LookElsewhere(t.Context(), &s))
			s.Print(printed)
			advice := regexp.MustCompile(`hook clear (--everywhere )?--seen (\d+)( --unfinished)?`).FindStringSubmatch(printed.String())
			if advice[1] != "" {
				s.Workspace = ""
			}
			r.check(g.Clear(t.Context(), s.Workspace, flow.Clearance{Reason: "read", Seen: advice[2], Unfinished: advice[3] != ""}))
			next := r.chat()
			r.expect(next.shell()+next.post(), "")
		})
	}
}

func TestWhatAGatewayCallsCleanStaysCleanInTheHooks(t *testing.T) {
	r := newRig(t)
	c, rules := r.chat(), engine.Policy{Sources: map[string]engine.Source{"time/now": {Label: lattice.Bottom()}}}
	gateway := must(engine.New(engine.Config{Store: r.guard().database, Policy: rules}))
	must(gateway.Session(SessionName(c.host, c.id)).IngestSeen(t.Context(), "time/now", engine.Response{}))
	r.expect(c.post(), "")
}

// BenchmarkStatusLine compares a state folder that has seen 100,000 clean writes with one that has seen 100.
func BenchmarkStatusLine(b *testing.B) {
	var rigs [2]*rig
	for i, writes := range []int{100, 100_000} {
		r := newRig(b)
		r.tainted().write("notes.txt")
		g, c := r.guard(), r.chat()
		session := g.engine.Session(SessionName(c.host, c.id))
		for batch := 0; batch < writes; batch += 100 {
			r.check(g.database.Batch(b.Context(), func(ctx context.Context) error {
				for n := batch; n < batch+100; n++ {
					path := fmt.Sprintf("%s/src/d%d/f%d", r.work, n%100, n)
					call := must(session.Egress(ctx, newStep(writeTool, arguments{Paths: []string{path}}).request))
					r.check(finish(ctx, call, engine.Response{}))
				}
				return nil
			}))
		}
		rigs[i] = r
	}
	var times [2][]time.Duration
	for b.Loop() {
		for i, r := range rigs {
			began := time.Now()
			g := must(Open(b.Context(), r.site, nil))
			r.expect(must(g.Status(b.Context(), r.work, "")).Line(), "clean | tainted paths: 1")
			g.Close()
			times[i] = append(times[i], time.Since(began))
		}
	}
	median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[1])*1000, "ms/status")
	b.ReportMetric(median(times[1])/median(times[0]), "100,000/100")
}
