// Package keyspec opens what a --key flag names: a file, or a key that something else holds.
package keyspec

import (
	"context"
	"crypto"
	"os"
	"path/filepath"
	"strings"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/remote"
	"github.com/labelseal/labelseal/keys/sshagent"
)

const agentPrefix = "ssh-agent:"

// Signer opens a private key. A file is read again when it is replaced.
func Signer(spec string) (crypto.Signer, error) {
	path, inAgent := strings.CutPrefix(spec, agentPrefix)
	switch {
	case remote.IsName(spec):
		return remote.Open(context.Background(), spec) // it has a time limit of its own
	case !inAgent:
		return keys.Follow(spec)
	}
	public, err := keys.LoadPublic(path)
	if err != nil {
		return nil, err
	}
	return sshagent.New(os.Getenv("SSH_AUTH_SOCK"), public)
}

// Public reads a public key from a file, or asks the service that holds it.
func Public(spec string) (keys.PublicKey, error) {
	if !remote.IsName(spec) {
		return keys.LoadPublic(spec)
	}
	signer, err := remote.Open(context.Background(), spec)
	if err != nil {
		return keys.PublicKey{}, err
	}
	return signer.PublicKey(), nil
}

// Lasting returns a spec that opens the same signer later, and from any folder.
func Lasting(spec string, signer crypto.Signer) (string, error) {
	if held, ok := signer.(*remote.Signer); ok {
		return held.String(), nil
	}
	path := strings.TrimPrefix(spec, agentPrefix)
	absolute, err := filepath.Abs(path)
	return strings.TrimSuffix(spec, path) + absolute, err
}

// Unlocks reports whether a variable, as NAME=VALUE, would let another program sign with the key.
func Unlocks(spec, variable string) bool {
	variable = strings.ToUpper(variable)
	if strings.HasPrefix(spec, "vault:") {
		return strings.HasPrefix(variable, "VAULT_") || strings.HasPrefix(variable, "BAO_")
	}
	return strings.HasPrefix(spec, agentPrefix) && strings.HasPrefix(variable, "SSH_AUTH_SOCK=")
}
