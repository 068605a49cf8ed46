package store_test

import (
	"testing"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/engine/store/storetest"
)

func TestMemoryConforms(t *testing.T) {
	storetest.Run(t, func(*testing.T) (one, other store.Store) {
		memory := store.NewMemory()
		return memory, memory
	})
}
