package keys_test

import (
	"crypto"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/labelseal/labelseal/keys"
)

func signsAs(file *keys.File, key *keys.PrivateKey) bool {
	signature, err := file.Sign(nil, []byte("hello"), crypto.Hash(0))
	return err == nil && key.PublicKey().Verify([]byte("hello"), signature) &&
		key.PublicKey().Ed25519().Equal(file.Public())
}

func touch(t *testing.T, path string, when time.Time) {
	t.Helper()
	if err := os.Chtimes(path, when, when); err != nil {
		t.Fatal(err)
	}
}

func TestFollowPicksUpAReplacedKey(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "key", privateForms["PKCS #8"])
	file, long := must(keys.Follow("key")), time.Now().Add(-time.Hour)
	// Written in place twice, the file keeps its size, inode and time.
	for _, path := range []string{"key", "key", "renamed"} {
		next := must(keys.Generate())
		write(t, path, must(next.ExportSecretJWK()))
		touch(t, path, long)
		if err := os.Rename(path, "key"); err != nil || !signsAs(file, next) {
			t.Errorf("written to %s, the new key does not sign: %v", path, err)
		}
	}
}

func TestFollowOutlastsACopyButNotADamagedFile(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "key", privateForms["JWK"])
	file, key := must(keys.Follow("key")), must(keys.Load("key"))

	write(t, "key", nil)
	touch(t, "key", time.Now().Add(time.Second)) // leaves a busy machine more of the grace
	if !signsAs(file, key) {
		t.Error("a copy under way lost a signature")
	}
	if _, err := keys.Follow("key"); !errors.Is(err, keys.ErrInvalid) {
		t.Errorf("following an empty file: %v", err)
	}
	touch(t, "key", time.Now().Add(-time.Minute))
	if _, err := file.Current(); !errors.Is(err, keys.ErrInvalid) || file.Public() != nil {
		t.Errorf("a file that stays empty: %v", err)
	}
	os.Remove("key")
	if _, err := file.Current(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a file that is gone: %v", err)
	}
	if write(t, "key", privateForms["OpenSSH"]); !signsAs(file, key) {
		t.Error("the mended file does not sign")
	}
}
