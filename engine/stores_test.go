package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

const fileRules = `
version: 1
stores:
  disk:
    paths:
      - {path: ["/srv/app/.env*", "/keys/**/*.pem"], label: {taints: [], readers: [me]}}
sinks:
  shell/exec: {}
  web/fetch: {tolerates: top}
  tools/*: {tolerates: top}
  fs/download: {tolerates: top, store: disk, writes: [web], entries: [path]}
  fs/write: {tolerates: top, store: disk, writes: [], entries: [path]}
  fs/copy: {tolerates: top, store: disk, writes: [], entries: [from, to]}
  fs/read: {tolerates: top, reads_store: disk, entries: [path]}
  fs/read_here: {tolerates: top, reads_store: disk, entries: [path], root: /srv}
  fs/read_file: {tolerates: top, reads_store: disk, entries: [path], files_only: true}
  fs/list: {tolerates: top, reads_store: disk, entries: [path], names_only: true}
  fs/run: {acts_on_store: disk, entries: [path]}
sources:
  fs/*: {label: []}
`

var mail = testfleet.Tainted("mail")

func files(c *engine.Config) { c.Policy = must(policy.Parse([]byte(fileRules))) }

// plainFiles gives no path a label, which a write to the whole store would spread.
func plainFiles(c *engine.Config) {
	files(c)
	c.Policy.Stores = nil
}

func at(path string) args { return args{"path": path} }

func (r *rig) download(path string) { r.chat().hold("fs/download", at(path), bare) }

func (r *rig) save(path string, label lattice.Label) {
	c := r.chat()
	c.hold("fs/write", args{"path": path, "content": c.page(label)}, bare)
}

// contextAfter returns the context of a new session that has read one result.
func (r *rig) contextAfter(tool string, arguments any) lattice.Label {
	c := r.chat()
	c.read(c.hold(tool, arguments, bare))
	return c.context()
}

func (c chat) context() lattice.Label {
	return must(c.r.engine.Describe(c.r.Context(), c.Name())).Label
}

// wantFile checks that a read and DescribeStore both give exactly this label.
func (r *rig) wantFile(path string, want lattice.Label) {
	r.Helper()
	read, shown := r.contextAfter("fs/read", at(path)), must(r.engine.DescribeStore(r.Context(), "disk", path)).Label
	if read != want || shown != want {
		r.Errorf("%s reads as %s and shows as %s, want %s", path, read, shown, want)
	}
}

func TestReadInheritsWritesToItsPathAboveAndBelow(t *testing.T) {
	r := newRig(t, plainFiles)
	r.download("/data/café")
	for path, want := range map[string]lattice.Label{
		"/data/café": web, "/data/café/below": web, "/data": web, "/DATA/CAFE\u0301/": web, "/data/./café": web,
		"/data/cafe": clean, "/data/café2": clean, "/other": clean,
	} {
		r.wantFile(path, want)
	}
	r.save("", mail) // a tool that may write anywhere may also move the download there
	r.wantFile("/other", mail.Join(web))
}

func TestPathInDoubtMeansTheWholeStore(t *testing.T) {
	for _, arguments := range []string{
		`{}`, `{"path": null}`, `{"path": 7}`, `{"path": []}`, `{"path": {"a": "/b"}}`, `{"path": ["/b", 7]}`, `{"path": "b"}`,
		`{"path": "/b/../c"}`, `{"path": "~/b"}`, `{"path": "/b*"}`, `{"path": "\\b"}`, `{"path": "file:///b"}`, `{"path": "/b "}`,
		`{"path": "/b", "Path": "/a"}`,
	} {
		r := newRig(t, files)
		r.download("/a")
		if got := r.contextAfter("fs/read", arguments); !got.HasTaint("web") {
			t.Errorf("a read of %.40s is %s", arguments, got)
		}
		r = newRig(t, files)
		r.chat().hold("fs/download", arguments, bare)
		if got := r.contextAfter("fs/read", at("/z")); !got.HasTaint("web") {
			t.Errorf("after a write to %.40s, another path is %s", arguments, got)
		}
	}
}

