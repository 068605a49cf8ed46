package hook

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
)

// folderTTL is how long we remember a folder. Its labels do not expire, so this outlasts a project.
const folderTTL = 20 * 365 * 24 * time.Hour

// A whereabouts is the path at which we last saw a folder.
type whereabouts struct {
	Path string `json:"path"`
}

// followMove brings the labels along if the user has renamed the workspace, or a folder above it.
func (c *conversation) followMove(ctx context.Context) error {
	identity, here := identityOf(c.event.Workspace), c.event.Workspace
	if identity == "" {
		return nil
	}
	key := store.Key{Kind: folderKind, ID: digest(identity)}
	last, err := load[whereabouts](ctx, c.database, key)
	if err != nil || last != nil && last.Path == here {
		return err
	}
	if last != nil {
		if err := c.copyLabels(ctx, last.Path, here); err != nil {
			return err
		}
	}
	return change(ctx, c.database, key, folderTTL, func(*whereabouts) *whereabouts { return &whereabouts{here} })
}

// copyLabels has a session of its own read each tainted path under the old name, and write it under the new.
func (c *conversation) copyLabels(ctx context.Context, from, to string) error {
	files, err := c.describeFiles(ctx, entryNames([]string{from})[0])
	if err != nil {
		return err
	}
	var paths []string
	for _, entry := range files.Entries {
		paths = append(paths, pathOf(entry.Path))
	}
	for _, write := range files.Unfinished {
		if !write.Label.IsBottom() {
			paths = append(paths, from)
		}
	}
	for _, old := range distinct(paths) {
		moved := to
		if host.Within(old, from) {
			moved += old[len(from):]
		} else {
			old = from
		}
		mover := *c
		if mover.session, err = c.engine.NewSession(ctx, "move:"+rand.Text()); err != nil {
			return err
		}
		err := mover.takeIn(ctx, newStep(listTool, arguments{Paths: entryNames([]string{old})}),
			newStep(confinedTool, arguments{Paths: entryNames([]string{moved})}))
		if err := errors.Join(err, mover.session.End(ctx)); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(from); err == nil || paths == nil {
		return nil
	}
	return c.engine.ClearStore(ctx, filesStore, flow.Clearance{
		Reason: "the folder has moved, and its labels with it", Entries: entryNames([]string{from}),
	})
}
