package keys

import (
	"errors"
	"os"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// Save writes the key to path as a JWK that only its owner can read, and the
// public half beside it: web.jwk gives web.pub.jwk. It never overwrites. If
// either file exists, the error is [os.ErrExist] and nothing is left behind.
func (k *PrivateKey) Save(path string) (publicPath string, err error) {
	secret, err := k.ExportSecretJWK()
	if err != nil {
		return "", err
	}
	public, err := jose.JSONWebKey{Key: k.Public(), KeyID: k.public.String()}.MarshalJSON()
	if err != nil {
		return "", err
	}
	if err := create(path, secret, 0o600); err != nil {
		return "", err
	}
	publicPath = strings.TrimSuffix(path, ".jwk") + ".pub.jwk"
	if err := create(publicPath, public, 0o644); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return publicPath, nil
}

func create(path string, line []byte, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
