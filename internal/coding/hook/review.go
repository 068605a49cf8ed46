package hook

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/coding/gitview"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/lattice"
)

// ErrChanged reports that a workspace is no longer as a review showed it.
var ErrChanged = errors.New("nothing was cleared, since the workspace has changed during the review; " +
	"stop what writes there, and review it again")

// maxKeptPaths is as many as one call may name.
const maxKeptPaths = 256

// A Review lists what is tainted in a workspace. Close it after use.
type Review struct {
	Workspace string `json:"workspace"`
	// Base is the commit that files are compared with. If it is empty, they are shown whole.
	Base    string    `json:"base,omitempty"`
	Changes []*Change `json:"changes"`

	guard      *Guard
	status     Status
	repository host.Repository
	git        *gitview.View
	baseline   baseline
	// files holds those of Base, by their path from the top of the repository.
	files map[string]gitview.Version
	// gitTainted says that a tainted command may have written git's own folder.
	gitTainted bool
}

// Review looks at the workspace that holds folder. Base is a revision that the user vouches for. If it is empty,
// that is the commit which was checked out when the workspace was last clean.
func (g *Guard) Review(ctx context.Context, folder, base string) (*Review, error) {
	workspace, _, err := g.Workspace(ctx, folder)
	if err != nil {
		return nil, err
	}
	r := &Review{Workspace: workspace, guard: g, repository: host.RepositoryOf(g.site, workspace)}
	r.git = g.view(ctx, r.repository)
	if err = r.findBase(ctx, base); err == nil {
		r.Changes, err = r.look(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close ends the review's use of git.
func (r *Review) Close() { r.git.Close() }

// Tainted reports whether there is anything to clear. There may be, even with no change to show.
func (r *Review) Tainted() bool { return len(r.entries()) != 0 }

// entries leaves out the folders above the workspace, which its review cannot clear.
func (r *Review) entries() []engine.StoreEntry {
	return slices.DeleteFunc(slices.Clone(r.status.Files), r.status.isAbove)
}

func (r *Review) findBase(ctx context.Context, revision string) error {
	if r.repository.Top == "" {
		if revision != "" {
			return fmt.Errorf("%s is in no repository, so it has no revision %s", r.Workspace, revision)
		}
		return nil
	}
	known, err := load[baseline](ctx, r.guard.database, baselineKey(r.Workspace))
	if known != nil {
		r.baseline, r.Base = *known, known.head()
	}
	if err == nil && revision != "" {
		r.Base, err = r.git.Commit(revision)
		r.baseline.Refs = append(r.baseline.Refs, gitview.Ref{ID: r.Base})
	}
	if err != nil || r.Base == "" {
		return err
	}
	if r.files, err = r.git.Files(r.Base); err != nil {
		return fmt.Errorf("the commit to compare with cannot be read; name another with --base: %w", err)
	}
	return nil
}

// look takes the store's version before it reads a file, so that a clear is refused after any later write.
func (r *Review) look(ctx context.Context) (_ []*Change, err error) {
	if r.status, err = r.guard.filesOf(ctx, r.Workspace); err != nil {
		return nil, err
	}
	return r.scan(ctx)
}

// Clear takes the taints off all but the changes that the user has not accepted. It returns [ErrChanged] unless
// the workspace is still exactly as it was shown. The clearance gives the reason, and says if unfinished calls
// have stopped. That counts only if all is accepted.
func (r *Review) Clear(ctx context.Context, clearance flow.Clearance) error {
	var kept []string
	for _, change := range r.Changes {
		if !change.Accepted {
			kept = append(kept, change.Path)
		}
	}
	if kept == nil {
		return r.clearAsShown(ctx, nil, clearance, func(c flow.Clearance) error {
			return r.guard.Clear(ctx, r.Workspace, c)
		})
	}
	if r.gitTainted { // it may hold a copy of any file that is kept
		kept = append(kept, r.repository.Own)
	}
	kept = distinct(storepath.Coarsen(entryNames(kept), maxKeptPaths))
	release, err := r.guard.keep(ctx, kept)
	if err == nil {
		clearance.Entries, clearance.Unfinished = entryNames([]string{r.Workspace}), false
		err = r.clearAsShown(ctx, kept, clearance, func(c flow.Clearance) error {
			if err := r.guard.discardScratch(ctx, r.Workspace); err != nil {
				return err
			}
			return r.guard.engine.ClearStore(ctx, filesStore, c)
		})
	}
	return errors.Join(err, release())
}

// clearAsShown looks again, since the version does not see what an editor or a command in the background writes.
// It does not matter what has happened to the entries that are kept.
func (r *Review) clearAsShown(
	ctx context.Context, kept []string, c flow.Clearance, clearNow func(flow.Clearance) error,
) error {
	now, err := r.look(ctx)
	if err != nil {
		return err
	}
	states := func(changes []*Change) map[string]string {
		byPath := map[string]string{}
		for _, change := range changes {
			holds := func(entry string) bool { return storepath.Within(change.Path, pathOf(entry)) }
			if !slices.ContainsFunc(kept, holds) {
				byPath[change.Path] = change.state
			}
		}
		return byPath
	}
	if !maps.Equal(states(now), states(r.Changes)) {
		return ErrChanged
	}
	c.Seen = r.status.Version
	if err = clearNow(c); errors.Is(err, engine.ErrStoreChanged) {
		return ErrChanged
	}
	return err
}

// keep makes some entries keep their labels through a clear of the folder above them. It begins a write of each onto
// itself. A clear spares a write that is unfinished, so the labels are never down, even if we crash.
func (g *Guard) keep(ctx context.Context, kept []string) (release func() error, err error) {
	var calls []*engine.Call
	release = func() (err error) {
		for _, call := range calls {
			err = errors.Join(err, finish(ctx, call, engine.Response{}))
		}
		return err
	}
	// A call carries the labels of all its paths to each of them, so it names only paths that are alike.
	type labels struct {
		written lattice.Label
		secret  bool
	}
	alike := map[labels][]string{}
	for _, entry := range kept {
		info, err := g.engine.DescribeStore(ctx, filesStore, entry)
		if err != nil {
			return release, err
		}
		own := labels{lattice.Bottom(), g.rules.Secrets.Covers(pathOf(entry)) != ""}
		for _, written := range info.Entries {
			own.written = own.written.Join(written.Label)
		}
		alike[own] = append(alike[own], entry)
	}
	for _, entries := range alike {
		session, err := g.engine.NewSession(ctx, "review:"+rand.Text())
		if err != nil {
			return release, err
		}
		call, err := session.Egress(ctx, newStep(confinedTool, arguments{Paths: entries}).request)
		if err != nil {
			return release, err
		}
		calls = append(calls, call)
		if err := call.Expect(ctx); err != nil {
			return release, err
		}
		info, err := g.engine.DescribeStore(ctx, filesStore, entries[0])
		if err != nil {
			return release, err
		} else if !slices.ContainsFunc(info.Unfinished, func(w engine.UnfinishedWrite) bool {
			return w.Tool == confinedTool && slices.Contains(w.Paths, entries[0])
		}) {
			return release, fmt.Errorf("nothing was cleared: to clear only some files, %s in %s must write the paths "+
				"that it names, as in the preset", confinedTool, PolicyFile(g.site.State))
		}
	}
	return release, nil
}
