// Package hostconfig reads the files in which MCP hosts list their servers, and
// writes the gateway's entry in each host's form.
//
// The rule: a setting that restricts a server or feeds it is honoured, or else
// that one server is stopped, by name. A fault in one entry affects no other.
package hostconfig

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/hostfacts"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/mcpauth"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// GatewayName is the gateway's own name in a host.
const GatewayName = hostfacts.GatewayName

// copyExtension replaces the extension of a host's file, so that the copy and the original share a lock file.
const copyExtension = ".labelseal"

// An Environment is what a file is read in.
type Environment struct {
	Lookup func(name string) (value string, set bool)
	// Dir is the working folder.
	Dir string
}

// A File is what a config file says. It may hold secrets.
type File struct {
	// Servers can be started. They are in order of name.
	Servers []Server
	// Stopped says why each of these servers must not be.
	Stopped map[string]error
	// Elsewhere names the servers that belong to other projects.
	Elsewhere []string
	// Notes tell the user of settings that need their attention.
	Notes []string
	// CopyPath is set for a host's own file, from which the user is to remove
	// the servers. Copy is what the gateway needs of it.
	CopyPath string
	Copy     []byte

	host *host
	// section leads to the object that has the host's table of servers.
	section []string
	// variables maps each variable that the servers need to the way that the host's file writes it,
	// if it uses only one way.
	variables map[string]string
	// asks says that the host is set to ask before some server's calls.
	asks bool
}

// A Server is one entry of a [File].
type Server struct {
	mcpclient.Config
	// PinAfter lists the calls that make the server show the rest of its tools.
	PinAfter []Call
	OAuth    mcpauth.Settings
	// Shared lets all users be served by one process or MCP session.
	Shared bool
	hides  []func(tool string) bool
}

// A Call is a call of a tool.
type Call struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}

// Hides reports whether the user has turned a tool off.
func (s Server) Hides(tool string) bool {
	return slices.ContainsFunc(s.hides, func(hides func(string) bool) bool { return hides(tool) })
}

// A reader holds what the entries of one file share.
type reader struct {
	*File
	Environment
	path, home string
	// project is the folder that the file belongs to, and workspace the one that the host works in.
	project, workspace string
	// inputs holds VS Code's default for each ${input:ID}.
	inputs map[string]string
	limits []limit
}