func TestRelativePathIsFoundUnderTheRoot(t *testing.T) {
	r := newRig(t, files)
	r.download("/srv/a")
	if a, b := r.contextAfter("fs/read_here", at("./a")), r.contextAfter("fs/read_here", at("b")); a != web || b != clean {
		t.Errorf("a is %s, and b is %s", a, b)
	}
}

func TestLabelOfAPathBelongsToTheStore(t *testing.T) {
	r, secret := newRig(t, files), onlyFor("me")
	r.wantFile("/srv/app/.ENV.local", secret)
	r.wantFile("/srv", secret)
	r.wantFile("/srv/app/main.go", clean)
	r.chat().denies(engine.Reader, "fs/run", at("/srv/app/.env"))

	r.chat().hold("fs/copy", args{"from": "/srv/app", "to": "/public"}, bare)
	r.wantFile("/public/.env", secret)

	for _, c := range []struct {
		tool, path string
		want       lattice.Label
	}{
		{"fs/read", "/keys/notes.txt", secret}, // it could be a folder
		{"fs/read_file", "/keys/notes.txt", clean},
		{"fs/read_file", "/keys/a/b.pem", secret},
		{"fs/list", "/keys", clean},
	} {
		if got := r.contextAfter(c.tool, at(c.path)); got != c.want {
			t.Errorf("%s %s is %s", c.tool, c.path, got)
		}
	}
	r = newRig(t, files)
	r.download("/srv/app/x")
	if got := r.contextAfter("fs/list", at("/srv/app")); got != web {
		t.Errorf("a name that was downloaded is %s", got)
	}
}

func TestRaisingTheLabelOfAPathReachesItsCopies(t *testing.T) {
	r := newRig(t, files)
	r.chat().hold("fs/copy", args{"from": "/srv/app/.env", "to": "/copy"}, bare)
	r.restart(func(c *engine.Config) {
		c.Policy = must(policy.Parse([]byte(strings.Replace(fileRules, "taints: []", "taints: [mail]", 1))))
	})
	r.wantFile("/copy", must(mail.OnlyFor("me")))
}

func TestCallThatActsOnAStoreIsJudgedAfterTheWritesOfItsTurn(t *testing.T) {
	verdicts := newRig(t, files).chat().EgressTurn(t.Context(), request("fs/run", at("/a")), request("fs/download", at("/a")))
	if verdicts[0].Denial == nil || verdicts[1].Denial != nil {
		t.Errorf("got %+v", verdicts)
	}
}

func TestUnfinishedCopyCarriesWhatLandsInItsSource(t *testing.T) {
	for _, later := range []int{0, 300} {
		r := newRig(t, files)
		c := r.chat()
		c.read(c.hold("fs/read", at("/x"), bare))
		c.allows("fs/copy", args{"from": "/a", "to": "/b"})
		for n := range later {
			c.allows("fs/write", at(fmt.Sprint("/many/", n)))
		}
		r.download("/a")
		r.wantFile("/b", web)
		r.wantFile("/c", clean)

		// The copy may have been made before the download was deleted.
		if later == 0 {
			r.clear(flow.Clearance{Entries: []string{"/a"}})
		}
		r.wantFile("/b", web)
		r.chat().denies(engine.Tainted, "fs/run", at("/b"))

		r.fleet.Advance(2 * time.Hour)
		r.save("/elsewhere", clean)
		r.wantFile("/b", web)
	}
}

func stamp(time int64) flow.Stamp { return flow.Stamp{Clock: "disk", Time: time} }

// startProgram lets out a call that began at this time, by the file system's clock.
func (c chat) startProgram(began flow.Stamp, tool string, arguments any) *engine.Call {
	program := request(tool, arguments)
	program.Program.Began = began
	return must(c.Egress(c.r.Context(), program))
}

func (r *rig) labelIfChanged(path string, changed flow.Stamp) lattice.Label {
	return r.chat().hold("fs/read", at(path), responding(engine.Response{Changed: changed})).Label
}

