package host

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// claudeSwitches holds the settings that can keep hooks from running.
type claudeSwitches struct {
	Disabled    *bool `json:"disableAllHooks"`
	ManagedOnly bool  `json:"allowManagedHooksOnly"`
	// PluginsOnly is true, or a list of what only plugins may bring.
	PluginsOnly jsontext.Value `json:"strictPluginOnlyCustomization"`
	// A variable's value may be a number or a boolean too.
	Env map[string]jsontext.Value `json:"env"`
}

// claudeModes lists the variables that make Claude Code run only the machine's hooks. A project cannot set them.
var claudeModes = []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"}

func isOn(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.Trim(value, `" `)))
}

// silencing lists the settings of a file, other than disableAllHooks, under which the user's hooks may not run.
func (s claudeSwitches) silencing(ofMachine, ofProject bool) (names []string) {
	if ofMachine && s.ManagedOnly {
		names = append(names, "allowManagedHooksOnly")
	}
	if only := string(s.PluginsOnly); ofMachine && (only == "true" || strings.Contains(only, `"hooks"`)) {
		names = append(names, "strictPluginOnlyCustomization")
	}
	for _, name := range claudeModes {
		if !ofProject && isOn(string(s.Env[name])) {
			names = append(names, name)
		}
	}
	if ofProject && isSet(s.Env["CLAUDE_CODE_SHELL_PREFIX"]) {
		names = append(names, "CLAUDE_CODE_SHELL_PREFIX, which runs in place of each hook")
	}
	return names
}

func claudeObstacles(h *Host, site Site, workspace string) (obstacles []string) {
	managed := h.lacking(h.managedHooks(site)) == nil
	sets := func(where, name string) string {
		return fmt.Sprintf(`%s sets %s; take that out, or run "%s --managed"`, where, name, h.InstallCommand(site))
	}
	for _, name := range claudeModes {
		if isOn(site.Getenv(name)) && !managed {
			obstacles = append(obstacles, sets("your environment", name))
		}
	}
	// The strongest file comes last. We do not know how strong an outer one is, so it can only switch the hooks off.
	outer := claudeOuterFiles(site, workspace)
	var disabled []string
	for _, file := range append(claudeFiles(h, site, workspace), outer...) {
		var settings claudeSwitches
		err := h.readJSON(file, &settings)
		ofMachine := strings.Contains(strings.TrimPrefix(file, workspace+"/"), "/managed-settings")
		if err != nil && (ofMachine || !errors.Is(err, errRejected)) {
			obstacles = append(obstacles, err.Error())
		}
		if managed && !ofMachine {
			continue
		}
		for _, name := range settings.silencing(ofMachine, !ofMachine && file != h.HooksFile(site)) {
			if !managed {
				obstacles = append(obstacles, sets(file, name))
			}
		}
		switch {
		case settings.Disabled == nil:
		case *settings.Disabled && ofMachine:
			disabled = []string{file + " sets disableAllHooks; ask your administrator to take that out"}
		case *settings.Disabled:
			disabled = []string{sets(file, "disableAllHooks")}
		case !slices.Contains(outer, file):
			disabled = nil
		}
	}
	return append(obstacles, disabled...)
}
