// Package testvault gives tests a real Vault, on loopback and in memory.
package testvault

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Vault has the Transit engine at transit/.
type Vault struct {
	// Env holds the variables by which a client finds it, with the root token.
	Env       []string
	t         *testing.T
	unsealKey string
}

// Start skips the test if Vault is not installed. The server ends with the test.
func Start(t *testing.T) *Vault {
	t.Helper()
	if _, err := exec.LookPath("vault"); err != nil {
		t.Skip("vault is not installed")
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	home, address := t.TempDir(), free.Addr().String()
	v := &Vault{t: t, Env: []string{
		"HOME=" + home, "VAULT_ADDR=https://" + address, "VAULT_TOKEN=root",
		"VAULT_CACERT=" + filepath.Join(home, "vault-ca.pem"),
	}}
	server := exec.CommandContext(t.Context(), "vault", "server", "-dev-tls", "-dev-tls-cert-dir="+home,
		"-dev-listen-address="+address, "-dev-root-token-id=root", "-dev-no-store-token")
	server.Env = v.Env[:1]
	output, _ := server.StdoutPipe() // it fails only if Stdout is set
	server.Stderr = server.Stdout
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	var said strings.Builder
	for lines := bufio.NewScanner(output); v.unsealKey == ""; {
		if !lines.Scan() {
			t.Fatalf("vault did not start:\n%s", &said)
		}
		fmt.Fprintln(&said, lines.Text())
		_, v.unsealKey, _ = strings.Cut(lines.Text(), "Unseal Key: ")
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	v.Run("secrets", "enable", "transit")
	return v
}

// Run runs the vault command as root, and returns what it printed.
func (v *Vault) Run(args ...string) string {
	v.t.Helper()
	cmd := exec.CommandContext(v.t.Context(), "vault", args...)
	cmd.Env = v.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		v.t.Fatalf("vault %s: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Use points this process at the server.
func (v *Vault) Use() {
	for _, variable := range append(v.Env, "BAO_ADDR=", "BAO_TOKEN=", "VAULT_NAMESPACE=", "VAULT_TOKEN_FILE=") {
		name, value, _ := strings.Cut(variable, "=")
		v.t.Setenv(name, value)
	}
}

// Stop seals the server, which then refuses every request until Resume.
func (v *Vault) Stop() { v.Run("operator", "seal") }

// Resume undoes Stop.
func (v *Vault) Resume() { v.Run("operator", "unseal", v.unsealKey) }
