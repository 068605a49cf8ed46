package preset

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// version matches what may follow a program's name: @1.2, ==1.2, :latest, .exe.
var version = lazy.Regexp(`(\b(@|==|>=)[^/]+|:[\w.-]+|\.(exe|cmd))$`)

var filePath = lazy.Regexp(`^([/.]|[A-Za-z]:/)`)

// IsRunBy reports whether an entry of the user's config names the real server.
// A server chooses what to call its tools, but it does not write that entry.
func (p *Preset) IsRunBy(entry mcpclient.Config) bool {
	return p.programAt(entry.Command) >= 0 || slices.ContainsFunc(p.Programs, func(program string) bool {
		return strings.HasPrefix(program, "https://") && strings.HasPrefix(entry.URL+"/", program+"/")
	})
}

func (p *Preset) programAt(command mcpclient.Command) int {
	return slices.IndexFunc(command.Args, func(word string) bool {
		word = version().ReplaceAllString(strings.ReplaceAll(word, `\`, "/"), "")
		// Anyone can publish @anyone/NAME or anyone/NAME, so only a file's path may have more around the name.
		isPath := filePath().MatchString(word)
		return slices.ContainsFunc(p.Programs, func(program string) bool {
			inPackage := strings.HasPrefix(program, "@") && strings.Contains("/"+word, "/node_modules/"+program+"/")
			return word == program || inPackage || isPath && strings.HasSuffix(word, "/"+program)
		})
	})
}

// RootFor returns the folder in which a rule's tools resolve relative paths, or
// nothing if the entry does not settle that.
func (p *Preset) RootFor(rule *Rule, entry mcpclient.Config) string {
	command, at := entry.Command, p.programAt(entry.Command)
	switch {
	case rule.Root == "cwd":
		return realFolder(command, ".")
	case rule.Root != "folder" || entry.Roots.FromHost:
		return ""
	case len(entry.Roots.Folders) != 0:
		return realFolder(command, entry.Roots.Folders[0])
	case at >= 0 && at+1 < len(command.Args):
		return realFolder(command, command.Args[at+1])
	}
	return ""
}

// realFolder resolves links, as the servers do before they tell a model where they work.
func realFolder(command mcpclient.Command, folder string) string {
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(command.Dir, folder)
	}
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return ""
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return ""
	}
	cleaned, _ := storepath.Clean(filepath.ToSlash(resolved), "")
	return cleaned
}

// PathsFor returns the preset's labels for paths, with one for the folder that the entry saves files in.
func (p *Preset) PathsFor(entry mcpclient.Config) []string {
	folder := p.outputFolder(entry.Command)
	if folder == "" {
		return p.Paths
	}
	pattern := "/**" // a folder that cannot be told might be any
	if cleaned, plain := storepath.Clean(filepath.ToSlash(folder), "/"); plain && filepath.IsAbs(folder) {
		pattern = cleaned + "/**"
	} else if plain {
		pattern = "/**" + cleaned + "/**"
	}
	return append(slices.Clone(p.Paths), "{label: "+p.Output.Label+", path: ["+strconv.Quote(pattern)+"]}")
}

func (p *Preset) outputFolder(command mcpclient.Command) (folder string) {
	if p.Output.Flag == "" {
		return ""
	}
	folder = lookUp(command.Env, p.Output.Variable)
	for i, word := range command.Args {
		if value, found := strings.CutPrefix(word, p.Output.Flag+"="); found {
			folder = value
		} else if word == p.Output.Flag && i+1 < len(command.Args) {
			folder = command.Args[i+1]
		}
	}
	return folder
}

// WithFeature returns the entry with the preset's feature turned on, beside those that it has.
func (p *Preset) WithFeature(entry mcpclient.Config) mcpclient.Config {
	feature, command := p.Feature, &entry.Command
	besides := func(others string) string { return strings.TrimPrefix(others+","+feature.Name, ",") }
	if entry.URL != "" {
		header := http.Header{}
		maps.Copy(header, entry.Header)
		header.Set(feature.Header, besides(header.Get(feature.Header)))
		entry.Header = header
		return entry
	}
	command.Env = append(slices.Clone(command.Env), feature.Variable+"="+besides(lookUp(command.Env, feature.Variable)))
	// A list in the command overrides the variable.
	command.Args = slices.Clone(command.Args)
	for i, word := range command.Args {
		name, _, hasList := strings.Cut(word, "=")
		if hasList && (name == feature.Flag || name == feature.Variable) || i > 0 && command.Args[i-1] == feature.Flag {
			command.Args[i] = besides(word)
		}
	}
	// A container gets only the variables that its command names.
	at := p.programAt(*command)
	named := slices.ContainsFunc(command.Args, func(arg string) bool { return strings.Contains(arg, feature.Variable) })
	if !named && slices.Contains(command.Args[:at], "run") && !filePath().MatchString(command.Args[at]) {
		command.Args = slices.Concat(command.Args[:at], []string{"-e", feature.Variable}, command.Args[at:])
	}
	return entry
}

// lookUp returns the last value that an environment has for a name, which is the one that counts.
func lookUp(environment []string, name string) (value string) {
	for _, variable := range environment {
		if given, found := strings.CutPrefix(variable, name+"="); found {
			value = given
		}
	}
	return value
}
