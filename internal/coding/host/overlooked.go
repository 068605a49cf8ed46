package host

import (
	"os"
	"path/filepath"
	"strings"
)

// Overlooked lists the files of instructions that the host does not load because of our sandbox.
func (h *Host) Overlooked(site Site, workspace string) []string {
	if h.overlooked == nil {
		return nil
	}
	return h.overlooked(h, site, workspace)
}

// codexOverlooked mirrors Codex, which takes the first of its names for instructions in each folder, from the top of
// the repository down.
func codexOverlooked(h *Host, site Site, workspace string) (paths []string) {
	var own codexConfig
	if readTOML(codexConfigFile(h, site), &own) != nil || !strings.HasPrefix(own.Profile, codexProfile) {
		return nil
	}
	more, _ := codexExtras(h, site, &Event{Workspace: workspace}) // the usual names still count
	for _, folder := range append(foldersAbove(site, workspace), workspace) {
		for _, name := range append([]string{"AGENTS.override.md", "AGENTS.md"}, more.names...) {
			// A running sandbox's empty stand-in shows outside it too.
			if info, err := os.Stat(filepath.Join(folder, name)); err == nil && !info.IsDir() && info.Size() != 0 {
				paths = append(paths, filepath.Join(folder, name))
				break
			}
		}
	}
	return paths
}
