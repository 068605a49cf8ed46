// Package lockfile keeps processes that share a folder from losing one
// another's changes.
package lockfile

import (
	"context"
	"fmt"
	"time"

	"github.com/gofrs/flock"
)

// With runs locked while it holds the lock at path, waiting for it until ctx
// ends. The system frees the lock of a process that dies.
func With(ctx context.Context, path string, locked func() error) error {
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", path, err)
	}
	defer lock.Close()
	return locked()
}
