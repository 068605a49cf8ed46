package hook

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/keys/trust"
)

//go:embed coding.yaml
var preset []byte

const maxFileBytes = 4 << 20

// Options are the settings that all of a state folder's hooks share. Their JSON is a stored format.
type Options struct {
	// Trust and Pin let the hook judge what a gateway has verified.
	Trust string `json:"trust,omitempty"`
	Pin   string `json:"pin,omitempty"`
	// Gateways lists the hosts' names for servers that are our gateway.
	Gateways []string `json:"gateways,omitempty"`
	Audit    string   `json:"audit,omitempty"`
	// Attended is the user's word that they never run Gemini CLI headless.
	Attended bool `json:"attended,omitzero"`
	// Unsandboxed lists the hosts whose sandbox the user has turned down.
	Unsandboxed []string       `json:"unsandboxed,omitempty"`
	Sandbox     host.Additions `json:"sandbox,omitzero"`
}

func optionsFile(state string) string { return filepath.Join(state, "hook", "options.json") }

// LoadOptions returns the zero Options if none were ever given.
func LoadOptions(state string) (options Options, err error) {
	text, err := readText(optionsFile(state))
	if errors.Is(err, fs.ErrNotExist) {
		return options, nil
	} else if err == nil {
		err = json.Unmarshal(text, &options, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return Options{}, fmt.Errorf("%s: %w", optionsFile(state), err)
	}
	return options, nil
}

func readText(path string) ([]byte, error) {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

// An Installation says how to guard a host. A nil choice keeps the earlier one.
type Installation struct {
	Options                Options
	Sandbox, TolerateShell *bool
	// Managed puts the hooks in the machine's settings too.
	Managed bool
	// Workspace is the folder whose needs the sandbox should meet.
	Workspace string
}

// chooseSandbox turns the sandbox on, unless the user has turned it down or it could not start. A host will not run
// without a sandbox that its settings ask for.
func (i *Installation) chooseSandbox(ctx context.Context, h *host.Host) *bool {
	declined := &i.Options.Unsandboxed
	switch {
	case !h.CanConfine():
		return nil
	case i.Sandbox != nil:
		if *declined = slices.DeleteFunc(*declined, h.IsNamed); !*i.Sandbox {
			*declined = distinct(append(*declined, h.Name))
		}
		return i.Sandbox
	case slices.Contains(*declined, h.Name) || h.TrySandbox(ctx) != nil:
		return nil
	}
	return new(true)
}

// Install writes the preset, unless there is a policy already, and adds the
// hooks to the host's settings. It returns the files that it changed.
func Install(ctx context.Context, h *host.Host, site host.Site, wanted Installation) (changed []string, err error) {
	setup, changed, err := prepare(ctx, h, site, wanted)
	if err != nil {
		return changed, err
	}
	settings, err := h.Install(site, setup)
	if changed = append(changed, settings...); err != nil || !wanted.Managed {
		return changed, err
	}
	settings, err = h.InstallManaged(site)
	return append(changed, settings...), err
}

// Additions is Install for settings that the user changes by hand. It returns what to add to them or,
// if they are Managed, only the file for the machine's settings.
func Additions(ctx context.Context, h *host.Host, site host.Site, wanted Installation) ([]host.Addition, error) {
	setup, _, err := prepare(ctx, h, site, wanted)
	if err != nil {
		return nil, err
	}
	additions, err := h.Additions(site, setup)
	if err != nil || !wanted.Managed {
		return additions, err
	}
	managed, err := h.Managed(site)
	return []host.Addition{managed}, err
}

// prepare makes the state folder ready for the hooks.
func prepare(
	ctx context.Context, h *host.Host, site host.Site, wanted Installation,
) (setup host.Setup, changed []string, err error) {
	if err := cmp.Or(wanted.check(h), checkLasts(site.Program)); err != nil {
		return setup, nil, err
	}
	if _, err := h.Managed(site); wanted.Managed && err != nil {
		return setup, nil, err
	}
	text, err := policyText(site.State, wanted.TolerateShell)
	if err != nil {
		return setup, nil, err
	}
	rules, err := policy.Parse(text)
	if err != nil {
		return setup, nil, fmt.Errorf("%s: %w", PolicyFile(site.State), err)
	}
	if err := tryOut(ctx, site, wanted.Options, rules); err != nil {
		return setup, nil, err
	}
	setup.Sandbox = wanted.chooseSandbox(ctx, h)
	wanted.Options.Sandbox = rulesOf(rules, wanted.Options).Discover(site, wanted.Workspace)
	setup.Rules = rulesOf(rules, wanted.Options)
	options, err := json.Marshal(wanted.Options, jsontext.Multiline(true))
	if err != nil {
		return setup, nil, err
	}
	for _, file := range []struct {
		path string
		data []byte
	}{{PolicyFile(site.State), text}, {optionsFile(site.State), append(options, '\n')}} {
		if old, _ := readText(file.path); bytes.Equal(old, file.data) {
			continue
		}
		if err := writePrivate(file.path, file.data); err != nil {
			return setup, changed, err
		}
		changed = append(changed, file.path)
	}
	return setup, changed, nil
}

// runnerCache matches where "go run", npx, pnpm dlx, uvx and pipx run keep a program until they tidy up.
var runnerCache = lazy.Regexp(
	`/(go-build\d*|[0-9a-f]{64}-d|_npx|pnpm/dlx|uv/archive-v\d+|\.cache/pipx|pipx/\.cache)/`)

func checkLasts(program string) error {
	if runnerCache().MatchString(program) {
		return fmt.Errorf(`%s lies in a cache, and once it is gone the hooks would stop every call; `+
			`install envelope-tool for good, as with "go install", and run that copy`, program)
	}
	return nil
}

// tryOut checks that the hook can start. It runs before any settings change, since a broken hook stops every call.
func tryOut(ctx context.Context, site host.Site, options Options, rules engine.Policy) error {
	if err := os.MkdirAll(site.State, 0o700); err != nil {
		return err
	}
	g := newGuard(ctx, site)
	defer g.Close()
	g.options, g.config.Policy = options, rules
	return g.startEngine(ctx, func(error) {})
}

func (i Installation) check(h *host.Host) error {
	switch {
	case runtime.GOOS == "windows":
		return errors.New("the hooks need sh; on Windows, run the agent and envelope-tool in WSL")
	case i.Sandbox != nil && *i.Sandbox && !h.CanConfine():
		return fmt.Errorf("no sandbox of %s confines a command; leave out --sandbox, and consider --tolerate-shell",
			h.Title)
	case (i.Options.Trust == "") != (i.Options.Pin == ""):
		return errors.New("give both --trust and --pin, or neither")
	case i.Options.Pin != "":
		_, err := trust.ParsePin(i.Options.Pin)
		return err
	}
	return nil
}

func writePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(host.Resolve(path), data, 0o600)
}

// toleratedLists matches the preset's two lists of tolerated taints.
var toleratedLists = lazy.Regexp(`(&(?:tolerated|browsing) \[)([^\]]*)\]`)

func policyText(state string, tolerateShell *bool) ([]byte, error) {
	text, err := readText(PolicyFile(state))
	if errors.Is(err, fs.ErrNotExist) {
		text, err = preset, nil
	}
	if err != nil || tolerateShell == nil {
		return text, err
	}
	if !toleratedLists().Match(text) {
		return nil, fmt.Errorf("%s has lost the preset's &tolerated list; edit its tolerates keys yourself",
			PolicyFile(state))
	}
	return toleratedLists().ReplaceAllFunc(text, func(list []byte) []byte {
		parts := toleratedLists().FindStringSubmatch(string(list))
		taints := slices.DeleteFunc(strings.Split(parts[2], ","), func(taint string) bool {
			return slices.Contains([]string{"", "shell"}, strings.Trim(taint, "\"' \t\r\n"))
		})
		if *tolerateShell {
			taints = append(taints, " shell")
		}
		return []byte(parts[1] + strings.TrimLeft(strings.Join(taints, ","), " ") + "]")
	}), nil
}
