package hook

import (
	"context"
	"os/exec"
	"slices"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/gitview"
	"github.com/labelseal/labelseal/internal/coding/host"
)

const (
	baselineTTL = 365 * 24 * time.Hour
	// With fewer refs in a baseline, a review only shows more.
	maxBaselineRefs = 4096
)

// A baseline is the repository's refs at a time when no file was tainted. A review compares with it, since a
// tainted command can commit, and can move any ref. Its JSON is a stored format.
type baseline struct {
	Refs []gitview.Ref `json:"refs"`
}

func baselineKey(workspace string) store.Key {
	return store.Key{Kind: baselineKind, ID: digest(workspace)}
}

// head returns the commit that was checked out, if there was one.
func (b baseline) head() string {
	if i := slices.IndexFunc(b.Refs, func(ref gitview.Ref) bool { return ref.Name == "HEAD" }); i >= 0 {
		return b.Refs[i].ID
	}
	return ""
}

func (g *Guard) view(ctx context.Context, r host.Repository) *gitview.View {
	return &gitview.View{Git: func(args ...string) *exec.Cmd { return g.gitCommand(ctx, r, args...) }}
}

// noteBaseline does nothing if a file is tainted. It reports no fault: with an older baseline, or none, a review
// only shows more.
func (g *Guard) noteBaseline(ctx context.Context, workspace string) {
	r := host.RepositoryOf(g.site, workspace)
	if r.Top == "" {
		return
	}
	soon, cancel := context.WithTimeout(ctx, deadline/10)
	defer cancel()
	refs, err := g.view(soon, r).Refs()
	if err != nil {
		return
	}
	// This comes second, so that it sees the label of any command that has moved those refs.
	if s, err := g.filesOf(ctx, workspace); err != nil || len(s.Files) != 0 {
		return
	}
	now := &baseline{refs[:min(len(refs), maxBaselineRefs)]}
	_ = change(ctx, g.database, baselineKey(workspace), baselineTTL, func(*baseline) *baseline { return now })
}
