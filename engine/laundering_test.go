package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

var toolsKey = trust.Key{Name: "deployed", Role: trust.Adapter, Tools: []string{"tools/*"}, Floor: clean}

// diskRules has a disk and a shell. Each test adds sinks before "sources:", and sources at the end.
const diskRules = `
version: 1
sinks:
  shell/exec: {}
  web/fetch: {tolerates: top}
  disk/read: {tolerates: top, reads_store: disk}
  disk/write: {tolerates: top, store: disk}
  %s
sources:
  disk/read: {label: []}
  disk/write: {label: []}
  %s
`

func diskPolicy(sinks, sources string) func(*engine.Config) {
	return func(c *engine.Config) {
		c.Policy = must(policy.Parse(fmt.Appendf(nil, diskRules, sinks, sources)))
	}
}

// restart gives the rig a new engine on the same database.
func (r *rig) restart(changes ...func(*engine.Config)) {
	for _, change := range changes {
		change(&r.config)
	}
	r.engine = must(engine.New(r.config))
}

// onDisk returns the label that a new session gets for what it reads from the disk.
func (r *rig) onDisk() lattice.Label { return r.chat().hold("disk/read", nil, bare).Label }

func (r *rig) wantOnDisk(want lattice.Label) {
	r.Helper()
	if got := r.onDisk(); got.Join(want) != got {
		r.Errorf("the disk reads as %s, want at least %s", got, want)
	}
}

func failingTool(context.Context, engine.Attempt) (engine.Response, error) {
	return engine.Response{}, errors.New("the connection was lost")
}

func TestDownloadReachesTheStore(t *testing.T) {
	const download = "web/download: {tolerates: top, store: disk}"
	stated := diskPolicy(download, "web/download: {label: [web]}")
	for name, finish := range map[string]func(*engine.Call){
		"read":          func(call *engine.Call) { must(call.RunAndRead(t.Context(), bare)) },
		"held":          func(call *engine.Call) { must(call.Run(t.Context(), bare)) },
		"failed":        func(call *engine.Call) { _, _ = call.Run(t.Context(), failingTool) },
		"still running": func(*engine.Call) {},
	} {
		t.Run("stated and "+name, func(t *testing.T) {
			r := newRig(t, stated)
			finish(r.chat().allows("web/download", nil))
			r.wantOnDisk(web)
		})
	}
	t.Run("signed", func(t *testing.T) {
		r := newRig(t, diskPolicy(download, ""))
		r.chat().hold("web/download", nil, r.signed(web))
		r.wantOnDisk(web)
	})
	t.Run("its envelope lost, and dropped", func(t *testing.T) {
		r := newRig(t, diskPolicy(download, ""), func(c *engine.Config) { c.Policy.Unlabeled = rule.Drop })
		r.fleet.Adapter("browser", web, "web/*")
		_, err := r.chat().allows("web/download", nil).Run(t.Context(), bare)
		r.wantError(err, engine.ErrQuarantined)
		r.wantOnDisk(web)
	})
}

func TestExportCarriesOneStoreIntoAnother(t *testing.T) {
	r := newRig(t, diskPolicy(`memory/write: {tolerates: top, store: memory}
  memory/export: {reads_store: memory, store: disk}`, ""))
	writer := r.chat()
	writer.allows("memory/write", args{"text": writer.page(web)})
	r.chat().allows("memory/export", nil)
	r.wantOnDisk(web)
}

func TestToolThatActsOnAStoreMustFitWhatIsThere(t *testing.T) {
	r := newRig(t, diskPolicy(`shell/script: {acts_on_store: disk}
  mail/attach: {tolerates: ["*"], recipients: [to], acts_on_store: disk}`, ""))
	c := r.chat()
	c.allows("shell/script", nil)
	c.allows("disk/write", args{"content": c.page(web)})
	c.denies(engine.Tainted, "shell/script", nil)
	c.allows("mail/attach", args{"to": "eve"})
	c.allows("disk/write", args{"content": c.page(onlyFor("alice"))})
	c.denies(engine.Reader, "mail/attach", args{"to": "eve"})
	c.allows("mail/attach", args{"to": "alice"})
	c.allows("shell/exec", nil)
}

func TestWriteIsTrackedWhenSinkAndSourceNameTwoStores(t *testing.T) {
	r := newRig(t, func(c *engine.Config) {
		c.Policy = must(policy.Parse([]byte(`
version: 1
sinks:
  web/fetch: {tolerates: top}
  disk/read: {reads_store: disk}
  disk/save: {tolerates: top, store: backup}
sources:
  disk/*: {label: [], store: disk}
`)))
	})
	c := r.chat()
	c.allows("disk/save", args{"content": c.page(web)})
	r.wantOnDisk(web)
}

func TestWriteOfAnUnlistedToolIsTrackedInAuditMode(t *testing.T) {
	r := newRig(t, diskPolicy("", "disk/append: {label: [], store: disk}"), auditMode)
	c := r.chat()
	c.allows("disk/append", args{"content": c.page(web)})
	r.wantOnDisk(web)
}

