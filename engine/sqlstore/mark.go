package sqlstore

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/engine/store"
)

// markBytes is the size of a mark's file. It is overwritten in place and never
// grows, so that it can be saved on a full disk.
const markBytes = 1024

// An identity is the record by which a database is known. It is a stored format.
type identity struct {
	ID string `json:"id"`
	// Recovered is the time of the last recovery, in microseconds since 1970.
	Recovered int64 `json:"recovered,omitzero"`
	// Lost is set by the first process to miss a write, to stop the others:
	// in PostgreSQL's record, or in SQLite's mark.
	Lost bool `json:"lost,omitzero"`
}

var identityKey = store.Key{Kind: "database", ID: "identity"}

// replacing returns the change that puts i in place of the identity's record of version old.
func (i identity) replacing(old int64) change {
	data, _ := json.Marshal(i) // its fields always encode
	return swap(identityKey, old, store.NewRecord(data, time.Time{}))
}

// A mark says how far a database had got. It is kept outside the database, so
// that it is not rolled back too. The zero mark has seen nothing. It is a stored format.
type mark struct {
	Database identity `json:"database"`
	// Tally names a set of counters, and Counts holds their values. Each write
	// adds one to a counter. PostgreSQL starts a new tally when a server starts,
	// so writes made after a failover cannot make up for those that it lost.
	Tally  string           `json:"tally"`
	Counts map[string]int64 `json:"counts"`
}

func (m mark) blank() bool { return m.Database.ID == "" }

func (m mark) equal(other mark) bool {
	return m.Database == other.Database && m.Tally == other.Tally && maps.Equal(m.Counts, other.Counts)
}

func decodeMark(data []byte) (m mark, ok bool) {
	ok = len(data) >= markBytes && json.Unmarshal(data, &m, json.RejectUnknownMembers(true)) == nil
	return m, ok
}

func (m mark) encode() ([]byte, error) {
	data, err := json.Marshal(m, json.Deterministic(true))
	return append(data, bytes.Repeat([]byte{' '}, max(0, markBytes-len(data)))...), err
}

// A markFile holds the mark that the processes of one state folder share.
type markFile struct {
	path string
	// last is the mark that data encodes. It spares decoding a file that no other process has changed.
	last mark
	data []byte
}

// load reports whether there is a file, even a damaged one.
func (f *markFile) load() (m mark, found bool, err error) {
	data, err := f.read()
	if errors.Is(err, fs.ErrNotExist) {
		return mark{}, false, nil
	}
	if err != nil {
		return mark{}, true, err
	}
	if f.data == nil || !bytes.Equal(data, f.data) {
		m, ok := decodeMark(data)
		if !ok {
			return mark{}, true, rolledBack(f.path + " is damaged, so there is no telling how far the database had got")
		}
		f.last, f.data = m, data
	}
	return f.last, true, nil
}

// read avoids os.ReadFile, which asks for the file's status. Linux would then stamp
// the next write with a finer time, and each commit would have to sync the log's inode too.
func (f *markFile) read() ([]byte, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// save syncs only a report of loss. Any other mark is saved after the write that
// it counts, so a power cut can only leave it behind the database, which is harmless.
func (f *markFile) save(m mark) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return m.create(f.path)
	} else if err != nil {
		return err
	}
	f.last, f.data = m, data
	if _, err = file.Write(data); err == nil && m.Database.Lost {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (m mark) create(path string) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, 0o600)
}
