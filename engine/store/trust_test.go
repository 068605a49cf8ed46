package store_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/statedir"
	"github.com/labelseal/labelseal/lattice"
)

// A history is a trust file from before a key was revoked, and one from after.
type history struct {
	*testing.T
	pin           trust.Pin
	key           keys.ID
	before, after []byte
}

func newHistory(t *testing.T) history {
	fleet := testfleet.New(t)
	key := fleet.Add(trust.Key{Name: "web", Role: trust.Adapter, Tools: []string{"*"}, Floor: lattice.Bottom()})
	before := fleet.File()
	fleet.Must(fleet.RevokeKey("web", "stolen"))
	return history{t, fleet.Pin(), key.PublicKey().ID(), before, fleet.File()}
}

// offer starts a verifier on file, and reports whether it knows of the revocation.
func (h history) offer(memory trust.Memory, file []byte) (revoked bool, err error) {
	path := filepath.Join(h.TempDir(), "trust.json")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		h.Fatal(err)
	}
	watcher, err := trust.Watch(h.Context(), trust.Config{Location: path, Pin: h.pin, Memory: memory})
	if err != nil {
		return false, err
	}
	defer watcher.Close()
	return watcher.Bundle().KeyRevoked(h.key), nil
}

func (h history) expect(memory trust.Memory, file []byte, want bool) {
	h.Helper()
	if revoked, err := h.offer(memory, file); revoked != want || err != nil {
		h.Fatalf("the key is revoked: %t, %v; want %t", revoked, err, want)
	}
}

func TestNoMemoryIsAWayRoundAnother(t *testing.T) {
	for _, first := range []string{"folder", "replica", "other replica"} {
		t.Run(first, func(t *testing.T) {
			h, shared, folder := newHistory(t), store.NewMemory(), statedir.Memory(t.TempDir())
			memories := map[string]trust.Memory{
				"folder":        folder,
				"replica":       store.TrustMemory(shared, folder),
				"other replica": store.TrustMemory(shared, trust.ForgetOnRestart()),
			}
			for _, memory := range memories {
				h.expect(memory, h.before, false)
			}
			h.expect(memories[first], h.after, true)
			// The replica links the other two.
			for _, name := range []string{"replica", "folder", "other replica"} {
				h.expect(memories[name], h.before, true)
			}
			h.expect(store.TrustMemory(shared, trust.ForgetOnRestart()), h.before, true)
			h.expect(store.TrustMemory(store.NewMemory(), folder), h.before, true)
		})
	}
}

type unreachable struct{ store.Store }

func (unreachable) Get(context.Context, store.Key) (store.Record, error) {
	return store.Record{}, errors.New("unreachable")
}

func TestAFailingMemoryTrustsNobody(t *testing.T) {
	h := newHistory(t)
	holding := func(data []byte) store.Store {
		s := store.NewMemory()
		_, err := s.Swap(t.Context(), store.Key{Kind: "trust", ID: h.pin.String()}, 0,
			store.NewRecord(data, time.Time{}))
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	used := trust.ForgetOnRestart()
	h.expect(used, h.before, false)
	for name, memory := range map[string]trust.Memory{
		"unreachable":           store.TrustMemory(unreachable{}, used),
		"empty":                 store.TrustMemory(holding(nil), trust.ForgetOnRestart()),
		"cut short":             store.TrustMemory(holding(h.after[:100]), trust.ForgetOnRestart()),
		"cut short, with local": store.TrustMemory(holding(h.after[:100]), used),
		"no store":              store.TrustMemory(nil, used),
		"no local memory":       store.TrustMemory(store.NewMemory(), nil),
	} {
		if _, err := h.offer(memory, h.before); !errors.Is(err, trust.ErrMemory) {
			t.Errorf("%s: got %v, want ErrMemory", name, err)
		}
	}
}
