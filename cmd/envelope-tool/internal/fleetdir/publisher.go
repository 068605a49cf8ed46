package fleetdir

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/remote"
	"github.com/labelseal/labelseal/keys/trust"
)

const maxSpecBytes = 4096

// A heldKey is a key, and what the folder keeps of it.
type heldKey struct {
	signer crypto.Signer
	public keys.PublicKey
	// file is the key itself or, for one that lies elsewhere, its spec.
	path string
	file []byte
}

func (p heldKey) keep() error { return replaceFile(p.path, append(p.file, '\n'), 0o600) }

func ownKey(path string, key *keys.PrivateKey) (heldKey, error) {
	secret, err := key.ExportSecretJWK()
	return heldKey{signer: key, public: key.PublicKey(), path: path, file: secret}, err
}

func (d Folder) outsidePublisher(spec string) (p heldKey, err error) {
	if p.signer, err = keyspec.Signer(spec); err != nil {
		return p, err
	}
	if p.public, err = keys.NewPublicKey(p.signer.Public()); err != nil {
		return p, err
	}
	// A root must not name a publisher that turns out to be unable to sign.
	if _, err = p.signer.Sign(nil, []byte("labelseal: a test of this key"), crypto.Hash(0)); err != nil {
		return p, err
	}
	spec, err = keyspec.Lasting(spec, p.signer)
	p.path, p.file = d.specFile(p.public), []byte(spec)
	return p, err
}

// specFile says where a publisher's key lies, if that is not in the folder.
func (d Folder) specFile(public keys.PublicKey) string {
	id := public.ID()
	return d.private(fmt.Sprintf("publisher-%x.txt", id[:8]))
}

// PublisherFor returns a key that the folder holds or names, and that may publish under root.
func (d Folder) PublisherFor(root trust.Root) crypto.Signer {
	entries, err := os.ReadDir(d.private(""))
	problems := []error{fmt.Errorf("%s holds no publisher key of root %d; see trust root propose --new-publisher",
		d.private(""), root.Version), err}
	for _, public := range root.Publishers {
		spec, err := textfile.Read(d.specFile(public), maxSpecBytes)
		if err == nil {
			spec, err = textfile.Decode(spec)
		}
		if err == nil {
			return namedKey{spec: strings.TrimSpace(string(spec)), public: public}
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "publisher") || filepath.Ext(entry.Name()) != ".jwk" {
			continue
		}
		key, err := keys.Load(d.private(entry.Name()))
		if err == nil && slices.Contains(root.Publishers, key.PublicKey()) {
			return key
		}
		problems = append(problems, err)
	}
	return missingKey{errors.Join(problems...)}
}

// A namedKey is opened only to sign, so that a folder can be read without its service.
type namedKey struct {
	spec   string
	public keys.PublicKey
}

func (n namedKey) Public() crypto.PublicKey { return n.public.Ed25519() }

func (n namedKey) Remote() bool { return remote.IsName(n.spec) }

func (n namedKey) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	signer, err := keyspec.Signer(n.spec)
	if err != nil {
		return nil, err
	}
	if public, err := keys.NewPublicKey(signer.Public()); err != nil || public != n.public {
		return nil, cmp.Or(err, fmt.Errorf("%s is now key %s, and the publisher is %s", n.spec, public, n.public))
	}
	return signer.Sign(random, message, opts)
}

// missingKey puts off an error until a signature is needed, so that a folder
// which has lost its publisher key can still be listed, and given a new one.
type missingKey struct{ why error }

func (m missingKey) Current() (*keys.PrivateKey, error) { return nil, m.why }

func (missingKey) Public() crypto.PublicKey { return nil }

func (m missingKey) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) { return nil, m.why }
