package host

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/lazy"
)

// anyFile stands for instructions whose place we cannot tell.
const anyFile = "/"

// extras are the instructions that a host loads besides those that it looks for in each folder by default.
type extras struct {
	// names are looked for in each folder, and folders are searched as the workspace is.
	names, folders []string
	paths          []string
}

// Instructions lists the files and folders that the host may load, with no tool
// call, for a prompt. They need not exist. In doubt, the list has "/".
func (h *Host) Instructions(site Site, event *Event) []string {
	more, err := h.extras(h, site, event)
	if err != nil {
		more.paths = append(more.paths, anyFile)
	}
	var paths []string
	names := slices.Concat(h.instructions, more.names)
	for _, name := range names {
		paths = append(paths, filepath.Join(h.Folder(site), strings.TrimPrefix(name, h.FolderName+"/")))
	}
	for _, folder := range append(more.folders, event.Cwd) {
		for last := ""; folder != last; last, folder = folder, filepath.Dir(folder) {
			paths = append(paths, joinEach(folder, names)...)
		}
	}
	return append(h.withImports(append(more.paths, paths...)), linkedInstructions(paths)...)
}

// linkedInstructions lists the links in some folders that lead to a folder or to Markdown, as a skill's may.
// Labels follow paths, so a folder's does not cover them.
func linkedInstructions(folders []string) (links []string) {
	for _, folder := range folders {
		for _, entry := range entriesOf(folder) {
			path := filepath.Join(folder, entry.Name())
			inner := entriesOf(path)
			if isLinkedMarkdown(entry) || entry.Type() == fs.ModeSymlink && len(inner) != 0 {
				links = append(links, path)
			}
			for _, entry := range inner {
				if isLinkedMarkdown(entry) {
					links = append(links, filepath.Join(path, entry.Name()))
				}
			}
		}
	}
	return links
}

func isLinkedMarkdown(entry fs.DirEntry) bool {
	return entry.Type() == fs.ModeSymlink && strings.EqualFold(filepath.Ext(entry.Name()), ".md")
}

func entriesOf(folder string) []fs.DirEntry {
	entries, _ := os.ReadDir(folder) // what we cannot read, the host cannot either
	return entries
}

// NestedInstructions is [Host.Instructions] for what the host loads on its way to the paths of a call.
func (h *Host) NestedInstructions(site Site, event *Event, called []string) (paths []string) {
	var more extras
	if h.nestsExtras {
		var err error
		if more, err = h.extras(h, site, event); err != nil {
			paths = append(paths, anyFile)
		}
	}
	names := slices.Concat(h.instructions, more.names)
	for _, top := range append(more.folders, event.Workspace) {
		for _, path := range called {
			for ; path != top && Within(path, top); path = filepath.Dir(path) {
				paths = append(paths, joinEach(path, names)...)
			}
		}
	}
	return h.withImports(paths)
}

// HoldsSkills reports whether a folder of instructions is that of all skills, or of one.
func HoldsSkills(folder string) bool {
	return filepath.Base(folder) == "skills" || filepath.Base(filepath.Dir(folder)) == "skills"
}

// CheckInstructions says why we cannot tell what the host loads in a workspace, if that is so.
func (h *Host) CheckInstructions(site Site, workspace string) error {
	_, err := h.extras(h, site, &Event{Workspace: workspace, Cwd: workspace})
	return err
}

func joinEach(folder string, names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}

// maxImports bounds the search for imports, which a loop of links could make endless.
const maxImports = 1000

// withImports adds the files that instruction files import, at any depth.
func (h *Host) withImports(paths []string) []string {
	if h.imports == nil {
		return paths
	}
	unread := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isRegular(path) })
	for imported := map[string]bool{}; len(unread) != 0; unread = unread[1:] {
		text, err := readSettings(unread[0])
		if len(imported) > maxImports {
			return append(paths, anyFile)
		} else if err != nil {
			paths = append(paths, anyFile)
		}
		for _, match := range h.imports.FindAllSubmatch(text, -1) {
			path := filepath.Clean(Absolute(string(match[1]), filepath.Dir(unread[0])))
			if !imported[path] && isRegular(path) {
				imported[path], paths, unread = true, append(paths, path), append(unread, path)
			}
		}
	}
	return paths
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func claudeExtras(h *Host, site Site, event *Event) (more extras, err error) {
	commits := []string{".git/HEAD", ".git/refs/heads"} // it tells its model the branch and the latest subjects
	more.paths = joinEach(event.Workspace, commits)
	for _, folder := range append(foldersAbove(site, event.Workspace), event.Workspace) {
		// Unless it is a worktree of an ordinary repository, we cannot tell who else commits there.
		if own := pointedAt(folder, ".git"); own != "" && !strings.Contains(own, "/.git/worktrees/") {
			more.paths = append(more.paths, anyFile)
		}
	}
	if transcript := event.payload.Transcript; filepath.IsAbs(transcript) {
		more.paths = append(more.paths, filepath.Join(filepath.Dir(transcript), "memory"))
	}
	for _, root := range otherRoots(site, event.Workspace) { // subfolders and worktrees share its commits and memory
		more.paths = append(more.paths, joinEach(root, commits)...)
		for _, project := range claudeProjects(h, site, root) {
			more.paths = append(more.paths, filepath.Join(project, "memory"))
		}
	}
	for _, file := range append(claudeFiles(h, site, event.Workspace), claudeOuterFiles(site, event.Workspace)...) {
		var settings struct {
			Memory string `json:"autoMemoryDirectory"`
		}
		err = cmp.Or(err, readJSON(file, &settings))
		if settings.Memory != "" {
			more.paths = append(more.paths, Absolute(site.AtHome(settings.Memory), event.Workspace))
		}
	}
	return more, err
}

