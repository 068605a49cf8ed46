package trust

import (
	"context"
	"sync"
)

// A Memory keeps, for each pin, the newest trust file that was accepted, so
// that an older one is still refused after a restart.
type Memory interface {
	// UpdateTrust calls update with the file kept for pin, or with nil if there
	// is none, and keeps what it returns, all as one atomic step. If update
	// returns nil or an error, nothing changes. A file that cannot be read is an
	// error, never nil. Update may be called again if the step is retried.
	UpdateTrust(ctx context.Context, pin Pin, update func(newest []byte) ([]byte, error)) error
}

// ForgetOnRestart returns a [Memory] that ends with the process. After a
// restart, any file that has not expired is accepted, even one from before a
// revocation.
func ForgetOnRestart() Memory { return &processMemory{files: map[Pin][]byte{}} }

type processMemory struct {
	mu    sync.Mutex
	files map[Pin][]byte
}

func (m *processMemory) UpdateTrust(_ context.Context, pin Pin, update func([]byte) ([]byte, error)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	file, err := update(m.files[pin])
	if err == nil && file != nil {
		m.files[pin] = file
	}
	return err
}
