package keys

import (
	"crypto"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/labelseal/labelseal/internal/textfile"
)

// rewriteGrace is how long a copy over a key file may take.
const rewriteGrace = 2 * time.Second

// A File is a [crypto.Signer] that follows a key file: replace the file, and
// the next signature is by the new key. It is safe for concurrent use.
//
// The key can change between Public and Sign. This module's signers allow for
// that; other code should call [File.Current] once and use what it returns.
type File struct {
	path string
	// once is set for a pipe, which cannot be read again.
	once bool
	last atomic.Pointer[loaded]
}

type loaded struct {
	key    *PrivateKey
	digest [sha256.Size]byte
}

// Follow reads a private key from a file, as [Load] does, and keeps following it.
func Follow(path string) (*File, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, once: !info.Mode().IsRegular()}
	if _, err := f.Current(); err != nil {
		return nil, err
	}
	return f, nil
}

// Current returns the key that the file holds now. A file that is gone or
// holds no key is an error, except in the two seconds after it was written to:
// a copy may be under way, so the previous key still serves.
func (f *File) Current() (*PrivateKey, error) {
	if f == nil {
		return nil, errNoKey
	}
	last := f.last.Load()
	if last != nil && f.once {
		return last.key, nil
	}
	// Contents are compared, since two keys can share a size, an inode and a time.
	data, err := textfile.Read(f.path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(data)
	if last != nil && last.digest == digest {
		return last.key, nil
	}
	key, err := Parse(data)
	switch {
	case err == nil:
		f.last.Store(&loaded{key: key, digest: digest})
		return key, nil
	case last != nil && f.justWritten():
		return last.key, nil
	}
	return nil, fmt.Errorf("%s: %w", f.path, err)
}

func (f *File) justWritten() bool {
	info, err := os.Stat(f.path)
	return err == nil && time.Since(info.ModTime()).Abs() < rewriteGrace
}

// Public returns the current public key, or nil if the file holds none.
func (f *File) Public() crypto.PublicKey {
	key, err := f.Current()
	if err != nil {
		return nil
	}
	return key.Public()
}

// Sign signs message with the current key.
func (f *File) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	key, err := f.Current()
	if err != nil {
		return nil, err
	}
	return key.Sign(random, message, opts)
}