var notInProjectName = lazy.Regexp(`[^A-Za-z0-9]`)

// claudeProjects lists the folders in which Claude Code may keep what it knows of a repository.
func claudeProjects(h *Host, site Site, root string) (folders []string) {
	const maxName = 200 // a longer one is cut, and ends in a hash
	projects := filepath.Join(h.Folder(site), h.TranscriptsName)
	name := notInProjectName().ReplaceAllStringFunc(root, func(character string) string {
		return strings.Repeat("-", len(utf16.Encode([]rune(character))))
	})
	if len(name) <= maxName {
		return []string{filepath.Join(projects, name)}
	}
	for _, entry := range entriesOf(projects) {
		if strings.HasPrefix(entry.Name(), name[:maxName]) {
			folders = append(folders, filepath.Join(projects, entry.Name()))
		}
	}
	return folders
}

// codexExtras checks every file, even an overridden one: an untrusted project's file overrides nothing.
func codexExtras(h *Host, site Site, event *Event) (more extras, err error) {
	for _, file := range append(codexFiles(h, site, event.Workspace), codexSystemFile(site)) {
		var config struct {
			Names []string `toml:"project_doc_fallback_filenames"`
			File  string   `toml:"model_instructions_file"`
		}
		err = cmp.Or(err, readTOML(file, &config))
		if more.names = append(more.names, fileNames(config.Names)...); config.File != "" {
			more.paths = append(more.paths, filepath.Clean(Absolute(site.AtHome(config.File), filepath.Dir(file))))
		}
	}
	return more, err
}

// fileNames drops a blank name, as the hosts do. We would take it for the whole folder.
func fileNames(written []string) (names []string) {
	for _, name := range written {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// geminiImport matches more than Gemini CLI does, which passes over code blocks.
var geminiImport = regexp.MustCompile(`(?:^|\s)@([./A-Za-z][^ \t\r\n]*)`)

func geminiExtras(h *Host, site Site, event *Event) (more extras, err error) {
	for _, file := range geminiPossibleFiles(h, site, event.Workspace) {
		var settings struct {
			Context struct {
				Names   oneOrMore `json:"fileName"`
				Folders []string  `json:"includeDirectories"`
			} `json:"context"`
		}
		err = cmp.Or(err, readJSON(file, &settings))
		names, folders := settings.Context.Names, settings.Context.Folders
		if namesKnown, foldersKnown := expand(site, names), expand(site, folders); !namesKnown || !foldersKnown {
			err = cmp.Or(err, fmt.Errorf("%s names instructions by a variable that we cannot see", file))
		}
		more.names = append(more.names, fileNames(names)...)
		for _, folder := range fileNames(folders) {
			more.folders = append(more.folders, Resolve(filepath.Clean(Absolute(site.AtHome(folder), event.Cwd))))
		}
	}
	if transcript := event.payload.Transcript; filepath.IsAbs(transcript) {
		memory := filepath.Join(transcript, "../../memory")
		more.paths = append(joinEach(memory, append([]string{"MEMORY.md", "GEMINI.md"}, more.names...)), memory)
	}
	return more, err
}

// expand puts the values of variables into texts, and reports whether each has one.
func expand(site Site, texts []string) bool {
	known := true
	for i, text := range texts {
		texts[i] = os.Expand(text, func(name string) string {
			known = known && site.Getenv(name) != ""
			return site.Getenv(name)
		})
	}
	return known
}

// oneOrMore is a setting that holds a string, or a list of them.
type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(text []byte) error {
	if jsontext.Value(text).Kind() == '"' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]string)(o))
}
