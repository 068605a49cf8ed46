// Package replay plays past conversations through the hooks, to count what they would have asked.
//
// It runs no tool. The hooks are installed in a temporary copy of the machine, which has an empty file for each one
// that a conversation names, and they answer there as they would for a host.
package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/internal/coding/host"
)

// tick is longer than the hooks allow for a file system's rounding of times. A model is never quicker than that.
const tick = 30 * time.Millisecond

// A need is what a command does that its call does not show.
type need struct {
	// outside says why it must leave the sandbox, if it must.
	outside    string
	readsForge bool
	changesGit bool
}

// A Question is one that the hooks put to the user, or a call that they refused.
type Question struct {
	Time time.Time `json:"time"`
	// Kind is the same for questions that have the same remedy.
	Kind string `json:"kind"`
	// Call is the tool, with its command, path or URL.
	Call   string `json:"call"`
	Reason string `json:"reason"`
}

// A stage is the copy of a machine.
type stage struct {
	host *host.Host
	site host.Site
	// root holds the copies of the folders that are mirrored. Other paths stay as they are, and are never written.
	root      *os.Root
	mirrored  []string
	workspace string
	touched   time.Time
}

// newStage installs the hooks for a user with this home folder and, unless it is nil, this policy.
func newStage(ctx context.Context, h *host.Host, home string, policy []byte) (*stage, error) {
	// Commands may write /tmp, so the hooks would not count them as confined if the home lay there.
	folder, err := os.MkdirTemp("/var/tmp", "labelseal-replay")
	if err != nil {
		return nil, err
	}
	folder = host.Resolve(folder)
	s := &stage{host: h.Replayed(), mirrored: []string{home}}
	if s.root, err = os.OpenRoot(folder); err != nil {
		return nil, errors.Join(err, os.Remove(folder))
	}
	s.site = host.Site{
		Root: folder, Home: s.place(home), State: s.place(home) + "/.labelseal", Program: folder + "/bin/envelope-tool",
		Getenv: func(name string) string { return map[string]string{h.WorkspaceVariable: s.workspace}[name] },
	}
	if err = os.MkdirAll(s.site.State, 0o700); err == nil && policy != nil {
		policy = bytes.ReplaceAll(policy, []byte(home+"/"), []byte(s.site.Home+"/"))
		err = os.WriteFile(hook.PolicyFile(s.site.State), policy, 0o600)
	}
	if err == nil {
		_, err = hook.Install(ctx, h, s.site, hook.Installation{Sandbox: new(h.CanConfine())})
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *stage) close() error { return errors.Join(s.root.Close(), os.RemoveAll(s.root.Name())) }

// place returns where a path of the user's machine lies on the stage.
func (s *stage) place(path string) string {
	clean := filepath.Clean(path)
	if slices.ContainsFunc(s.mirrored, func(folder string) bool { return host.Within(clean, folder) }) {
		return filepath.Join(s.root.Name(), "disk", clean)
	}
	return path
}

// original undoes [stage.place] in a text.
func (s *stage) original(text string) string {
	return strings.ReplaceAll(text, s.root.Name()+"/disk", "")
}

// touch makes a file on the stage, or changes its time. It does nothing for a path elsewhere, or one that cannot be.
func (s *stage) touch(path string) {
	name, err := filepath.Rel(s.root.Name(), path)
	if err != nil || s.root.MkdirAll(filepath.Dir(name), 0o700) != nil {
		return
	}
	s.touched = time.Now()
	if errors.Is(s.root.Chtimes(name, s.touched, s.touched), fs.ErrNotExist) {
		_ = s.root.WriteFile(name, []byte(map[string]string{".json": "{}"}[filepath.Ext(name)]), 0o600)
	}
}

func (s *stage) git(ctx context.Context, workspace string, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", s.place(workspace)}, args...)...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, output)
	}
	return nil
}

