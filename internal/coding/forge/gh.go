package forge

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
)

const (
	maxOutput = 64 << 20
	// maxTime leaves room to watch a CI run.
	maxTime = 15 * time.Minute
)

// A GH is the user's own gh.
type GH struct {
	Program string
	// Environment may hold the login.
	Environment []string `json:"-"`
}

// gh gets only these variables. The first kind names files or folders.
const (
	pathVariables = `HOME PATH GH_CONFIG_DIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR SSL_CERT_FILE SSL_CERT_DIR`
	textVariables = `GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GH_HOST DBUS_SESSION_BUS_ADDRESS
		HTTPS_PROXY https_proxy NO_PROXY no_proxy`
)

func configFolder(getenv func(string) string) string {
	base := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(getenv("HOME"), ".config"))
	return cmp.Or(getenv("GH_CONFIG_DIR"), filepath.Join(base, "gh"))
}

// Hosts lists those that gh has a login for, among some other words.
func Hosts(getenv func(string) string) []string {
	text, _ := os.ReadFile(filepath.Join(configFolder(getenv), "hosts.yml")) // gh cannot read it either
	hosts := []string{strings.ToLower(getenv("GH_HOST"))}
	for line := range strings.Lines(strings.ToLower(string(text))) {
		name, _, _ := strings.Cut(line, ":")
		hosts = append(hosts, name)
	}
	return hosts
}

// Find returns gh, with no program or setting in a place that commands can write.
func Find(getenv func(string) string, writable func(path string) bool) (gh GH, err error) {
	unsafe := func(path string) bool { return !filepath.IsAbs(path) || writable(path) }
	for _, name := range []string{"config.yml", "hosts.yml"} {
		if path := filepath.Join(configFolder(getenv), name); unsafe(path) {
			return gh, fmt.Errorf("commands can write gh's settings, in %s", path)
		}
	}
	for _, name := range strings.Fields(textVariables) {
		if value := getenv(name); value != "" {
			gh.Environment = append(gh.Environment, name+"="+value)
		}
	}
	for _, name := range strings.Fields(pathVariables) {
		paths := slices.DeleteFunc(filepath.SplitList(getenv(name)), unsafe)
		if len(paths) != 0 {
			gh.Environment = append(gh.Environment, name+"="+strings.Join(paths, ":"))
		}
		for _, folder := range paths {
			if program := filepath.Join(folder, "gh"); name == "PATH" && gh.Program == "" && !unsafe(program) {
				gh.Program, _ = exec.LookPath(program) // "" if it is not there
			}
		}
	}
	if gh.Program == "" {
		return gh, errors.New("gh is not on the PATH, outside the workspace")
	}
	return gh, nil
}

// Run runs translated arguments far from the workspace, with a cache that it makes in folder and then deletes.
func (gh GH) Run(ctx context.Context, arguments []string, read Repository, folder string) (Answer, error) {
	cache, err := os.MkdirTemp(folder, "cache")
	if err != nil {
		return Answer{}, err
	}
	defer os.RemoveAll(cache)
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, fmt.Errorf("it took more than %v", maxTime))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := bounded{stop: stop}, bounded{stop: stop}
	cmd := exec.CommandContext(ctx, gh.Program, arguments...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", &stdout, &stderr, time.Second
	cmd.Env = append(slices.Clone(gh.Environment), "GH_REPO="+read.String(), "TMPDIR="+cache, "XDG_CACHE_HOME="+cache,
		"XDG_STATE_HOME="+cache, "GH_PAGER=", "GH_PROMPT_DISABLED=1", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false")
	err = cmd.Run()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.Exited() {
		err = nil
	}
	answer := Answer{Stdout: stdout.text.Bytes(), Stderr: stderr.text.Bytes(), Status: cmd.ProcessState.ExitCode()}
	return answer, cmp.Or(context.Cause(ctx), err)
}

type bounded struct {
	text bytes.Buffer
	stop context.CancelCauseFunc
}

func (b *bounded) Write(more []byte) (int, error) {
	if b.text.Len()+len(more) > maxOutput {
		b.stop(fmt.Errorf("it wrote more than %d MiB", maxOutput>>20))
		return len(more), nil
	}
	return b.text.Write(more)
}
