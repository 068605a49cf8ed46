package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/moby/sys/atomicwriter"
	"github.com/tailscale/hujson"

	"github.com/labelseal/labelseal/internal/textfile"
)

const (
	// launcher turns any failure of our program, such as being missing or
	// killed, into the one answer that stops a call in every host. It takes
	// no shell from the PATH, where a confined command may have put one.
	launcher = `/bin/sh -c '"$0" "$@" || ` +
		`{ echo "labelseal: the hook failed; run envelope-tool hook doctor" >&2; exit 2; }' `
	// ownCommand marks our hooks among the user's, and ownLine our lines of TOML.
	ownCommand = " hook run --host "
	ownLine    = " # labelseal"
)

// A Setup says what to add to a host's settings.
type Setup struct {
	// Sandbox turns the host's sandbox on, and makes it hide Secrets. If it is
	// nil, the earlier choice stands.
	Sandbox *bool
	Secrets []string
}

// A receipt records an installation, so that it can be taken back.
type receipt struct {
	Sandbox bool    `json:"sandbox"`
	Files   []*file `json:"files"`
}

// A file is one file of settings that we change.
type file struct {
	Path string `json:"path"`
	// Original is the file without our changes, and Installed with them.
	Original  []byte `json:"original"`
	Installed []byte `json:"installed"`
	Existed   bool   `json:"existed"`
	Edits     []edit `json:"edits,omitempty"`

	// onDisk is nil if there is no file. after is its text, as changed so far.
	onDisk, after []byte
	document      *document
}

// changes holds the files that are being changed, with our earlier changes taken back.
type changes struct {
	host    *Host
	earlier receipt
	files   []*file
}

func (h *Host) receiptFile(site Site) string {
	return filepath.Join(site.State, "hook", h.Name+".json")
}

