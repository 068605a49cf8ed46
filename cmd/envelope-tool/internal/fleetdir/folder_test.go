package fleetdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

const (
	folder        = Folder("fleet")
	signedFile    = "fleet/private/signed.json"
	publisherFile = "fleet/private/publisher.jwk"
)

func initFolder(t *testing.T) trust.Pin {
	t.Chdir(t.TempDir())
	return must(folder.Init(t.Context(), nil, 0, "")).Pin()
}

func read(path string) []byte { return must(os.ReadFile(path)) }

func write(path string, data []byte) { must(0, os.WriteFile(path, data, 0o600)) }

func renew(t *testing.T) error { return errOf(folder.Update(t.Context(), (*operator.Fleet).Renew)) }

func TestPrivateFilesArePrivate(t *testing.T) {
	t.Chdir(t.TempDir())
	must(0, os.MkdirAll("fleet/private", 0o755))
	must(folder.Init(t.Context(), nil, 0, ""))
	must(folder.ApplyRoot(t.Context(), must(folder.ProposeRoot(operator.RootChange{}, NextPublisher{Make: true}))))
	files := must(filepath.Glob("fleet/private/*"))
	if len(files) != 5 {
		t.Errorf("want a lock, the signed file, a root key and two publishers: %s", files)
	}
	for _, path := range append(files, "fleet/private") {
		if mode := must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %s", path, mode)
		}
	}
}

func TestInitNeverReplacesAFleetOrAKey(t *testing.T) {
	t.Chdir(t.TempDir())
	var made atomic.Int64
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			if _, err := folder.Init(t.Context(), nil, 0, ""); err == nil {
				made.Add(1)
			} else {
				want(t, err, fs.ErrExist, "")
			}
		})
	}
	if group.Wait(); made.Load() != 1 || renew(t) != nil {
		t.Fatalf("%d fleets were made: %v", made.Load(), renew(t))
	}
	root, marks := read(folder.RootKeyFile()), []string{folder.TrustFile(), folder.PinFile(), signedFile}
	for _, path := range marks {
		must(0, os.Remove(path))
	}
	for _, path := range marks {
		write(path, nil)
		want(t, errOf(folder.Init(t.Context(), nil, 0, "")), fs.ErrExist, filepath.Base(path))
		must(0, os.Remove(path))
	}
	for _, path := range []string{folder.RootKeyFile(), publisherFile} {
		key := read(path)
		write(path, []byte("damaged"))
		want(t, errOf(folder.Init(t.Context(), nil, 0, "")), keys.ErrInvalid, filepath.Base(path))
		write(path, key)
	}
	if must(folder.Init(t.Context(), nil, 0, "")); !bytes.Equal(read(folder.RootKeyFile()), root) {
		t.Error("the root key of an interrupted start was replaced")
	}
}

func TestARefusedInitMakesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	want(t, errOf(folder.Init(t.Context(), []keys.PublicKey{newPublic()}, 2, "")), nil, "threshold")
	want(t, errOf(folder.Read()), fs.ErrNotExist, "trust init")
	want(t, errOf(folder.ProposeRoot(operator.RootChange{}, NextPublisher{Make: true})), fs.ErrNotExist, "trust init")
	want(t, renew(t), fs.ErrNotExist, "trust init")
	if left := must(os.ReadDir(".")); len(left) != 0 {
		t.Errorf("it left %s", left)
	}
}

func TestUpdatesAreLocked(t *testing.T) {
	pin := initFolder(t)
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() {
			must(folder.Update(t.Context(), func(fleet *operator.Fleet) error {
				return fleet.Enroll(adapter(fmt.Sprint("a", i)))
			}))
		})
	}
	group.Wait()
	if enrolled := must(trust.Load(folder.TrustFile(), pin)).Contents().Keys; len(enrolled) != 12 {
		t.Errorf("%d of 12 keys", len(enrolled))
	}
}

func TestAFailedUpdateAndADryRunSaveNothing(t *testing.T) {
	initFolder(t)
	before := read(signedFile)
	_, err := folder.Update(t.Context(), func(fleet *operator.Fleet) error {
		return errors.Join(fleet.Renew(), fleet.Retire("nobody"))
	})
	want(t, err, operator.ErrUnknownKey, "")
	must(0, must(folder.Read()).Renew())
	if !bytes.Equal(read(signedFile), before) || !bytes.Equal(read(folder.TrustFile()), before) {
		t.Error("the folder changed")
	}
}

func TestAChangeNeverBuildsOnThePublishedFile(t *testing.T) {
	pin := initFolder(t)
	old := read(folder.TrustFile())
	must(folder.Update(t.Context(), func(fleet *operator.Fleet) error {
		return fleet.RevokeClaim(trust.ClaimID{1}, "test")
	}))
	for _, published := range [][]byte{old, []byte("<html>"), testfleet.New(t).File()} {
		write(folder.TrustFile(), published)
		write(folder.PinFile(), nil)
		must(0, renew(t))
		saved := must(trust.Load(folder.TrustFile(), must(trust.ParsePin(string(read(folder.PinFile()))))))
		if !saved.ClaimRevoked(trust.ClaimID{1}) {
			t.Error("the record was dropped")
		}
	}

	write(folder.TrustFile(), republish(read(signedFile), pin, must(keys.Load(publisherFile)), func(c *trust.Contents) {
		c.Version = trustdoc.MaxVersion
	}))
	thiefs := must(trust.Load(folder.TrustFile(), pin))
	want(t, renew(t), errDiverged, "--new-publisher")
	must(folder.ApplyRoot(t.Context(), must(folder.ProposeRoot(operator.RootChange{}, NextPublisher{Make: true}))))
	must(0, errors.Join(renew(t), must(trust.Load(folder.TrustFile(), pin)).Follows(thiefs)))
}

