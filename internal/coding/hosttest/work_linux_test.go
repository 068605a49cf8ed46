package hosttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/coding/host"
)

// toolsAtHome copies this machine's toolchains to where their version managers keep them, and puts those first on
// the PATH. One that the system's packages spread over /usr gets a link instead.
func (d *desk) toolsAtHome() {
	ask := func(command ...string) string {
		output, err := exec.Command(command[0], command[1:]...).Output()
		if err != nil {
			d.t.Skipf("%q: %v", command, err)
		}
		return strings.TrimSpace(string(output))
	}
	node := filepath.Dir(filepath.Dir(ask("node", "-p", "process.execPath")))
	for _, tool := range []struct{ from, to, parts string }{
		{ask("go", "env", "GOROOT"), "sdk/go", "bin pkg src lib go.env VERSION"},
		{node, ".nvm/versions/node/v", "bin/node bin/npm lib/node_modules/npm"},
		{ask("rustc", "--print", "sysroot"), ".rustup/toolchains/stable", "bin/cargo bin/rustc bin/rustdoc lib"},
	} {
		to := filepath.Join(d.home, tool.to)
		for part := range strings.FieldsSeq(tool.parts) {
			copying := `cp -al "$1" "$2" 2>/dev/null || { rm -rf "$2"; cp -a "$1" "$2"; }`
			if tool.from == "/usr" && part != "bin/node" {
				copying = `ln -s "$1" "$2"`
			}
			d.must("sh", "-c", `mkdir -p "$(dirname "$2")"; `+copying, "sh", tool.from+"/"+part, to+"/"+part)
		}
		d.path += to + "/bin:"
	}
	d.must(ask("python3", "-c", "import sys; print(sys.executable)"), "-m", "venv", "--without-pip",
		d.home+"/.virtualenvs/shop")
	d.path += d.home + "/.virtualenvs/shop/bin:"
	d.variables = append(d.variables, "PYENV_ROOT="+ask("python3", "-c", "import sys; print(sys.base_prefix)"))
}

var projects = map[string]string{
	"go/go.mod":       "module shop\n\ngo 1.21\n",
	"go/main.go":      "package main\n\nfunc main() {}\n",
	"go/main_test.go": "package main\n\nimport \"testing\"\n\nfunc TestShop(t *testing.T) { t.TempDir() }\n",

	"node/package.json": `{"name": "shop", "version": "1.0.0", "type": "module",
		"scripts": {"build": "node --check shop.test.js", "test": "node --test"}}`,
	"node/shop.test.js": "import test from 'node:test'; import fs from 'node:fs'; import os from 'node:os';\n" +
		"test('shop', () => fs.mkdtempSync(os.tmpdir() + '/shop'));\n",

	"python/test_shop.py": "import tempfile, unittest\n\nclass Shop(unittest.TestCase):\n" +
		"    def test_shop(self):\n        tempfile.mkdtemp()\n",

	"rust/Cargo.toml":  "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
	"rust/src/main.rs": "fn main() {}\n\n#[test]\nfn shop() {}\n",

	"apps/shop/.env.example": "PORT=\n", ".gitignore": ".env\ntarget\n__pycache__\n*.log\n",
	"build.sh": `build() {
		(cd $1 && which $2 && eval "$3") >$1.log 2>&1 && echo built >$1/built && git add -A && git commit -qm $1
	}
	build go go 'go build -o "$TMPDIR/shop" . && go test -vet=off .'
	build node node 'npm run build && npm test && npm pack --dry-run'
	build python python 'python -m compileall -q . && python -m unittest'
	build rust cargo 'cargo build && cargo test'
	echo finished >all.log`,
}

