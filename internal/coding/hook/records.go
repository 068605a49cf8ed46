package hook

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
)

// The kinds of record that we keep beside the engine's. Their JSON is a stored format.
const (
	latestKind   = "hook/latest"
	waitingKind  = "hook/waiting"
	handoffKind  = "hook/ticket"
	offerKind    = "hook/offer"
	ackKind      = "hook/stub"
	subagentKind = "hook/subagent"
	unsetKind    = "hook/unset"
	surveyKind   = "hook/survey"
	historyKind  = "hook/git-history"
	heardKind    = "hook/heard"
	openKind     = "hook/open"
	folderKind   = "hook/folder"
	reviewedKind = "hook/reviewed"
	baselineKind = "hook/baseline"
	indexKind    = "hook/index"
)

// change replaces a record's value, atomically. A value is nil if there is no
// live record. To leave the record alone, next returns the value that it got.
func change[T any](ctx context.Context, db store.Store, key store.Key, ttl time.Duration, next func(*T) *T) error {
	return store.Update(ctx, db, key, func(record store.Record) (store.Record, error) {
		var old *T
		if record.Live(time.Now()) {
			old = new(T)
			if err := json.Unmarshal(record.Data, old, json.RejectUnknownMembers(true)); err != nil {
				return record, err
			}
		}
		switch value := next(old); value {
		case old:
			return record, nil
		case nil:
			return store.Record{}, nil
		default:
			data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
			return store.NewRecord(data, time.Now().Add(ttl)), err
		}
	})
}

func load[T any](ctx context.Context, db store.Store, key store.Key) (value *T, err error) {
	err = change(ctx, db, key, 0, func(old *T) *T {
		value = old
		return old
	})
	return value, err
}