func (h *Host) begin(site Site) (*changes, error) {
	c := &changes{host: h}
	if err := readJSON(h.receiptFile(site), &c.earlier); err != nil {
		return nil, err
	}
	for _, earlier := range c.earlier.Files {
		if _, err := c.text(earlier.Path); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *changes) text(path string) (*file, error) {
	if i := slices.IndexFunc(c.files, func(f *file) bool { return f.Path == path }); i >= 0 {
		return c.files[i], nil
	}
	onDisk, err := textfile.Read(path, maxSettingsBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f := &file{Path: path, onDisk: onDisk, Original: onDisk, Existed: err == nil}
	earlier := &file{}
	if i := slices.IndexFunc(c.earlier.Files, func(f *file) bool { return f.Path == path }); i >= 0 {
		earlier = c.earlier.Files[i]
	}
	if f.Existed && earlier.Path != "" && bytes.Equal(onDisk, earlier.Installed) {
		f.Original, f.Existed = earlier.Original, earlier.Existed
	} else if f.Original, err = c.host.withoutOurs(path, onDisk, earlier.Edits); err != nil {
		return nil, fmt.Errorf("%s: %w; nothing was changed", path, err)
	}
	f.after, err = textfile.Decode(f.Original)
	c.files = append(c.files, f)
	return f, err
}

func (c *changes) json(path string) (*document, error) {
	f, err := c.text(path)
	if err == nil && f.document == nil {
		f.document, err = parseDocument(f.after)
	}
	if err != nil {
		return nil, err
	}
	return f.document, nil
}

// ownLines matches only the keys that we set, as a user may write the same comment.
var ownLines = regexp.MustCompile(`(?m)^[\x{feff} \t]*(default_permissions *= *"` + codexProfile + `"|permissions\.` +
	codexProfile + `(-worktree)?\..*|` + regexp.QuoteMeta(codexApprovals) + `) *` + ownLine + `\r?\n`)

// withoutOurs takes our changes out of a file that others have changed too.
func (h *Host) withoutOurs(path string, data []byte, edits []edit) ([]byte, error) {
	if filepath.Ext(path) == ".toml" {
		return ownLines.ReplaceAll(data, nil), nil
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	d, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	before := d.root.Pack()
	// Our hooks are known by their command too, in case the receipt is lost.
	for _, event := range h.events {
		at := "/hooks/" + event.name
		d.removeItems(at, func(group hujson.Value) bool {
			return isOwnHook(group.Find("/hooks/0")) && group.Find("/hooks/1") == nil
		})
		for i := 0; d.root.Find(fmt.Sprint(at, "/", i)) != nil; i++ {
			d.removeItems(fmt.Sprint(at, "/", i, "/hooks"), func(hook hujson.Value) bool { return isOwnHook(&hook) })
		}
	}
	if d.undo(edits); bytes.Equal(before, d.root.Pack()) {
		return data, d.err
	}
	return d.root.Pack(), d.err
}

func isOwnHook(hook *hujson.Value) bool {
	return hook != nil && hook.Find("/command") != nil && strings.Contains(hook.Find("/command").String(), ownCommand)
}

// Install adds our hooks to the user's settings, in place of any that we added
// before. It returns the files that it changed.
func (h *Host) Install(site Site, setup Setup) (changed []string, err error) {
	c, err := h.begin(site)
	if err != nil {
		return nil, err
	}
	settings, err := c.json(h.HooksFile(site))
	if err != nil {
		return nil, err
	}
	words := []string{site.Program, "hook", "run", "--host", h.Name, "--state", site.State}
	group, err := json.Marshal(map[string][]handler{"hooks": {h.handler(launcher + shellWords(words))}})
	if err != nil {
		return nil, err
	}
	for _, event := range h.events {
		settings.add("/hooks/"+event.name, string(group))
	}
	sandbox := *cmp.Or(setup.Sandbox, &c.earlier.Sandbox)
	if sandbox {
		if err := h.tighten(h, site, setup.Secrets, c); err != nil {
			return nil, err
		}
	}
	for _, f := range c.files {
		if f.Installed = f.after; f.document != nil {
			if f.document.err != nil {
				return nil, fmt.Errorf("%s: %w; nothing was changed", f.Path, f.document.err)
			}
			f.Installed, f.Edits = f.document.root.Pack(), f.document.edits
		}
	}
	// The receipt comes first, so that no change is ever without one.
	written, err := json.Marshal(receipt{Sandbox: sandbox, Files: c.files}, jsontext.Multiline(true))
	if err == nil {
		err = writeSettings(h.receiptFile(site), written)
	}
	if err != nil {
		return nil, err
	}
	return c.write(func(f *file) []byte { return f.Installed })
}

// Uninstall takes back what Install did, and keeps what others have changed
// since. It returns the files that it changed.
func (h *Host) Uninstall(site Site) (changed []string, err error) {
	c, err := h.begin(site)
	if err != nil {
		return nil, err
	}
	if _, err := c.text(h.HooksFile(site)); err != nil {
		return nil, err
	}
	if changed, err = c.write(func(f *file) []byte { return f.Original }); err != nil {
		return changed, err
	}
	return changed, os.RemoveAll(h.receiptFile(site))
}

func (c *changes) write(contents func(*file) []byte) (changed []string, err error) {
	for _, f := range c.files {
		switch data := contents(f); {
		case bytes.Equal(data, f.onDisk):
			continue
		case len(data) == 0 && !f.Existed:
			err = os.Remove(Resolve(f.Path))
		default:
			err = writeSettings(f.Path, data)
		}
		if err != nil {
			return changed, err
		}
		changed = append(changed, f.Path)
	}
	return changed, nil
}

// writeSettings keeps a file's mode, and the link that a dotfile manager made.
func writeSettings(path string, data []byte) error {
	path = Resolve(path)
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, mode)
}

var plainWord = regexp.MustCompile(`^[\w./:=@+-]+$`)

func shellWords(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// An installedHook is one of ours, and its place in the settings.
type installedHook struct {
	handler
	event        string
	group, index int
}

func (h *Host) installed(site Site) (found []installedHook, err error) {
	var settings struct {
		Hooks map[string]jsontext.Value `json:"hooks"`
	}
	if err := readJSON(h.HooksFile(site), &settings); err != nil {
		return nil, err
	}
	for _, event := range h.events {
		var groups []struct {
			Matcher string           `json:"matcher"`
			Hooks   []jsontext.Value `json:"hooks"`
		}
		_ = json.Unmarshal(settings.Hooks[event.name], &groups) // then it has none of ours
		for g, group := range groups {
			for i, text := range group.Hooks {
				hook := installedHook{event: event.name, group: g, index: i}
				ours := json.Unmarshal(text, &hook.handler) == nil && strings.Contains(hook.Command, ownCommand)
				if ours && cmp.Or(group.Matcher, "*") == "*" {
					found = append(found, hook)
				}
			}
		}
	}
	return found, nil
}

var commandWords = regexp.MustCompile(`exit 2; }' (.+)` + ownCommand + `\w+ --state (.+)$`)

// Command returns the program and the state folder of the installed hook, if there is one.
func (h *Host) Command(site Site) (program, state string) {
	installed, _ := h.installed(site) // Obstacles reports a fault
	unquote := strings.NewReplacer(`'\''`, "'", "'", "").Replace
	for _, hook := range installed {
		if words := commandWords.FindStringSubmatch(hook.Command); words != nil {
			return unquote(words[1]), unquote(words[2])
		}
	}
	return "", ""
}

// Obstacles lists what keeps the host from running our hooks in a workspace.
func (h *Host) Obstacles(site Site, workspace string) []string {
	installed, err := h.installed(site)
	if err != nil {
		return []string{err.Error()}
	}
	var missing []string
	for _, event := range h.events {
		if !slices.ContainsFunc(installed, func(hook installedHook) bool { return hook.event == event.name }) {
			missing = append(missing, event.name)
		}
	}
	if missing != nil {
		return []string{fmt.Sprintf(`%s lacks our hook for %s; run "envelope-tool hook install --host %s"`,
			h.HooksFile(site), strings.Join(missing, ", "), h.Name)}
	}
	return h.obstacles(h, site, workspace)
}
