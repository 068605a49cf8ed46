package sshagent_test

import (
	"crypto"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/sshagent"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A realAgent is OpenSSH's, started for one test. The user's own is never used.
type realAgent struct {
	t           *testing.T
	dir, socket string
	stop        func()
}

func startAgent(t *testing.T) *realAgent {
	for _, program := range []string{"ssh-agent", "ssh-add", "ssh-keygen"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program, "is not installed")
		}
	}
	dir := must(os.MkdirTemp("", "agent")) //nolint:usetesting // its path can be too long for a socket
	t.Cleanup(func() { os.RemoveAll(dir) })
	a := &realAgent{t: t, dir: dir, socket: filepath.Join(dir, "socket")}
	a.start()
	return a
}

func (a *realAgent) start() {
	process := exec.Command("ssh-agent", "-D", "-a", a.socket)
	if err := process.Start(); err != nil {
		a.t.Fatal(err)
	}
	a.stop = sync.OnceFunc(func() { _, _, _ = process.Process.Kill(), process.Wait(), os.Remove(a.socket) })
	a.t.Cleanup(a.stop)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("unix", a.socket); err == nil {
			conn.Close()
			return
		}
	}
	a.t.Fatal("the agent did not start")
}

func (a *realAgent) run(program string, args ...string) {
	command := exec.CommandContext(a.t.Context(), program, args...)
	command.Dir, command.Env = a.dir, []string{"SSH_AUTH_SOCK=" + a.socket}
	if output, err := command.CombinedOutput(); err != nil {
		a.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (a *realAgent) add(name string) keys.PublicKey {
	a.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", name)
	a.run("ssh-add", name)
	return must(keys.LoadPublic(filepath.Join(a.dir, name+".pub")))
}

func TestSealsWithAKeyThatIsNotOnDisk(t *testing.T) {
	agent, fleet := startAgent(t), testfleet.New(t)
	agent.add("other")
	public := agent.add("web")
	fleet.Must(os.Remove(filepath.Join(agent.dir, "web")))
	fleet.Must(fleet.Enroll(trust.Key{
		Name: "web", Role: trust.Adapter, Public: public, Tools: []string{"web/*"}, Floor: lattice.Bottom(),
	}))
	sealer, verifier := fleet.Sealer(must(sshagent.New(agent.socket, public))), must(verify.New(fleet))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			call := verify.Call{Tool: "web/fetch", Nonce: make([]byte, 16)}
			sealed := must(sealer.Seal(envelope.Header{Tool: call.Tool, Nonce: call.Nonce}, envelope.Part{
				Label: lattice.Bottom(), ContentType: "text/plain",
			}))
			if _, err := verifier.Verify(t.Context(), sealed, call); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestOutlivesARestartOfTheAgent(t *testing.T) {
	agent := startAgent(t)
	signer := must(sshagent.New(agent.socket, agent.add("web")))
	sign := func() error {
		_, err := signer.Sign(nil, []byte("hello"), crypto.Hash(0))
		return err
	}
	if agent.stop(); sign() == nil {
		t.Error("it signed with no agent")
	}
	agent.start()
	agent.add("other")
	if err := sign(); !errors.Is(err, sshagent.ErrNotHeld) {
		t.Errorf("with only another key: %v", err)
	}
	if agent.run("ssh-add", "web"); sign() != nil {
		t.Error(sign())
	}
}

func TestRefusals(t *testing.T) {
	agent := startAgent(t)
	public := agent.add("web")
	for _, absent := range []keys.PublicKey{{}, testfleet.Key(t).PublicKey()} {
		if _, err := sshagent.New(agent.socket, absent); !errors.Is(err, sshagent.ErrNotHeld) {
			t.Errorf("a key that is not held: %v", err)
		}
	}
	if _, err := sshagent.New("", public); err == nil || !strings.Contains(err.Error(), "SSH_AUTH_SOCK") {
		t.Errorf("no socket: %v", err)
	}
	signer := must(sshagent.New(agent.socket, public))
	if _, err := signer.Sign(nil, make([]byte, 64), crypto.SHA512); err == nil {
		t.Error("it signed a digest as a message")
	}
	largest := make([]byte, 256<<10-64)
	if signature, err := signer.Sign(nil, largest, crypto.Hash(0)); !public.Verify(largest, signature) {
		t.Errorf("the largest message: %v", err)
	}
	if _, err := signer.Sign(nil, append(largest, 0), crypto.Hash(0)); err == nil ||
		!strings.Contains(err.Error(), "at most") {
		t.Errorf("one byte more: %v", err)
	}
}
