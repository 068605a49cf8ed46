package sidecar

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// maxViews bounds the work on one result, and the size of its envelope.
const maxViews = 8

// viewerOf returns what finds a source's fields, if it has any. A sidecar cannot
// know the reader's context, so it makes a view for each label that fields have.
func viewerOf(source rule.Statement) mcpwire.Viewer {
	var levels []lattice.Label
	for _, field := range source.Fields.All() {
		if !slices.Contains(levels, field.Label) {
			levels = append(levels, field.Label)
		}
	}
	if levels == nil {
		return nil
	}
	slices.SortStableFunc(levels, func(a, b lattice.Label) int { return cmp.Compare(countTaints(a), countTaints(b)) })
	return func(text []byte, id string) (views []mcpwire.View) {
		for _, level := range levels[:min(len(levels), maxViews)] {
			view, label := source.View(text, id, envelope.DefaultMaxBytes, level)
			same := func(earlier mcpwire.View) bool { return bytes.Equal(earlier.JSON, view) }
			if view != nil && !slices.ContainsFunc(views, same) {
				views = append(views, mcpwire.View{JSON: view, Label: label})
			}
		}
		return views
	}
}

func countTaints(label lattice.Label) int {
	taints, _ := label.Taints()
	return len(taints)
}
