package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/lazy"
)

// TrialConversation is the id under which [Host.Try] makes its call. The hook must deny that call with
// TrialReason, and record nothing.
const (
	TrialConversation = "labelseal-doctor"
	TrialReason       = "labelseal: this call was only a trial"
)

// Try runs each command that the settings give for our hook before a tool, as the host would. It returns an error
// unless the host would get a denial that it can read.
func (h *Host) Try(ctx context.Context, site Site, workspace string) error {
	event := h.events[slices.IndexFunc(h.events, func(e hookEvent) bool { return e.kind == BeforeTool })].name
	call := payload{Event: event, Session: TrialConversation, Cwd: workspace, Tool: "trial", Input: []byte("{}")}
	input, err := json.Marshal(call, lenient)
	if err != nil {
		return err
	}
	want, err := h.Deny(&Event{payload: call}, TrialReason)
	if err != nil {
		return err
	}
	installed, _ := h.installed(site) // Obstacles reports a fault
	shell := h.shell(site)
	for _, hook := range append(installed, h.managedHooks(site)...) {
		if hook.event != event {
			continue
		}
		cmd, stop := site.command(ctx, workspace, shell, "-c", hook.Command)
		var output, complaint bytes.Buffer
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, &complaint
		err := cmd.Run()
		stop()
		switch noise, answered := bytes.CutSuffix(bytes.TrimSpace(output.Bytes()), want); {
		case err != nil:
			cause, _, _ := strings.Cut(strings.TrimSpace(complaint.String()), "\n")
			return fmt.Errorf(`every call is stopped, since the hook fails: %s; mend that, or run "%s" again`,
				cmp.Or(cause, err.Error()), h.InstallCommand(site))
		case !answered:
			return fmt.Errorf(`the hook runs another program, which did not answer a trial call; run "%s" again`,
				h.InstallCommand(site))
		case len(noise) != 0:
			return fmt.Errorf("nothing is protected: %s prints %.60q as it starts, and %s then ignores our answer; "+
				"make its start-up files print only in an interactive shell", shell, noise, h.Title)
		}
	}
	return nil
}

// command prepares a program that runs for the site's user, and no longer than a host would wait.
func (s Site) command(ctx context.Context, folder, program string, arguments ...string) (*exec.Cmd, func()) {
	ctx, stop := context.WithTimeout(ctx, timeoutSeconds*time.Second)
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = folder, append(os.Environ(), "HOME="+s.Home), time.Second
	return cmd, stop
}

// Verdict asks the host itself, if it is on the PATH, whether it loads the file that holds our hooks.
func (h *Host) Verdict(ctx context.Context, site Site) error {
	if h.verdict == nil {
		return nil
	}
	return h.verdict(ctx, h, site)
}

// ErrNoVerdict reports a host that could not be asked.
var ErrNoVerdict = errors.New("we could not ask it whether it accepts each of your settings")

var (
	// claudeComplaint matches a line of "claude doctor" about a setting.
	claudeComplaint = lazy.Regexp(`(?m)^- \S.*settings\.json › (.+)$`)
	// claudeTolerates matches one after which it still loads the rest of the file.
	claudeTolerates = lazy.Regexp(`\b(ignored|skipped|was removed)\b`)
)

// claudeVerdict shows Claude Code a copy of the file in an empty folder, so that it changes and starts nothing of
// the user's. It drops a whole file for one value that its schema refuses, and that schema changes with each release.
func claudeVerdict(ctx context.Context, h *Host, site Site) error {
	noVerdict := func(cause any) error {
		return fmt.Errorf(`%s drops its settings, and our hooks, for one bad value, and %w (%v); `+
			`"claude doctor" lists such values`, h.Title, ErrNoVerdict, cause)
	}
	var program string
	for _, folder := range filepath.SplitList(site.Getenv("PATH")) {
		if filepath.IsAbs(folder) && program == "" {
			program, _ = exec.LookPath(filepath.Join(folder, h.Name))
		}
	}
	if program == "" {
		return noVerdict("claude is not on the PATH")
	}
	folder, err := os.MkdirTemp(site.State, "trial") // the file may hold secrets
	if err != nil {
		return noVerdict(err)
	}
	defer os.RemoveAll(folder)
	text, err := readSettings(h.HooksFile(site))
	if err = cmp.Or(err, os.WriteFile(filepath.Join(folder, h.HooksName), text, 0o600)); err != nil {
		return noVerdict(err)
	}
	cmd, stop := site.command(ctx, folder, program, "doctor")
	defer stop()
	cmd.Env = append(cmd.Env, h.FolderVariable+"="+folder, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	output, err := cmd.Output()
	for _, complaint := range claudeComplaint().FindAllStringSubmatch(string(output), -1) {
		if strings.Contains(complaint[0], filepath.Base(folder)) && !claudeTolerates().MatchString(complaint[1]) {
			return h.rejects(h.HooksFile(site), errors.New(complaint[1]))
		}
	}
	if err != nil {
		return noVerdict(err)
	}
	return nil
}
