package remote_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/internal/testvault"
	"github.com/labelseal/labelseal/keys/remote"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t *testing.T, name string) *remote.Signer {
	t.Helper()
	signer, err := remote.Open(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestVault(t *testing.T) {
	vault := testvault.Start(t)
	vault.Use()
	vault.Run("write", "transit/keys/web", "type=ed25519")
	vault.Run("write", "-f", "transit/keys/aes")
	first := open(t, "vault:transit/web")

	vault.Run("write", "-f", "transit/keys/web/rotate")
	if _, err := first.SignContext(t.Context(), []byte("message")); err != nil {
		t.Error("after a rotation in Vault:", err)
	}
	if open(t, "vault:transit/web").PublicKey() == first.PublicKey() ||
		open(t, first.String()).PublicKey() != first.PublicKey() {
		t.Errorf("%s does not name its own version", first)
	}
	for name, want := range map[string]string{
		"vault:transit/aes": "type=ed25519", "vault:transit/none": "404", "vault:transit/web@3": "no version 3",
		"vault:web": "MOUNT/NAME", "vault:transit/../sys/web": "MOUNT/NAME",
	} {
		_, err := remote.Open(t.Context(), name)
		wantError(t, err, want)
	}

	// The manual's policy is enough, and a token's file is followed.
	dir := t.TempDir()
	vault.Run("policy", "write", "web", write(t, filepath.Join(dir, "web.hcl"), `
		path "transit/keys/web" { capabilities = ["read"] }
		path "transit/sign/web" { capabilities = ["update"] }`))
	t.Setenv("VAULT_TOKEN", "")
	t.Setenv("VAULT_TOKEN_FILE", write(t, filepath.Join(dir, "token"), "hvs.expired-secret"))
	_, err := first.SignContext(t.Context(), []byte("message"))
	if wantError(t, err, "permission denied"); strings.Contains(err.Error(), "expired-secret") {
		t.Error("the token was printed")
	}
	write(t, filepath.Join(dir, "token"), "\ufeff"+vault.Run("token", "create", "-policy=web", "-field=token")+"\r\n")
	if _, err := open(t, "vault:transit/web").SignContext(t.Context(), []byte("message")); err != nil {
		t.Error(err)
	}

	t.Setenv("VAULT_CACERT", "")
	_, err = remote.Open(t.Context(), "vault:transit/web")
	wantError(t, err, "certificate")
}

func TestVaultsAnswersAreChecked(t *testing.T) {
	public := base64.StdEncoding.EncodeToString(testfleet.Key(t).PublicKey().Ed25519())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data": {"type": "ed25519", "latest_version": 1, "keys": {"1": {"public_key": %q}},
			"signature": "vault:v1:%s=="}}`, public, strings.Repeat("A", 86))
	}))
	defer server.Close()
	t.Setenv("BAO_TOKEN", "token")
	t.Setenv("BAO_ADDR", server.URL)
	_, err := open(t, "vault:transit/web").SignContext(t.Context(), []byte("message"))
	if !errors.Is(err, remote.ErrWrongSignature) {
		t.Error(err)
	}
	t.Setenv("BAO_ADDR", strings.TrimPrefix(server.URL, "http://"))
	_, err = remote.Open(t.Context(), "vault:transit/web")
	wantError(t, err, "HTTPS")
}

func TestAProgramsAnswersAreChecked(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the program is a shell script")
	}
	dir := t.TempDir()
	public, err := testfleet.Key(t).Save(filepath.Join(dir, "key.jwk"))
	if err != nil {
		t.Fatal(err)
	}
	for sign, want := range map[string]string{
		"head -c 64 /dev/zero":                "not this key's",
		"head -c 64 /dev/zero; echo":          "65 bytes",
		`printf 'no\n\033[2J' >&2; exit 3`:    `exit status 3, saying "no \x1b[2J"`,
		"exec head -c 2000000 /dev/zero 2>&-": "failed",
		"exec sleep 60":                       "deadline",
	} {
		program := write(t, filepath.Join(dir, "a kms"), "#!/bin/sh\n[ $1 = public ] && exec cat "+public+"\n"+sign)
		signer, patience := open(t, "exec:"+program), time.Minute
		if want == "deadline" {
			patience = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, err := signer.SignContext(ctx, []byte("message"))
		cancel()
		wantError(t, err, want)
	}
	leaky := write(t, filepath.Join(dir, "leaky"), "#!/bin/sh\ncat "+filepath.Join(dir, "key.jwk"))
	_, err = remote.Open(t.Context(), "exec:"+leaky)
	wantError(t, err, "this is a private key")
	_, err = remote.Open(t.Context(), "exec:"+leaky+" --flag")
	wantError(t, err, "no arguments")
}
