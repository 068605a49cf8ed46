package forge

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A Repository is one on GitHub, or on a GitHub Enterprise server.
type Repository struct{ Host, Owner, Name string }

func (r Repository) String() string { return r.Host + "/" + r.Owner + "/" + r.Name }

const (
	publicHost  = "github.com"
	namePattern = `[\w.-]*\w[\w.-]*`
)

// parseRepository reads a remote's URL, HOST/OWNER/NAME, or OWNER/NAME on the given host. Else it returns nothing.
func parseRepository(text, host string) Repository {
	found := regexp.MustCompile(`^(?:(?:[a-z+]+://)?(?:[^/@]+@)?(\w[\w.-]*)(?::\d+/|:/?|/))?(\w[\w-]*)/(` +
		namePattern + `)$`).FindStringSubmatch(strings.TrimSuffix(strings.TrimSuffix(text, "/"), ".git"))
	if found == nil {
		return Repository{}
	}
	if host = strings.ToLower(cmp.Or(found[1], host)); strings.HasSuffix(host, "."+publicHost) { // ssh. and www.
		host = publicHost
	}
	return Repository{Host: host, Owner: found[2], Name: found[3]}
}

// Own returns a clone's own repositories, from the text of its git config: the one that gh would choose, and then
// origin. It passes over a remote whose host is neither github.com nor among hosts.
func Own(config string, hosts []string) (own []Repository) {
	remotes, order, chosen := map[string]Repository{}, []string{"upstream", "github", "origin"}, Repository{}
	var remote string
	setting := regexp.MustCompile(`(?im)^[ \t]*(?:(\[)(?:remote "(.*)"\])?|(url|gh-resolved)[ \t]*=[ \t]*"?([^"\s]+))`)
	for _, found := range setting.FindAllStringSubmatch(config, -1) {
		known, seen := remotes[remote]
		switch key, value := strings.ToLower(found[3]), found[4]; {
		case found[1] != "":
			remote = found[2]
		case key == "url" && remote != "" && !seen && strings.Contains(value, ":"): // else it is a folder
			if r := parseRepository(value, ""); r.Host == publicHost || r.Host != "" && slices.Contains(hosts, r.Host) {
				remotes[remote], order = r, append(order, remote)
			}
		case key == "gh-resolved" && seen: // "base", or what "gh repo set-default" was given
			named := parseRepository(value, "")
			chosen = Repository{known.Host, cmp.Or(named.Owner, known.Owner), cmp.Or(named.Name, known.Name)}
		}
	}
	for _, name := range order {
		chosen = cmp.Or(chosen, remotes[name])
	}
	return slices.DeleteFunc(slices.Compact([]Repository{chosen, remotes["origin"]}), func(r Repository) bool {
		return r == Repository{}
	})
}