// furnish makes a repository for each workspace, and the files that were read before anything wrote them.
func (s *stage) furnish(ctx context.Context, all []host.Past) error {
	for _, past := range all {
		s.mirrored = distinct(append(s.mirrored, filepath.Clean(past.Workspace)))
		if _, err := os.Stat(s.place(past.Workspace) + "/.git"); err == nil {
			continue
		}
		if err := os.MkdirAll(s.place(past.Workspace), 0o700); err != nil {
			return err
		} else if err := s.git(ctx, past.Workspace, "init", "--quiet"); err != nil {
			return err
		}
	}
	var existing []string
	named := map[string]bool{}
	for _, past := range all {
		for _, step := range past.Steps {
			step, call := s.adapt(past, step)
			existing = append(existing, step.Cwd+"/.keep")
			for _, path := range call.Paths {
				if !named[path] && call.Action == host.Read {
					existing = append(existing, path)
				}
				named[path] = true
			}
		}
	}
	// The deepest come first, so that a name which has files below it is a folder.
	for _, path := range slices.Backward(distinct(existing)) {
		s.touch(path)
	}
	return nil
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// adapt moves a step to the stage, and says what it does there. The call's paths are absolute.
func (s *stage) adapt(past host.Past, step host.Step) (host.Step, host.Call) {
	step.Cwd = s.place(cmp.Or(step.Cwd, past.Workspace))
	payload, _ := s.host.Payload(host.BeforeTool, past.ID, step) // what cannot be parsed is no call
	event, err := s.host.Parse(s.site, payload)
	if err != nil {
		return step, host.Call{}
	}
	var moves []string
	for i, path := range event.Call.Paths {
		moves = append(moves, escaped(path), escaped(s.place(path)))
		event.Call.Paths[i] = filepath.Clean(host.Absolute(s.site.AtHome(s.place(path)), step.Cwd))
	}
	input := step.Input.Clone()
	_ = input.Format(jsontext.AllowInvalidUTF8(true)) // so that each path is spelled as by escaped
	step.Input = jsontext.Value(strings.NewReplacer(moves...).Replace(string(input)))
	return step, event.Call
}

// escaped returns a text as it stands inside a JSON string.
func escaped(text string) string {
	quoted, _ := json.Marshal(text, jsontext.AllowInvalidUTF8(true)) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// play returns the questions of one conversation, and answers each with yes. needOf is asked about each command.
func (s *stage) play(
	ctx context.Context, past host.Past, needOf func(host.Step, string) need,
) (asked []Question, err error) {
	s.workspace = s.place(past.Workspace)
	if _, err := s.send(ctx, host.Start, past.ID, host.Step{Cwd: s.workspace}); err != nil {
		return nil, err
	}
	for _, recorded := range past.Steps {
		step, call := s.adapt(past, recorded)
		if step.Tool == "" {
			if _, err := s.send(ctx, host.Prompt, past.ID, step); err != nil {
				return nil, err
			}
			continue
		}
		if call.Name == "" || call.Action == host.Read && s.host.Withholds(s.site, s.workspace, call.Paths[0]) {
			continue // the host rejects it before any hook
		}
		var n need
		if call.Action == host.Shell {
			n = needOf(recorded, call.Subject)
		}
		note := func(kind, reason string) {
			if reason != "" && !step.Unhooked {
				asked = append(asked, Question{
					Time: step.Time, Kind: kind, Reason: s.original(reason),
					Call: s.original(strings.TrimSpace(step.Tool + " " + call.Subject + strings.Join(call.Paths, " "))),
				})
			}
		}
		// A model tries a command inside the sandbox first.
		n.readsForge = n.readsForge && s.host.CanConfine()
		reason, refusedForge, err := s.call(ctx, past.ID, step, call, n)
		if note(kindOf(call), reason); refusedForge {
			n.outside = cmp.Or(n.outside, forgeRefused)
		}
		if err == nil && n.outside != "" && s.host.CanConfine() {
			reason, _, err = s.call(ctx, past.ID, step.Outside(), call, need{changesGit: n.changesGit})
			note(n.outside, reason)
		}
		if err != nil {
			return nil, err
		}
	}
	return asked, nil
}

func kindOf(call host.Call) string {
	if call.Server != "" {
		return "a server's tool"
	}
	return cmp.Or(map[host.Action]string{
		host.Write: "a write to a protected path",
		host.Fetch: "a fetch or a search", host.WebSearch: "a fetch or a search",
		host.Shell: "a command that no sandbox holds", host.Read: "a read", host.List: "a read",
	}[call.Action], "a built-in tool that we do not know")
}

// call runs the hooks around one call, and returns their objection, and whether its read of the forge was refused.
func (s *stage) call(
	ctx context.Context, id string, step host.Step, call host.Call, n need,
) (reason string, refusedForge bool, err error) {
	if call.Action == host.Shell {
		time.Sleep(time.Until(s.touched.Add(tick)))
	}
	output, err := s.send(ctx, host.BeforeTool, id, step)
	reason, refused := host.Objection(output)
	if err != nil || refused {
		return reason, refusedForge, err
	}
	if n.changesGit {
		s.touch(s.workspace + "/.git/COMMIT_EDITMSG")
	}
	for _, path := range call.Paths {
		if call.Action == host.Write {
			s.touch(path)
		}
	}
	if n.readsForge {
		read := hook.ForgeRead{Session: hook.SessionName(s.host, id), Workspace: s.workspace, Repository: ownRepository}
		if err := read.Label(ctx, s.host, s.site, func(context.Context) error { return nil }); err != nil {
			if _, denied := errors.AsType[*engine.Denial](err); !denied {
				return "", false, err
			}
			refusedForge = true
		}
	}
	_, err = s.send(ctx, host.AfterTool, id, step)
	return reason, refusedForge, err
}

func (s *stage) send(ctx context.Context, kind host.Kind, id string, step host.Step) ([]byte, error) {
	payload, err := s.host.Payload(kind, id, step)
	if err != nil {
		return nil, err
	}
	return hook.Run(ctx, s.host, s.site, bytes.NewReader(payload), func(error) {})
}
