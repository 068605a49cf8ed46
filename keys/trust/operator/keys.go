package operator

import (
	"errors"
	"fmt"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// Errors, for [errors.Is].
var (
	// ErrUnknownKey reports a name or id that is not enrolled.
	ErrUnknownKey = errors.New("no such key")
	// ErrNameTaken reports a name that is already enrolled.
	ErrNameTaken = errors.New("the name is taken")
)

// Enroll adds keys under new names. A key's window defaults to a year from now.
func (f *Fleet) Enroll(added ...trust.Key) error {
	return f.change(func(c *trust.Contents) error {
		taken := make(map[string]bool, len(c.Keys))
		for _, key := range c.Keys {
			taken[key.Name] = true
		}
		for _, key := range added {
			if taken[key.Name] {
				return fmt.Errorf("%w: rotate %s to give it a new key", ErrNameTaken, key.Name)
			}
			taken[key.Name] = true
			if key.NotBefore.IsZero() {
				key.NotBefore = f.clock()
			}
			if key.NotAfter.IsZero() {
				key.NotAfter = key.NotBefore.Add(keyLife)
			}
			c.Keys = append(c.Keys, key)
		}
		return nil
	})
}

// Rotate enrolls next with the role, scope and limits of the name's newest
// key. The name's other keys retire after overlap.
func (f *Fleet) Rotate(name string, next keys.PublicKey, overlap time.Duration) error {
	return f.change(func(c *trust.Contents) error {
		now := f.clock()
		key, err := retire(c, name, now.Add(overlap))
		if err != nil {
			return err
		}
		key.Public, key.NotBefore, key.NotAfter = next, now, now.Add(keyLife)
		c.Keys = append(c.Keys, key)
		return nil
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

// retire ends the name's keys by end, and returns the newest of them.
func retire(c *trust.Contents, name string, end time.Time) (newest trust.Key, err error) {
	err = fmt.Errorf("%w: %s", ErrUnknownKey, names.Quote(name))
	for i := range c.Keys {
		if key := &c.Keys[i]; key.Name == name {
			if end.Before(key.NotAfter) {
				key.NotAfter = end
			}
			newest, err = *key, nil
		}
	}
	return newest, err
}
