package host

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/lazy"
)

// Scratch is the folder, at the top of a workspace, for its commands' caches and temporary files. It lies there
// because a sandbox's settings can name no other place that only one workspace's commands write.
const Scratch = ".labelseal-scratch"

//go:embed sandbox.sh
var shellSetup string

// setupScript defines the shell function labelseal_setup.
func setupScript() string {
	return strings.NewReplacer("@SCRATCH@", Scratch, "@DOWNLOADS@", strings.Join(downloads, " ")).
		Replace(withStandIn(shellSetup))
}

// Prepare readies the shell of a conversation's commands, in a host that lets a hook do so at the start.
func (h *Host) Prepare(site Site, workspace string, rules Rules) error {
	if h.prepare == nil {
		return nil
	}
	return h.prepare(h, site, workspace, rules)
}

// ShownVariables names the variables that look like secrets, and that a confined command sees all the same.
func (h *Host) ShownVariables(site Site, workspace string, rules Rules) []string {
	return slices.DeleteFunc(rules.SecretVariables(site), h.hidesVariable(h, site, workspace))
}

// HidesVariablesAtStart reports whether commands see each variable that [Host.Prepare] did not find.
func (h *Host) HidesVariablesAtStart() bool { return h.Host == hostfacts.Claude }

var shellName = lazy.Regexp(`^[A-Za-z_]\w*$`)

// TrySandbox starts a process in the way that the host's sandbox does, and says why that failed.
func (h *Host) TrySandbox(ctx context.Context) error {
	trial := strings.Fields("bwrap --new-session --die-with-parent --unshare-user --unshare-pid --unshare-net " +
		"--ro-bind / / --dev /dev --proc /proc /bin/sh -c :")
	if runtime.GOOS == "darwin" {
		trial = []string{"sandbox-exec", "-p", "(version 1)(allow default)", "/bin/sh", "-c", ":"}
	} else {
		for _, program := range h.LinuxSandboxNeeds {
			if _, err := exec.LookPath(program); err != nil {
				return fmt.Errorf("it needs the program %s; install that", program)
			}
		}
		if _, err := exec.LookPath("bwrap"); err != nil { // the host brings its own, which needs these namespaces
			trial = strings.Fields("unshare --map-root-user --mount --pid --net --fork /bin/sh -c :")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, trial[0], trial[1:]...).CombinedOutput()
	if err == nil || errors.Is(err, exec.ErrNotFound) {
		return nil
	}
	return fmt.Errorf("%s fails (%w: %s); allow unprivileged user namespaces, "+
		"which containers and AppArmor often forbid", trial[0], err, bytes.TrimSpace(output))
}

// appendOnce adds text to a file that lacks it.
func appendOnce(path, text string) error {
	old, err := readSettings(path)
	if err != nil || bytes.Contains(old, []byte(text)) {
		return err
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
