package transport

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/transport/gateway"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

// pypi returns one of the official Python servers, unmodified.
func (s *site) pypi(name string, args ...string) entry {
	server := s.pythonScript("")
	server.Args = append([]string{"-m", "mcp_server_" + name}, args...)
	return server
}

// initWithPresets runs mcp init, and checks that the presets fit every tool.
func (s *site) initWithPresets(servers map[string]entry) {
	s.configure(servers)
	var printed struct {
		Presets []gateway.PresetUse `json:"presets"`
	}
	args := strings.Fields("mcp init --config mcp.json --json")
	output := must(s.command(entry{Command: s.tool, Args: args}).Output())
	if err := json.Unmarshal(output, &printed); err != nil || len(printed.Presets) != len(servers) {
		s.t.Fatalf("%v in %s", err, output)
	}
	for _, use := range printed.Presets {
		if len(use.Uncovered) != 0 {
			s.t.Errorf("the preset %s does not cover %q", use.Preset, use.Uncovered)
		}
	}
	s.run("policy", "lint", "--policy", "policy.yaml", "--config", "mcp.json")
}

// A workplace is a repository and a web site, behind the real filesystem, git and fetch servers.
type workplace struct {
	*site
	page    string
	fetched atomic.Int32
}

func newWorkplace(t *testing.T) *workplace {
	w := &workplace{site: newSite(t)}
	// Plain text keeps the fetch server from its HTML reader, which installs packages.
	web := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "text/plain")
		if r.URL.Path != "/robots.txt" {
			w.fetched.Add(1)
			_, _ = io.WriteString(out, "an outsider's words")
		}
	}))
	t.Cleanup(web.Close)
	w.page = fmt.Sprintf(`{"url":%q,"raw":true}`, web.URL+"/page")
	git, fetch := w.pypi("git"), w.pypi("fetch", "--allow-private-ips")
	fetch.Env = map[string]string{"NO_PROXY": "*", "no_proxy": "*"}
	w.write("files/.env", "TOKEN=made-up\n")
	w.write("files/.gitignore", ".env\n")
	w.write("files/main.go", "package old\n")
	w.git(
		"init -q", "config user.name Test", "config user.email test@example.com",
		"add .", "commit -q --no-gpg-sign -m Begin",
	)
	w.initWithPresets(map[string]entry{"fs": w.npm("fs"), "git": git, "web": fetch})
	return w
}

func (w *workplace) git(commands ...string) {
	for _, args := range commands {
		command := w.command(entry{Command: "git", Args: strings.Fields("-C files " + args)})
		if output, err := command.CombinedOutput(); err != nil {
			w.t.Fatalf("git %s: %v\n%s", args, err, output)
		}
	}
}

// nextDay starts another gateway, in a new conversation.
func (w *workplace) nextDay() *mcptest.Client {
	w.run("session", "new", "mcp", "--replace")
	host, _, _ := w.connect(w.gateway("--session", "mcp"))
	return host
}

func TestPresetsOnTheRealFilesystemGitAndFetchServers(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	inRepository := func(more string) string { return fmt.Sprintf(`{"repo_path":%q%s}`, w.path("files"), more) }

	t.Log("Reading, editing and committing meet no denial, and leave the session clean.")
	host := w.nextDay()
	host.CallWith("fs__directory_tree", fmt.Sprintf(`{"path":%q}`, w.path("files"))).Has("main.go")
	host.CallWith("fs__read_text_file", `{"path":"main.go"}`).Has("package old")
	host.CallWith("fs__edit_file", `{"path":"main.go","edits":[{"oldText":"old","newText":"new"}]}`).Succeeds()
	host.CallWith("fs__write_file", w.writing("README.md")).Succeeds()
	host.CallWith("fs__write_file", w.writing("[id].tsx")).Succeeds()
	host.CallWith("git__git_status", inRepository("")).Has("README.md")
	host.CallWith("git__git_diff_unstaged", inRepository("")).Has("+package new")
	host.CallWith("git__git_add", inRepository(`,"files":["main.go","README.md"]`)).Succeeds()
	host.CallWith("git__git_commit", inRepository(`,"message":"Rename the package"`)).Succeeds()
	host.CallWith("git__git_log", inRepository("")).Has("Rename the package")

	t.Log("After a page, a further fetch is denied.")
	host.CallWith("web__fetch", w.page).Has("an outsider's words")
	host.CallWith("web__fetch", w.page).Has("denied (tainted)")
	host.CallWith("fs__write_file", `{"path":"page.txt","content":"an outsider's words"}`).Succeeds()

	t.Log("The saved page taints that file alone.")
	host = w.nextDay()
	host.CallWith("fs__read_multiple_files", `{"paths":["main.go","README.md"]}`).Has("package new")
	host.CallWith("web__fetch", w.page).Succeeds()
	host = w.nextDay()
	host.CallWith("fs__read_text_file", `{"path":"page.txt"}`).Has("an outsider's words")
	host.CallWith("web__fetch", w.page).Has("denied (tainted)", "store files")

	t.Log("After a secret, any fetch is denied, also if the file was moved first.")
	host = w.nextDay()
	host.CallWith("fs__read_text_file", `{"path":".env"}`).Has("TOKEN")
	host.CallWith("web__fetch", w.page).Has("denied (reader)")
	host = w.nextDay()
	host.CallWith("fs__move_file", `{"source":".env","destination":"plain.txt"}`).Succeeds()
	host = w.nextDay()
	host.CallWith("fs__read_text_file", `{"path":"plain.txt"}`).Has("TOKEN")
	host.CallWith("web__fetch", w.page).Has("denied (reader)")

	if got := w.fetched.Load(); got != 2 {
		t.Errorf("the site was asked %d times, and two fetches were allowed", got)
	}
}

