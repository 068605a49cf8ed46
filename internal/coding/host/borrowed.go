package host

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Borrowed reports whether a payload comes from another program that runs the hooks in this host's settings, as
// Cursor and VS Code do with Claude Code's. We do not guard those, and must not stop them.
func (h *Host) Borrowed(site Site, data []byte) bool {
	var marks struct {
		Cursor string `json:"cursor_version"`
		// VS Code sends no name of its own. Claude Code sends no time, and would still name its process if it did.
		Time jsontext.Value `json:"timestamp"`
	}
	return h == claude && json.Unmarshal(data, &marks, lenient) == nil &&
		(marks.Cursor != "" || marks.Time != nil && site.Getenv(h.ProcessVariable) == "")
}
