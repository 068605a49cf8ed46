package host

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Overlooked names a file of instructions that the host does not load because of our sandbox.
type Overlooked struct {
	// Name is empty if there is none.
	Name string
	// Missing lists protected names that do not exist. The sandbox puts an empty file at each, and the host loads
	// that instead. It would skip a folder of that name.
	Missing []string
}

// Overlooked looks at the top of a workspace.
func (h *Host) Overlooked(site Site, workspace string) Overlooked {
	if h.overlooked == nil {
		return Overlooked{}
	}
	return h.overlooked(h, site, workspace)
}

// codexOverlooked mirrors Codex, which tries its names for instructions in order, and loads the first that is a
// file inside the sandbox.
func codexOverlooked(h *Host, site Site, workspace string) Overlooked {
	config, err := readCodexConfig(h, site, workspace)
	ours := err == nil && config.SandboxMode == "" && strings.HasPrefix(config.Profile, codexProfile)
	if !ours || runtime.GOOS != "linux" {
		return Overlooked{}
	}
	more, _ := codexExtras(h, site, &Event{Workspace: workspace}) // the usual names still count
	var missing []string
	for _, name := range append([]string{"AGENTS.override.md", "AGENTS.md"}, more.names...) {
		info, err := os.Stat(filepath.Join(workspace, name))
		switch {
		case err == nil && info.IsDir():
		case err != nil || info.Size() == 0: // a running sandbox's stand-in shows outside it too
			if slices.Contains(Protected, name) {
				missing = append(missing, name)
			}
		case missing == nil:
			return Overlooked{}
		default:
			return Overlooked{Name: name, Missing: missing}
		}
	}
	return Overlooked{}
}
