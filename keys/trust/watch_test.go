package trust_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/statedir"
	"github.com/labelseal/labelseal/verify"
)

// A site is a published path and a verifier's state folder.
type site struct {
	t      *testing.T
	config trust.Config
	state  string
}

func newSite(t *testing.T, f *forge) *site {
	s := &site{t: t, state: t.TempDir()}
	s.config = trust.Config{
		Location: filepath.Join(t.TempDir(), "trust.json"), Pin: f.pin(), Memory: statedir.Memory(s.state),
	}
	s.write(s.config.Location, f.file())
	return s
}

func (s *site) write(path string, data []byte) {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) publish(f *forge) { s.write(s.config.Location, f.file()) }

func (s *site) kept() string { return filepath.Join(s.state, "trust", s.config.Pin.String()+".json") }

func watch(t *testing.T, config trust.Config) *trust.Watcher {
	t.Helper()
	watcher, err := trust.Watch(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(watcher.Close)
	return watcher
}

func version(source trust.Source) uint64 { return source.Bundle().Contents().Version }

var (
	keyRecord      = record("key", web.id().String())
	claimRecord    = record("claim", trust.ClaimID{1}.String())
	revisionRecord = record("revision", "web@1")
)

func withRecords() *forge { return newForge().revoke(keyRecord, claimRecord, revisionRecord) }

func TestRollbacksAreRefusedBeforeAndAfterARestart(t *testing.T) {
	firstRootOnly := withRecords().set("version", 99)
	firstRootOnly.roots = firstRootOnly.roots[:1]
	for name, offered := range map[string]*forge{
		"older bundle":               withRecords().set("version", 4),
		"two bundles of one version": withRecords().set("issued", start.Add(time.Second)),
		"dropped key record":         newForge().set("version", 6).revoke(claimRecord, revisionRecord),
		"dropped claim record":       newForge().set("version", 6).revoke(keyRecord, revisionRecord),
		"swapped revision record": newForge().set("version", 6).revoke(keyRecord,
			claimRecord, record("revision", "web@2")),
		"older root":  firstRootOnly.link(),
		"forked root": withRecords().set("version", 6).setRoot("threshold", 1),
		"longer fork": withRecords().setRoot("threshold", 1).addRoot(),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, withRecords())
			running := watch(t, s.config)
			s.publish(offered)
			refreshErr := running.Refresh(t.Context())
			restarted := watch(t, s.config)
			for watcher, err := range map[*trust.Watcher]error{running: refreshErr, restarted: restarted.Err()} {
				if !errors.Is(err, trust.ErrRollback) || version(watcher) != 5 ||
					!errors.Is(verdict(t, watcher, start), verify.Revoked) {
					t.Errorf("got %v, and bundle %d", err, version(watcher))
				}
			}
			s.config.Memory = trust.ForgetOnRestart()
			if err := watch(t, s.config).Err(); err != nil {
				t.Errorf("the file should be valid in itself: %v", err)
			}
		})
	}
}

func TestANewRootOutranksAnyBundle(t *testing.T) {
	s := newSite(t, withRecords().set("version", uint64(1<<53-1)))
	watcher := watch(t, s.config)
	s.publish(newForge().addRoot().set("version", 1))
	if err := errors.Join(watcher.Refresh(t.Context()), verdict(t, watcher, start)); err != nil {
		t.Error(err)
	}
}

func TestAFrozenBundleExpires(t *testing.T) {
	s := newSite(t, newForge())
	watcher := watch(t, s.config)
	for _, spoil := range []func(){
		func() { s.write(s.config.Location, []byte("<html>")) },
		func() { os.Remove(s.config.Location) },
	} {
		spoil()
		for _, w := range []*trust.Watcher{watcher, watch(t, s.config)} {
			if w.Refresh(t.Context()) == nil || verdict(t, w, start) != nil ||
				!errors.Is(verdict(t, w, start.Add(time.Hour)), verify.StaleTrust) {
				t.Error("the refresh should fail, and the last bundle serve until it expires")
			}
		}
	}
	s.publish(newForge().set("version", 6).set("expires", start))
	err := watcher.Refresh(t.Context())
	if !errors.Is(err, trust.ErrExpired) || !errors.Is(verdict(t, watcher, start), verify.StaleTrust) {
		t.Errorf("an expired file: %v", err)
	}
}

func TestADamagedMemoryTrustsNobody(t *testing.T) {
	otherFleet := newForge()
	otherFleet.roots[0].body["threshold"] = 1
	for name, damage := range map[string]func(*site){
		"empty":         func(s *site) { s.write(s.kept(), nil) },
		"cut short":     func(s *site) { s.write(s.kept(), newForge().file()[:500]) },
		"another fleet": func(s *site) { s.write(s.kept(), otherFleet.link().file()) },
		"unreadable":    func(s *site) { _ = errors.Join(os.Remove(s.kept()), os.Mkdir(s.kept(), 0o700)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, newForge())
			running := watch(t, s.config)
			damage(s)
			if _, err := trust.Watch(t.Context(), s.config); !errors.Is(err, trust.ErrMemory) {
				t.Errorf("at a start: %v", err)
			}
			if err := running.Refresh(t.Context()); !errors.Is(err, trust.ErrMemory) || running.Bundle() != nil {
				t.Errorf("while running: %v", err)
			}

			// Clearing it mends it, and the process puts back what it knows.
			os.Remove(s.kept())
			s.publish(newForge().set("version", 4))
			if err := running.Refresh(t.Context()); !errors.Is(err, trust.ErrRollback) || version(running) != 5 ||
				version(watch(t, s.config)) != 5 {
				t.Errorf("once cleared: %v", err)
			}
		})
	}
}

