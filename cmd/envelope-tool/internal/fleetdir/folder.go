// Package fleetdir keeps a fleet in a folder, for the "trust" and "keys" commands.
package fleetdir

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/internal/lockfile"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

// errDiverged reports a folder whose trust.json is properly signed, yet is not
// a file that the folder made.
var errDiverged = errors.New("the published trust file was not signed from this folder")

// A Folder is the path of a fleet on disk:
//
//	trust.json              the file to publish
//	pin                     what verifiers are given
//	private/signed.json     the last file signed here, on which each change builds
//	private/publisher*.jwk  publisher keys
//	private/publisher*.txt  the names of publisher keys that lie elsewhere
//	private/root.jwk        the root key, unless it is offline
//
// Changes are locked against other processes, and each takes effect in one
// step, when signed.json is replaced.
type Folder string

// TrustFile returns the path of the file to publish.
func (d Folder) TrustFile() string { return filepath.Join(string(d), "trust.json") }

// PinFile returns the path of the file that holds the pin.
func (d Folder) PinFile() string { return filepath.Join(string(d), "pin") }

// RootKeyFile returns the path of the root key that [Folder.Init] makes when
// it is given none.
func (d Folder) RootKeyFile() string { return d.private("root.jwk") }

func (d Folder) private(name string) string { return filepath.Join(string(d), "private", name) }

func (d Folder) signedFile() string { return d.private("signed.json") }

// Init makes a new fleet in the folder, and never replaces one. With no root
// keys it makes one and keeps it there. A threshold of zero means all.
// It makes the publisher's key too, unless publisherSpec names one.
func (d Folder) Init(ctx context.Context, offlineRootKeys []keys.PublicKey, threshold int, publisherSpec string) (
	_ *trust.Bundle, err error,
) {
	var publisher heldKey
	if publisherSpec != "" {
		publisher, err = d.outsidePublisher(publisherSpec)
	} else {
		publisher, err = loadOrGenerate(d.private("publisher.jwk"))
	}
	if err != nil {
		return nil, err
	}
	made := []heldKey{publisher}
	setup := operator.Setup{OfflineRootKeys: offlineRootKeys, Threshold: threshold, Publisher: publisher.signer}
	if len(offlineRootKeys) == 0 {
		root, err := loadOrGenerate(d.RootKeyFile())
		if err != nil {
			return nil, err
		}
		made, setup.RootSigners = append(made, root), []crypto.Signer{root.signer}
	}
	fleet, err := operator.New(setup)
	if err != nil {
		return nil, err
	}
	private := d.private("")
	err = errors.Join(os.MkdirAll(string(d), 0o755), os.MkdirAll(private, 0o700), os.Chmod(private, 0o700))
	if err != nil {
		return nil, err
	}
	if err := lockfile.With(ctx, d.private("lock"), func() error { return d.create(fleet, made) }); err != nil {
		return nil, err
	}
	return fleet.Bundle(), nil
}

func (d Folder) create(fleet *operator.Fleet, secrets []heldKey) error {
	for _, path := range []string{d.TrustFile(), d.PinFile(), d.signedFile()} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w; a new fleet needs a folder of its own", path, fs.ErrExist)
		}
	}
	for _, key := range secrets {
		if err := key.keep(); err != nil {
			return err
		}
	}
	return d.write(fleet)
}

// Read returns the fleet as it stands. Changes to it stay in memory, which
// makes it a dry run.
func (d Folder) Read() (*operator.Fleet, error) {
	file, err := textfile.Read(d.signedFile(), trustdoc.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.notAFleet(err)
	} else if err != nil {
		return nil, err
	}
	fleet, err := d.resume(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.signedFile(), err)
	}
	return fleet, nil
}

func (d Folder) notAFleet(cause error) error {
	if _, err := os.Stat(d.TrustFile()); err == nil {
		return fmt.Errorf("%w; if it is lost, check that %s is your own and copy it there", cause, d.TrustFile())
	}
	return fmt.Errorf("%s holds no fleet; trust init makes one: %w", d, cause)
}

// resume takes the pin from the file itself, which is safe because only the operator can write there.
func (d Folder) resume(file []byte) (*operator.Fleet, error) {
	document, err := trustdoc.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", trust.ErrInvalid, err)
	}
	first, _ := document.Roots[0].Unverified() // Parse reports what does not decode
	bundle, err := trust.Parse(file, sha256.Sum256(first))
	if err != nil {
		return nil, err
	}
	return operator.Resume(file, bundle.Pin(), d.PublisherFor(bundle.Root()))
}

// Update locks the folder, lets change work on its fleet, and saves the result
// unless change fails. It returns the bundle that is now to be published.
func (d Folder) Update(ctx context.Context, change func(*operator.Fleet) error) (*trust.Bundle, error) {
	if _, err := os.Stat(d.signedFile()); errors.Is(err, fs.ErrNotExist) {
		return nil, d.notAFleet(err)
	}
	var bundle *trust.Bundle
	err := lockfile.With(ctx, d.private("lock"), func() error {
		fleet, err := d.Read()
		if err != nil {
			return err
		}
		fileBefore, before := fleet.File(), fleet.Bundle()
		if err := change(fleet); err != nil {
			return err
		}
		if err := d.checkPublished(fileBefore, before, fleet.Bundle()); err != nil {
			return err
		}
		bundle = fleet.Bundle()
		return d.write(fleet)
	})
	if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; a job can renew from a read-only folder with trust renew --out", err)
	}
	if err != nil {
		return nil, err
	}
	return bundle, nil
}

// checkPublished refuses to save next if verifiers that have seen trust.json
// would refuse it, or if it would silently undo what that file says.
func (d Folder) checkPublished(ourFile []byte, ours, next *trust.Bundle) error {
	file, _ := textfile.Read(d.TrustFile(), trustdoc.MaxBytes)
	if bytes.Equal(file, ourFile) {
		return nil
	}
	// A file that no verifier accepts is nil here, and is simply replaced.
	published, _ := trust.Parse(file, next.Pin())
	// Only a root that disowns the publishers may set aside what they signed.
	stays := func(key keys.PublicKey) bool { return slices.Contains(next.Root().Publishers, key) }
	if !slices.ContainsFunc(ours.Root().Publishers, stays) {
		ours = next
	}
	if ours.Follows(published) == nil {
		return nil
	}
	return fmt.Errorf("%w: %s\nif it is your own and the folder is from a backup, copy it to %s\n"+
		"if not, the publisher key is stolen: see trust root propose --new-publisher",
		errDiverged, d.TrustFile(), d.signedFile())
}

func (d Folder) write(fleet *operator.Fleet) error {
	if err := replaceFile(d.signedFile(), fleet.File(), 0o600); err != nil {
		return err
	}
	err := errors.Join(
		replaceFile(d.PinFile(), []byte(fleet.Pin().String()+"\n"), 0o644),
		replaceFile(d.TrustFile(), fleet.File(), 0o644),
	)
	if err != nil {
		return fmt.Errorf("the change is signed, but not ready to publish; mend this and run trust renew: %w", err)
	}
	return nil
}

// replaceFile adds the path, which the library's errors leave out. It writes through a link.
func replaceFile(path string, data []byte, mode os.FileMode) error {
	target, _ := filepath.EvalSymlinks(path) // empty if there is no file yet
	if err := atomicwriter.WriteFile(cmp.Or(target, path), data, mode); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
