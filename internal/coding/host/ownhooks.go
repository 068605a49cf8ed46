package host

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/terminal"
)

// launcher turns any failure of our program, such as being missing or killed, into the one answer that stops a call
// in every host. It takes no shell from the PATH, where a confined command may have put one. It is a stored format,
// since we know the hooks of earlier releases by it.
const launcher = `/bin/sh -c '"$0" "$@" || ` +
	`{ echo "labelseal: the hook failed; run envelope-tool hook doctor" >&2; exit 2; }' `

// shellWord matches what [Site.shellPath] writes.
const shellWord = `((?:[\w./:=@+~-]|'[^']*'|\\')+)`

var (
	// ownCommand matches the whole command of one of our hooks, and captures its program and its state folder.
	ownCommand = lazy.Regexp("^" + regexp.QuoteMeta(launcher) + shellWord + ` hook run --host \w+ --state ` +
		shellWord + "$")
)

// Portable writes a path in the home folder with "~", so that it holds on each machine that shares the settings.
func (s Site) Portable(path string) string {
	if rest, found := strings.CutPrefix(path, strings.TrimSuffix(s.Home, "/")+"/"); found {
		return "~/" + rest
	}
	return path
}

func (s Site) shellPath(path string) string {
	if rest, found := strings.CutPrefix(s.Portable(path), "~/"); found {
		return "~/" + terminal.ShellWord(rest)
	}
	return terminal.ShellWord(path)
}

// programLink returns the link through which the hooks run our program. So the settings do not depend on where a
// machine keeps the program, and Codex's trust in the hooks outlasts a move.
func programLink(state string) string { return filepath.Join(state, "hook", "envelope-tool") }

// BehindLink returns the program that a hook runs, if path is the link to it in a state folder. Else it returns path.
func BehindLink(state, path string) string {
	if target, err := os.Readlink(path); err == nil && Resolve(filepath.Dir(path)) == Resolve(state+"/hook") {
		return Absolute(target, filepath.Dir(path))
	}
	return path
}

// linkProgram replaces the link in one step, as hooks may be running.
func linkProgram(site Site) (changed []string, err error) {
	link := programLink(site.State)
	if target, _ := os.Readlink(link); target == site.Program {
		return nil, nil
	}
	fresh := fmt.Sprint(link, ".", os.Getpid())
	if err := os.Symlink(site.Program, fresh); err != nil {
		return nil, err
	}
	return []string{link}, os.Rename(fresh, link)
}

// addHooks puts each of our hooks where the earlier one was. Codex trusts a hook by its place in the list, so
// moving ours would switch off those of other programs too.
func (h *Host) addHooks(site Site, d *document, earlier []installedHook) {
	command := launcher + site.shellPath(programLink(site.State)) + " hook run --host " + h.Name +
		" --state " + site.shellPath(site.State)
	group, err := json.Marshal(map[string][]handler{"hooks": {h.handler(command)}})
	d.err = cmp.Or(d.err, err)
	edits := d.edits
	for _, event := range h.events {
		index := math.MaxInt
		if i := slices.IndexFunc(earlier, func(hook installedHook) bool { return hook.event == event.name }); i >= 0 {
			index = earlier[i].group
		}
		d.insert("/hooks/"+event.name, index, string(group))
	}
	d.edits = edits // a hook shows by itself that it is ours
}

// An installedHook is one of ours, and its place in the settings.
type installedHook struct {
	handler
	event        string
	group, index int
	// narrowed says that someone has made it skip some calls, or not hold them up.
	narrowed bool
}

// ownHooks finds ours under any event, since another release may use other events.
func (d *document) ownHooks() (found []installedHook) {
	for _, event := range d.names("/hooks") {
		for g := 0; d.root.Find(fmt.Sprint("/hooks/", event, "/", g)) != nil; g++ {
			at := fmt.Sprint("/hooks/", event, "/", g)
			var matcher string
			d.decode(at+"/matcher", &matcher)
			for i := 0; d.root.Find(fmt.Sprint(at, "/hooks/", i)) != nil; i++ {
				hook := installedHook{event: event, group: g, index: i}
				var options struct {
					Async bool   `json:"async"`
					If    string `json:"if"`
				}
				d.decode(fmt.Sprint(at, "/hooks/", i), &hook.handler, &options)
				if ownCommand().MatchString(hook.Command) {
					hook.narrowed = cmp.Or(matcher, "*") != "*" || options.Async || options.If != ""
					found = append(found, hook)
				}
			}
		}
	}
	return found
}

// removeOwnHooks also removes the lists that held nothing else.
func (d *document) removeOwnHooks() {
	for _, hook := range slices.Backward(d.ownHooks()) {
		group := fmt.Sprint("/hooks/", hook.event, "/", hook.group)
		if d.remove(fmt.Sprint(group, "/hooks/", hook.index)); d.root.Find(group+"/hooks/0") == nil {
			d.remove(group)
			d.removeIfEmpty("/hooks/" + hook.event)
			d.removeIfEmpty("/hooks")
		}
	}
}

// installedIn returns those of our hooks in a file that the host would run as we wrote them.
func (h *Host) installedIn(file string) ([]installedHook, error) {
	d, err := h.load(file)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(d.ownHooks(), func(hook installedHook) bool {
		wanted := h.handler(hook.Command)
		return hook.narrowed || hook.Type != wanted.Type || hook.Timeout < wanted.Timeout ||
			!strings.Contains(hook.Command, " --host "+h.Name+" ")
	}), nil
}

func (h *Host) installed(site Site) ([]installedHook, error) { return h.installedIn(h.HooksFile(site)) }

// lacking lists the events for which none of some hooks runs.
func (h *Host) lacking(hooks []installedHook) (events []string) {
	for _, event := range h.events {
		if !slices.ContainsFunc(hooks, func(hook installedHook) bool { return hook.event == event.name }) {
			events = append(events, event.name)
		}
	}
	return events
}

// InUse lists the hosts whose settings name our hooks, even if the host would not load them.
func InUse(site Site) []*Host {
	return slices.DeleteFunc(All(), func(h *Host) bool {
		text, _ := readSettings(h.HooksFile(site))
		return !strings.Contains(string(text), " hook run --host "+h.Name+" --state ") && h.managedHooks(site) == nil
	})
}

// Command returns the program and the state folder of the installed hook, if there is one.
func (h *Host) Command(site Site) (program, state string) {
	installed, _ := h.installed(site) // Obstacles reports a fault
	if len(installed) == 0 {
		return "", ""
	}
	unquote := strings.NewReplacer(`'\''`, "'", "'", "").Replace
	words := ownCommand().FindStringSubmatch(installed[0].Command)
	state = site.AtHome(unquote(words[2]))
	return BehindLink(state, site.AtHome(unquote(words[1]))), state
}

// Obstacles lists what keeps the host from running our hooks in a workspace.
func (h *Host) Obstacles(site Site, workspace string) []string {
	installed, err := h.installed(site)
	if err != nil {
		return []string{err.Error()}
	}
	if missing := h.lacking(append(installed, h.managedHooks(site)...)); missing != nil {
		return []string{fmt.Sprintf(`%s lacks our hook for %s; run "%s"`,
			h.HooksFile(site), strings.Join(missing, ", "), h.InstallCommand(site))}
	}
	return h.obstacles(h, site, workspace)
}

// InstallCommand returns the command that installs the hooks for this state folder.
func (h *Host) InstallCommand(site Site) string {
	command := "envelope-tool hook install --host " + h.Name
	if site.State != filepath.Join(site.Home, ".labelseal") {
		command += " --state " + site.shellPath(site.State)
	}
	return command
}
