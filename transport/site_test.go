package transport

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

// binDir is where the command is built, once.
var binDir string

func TestMain(m *testing.M) {
	if os.Getenv(proxyVariable) != "" {
		if err := runProxy(context.Background()); err != nil {
			log.Fatal(err)
		}
		return
	}
	mcptest.Main(m)
	os.RemoveAll(binDir)
}

var buildTool = sync.OnceValues(func() (path string, err error) {
	if binDir, err = os.MkdirTemp("", "labelseal"); err != nil {
		return "", err
	}
	path = filepath.Join(binDir, "envelope-tool.exe")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "../cmd/envelope-tool")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A site is one user's folder, with a fleet and a state of its own.
type site struct {
	t         testing.TB
	dir, tool string
	env       []string
}

type entry struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// token is that of every listener of a site.
const token = "made-up-for-the-tests"

func newSite(t testing.TB) *site {
	s := &site{t: t, dir: must(filepath.EvalSymlinks(t.TempDir())), tool: must(buildTool())}
	s.env = append(os.Environ(), "LABELSEAL_STATE="+s.path("state"), "LABELSEAL_STORE=", "LABELSEAL_TOKEN="+token)
	s.run("trust", "init", "--dir", "fleet")
	s.env = append(s.env, "LABELSEAL_TRUST="+s.path("fleet/trust.json"),
		"LABELSEAL_PIN="+strings.TrimSpace(string(must(os.ReadFile(s.path("fleet/pin"))))))
	s.write("files/note.txt", "héllo <b>\u2028\n")
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	err := cmp.Or(os.MkdirAll(filepath.Dir(s.path(name)), 0o700), os.WriteFile(s.path(name), []byte(text), 0o600))
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) command(e entry) *exec.Cmd {
	cmd := exec.Command(e.Command, e.Args...)
	cmd.Dir, cmd.Env = s.dir, slices.Clone(s.env)
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (s *site) run(args ...string) string {
	s.t.Helper()
	output, err := s.command(entry{Command: s.tool, Args: args}).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", args, err, output)
	}
	return string(output)
}

func (s *site) nodeScript(name string, args ...string) entry {
	_, noNode := exec.LookPath("node")
	if _, err := os.Stat("testdata/npm/node_modules"); err != nil || noNode != nil {
		s.t.Skip("needs node, and npm ci in testdata/npm")
	}
	return entry{Command: "node", Args: append([]string{must(filepath.Abs("testdata/npm/" + name))}, args...)}
}

func (s *site) pythonScript(name string, args ...string) entry {
	python := must(filepath.Abs("testdata/python/.venv/bin/python"))
	if _, err := os.Stat(python); err != nil {
		s.t.Skip("needs testdata/python/.venv, with the packages in requirements.txt")
	}
	return entry{Command: python, Args: append([]string{must(filepath.Abs("testdata/python/" + name))}, args...)}
}

// npm returns one of the official servers, unmodified.
func (s *site) npm(name string) entry {
	packages := map[string]string{"fs": "filesystem", "memory": "memory", "everything": "everything"}
	server := s.nodeScript("node_modules/@modelcontextprotocol/server-" + packages[name] + "/dist/index.js")
	server.Env = map[string]string{"MEMORY_FILE_PATH": s.path("memory.jsonl")}
	if name == "fs" {
		server.Args = append(server.Args, s.path("files"))
	}
	return server
}

// behindSidecar enrolls a key, and returns the server signing under label.
func (s *site) behindSidecar(name, label string, server entry, flags ...string) entry {
	s.run("keygen", "--out", name+".jwk")
	s.run("keys", "add", name, "--dir", "fleet", "--key", name+".pub.jwk", "--role", "adapter",
		"--tool", name+"/*", "--clean")
	s.write(name+".yaml", fmt.Sprintf("version: 1\nsources: {%s/*: {label: %s}}", name, label))
	args := []string{
		"mcp", "sidecar", "--name", name, "--key", s.path(name + ".jwk"), "--policy", s.path(name + ".yaml"),
	}
	return entry{
		Command: s.tool, Args: slices.Concat(args, flags, []string{"--", server.Command}, server.Args),
		Env: server.Env,
	}
}

func (s *site) configure(servers map[string]entry) {
	s.write("mcp.json", string(must(json.Marshal(map[string]any{"mcpServers": servers}))))
}

// deploy writes the config and the policy, and pins.
func (s *site) deploy(servers map[string]entry, policy string) {
	s.configure(servers)
	s.write("policy.yaml", "version: 1\n"+policy)
	s.run("mcp", "pin", "--config", "mcp.json")
}

func (s *site) gateway(flags ...string) entry {
	return entry{Command: s.tool, Args: append([]string{
		"mcp", "gateway", "--config", s.path("mcp.json"), "--policy", s.path("policy.yaml"),
	}, flags...)}
}

// start runs cmd until the test ends, and returns its standard error.
func (s *site) start(cmd *exec.Cmd) *mcptest.Log {
	log := &mcptest.Log{}
	cmd.Stderr, cmd.WaitDelay = log, time.Second
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill()
		}
		if _ = cmd.Wait(); s.t.Failed() {
			s.t.Logf("%s:\n%s", cmd.Args[1:], log)
		}
	})
	return log
}

// listen starts a command that has --listen, and returns its URL.
func (s *site) listen(e entry) string {
	return s.await(s.start(s.command(e)), `listening at (http://127\.0\.0\.1:\S+)`)
}

func (s *site) await(log *mcptest.Log, pattern string) string {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(log.String()); match != nil {
			return match[1]
		}
	}
	s.t.Fatalf("no %s in:\n%s", pattern, log)
	return ""
}

// connect starts a command that speaks stdio, and returns a raw client of it.
func (s *site) connect(e entry) (*mcptest.Client, *os.Process, *mcptest.Log) {
	cmd := s.command(e)
	client := mcptest.NewClient(s.t, must(cmd.StdoutPipe()), must(cmd.StdinPipe()))
	log := s.start(cmd)
	return client, cmd.Process, log
}
