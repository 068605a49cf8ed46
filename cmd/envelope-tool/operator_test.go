package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/fleetdir"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
)

// An operatorDesk runs the real command on one folder.
type operatorDesk struct {
	t      *testing.T
	folder fleetdir.Folder
}

func newOperatorDesk(t *testing.T) *operatorDesk {
	d := &operatorDesk{t: t, folder: fleetdir.Folder(t.TempDir())}
	_, err := d.folder.Init(t.Context(), nil, 0, "")
	d.check(err)
	return d
}

func (d *operatorDesk) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *operatorDesk) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(d.t.Context(), "envelope-tool", append(args, "--dir", string(d.folder))...)
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "TMPDIR="+d.t.TempDir())
	return command
}

func (d *operatorDesk) newKeyFile() string {
	path, err := testfleet.Key(d.t).Save(filepath.Join(d.t.TempDir(), "key.jwk"))
	d.check(err)
	return path
}

func (d *operatorDesk) add(name string) *exec.Cmd {
	return d.command("keys", "add", name, "--key", d.newKeyFile(), "--role", "adapter", "--tool", "*", "--clean")
}

func (d *operatorDesk) rotate() *exec.Cmd {
	return d.command("keys", "rotate", "web", "--key", d.newKeyFile())
}

func (d *operatorDesk) revoke(i int) *exec.Cmd {
	return d.command("revoke", "--claim", trust.ClaimID{byte(i), byte(i >> 8)}.String(), "--reason", "test")
}

// open returns the fleet as the operator sees it, and as a verifier would.
func (d *operatorDesk) open() (signed, published *trust.Bundle) {
	d.t.Helper()
	fleet, err := d.folder.Read()
	d.check(err)
	text, err := os.ReadFile(d.folder.PinFile())
	d.check(err)
	pin, err := trust.ParsePin(string(text))
	d.check(err)
	published, err = trust.Load(d.folder.TrustFile(), pin)
	d.check(err)
	return fleet.Bundle(), published
}

func TestTwelveOperatorCommandsAtOnceLoseNoChange(t *testing.T) {
	d := newOperatorDesk(t)
	d.check(d.add("web").Run())
	var commands []*exec.Cmd
	for i := range 3 {
		commands = append(commands, d.add(fmt.Sprint("adapter", i)), d.rotate(),
			d.revoke(i), d.command("trust", "renew"))
	}
	var group sync.WaitGroup
	for _, command := range commands {
		group.Go(func() {
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", command, err, output)
			}
		})
	}
	group.Wait()
	_, published := d.open()
	if c := published.Contents(); c.Version != 2+12 || len(c.Keys) != 1+6 || len(c.Revocations) != 3 {
		t.Errorf("bundle %d has %d keys and %d records", c.Version, len(c.Keys), len(c.Revocations))
	}
}

func TestTwoHundredKillsLeaveAFolderThatOpens(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not replace a file atomically")
	}
	d, random := newOperatorDesk(t), rand.New(rand.NewPCG(1, 2))
	began := time.Now()
	d.check(d.add("web").Run())
	// Most of a run is its start-up. The delay is steered to where the change
	// takes effect, so that kills fall among the writes however busy the machine.
	delay := float64(time.Since(began))
	kills, afterSigning := 0, 0
	for i := 0; kills < 200; i++ {
		before, publishedBefore := d.open()
		command := d.anyChange(i)
		d.check(command.Start())
		timer := time.AfterFunc(time.Duration(delay*(0.8+0.4*random.Float64())), func() { _ = command.Process.Kill() })
		err := command.Wait()
		timer.Stop()

		signed, published := d.open()
		d.check(cmp.Or(signed.Follows(before), signed.Follows(published), published.Follows(publishedBefore)))
		changed, ready := before.Follows(signed) != nil, published.Follows(signed) == nil
		switch {
		case !command.ProcessState.Exited():
			if kills++; changed {
				afterSigning++
			}
		case err != nil || !changed || !ready:
			t.Fatalf("%s ran to its end: %v, changed %t, ready to publish %t", command, err, changed, ready)
		}
		if changed {
			delay *= 0.93
		} else {
			delay *= 1.05
		}
	}
	t.Logf("%d of %d kills came after the change had taken effect", afterSigning, kills)
	d.check(d.command("trust", "renew").Run())
	signed, published := d.open()
	d.check(published.Follows(signed))
}

func (d *operatorDesk) anyChange(i int) *exec.Cmd {
	switch {
	case i%25 == 24:
		proposal, err := d.folder.ProposeRoot(operator.RootChange{}, fleetdir.NextPublisher{Make: true})
		d.check(err)
		data, err := proposal.Encode()
		path := filepath.Join(d.t.TempDir(), "root.json")
		d.check(cmp.Or(err, os.WriteFile(path, data, 0o600)))
		return d.command("trust", "root", "apply", path)
	case i%12 == 0:
		return d.add(fmt.Sprint("adapter", i))
	case i%12 == 6:
		return d.rotate()
	case i%3 == 1:
		return d.revoke(i)
	}
	return d.command("trust", "renew")
}