// Load reads a host's file, and the settings beside it that turn servers off.
// It fails if no server can be started.
func Load(path string, env Environment) (*File, error) {
	data, err := textfile.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	file, err := parse(path, data, env)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func parse(path string, data []byte, env Environment) (*File, error) {
	document, err := parseDocument(path, data)
	if err != nil {
		return nil, err
	}
	r := &reader{File: &File{Stopped: map[string]error{}, variables: map[string]string{}}, Environment: env}
	r.locate(path, document)
	entries := r.entries(document)
	r.readLimits(document)
	if *document.err != nil {
		return nil, *document.err
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		r.add(name, entries[name])
	}
	if len(r.Servers) == 0 {
		return nil, r.explainEmpty()
	}
	if r.CopyPath != "" {
		kept := document.kept()
		err = kept.Indent(jsontext.WithIndent("  "))
		r.Copy = []byte(string(kept) + "\n")
	}
	return r.File, err
}

// locate works out whose file this is, and which folder it is for.
func (r *reader) locate(path string, document *object) {
	home, _ := r.Lookup("HOME")
	profile, _ := r.Lookup("USERPROFILE")
	r.home, r.path = cmp.Or(home, profile), absolute(r.Dir, path)
	owner, p := placeOf(r.path)
	known := owner != nil
	if r.host = owner; !known {
		r.host = hostByShape(document)
	}
	if known && filepath.Ext(path) != copyExtension {
		r.CopyPath = stemOf(path) + copyExtension
		if _, err := os.Stat(r.CopyPath); err == nil {
			r.note("The servers were copied to %s. Use that as the config, since the gateway does.", r.CopyPath)
		}
	}
	// In the home folder, .cursor and its like hold the user's own settings.
	above := filepath.Join(filepath.Dir(r.path), p.Project)
	isOwn := above == filepath.Clean(r.home) || r.host == gemini && above == r.geminiHome()
	if p.Project != "" && (p.Project == "." || r.host == vsCode || !isOwn) {
		r.project = above
	}
	if r.host.hasWorkspace {
		given, _ := r.variable(workspaceVariable)
		r.workspace = cmp.Or(r.project, absolute(r.Dir, given))
	}
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// entries returns the file's entries by the name that the gateway gives them.
func (r *reader) entries(document *object) map[string][]*member {
	section, spellings := document, []string{r.host.ServerTable}
	if r.host == vsCode {
		section, r.section = vsCodeSection(document)
		r.readInputs(section)
	}
	if r.host != openCode && r.host != zed {
		spellings = []string{"mcpServers", "servers"}
	}
	entries := tableIn(section, spellings...)
	// In a host's settings, other members have commands too.
	if name := strings.TrimPrefix(stemOf(filepath.Base(r.path)), "."); len(entries) == 0 && name == "mcp" {
		entries = bareEntries(document)
	}
	if r.host == claudeCode {
		project, others := r.claudeProjects(document)
		maps.Copy(entries, tableIn(project, "mcpServers"))
		for _, other := range others {
			r.Elsewhere = slices.AppendSeq(r.Elsewhere, maps.Keys(tableIn(other, "mcpServers")))
			get[[]string](other, "disabledMcpServers") // so that the copy has it
		}
		if r.Elsewhere != nil {
			r.note(`Other projects have servers of their own. They are withheld until you run ` +
				`"envelope-tool mcp pin" in each project's folder, and add them to the policy.`)
		}
	}
	return entries
}

func tableIn(section *object, spellings ...string) map[string][]*member {
	entries := map[string][]*member{}
	if table := section.find(spellings...); table != nil {
		for _, m := range section.open(table).members {
			m.read = true
			entries[fitName(m.name)] = append(entries[fitName(m.name)], m)
		}
	}
	return entries
}

// bareEntries reads a file that has its servers at the top, as a plugin's .mcp.json does.
func bareEntries(document *object) map[string][]*member {
	entries := map[string][]*member{}
	for _, m := range document.members {
		if entry := newObject("", m.value, new(error)); entry.kind("command") != 0 || entry.kind("url") != 0 {
			m.read = true
			entries[fitName(m.name)] = append(entries[fitName(m.name)], m)
		}
	}
	return entries
}

var unfitForName = lazy.Regexp(`[^A-Za-z0-9._-]+|_{2,}|^_|_$`)

// fitName turns a host's name for a server into a valid one. It depends only on that name, so pins
// and policies keep matching.
func fitName(name string) string {
	if mcpwire.CheckServerName(name) == nil {
		return name
	}
	fitted := strings.Trim(unfitForName().ReplaceAllString(name, "-"), "-_")
	if mcpwire.CheckServerName(fitted) == nil && utf8.RuneCountInString(name) == len(name) {
		return fitted
	}
	digest := sha256.Sum256([]byte(name))
	return strings.TrimPrefix(fmt.Sprintf("%.48s-%x", fitted, digest[:4]), "-")
}

// add takes in the entries that have one name. There should be just one.
func (r *reader) add(name string, entries []*member) {
	if own := slices.DeleteFunc(slices.Clone(entries), func(m *member) bool { return m.name != name }); len(own) == 1 {
		for _, m := range entries {
			if m != own[0] {
				r.Stopped[m.name] = fmt.Errorf("it would be named %s, as another server is; rename it", name)
			}
		}
		entries = own
	}
	if len(entries) > 1 {
		r.Stopped[name] = errors.New("two entries have this name; rename or remove one")
		return
	}
	e := newEntry(r, name, entries[0])
	if e.off() {
		return
	}
	if e.read(); *e.err != nil {
		r.Stopped[name] = *e.err
		return
	}
	if e.given != name {
		r.note("The server %s is named %s in the policy and in its tools' names.", names.Quote(e.given), name)
	}
	r.Servers = append(r.Servers, e.server)
}

func (r *reader) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

func (r *reader) explainEmpty() error {
	switch {
	case len(r.Stopped) != 0:
		return errors.Join(r.Faults()...)
	case r.Elsewhere != nil:
		return fmt.Errorf("it lists no server for the project %s; run this in a project that has some", r.Dir)
	}
	return fmt.Errorf("it lists no server under %q that is turned on", r.host.ServerTable)
}

// Faults returns an error for each stopped server, in order of name.
func (f *File) Faults() (faults []error) {
	for _, name := range slices.Sorted(maps.Keys(f.Stopped)) {
		faults = append(faults, fmt.Errorf("server %s is stopped: %w", names.Quote(name), f.Stopped[name]))
	}
	return faults
}

// startsGatewayOn reports whether a command would start a gateway on this very file, without end.
func startsGatewayOn(args []string, path string) bool {
	at := slices.Index(args, "gateway")
	config, err := os.Stat(path)
	return at > 0 && args[at-1] == "mcp" && err == nil && slices.ContainsFunc(args[at:], func(arg string) bool {
		named, err := os.Stat(strings.TrimPrefix(arg, "--config="))
		return err == nil && os.SameFile(named, config)
	})
}
