package statedir_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/statedir"
)

func update(t *testing.T, memory trust.Memory, pin trust.Pin, next func([]byte) []byte) (kept []byte) {
	t.Helper()
	err := memory.UpdateTrust(t.Context(), pin, func(newest []byte) ([]byte, error) {
		kept = newest
		return next(newest), nil
	})
	if err != nil {
		t.Error(err)
	}
	return kept
}

func unchanged([]byte) []byte { return nil }

func longer(file []byte) []byte { return append(file, 'x') }

func TestTheContractOfAMemory(t *testing.T) {
	for _, memory := range []trust.Memory{
		statedir.Memory(filepath.Join(t.TempDir(), "new", "state")), trust.ForgetOnRestart(),
	} {
		var group sync.WaitGroup
		for range 12 {
			group.Go(func() { update(t, memory, trust.Pin{1}, longer) })
		}
		group.Wait()
		refusal := errors.New("no")
		err := memory.UpdateTrust(t.Context(), trust.Pin{1}, func([]byte) ([]byte, error) {
			return []byte("lost"), refusal
		})
		if !errors.Is(err, refusal) {
			t.Errorf("%T: %v", memory, err)
		}
		for range 2 {
			if kept := update(t, memory, trust.Pin{1}, unchanged); len(kept) != 12 {
				t.Errorf("%T kept %q of 12 updates", memory, kept)
			}
		}
		if kept := update(t, memory, trust.Pin{2}, unchanged); kept != nil {
			t.Errorf("%T kept %q for another pin", memory, kept)
		}
	}
}

func TestOnlyItsOwnerCanChangeTheFolder(t *testing.T) {
	dir := t.TempDir()
	update(t, statedir.Memory(dir), trust.Pin{1}, longer)
	for path, want := range map[string]os.FileMode{"trust": 0o700, "trust/" + trust.Pin{1}.String() + ".json": 0o600} {
		info, err := os.Stat(filepath.Join(dir, path))
		if err != nil || info.Mode().Perm() != want && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestAFolderThatCannotBeUsedIsNotEmpty(t *testing.T) {
	t.Chdir(t.TempDir())
	keptFile := "unreadable/trust/" + trust.Pin{1}.String() + ".json"
	if err := errors.Join(os.WriteFile("file", nil, 0o600), os.MkdirAll(keptFile, 0o700)); err != nil {
		t.Fatal(err)
	}
	for _, memory := range []statedir.Memory{"", "file", "unreadable"} {
		err := memory.UpdateTrust(t.Context(), trust.Pin{1}, func([]byte) ([]byte, error) { return nil, nil })
		if err == nil {
			t.Errorf("%q: no error", memory)
		}
	}
}

func TestTheWaitForTheLockEndsWithTheContext(t *testing.T) {
	memory := statedir.Memory(t.TempDir())
	update(t, memory, trust.Pin{1}, func([]byte) []byte {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		err := memory.UpdateTrust(ctx, trust.Pin{1}, func([]byte) ([]byte, error) { return nil, nil })
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		return nil
	})
}
