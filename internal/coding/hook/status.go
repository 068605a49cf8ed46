package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/lattice"
)

// A Status says what a conversation has read, and which files are tainted.
type Status struct {
	Workspace string `json:"workspace"`
	// Session is empty if no conversation is known. Label is then TOP.
	Session string        `json:"session,omitempty"`
	Label   lattice.Label `json:"label"`
	// Read lists the sources that are not clean.
	Read    []flow.Influence `json:"read"`
	Waiting []Waiting        `json:"waiting"`
	// Files lists the tainted paths of the workspace, and Elsewhere the others.
	Files     []engine.StoreEntry `json:"files"`
	Elsewhere []engine.StoreEntry `json:"elsewhere"`
	// Foreign says what else in the workspace holds an outsider's text, until a clear.
	Foreign []string `json:"foreign,omitempty"`
	// Unfinished counts the tainted calls that may still be writing in the workspace.
	Unfinished int `json:"unfinished"`
	// Version is what "hook clear --seen" takes.
	Version string `json:"version"`

	// folders holds those that a clear of the workspace covers.
	folders []string
	// These are the same for "hook clear --everywhere".
	unfinishedAnywhere int
	wholeVersion       string
}

// Workspace returns the nearest folder, at or above this one, where a
// conversation has been held, or else the folder itself.
func (g *Guard) Workspace(ctx context.Context, folder string) (workspace, session string, err error) {
	folder = host.Resolve(folder)
	for workspace = folder; ; workspace = filepath.Dir(workspace) {
		if last, err := load[latest](ctx, g.database, latestKey(workspace)); err != nil {
			return "", "", err
		} else if last != nil {
			return workspace, last.Session, nil
		}
		// Skip the home folder: one conversation there must not make all projects one workspace.
		if above := filepath.Dir(workspace); host.Within(host.Resolve(g.site.Home), above) {
			return folder, "", nil
		}
	}
}

// Status describes the workspace that holds folder, and leaves out Elsewhere. The conversation is a host's id or a
// session's name. Without one, it is the workspace's latest.
func (g *Guard) Status(ctx context.Context, folder, conversation string) (s Status, err error) {
	workspace, session, err := g.Workspace(ctx, folder)
	if err == nil {
		s, err = g.filesOf(ctx, workspace)
	}
	if s.Session = session; err != nil {
		return s, err
	}
	s.Foreign = g.foreign(ctx, s.Workspace)
	if err := g.describeConversation(ctx, &s, conversation); err != nil {
		return s, err
	}
	s.Waiting, err = g.waiting(ctx, s.Session)
	return s, err
}

// filesOf returns the part of a status that is about the workspace's files.
func (g *Guard) filesOf(ctx context.Context, workspace string) (Status, error) {
	if err := g.closeEndedIn(ctx, workspace); err != nil {
		return Status{}, err
	}
	s := Status{Workspace: workspace, folders: append(ownGitFolder(g.site, workspace), workspace)}
	files, err := g.describeFiles(ctx, entryNames([]string{workspace})[0])
	if own := entryNames(ownGitFolder(g.site, workspace)); len(own) != 0 && err == nil {
		var inGit engine.StoreInfo
		inGit, err = g.engine.DescribeStore(ctx, filesStore, own[0])
		files.Entries = append(files.Entries, slices.DeleteFunc(inGit.Entries, func(entry engine.StoreEntry) bool {
			return !storepath.Within(entry.Path, own[0])
		})...)
	}
	s.Files, s.Unfinished, s.Version = taintedIn(files), unfinishedIn(files), files.Version
	return s, err
}

// isAbove reports whether an entry of Files is a folder above the workspace, which a clear of that leaves.
func (s Status) isAbove(entry engine.StoreEntry) bool {
	return !slices.ContainsFunc(s.folders, func(folder string) bool { return storepath.Within(entry.Path, folder) })
}

// LookElsewhere adds the tainted files outside the workspace.
func (g *Guard) LookElsewhere(ctx context.Context, s *Status) error {
	all, err := g.describeFiles(ctx, storepath.Root)
	here := storepath.SetOf(s.folders).Overlaps
	s.Elsewhere = slices.DeleteFunc(taintedIn(all), func(entry engine.StoreEntry) bool { return here(entry.Path) })
	s.unfinishedAnywhere, s.wholeVersion = unfinishedIn(all), all.Version
	return err
}

