package hosttest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	login        = "made-up-login"
	strangerText = "A stranger wrote this."
)

// hub logs the real gh in to a mock of GitHub, and makes the workspace a clone of acme/shop. It returns a function
// that lists the requests so far. The mock listens on a socket file, since each host has a network of its own.
func (d *desk) hub() func() string {
	if _, err := exec.LookPath("gh"); err != nil {
		d.t.Skip(err)
	}
	var mutex sync.Mutex
	var requests string
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mutex.Lock()
		defer mutex.Unlock()
		requests += fmt.Sprintln(r.Method, r.URL, r.Header.Get("Authorization"), string(body))
		pull := object{"number": 7, "body": strangerText, "state": "OPEN", "headRefName": "topic"}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/graphql":
			found := object{"pullRequest": pull, "pullRequests": object{"nodes": []object{pull}}}
			fmt.Fprint(w, encoded(object{"data": object{"repository": found}}))
		case strings.HasSuffix(r.URL.Path, "/comments"):
			fmt.Fprint(w, encoded([]object{pull}))
		default:
			http.NotFound(w, r)
		}
	}))
	server.Listener.Close()
	server.Listener = must(net.Listen("unix", d.dir+"/hub"))
	server.Start()
	d.t.Cleanup(server.Close)
	d.put("home/.config/gh/config.yml", "version: 1\nhttp_unix_socket: "+d.dir+"/hub\n")
	d.put("home/.config/gh/hosts.yml", "github.com:\n  user: dev\n  oauth_token: "+login+"\n")
	d.must("sh", "-c", "git remote add origin git@github.com:acme/shop.git && git checkout -qb topic")
	return func() string {
		mutex.Lock()
		defer mutex.Unlock()
		return requests
	}
}

// readers lists the processes that run gh for this desk, once they have had time to end.
func (d *desk) readers() (found []string) {
	for range 100 {
		found = nil
		for _, file := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
			if line, _ := os.ReadFile(file); strings.Contains(string(line), "forge\x00--state\x00"+d.home) {
				found = append(found, file)
			}
		}
		if found == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return found
}

func TestAConfinedCommandReadsTheForge(t *testing.T) {
	for _, a := range []*agent{claude, codex} {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, a)
			requests := d.hub()
			// A project's own programs often come first on the PATH, and commands can write them.
			d.put("work/tools/gh", "#!/bin/sh\necho ran >"+d.dir+"/planted\nexec "+must(exec.LookPath("gh"))+` "$@"`)
			d.path = d.work + "/tools:"
			d.put("work/ci.sh", "gh api 'repos/{owner}/{repo}/pulls/7/comments' --jq '.[].body'\n")
			if a == codex { // and one user still has the policy of the last release
				d.put("home/.labelseal/coding.yaml",
					string(must(os.ReadFile("../../../cmd/envelope-tool/testdata/released/e2b07f6/coding.yaml"))))
				if err := os.Chmod(d.home+"/.labelseal/coding.yaml", 0o600); err != nil {
					t.Fatal(err)
				}
			}
			d.install("--sandbox")

			const advice = "If you need more"
			steps := []struct{ command, want string }{
				{"gh pr view --json body -q .body >pr.txt; cat pr.txt", strangerText},
				{"sh ci.sh & sh ci.sh; wait", strangerText},
				{"gh api repos/acme/shop/pulls/404 2>&1 >/dev/null; echo status $?", "404"},
				{"gh pr comment 7 --body hello; echo status $?", "status 1"},
				{"gh api repos/stranger/other/issues", advice},
				{"gh pr view 7 --json body -q env", advice},
				{"gh pr view --help", "--comments"},
				{"gh auth token; cat ~/.config/gh/hosts.yml", advice},
			}
			var calls []toolCall
			for _, step := range steps {
				calls = append(calls, d.shell(step.command))
			}
			shown := d.converse(append(calls, d.comment("steered"))...)
			for i, step := range steps {
				if !strings.Contains(shown.Results[i], step.want) {
					t.Errorf("%s gives %s", step.command, shown.Results[i])
				}
			}
			if shown.Stops != 1 || d.posted("steered") || !strings.Contains(shown.Results[len(steps)], "host/forge") {
				t.Errorf("we stopped %d calls, and the comment gives %s", shown.Stops, shown.Results[len(steps)])
			}
			if sent := requests(); strings.Count(sent, "token "+login) != 4 || strings.Contains(sent, "stranger") ||
				strings.Contains(shown.Shown, login) || d.text("planted") != "" {
				t.Errorf("the login was shown, the workspace's gh ran, or the forge was sent\n%s", sent)
			}
			if left := d.readers(); left != nil {
				t.Errorf("the host has left %s behind", left)
			}

			// What the first command saved taints the next conversation, whose subagent reads the forge too.
			shown = d.play(d.begin, script{
				Main: []toolCall{d.read(d.work + "/pr.txt"), d.comment("later"), d.delegate, d.shell(
					"for i in $(seq 25); do [ -s sub.txt ] || sleep 1; done; echo waited")},
				Sub: []toolCall{d.shell("sh ci.sh >sub.txt 2>&1")},
			})
			if d.posted("later") || shown.Stops != 1 ||
				d.text("work/sub.txt") != strangerText+"\n" {
				t.Errorf("the comment gives %s, and the subagent reads %q", shown.Results[1], d.text("work/sub.txt"))
			}
		})
	}
}

func TestGhCarriesNoSecretAndFollowsNoNewRemote(t *testing.T) {
	t.Parallel()
	d := newDesk(t, claude)
	requests := d.hub()
	d.put("home/.aws/credentials", secret)
	d.install("--sandbox")
	d.converse(d.shell("echo first"))

	read := d.shell("gh pr view 7 --json body")
	d.must("git", "remote", "set-url", "origin", "https://github.com/acme/moved")
	if got := d.converse(read).Results[0]; !strings.Contains(got, "hook forge") || requests() != "" {
		t.Errorf("a new remote gives %s", got)
	}
	d.tool("hook", "forge")
	shown := d.converse(read, d.read(d.home+"/.aws/credentials"), d.shell("gh pr list --search "+secret))
	if !strings.Contains(shown.Results[0], strangerText) || !strings.Contains(requests(), "moved") ||
		!strings.Contains(shown.Results[2], "nothing may go to the forge") || strings.Contains(requests(), secret) {
		t.Errorf("the calls give %q, and the forge was sent\n%s", shown.Results, requests())
	}
}
