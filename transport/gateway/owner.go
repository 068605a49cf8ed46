package gateway

import "strings"

// The grounds on which a server may claim a URI, weakest first. What a server
// lists while it runs cannot take a URI from another's pins.
const (
	noClaim = iota
	beginsAlike
	listsIt
	pinnedTemplate
	pinnedExactly
)

// A claim's length is how much of the URI it matches.
type claim struct{ grounds, length int }

func (c claim) beats(other claim) bool {
	return c.grounds > other.grounds || c.grounds == other.grounds && c.length > other.length
}

// ownerOf picks the server for a URI. URIs are not rewritten, since results link
// to them, so it is the one with the best claim, or the only one with resources.
func (g *Gateway) ownerOf(p party, uri string) (owner *server) {
	var best claim
	var candidates []*server
	for _, s := range g.servers {
		if uri == "" || !s.pins.offers(resources.capability) {
			continue
		}
		candidates = append(candidates, s)
		if c := s.claimOn(p, uri); c.beats(best) {
			owner, best = s, c
		}
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	return owner
}

func (s *server) claimOn(p party, uri string) (best claim) {
	if s.channels.find(p).lastStanding(resources).differs[uri] == added {
		best.grounds = listsIt
	}
	for _, k := range []*kind{resources, templates} {
		for _, d := range s.pinned[k] {
			var c claim
			for c.length < min(len(uri), len(d.name)) && uri[c.length] == d.name[c.length] {
				c.length++
			}
			switch {
			case d.name == uri:
				c.grounds = pinnedExactly
			case k == templates && strings.HasPrefix(d.name[c.length:], "{"):
				c.grounds = pinnedTemplate
			case strings.Contains(uri[:c.length], ":"):
				c.grounds = beginsAlike
			default:
				continue
			}
			if c.beats(best) {
				best = c
			}
		}
	}
	return best
}
