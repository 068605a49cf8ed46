package match

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
)

// Hosts limits a value to the http and https URLs of some hosts, on any port.
// The zero Hosts sets no limit.
type Hosts struct {
	limited  bool
	patterns []string
}

// HostIn returns the URLs whose host matches one of these patterns: a name, an
// IP address, or "*." and a name, for all the names below it. On error no URL matches.
func HostIn(patterns ...string) (Hosts, error) {
	hosts := Hosts{limited: true}
	for _, pattern := range patterns {
		name, below := strings.CutPrefix(pattern, "*.")
		host := plainHost(strings.Trim(name, "[]"))
		if host == "" || below && isAddress(host) {
			return Hosts{limited: true}, fmt.Errorf(
				"host %s must be like docs.corp.example or *.corp.example: in ASCII, with no scheme, port or path",
				names.Quote(pattern))
		}
		if below {
			host = "*." + host
		}
		hosts.patterns = append(hosts.patterns, host)
	}
	return hosts, nil
}

// Patterns returns the patterns, in lower case.
func (h Hosts) Patterns() []string { return slices.Clone(h.patterns) }

func (h *Hosts) include(it *item) Truth {
	if !h.limited {
		return Yes
	}
	host := it.host.of(it.text, hostOf)
	for _, pattern := range h.patterns {
		if host == pattern || pattern[0] == '*' && strings.HasSuffix(host, pattern[1:]) {
			return Yes
		}
	}
	if host == "" || isAddress(host) { // an IP address could belong to any of the names
		return Undecided
	}
	return No
}

// hostOf returns the host of a URL, or nothing if tools could disagree on it.
func hostOf(text string) string {
	if strings.ContainsAny(text, `\ `) {
		return ""
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	if !strings.HasPrefix(parsed.Host, "[") && strings.Count(parsed.Host, ":") > 1 {
		return ""
	}
	return plainHost(parsed.Hostname())
}

// plainHost returns a name in lower case, an address in its usual form, or nothing.
func plainHost(host string) string {
	if isAddress(host) {
		address, err := netip.ParseAddr(host)
		if err != nil || address.Zone() != "" || address.Is4In6() {
			return ""
		}
		return address.String()
	}
	odd := func(r rune) bool { return !isPlain(r) || r == '+' }
	if host == "" || host[0] == '.' || host[len(host)-1] == '.' || strings.Contains(host, "..") ||
		strings.ContainsFunc(host, odd) {
		return ""
	}
	return strings.ToLower(host)
}

// isAddress also covers the forms that only some tools read as one, such as 0x7f.1.
func isAddress(host string) bool {
	last := host[strings.LastIndexByte(host, '.')+1:]
	if last != "" && '0' <= last[0] && last[0] <= '9' {
		return true
	}
	return strings.IndexByte(host, ':') >= 0
}