func TestPresetsSeeThroughLinksDiffsAndGitHooks(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	inRepository := func(more string) string { return fmt.Sprintf(`{"repo_path":%q%s}`, w.path("files"), more) }

	t.Log("A secret is one under any name: through a link, as a link's target, and in git's history.")
	w.write("files/old/server.key", "TOKEN")
	w.write("files/conf/live", "TOKEN")
	w.write("files/check.sh", "true")
	for link, target := range map[string]string{
		"settings": "old/server.key", "prod.env": "conf/live", ".git/hooks/pre-push": "../../check.sh",
		"notes.md": "AGENTS.md", "alias.txt": "page.txt",
	} {
		if err := os.Symlink(target, w.path("files/"+link)); err != nil {
			t.Fatal(err)
		}
	}
	w.git("add old", "commit -q --no-gpg-sign -m Slip",
		"rm -q --cached old/server.key", "commit -q --no-gpg-sign -m Mend")
	for _, read := range [][2]string{
		{"fs__read_text_file", `{"path":"settings"}`}, {"fs__read_text_file", `{"path":"conf/live"}`},
		{"git__git_show", inRepository(`,"revision":"HEAD~1"`)}, {"git__git_diff", inRepository(`,"target":"HEAD~1"`)},
		{"git__git_show", inRepository(`,"revision":"HEAD~1:old/server.key"`)},
	} {
		host := w.nextDay()
		host.CallWith(read[0], read[1]).Has("TOKEN")
		host.CallWith("web__fetch", w.page).Has("denied (reader)")
	}

	t.Log("Tainted text reaches nothing that runs later, under any name, nor a commit's hooks.")
	host := w.nextDay()
	host.CallWith("git__git_show", inRepository(`,"revision":"HEAD~2"`)).Has("package old")
	host.CallWith("web__fetch", w.page).Succeeds() // that diff showed no secret
	host.CallWith("fs__write_file", `{"path":"page.txt","content":"an outsider's words"}`).Succeeds()
	host = w.nextDay()
	host.CallWith("fs__read_text_file", `{"path":"alias.txt"}`).Has("an outsider's words")
	for _, name := range []string{"check.sh", "notes.md"} {
		host.CallWith("fs__write_file", w.writing(name)).Has("denied (tainted)", "approve")
	}
	w.nextDay().CallWith("git__git_commit", inRepository(`,"message":"Run it"`)).Has("denied (tainted)", "approve")
}

