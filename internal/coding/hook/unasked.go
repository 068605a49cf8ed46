package hook

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/hostfacts"
)

// This file labels what a host does with no tool's hook: the user's own commands, and what a prompt or a skill
// pulls in.

// catchUp takes in what has happened since the conversation's last hook.
func (c *conversation) catchUp(ctx context.Context) error {
	event, session := c.event, c.session.Name()
	if event.Kind != host.Start && event.Kind != host.Prompt && event.Kind != host.BeforeTool {
		return nil
	}
	err := c.closeEnded(ctx, event.Prompt, func(open openCall) bool {
		return open.Session == session || open.Workspace == event.Workspace
	})
	if event.Kind == host.BeforeTool {
		err = errors.Join(err, c.countOpenCalls(ctx, session))
	}
	if event.Kind != host.Start {
		err = errors.Join(err, c.takeInUserCommand(ctx))
	}
	return err
}

// takeInUserCommand labels the output of a command that the user ran, which no sandbox held.
func (c *conversation) takeInUserCommand(ctx context.Context) error {
	place, err := c.host.UserCommand(ctx, c.event, c.database)
	if err != nil || place == 0 {
		return err
	}
	if last, err := load[heard](ctx, c.database, c.heardKey()); err != nil || last != nil && last.Command == place {
		return err
	}
	if err := c.takeIn(ctx, arrival(shellTool, ""), listEverything()); err != nil {
		return err
	}
	return c.hear(ctx, func(h *heard) { h.Command = place })
}

// takeInPrompt labels what a prompt pulls in. If it is the user's own words, it also notes the sites that it names.
func (c *conversation) takeInPrompt(ctx context.Context) error {
	if c.event.Prompt == "" {
		return nil
	}
	included := c.host.Inclusions(c.site, c.event)
	reads := c.including(ctx, included)
	if included.Runs {
		command := *c
		command.event = c.event.AsCommand()
		in, err := command.intent(ctx)
		if err != nil {
			return err
		}
		if reads = append(reads, in.reads...); len(in.gaps) != 0 {
			reads = append(reads, arrival(shellTool, ""))
		}
	}
	author, err := load[subagent](ctx, c.database, c.scheduleKey(c.event.Prompt))
	if author != nil {
		reads = append(reads, step{session: author.Session})
	} else if err == nil {
		err = c.hearSites(ctx)
	}
	return errors.Join(err, c.takeIn(ctx, reads...))
}

func (c *conversation) including(ctx context.Context, included host.Inclusions) []step {
	var paths []string
	for _, path := range included.Files {
		paths = append(paths, host.Absolute(c.site.AtHome(path), c.event.Cwd))
	}
	reads := c.loading(ctx, nil, paths)
	for _, server := range distinct(included.Servers) {
		read := arrival(toolName(&host.Call{Server: server, Name: "resource"}), "")
		isServer := func(name string) bool { return hostfacts.SameServer(server, name) }
		if slices.ContainsFunc(c.options.Gateways, isServer) {
			read = arrival(unseenSource, "") // only the gateway saw its label
		}
		reads = append(reads, read)
	}
	return reads
}

// taskIntent is for a tool that stays inside the conversation, unless it loads a skill that runs commands.
func (c *conversation) taskIntent(ctx context.Context) (in intent, err error) {
	included := c.host.Inclusions(c.site, c.event)
	if in.act = newStep(taskTool, arguments{}); included.Runs {
		c.event = c.event.AsCommand()
		in, err = c.intent(ctx)
	}
	in.reads = append(in.reads, c.including(ctx, included)...)
	return in, err
}

// followSchedule records who wrote a prompt that the host will send as if the user had, perhaps after a clear.
func (c *conversation) followSchedule(ctx context.Context) error {
	if c.event.Call.Schedules == "" || c.event.Kind != host.BeforeTool {
		return nil
	}
	return change(ctx, c.database, c.scheduleKey(c.event.Call.Schedules), sessionTTL, func(*subagent) *subagent {
		return &subagent{Session: c.session.Name()}
	})
}

func (c *conversation) scheduleKey(prompt string) store.Key {
	return c.subagentKey(digest(c.event.Workspace, strings.TrimSpace(prompt)))
}

// takeInNewNames labels the names of files that a host lists for a new model, and that an agent may have chosen.
func (c *conversation) takeInNewNames(ctx context.Context) error {
	repository := host.RepositoryOf(c.site, c.event.Workspace)
	if _, err := os.Stat(filepath.Join(repository.Common, "objects")); !c.host.ListsNames || repository.Top == "" ||
		errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	top := entryNames([]string{repository.Top})
	files, err := c.describeFiles(ctx, top[0])
	if err != nil || len(files.Entries)+unfinishedIn(files) == 0 {
		return err
	}
	var reads []step
	add := func(name string) {
		if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' { // git quotes as Go does
			name = unquoted
		}
		if path := filepath.Join(repository.Top, name); len(reads) <= maxInspected {
			reads = append(reads, c.reading(ctx, listTool, []string{path}))
		}
	}
	err = errors.Join(
		c.git(ctx, repository, "", add, "ls-files",
			"--others", "--exclude-standard", "--directory", "--no-empty-directory"),
		c.git(ctx, repository, "", add, "diff-index", "--cached", "--name-only", "--diff-filter=A", "HEAD", "--"))
	if err != nil || len(reads) > maxInspected {
		reads = []step{newStep(listTool, arguments{Paths: top})}
	}
	return c.database.Batch(ctx, func(ctx context.Context) error { return c.takeIn(ctx, reads...) })
}

// takeInHostedSearch comes before a call is judged, as the model may have searched since the last. So may a subagent,
// which can answer with no call of its own.
func (c *conversation) takeInHostedSearch(ctx context.Context) error {
	own := c.host.SearchLog(c.event)
	if own == "" || c.event.Kind != host.BeforeTool {
		return nil
	}
	logs := []string{own}
	known, err := load[heard](ctx, c.database, c.heardKey())
	if known != nil && known.Delegated {
		logs = append(logs, host.SubagentLogs(c.event)...)
	} else if err == nil && strings.HasSuffix(c.event.Call.Name, "spawn_agent") {
		err = c.hear(ctx, func(h *heard) { h.Delegated = true })
	}
	for i := 0; i < len(logs) && err == nil; i++ {
		var searched bool
		if searched, err = host.Searched(ctx, c.event, logs[i], c.database); searched {
			return c.takeIn(ctx, arrival(searchTool, ""))
		}
	}
	return err
}
