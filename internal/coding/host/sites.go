package host

import (
	"path/filepath"
	"strings"

	"github.com/labelseal/labelseal/internal/lazy"
)

var (
	// inserted matches where a host's own text may begin in a prompt: a subagent's answer, a notice or a file.
	inserted = lazy.Regexp(`<[A-Za-z][\w-]*[\s>]|--- Content from`)
	// namedSite matches the host of a URL, or a bare name. Most endings are left out, as in README.md they name a file.
	namedSite = lazy.Regexp(`(?i)\bhttps?://([a-z0-9.-]*[a-z0-9])(?:[:/?#\s"'` + "`" + `)\]>,;!]|\.?$|\.\s)|` +
		`(?:^|[\s"'` + "`" + `(])((?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|io|dev)|localhost)(?:[^\w.@-]|\.?$|\.\s)`)
)

// NamedSites lists the sites that the user has written in a prompt.
func (e *Event) NamedSites() (sites []string) {
	if e.Agent != "" { // a model wrote it
		return nil
	}
	typed := e.Prompt
	if at := inserted().FindStringIndex(typed); at != nil {
		typed = typed[:at[0]]
	}
	for word := range strings.FieldsSeq(typed) {
		if match := namedSite().FindStringSubmatch(word); match != nil {
			sites = append(sites, strings.ToLower(match[1]+match[2]))
		}
	}
	return sites
}

// AllowedSites lists the sites that the host's own rules let its model fetch. A name may begin with "*.".
func (h *Host) AllowedSites(site Site, workspace string) []string {
	if h.allowedSites == nil {
		return nil
	}
	return h.allowedSites(h, site, workspace)
}

// claudeAllowedSites passes over the project's shared settings, which its authors wrote and not the user.
func claudeAllowedSites(h *Host, site Site, workspace string) (sites []string) {
	for _, file := range append(claudeFiles(h, site, workspace), claudeOuterFiles(site, workspace)...) {
		var settings claudeSettings
		shared := file == filepath.Join(workspace, h.ProjectSettings()) && file != h.HooksFile(site)
		if shared || h.readJSON(file, &settings) != nil {
			continue
		}
		for _, rule := range settings.Permissions.Allow {
			if name, found := strings.CutPrefix(rule, "WebFetch(domain:"); found {
				sites = append(sites, strings.TrimSuffix(name, ")"))
			}
		}
	}
	return sites
}

// geminiURL returns what web_fetch will fetch, if that is one URL. Gemini CLI takes each word that has "://".
func geminiURL(call *Call) (url string) {
	for word := range strings.FieldsSeq(call.text("url") + " " + call.text("prompt")) {
		if count := strings.Count(word, "://"); count > 1 || count == 1 && url != "" {
			return ""
		} else if count == 1 {
			url = word
		}
	}
	return url
}
