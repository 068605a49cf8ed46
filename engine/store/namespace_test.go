package store_test

import (
	"errors"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/engine/store/storetest"
	"github.com/labelseal/labelseal/internal/testfleet"
)

func inNamespace(t *testing.T, s store.Store, name string) store.Store {
	t.Helper()
	part, err := store.Namespace(s, name)
	if err != nil {
		t.Fatal(err)
	}
	return part
}

func TestANamespaceIsAStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (one, other store.Store) {
		whole := store.NewMemory()
		return inNamespace(t, whole, "acme"), inNamespace(t, whole, "acme")
	})
}

func TestTenantsShareNothing(t *testing.T) {
	ctx, whole := t.Context(), store.NewMemory()
	rules := engine.Policy{Sinks: map[string]engine.Sink{"shell/exec": {Review: true}}}
	// Each finds the name free, and only its own review.
	for _, s := range []store.Store{inNamespace(t, whole, "a"), inNamespace(t, whole, "a/review"), whole} {
		eng, err := engine.New(engine.Config{Store: s, Policy: rules})
		if err != nil {
			t.Fatal(err)
		}
		chat, err := eng.NewSession(ctx, "chat")
		if err != nil {
			t.Fatal(err)
		}
		label := testfleet.Tainted("web")
		page, vouchErr := chat.Vouch(ctx, "web/fetch", label, engine.Part{Content: []byte("page")})
		_, readErr := chat.Read(ctx, page.ID)
		_, denial := chat.Egress(ctx, engine.Request{Tool: "shell/exec"})
		reviews, listErr := eng.PendingReviews(ctx)
		if err := errors.Join(vouchErr, readErr, listErr); err != nil || len(reviews) != 1 {
			t.Errorf("%d reviews after %v; error %v", len(reviews), denial, err)
		}
	}
}

func TestABadNamespaceIsRefused(t *testing.T) {
	for _, name := range []string{"", " acme", "a)(b", "${TENANT}"} {
		if _, err := store.Namespace(store.NewMemory(), name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