func TestFileThatHasNotChangedEscapesLaterPrograms(t *testing.T) {
	r := newRig(t, plainFiles)
	must(r.chat().after(mail).startProgram(stamp(10), "fs/write", nil).Run(t.Context(), bare))
	must(r.chat().startProgram(stamp(30), "fs/download", nil).Run(t.Context(), bare))
	r.chat().startProgram(stamp(40), "fs/download", at("/")) // and never finished
	both := mail.Join(web)
	for changed, want := range map[flow.Stamp]lattice.Label{
		stamp(9): clean, stamp(10): mail, stamp(29): mail, stamp(30): both, {}: both, {Clock: "another", Time: 1}: both,
	} {
		if got := r.labelIfChanged("/a", changed); got != want {
			t.Errorf("if it last changed at %v, it is %s", changed, got)
		}
	}
}

func TestOnlyAProgramOnTheSameClockSparesAFile(t *testing.T) {
	for name, other := range map[string]flow.Stamp{"a named path": {}, "another clock": {Clock: "before", Time: 99}} {
		for _, order := range [][]flow.Stamp{{stamp(50), other}, {other, stamp(50)}} {
			r := newRig(t, plainFiles)
			for _, began := range order {
				must(r.chat().startProgram(began, "fs/download", at("/a")).Run(t.Context(), bare))
			}
			if got := r.labelIfChanged("/a", stamp(1)); got != web {
				t.Errorf("after a write with %s, the file is %s", name, got)
			}
		}
	}
}

func TestProgramCopiesWhatElseItMayRead(t *testing.T) {
	r := newRig(t, plainFiles)
	r.download("/before")
	command := request("fs/write", at("/work"))
	command.Program.Reads = []string{"/before", "/during"}
	running := must(r.chat().Egress(t.Context(), command))
	r.save("/during", mail)
	r.save("/unread", onlyFor("ann"))
	r.wantFile("/work/copy", web.Join(mail))
	must(running.Run(t.Context(), bare))
	r.wantFile("/work/copy", web.Join(mail))
	r.wantFile("/during", mail)
}

func TestWriteThatCannotBeRecordedIsNotSent(t *testing.T) {
	r := newRig(t, files)
	c := r.chat()
	r.store.failSwap.Store(new("store"))
	c.denies(engine.StoreFailed, "fs/download", at("/a"))
}

func TestWriteIsKeptIfItCannotBeFinished(t *testing.T) {
	r := newRig(t, files)
	call := r.chat().allows("fs/download", at("/a"))
	r.store.failSwap.Store(new("store/"))
	_, err := call.Run(t.Context(), bare)
	r.wantError(err, engine.StoreFailed)
	r.store.failSwap.Store(nil)
	r.wantFile("/a", web)
}

func TestCancelledCallerStillFinishesItsWrite(t *testing.T) {
	r := newRig(t, diskPolicy("web/download: {tolerates: top, store: disk}", ""))
	ctx, cancel := context.WithCancel(t.Context())
	_, _ = r.chat().allows("web/download", nil).Run(ctx, func(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
		defer cancel()
		return r.signed(web)(ctx, attempt)
	})
	r.wantOnDisk(web)
}

func TestPolicyWarnsOfAToolThatMayWrite(t *testing.T) {
	const rules = `{version: 1, sinks: {fs/move: {}, fs/read: {reads_store: disk}, %s}, sources: {"fs/*": {label: [], store: disk}}}`
	if warnings := must(policy.Parse(fmt.Appendf(nil, rules, "fs/write: {}"))).Warnings(); len(warnings) != 0 {
		t.Errorf("got %q", warnings)
	}
	warnings := must(policy.Parse(fmt.Appendf(nil, rules, "fs/write: {store: disk}"))).Warnings()
	if len(warnings) != 1 || !strings.Contains(warnings[0], "fs/move") {
		t.Errorf("got %q", warnings)
	}
}