func (g *Guard) describeFiles(ctx context.Context, entry string) (engine.StoreInfo, error) {
	files, err := g.engine.DescribeStore(ctx, filesStore, entry)
	if err != nil {
		return files, err
	}
	former, err := g.formerFiles(ctx)
	here := storepath.SetOf(rule.FormerSpelling([]string{entry})).Overlaps
	for _, written := range former.Entries {
		if here(written.Path) {
			files.Entries = append(files.Entries, written)
		}
	}
	for _, write := range former.Unfinished {
		if slices.ContainsFunc(write.Paths, here) {
			files.Unfinished = append(files.Unfinished, write)
		}
	}
	return files, err
}

func taintedIn(files engine.StoreInfo) []engine.StoreEntry {
	for i, entry := range files.Entries {
		files.Entries[i].Path, files.Entries[i].Sources = pathOf(entry.Path), unclean(entry.Sources)
	}
	return files.Entries
}

func unfinishedIn(files engine.StoreInfo) int {
	return len(slices.DeleteFunc(files.Unfinished, func(w engine.UnfinishedWrite) bool { return w.Label.IsBottom() }))
}

func (g *Guard) describeConversation(ctx context.Context, s *Status, conversation string) error {
	candidates := []string{s.Session}
	if conversation != "" {
		s.Session, candidates = conversation, []string{conversation}
		for _, h := range host.All() {
			candidates = append(candidates, SessionName(h, conversation))
		}
	}
	for _, name := range candidates {
		info, err := g.engine.Describe(ctx, name)
		if err == nil {
			s.Session, s.Label, s.Read = name, info.Label, unclean(info.Context)
		}
		if !errors.Is(err, engine.UnknownSession) {
			return err
		}
	}
	s.Read = []flow.Influence{{Why: engine.UnknownSession}}
	return nil
}

func unclean(sources []flow.Influence) []flow.Influence {
	return slices.DeleteFunc(sources, func(source flow.Influence) bool { return source.Label == lattice.Bottom() })
}

// Clear records the user's word that they have reviewed a workspace. With no
// workspace, that is every file.
func (g *Guard) Clear(ctx context.Context, workspace string, clearance flow.Clearance) error {
	if err := g.closeEndedIn(ctx, workspace); err != nil {
		return err
	}
	if workspace != "" {
		clearance.Entries = entryNames([]string{workspace})
	}
	if err := g.discardScratch(ctx, workspace); err != nil {
		return err
	}
	if err := g.engine.ClearStore(ctx, filesStore, clearance); err != nil {
		return err
	}
	if own := ownGitFolder(g.site, workspace); own != nil {
		inGit := clearance // each write there is one to the workspace too, so it is as the user saw it
		inGit.Seen, inGit.Entries = "", entryNames(own)
		if err := g.engine.ClearStore(ctx, filesStore, inGit); err != nil {
			return err
		}
	}
	if workspace != "" {
		defer g.noteBaseline(ctx, workspace)
	}
	if former, err := g.formerFiles(ctx); err != nil || len(former.Entries) == 0 {
		return err
	}
	// Nothing writes that store now, so it is as the user saw it.
	clearance.Seen, clearance.Entries = "", rule.FormerSpelling(clearance.Entries)
	return g.engine.ClearStore(ctx, rule.FormerFilesStore, clearance)
}

// formerFiles describes the store in which the gateway's presets once labelled files, if there is one.
func (g *Guard) formerFiles(ctx context.Context) (engine.StoreInfo, error) {
	info, err := g.engine.DescribeStore(ctx, rule.FormerFilesStore, "")
	if errors.Is(err, engine.ErrUnknownStore) {
		return engine.StoreInfo{}, nil
	}
	return info, err
}

func brief(label lattice.Label) string {
	if label.IsTop() {
		return "TOP"
	}
	words, _ := label.Taints()
	if _, public := label.Readers(); !public {
		words = append(words, "secret")
	}
	if len(words) == 0 {
		return "clean"
	}
	return terminal.Escape(strings.Join(words, ", "))
}

// Line returns the status for a host's status bar.
func (s Status) Line() string {
	line := "labelseal: " + brief(s.Label)
	if s.Session == "" {
		line = "labelseal: no conversation"
	}
	if len(s.Files) != 0 {
		line += fmt.Sprintf(" | tainted paths: %d", len(s.Files))
	}
	if len(s.Waiting) != 0 {
		line += fmt.Sprintf(" | waiting: %d", len(s.Waiting))
	}
	return line
}