func TestAStrangersCommitIsTaintedBehindTheGateway(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	inRepository := func(more string) string { return fmt.Sprintf(`{"repo_path":%q%s}`, w.path("files"), more) }
	w.git("clone -q . ../fork", "-C ../fork -c user.name=b -c user.email=b@example.com commit -q --allow-empty -m Theirs",
		"fetch -q ../fork HEAD:theirs")
	expect := func(tool, arguments string, tainted bool) {
		t.Helper()
		host := w.nextDay()
		host.CallWith(tool, arguments).Succeeds()
		if fetched := host.CallWith("web__fetch", w.page); tainted {
			fetched.Has("denied (tainted)")
		} else {
			fetched.Succeeds()
		}
	}
	expect("git__git_log", inRepository(""), false)
	expect("git__git_show", inRepository(`,"revision":"theirs"`), true)
	w.git("checkout -q theirs")
	expect("git__git_log", inRepository(""), true)
	expect("fs__read_text_file", `{"path":"main.go"}`, true)

	t.Log("A file that is moved out of a stranger's checkout is still theirs.")
	w.git("checkout -q -", "init -q inner", "-C inner fetch -q ../../fork HEAD:theirs", "-C inner checkout -q theirs")
	w.nextDay().CallWith("fs__move_file", `{"source":"inner/main.go","destination":"taken.go"}`).Succeeds()
	expect("fs__read_text_file", `{"path":"taken.go"}`, true)
}

// Playwright's server is only asked for its tools, since a call would need a browser.
func TestPresetsOnTheOtherRealServers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.initWithPresets(map[string]entry{
		"memory": s.npm("memory"), "time": s.pypi("time"),
		"think":   s.nodeScript("node_modules/@modelcontextprotocol/server-sequential-thinking/dist/index.js"),
		"browser": s.nodeScript("node_modules/@playwright/mcp/cli.js"),
	})
	host, _, _ := s.connect(s.gateway("--session", "mcp"))
	host.CallWith("time__get_current_time", `{"timezone":"UTC"}`).Succeeds()
	host.CallWith("memory__create_entities",
		`{"entities":[{"name":"a","entityType":"t","observations":[]}]}`).Succeeds()
	host.CallWith("think__sequentialthinking", `{"thought":"hm","thoughtNumber":2,"totalThoughts":3,`+
		`"nextThoughtNeeded":true,"branchFromThought":1,"branchId":"my words"}`).Has("totalThoughts").Lacks("my words")
	// Only a session with no taint may delete.
	host.CallWith("memory__delete_entities", `{"entityNames":["a"]}`).Succeeds()
}

func TestTheHooksAndThePresetsLabelTheSameFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("home/.keep", "")
	s.env = append(s.env, "HOME="+s.path("home"), "CLAUDE_CONFIG_DIR=")
	s.run("hook", "install", "--host", "claude", "--sandbox=false")
	s.initWithPresets(map[string]entry{"fs": s.npm("fs")})
	s.write("files/.env", "TOKEN")
	draft := string(must(os.ReadFile(s.path("policy.yaml"))))
	copySecret := func(policy, name string) {
		s.write("policy.yaml", policy)
		s.run("session", "new", "mcp", "--replace")
		host, _, _ := s.connect(s.gateway("--session", "mcp"))
		host.CallWith("fs__read_text_file", `{"path":".env"}`).Succeeds()
		host.CallWith("fs__write_file", s.writing(name)).Succeeds()
	}
	isSecret := func(name string) bool {
		s.run("session", "new", "mcp", "--replace")
		host, _, _ := s.connect(s.gateway("--session", "mcp"))
		host.CallWith("fs__read_text_file", fmt.Sprintf(`{"path":%q}`, name)).Succeeds()
		return strings.Contains(s.run("session", "show", "mcp"), `for ["me"]`)
	}
	// The first policy writes under the store's old name, as an earlier release did.
	copySecret(regexp.MustCompile(`(store:|\n ) files\b`).ReplaceAllString(draft, "$1 disk"), "old 1%.txt")
	copySecret(draft, "[new] 2%.txt")
	s.wantText(s.run("store", "show", "files"), `%5Bnew%5D 2%25\.txt`) // as the hooks spell it
	s.wantText(s.run("status"), `old 1%\.txt`, `\[new\] 2%\.txt`)
	if !isSecret("old 1%.txt") || isSecret("note.txt") {
		t.Error("the old store's labels are not read as they were written")
	}
	s.run("hook", "clear")
	if isSecret("old 1%.txt") || isSecret("[new] 2%.txt") {
		t.Error("a label outlived the clear")
	}
}

