package flow

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys/trust"
)

// Keys is a trust file, with indexes and caches that spare each decision some work.
type Keys struct {
	bundle *trust.Bundle

	index    sync.Once
	adapters []trust.Key
	// revoked holds a fingerprint of each adapter's revoked revisions, which is 0
	// only if there are none. Folded sources store it, so it must not change.
	revoked map[string]uint64

	mutex sync.RWMutex
	// opened holds the declarations whose signatures are good. Whether one still
	// holds is asked anew at each use.
	opened map[string]capability.Declaration
}

const maxOpenedDeclarations = 256

// For returns the Keys of a trust file. That is k, which may be nil, if it has the same file.
func (k *Keys) For(bundle *trust.Bundle) *Keys {
	if k != nil && k.bundle == bundle {
		return k
	}
	return &Keys{bundle: bundle}
}

func (k *Keys) indexed() *Keys {
	k.index.Do(func() {
		contents, targets := k.bundle.Contents(), map[string][]string{}
		for _, record := range contents.Revocations {
			if record.Kind == trust.KindRevision {
				adapter, _, _ := strings.Cut(record.Target, "@")
				targets[adapter] = append(targets[adapter], record.Target)
			}
		}
		k.revoked = map[string]uint64{}
		for adapter, all := range targets {
			digest := sha256.Sum256(fmt.Appendf(nil, "%q", names.Distinct(all...)))
			k.revoked[adapter] = binary.BigEndian.Uint64(digest[:]) | 1
		}
		for _, key := range contents.Keys {
			if key.Role == trust.Adapter && !k.bundle.KeyRevoked(key.Public.ID()) {
				k.adapters = append(k.adapters, key)
			}
		}
	})
	return k
}

// FloorsOf returns the floor of each key that could sign a tool's result now.
func (m Moment) FloorsOf(tool string) (floors Sources) {
	for _, key := range m.keys.indexed().adapters {
		if key.Permits(trust.Adapter, tool) && !key.Retired(m.Now) {
			floors = floors.With(StatedSource(Origin{Tool: tool}, key.Floor, ""))
		}
	}
	return floors
}

// Open checks the signature of a sanitizer's declaration.
func (m Moment) Open(signed []byte) (capability.Declaration, error) {
	k := m.keys
	k.mutex.RLock()
	declaration, found := k.opened[string(signed)]
	k.mutex.RUnlock()
	if found {
		return declaration, nil
	}
	declaration, err := capability.OpenDeclaration(signed, k.bundle, m.Now)
	if err != nil {
		return capability.Declaration{}, err
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.opened == nil || len(k.opened) == maxOpenedDeclarations {
		k.opened = map[string]capability.Declaration{}
	}
	k.opened[string(signed)] = declaration
	return declaration, nil
}
