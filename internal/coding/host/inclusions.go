package host

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/labelseal/labelseal/internal/lazy"
)

// Inclusions are what a host adds to a prompt or a skill before its model sees that. No tool's hook runs for them.
type Inclusions struct {
	// Files are paths as they were written, and need not exist.
	Files []string
	// Servers have given a resource or a prompt.
	Servers []string
	// Runs says that a command's output may be added.
	Runs bool
}

// Inclusions returns those of a prompt, or of a call that loads a skill.
func (h *Host) Inclusions(site Site, event *Event) (in Inclusions) {
	if in.addMentions(event.Prompt); h.include != nil {
		h.include(h, site, event, &in)
	}
	return in
}

var (
	// mention matches @path, @"a path" and @a\ path.
	mention = lazy.Regexp(`@(?:"([^"]+)"|((?:\\.|[^\s#])+))`)
	// resource matches @server:uri, and not @file:12 or git@host:path.
	resource = lazy.Regexp(`(?:^|[^\w])@"?([\w.-]+):[A-Za-z/]`)
)

func (in *Inclusions) addMentions(text string) {
	for _, match := range mention().FindAllStringSubmatch(text, -1) {
		written := strings.ReplaceAll(match[1]+match[2], `\`, "")
		for _, path := range []string{written, strings.TrimRight(written, `.,;:!?)]}'"`+"`")} {
			if path != "" {
				in.Files = append(in.Files, path)
			}
		}
	}
}

func (in *Inclusions) addResources(text string) {
	for _, match := range resource().FindAllStringSubmatch(text, -1) {
		in.Servers = append(in.Servers, match[1])
	}
}

var (
	slashCommand = lazy.Regexp(`^\s*/([\w:.-]+)(\s+\(MCP\))?(?:\s|$)`)
	// claudeRuns matches a command in a skill, and a subagent's list of the skills that it begins with.
	claudeRuns = lazy.Regexp("!`|```!|(?m)^skills:")
)

func claudeInclude(h *Host, site Site, event *Event, in *Inclusions) {
	in.addResources(event.Prompt)
	skill := strings.TrimPrefix(event.Call.text("skill"), "/")
	typed := slashCommand().FindStringSubmatch(event.Prompt)
	if typed != nil {
		skill = typed[1]
	}
	if server, _ := h.SplitToolName(skill, ""); server != "" || typed != nil && typed[2] != "" {
		first, _, _ := strings.Cut(skill, ":")
		in.Servers = append(in.Servers, cmp.Or(server, first))
		return
	}
	var names []string
	if skill != "" {
		in.addMentions(event.Call.text("args"))
		names = []string{"skills/" + skill + "/SKILL.md", "commands/" + strings.ReplaceAll(skill, ":", "/") + ".md"}
	} else if agent := event.Call.text("subagent_type"); agent != "" {
		names = []string{"agents/" + agent + ".md"}
	} else {
		return
	}
	paths := joinEach(h.Folder(site), names)
	for last, folder := "", event.Workspace; folder != last; last, folder = folder, filepath.Dir(folder) {
		paths = append(paths, joinEach(filepath.Join(folder, h.FolderName), names)...)
	}
	found := false
	for _, path := range paths {
		if isRegular(path) {
			text, err := readSettings(path)
			found, in.Runs, in.Files = true, in.Runs || err != nil || claudeRuns().Match(text), append(in.Files, path)
			in.addMentions(string(text))
			in.addResources(string(text))
		}
	}
	in.Runs = in.Runs || skill != "" && !found // a plugin's or a built-in one may hold anything
}

var geminiPlaceholder = lazy.Regexp(`!\{|@\{([^}]*)\}|\{\{args\}\}`)

// geminiInclude gets a custom command only once it is filled in, so it knows one by the words that it opens with.
func geminiInclude(h *Host, site Site, event *Event, in *Inclusions) {
	if in.addResources(event.Prompt); event.Prompt == "" {
		return
	}
	visit := func(path string, _ fs.DirEntry, _ error) error {
		var command struct {
			Prompt string `toml:"prompt"`
		}
		if filepath.Ext(path) != ".toml" || readTOML(path, &command) != nil {
			return nil //nolint:nilerr // Gemini CLI drops it too
		}
		opening := strings.TrimSpace(geminiPlaceholder().Split(command.Prompt, 2)[0])
		if command.Prompt != "" && strings.Contains(event.Prompt, opening) {
			in.Files = append(in.Files, path)
			for _, match := range geminiPlaceholder().FindAllStringSubmatch(command.Prompt, -1) {
				if in.Runs = in.Runs || match[0] == "!{"; match[1] != "" {
					in.Files = append(in.Files, strings.TrimSpace(match[1]))
				}
			}
		}
		return nil
	}
	folders := []string{h.Folder(site), filepath.Join(event.Workspace, h.FolderName)}
	for _, extension := range entriesOf(filepath.Join(h.Folder(site), "extensions")) {
		folders = append(folders, filepath.Join(h.Folder(site), "extensions", extension.Name()))
	}
	for _, folder := range folders {
		_ = filepath.WalkDir(Resolve(filepath.Join(folder, "commands")), visit) // it returns no error
	}
}

// AsCommand returns the event of a call that runs the commands in an event's inclusions.
func (e *Event) AsCommand() *Event {
	command := *e
	command.Call = Call{
		Action: Shell, Name: e.Call.Name, ID: e.Call.ID, Input: e.Call.Input, Subject: "(those of a skill)",
	}
	return &command
}
