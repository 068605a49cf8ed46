package commits

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// An entry is a commit, or a line of the reflog.
type entry struct{ id, author, action string }

func (c Checkout) log(ctx context.Context, revisions []string, options ...string) (entries []entry, err error) {
	lines, err := c.git(ctx, revisions, append([]string{
		"log", "--no-show-signature", "--format=%H%x00%at %ae %an%x00%gs", "--ignore-missing", "--stdin",
	}, options...)...)
	for _, line := range lines {
		if fields := strings.Split(line, "\x00"); len(fields) == 3 {
			entries = append(entries, entry{fields[0], fields[1], fields[2]})
		}
	}
	return entries, err
}

// git runs where no sandbox holds it, so it takes no program from the checkout, and reaches no network.
func (c Checkout) git(ctx context.Context, input []string, arguments ...string) (lines []string, err error) {
	cmd := exec.CommandContext(ctx, c.program(), append([]string{
		"--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "core.commitGraph=false",
		"--git-dir", c.own, "--work-tree", c.Top,
	}, arguments...)...)
	cmd.Dir = c.Top
	if input != nil {
		cmd.Stdin = strings.NewReader(strings.Join(input, "\n") + "\n")
	}
	cmd.Env = []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0", "GIT_GRAFT_FILE="}
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s in %s: %w", arguments[0], c.Top, err)
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), nil
}

func (c Checkout) program() string {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(folder, "git"))
		target, _ := filepath.EvalSymlinks(path)
		top := c.Top + string(filepath.Separator)
		if err == nil && filepath.IsAbs(path) && !strings.HasPrefix(path, top) && !strings.HasPrefix(target, top) {
			return path
		}
	}
	return "/usr/bin/git"
}
