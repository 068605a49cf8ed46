package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/internal/textfile"
)

// A Setup says what to add to a host's settings.
type Setup struct {
	// Sandbox turns the host's sandbox on, under Rules. If it is nil, the earlier choice stands.
	Sandbox *bool
	Rules   Rules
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

func (f *file) isTOML() bool { return filepath.Ext(f.Path) == ".toml" }

// changes holds the files of one profile that are being changed, with our earlier changes taken back.
type changes struct {
	host    *Host
	earlier receipt
	files   []*file
	// sandbox is the choice that this installation makes.
	sandbox bool
}

// begin opens every file that we could have changed, since another machine may have, and left no receipt here.
func (h *Host) begin(site Site) (*changes, error) {
	c := &changes{host: h}
	if err := readJSON(h.receiptFile(site), &c.earlier); err != nil {
		return nil, err
	}
	for _, name := range []string{h.HooksName, h.SettingsName} {
		if _, err := c.text(filepath.Join(h.Folder(site), name)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *changes) text(path string) (*file, error) {
	isIt := func(f *file) bool { return Resolve(f.Path) == Resolve(path) }
	if i := slices.IndexFunc(c.files, isIt); i >= 0 {
		return c.files[i], nil
	}
	onDisk, err := textfile.Read(path, maxSettingsBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f := &file{Path: path, onDisk: onDisk, Existed: err == nil}
	earlier := &file{}
	if i := slices.IndexFunc(c.earlier.Files, isIt); i >= 0 {
		earlier = c.earlier.Files[i]
	}
	if f.Existed && earlier.Path != "" && bytes.Equal(onDisk, earlier.Installed) {
		f.Original, f.Existed = earlier.Original, earlier.Existed
	} else if f.Original, err = f.withoutOurs(earlier); err != nil {
		return nil, fmt.Errorf("%s: %w; nothing was changed", path, err)
	}
	f.after, err = textfile.Decode(f.Original)
	c.files = append(c.files, f)
	return f, err
}

// json refuses a file that the host would not load, since nothing that we added would hold.
func (c *changes) json(path string) (*document, error) {
	f, err := c.text(path)
	if err != nil {
		return nil, err
	} else if f.document != nil {
		return f.document, nil
	}
	text, err := textfile.Decode(f.onDisk)
	if err != nil {
		return nil, err
	}
	if _, err := c.host.dialect.parse(text, c.host.dialect.lastWins); err != nil {
		return nil, fmt.Errorf("%w; nothing was changed", c.host.rejects(path, err))
	}
	if f.document, err = c.host.dialect.parse(f.after, false); err != nil {
		return nil, fmt.Errorf("%s: %w; nothing was changed", path, err)
	}
	return f.document, nil
}

// withoutOurs takes our changes out of a file that others have changed too, or that came from another machine.
func (f *file) withoutOurs(earlier *file) ([]byte, error) {
	text, err := textfile.Decode(f.onDisk)
	if err != nil {
		return nil, err
	}
	var left []byte
	if f.isTOML() {
		left = withoutOwnKeys(text, earlier.Original)
	} else {
		d, err := parseDocument(text)
		if err != nil {
			return nil, err
		}
		text = d.root.Pack()
		edits := d.takeLog()
		if edits == nil {
			edits = earlier.Edits
		}
		d.removeOwnHooks()
		if d.undo(edits); d.err != nil {
			return nil, d.err
		}
		left = d.root.Pack()
	}
	if bytes.Equal(left, text) {
		return f.onDisk, nil
	}
	return left, nil
}

// plan works out each file's text with our entries. It changes nothing.
func (h *Host) plan(site Site, setup Setup) (*changes, error) {
	c, err := h.begin(site)
	if err != nil {
		return nil, err
	}
	settings, err := c.json(h.HooksFile(site))
	if err != nil {
		return nil, err
	}
	earlier, _ := h.installed(site) // without them, ours go last
	h.addHooks(site, settings, earlier)
	if c.sandbox = *cmp.Or(setup.Sandbox, &c.earlier.Sandbox); c.sandbox {
		if err := h.tighten(h, site, setup.Rules, c); err != nil {
			return nil, err
		}
		h.markLoaded(settings)
	}
	for _, f := range c.files {
		if f.Installed = f.after; f.document != nil {
			if f.document.logEdits(); f.document.err != nil {
				return nil, fmt.Errorf("%s: %w; nothing was changed", f.Path, f.document.err)
			}
			f.Installed, f.Edits = f.document.root.Pack(), f.document.edits
		}
		if f.alreadySays(f.Installed) {
			f.Installed = f.onDisk
		}
	}
	return c, nil
}

// alreadySays reports whether the file has these settings, in whatever layout a person or a program gave them.
func (f *file) alreadySays(text []byte) bool {
	if f.isTOML() {
		old, _ := textfile.Decode(f.onDisk) // it has been decoded before
		settings := decodeTOML(text)
		return settings != nil && reflect.DeepEqual(decodeTOML(old), settings)
	}
	return meaning(f.onDisk) == meaning(text)
}

// prepare writes our own files. They come first, so that no change is ever without its receipt.
func (c *changes) prepare(site Site) (changed []string, err error) {
	written, err := json.Marshal(receipt{Sandbox: c.sandbox, Files: c.files}, jsontext.Multiline(true))
	if err == nil {
		err = writeSettings(c.host.receiptFile(site), written, 0o600)
	}
	if err != nil {
		return nil, err
	}
	return linkProgram(site)
}

// Install adds our hooks to the user's settings, in place of any that we added
// before. It returns the files that it changed.
func (h *Host) Install(site Site, setup Setup) (changed []string, err error) {
	c, err := h.plan(site, setup)
	if err != nil {
		return nil, err
	}
	byHand := func(f *file, cause error) error {
		return fmt.Errorf(`we cannot change %s: %w; "%s --print" shows what to add to it by hand`,
			f.Path, cause, h.InstallCommand(site))
	}
	files := slices.DeleteFunc(slices.Clone(c.files), func(f *file) bool { return bytes.Equal(f.Installed, f.onDisk) })
	for _, f := range files {
		if err := checkWritable(f.Path); err != nil {
			return nil, byHand(f, err)
		}
	}
	if changed, err = c.prepare(site); err != nil {
		return nil, err
	}
	for _, f := range files {
		if err := f.write(f.Installed); err != nil {
			return changed, byHand(f, err)
		}
		changed = append(changed, f.Path)
	}
	return changed, h.keepScript(site)
}

// An Addition is what we add to one file of settings, in that file's own format.
type Addition struct {
	File string `json:"file"`
	Text string `json:"text"`
}

// Additions is Install for settings that the user changes by hand. It shows none of the user's own, which may
// hold secrets.
func (h *Host) Additions(site Site, setup Setup) (additions []Addition, err error) {
	c, err := h.plan(site, setup)
	if err != nil {
		return nil, err
	}
	for _, f := range c.files {
		var text strings.Builder
		if f.document != nil {
			ours, _ := parseDocument(nil) // an empty one is sound
			if f.Path == h.HooksFile(site) {
				h.addHooks(site, ours, nil)
			}
			ours.redo(f.Edits)
			text.Write(ours.root.Pack())
		}
		for _, s := range statements(f.after) {
			if s.marked && !bytes.Contains(f.Original, f.after[s.start:s.end]) {
				text.Write(f.after[s.start:s.end])
			}
		}
		if text.Len() != 0 {
			additions = append(additions, Addition{f.Path, text.String()})
		}
	}
	_, err = c.prepare(site)
	return additions, err
}

// Uninstall takes back what Install did to this profile, and keeps what others have changed since. It returns the
// files that it changed.
func (h *Host) Uninstall(site Site) (changed []string, err error) {
	c, err := h.begin(site)
	if err != nil {
		return nil, err
	}
	for _, f := range c.files {
		if bytes.Equal(f.Original, f.onDisk) {
			continue
		}
		cause := checkWritable(f.Path)
		if cause == nil {
			cause = f.write(f.Original)
		}
		if cause != nil {
			err = errors.Join(err, fmt.Errorf(`our entries stay in %s: %w; take out by hand what "%s --print" shows`,
				f.Path, cause, h.InstallCommand(site)))
		} else {
			changed = append(changed, f.Path)
		}
	}
	if err != nil {
		return changed, err
	}
	return changed, errors.Join(h.keepScript(site), os.RemoveAll(h.receiptFile(site)))
}

func (f *file) write(data []byte) error {
	if len(data) == 0 && !f.Existed {
		return os.Remove(Resolve(f.Path))
	}
	return writeSettings(f.Path, data, 0o600)
}

// Remains says what is left of us in the host's settings after Uninstall.
func (h *Host) Remains(site Site) (remains []string) {
	for _, name := range slices.Compact([]string{h.HooksName, h.SettingsName}) {
		path := filepath.Join(h.Folder(site), name)
		text, _ := readSettings(path) // Uninstall has reported a fault
		var lines []string
		for i, line := range strings.Split(string(text), "\n") {
			if slices.ContainsFunc([]string{"/.labelseal", site.State, "envelope-tool", "permissions." + codexProfile},
				func(trace string) bool { return strings.Contains(line, trace) }) {
				lines = append(lines, fmt.Sprint(i+1))
			}
		}
		if lines != nil {
			remains = append(remains, fmt.Sprintf("%s still names us on line %s. Nothing shows that we added that, or "+
				"the settings around it, so take out by hand what you do not want.", path, Some(lines)))
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(h.receipts(site))) {
		if hooks, _ := h.installedIn(filepath.Join(folder, h.HooksName)); folder == "" || len(hooks) == 0 {
			continue
		}
		moved := folder
		if h.VariableIsHome {
			moved = filepath.Dir(folder)
		}
		uninstall := strings.Replace(h.InstallCommand(site), " install", " uninstall", 1)
		remains = append(remains, fmt.Sprintf(`The profile in %s keeps its hooks. To take them out, run "%s=%s %s".`,
			folder, h.FolderVariable, terminal.ShellWord(moved), uninstall))
	}
	return append(remains, h.managedRemains(site)...)
}
