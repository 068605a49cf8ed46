package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each folder of testdata holds what a release stored. Add one for a new format, and never change an old one.
func TestAStoredInstallationIsTakenBack(t *testing.T) {
	for _, h := range []*Host{claude, codex} {
		for _, edited := range []bool{false, true} {
			r := newRig(t)
			stored := string(must(os.ReadFile("testdata/v1/" + h.Name + ".json")))
			r.put(h.receiptFile(r.site), strings.ReplaceAll(stored, `"path": "/home/dev`, `"path": "`+r.site.Home))
			var installation receipt
			if err := readJSON(h.receiptFile(r.site), &installation); err != nil || !installation.Sandbox {
				t.Fatalf("%s: %v", h.Name, err)
			}
			for _, f := range installation.Files {
				if edited { // our changes must then be found one by one
					f.Installed = append(f.Installed, '\n')
				}
				r.put(f.Path, string(f.Installed))
			}
			must(h.Uninstall(r.site))
			want := map[string]string{"settings.json": `{"sandbox":{"enabled":false}}`, "config.toml": `model="own"`}
			for _, f := range installation.Files {
				got := strings.Join(strings.Fields(r.text(f.Path)), "")
				if got != want[filepath.Base(f.Path)] && (filepath.Base(f.Path) != "hooks.json" || got != "{}") {
					t.Errorf("%s is left with %s", f.Path, got)
				}
			}
		}
	}
}