func TestAFolderFromABackupIsCaughtUp(t *testing.T) {
	initFolder(t)
	backup := read(signedFile)
	must(0, renew(t))
	write(signedFile, backup)
	want(t, renew(t), errDiverged, "backup")
	want(t, errOf(folder.ApplyRoot(t.Context(), must(folder.ProposeRoot(operator.RootChange{}, NextPublisher{})))),
		errDiverged, "backup")
	write(signedFile, backup[:100])
	want(t, renew(t), trust.ErrInvalid, "signed.json")
	must(0, os.Remove(signedFile))
	want(t, renew(t), fs.ErrNotExist, "copy it there")
	write(signedFile, read(folder.TrustFile()))
	must(0, renew(t))
}

func TestALostPublisherKeyIsReplaced(t *testing.T) {
	initFolder(t)
	must(0, os.Remove(publisherFile))
	want(t, renew(t), nil, "--new-publisher")
	want(t, errOf(folder.ApplyRoot(t.Context(), must(folder.ProposeRoot(operator.RootChange{}, NextPublisher{})))),
		operator.ErrLockout, "--new-publisher")
	// The key of a proposal that is given up stays in the folder, and must not be taken for the next.
	for range 8 {
		must(folder.ProposeRoot(operator.RootChange{}, NextPublisher{Make: true}))
	}
	must(folder.ApplyRoot(t.Context(), must(folder.ProposeRoot(operator.RootChange{}, NextPublisher{Make: true}))))
	must(0, renew(t))
}

func TestTheFoldersRootKeySignsOnlyWhileItIsOne(t *testing.T) {
	initFolder(t)
	own, offline := must(keys.Load(folder.RootKeyFile())), newKey()
	want(t, errOf(folder.ProposeRoot(operator.RootChange{Threshold: 2}, NextPublisher{})), operator.ErrLockout, "")
	change := operator.RootChange{Add: []keys.PublicKey{offline.PublicKey()}, Remove: []keys.ID{own.PublicKey().ID()}}
	must(folder.ApplyRoot(t.Context(), signed(must(folder.ProposeRoot(change, NextPublisher{})), offline)))
	want(t, errOf(folder.ApplyRoot(t.Context(), must(folder.ProposeRoot(operator.RootChange{}, NextPublisher{})))),
		operator.ErrUnsigned, "")
	write(folder.RootKeyFile(), nil)
	want(t, errOf(folder.ProposeRoot(operator.RootChange{}, NextPublisher{})), keys.ErrInvalid, "root.jwk")
	must(0, os.Remove(folder.RootKeyFile()))
	must(folder.ApplyRoot(t.Context(), signed(must(folder.ProposeRoot(operator.RootChange{},
		NextPublisher{})), offline)))
}

func TestAChangeThatCannotBePublishedSaysSo(t *testing.T) {
	pin := initFolder(t)
	must(0, errors.Join(os.Remove(folder.TrustFile()), os.MkdirAll(folder.TrustFile()+"/in-the-way", 0o700)))
	_, err := folder.Update(t.Context(), func(fleet *operator.Fleet) error {
		return fleet.RevokeClaim(trust.ClaimID{1}, "test")
	})
	want(t, err, nil, "run trust renew")
	must(0, errors.Join(os.RemoveAll(folder.TrustFile()), renew(t)))
	if !must(trust.Load(folder.TrustFile(), pin)).ClaimRevoked(trust.ClaimID{1}) {
		t.Error("the record was lost")
	}
}

// Were it published, the next change would be another bundle of its version.
func TestAChangeThatCannotBeKeptIsNotPublished(t *testing.T) {
	initFolder(t)
	before := read(folder.TrustFile())
	_, err := folder.Update(t.Context(), func(fleet *operator.Fleet) error {
		return errors.Join(fleet.Renew(), os.Remove(signedFile), os.MkdirAll(signedFile+"/in-the-way", 0o700))
	})
	if want(t, err, nil, "signed.json"); !bytes.Equal(read(folder.TrustFile()), before) {
		t.Error("it was published")
	}
	if _, err := folder.Read(); err == nil || errors.Is(err, trust.ErrInvalid) {
		t.Errorf("a file that cannot be read: %v", err)
	}
}

func TestNoFleetStartsUnlessItsKeysAreSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	must(0, os.MkdirAll("fleet/private", 0o700))
	if err := os.Symlink("unmounted/root.jwk", folder.RootKeyFile()); err != nil {
		t.Skip("no symbolic links:", err)
	}
	want(t, errOf(folder.Init(t.Context(), nil, 0, "")), nil, "")
	want(t, errOf(folder.Read()), fs.ErrNotExist, "holds no fleet")
}