// Print writes the long form, for a person.
func (s Status) Print(w io.Writer) {
	if s.Session == "" {
		fmt.Fprintf(w, "No conversation has been seen in %s.\n", terminal.Escape(s.Workspace))
	} else {
		fmt.Fprintf(w, "Conversation %s: %s\n", terminal.Escape(s.Session), brief(s.Label))
		for _, source := range s.Read {
			fmt.Fprintf(w, "  %s: %s\n", brief(source.Label), origin(source))
		}
	}
	for _, call := range s.Waiting {
		fmt.Fprintf(w, "\n%s\nTo let it through once: envelope-tool hook allow %s\n", call.Question, call.ID)
	}
	s.PrintFiles(w)
}

// PrintFiles writes the part of the long form that is about files.
func (s Status) PrintFiles(w io.Writer) {
	above := slices.ContainsFunc(s.Files, s.isAbove)
	for _, what := range s.Foreign {
		fmt.Fprintf(w, "\nThis workspace holds %s.\nReview them, and then run: envelope-tool hook clear\n",
			terminal.Escape(what))
	}
	switch {
	case len(s.Files) == 0 && s.Foreign != nil:
		fmt.Fprintln(w, "\nNo agent has tainted a file here.")
	case len(s.Files) == 0:
		fmt.Fprintf(w, "\nNo file in %s is tainted.\n", terminal.Escape(s.Workspace))
	default:
		fmt.Fprintf(w, "\nTainted in %s:\n", terminal.Escape(s.Workspace))
		if s.printEntries(w, s.Files); !above {
			fmt.Fprintln(w, "To see the diff, and clear what you accept: envelope-tool hook review")
			advise(w, "--seen "+s.Version, s.Unfinished)
		}
	}
	if len(s.Elsewhere) != 0 {
		fmt.Fprintln(w, "\nTainted elsewhere:")
		s.printEntries(w, s.Elsewhere)
	}
	if above || len(s.Elsewhere) != 0 {
		advise(w, "--everywhere --seen "+s.wholeVersion, s.unfinishedAnywhere)
	}
}

func advise(w io.Writer, flags string, unfinished int) {
	if unfinished == 0 {
		fmt.Fprintf(w, "If you have reviewed the changes yourself, run: envelope-tool hook clear %s\n", flags)
		return
	}
	fmt.Fprintf(w, "Calls that may still be writing there: %d. Let the agent finish, or stop it. "+
		"Review the changes, and then run: envelope-tool hook clear %s --unfinished\n", unfinished, flags)
}

func (s Status) printEntries(w io.Writer, entries []engine.StoreEntry) {
	for _, entry := range entries {
		path := strings.TrimPrefix(entry.Path, s.Workspace+"/")
		switch path {
		case storepath.Root:
			path = "every file"
		case s.Workspace:
			path = "every file that a tainted command may have written"
		}
		fmt.Fprintf(w, "  %s %s\n", terminal.Escape(path), causeOf(entry))
	}
}

// causeOf gives an entry's label, and where that came from.
func causeOf(entry engine.StoreEntry) string {
	var origins []string
	for _, source := range entry.Sources {
		source.Stored.Entry = ""
		origins = append(origins, origin(source))
	}
	return fmt.Sprintf("(%s): %s", brief(entry.Label), strings.Join(distinct(origins), "; "))
}

// origin is [cause] for a person, who may see names that a model chose.
func origin(source flow.Influence) string {
	text := source.Tool
	switch {
	case source.Why == engine.UnknownSession:
		text = "a history that labelseal did not see: a fork, or a conversation that began without the hook"
	case source.Why == engine.RolledBack:
		text = "the database lost writes, so any file may hold what it no longer knows of"
	case source.Stored.Pattern != "":
		text = "a file that matches " + source.Stored.Pattern
	case source.Why != "":
		text += " (" + string(source.Why) + ")"
	}
	if source.Peer != "" {
		text += " of " + source.Peer
	}
	if source.Signer != "" {
		text += ", signed by " + source.Signer
	}
	if source.Stored.Entry != "" {
		text += ", by way of " + pathOf(source.Stored.Entry)
	}
	return terminal.Escape(text)
}
