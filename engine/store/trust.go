package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/keys/trust"
)

// TrustMemory keeps the newest trust file of each pin in s, so that replicas
// share one defence against rollback.
func TrustMemory(s Store) trust.Memory { return trustMemory{s} }

type trustMemory struct{ store Store }

func (m trustMemory) UpdateTrust(ctx context.Context, pin trust.Pin, update func(newest []byte) ([]byte, error)) error {
	return Update(ctx, m.store, Key{Kind: "trust", ID: pin.String()}, func(old Record) (Record, error) {
		if old.Version != 0 && len(old.Data) == 0 {
			return old, errors.New("the stored trust file is empty")
		}
		file, err := update(old.Data)
		if err != nil || file == nil {
			return old, err
		}
		return NewRecord(file, time.Time{}), nil
	})
}

// TrustMemoryWith is [TrustMemory] joined to the memory that this machine's
// other verifiers use. The newer of their two files counts, and both keep it.
func TrustMemoryWith(s Store, local trust.Memory) trust.Memory {
	return joinedMemory{local: local, shared: TrustMemory(s)}
}

type joinedMemory struct{ local, shared trust.Memory }

func (m joinedMemory) UpdateTrust(ctx context.Context, pin trust.Pin, update func(newest []byte) ([]byte, error)) error {
	return m.local.UpdateTrust(ctx, pin, func(local []byte) ([]byte, error) {
		var newest []byte
		err := m.shared.UpdateTrust(ctx, pin, func(shared []byte) (_ []byte, err error) {
			if newest, err = newerFile(local, shared, pin); err != nil {
				return nil, err
			}
			updated, err := update(newest)
			if updated != nil {
				newest = updated
			}
			return ifChanged(shared, newest), err
		})
		return ifChanged(local, newest), err
	})
}

func newerFile(local, shared []byte, pin trust.Pin) ([]byte, error) {
	if shared == nil {
		return local, nil
	}
	if local == nil || bytes.Equal(local, shared) {
		return shared, nil
	}
	localBundle, err := trust.Parse(local, pin)
	if err != nil {
		return nil, err
	}
	sharedBundle, err := trust.Parse(shared, pin)
	if err != nil {
		return nil, fmt.Errorf("the store's trust file: %w", err)
	}
	if sharedBundle.Follows(localBundle) == nil {
		return shared, nil
	}
	if err := localBundle.Follows(sharedBundle); err != nil {
		return nil, fmt.Errorf("neither this trust file nor the store's follows the other: %w", err)
	}
	return local, nil
}

func ifChanged(before, after []byte) []byte {
	if bytes.Equal(before, after) {
		return nil
	}
	return after
}