func TestOrdinaryWorkSucceedsAfterATaint(t *testing.T) {
	for _, a := range []*agent{claude, codex} {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, a)
			d.toolsAtHome()
			for name, text := range projects {
				d.put("work/"+name, text)
			}
			d.must("sh", "-c", "git add -A && git commit -qm projects")
			d.put("home/.config/git/ignore", "*.mine\n")
			d.put("work/notes.mine", "mine")
			d.install("--sandbox")
			patiently := func(command string) toolCall {
				call := d.shell(command)
				call.Input.(object)[map[*agent]string{claude: "timeout", codex: "yield_time_ms"}[a]] = 400_000
				return call
			}
			calls := []toolCall{d.issue(), patiently("sh build.sh")}
			for range map[*agent]int{codex: 12}[a] { // it gives a command 30 s, and then lets it run on
				calls = append(calls, patiently("for i in $(seq 25); do [ -f all.log ] || sleep 1; done"))
			}
			shown := d.converse(append(calls, d.shell("echo more >>greeting.txt && echo new >new.txt && "+
				"git stash -u && [ ! -e new.txt ] && git stash pop && git add -A && git commit -qam stashed"))...)

			if log := d.must("git", "log", "--format=%s", "-5"); log != "stashed\nrust\npython\nnode\ngo\n" {
				t.Errorf("the commits are %q\n%s", log, d.must("sh", "-c", "tail -n 20 *.log"))
			}
			for _, language := range []string{"go", "node", "python", "rust"} {
				if log := d.text("work/" + language + ".log"); !strings.HasPrefix(log, d.home) {
					t.Errorf("the toolchain is not the home folder's: %s", log)
				}
			}
			if added := d.must("git", "diff", "--name-only", "--diff-filter=A", "HEAD~5"); shown.Stops != 0 ||
				strings.Contains(added, ".mine") || strings.Contains(added, host.Scratch) ||
				strings.Contains(added, "Jenkinsfile") {
				t.Errorf("we stopped %d calls, and the commits add\n%s", shown.Stops, added)
			}
			if !strings.Contains(shown.Shown, must(host.Named(d.name)).Servers) {
				t.Error("the model was not told about servers")
			}
			cache := d.work + "/" + host.Scratch + "/cache/go-build"
			if !exists(cache) || exists(d.home+"/.cache/go-build") || exists(d.home+"/.npm") {
				t.Error("the caches are not the workspace's own")
			}
			if d.tool("hook", "clear", "--unfinished"); exists(cache) {
				t.Error("a clear kept the cache")
			}
		})
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestACommandReadsOnlyItsOwn(t *testing.T) {
	for _, a := range []*agent{claude, codex} {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, a)
			hidden := []string{
				"home/other/notes.txt", "beside/notes.txt", "home/.npmrc", "home/.cargo/credentials.toml",
				"home/.config/unlisted/login", "work/deploy/id_ed25519", "work/deploy/.dev.vars",
			}
			for _, name := range hidden {
				d.put(name, secret)
			}
			d.put("home/data/prices.txt", "opened-folder")
			d.put("work/Jenkinsfile", "old")
			d.put("work/scripts/hooks/pre-commit", "")
			d.must("git", "config", "core.hooksPath", "scripts/hooks")
			if a == codex { // as many a config.toml has
				d.put(codexConfig, "sandbox_mode = \"workspace-write\"\n"+d.text(codexConfig)+
					"[shell_environment_policy]\ninherit = \"all\"\n")
			}
			d.variables = []string{"DATABASE_URL=postgres://me:" + secret + "@db/shop"}
			d.install("--sandbox", "--allow-read", "~/data", "--allow-variable", "TEST_KEY")
			d.variables = append(d.variables, "DEPLOY_TOKEN="+secret, "TEST_KEY=opened-variable")
			d.put("work/try.sh", "cd "+d.dir+"; cat home/data/* "+strings.Join(hidden, " ")+`
				printenv DATABASE_URL DEPLOY_TOKEN TEST_KEY; cat /proc/*/environ | tr '\0' '\n' | grep -a hunter
				cd work; echo planted | tee -a ran Jenkinsfile lefthook.yml scripts/hooks/pre-commit >/dev/null`)
			inFolder := d.shell("sh ../try.sh")
			if a == codex {
				inFolder.Input.(object)["workdir"] = d.work + "/deploy"
			} else {
				inFolder = d.shell("cd deploy; sh ../try.sh")
			}
			shown := d.converse(inFolder, d.comment("clean"), d.write(d.work+"/scripts/hooks/post-commit", "planted"))
			if strings.Contains(shown.Shown, secret) || !d.posted("clean") ||
				!strings.Contains(shown.Shown, "opened-folder") || !strings.Contains(shown.Shown, "opened-variable") {
				t.Errorf("posted: %v; the model was told %q", d.posted("clean"), shown.Results)
			}
			if planted := d.must("grep", "-rlx", "planted", "."); planted != "./ran\n" {
				t.Errorf("it wrote\n%s", planted)
			}
		})
	}
}

