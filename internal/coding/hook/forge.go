package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/coding/forge"
	"github.com/labelseal/labelseal/internal/coding/host"
)

const (
	forgeTool = builtinPrefix + "forge"
	// forgeIdle is how long a reader outlasts the start of its conversation's latest command.
	forgeIdle = time.Hour
	// forgeNote is for a new model.
	forgeNote = " If gh is installed, it reads this repository's pull requests, issues and CI runs from inside the " +
		"sandbox, gh api included, so do not leave the sandbox for that."
)

func forgeFolder(site host.Site) string { return filepath.Join(site.State, "hook", "forge") }

// pinFile lists the repositories that a workspace had before its first confined command, one on each line. That is a
// stored format. A sandbox protects git's config, but a command can make git use another.
func pinFile(site host.Site, workspace string) string {
	return filepath.Join(forgeFolder(site), digest(workspace)+".repositories")
}

// pinned returns the nearest such list, since the commands of a workspace above could have made this one.
func pinned(site host.Site, folder string) (repositories []string, found bool) {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if text, err := os.ReadFile(pinFile(site, folder)); !errors.Is(err, fs.ErrNotExist) {
			return strings.Fields(string(text)), true
		}
	}
	return nil, false
}

// remotes returns the repositories that a workspace's git config names now.
func remotes(site host.Site, workspace string) []forge.Repository {
	return forge.Own(host.RepositoryOf(site, workspace).Config(), forge.Hosts(site.Getenv))
}

