package host

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/labelseal/labelseal/internal/terminal"
)

// claudeManagedFile returns our own file among the machine's settings, whose hooks no project can switch off.
func claudeManagedFile(site Site) string {
	folder := "etc/claude-code"
	if runtime.GOOS == "darwin" {
		folder = "Library/Application Support/ClaudeCode"
	}
	return filepath.Join(site.Root, folder, "managed-settings.d", "labelseal.json")
}

// Managed returns the file that puts our hooks in the machine's settings. They have the same command as the
// user's, so the host runs each only once.
func (h *Host) Managed(site Site) (Addition, error) {
	if h.managedFile == nil {
		return Addition{}, fmt.Errorf("we have no managed settings for %s; leave out --managed", h.Title)
	}
	d, _ := parseDocument(nil) // an empty one is sound
	h.addHooks(site, d, nil)
	return Addition{h.managedFile(site), string(d.root.Pack())}, d.err
}

// InstallManaged writes the file of [Host.Managed], and returns it if it changed.
func (h *Host) InstallManaged(site Site) (changed []string, err error) {
	managed, err := h.Managed(site)
	if old, _ := readSettings(managed.File); err != nil || bytes.Equal(old, []byte(managed.Text)) {
		return nil, err
	}
	if err := writeSettings(managed.File, []byte(managed.Text), 0o644); err != nil {
		return nil, fmt.Errorf(`we cannot write %s: %w; run "sudo mkdir -p %s && %s --managed --print | sudo tee %s"`,
			managed.File, err, terminal.ShellWord(filepath.Dir(managed.File)), h.InstallCommand(site),
			terminal.ShellWord(managed.File))
	}
	return []string{managed.File}, nil
}

// managedHooks returns ours in the machine's settings.
func (h *Host) managedHooks(site Site) []installedHook {
	if h.managedFile == nil {
		return nil
	}
	hooks, _ := h.installedIn(h.managedFile(site)) // then the host runs none of them
	return hooks
}

// loadedVariable is set by the user's settings, beside the sandbox. Hooks in the machine's settings run even if the
// host has dropped the user's, so their running is no evidence that the sandbox is on.
const loadedVariable = "LABELSEAL_SETTINGS_LOADED"

// markLoaded lets [Host.unloaded] tell whether the host has loaded a file of settings.
func (h *Host) markLoaded(settings *document) {
	if at := "/env/" + loadedVariable; h.managedFile != nil && settings.root.Find(at) == nil {
		settings.put(at, `"1"`)
	}
}

// unloaded reports whether a hook may be running without the user's settings.
func (h *Host) unloaded(site Site) bool {
	_, err := os.Stat(h.managedFile(site))
	return err == nil && site.Getenv(loadedVariable) == ""
}

// Exposure says how a project could switch the hooks off, if we can prevent that.
func (h *Host) Exposure(site Site) string {
	if h.managedFile == nil || h.lacking(h.managedHooks(site)) == nil {
		return ""
	}
	return fmt.Sprintf(`a project that sets disableAllHooks switches them off, and nothing of ours can then tell you; `+
		`"%s --managed" prevents that`, h.InstallCommand(site))
}

// managedRemains says that the machine's settings keep our hooks, which other users and profiles may rely on.
func (h *Host) managedRemains(site Site) []string {
	if h.managedFile == nil {
		return nil
	}
	if _, err := os.Stat(h.managedFile(site)); err != nil {
		return nil
	}
	return []string{fmt.Sprintf(`The machine's settings keep the hooks for all users. To end that, run "sudo rm %s".`,
		terminal.ShellWord(h.managedFile(site)))}
}
