package host

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A receipt records the installation in one profile of a host, that is, one folder of settings. With it, a file
// that nobody else has changed is put back byte for byte.
type receipt struct {
	Sandbox bool    `json:"sandbox"`
	Files   []*file `json:"files"`
}

// folder returns the profile's folder. Earlier releases also listed files from which they had taken the hooks.
func (r *receipt) folder() string {
	i := slices.IndexFunc(r.Files, func(f *file) bool { return !bytes.Equal(f.Installed, f.Original) })
	if len(r.Files) == 0 {
		return ""
	}
	return filepath.Dir(r.Files[max(i, 0)].Path)
}

// receipts maps the folder of each profile to the file of its receipt. One that cannot be read is under "".
func (h *Host) receipts(site Site) map[string]string {
	found := map[string]string{}
	folder := filepath.Join(site.State, "hook")
	names, _ := fs.Glob(os.DirFS(folder), h.Name+"*.json") // the pattern is sound
	for _, name := range names {
		var r receipt
		if file := filepath.Join(folder, name); readJSON(file, &r) != nil || r.folder() == "" {
			found[""] = file
		} else {
			found[Resolve(r.folder())] = file
		}
	}
	return found
}

// receiptFile is named for the host alone, unless another profile has taken that name.
func (h *Host) receiptFile(site Site) string {
	receipts, folder := h.receipts(site), Resolve(h.Folder(site))
	if file, found := receipts[folder]; found {
		return file
	}
	first := filepath.Join(site.State, "hook", h.Name+".json")
	for other, file := range receipts {
		if other != "" && file == first {
			return filepath.Join(site.State, "hook", fmt.Sprintf("%s-%.6x.json", h.Name, sha256.Sum256([]byte(folder))))
		}
	}
	return first
}
