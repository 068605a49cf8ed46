package main

import (
	"crypto"
	"os"
	"strings"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/sshagent"
)

// signerUsage is the help for a --key flag that goes to loadSigner.
const signerUsage = "the private key's `FILE`, or ssh-agent:PUBLIC-KEY-FILE"

// loadSigner opens a key file, which is read again when it is replaced, or the
// key that the user's ssh-agent holds.
func loadSigner(spec string) (crypto.Signer, error) {
	path, inAgent := strings.CutPrefix(spec, "ssh-agent:")
	if !inAgent {
		return keys.Follow(spec)
	}
	public, err := keys.LoadPublic(path)
	if err != nil {
		return nil, err
	}
	return sshagent.New(os.Getenv("SSH_AUTH_SOCK"), public)
}