type memoryFunc func(ctx context.Context, update func([]byte) ([]byte, error)) error

func (m memoryFunc) UpdateTrust(ctx context.Context, _ trust.Pin, update func([]byte) ([]byte, error)) error {
	return m(ctx, update)
}

func TestWatchRefusesWhatIsMissing(t *testing.T) {
	for message, change := range map[string]func(*trust.Config){
		"needs a Memory":     func(c *trust.Config) { c.Memory = nil },
		"path is empty":      func(c *trust.Config) { c.Memory = statedir.Memory("") },
		"and a pin":          func(c *trust.Config) { c.Pin = trust.Pin{} },
		"needs its location": func(c *trust.Config) { c.Location = "" },
		"json.missing":       func(c *trust.Config) { c.Location += ".missing" },
		"negative":           func(c *trust.Config) { c.Cooldown = -1 },
		"did not say what it holds": func(c *trust.Config) {
			c.Memory = memoryFunc(func(context.Context, func([]byte) ([]byte, error)) error { return nil })
		},
		"disk full": func(c *trust.Config) {
			c.Memory = memoryFunc(func(_ context.Context, update func([]byte) ([]byte, error)) error {
				_, err := update(nil)
				return errors.Join(err, errors.New("disk full"))
			})
		},
	} {
		config := newSite(t, newForge()).config
		change(&config)
		watcher, err := trust.Watch(t.Context(), config)
		if err == nil || watcher != nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func TestAnUnchangedFileIsNeitherParsedNorWrittenAgain(t *testing.T) {
	s := newSite(t, newForge())
	watcher := watch(t, s.config)
	bundle, kept := watcher.Bundle(), must(os.Stat(s.kept()))
	err := watcher.Refresh(t.Context())
	if err != nil || watcher.Bundle() != bundle || !os.SameFile(kept, must(os.Stat(s.kept()))) {
		t.Errorf("the work was done again: %v", err)
	}
}

func TestProcessesShareWhatTheyHaveSeen(t *testing.T) {
	s := newSite(t, newForge())
	behind := watch(t, s.config)
	var group sync.WaitGroup
	for v := range 12 {
		config := newSite(t, newForge().set("version", 6+v)).config
		config.Memory = s.config.Memory
		group.Go(func() { must(trust.Watch(t.Context(), config)).Close() })
	}
	group.Wait()
	if err := behind.Refresh(t.Context()); !errors.Is(err, trust.ErrRollback) || version(behind) != 17 {
		t.Errorf("got %v, and bundle %d", err, version(behind))
	}
}

func TestACancelledRefreshKeepsTheBundle(t *testing.T) {
	watcher := watch(t, newSite(t, newForge()).config)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := watcher.Refresh(ctx); watcher.Bundle() == nil {
		t.Error(err)
	}
}

func TestVerifyingGoesOnDuringARefresh(t *testing.T) {
	config, turns := newSite(t, newForge()).config, make(chan struct{}, 1)
	entered := make(chan struct{}, 2)
	config.Memory = memoryFunc(func(_ context.Context, update func([]byte) ([]byte, error)) error {
		entered <- struct{}{}
		<-turns
		_, err := update(nil)
		return err
	})
	turns <- struct{}{}
	watcher := watch(t, config)
	refreshed := make(chan error)
	go func() { refreshed <- watcher.Refresh(t.Context()) }()
	<-entered
	<-entered
	err := errors.Join(verdict(t, watcher, start), watcher.Err())
	close(turns)
	if err := errors.Join(err, <-refreshed); err != nil {
		t.Error(err)
	}
}

func TestARevocationFetchedWhileTheMemoryFailsIsNotForgotten(t *testing.T) {
	s := newSite(t, newForge().revoke(claimRecord))
	watcher := watch(t, s.config)
	s.write(s.kept(), nil)
	for _, offered := range []*forge{
		newForge().set("version", 99), // drops a record, so it must not outrank the next
		withRecords().set("version", 6),
		newForge().revoke(claimRecord),
	} {
		s.publish(offered)
		if err := watcher.Refresh(t.Context()); !errors.Is(err, trust.ErrMemory) {
			t.Fatal(err)
		}
	}
	os.Remove(s.kept())
	if err := watcher.Refresh(t.Context()); !errors.Is(err, trust.ErrRollback) ||
		!watcher.Bundle().KeyRevoked(web.id()) || version(watch(t, s.config)) != 6 {
		t.Errorf("got %v, and bundle %d", err, version(watcher))
	}
}
