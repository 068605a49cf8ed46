package gateway

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/commits"
	"github.com/labelseal/labelseal/internal/links"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// historyStore is where the git preset keeps what is written to a repository's history.
const historyStore = "history"

// labelOfCommits has the taint "commit" if a call to a server on this machine may show a stranger's commit: by a
// revision that it names, or because one is checked out where it reads.
func (g *Gateway) labelOfCommits(ctx context.Context, call outgoing, params jsonrpc.Object) lattice.Label {
	if call.server == nil || call.server.remote {
		return lattice.Bottom()
	}
	arguments := jsonrpc.Members(params["arguments"])
	given := func(name string) bool { return arguments[name] != nil }
	if !slices.ContainsFunc([]string{"repo_path", "path", "paths", "source"}, given) {
		return lattice.Bottom()
	}
	sink, _ := g.engine.Policy().Sink(call.tool)
	stores := []string{sink.Store, sink.ReadsStore, sink.ActsOnStore}
	var paths, revisions []string
	if slices.Contains(stores, historyStore) {
		paths, revisions = []string{jsonrpc.Text(arguments["repo_path"])}, revisionsIn(arguments)
	} else if slices.Contains(stores, rule.FilesStore) {
		_ = json.Unmarshal(arguments["paths"], &paths) // most tools have only one
		for _, name := range []string{"path", "source"} {
			if given(name) {
				paths = append(paths, jsonrpc.Text(arguments[name]))
			}
		}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(sink.Root, path)) // with no root, a server starts in our folder
		}
		path, _ = links.Follow(path)
		if g.showsStranger(ctx, commits.Find(path), revisions) {
			return lattice.Must(lattice.New("commit"))
		}
	}
	return lattice.Bottom()
}

func (g *Gateway) showsStranger(ctx context.Context, checkout commits.Checkout, revisions []string) bool {
	if id, err := g.commits.Stranger(ctx, checkout); err != nil || id != "" || revisions == nil {
		return err != nil || id != ""
	}
	ids, err := g.commits.Strangers(ctx, checkout, revisions...)
	return err != nil || ids != nil
}

// revisionsIn returns the commits that a call of the git server names, as both ends of a range, or before a path.
func revisionsIn(arguments jsonrpc.Object) (revisions []string) {
	for _, name := range []string{"revision", "target"} {
		text := jsonrpc.Text(arguments[name])
		if commit, _, _ := strings.Cut(text, ":"); commit != "" {
			text = commit
		}
		for end := range strings.SplitSeq(strings.ReplaceAll(text, "...", ".."), "..") {
			if end != "" {
				revisions = append(revisions, end)
			}
		}
	}
	return revisions
}
