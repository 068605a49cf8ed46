package hook

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/storepath"
)

func (c *conversation) fileIntent(ctx context.Context, call *host.Call) (intent, error) {
	paths := c.withLinks(c.spellings(call.Paths))
	if err := c.keepOut(call.Action, paths); err != nil {
		return intent{}, err
	}
	var in intent
	switch call.Action {
	case host.Write:
		in.act, in.lasts = newStep(writeTool, arguments{Paths: entryNames(paths), Input: canonical(call.Input)}), true
		if login := c.loginIn(paths); login != nil { // the result of an edit shows some of the file
			in.reads = []step{newStep(readTool, arguments{Paths: login})}
		}
	case host.List:
		in.reads = []step{c.reading(ctx, listTool, paths)}
	default:
		read := c.reading(ctx, readTool, paths)
		if read.reachesKey {
			return intent{}, refusal("this folder holds a private key; search a narrower one")
		}
		in.reads = []step{read}
	}
	for _, path := range paths {
		in.reads = slices.Concat(in.reads, c.temporaryReads(path), c.worktreeReads(path))
	}
	if call.Action != host.List {
		in.reads = append(in.reads, c.foreignReads(ctx, paths)...)
	} else {
		in.reads = append(in.reads, c.foreignNames(ctx, paths)...)
	}
	in.reads = append(in.reads, c.loading(ctx, c.host.NestedInstructions(c.site, c.event, paths), nil)...)
	return in, nil
}

// temporaryReads returns extra reads for a temporary file, which a command in any workspace may have written.
func (c *conversation) temporaryReads(path string) []step {
	if host.Within(path, c.event.Workspace) || !c.isTemporary(path) {
		return nil
	}
	anywhere := listEverything()
	anywhere.response.Changed = c.lastChange([]string{path})
	return []step{anywhere}
}

func (c *conversation) isTemporary(path string) bool {
	return slices.ContainsFunc(c.site.TempFolders(), func(folder string) bool { return host.Within(path, folder) })
}

// loading returns the reads for files that a host loads with no tool call. It skips paths that do not exist.
func (c *conversation) loading(ctx context.Context, instructions, mentioned []string) (reads []step) {
	for _, path := range distinct(slices.Concat(instructions, mentioned)) {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		tool := readTool
		if info.IsDir() && !host.Within(host.Resolve(path), c.event.Workspace) {
			tool = listTool // no host reads all of such a folder, and "@/" must not search the disk
		} else if info.IsDir() && host.HoldsSkills(path) && !slices.Contains(mentioned, path) {
			tool = listTool // a secret beside a skill is not loaded with it
		}
		reads = slices.Concat(reads, c.temporaryReads(host.Resolve(path)), c.worktreeReads(path))
		paths := c.withLinks([]string{path})
		if reads = append(reads, c.reading(ctx, tool, paths)); tool == readTool {
			reads = append(reads, c.foreignReads(ctx, paths)...)
		}
	}
	return reads
}

