package sqlstore

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onSmallDisk runs the test again in namespaces of its own, where it may mount a
// disk. It returns that disk's folder there, and nothing in the first run.
func onSmallDisk(t *testing.T) string {
	const variable = "SQLSTORE_TEST_DISK"
	if dir := os.Getenv(variable); dir != "" {
		check(syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m,nr_inodes=64"))
		return dir
	}
	again := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), variable+"="+t.TempDir())
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := again.CombinedOutput(); again.ProcessState == nil {
		t.Skip("user namespaces are not allowed: ", err)
	} else if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return ""
}

func TestAFullDiskSaysSo(t *testing.T) {
	t.Parallel()
	dir := onSmallDisk(t)
	if dir == "" {
		return
	}
	ctx, in := t.Context(), func(name string) database { return database(filepath.Join(dir, name, "sessions.db")) }
	expect := func(what string, failure any) {
		if t.Helper(); !strings.Contains(fmt.Sprint(failure), "disk is full") ||
			!strings.Contains(fmt.Sprint(failure), "free some space") {
			t.Errorf("%s: got %v", what, failure)
		}
	}
	opening := func(name string) error {
		_, err := in(name).try(ctx)
		return err
	}
	running := in("running").open(t)
	must(engineOn(running).NewSession(ctx, "chat"))
	for _, name := range []string{"closed", "unlocked", "unlogged"} {
		check(in(name).open(t).Close())
	}
	check(os.Remove(string(in("unlocked")) + ".lock"))

	filler := filepath.Join(dir, "filler")
	if os.WriteFile(filler, make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	expect("opening", opening("closed"))
	expect("making a mark", opening("new"))
	expect("recovering", RecoverSQLite(ctx, string(in("closed")), patient))
	expect("writing", put(ctx, running, someKey, strings.Repeat("x", 32<<10)))
	expect("a batch", running.Batch(ctx, func(ctx context.Context) error {
		return put(ctx, running, someKey, strings.Repeat("x", 32<<10))
	}))
	if told := toldToModel(t, running)[0]; !strings.Contains(told, "disk is full") {
		t.Errorf("the model is told: %s", told)
	}

	check(os.Remove(filler))
	check(put(ctx, running, someKey, "there is room again"))
	for n := 0; os.WriteFile(fmt.Sprint(filler, n), nil, 0o600) == nil; {
		n++
	}
	expect("making a lock's file", opening("unlocked"))
	expect("making the log", opening("unlogged"))
	expect("making a folder", opening("another"))
}

func TestAFullDiskOfPostgreSQLsSaysSo(t *testing.T) {
	s := newPostgres(t).open(t)
	must(s.writer.Exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON labelseal_records EXECUTE FUNCTION refuse()`))
	if err := put(t.Context(), s, someKey, "text"); !strings.Contains(fmt.Sprint(err), "disk is full") {
		t.Errorf("got %v", err)
	}
}

func TestSQLiteOnANetworkFileSystemIsRefused(t *testing.T) {
	db := newSQLite(t)
	onNFS := func(s *Store) {
		s.diskOf = func(string) disk { return describeDisk(&unix.Statfs_t{Type: unix.NFS_SUPER_MAGIC}) }
	}
	_, err := db.try(t.Context(), onNFS)
	if text := fmt.Sprint(err); !strings.Contains(text, "(NFS)") || !strings.Contains(text, "LABELSEAL_STATE") {
		t.Errorf("got %v", err)
	}
	if made := must(os.ReadDir(filepath.Dir(string(db)))); len(made) != 0 {
		t.Errorf("it made %v", made)
	}
}
