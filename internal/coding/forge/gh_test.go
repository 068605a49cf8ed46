package forge

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o700) != nil {
		t.Fatal("cannot write", path)
	}
}

// The mock answers with nothing, so this checks what gh sends first, and that it starts no program.
func TestTheRealGhOnlyReadsTheOwnRepository(t *testing.T) {
	program, err := exec.LookPath("gh")
	if err != nil {
		t.Skip(err)
	}
	home, requests := t.TempDir(), make(chan string, 100)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- fmt.Sprint(r.Method, " ", r.Host, r.URL, " ", string(must(io.ReadAll(r.Body))))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"data": {}, "status": "completed", "conclusion": "success", `+
			`"jobs_url": "https://api.github.com/repos/acme/shop/actions/runs/8/jobs"}`)
	}))
	server.Listener.Close()
	server.Listener = must(net.Listen("unix", home+"/s"))
	server.Start()
	defer server.Close()
	put(t, home+"/.config/gh/config.yml", "version: 1\npager: less\nhttp_unix_socket: "+home+"/s\n"+
		"aliases:\n  pr: '!less'\n  api: '!less'\n")
	for _, name := range []string{"git", "less", "ssh"} {
		put(t, home+"/bin/"+name, "#!/bin/sh\necho $0 $* >>"+home+"/started\n")
	}
	variables := map[string]string{
		"HOME": home, "PATH": home + "/bin:" + filepath.Dir(program), "GH_TOKEN": "made-up", "GH_FORCE_TTY": "1",
		"GH_DEBUG": "api",
	}
	gh := must(Find(func(name string) string { return variables[name] }, func(string) bool { return false }))

	lines := []string{"pr status", "issue status", "run watch 8", "workflow list", "release list", "label list"}
	for line := range reads {
		lines = append(lines, strings.Replace(line, "--json a", "--json url", 1))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for _, line := range lines {
		translated, read, err := clone.Translate(words(line))
		if err != nil {
			t.Fatal(line, err)
		}
		answer, named := must(gh.Run(ctx, translated, read, home)), false
		for len(requests) != 0 {
			sent := <-requests
			own := strings.Contains(sent, read.Owner) && strings.Contains(sent, read.Name)
			query := strings.HasPrefix(sent, "POST api.github.com/graphql ") && !strings.Contains(sent, "mutation")
			if named = named || own; !query && !strings.HasPrefix(sent, "GET api.github.com/repos/acme/shop/") {
				t.Errorf("%s sends %s", line, sent)
			}
		}
		if !named || strings.Contains(string(answer.Stderr), "* Request") {
			t.Errorf("%s does not read %s, or logs it: %s", line, read, answer.Stderr)
		}
	}
	if started, _ := os.ReadFile(home + "/started"); started != nil || must(filepath.Glob(home+"/cache*")) != nil {
		t.Errorf("gh left a cache, or started %s", started)
	}
}

func TestFindTakesNothingThatCommandsCanWrite(t *testing.T) {
	home, work := t.TempDir(), t.TempDir()
	put(t, home+"/gh", "")
	put(t, work+"/gh", "")
	variables := map[string]string{"HOME": home, "PATH": ".:" + work + ":" + home, "SSL_CERT_FILE": work + "/ca"}
	find := func() (GH, error) {
		return Find(func(name string) string { return variables[name] },
			func(path string) bool { return strings.HasPrefix(path, work) })
	}
	if gh, err := find(); err != nil || gh.Program != home+"/gh" || strings.Contains(fmt.Sprint(gh.Environment), work) {
		t.Errorf("got %v, %v", gh, err)
	}
	variables["GH_CONFIG_DIR"] = work + "/settings"
	if _, err := find(); err == nil {
		t.Error("gh would take its settings from the workspace")
	}
}

func TestTheStandInIsAnsweredOnlyInItsOwnMailbox(t *testing.T) {
	work, outside := t.TempDir(), t.TempDir()
	put(t, work+"/s/bin/gh", StandIn)
	const request = "labelseal-gh 3\n\x00\x00pr\x00"
	untouched := map[string]string{
		work + "/s/" + Mailbox + "/other.1": request, work + "/s/" + Mailbox + "/ours.half": request[:len(request)-1],
		work + "/notes": "a\x00b\x00c\x00", outside + "/" + Mailbox + "/ours.1": request,
	}
	for path, text := range untouched {
		put(t, path, text)
	}
	if os.Link(work+"/notes", work+"/s/"+Mailbox+"/ours.link") != nil || os.Symlink(outside, work+"/out") != nil {
		t.Fatal("cannot link")
	}
	echo := func(_ context.Context, r Request) Answer {
		return Answer{Stdout: fmt.Appendf(nil, "%q\x00\nend", r.Arguments), Stderr: []byte("one\ntwo"), Status: 8}
	}
	ticks := 0
	Server{work, "out", "ours", echo, func() bool { ticks++; return ticks < 2 }}.Serve(t.Context())
	go Server{work, "s", "ours", echo, func() bool { return true }}.Serve(t.Context())

	for want, arguments := range map[string][]string{
		`["" "a b\n" "$(x)" "%s"]`: {"", "a b\n", "$(x)", "%s"}, `[]`: {strings.Repeat("a", maxRequest)},
	} {
		var stderr strings.Builder
		cmd := exec.Command(work+"/s/bin/gh", arguments...)
		cmd.Dir, cmd.Env, cmd.Stderr = work, []string{"PATH=/usr/bin:/bin", "LABELSEAL_CONVERSATION=ours"}, &stderr
		if stdout, _ := cmd.Output(); string(stdout) != want+"\x00\nend" || stderr.String() != "one\ntwo\n" ||
			cmd.ProcessState.ExitCode() != 8 {
			t.Errorf("got %.99q, %q and %v", stdout, &stderr, cmd.ProcessState)
		}
	}
	for path, text := range untouched {
		if got := string(must(os.ReadFile(path))); got != text {
			t.Errorf("%s has become %q", path, got)
		}
	}
}
