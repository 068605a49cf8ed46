package hook

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/labelseal/labelseal/internal/coding/host"
)

const shellLoss = "a command can then fetch an outsider's text, read a secret or change our policy, " +
	"and nothing that follows is stopped for it"

func (r *Report) examineCommands(ctx context.Context, g *Guard, h *host.Host) {
	shell, _ := g.engine.Policy().Sink(shellTool)
	tolerated := shell.Tolerates.Tolerates("shell")
	if tolerated {
		r.add(Weak, "commands", "the policy tolerates those that no sandbox holds: %s", shellLoss)
	}
	if cause := h.LateOutput(g.site, r.Workspace); cause != "" {
		r.add(Limit, "commands", "one in the background can speak after a clear, so a clear or a resume "+
			"takes on the taints of all files: %s", cause)
	}
	box := h.Sandbox(g.site, r.Workspace, g.rules)
	var failure error
	if h.CanConfine() {
		failure = h.TrySandbox(ctx)
	}
	switch {
	case failure != nil && box.Off:
		r.add(Weak, "commands", `the sandbox is off, and will not start here: %v. Then run "%s --sandbox"`,
			failure, h.InstallCommand(g.site))
	case failure != nil:
		r.add(Weak, "commands", `the sandbox will not start, so no command can run: %v. Or run "%s --sandbox=false"`,
			failure, h.InstallCommand(g.site))
		return
	case len(box.Gaps) == 0:
		r.add(Sound, "commands", "the sandbox starts and confines them, so they run after any taint")
		r.examineWork(ctx, g, h, box)
		return
	default:
		for _, gap := range box.Gaps {
			r.add(Weak, "commands", "they are not confined: %s", gap)
		}
	}
	if !tolerated {
		r.add(Weak, "commands", `until they are confined, each after the first needs your yes; "%s --tolerate-shell" `+
			`ends that, but %s`, h.InstallCommand(g.site), shellLoss)
	}
}

// examineWork names what a confined command can read though it should not, and what it cannot do.
func (r *Report) examineWork(ctx context.Context, g *Guard, h *host.Host, box host.Sandbox) {
	for _, e := range g.exposures(ctx, h, box, r.Workspace, true) {
		if e.text != "" {
			r.add(Weak, "commands", "their output counts as a secret, because %s", e.text)
		}
	}
	if lacks := box.Lacks(h, g.site, r.Workspace); lacks != "" {
		r.add(Weak, "commands", "%s", lacks)
	}
	if command := h.StartCommand(g.site, r.Workspace); command != "" {
		r.add(Limit, "commands", `.git is a file here, so start %s with "%s"`, h.Title, command)
	}
	if folders := box.Unreachable(g.site); len(folders) != 0 {
		r.add(Limit, "commands", `they cannot run the programs in %s; "%s --allow-read FOLDER" opens one`,
			host.Some(folders), h.InstallCommand(g.site))
	}
	r.add(Limit, "commands", "%s", h.Servers)
	repository := host.RepositoryOf(g.site, r.Workspace)
	if repository.Top == "" {
		r.add(Limit, "commands", `they cannot make a repository here; run "git init" yourself`)
		return
	}
	if repository.SignsCommits() {
		r.add(Limit, "commands", "they cannot reach your signing key, so git commit fails; have the agent give "+
			"--no-gpg-sign and sign before you push, or commit yourself")
	}
	var tracked []string
	_ = g.git(ctx, repository, "", func(name string) { // exposures has reported a fault
		tracked = append(tracked, filepath.Join(repository.Top, name))
	}, "ls-files")
	filter := filterOf(g.rules.Secrets)
	if tracked = slices.DeleteFunc(tracked, func(path string) bool {
		return !filter.passes(filepath.Base(path)) || !host.Within(path, r.Workspace) || box.Shows(path)
	}); len(tracked) != 0 {
		r.add(Limit, "commands", `git tracks %s, which the sandbox hides, so "git add -A", "git commit -a" and `+
			`"git stash" fail; "git update-index --skip-worktree FILE" has git pass over one`, host.Some(tracked))
	}
}