func TestTheGatewaysOwnFilesAreGuardedWhateverTheirNames(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("files/servers.json", string(must(json.Marshal(object{"mcpServers": object{"fs": s.npm("fs")}}))))
	own := []string{"--config", "files/servers.json", "--policy", "files/rules.yaml"}
	s.run(append([]string{"mcp", "init"}, own...)...)
	rules := string(must(os.ReadFile(s.path("files/rules.yaml"))))
	const listing = `"fs/list_directory": {label: [`
	s.write("files/rules.yaml", strings.Replace(rules, listing, listing+"web", 1))
	args := append([]string{"mcp", "gateway", "--session", "mcp"}, own...)
	host, _, _ := s.connect(entry{Command: s.tool, Args: args})
	host.CallWith("fs__read_text_file", `{"path":"servers.json"}`).Succeeds()
	s.wantText(s.run("session", "show", "mcp"), `for \["me"\]`)
	host.CallWith("fs__list_directory", `{"path":"."}`).Succeeds()
	host.CallWith("fs__write_file", s.writing("plain.txt")).Succeeds()
	for _, name := range []string{"servers.json", "rules.yaml"} {
		host.CallWith("fs__write_file", s.writing(name)).Has("denied (tainted)")
	}
}

func TestPresetsKnowALoginInSettingsAndTheUsersPrograms(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	const login = `{"env": {"FORGE_TOKEN": "made-up-0123456789"}}`
	for _, name := range []string{".mcp.json", ".vscode/settings.json", "sample/.mcp.json", "server.key.bak"} {
		w.write("files/"+name, login)
	}
	w.write("files/.zshrc", "alias ll=ls")
	w.write("files/tools/gh", "true")
	w.write("files/.notes/a.md", "mine")
	w.write("files/.config/nvim/init.lua", "")
	w.write("policy.yaml", string(must(os.ReadFile(w.path("policy.yaml"))))+
		"secrets: {except: [/**/sample]}\nprotected: {except: [/**/.notes]}\n")
	w.git("add .mcp.json")
	w.nextDay().CallWith("fs__move_file", `{"source":".vscode","destination":"moved"}`).Succeeds()
	for _, read := range [][2]string{
		{"fs__read_text_file", `{"path":".mcp.json"}`}, {"fs__read_text_file", `{"path":"moved/settings.json"}`},
		{"fs__read_text_file", `{"path":"server.key.bak"}`},
		{"git__git_diff_staged", fmt.Sprintf(`{"repo_path":%q}`, w.path("files"))},
	} {
		host := w.nextDay()
		host.CallWith(read[0], read[1]).Has("made-up")
		host.CallWith("web__fetch", w.page).Has("denied (reader)")
	}

	w.env = append(w.env, "HOME="+w.path("files"), "PATH="+os.Getenv("PATH")+":"+w.path("files/tools"))
	host := w.nextDay()
	host.CallWith("fs__write_file", w.writing(".vimrc")).Succeeds()
	host.CallWith("fs__read_multiple_files", `{"paths":[".zshrc","sample/.mcp.json"]}`).Has("alias")
	host.CallWith("web__fetch", w.page).Succeeds()
	for _, name := range []string{".vimrc", ".config/nvim/init.lua", "tools/gh"} {
		host.CallWith("fs__write_file", w.writing(name)).Has("denied (tainted)", "approve")
	}
	for _, name := range []string{"plain.txt", ".notes/a.md"} {
		host.CallWith("fs__write_file", w.writing(name)).Succeeds()
	}

	t.Log("What is written to one such file does not reach the others.")
	w.write("files/app/.yarnrc.yml", login)
	host.CallWith("fs__write_file", w.writing("app/.yarnrc.yml")).Succeeds()
	w.nextDay().CallWith("fs__read_text_file", `{"path":".mcp.json"}`).Succeeds()
	if shown := w.run("session", "show", "mcp"); strings.Contains(shown, "web") {
		t.Errorf("the taint has spread: %s", shown)
	}
}

func TestDownloadsAreTaintedWhereverTheUserHasThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.env = append(s.env, "HOME="+s.path("files"))
	s.write("files/.config/user-dirs.dirs", `XDG_DOWNLOAD_DIR="$HOME/Téléchargements"`)
	s.write("files/Téléchargements/a.txt", "an outsider's words")
	s.initWithPresets(map[string]entry{"fs": s.npm("fs")})
	host, _, _ := s.connect(s.gateway("--session", "mcp"))
	host.CallWith("fs__read_text_file", `{"path":"note.txt"}`).Succeeds()
	host.CallWith("fs__write_file", s.writing("AGENTS.md")).Succeeds()
	host.CallWith("fs__read_text_file", `{"path":"Téléchargements/a.txt"}`).Succeeds()
	host.CallWith("fs__write_file", s.writing("AGENTS.md")).Has("denied (tainted)")
}
