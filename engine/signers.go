package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/labelseal/labelseal/keys/trust"
)

// A signerIndex looks a bundle's keys and revocations up by tool and by adapter, which a bundle
// does only by key id. It is built on first use.
type signerIndex struct {
	bundle *trust.Bundle

	build    sync.Once
	adapters []trust.Key
	// revoked holds a fingerprint of each adapter's revoked revisions, which is 0
	// only if there are none. Folded sources store it, so it must not change.
	revoked map[string]uint64
}

func (e *Engine) signersOf(bundle *trust.Bundle) *signerIndex {
	index := e.signers.Load()
	if index == nil || index.bundle != bundle {
		index = &signerIndex{bundle: bundle}
		e.signers.Store(index)
	}
	return index
}

func (x *signerIndex) built() *signerIndex {
	x.build.Do(func() {
		contents, targets := x.bundle.Contents(), map[string][]string{}
		for _, record := range contents.Revocations {
			if record.Kind == trust.KindRevision {
				adapter, _, _ := strings.Cut(record.Target, "@")
				targets[adapter] = append(targets[adapter], record.Target)
			}
		}
		x.revoked = map[string]uint64{}
		for adapter, all := range targets {
			digest := sha256.Sum256(fmt.Appendf(nil, "%q", distinctNames(all...)))
			x.revoked[adapter] = binary.BigEndian.Uint64(digest[:]) | 1
		}
		for _, key := range contents.Keys {
			if key.Role == trust.Adapter && !x.bundle.KeyRevoked(key.Public.ID()) {
				x.adapters = append(x.adapters, key)
			}
		}
	})
	return x
}

// floorsOf returns the floor of each key that could sign a tool's result now.
func (m moment) floorsOf(tool string) (floors sources) {
	for _, key := range m.signers.built().adapters {
		if key.Permits(trust.Adapter, tool) && !key.Retired(m.now) {
			floors = floors.with(statedSource(Origin{Tool: tool}, key.Floor, ""))
		}
	}
	return floors
}
