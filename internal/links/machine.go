package links

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/textfile"
)

// Machine says where the programs lie of a user with this home folder and PATH.
func Machine(root, home, searched string) sensitive.Machine {
	machine := sensitive.Machine{Root: filepath.Join("/", root)}
	if filepath.IsAbs(home) {
		target, _ := Follow(home)
		machine.Homes = []string{filepath.Clean(home), target}
	}
	for _, folder := range filepath.SplitList(searched) {
		if filepath.IsAbs(folder) {
			target, _ := Follow(folder)
			machine.Programs = append(machine.Programs, target)
		}
	}
	return machine
}

// HoldsLogin reports whether a file is on a list of [sensitive.Settings], and may have a password or a token.
func HoldsLogin(settings sensitive.List, path string) bool {
	const maxBytes = 4 << 20
	if settings.Covers(path) == "" {
		return false
	} else if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, err := textfile.Read(path, maxBytes)
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		return !errors.Is(err, fs.ErrPermission) // a tool cannot read that either
	}
	return sensitive.HoldsLogin(string(text))
}

// ReachesLogin is [HoldsLogin], but also for a folder such as .vscode, whose files a move would take off the list.
func ReachesLogin(settings sensitive.List, path string) bool {
	return HoldsLogin(settings, path) || slices.ContainsFunc(settings.Entries(), func(e sensitive.Entry) bool {
		_, below, found := strings.Cut("/"+e.Name, "/"+strings.ToLower(filepath.Base(path))+"/")
		return found && HoldsLogin(settings, filepath.Join(path, below))
	})
}
