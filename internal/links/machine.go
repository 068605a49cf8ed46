package links

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/internal/textfile"
)

const maxSettingsBytes = 4 << 20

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

var downloadsSetting = regexp.MustCompile(`(?m)^\s*XDG_DOWNLOAD_DIR="(.*?)/?"`)

// Downloads returns the folders in which the user's browser saves files, with their links followed.
func Downloads(home string) []string {
	home, _ = Follow(home)
	usual, _ := Follow(filepath.Join(home, "Downloads"))
	// Only a Linux desktop has this file.
	text, _ := textfile.Read(filepath.Join(home, ".config/user-dirs.dirs"), maxSettingsBytes)
	if match := downloadsSetting.FindSubmatch(text); match != nil {
		named, _ := Follow(strings.Replace(string(match[1]), "$HOME", home, 1))
		if filepath.IsAbs(named) && !storepath.Within(home, named) { // the home itself stands for none
			return []string{usual, named}
		}
	}
	return []string{usual}
}

// HoldsLogin reports whether a file is on a list of [sensitive.Settings], and may have a password or a token.
func HoldsLogin(settings sensitive.List, path string) bool {
	if settings.Covers(path) == "" {
		return false
	} else if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, err := textfile.Read(path, maxSettingsBytes)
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
