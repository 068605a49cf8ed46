package host

import (
	"path/filepath"
	"strings"

	"github.com/labelseal/labelseal/internal/links"
)

// LinksIn returns the names of the links in a folder.
func LinksIn(path string) []string { return links.In(path) }

// ProcessFolders hold paths that lead to another place in each process, and show its environment.
var ProcessFolders = links.ProcessFolders

// Resolve follows the links in an absolute path, as the system would to open or
// create it. The path, and the target of a link, need not exist. A path that
// enters one of [ProcessFolders] ends there, as we cannot follow it for another.
func Resolve(path string) string {
	resolved, _ := follow(path)
	return resolved
}

// follow is [Resolve], and also lists the links that it went through.
func follow(path string) (resolved string, through []string) { return links.Follow(path) }

// Absolute puts a relative path in folder. It keeps "..", whose meaning depends on links.
func Absolute(path, folder string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return folder + "/" + path
}

// AtHome expands a leading "~".
func (s Site) AtHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return s.Home + path[1:]
	}
	return path
}

// fromHome undoes [Site.AtHome], so that settings suit another home folder too.
func (s Site) fromHome(path string) string {
	if Within(path, s.Home) && s.Home != "/" {
		return "~" + path[len(s.Home):]
	}
	return path
}

// Within reports whether a clean path is folder, or lies below it.
func Within(path, folder string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || rest[0] == '/' || folder == "/")
}

// TempFolders lists the folders outside the workspace in which programs leave files.
func (s Site) TempFolders() []string {
	folders := []string{Resolve("/tmp")}
	if own := s.Getenv("TMPDIR"); filepath.IsAbs(own) && !Within(Resolve(own), folders[0]) {
		folders = append(folders, Resolve(own))
	}
	return folders
}
