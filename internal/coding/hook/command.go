package hook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/coding/host"
)

func (c *conversation) commandIntent(ctx context.Context, call *host.Call) (intent, error) {
	box := c.host.CommandSandbox(ctx, c.site, c.event, c.rules, c.database)
	in := intent{gaps: box.Gaps, lasts: true}
	tool, readable, written := shellTool, rule.WholeStore(), []string{c.event.Workspace}
	if len(box.Gaps) == 0 {
		tool, readable = confinedTool, entryNames(box.Reads())
		for _, path := range box.Strays() {
			anywhere := listEverything()
			anywhere.response.Changed = c.lastChange([]string{path})
			in.reads = append(in.reads, anywhere)
		}
	}
	in.reads = append(in.reads, newStep(listTool, arguments{Paths: readable}))
	if c.event.Kind == host.AfterTool {
		return in, nil
	}
	if len(box.Gaps) != 0 {
		if err := c.forgetSurvey(ctx); err != nil {
			return in, err
		}
	} else if paths := c.exposed(ctx, box); paths != nil {
		in.reads = append(in.reads, newStep(readTool, arguments{Paths: entryNames(paths)}))
	}
	if err := c.offerForge(box); err != nil {
		return in, err
	}
	if box.Outdated {
		in.warning = "labelseal: commands are not confined, since " + box.Gaps[0]
	}
	if cwd := host.Resolve(c.event.Cwd); !host.Within(cwd, c.event.Workspace) {
		written = append(written, cwd)
	}
	written = append(written, ownGitFolder(c.site, c.event.Workspace)...)
	in.act = newStep(tool, arguments{
		Command: call.Subject, Paths: entryNames(written), Folder: c.event.Cwd, Input: canonical(call.Input),
	})
	in.act.request.Program = engine.Program{Reads: readable, Began: c.now()}
	return in, nil
}

// ownGitFolder returns the folder that a linked worktree has in its main repository. Its label stands for all that
// the worktree's commands write in that repository, so that clearing one worktree clears no other.
func ownGitFolder(site host.Site, workspace string) []string {
	if r := host.RepositoryOf(site, workspace); r.Top == workspace && !host.Within(r.Own, workspace) {
		return []string{r.Own}
	}
	return nil
}

// worktreeReads returns the read that takes in those labels, for a path inside a repository's .git.
func (c *conversation) worktreeReads(path string) []step {
	top, _, inside := strings.Cut(path, "/.git/")
	if !inside {
		return nil
	}
	paths := []string{top + "/.git/worktrees"}
	if ownGitFolder(c.site, c.event.Workspace) != nil { // earlier releases labelled only the worktree itself
		paths = append(paths, c.event.Workspace)
	}
	read := newStep(listTool, arguments{Paths: entryNames(paths)})
	read.response.Changed = c.lastChange([]string{path})
	return []step{read}
}

// discardScratch deletes what commands have cached in a workspace, which no review could cover. With no workspace,
// it does so in each that is tainted.
func (g *Guard) discardScratch(ctx context.Context, workspace string) error {
	files, err := g.engine.DescribeStore(ctx, filesStore, "")
	folders := []string{workspace}
	for _, entry := range files.Entries {
		folders = append(folders, pathOf(entry.Path))
	}
	for _, folder := range folders {
		scratch := filepath.Join(folder, host.Scratch)
		if _, missing := os.Lstat(scratch); missing == nil && folder != "" && host.Within(folder, workspace) {
			err = errors.Join(err, removeAll(scratch))
		}
	}
	return err
}

// removeAll also removes read-only folders, such as those of a cache of Go modules.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry os.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the next try reports what is left
		}
		return nil
	})
	return os.RemoveAll(path)
}

// sandboxNotes tells a new model how to work in the sandbox, and its user what they must do about it.
func (c *conversation) sandboxNotes() (note, warning string) {
	h, workspace := c.host, c.event.Workspace
	box := h.Sandbox(c.site, workspace, c.rules)
	if box.Outdated {
		return "", "labelseal: commands are not confined, since " + box.Gaps[0]
	} else if len(box.Gaps) != 0 {
		return "", ""
	}
	note = fmt.Sprintf("Your commands run in a sandbox with no network. They read only this workspace and the "+
		"toolchains, see no secret files or variables, and write only this workspace. Put temporary files in $TMPDIR "+
		"(%s), not /tmp. %s Commands cannot change CI files, git's hooks and settings or agents' instructions, nor "+
		"run git init or git worktree add. Empty files of such names are the sandbox's own, so leave them. "+
		"If git fails on a hidden file that it tracks, leave that out, as in: git add -A -- ':!.env'. "+
		"If a command needs more, such as a push, a download or a signed commit, %s. To let commands read another "+
		`folder or a variable, the user runs "%s" with --allow-read or --allow-variable.`,
		filepath.Join(workspace, host.Scratch, "tmp"), h.Servers, h.WayOut, h.InstallCommand(c.site))
	note += forgeNote
	if command := h.StartCommand(c.site, workspace); command != "" {
		note += ` In this worktree, commands work only if the user has started you with "` + command + `".`
	}
	if lacks := box.Lacks(h, c.site, workspace); lacks != "" {
		return note + " In this workspace, " + lacks + ".", "labelseal: " + lacks
	}
	return note, ""
}
