package host

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/store"
)

const (
	// worthMarking is the number of bytes above which a bookmark saves more time than it takes to write.
	worthMarking = 256 << 10
	maxLineBytes = 256 << 20
	bookmarkTTL  = 7 * 24 * time.Hour
)

// A bookmark lets us read only the end of a transcript, however long it grows. Losing one costs only time.
type bookmark struct {
	Offset int64 `json:"offset"`
	// Turn is Codex's last turn_context before Offset.
	Turn jsontext.Value `json:"turn,omitzero"`
	// Searched says that Codex's model used its own web search before Offset.
	Searched bool `json:"searched,omitzero"`
	// Command is the end of the last line before Offset that shows a command of the user's.
	Command int64 `json:"command,omitzero"`
}

// A reading goes through a transcript from a bookmark, and returns the next one.
type reading func(text *io.SectionReader, from bookmark) (bookmark, error)

// readOn keeps a bookmark for each purpose.
func readOn(ctx context.Context, path, purpose string, bookmarks store.Store, read reading) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	key := store.Key{Kind: "hook/bookmark", ID: fmt.Sprintf("%x", sha256.Sum256([]byte(path+purpose)))}
	return store.Update(ctx, bookmarks, key, func(record store.Record) (store.Record, error) {
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return record, err
		}
		var from bookmark
		// A transcript that has shrunk was written anew, and may grow past the old place again.
		void := record.Version != 0 && (json.Unmarshal(record.Data, &from) != nil || from.Offset > size)
		if void {
			from = bookmark{}
		}
		next, err := read(io.NewSectionReader(file, 0, size), from)
		if err != nil || !void && next.Offset < from.Offset+worthMarking {
			return record, err
		}
		data, err := json.Marshal(next)
		return store.NewRecord(data, time.Now().Add(bookmarkTTL)), err
	})
}

// eachLine visits the lines from an offset on. The end of one that has no newline yet is past the text's size.
func eachLine(text *io.SectionReader, offset int64, visit func(line []byte, end int64)) error {
	lines := bufio.NewScanner(io.NewSectionReader(text, offset, text.Size()-offset))
	lines.Buffer(make([]byte, 0, 64<<10), maxLineBytes)
	for lines.Scan() {
		offset += int64(len(lines.Bytes())) + 1
		visit(lines.Bytes(), offset)
	}
	return lines.Err()
}

func hasAny(line []byte, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(line, []byte(text)) })
}