// spellings returns each absolute path that a host may take these for.
func (c *conversation) spellings(written []string) (paths []string) {
	for _, path := range written {
		paths = append(paths, host.Absolute(path, c.event.Cwd))
		path = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(path), "@"), "file://")
		decoded, _ := url.PathUnescape(path)
		for _, other := range []string{path, decoded, strings.ReplaceAll(path, `\`, "")} {
			if other = strings.ReplaceAll(other, "\x00", ""); other != "" {
				paths = append(paths, host.Absolute(c.site.AtHome(other), c.event.Cwd))
			}
		}
	}
	return distinct(paths)
}

// withLinks returns clean paths, and the other names of the same files: where
// their links lead, and each protected name or secret that is a link to them.
func (c *conversation) withLinks(paths []string) (all []string) {
	for _, path := range paths {
		all = append(all, filepath.Clean(path), host.Resolve(path), host.Resolve(filepath.Clean(path)))
	}
	all = distinct(all)
	for name, targets := range c.links() {
		for _, target := range targets {
			for _, path := range all {
				if host.Within(path, target) {
					all = append(all, filepath.Join(name, path[len(target):]))
				} else if host.Within(target, path) {
					all = append(all, name)
				}
			}
		}
	}
	return distinct(all)
}

// findLinks maps each name that matters, and leads through a link, to its target.
func (c *conversation) findLinks() map[string][]string {
	links := c.rules.Aliases(c.site, c.event.Workspace)
	for _, h := range host.All() {
		if file := h.HooksFile(c.site); host.Resolve(file) != file {
			links[file] = []string{host.Resolve(file)}
		}
		if moved, usual := h.Folder(c.site), h.UserFolder(c.site.Home, ""); moved != usual {
			links[usual] = append(links[usual], host.Resolve(moved))
		}
	}
	return links
}

func distinct(paths []string) []string {
	slices.Sort(paths)
	return slices.Compact(paths)
}

// keepOut refuses a file tool's call that would reach our own state or a private key, whatever the policy says.
func (c *conversation) keepOut(action host.Action, paths []string) error {
	state := host.Resolve(c.site.State)
	for _, path := range paths {
		switch {
		case storepath.Within(path, state) || isAnyOf(path, c.site.Settings...):
			return refusal("file tools may not touch labelseal's state folder or policy")
		case slices.Contains(host.ProcessFolders, path):
			return refusal("file tools may not go through " + path + "; give the file's own path")
		case action == host.Read && storepath.Within(state, path):
			return refusal("this folder holds labelseal's state; search a narrower one")
		case isPrivateKey(path):
			return refusal("file tools may not touch a private key")
		case action == host.Write && isAnyOf(path, c.site.Program, c.options.Trust, c.options.Audit):
			return refusal("file tools may not write labelseal's program, trust file or audit trail")
		}
	}
	return nil
}

func isPrivateKey(path string) bool {
	name := storepath.Fold(path)
	return strings.HasSuffix(name, ".jwk") && !strings.HasSuffix(name, ".pub.jwk")
}

func isAnyOf(path string, files ...string) bool {
	return slices.ContainsFunc(files, func(own string) bool {
		return filepath.IsAbs(own) && (storepath.Within(path, own) || storepath.Within(path, host.Resolve(own)))
	})
}

// reading returns the step that reads or lists some paths.
func (c *conversation) reading(ctx context.Context, tool string, paths []string) step {
	entries := slices.Clone(paths)
	if tool == readTool {
		for _, path := range paths {
			entries = append(entries, c.secretsBelow(ctx, path)...)
		}
		entries = append(entries, c.loginIn(entries)...)
	}
	read := newStep(tool, arguments{Paths: entryNames(entries)})
	read.response.Changed, read.reachesKey = c.lastChange(paths), slices.ContainsFunc(entries, isPrivateKey)
	return read
}

// entryNames turns real paths into names of store entries. It escapes what the engine would take for a glob or an
// ambiguous path, as in pages/[id].tsx. It escapes nothing else, because the policy's patterns are matched against
// the result.
func entryNames(paths []string) []string {
	entries := make([]string, len(paths))
	for i, path := range paths {
		var entry strings.Builder
		for rest := path; rest != ""; {
			r, size := utf8.DecodeRuneInString(rest)
			last := size == len(rest) || rest[size] == '/'
			if strings.ContainsRune(`%~*?[]{}\`, r) || r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf) ||
				last && (strings.ContainsRune(`."'`, r) || unicode.IsSpace(r)) || strings.HasPrefix(rest, ":$") {
				for _, b := range []byte(rest[:size]) {
					fmt.Fprintf(&entry, "%%%02X", b)
				}
			} else {
				entry.WriteString(rest[:size])
			}
			rest = rest[size:]
		}
		entries[i] = entry.String()
	}
	return distinct(entries)
}

// pathOf undoes [entryNames].
func pathOf(entry string) string {
	if path, err := url.PathUnescape(entry); err == nil {
		return path
	}
	return entry
}
