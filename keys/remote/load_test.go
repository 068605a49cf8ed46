package remote_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/testvault"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

const signers, sessions = 200, 4

// A site has two replicas on one database, and a tool whose pods come and go.
type site struct {
	*testfleet.Fleet
	t        *testing.T
	replicas [2]*engine.Engine
	// Only the first replica's host gets new trust files, so the second must learn through the database.
	host    string
	watcher *trust.Watcher

	pods           [8]atomic.Pointer[pod]
	started        int
	calls, refused atomic.Int64
}

type pod struct {
	*envelope.Sealer
	served atomic.Bool
}

func (s *site) publish() { write(s.t, s.host, string(s.File())) }

func (s *site) startReplicas() {
	dir := s.t.TempDir()
	rules, err := policy.Parse([]byte(`{version: 1, sinks: {web/fetch: {tolerates: [web]}}}`))
	s.Must(err)
	for _, i := range []int{1, 0} {
		s.host = filepath.Join(dir, fmt.Sprint("trust", i))
		s.publish()
		s.watcher, err = trust.Watch(s.t.Context(), trust.Config{
			Location: s.host, Pin: s.Pin(), Memory: trust.ForgetOnRestart(),
			Interval: time.Hour, Cooldown: 10 * time.Millisecond,
		})
		s.Must(err)
		s.t.Cleanup(s.watcher.Close)
		database, err := sqlstore.OpenSQLite(s.t.Context(), filepath.Join(dir, "sessions.db"))
		s.Must(err)
		s.t.Cleanup(func() { database.Close() })
		s.replicas[i], err = engine.New(engine.Config{Store: database, Trust: s.watcher, Policy: rules})
		s.Must(err)
	}
}

// startPods replaces pods one by one, each once it has served a call.
func (s *site) startPods(key string, count int) {
	for range count {
		slot := &s.pods[s.started%len(s.pods)]
		s.await(func() bool { return slot.Load() == nil || slot.Load().served.Load() })
		sealer, err := envelope.NewSealer(open(s.t, key), envelope.WithDelegateTTL(3*time.Second),
			envelope.WithRenewalErrors(func(error) { s.refused.Add(1) }))
		s.Must(err)
		slot.Store(&pod{Sealer: sealer})
		s.started++
	}
}

func (s *site) await(done func() bool) {
	for !done() {
		if time.Sleep(time.Millisecond); s.t.Failed() {
			s.t.FailNow()
		}
	}
}

func (s *site) call(replica, session int) error {
	ctx := s.t.Context()
	call, err := s.replicas[replica].Session(fmt.Sprint("s", session)).Egress(ctx, engine.Request{Tool: "web/fetch"})
	if err != nil {
		return err
	}
	content, err := call.RunAndRead(ctx, func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		pod := s.pods[s.calls.Add(1)%int64(len(s.pods))].Load()
		pod.served.Store(true)
		sealed, err := pod.Seal(envelope.Header{Tool: "web/fetch", Nonce: attempt.Nonce},
			envelope.Part{Label: lattice.Bottom()})
		return engine.Response{Body: sealed}, err
	})
	if err == nil && content.Label != testfleet.Tainted("web") {
		err = fmt.Errorf("the result is %v: %w", content.Label, content.Reason)
	}
	return err
}

// load keeps each session calling, on one replica and then the other, until stop.
func (s *site) load() (stop func()) {
	var stopped atomic.Bool
	var group sync.WaitGroup
	for session := range sessions {
		_, err := s.replicas[0].NewSession(s.t.Context(), fmt.Sprint("s", session))
		s.Must(err)
		group.Go(func() {
			for turn := session; !stopped.Load(); turn++ {
				if err := s.call(turn%2, session); err != nil {
					s.t.Errorf("a call was lost on replica %d: %v", turn%2, err)
					return
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	return func() { stopped.Store(true); group.Wait() }
}

func TestNoCallIsLostToARotationOrAnOutage(t *testing.T) {
	vault := testvault.Start(t)
	vault.Use()
	vault.Run("write", "transit/keys/web", "type=ed25519")
	const old, next = "vault:transit/web@1", "vault:transit/web@2"
	s := &site{Fleet: testfleet.New(t), t: t}
	s.Must(s.Enroll(trust.Key{
		Name: "web", Role: trust.Adapter, Public: open(t, old).PublicKey(),
		Tools: []string{"web/*"}, Floor: testfleet.Tainted("web"),
	}))
	s.startReplicas()
	s.startPods(old, len(s.pods))
	stop := s.load()
	defer stop()
	s.startPods(old, signers/2-len(s.pods))

	vault.Run("write", "-f", "transit/keys/web/rotate")
	s.Must(s.Rotate("web", open(t, next).PublicKey(), time.Hour))
	s.publish()
	s.Must(s.watcher.Refresh(t.Context()))
	rotated := s.File()
	s.startPods(next, signers/4)

	vault.Stop()
	refused, calls := s.refused.Load(), s.calls.Load()
	s.await(func() bool { return s.refused.Load() > refused+100 && s.calls.Load() > calls+200 })
	vault.Resume()
	s.startPods(next, signers/4)
	s.await(func() bool { return s.pods[(signers-1)%len(s.pods)].Load().served.Load() })
	stop()

	t.Logf("%d calls to %d signers, with %d renewals refused", s.calls.Load(), s.started, s.refused.Load())
	all, err := s.replicas[1].Sessions(t.Context())
	if err != nil || len(all) != sessions || !bytes.Equal(rotated, s.watcher.Bundle().File()) {
		t.Fatalf("%d sessions, %v, or the trust file has changed", len(all), err)
	}
	for _, session := range all {
		if len(session.Context) != 2 {
			t.Errorf("%s has %d sources, for two parent keys", session.Name, len(session.Context))
		}
	}

	s.Must(s.RevokeKey(open(t, next).PublicKey().String(), "stolen"))
	s.publish()
	s.Must(s.watcher.Refresh(t.Context()))
	for _, replica := range []int{1, 0} { // first the one that did not fetch it
		denial, _ := errors.AsType[*engine.Denial](s.call(replica, 0))
		if denial == nil || denial.Offenders[0].Why != verify.Revoked {
			t.Errorf("after the revocation, replica %d gave %v", replica, denial)
		}
	}
}
