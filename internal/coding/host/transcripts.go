package host

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/lazy"
)

// maxRecords bounds the search of a folder of transcripts.
const maxRecords = 2000

var (
	conversationID = lazy.Regexp(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// notRecorded matches what lies among the transcripts, and is written by a tool or holds no text of a model's.
	notRecorded = lazy.Regexp(`^/[^/]+/(memory|plans|\.project_root|[^/]+/plans)(/|$)|^/bin(/|$)`)
)

// Recorded lists the conversations whose words the host keeps at a clean path, or below it. The list has "" if
// we cannot tell whose some are.
func (h *Host) Recorded(site Site, path string) (conversations []string) {
	folders := []string{h.Folder(site), h.UserFolder(site.Home, "")}
	for _, folder := range slices.Compact(folders) {
		if !Within(path, folder) && !Within(folder, path) {
			if folder = Resolve(folder); !Within(path, folder) && !Within(folder, path) {
				continue
			}
		}
		for _, records := range joinEach(folder, append([]string{h.TranscriptsName}, h.records...)) {
			if Within(records, path) {
				conversations = append(conversations, recordedBelow(records, records)...)
			} else if Within(path, records) {
				conversations = append(conversations, recordedBelow(records, path)...)
			}
		}
	}
	slices.Sort(conversations)
	return slices.Compact(conversations)
}

func recordedBelow(records, top string) (conversations []string) {
	// What we cannot read, the host's tools cannot either.
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
		name := path[len(records):]
		if entry == nil || entry.IsDir() || notRecorded().MatchString(name) {
			return nil
		}
		if len(conversations) == maxRecords {
			conversations[0] = ""
			return filepath.SkipAll
		}
		// A project's folder is named after its path, which could hold any id.
		if project, rest, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/"); strings.HasPrefix(project, "-") {
			name = rest
		}
		id := conversationID().FindString(name)
		if id == "" && entry.Type().IsRegular() {
			id = conversationIn(path)
		}
		conversations = append(conversations, id)
		return nil
	})
	return conversations
}

// conversationIn reads the id with which a transcript of Gemini CLI opens.
func conversationIn(path string) string {
	start, _, _ := strings.Cut(openingOf(path), ",")
	if !strings.HasPrefix(start, `{"sessionId":"`) {
		return ""
	}
	return conversationID().FindString(start)
}

func openingOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 1024)) // the host cannot read it either
	return string(start)
}
