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
//
// Local is the memory that this machine's other verifiers use: its state
// folder or, if it has none, [trust.ForgetOnRestart]. The newer of the two
// files counts and both keep it, so neither is a way round the other.
func TrustMemory(s Store, local trust.Memory) trust.Memory {
	return trustMemory{shared: s, local: local}
}

type trustMemory struct {
	shared Store
	local  trust.Memory
}

func (m trustMemory) UpdateTrust(ctx context.Context, pin trust.Pin, update func(newest []byte) ([]byte, error)) error {
	if m.shared == nil || m.local == nil {
		return errors.New("store.TrustMemory needs a store and a local memory")
	}
	return m.local.UpdateTrust(ctx, pin, func(local []byte) ([]byte, error) {
		var newest []byte
		err := Update(ctx, m.shared, Key{Kind: "trust", ID: pin.String()}, func(shared Record) (_ Record, err error) {
			if newest, err = newerFile(local, shared, pin); err != nil {
				return shared, err
			}
			updated, err := update(newest)
			if updated != nil {
				newest = updated
			}
			if err != nil || bytes.Equal(newest, shared.Data) {
				return shared, err
			}
			return NewRecord(newest, time.Time{}), nil
		})
		if err != nil || bytes.Equal(newest, local) {
			return nil, err
		}
		return newest, nil
	})
}

func newerFile(local []byte, shared Record, pin trust.Pin) ([]byte, error) {
	switch {
	case shared.Version == 0:
		return local, nil
	case len(shared.Data) == 0:
		return nil, errors.New("the store's trust file is empty")
	case local == nil || bytes.Equal(local, shared.Data):
		return shared.Data, nil
	}
	localBundle, err := trust.Parse(local, pin)
	if err != nil {
		return nil, err
	}
	sharedBundle, err := trust.Parse(shared.Data, pin)
	if err != nil {
		return nil, fmt.Errorf("the store's trust file: %w", err)
	}
	if sharedBundle.Follows(localBundle) == nil {
		return shared.Data, nil
	}
	if err := localBundle.Follows(sharedBundle); err != nil {
		return nil, fmt.Errorf("neither this trust file nor the store's follows the other: %w", err)
	}
	return local, nil
}
