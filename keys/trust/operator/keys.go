package operator

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// Errors, for [errors.Is].
var (
	// ErrUnknownKey reports a name or id that is not enrolled.
	ErrUnknownKey = errors.New("no such key")
	// ErrNameTaken reports a name that is in use, or was used in another role.
	ErrNameTaken = errors.New("the name is taken")
	// ErrKeyInUse reports a key that the fleet already knows. A key has one job, once.
	ErrKeyInUse = errors.New("the key is already in use")
	// ErrRetired reports the rotation of a name whose window has ended.
	ErrRetired = errors.New("the name has retired")
)

func unknownKey(name string) error { return fmt.Errorf("%w: %s", ErrUnknownKey, names.Quote(name)) }

// Enroll adds keys. A key's window defaults to a year from now. Its name must
// be new, or one of the same role whose keys are all retired or revoked.
func (f *Fleet) Enroll(added ...trust.Key) error {
	return f.change(func(c *trust.Contents) error {
		now, bundle := f.clock(), f.Bundle()
		roles, live := map[string]trust.Role{}, map[string]bool{}
		for _, key := range c.Keys {
			roles[key.Name] = key.Role
			live[key.Name] = live[key.Name] || !key.Retired(now) && !bundle.KeyRevoked(key.Public.ID())
		}
		for _, key := range added {
			if live[key.Name] {
				return fmt.Errorf("%w: rotate %s to give it a new key, or retire it first to give it new terms",
					ErrNameTaken, key.Name)
			}
			if role, used := roles[key.Name]; used && role != key.Role {
				return fmt.Errorf("%w: %s has the role %s", ErrNameTaken, key.Name, role)
			}
			live[key.Name] = true
			if key.NotBefore.IsZero() {
				key.NotBefore = now
			}
			if key.NotAfter.IsZero() {
				key.NotAfter = key.NotBefore.Add(keyLife)
			}
			if err := f.add(c, key); err != nil {
				return err
			}
		}
		return f.budget.fitKeys(c.Keys)
	})
}

func (f *Fleet) add(c *trust.Contents, key trust.Key) error {
	if err := key.Check(); err != nil {
		return err
	}
	if err := unused(f.Bundle(), key.Public); err != nil {
		return err
	}
	c.Keys = append(c.Keys, key)
	return nil
}

func unused(bundle *trust.Bundle, key keys.PublicKey) error {
	root := bundle.Root()
	other, enrolled := bundle.Key(key.ID())
	switch {
	case bundle.KeyRevoked(key.ID()):
		return fmt.Errorf("%w: %s is revoked for good; make a new key", ErrKeyInUse, key)
	case enrolled:
		return fmt.Errorf("%w: %s is already enrolled, as %s", ErrKeyInUse, key, other.Name)
	case slices.Contains(root.Keys, key) || slices.Contains(root.Publishers, key):
		return fmt.Errorf("%w: %s is a root or publisher key", ErrKeyInUse, key)
	}
	return nil
}

// Rotate enrolls next on the terms of the name's newest key: its role, scope
// and limits, and a window of the same length. The name's other keys retire
// after overlap; none lives longer for it, and a revoked one stays revoked.
// A name that has retired is not brought back: enroll it again.
func (f *Fleet) Rotate(name string, next keys.PublicKey, overlap time.Duration) error {
	return f.change(func(c *trust.Contents) error {
		now := f.clock()
		key, err := retire(c, name, now.Add(overlap))
		switch {
		case err != nil:
			return err
		case overlap < 0:
			return errors.New("the overlap cannot be negative")
		case key.Retired(now):
			return fmt.Errorf("%w: to bring %s back, state its terms again with keys add", ErrRetired, name)
		}
		life := key.NotAfter.Sub(key.NotBefore)
		if key.NotBefore.Before(now) {
			key.NotBefore = now
		}
		key.Public, key.NotAfter = next, key.NotBefore.Add(life)
		if err := f.add(c, key); err != nil {
			return err
		}
		return f.budget.fitKeys(c.Keys)
	})
}

// Retire ends the window of the name's keys now. Data that they have signed
// and that is already taken in keeps its label; to undo that, revoke them.
func (f *Fleet) Retire(name string) error {
	return f.change(func(c *trust.Contents) error {
		_, err := retire(c, name, f.clock())
		return err
	})
}

// retire ends the name's keys by end, and returns the newest as it was.
func retire(c *trust.Contents, name string, end time.Time) (newest trust.Key, err error) {
	err = unknownKey(name)
	for i := range c.Keys {
		if key := &c.Keys[i]; key.Name == name {
			newest, err = *key, nil
			if end.Before(key.NotAfter) {
				key.NotAfter = end
			}
		}
	}
	return newest, err
}
