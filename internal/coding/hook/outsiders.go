package hook

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/commits"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/lattice"
)

// Some files hold others' words though no tool of an agent wrote them, so the store has no label for them.

// arrival is a step that takes in text which no call of ours brought.
func arrival(source, peer string) step {
	return step{request: engine.Request{Tool: source}, response: engine.Response{Peer: peer}, unasked: true}
}

// foreignReads returns the steps for the downloads, strangers' commits and transcripts at some clean paths.
func (c *conversation) foreignReads(ctx context.Context, paths []string) (reads []step) {
	for _, path := range paths {
		for _, h := range host.All() {
			for _, id := range h.Recorded(c.site, path) {
				reads = append(reads, step{session: SessionName(h, id)})
			}
		}
	}
	return append(reads, c.foreignNames(ctx, paths)...)
}

// foreignNames leaves out transcripts. Their names say nothing, and a confined command cannot read them.
func (c *conversation) foreignNames(ctx context.Context, paths []string) (reads []step) {
	for _, path := range paths {
		if c.isDownload(ctx, path) {
			reads = append(reads, arrival(downloadSource, ""))
		}
		if checkout := commits.Find(path); checkout.Top != "" && !c.checked[checkout.Top] {
			c.checked[checkout.Top] = true
			if id, err := c.commits().Stranger(ctx, checkout); err != nil || id != "" {
				reads = append(reads, arrival(commitSource, id[:min(len(id), 12)]))
			}
		}
	}
	return reads
}

func (g *Guard) commits() commits.Memory { return commits.Memory(g.site.State) }

// takeInTranscript gives the conversation the label of another. One that we did not follow is TOP.
func (c *conversation) takeInTranscript(ctx context.Context, session string) error {
	if session == c.session.Name() {
		return nil
	}
	if err := c.countOpenCalls(ctx, session); err != nil {
		return err
	}
	other, err := c.engine.Describe(ctx, session)
	if errors.Is(err, engine.UnknownSession) {
		return c.takeIn(ctx, arrival(unseenSource, ""))
	} else if err != nil || other.Label == lattice.Bottom() {
		return err
	}
	return c.inherit(ctx, session)
}

// windowsDownloads is where WSL shows them.
var windowsDownloads = lazy.Regexp(`(?i)^/mnt/[a-z]/Users/[^/]+/Downloads`)

// isDownload reports whether a path holds one, outside any folder that the user has cleared as a workspace.
func (g *Guard) isDownload(ctx context.Context, path string) bool {
	for _, folder := range append(slices.Clip(g.downloads()), windowsDownloads().FindString(path)) {
		if folder == "" || !host.Within(path, folder) && !host.Within(folder, path) {
			continue
		}
		if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		for ; path != folder && host.Within(path, folder); path = filepath.Dir(path) {
			if cleared, _ := load[reviewed](ctx, g.database, reviewedKey(path)); cleared != nil {
				return false
			}
		}
		return true
	}
	return false
}

// reviewed records that the user has cleared a workspace that lies among the downloads.
type reviewed struct{}

// reviewedKey does not fit another folder that is later unpacked under the same name.
func reviewedKey(folder string) store.Key {
	return store.Key{Kind: reviewedKind, ID: digest(folder, identityOf(folder))}
}

// foreign describes the others' words in a workspace, for a person.
func (g *Guard) foreign(ctx context.Context, workspace string) (found []string) {
	if id, err := g.commits().Stranger(ctx, commits.Find(workspace)); err != nil {
		found = append(found, "commits that we could not look through: "+err.Error())
	} else if id != "" {
		found = append(found, "commits up to "+id[:12]+
			", which are neither on the remote's default branch nor made here")
	}
	if g.isDownload(ctx, workspace) {
		found = append(found, "downloads")
	}
	return found
}

// Accept records the user's word that they have reviewed those.
func (g *Guard) Accept(ctx context.Context, workspace string) error {
	checkout := commits.Find(workspace)
	ids, err := g.commits().Unaccepted(ctx, checkout)
	if err == nil {
		err = g.commits().Accept(checkout, ids...)
	}
	if err != nil || !g.isDownload(ctx, workspace) {
		return err
	}
	return change(ctx, g.database, reviewedKey(workspace), folderTTL, func(*reviewed) *reviewed { return &reviewed{} })
}