func TestRaisingAStatedLabelReachesWhatWasRead(t *testing.T) {
	const wiki = "wiki/get: {tolerates: top}"
	for raised, reason := range map[string]engine.Reason{"[web]": engine.Tainted, "TOP": engine.Top} {
		r := newRig(t, diskPolicy(wiki, "wiki/get: {label: []}"))
		reader, holder := r.chat(), r.chat()
		reader.read(reader.hold("wiki/get", nil, bare))
		reader.allows("disk/write", nil)
		held := holder.hold("wiki/get", nil, bare)

		r.restart(diskPolicy(wiki, "wiki/get: {label: "+raised+"}"))
		chat{r.engine.Session(reader.Name()), r}.denies(reason, "shell/exec", nil)
		chat{r.engine.Session(holder.Name()), r}.denies(reason, "shell/exec", args{"x": held})
		c := r.chat()
		c.read(c.hold("disk/read", nil, bare))
		c.denies(reason, "shell/exec", nil)
	}
}

func TestLoweringAStatedLabelReachesNothing(t *testing.T) {
	const wiki = "wiki/get: {tolerates: top}"
	r := newRig(t, diskPolicy(wiki, "wiki/get: {label: [web]}"))
	c := r.chat()
	c.read(c.hold("wiki/get", nil, bare))
	c.allows("disk/write", nil)
	r.restart(diskPolicy(wiki, "wiki/get: {label: []}"))
	chat{r.engine.Session(c.Name()), r}.denies(engine.Tainted, "shell/exec", nil)
	r.wantOnDisk(web)
}

// A rewindable is a database that can go back in time, as after a failover to a lagging standby.
type rewindable struct {
	store.Store
	undo []func()
}

func (s *rewindable) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	before := must(s.Get(ctx, key))
	swapped, err := s.Store.Swap(ctx, key, old, next)
	if swapped {
		s.undo = append(s.undo, func() { must(s.Store.Swap(ctx, key, next.Version, before)) })
	}
	return swapped, err
}

// rewind undoes all but the first n writes.
func (s *rewindable) rewind(n int) {
	for ; len(s.undo) > n; s.undo = s.undo[:len(s.undo)-1] {
		s.undo[len(s.undo)-1]()
	}
}

func TestRunningProcessNeverAcceptsALowerContext(t *testing.T) {
	for name, handle := range map[string]func(chat) *engine.Session{
		"the same handle": func(c chat) *engine.Session { return c.Session },
		"a new handle":    func(c chat) *engine.Session { return c.r.engine.Session(c.Name()) },
	} {
		t.Run(name, func(t *testing.T) {
			database := &rewindable{Store: store.NewMemory()}
			c := newRig(t, func(c *engine.Config) { c.Store = database }).chat()
			started := len(database.undo)
			c.read(c.page(web))
			database.rewind(started)
			_, err := handle(c).Egress(t.Context(), request("shell/exec", nil))
			c.r.wantError(err, engine.ErrDenied)
		})
	}
}

func TestRunningProcessNeverAcceptsALowerStore(t *testing.T) {
	for name, earlier := range map[string]lattice.Label{"lost": clean, "rolled back": must(lattice.New("mail"))} {
		t.Run(name, func(t *testing.T) {
			database := &rewindable{Store: store.NewMemory()}
			r := newRig(t, diskPolicy("", ""), func(c *engine.Config) { c.Store = database })
			c := r.chat()
			if earlier != clean {
				c.hold("disk/write", args{"content": c.page(earlier)}, bare)
			}
			before := len(database.undo)
			c.hold("disk/write", args{"content": c.page(web)}, bare)
			database.rewind(before)
			value, err := r.chat().allows("disk/read", nil).Run(t.Context(), bare)
			if err == nil && value.Label.Join(web) != value.Label {
				t.Errorf("the disk reads as %s", value.Label)
			}
		})
	}
}

func TestDeploysNeverMakeAStoreTop(t *testing.T) {
	r := newRig(t, diskPolicy("tools/*: {tolerates: top}", ""))
	key := r.fleet.Add(toolsKey)
	for deploy := range 104 {
		c, sealer := r.chat(), r.fleet.Sealer(key, envelope.WithRevision(fmt.Sprint("r", deploy)))
		for tool := range 40 {
			c.read(c.hold(fmt.Sprint("tools/t", tool), nil, signing(sealer, "text", web)))
		}
		c.hold("disk/write", nil, bare)
	}
	if got := r.onDisk(); got != web {
		t.Errorf("the disk reads as %s", got)
	}
	c := r.chat()
	c.read(c.hold("disk/read", nil, bare))
	id := c.denial(engine.Tainted, "shell/exec", nil).ID
	if size := len(must(r.store.Get(t.Context(), store.Key{Kind: "denial", ID: id})).Data); size > 100<<10 {
		t.Errorf("a denial stores %d bytes", size)
	}
}

func TestDenialNamesTheStoreThatCausedIt(t *testing.T) {
	r := newRig(t, diskPolicy("", ""), auditMode)
	chat{r.engine.Session("lost"), r}.hold("disk/write", nil, bare)
	r.restart(diskPolicy("", ""))
	c := r.chat()
	c.read(c.hold("disk/read", nil, bare))
	denial := c.denial(engine.Top, "shell/exec", nil)
	if !strings.Contains(denial.Error(), "store disk") || !strings.Contains(denial.Explain(), "store clear disk") {
		t.Error(denial.Explain())
	}
}

func TestAdviceDoesNotOfferTheReviewThatIsSet(t *testing.T) {
	c := newRig(t).chat()
	c.read(c.page(web))
	if advice := c.denial(engine.Tainted, "shell/reviewed", nil).Explain(); strings.Contains(advice, "on_deny") {
		t.Error(advice)
	}
}