func pin(site host.Site, workspace string, own []forge.Repository) error {
	var text []byte
	for _, repository := range own {
		text = fmt.Appendln(text, repository)
	}
	if err := os.MkdirAll(forgeFolder(site), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(pinFile(site, workspace), text, 0o600)
}

// PinForge lets a workspace's commands read the repositories that its remotes name now, and returns those.
func PinForge(site host.Site, workspace string) ([]forge.Repository, error) {
	own := remotes(site, workspace)
	if len(own) == 0 {
		return nil, errors.New("no remote here is on github.com, or on a host that gh is logged in to")
	}
	if _, err := forge.Find(site.Getenv, host.Writing(workspace).CanChange); err != nil {
		return nil, err
	}
	return own, pin(site, workspace, own)
}

// A forgeReader is the process that runs gh for one conversation's confined commands.
type forgeReader struct {
	Host, Session, Workspace string
	// Name is what the commands call the conversation, and Process the host's.
	Name    string
	Process int
	GH      forge.GH
}

// lockFile is locked while the reader runs. Its time is that of the latest command.
func (r forgeReader) lockFile(site host.Site) string {
	return filepath.Join(forgeFolder(site), digest(r.Session, r.Workspace, r.Name)+".lock")
}

// offerForge starts the conversation's reader before a confined command, unless it runs or could read nothing.
func (c *conversation) offerForge(box host.Sandbox) error {
	site, workspace := c.site, c.event.Workspace
	r := forgeReader{Host: c.host.Name, Session: c.session.Name(), Workspace: workspace}
	r.Name = c.host.CommandsCall(c.event)
	if !site.Hooked || len(box.Gaps) != 0 || renew(r.lockFile(site)) {
		return nil
	}
	own := remotes(site, workspace)
	if _, found := pinned(site, workspace); !found {
		if err := pin(site, workspace, own); err != nil {
			return err
		}
	}
	if len(own) == 0 {
		return nil
	}
	// With no reader, the command still runs, and its gh gives advice.
	var err error
	r.Process = c.host.ProcessID(c.event)
	if r.GH, err = forge.Find(site.Getenv, box.CanChange); err == nil && r.Process > 0 {
		if job, err := json.Marshal(r); err == nil {
			command := []string{site.Program, "hook", "forge", "--state", site.State, "--serve", string(job)}
			_ = detach(r.lockFile(site), command, r.GH.Environment)
		}
	}
	return nil
}

// ServeForge is the reader that a hook has started for a job. It ends with the host.
func ServeForge(ctx context.Context, site host.Site, job string) error {
	var r forgeReader
	if err := json.Unmarshal([]byte(job), &r); err != nil {
		return err
	}
	h, err := host.Named(r.Host)
	if err != nil {
		return err
	}
	r.GH.Environment = site.Environment
	lock := r.lockFile(site)
	defer os.Remove(lock)
	forge.Server{
		Workspace: r.Workspace, Folder: host.Scratch, Name: r.Name,
		Wanted: func() bool {
			info, err := os.Stat(lock)
			return err == nil && time.Since(info.ModTime()) < forgeIdle && isRunning(r.Process)
		},
		Answer: func(ctx context.Context, request forge.Request) forge.Answer {
			answer, err := r.read(ctx, h, site, request)
			if err != nil {
				advice := fmt.Appendf(nil, "gh: in the sandbox, %v. If you need more, %s.", err, h.WayOut)
				return forge.Answer{Status: 1, Stderr: advice}
			}
			return answer
		},
	}.Serve(ctx)
	return nil
}

// place returns what the workspace's commands may read.
func (r forgeReader) place(site host.Site, request forge.Request) (forge.Place, error) {
	allowed, _ := pinned(site, r.Workspace)
	own := remotes(site, r.Workspace)
	for _, repository := range own {
		if !slices.Contains(allowed, repository.String()) {
			return forge.Place{}, fmt.Errorf(`the remote %s is new here; to have it read, the user runs `+
				`"envelope-tool hook forge" in %s`, repository, r.Workspace)
		}
	}
	return forge.Place{Own: own, Head: request.Head, HeadURL: request.HeadURL}, nil
}

// read returns gh's answer only once the conversation and the workspace have its label.
func (r forgeReader) read(
	ctx context.Context, h *host.Host, site host.Site, request forge.Request,
) (answer forge.Answer, err error) {
	place, err := r.place(site, request)
	if err != nil {
		return answer, err
	}
	translated, repository, err := place.Translate(request.Arguments)
	if err != nil {
		return answer, err
	}
	read := ForgeRead{r.Session, r.Workspace, "gh " + strings.Join(translated, " "), repository}
	err = read.Label(ctx, h, site, func(ctx context.Context) (err error) {
		answer, err = r.GH.Run(ctx, translated, repository, forgeFolder(site))
		return err
	})
	return answer, err
}

// A ForgeRead is one use of gh by a confined command.
type ForgeRead struct {
	Session, Workspace, Command string
	Repository                  forge.Repository
}

// Label calls run if the policy allows the read, and gives the conversation and the workspace its label.
func (r ForgeRead) Label(ctx context.Context, h *host.Host, site host.Site, run func(context.Context) error) error {
	g, err := readSettings(ctx, site)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := g.addProjectRules(r.Workspace); err != nil {
		return err
	}
	if err := g.startEngine(ctx, func(error) {}); err != nil {
		return err
	}
	c := &conversation{Guard: g, host: h, event: &host.Event{Workspace: r.Workspace}}
	c.session = g.engine.Session(r.Session)
	// Any command in the workspace could have made the request. All that those know is in the workspace's label.
	written := entryNames(append(ownGitFolder(site, r.Workspace), r.Workspace))
	if err := c.takeIn(ctx, newStep(listTool, arguments{Paths: written})); err != nil {
		return err
	}
	call, err := c.session.Egress(ctx, newStep(forgeTool, arguments{Command: r.Command}).request)
	if denial, denied := errors.AsType[*engine.Denial](err); denied {
		return fmt.Errorf("nothing may go to the forge now: %w", denial)
	} else if err != nil {
		return err
	}
	var failure error
	if _, err := call.RunSeen(ctx, func(ctx context.Context, _ engine.Attempt) (engine.Response, error) {
		failure = run(ctx)
		return engine.Response{Peer: r.Repository.String()}, failure
	}); err != nil {
		return cmp.Or(failure, err)
	}
	// The command began with a lower label. This raises that of each file that changes from now on.
	write := newStep(confinedTool, arguments{Command: r.Command, Paths: written})
	write.request.Program = engine.Program{Began: c.now()}
	return c.takeIn(ctx, write)
}
