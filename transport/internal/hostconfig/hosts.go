package hostconfig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/names"
)

// A host is one program's way of listing servers.
type host struct {
	*hostfacts.Host
	// syntax is how a variable is written, and reference how one is passed to the gateway.
	syntax    syntax
	reference string
	// timeoutUnit is that of an entry's "timeout". It is 0 if the host documents none.
	timeoutUnit time.Duration
	// hasWorkspace says that the host works in a folder.
	hasWorkspace bool
}

// byHand stands for a variable's value in a host that cannot refer to one.
const byHand = "<the value of %s>"

var (
	anyHost       = &host{Host: &hostfacts.Host{ServerTable: "mcpServers"}, syntax: braces, reference: "${%s}"}
	claudeDesktop = &host{Host: hostfacts.ClaudeDesktop, syntax: braces, reference: byHand}
	claudeCode    = &host{
		Host: hostfacts.Claude, syntax: braces, reference: "${%s}", timeoutUnit: time.Millisecond, hasWorkspace: true,
	}
	cursor = &host{Host: hostfacts.Cursor, syntax: editor, reference: "${env:%s}", hasWorkspace: true}
	vsCode = &host{Host: hostfacts.VSCode, syntax: editor, reference: "${env:%s}", hasWorkspace: true}
	gemini = &host{
		Host: hostfacts.Gemini, syntax: shell, reference: "${%s}", timeoutUnit: time.Millisecond, hasWorkspace: true,
	}
	codex    = &host{Host: hostfacts.Codex, syntax: literal, hasWorkspace: true}
	openCode = &host{
		Host: hostfacts.OpenCode, syntax: bare, reference: "{env:%s}", timeoutUnit: time.Millisecond,
		hasWorkspace: true,
	}
	windsurf = &host{Host: hostfacts.Windsurf, syntax: editor, reference: "${env:%s}"}
	zed      = &host{
		Host: hostfacts.Zed, syntax: literal, reference: byHand, timeoutUnit: time.Second, hasWorkspace: true,
	}

	hosts = []*host{claudeCode, claudeDesktop, codex, cursor, gemini, openCode, vsCode, windsurf, zed}
)

// HostNames lists the hosts whose form [File.Entry] can write.
func HostNames() (all []string) {
	for _, h := range hosts {
		all = append(all, h.Name)
	}
	return all
}

func hostNamed(name string) (*host, error) {
	at := slices.IndexFunc(hosts, func(h *host) bool { return h.IsNamed(name) })
	if at < 0 {
		return nil, fmt.Errorf("%s is not one of the hosts %s", names.Quote(name), strings.Join(HostNames(), ", "))
	}
	return hosts[at], nil
}

func stemOf(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// placeOf finds the host that keeps its servers at a path, if one does.
// It ignores the extension, so a copy has the place of its original.
func placeOf(path string) (*host, hostfacts.ServerFile) {
	folder, stem := filepath.Base(filepath.Dir(path)), stemOf(filepath.Base(path))
	for _, h := range hosts {
		for _, f := range h.ServerFiles {
			if strings.EqualFold(f.Stem, stem) && (f.Folder == "" || strings.EqualFold(f.Folder, folder)) {
				return h, f
			}
		}
	}
	return nil, hostfacts.ServerFile{}
}

// hostByShape tells the host of a file that is not in its usual place.
func hostByShape(document *object) *host {
	has := func(name string) bool { return document.kind(name) == '{' }
	switch {
	case has(zed.ServerTable):
		return zed
	case slices.ContainsFunc(document.members, func(m *member) bool { return m.name == codex.ServerTable }):
		return codex
	case has("projects"):
		return claudeCode
	case has("mcpServers") && has("mcp"):
		return gemini
	case has("mcpServers"):
		return anyHost
	case has("mcp") && document.child("mcp").kind("servers") != '{':
		return openCode
	case has("servers"), has("mcp"), has("settings"), has("customizations"):
		return vsCode
	}
	return anyHost
}

// vsCodeSection finds the servers and inputs in mcp.json, settings.json, a
// .code-workspace file or devcontainer.json.
func vsCodeSection(document *object) (section *object, path []string) {
	for _, path := range [][]string{{"mcp"}, {"settings", "mcp"}, {"customizations", "vscode", "mcp"}} {
		if section := document.child(path...); section.members != nil {
			return section, path
		}
	}
	return document, nil
}
