package engine_test

import (
	"bytes"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

func shortSessions(c *engine.Config) { c.SessionTTL = time.Hour }

func (c chat) wantLost() {
	c.r.Helper()
	denial := c.denial(engine.Top, "shell/reviewed", nil)
	if denial.Offenders[0].Why != engine.UnknownSession || denial.Review {
		c.r.Fatalf("got %v", denial)
	}
}

func TestUnknownSessionIsTop(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"never-made", "", "not a name"} {
		c := chat{r.engine.Session(name), r}
		c.wantLost()
		c.read(c.page(clean))
		c.wantLost()
		c.fork().denies(engine.Top, "shell/exec", nil)
		info, err := r.engine.Describe(t.Context(), name)
		if r.wantError(err, engine.UnknownSession); !info.Label.IsTop() {
			t.Errorf("described as %v", info.Label)
		}
	}
	chat{nil, r}.denies(engine.StoreFailed, "web/fetch", nil)
	chat{&engine.Session{}, r}.denies(engine.StoreFailed, "web/fetch", nil)
}

func TestLostSessionNeverComesBackClean(t *testing.T) {
	r := newRig(t, shortSessions)
	ended, expired, early := r.chat(), r.chat(), chat{r.engine.Session("later"), r}
	early.wantLost()
	value := ended.page(clean)
	r.fleet.Must(ended.End(t.Context()))
	r.wantError(ended.End(t.Context()), engine.UnknownSession)
	_, err := ended.Read(t.Context(), value.ID)
	r.wantError(err, engine.UnknownValue)
	r.fleet.Advance(time.Hour)
	for _, old := range []chat{ended, expired, early} {
		chat{must(r.engine.NewSession(t.Context(), old.Name())), r}.allows("shell/exec", nil)
		old.wantLost()
	}
}

func TestExpiryIsFinalAcrossClocks(t *testing.T) {
	r := newRig(t, shortSessions)
	c := r.chat()
	r.fleet.Advance(time.Hour)
	c.read(c.page(web))
	r.fleet.Advance(-time.Minute)
	chat{r.engine.Session(c.Name()), r}.wantLost()
}

func TestUseKeepsASessionAlive(t *testing.T) {
	r := newRig(t, shortSessions)
	c, idle := r.chat(), r.chat()
	for range 3 {
		r.fleet.Advance(50 * time.Minute)
		c.allows("shell/exec", nil)
	}
	if live := must(r.engine.Sessions(t.Context())); len(live) != 1 || live[0].Name != c.Name() {
		t.Errorf("live sessions: %+v", live)
	}
	idle.wantLost()
}

func TestNewSessionDoesNotResetALiveOne(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	c.read(c.page(web))
	_, err := r.engine.NewSession(t.Context(), c.Name())
	r.wantError(err, engine.ErrSessionExists)
	_, err = r.chat().Fork(t.Context(), c.Name())
	r.wantError(err, engine.ErrSessionExists)
	chat{r.engine.Session(c.Name()), r}.denies(engine.Tainted, "shell/exec", nil)
	if _, err := r.engine.NewSession(t.Context(), "not a name"); err == nil {
		t.Error("any text passed for a name")
	}
}

func TestDamagedSessionDenies(t *testing.T) {
	r := newRig(t)
	for _, damage := range [][2]string{
		{`"context":[`, `"context":null,"x":[`}, {`,"context":[]`, ``}, {`"epoch"`, `"later":1,"epoch"`}, {`{`, `[`},
	} {
		c := r.chat()
		r.overwrite(store.Key{Kind: "session", ID: c.Name()}, func(data []byte) []byte {
			return bytes.Replace(data, []byte(damage[0]), []byte(damage[1]), 1)
		})
		c.denies(engine.StoreFailed, "web/fetch", nil)
	}
	c := r.chat()
	c.read(c.page(clean))
	r.overwrite(store.Key{Kind: "session", ID: c.Name()}, func(data []byte) []byte {
		return bytes.Replace(data, []byte(`,"label":{"taints":[],"readers":"*"}`), nil, 1)
	})
	c.denies(engine.Top, "shell/exec", nil)
}

func TestConcurrentReadsLoseNoTaint(t *testing.T) {
	r := newRig(t)
	c, replica := r.chat(), must(engine.New(r.config))
	want := clean
	var reading sync.WaitGroup
	for i := range 32 {
		label := testfleet.Tainted(fmt.Sprint("t", i))
		want = want.Join(label)
		page := c.page(label)
		reading.Go(func() {
			must([]*engine.Session{c.Session, replica.Session(c.Name())}[i%2].Read(t.Context(), page.ID))
		})
	}
	reading.Wait()
	if got := c.allows("any/taint", nil).Label(); got != want {
		t.Errorf("the context is %v, want %v", got, want)
	}
}

func TestContextGrowsOnlyWithWhatIsNew(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	mail := testfleet.Tainted("mail")
	for range 20 {
		for _, label := range []lattice.Label{web, mail, web.Join(mail), clean} {
			c.read(c.page(label))
		}
	}
	if info := must(r.engine.Describe(t.Context(), c.Name())); len(info.Context) != 2 || info.Label != web.Join(mail) {
		t.Errorf("the context is %+v", info)
	}
}

func TestRestoredRecordDoesNotReviveALostHandle(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	key := store.Key{Kind: "session", ID: c.Name()}
	backup := must(r.store.Get(t.Context(), key))
	must(r.store.Swap(t.Context(), key, backup.Version, store.Record{}))
	c.read(c.page(web))
	must(r.store.Swap(t.Context(), key, 0, backup))
	c.denies(engine.Top, "shell/exec", nil)
}
