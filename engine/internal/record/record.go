// Package record reads and writes the engine's records, which are JSON in a database.
//
// The rule: a record that cannot be read whole is an error, never an empty value.
package record

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
)

// A DB is a database, and the clock by which its records expire.
type DB struct {
	Store store.Store
	Now   func() time.Time
	// Failure marks an error as the database's. It returns nil for nil.
	Failure func(error) error
}

// IDBytes is how many random bytes an id has.
const IDBytes = 10

// NewID returns a random id.
func NewID(prefix string) string {
	var random [IDBytes]byte
	rand.Read(random[:])
	return prefix + hex.EncodeToString(random[:])
}

// Hash returns a name for any text that fits a key.
func Hash(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:])
}

// Encode returns the same bytes for equal values.
func Encode[T any](value *T) ([]byte, error) {
	// A peer's name may not be UTF-8, and must not stop a record being written.
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

// Decode refuses a field that it does not know, which could be a restriction.
func Decode[T any](data []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(data, value, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("a record is damaged, or from a newer release: %w", err)
	}
	return value, nil
}

// New returns a record of a value. It never expires if the time is zero.
func New[T any](value *T, expires time.Time) (store.Record, error) {
	data, err := Encode(value)
	return store.NewRecord(data, expires), err
}

// DecodeLive returns nil if there is no record, or it has expired.
func DecodeLive[T any](stored store.Record, now time.Time) (*T, error) {
	if !stored.Live(now) {
		return nil, nil
	}
	return Decode[T](stored.Data)
}

// Get returns nil if there is no live record. An id that we could not have
// made names none, and is kept away from the database.
func Get[T any](ctx context.Context, db DB, key store.Key) (*T, error) {
	if names.CheckKeyName(key.ID) != nil {
		return nil, nil //nolint:nilerr // such an id names no record
	}
	stored, err := db.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	value, err := DecodeLive[T](stored, db.Now())
	return value, db.Failure(err)
}

// Each visits the live records of a kind, and holds only one at a time.
func Each[T any](ctx context.Context, db DB, kind string, visit func(*T) error) error {
	ids, err := db.List(ctx, kind)
	for i := 0; i < len(ids) && err == nil; i++ {
		var value *T
		if value, err = Get[T](ctx, db, store.Key{Kind: kind, ID: ids[i]}); err == nil && value != nil {
			err = visit(value)
		}
	}
	return err
}

// Put writes a value, whatever was there.
func Put[T any](ctx context.Context, db DB, key store.Key, value *T, expires time.Time) error {
	return db.Update(ctx, key, func(store.Record) (store.Record, error) { return New(value, expires) })
}

// Get returns a record as it is stored, even if it has expired.
func (db DB) Get(ctx context.Context, key store.Key) (store.Record, error) {
	stored, err := db.Store.Get(ctx, key)
	return stored, db.Failure(err)
}

// List returns the ids of one kind.
func (db DB) List(ctx context.Context, kind string) ([]string, error) {
	ids, err := db.Store.List(ctx, kind)
	return ids, db.Failure(err)
}

// Swap is as in [store.Store].
func (db DB) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	swapped, err := db.Store.Swap(ctx, key, old, next)
	return swapped, db.Failure(err)
}

// Insert writes a record under a key that must be new.
func (db DB) Insert(ctx context.Context, key store.Key, next store.Record) error {
	swapped, err := db.Swap(ctx, key, 0, next)
	if err == nil && !swapped {
		err = db.Failure(fmt.Errorf("%s %s exists", key.Kind, key.ID))
	}
	return err
}

// Update is as in [store.Update].
func (db DB) Update(ctx context.Context, key store.Key, change func(store.Record) (store.Record, error)) error {
	return db.Failure(store.Update(ctx, db.Store, key, change))
}

// Remove deletes a record, if there is one.
func (db DB) Remove(ctx context.Context, key store.Key) error {
	return db.Update(ctx, key, func(store.Record) (store.Record, error) { return store.Record{}, nil })
}

// RemoveAll deletes the records of one kind.
func (db DB) RemoveAll(ctx context.Context, kind string) error {
	ids, err := db.List(ctx, kind)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = db.Remove(ctx, store.Key{Kind: kind, ID: ids[i]})
	}
	return err
}
