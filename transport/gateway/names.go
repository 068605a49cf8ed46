package gateway

import (
	"crypto/sha256"
	"fmt"

	"github.com/labelseal/labelseal/internal/lazy"
)

// maxHostName is what is left of the 64 characters that model APIs allow, once
// a host has put as much as "mcp__labelseal__" in front.
const maxHostName = 48

var unfitForModels = lazy.Regexp(`[^A-Za-z0-9_-]`)

// hostName returns what the host calls a tool or prompt. It depends on nothing
// but the two names, so it is the same at each start, and whatever else is served.
func (k *kind) hostName(server, name string) string {
	plain := server + separator + name
	if k != tools || len(plain) <= maxHostName && !unfitForModels().MatchString(plain) {
		return plain
	}
	// The tool's name says more to a model than the server's, so that is cut first.
	const leastOfServer = 8
	digest := sha256.Sum256([]byte(plain))
	ending := fmt.Sprintf("_%x", digest[:3])
	room := maxHostName - len(separator) - len(ending)
	server = server[:min(len(server), max(room-len(name), leastOfServer))]
	name = name[:min(len(name), room-len(server))]
	return unfitForModels().ReplaceAllString(server+separator+name, "_") + ending
}

// A served is a tool or prompt, and the server that has it.
type served struct {
	server     *server
	definition definition
}

// index returns the tools or prompts that a host may call, by name. The full name N__t always
// works, even for a tool that is listed under a shortened one, and wins over any shortened name.
func index(servers []*server, k *kind) map[string]served {
	byName := map[string]served{}
	for _, s := range servers {
		for _, d := range s.served[k] {
			byName[s.name+separator+d.name] = served{s, d}
		}
	}
	for _, s := range servers {
		var kept []definition
		for _, d := range s.served[k] {
			name := k.hostName(s.name, d.name)
			if other, taken := byName[name]; taken && (other.server != s || other.definition.name != d.name) {
				s.report("not listed: its short name is that of another tool", Change{Kind: k.noun, Name: d.name})
				continue
			}
			byName[name], kept = served{s, d}, append(kept, d)
		}
		s.served[k] = kept
	}
	return byName
}

// lookUp finds a tool or prompt by the name that the host knows.
func (g *Gateway) lookUp(k *kind, hostName string) (*server, definition, bool) {
	found, known := g.byName[k][hostName]
	return found.server, found.definition, known
}
