package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/sensitive"
)

type object = map[string]any

var testRules = Rules{
	Secrets: sensitive.List{Kind: sensitive.Secret}, Protected: sensitive.List{Kind: sensitive.Protected},
}

type rig struct {
	*testing.T
	site Site
	work string
	env  map[string]string
}

func newRig(t *testing.T) *rig {
	root := Resolve(t.TempDir())
	r := &rig{T: t, work: root + "/work", env: map[string]string{}}
	r.site = Site{
		Home: root + "/home", State: root + "/home/.labelseal", Program: root + "/my tools/it's/envelope-tool",
		Root:   root,
		Getenv: func(name string) string { return r.env[name] },
	}
	r.put(r.work+"/a.txt", "")
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) put(path, text string) {
	r.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		r.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) text(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func (r *rig) install(h *Host) []string {
	return must(h.Install(r.site, Setup{Sandbox: new(h.CanConfine()), Rules: testRules}))
}

func (r *rig) gaps(h *Host, workspace string) []string {
	return h.Sandbox(r.site, workspace, testRules).Gaps
}

// shows fails unless a confined command can read exactly those of the paths that are true.
func (r *rig) shows(h *Host, paths map[string]bool) {
	r.Helper()
	box := h.Sandbox(r.site, r.work, testRules)
	r.expect(box.Gaps, "")
	for path, want := range paths {
		if path = Absolute(r.site.AtHome(path), r.work); box.Shows(path) != want {
			r.Errorf("%s shows %s: %v", h.Name, path, !want)
		}
	}
}

func (r *rig) call(h *Host, tool string, input, more object) (*Event, error) {
	p := object{
		"session_id": "s", "cwd": r.work, "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input,
	}
	if h == gemini {
		p["hook_event_name"] = "BeforeTool"
	}
	for name, value := range more {
		p[name] = value
	}
	return h.Parse(r.site, must(json.Marshal(p)))
}

// expect wants no lines at all if want is empty.
func (r *rig) expect(lines []string, want string) {
	r.Helper()
	if got := strings.Join(lines, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
		r.Errorf("got %q, want %q", got, want)
	}
}
