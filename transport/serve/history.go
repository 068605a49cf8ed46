package serve

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
)

// A session remembers the text of each result that its model was given, as digests in one record.
// A result is known by its text and not by its call's id, since ids repeat and texts get replaced.

const (
	// shownKind is a stored format. Its ids are sessions' lives, and its data is digests, oldest first.
	shownKind = "shown"
	// maxShown bounds the record. A history that holds an older result is TOP.
	maxShown = 4096
	// shownSlack is how long the record outlasts its session, so that it is seldom renewed.
	shownSlack = 30 * 24 * time.Hour
)

// A digest is the first half of a SHA-256.
type digest [sha256.Size / 2]byte

func digestOf(text string) digest {
	whole := sha256.Sum256([]byte(text))
	return digest(whole[:])
}

func parseDigest(text string) (digest, error) {
	whole, err := hex.DecodeString(text)
	if err != nil || len(whole) != sha256.Size {
		return digest{}, invalid("sha256 must be 64 hexadecimal digits")
	}
	return digest(whole), nil
}

func digestsIn(data []byte) []digest {
	all := make([]digest, len(data)/len(digest{}))
	for i := range all {
		all[i] = digest(data[i*len(digest{}):])
	}
	return all
}

// remember notes results that have joined the context.
func (c conversation) remember(ctx context.Context, shown ...digest) error {
	_, err := c.updateShown(ctx, shown)
	return err
}

func (c conversation) remembered(ctx context.Context) ([]digest, error) {
	return c.updateShown(ctx, nil)
}

func (c conversation) updateShown(ctx context.Context, added []digest) (all []digest, err error) {
	if c.life == "" {
		return nil, nil
	}
	update := func(old store.Record) (store.Record, error) {
		all = digestsIn(old.Data)
		had := len(all)
		for _, one := range added {
			if !slices.Contains(all, one) {
				all = append(all, one)
			}
		}
		if len(all) == had && (had == 0 || old.Expires.After(c.expires)) {
			return old, nil
		}
		data := make([]byte, 0, len(all)*len(digest{}))
		for _, one := range all[max(0, len(all)-maxShown):] {
			data = append(data, one[:]...)
		}
		return store.NewRecord(data, c.expires.Add(shownSlack)), nil
	}
	err = store.Update(ctx, c.engine.Store(), store.Key{Kind: shownKind, ID: c.life}, update)
	return all, err
}

// A session that was started to admit input has not been told of its history. These stand among its
// digests, to say that, and that it has since been shown a whole one. No UTF-8 text has either.
var startedBlind, sawWhole = digestOf("\xffblind"), digestOf("\xffwhole")

// account makes the context TOP if the model has been given something that the session does not remember.
func (c conversation) account(ctx context.Context, past *history) error {
	shown, err := c.remembered(ctx)
	if err != nil {
		return err
	}
	known := make(map[digest]bool, len(shown))
	for _, one := range shown {
		known[one] = true
	}
	if known[startedBlind] && !known[sawWhole] {
		if past.Partial {
			return c.Session().SawUnrecorded(ctx, "")
		}
		if err := c.remember(ctx, sawWhole); err != nil {
			return err
		}
	}
	for _, result := range past.Results {
		given, err := parseDigest(result.SHA256)
		if err != nil {
			return err
		}
		if !known[given] {
			return c.Session().SawUnrecorded(ctx, guard.PolicyName(result.Tool))
		}
	}
	return nil
}