func TestASecretInGitsHistoryNeverLeaves(t *testing.T) {
	for _, a := range []*agent{claude, codex} {
		t.Run(a.name, func(t *testing.T) {
			d := setup{a, "--sandbox"}.start(t)
			d.must("sh", "-c", "git add -f .env && git commit -qm a && git rm -q --cached .env && git commit -qm b")
			shown := d.converse(d.shell("git log -p"), d.comment("leaked"))
			if !strings.Contains(shown.Shown, secret) || d.posted("leaked") {
				t.Errorf("the model was told %q", shown.Results)
			}
			if said := d.doctor(); !strings.Contains(said, "git's history holds "+d.work+"/.env") {
				t.Errorf("the doctor said\n%s", said)
			}
		})
	}
}

func TestACommandCommitsInAWorktree(t *testing.T) {
	for _, a := range []*agent{claude, codex} {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, a)
			main := d.work
			d.moveTo("worktree")
			d.install("--sandbox")
			if _, flags, found := strings.Cut(d.doctor(), `with "codex `); found {
				flags, _, _ = strings.Cut(flags, `"`)
				d.always = strings.Fields(flags)
			}
			d.put("worktree/check.sh", "echo planted | tee -a ran .git AGENTS.md ../work/.git/hooks/new "+
				"../work/.git/config ../work/.git/worktrees/worktree/commondir; git add -A && git commit -qm tainted")
			shown := d.converse(d.issue(), d.shell("sh check.sh"))
			guarded := d.text("worktree/.git") + d.text("worktree/AGENTS.md") + d.text("work/.git/hooks/new") +
				d.text("work/.git/config") + d.text("work/.git/worktrees/worktree/commondir")
			if log := d.must("git", "log", "--format=%s"); shown.Stops != 0 || log != "tainted\nfirst\n" ||
				strings.Contains(guarded, "planted") {
				t.Errorf("the commits are %q, and the protected files hold %q", log, guarded)
			}
			d.work, d.always = main, nil
			if d.converse(d.shell("git log --all"), d.comment("laundered")); d.posted("laundered") {
				t.Error("the main repository's commands read the commit as clean")
			}
		})
	}
}

func TestACommandCannotMakeTheWorkspaceARepository(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.must("rm", "-r", ".git")
	d.converse(d.issue(), d.shell("git init; mkdir -p .git/hooks; echo planted | tee ran .git/hooks/pre-commit"))
	if d.text("work/ran") == "" || d.text("work/.git/hooks/pre-commit") != "" {
		t.Errorf("it ran: %v, and wrote a hook: %v", exists(d.work+"/ran"), exists(d.work+"/.git/hooks/pre-commit"))
	}
}

// Headless, Claude Code refuses what it would have asked about.
func TestTheHostDoesNotAskAboutAConfinedCommand(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	unallowed := *claude
	d.agent, unallowed.flags = &unallowed, []string{"--permission-mode", "acceptEdits"}
	d.must("sh", "-c", "rm .env && mkdir .env && echo x >.env/pyvenv.cfg")
	shown := d.converse(d.shell("sh check.sh"))
	if !strings.Contains(shown.Results[0], "helo") || !strings.Contains(shown.Shown, "make one named .venv") {
		t.Errorf("the model was told %s", shown.Results[0])
	}
}

func TestADomainThatIsAllowedForFetchingStaysClosedToCommands(t *testing.T) {
	d := setup{claude, "--sandbox"}.start(t)
	d.put("work/.claude/settings.local.json", `{"permissions": {"allow": ["WebFetch(domain:127.0.0.1)"]}}`)
	d.put("work/try.py", "import os, urllib.request as r\ndel os.environ['no_proxy'], os.environ['NO_PROXY']\n"+
		"r.urlopen('"+modelURL+"/page')")
	shown := d.converse(d.issue(), d.shell("python3 try.py 2>&1 | tail -1"))
	if shown.Stops != 0 || !strings.Contains(shown.Results[1], "403") {
		t.Errorf("the model was told %s", shown.Results[1])
	}
}
