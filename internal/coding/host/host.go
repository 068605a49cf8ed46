// Package host holds all that differs between coding agents: their payloads,
// their answers, their settings, and the evidence of their sandboxes. It knows
// nothing of labels.
package host

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/names"
)

// A Site is the user's machine, as a hook sees it.
type Site struct {
	// Home, State and Program are absolute paths.
	Home, State, Program string
	// Settings lists our own files in State, which may be links to elsewhere.
	Settings []string
	// Root is where the machine's own folders are: "/", except in tests.
	Root   string
	Getenv func(string) string
	// Environment holds every variable, as NAME=VALUE.
	Environment []string
	// Hooked says that a running host has started this process as its hook.
	Hooked bool
}

// A Host is one coding agent.
type Host struct {
	*hostfacts.Host
	// Limits lists what its hooks cannot see.
	Limits []string
	// ListsNames says that it shows a new model the names of files, as in git's status.
	ListsNames bool
	// LinuxSandboxNeeds lists the programs without which its sandbox cannot start.
	LinuxSandboxNeeds []string
	// Servers says what becomes of a server that a confined command starts, and WayOut how to run another command.
	Servers, WayOut string

	// instructions lists what the host loads unasked, in any folder above its work.
	instructions []string
	// imports matches an import in such a file. It is nil if the host has none, or announces each.
	imports *regexp.Regexp
	events  []hookEvent
	tools   map[string]builtin
	dialect dialect
	// shell returns the one in which the host runs a hook's command.
	shell func(Site) string
	// verdict and managedFile are nil for a host that we cannot ask about its settings, or put in the machine's.
	verdict     func(ctx context.Context, h *Host, site Site) error
	managedFile func(Site) string
	// handler returns the settings that run a command as a hook.
	handler func(command string) handler
	// asks says that the host can put a question to its user, and never hangs on
	// one. mayAsk says that it can if a user is there.
	asks, mayAsk bool
	// nestsExtras says that its settings also name the instruction files that it loads from the folders of a
	// call's paths.
	nestsExtras bool
	// hostedSearch says that the model can search the web with no hook.
	hostedSearch bool

	serverTool func(*Host, *payload) (server, tool string)
	answer     func(event *Event, decision, reason string) answer
	// refine corrects a call whose meaning depends on its arguments.
	refine func(*Event) error
	// extras keeps scanning after an error: the fallback covers taints, but not secrets.
	extras func(h *Host, site Site, event *Event) (extras, error)
	// overlooked is nil for a host that loads its instructions from outside its sandbox.
	overlooked func(h *Host, site Site, workspace string) []string
	// inherited is nil for a host whose events announce every history.
	inherited func(ctx context.Context, event *Event, bookmarks store.Store) (bool, error)
	// lateOutput is nil for a host whose events announce all that a command in the background says.
	lateOutput func(h *Host, site Site, workspace string) string
	// include adds what only this host puts in a prompt or a skill.
	include func(h *Host, site Site, event *Event, in *Inclusions)
	// ending reads a line of the transcript that names a call.
	ending func(call *Trace, line []byte) Ending
	// allowedSites is nil for a host whose rules name no sites.
	allowedSites func(h *Host, site Site, workspace string) []string
	// userCommand is in each line of a transcript that shows a command of the user's own.
	userCommand string
	// records lists what else, in its folder, holds conversations' words besides the transcripts.
	records []string
	// obstacles lists what stops the installed hooks from running.
	obstacles func(h *Host, site Site, workspace string) []string

	// configured returns the sandbox that the settings describe. running, if
	// set, returns the one that holds a command.
	configured func(h *Host, site Site, workspace string) Sandbox
	running    func(ctx context.Context, h *Host, site Site, event *Event, bookmarks store.Store) Sandbox
	// searching, if set, returns the one that holds a call which reads folders.
	searching func(h *Host, site Site, event *Event) Sandbox
	// The rest is nil for a host whose sandbox cannot confine a command.
	tighten func(h *Host, site Site, rules Rules, files *changes) error
	// prepare writes the script that runs before each command.
	prepare func(h *Host, site Site, workspace string, rules Rules) error
	// hidesVariable returns a test for the variables that a confined command does not see.
	hidesVariable func(h *Host, site Site, workspace string) func(name string) bool
	// overrides, if set, lists the user's choices that what tighten added now overrides.
	overrides func(h *Host, site Site) []string
}

type hookEvent struct {
	name string
	kind Kind
}

// A handler is one hook, as all the hosts' settings write it.
type handler struct {
	Type      string `json:"type"`
	Name      string `json:"name,omitempty"`
	Command   string `json:"command"`
	Timeout   int    `json:"timeout"`
	OnFailure string `json:"onFailure,omitempty"`
}

// timeoutSeconds is how long a host waits for a hook. Some then run the call.
const timeoutSeconds = 60

// All lists the hosts.
func All() []*Host { return []*Host{claude, codex, gemini} }

// Named returns the host that --host names.
func Named(name string) (*Host, error) {
	for _, h := range All() {
		if h.IsNamed(name) {
			return h, nil
		}
	}
	return nil, fmt.Errorf("there is no host %s; give %s", names.Quote(name), hostfacts.Choices(hostfacts.WithHooks))
}

// Asks reports whether a denial can be put to the user. Attended is the user's
// word that they never run the host headless.
func (h *Host) Asks(attended bool) bool { return h.asks || h.mayAsk && attended }

// CanConfine reports whether the host's sandbox can be made to confine a command.
func (h *Host) CanConfine() bool { return h.tighten != nil }

// Overrides lists the choices, made since the installation, that our settings override.
func (h *Host) Overrides(site Site) []string {
	if h.overrides == nil {
		return nil
	}
	return h.overrides(h, site)
}

// Folder returns the folder of the user's settings.
func (h *Host) Folder(site Site) string {
	return h.UserFolder(site.Home, site.Getenv(h.FolderVariable))
}

// HooksFile returns the file of the user's settings that holds hooks.
func (h *Host) HooksFile(site Site) string { return filepath.Join(h.Folder(site), h.HooksName) }
