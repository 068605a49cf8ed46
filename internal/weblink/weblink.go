// Package weblink finds what a reader could follow in a text: URLs, domain names, and email and IP addresses.
//
// It takes only its lists from xurls, whose pattern is slow to compile and takes main.py for a link.
package weblink

import (
	"html"
	"iter"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/xurls/v2"

	"github.com/labelseal/labelseal/internal/lazy"
)

// fileEndings are top-level domains that are far more often a file's, in a name of two parts with no path.
var fileEndings = []string{"md", "py", "rs", "sh", "tf"}

var (
	scheme = lazy.Regexp(`(?i)[a-z]://.|https?:.|(\b|_)(javascript:.|data:\w*[/,;]|(` +
		strings.Join(xurls.SchemesNoAuthority, "|") + `):[\w+/?])`)
	// dotted finds a name with dots, and what marks it as a host: "@", "//" or a label before it, or a path.
	dotted = lazy.Regexp(`(@|//|_\.)?([\pL\pN\pM-]+(?:\.[\pL\pN\pM-]+)+)((?::\d+)?(?:/|\?\b))?`)
	// ending is as much of a label as could be a top-level domain. Some scripts put no space after one.
	ending = lazy.Regexp(`^(?:(?i:xn--)|[\p{Latin}\d]+|[\pL\pM]+)`)
)

// markup separates a link from what HTML, Markdown and chat programs put around it.
var markup = strings.NewReplacer("<", " ", ">", " ", `"`, " ", "`", " ", "|", " ", "](", " ",
	"&lt;", " ", "&gt;", " ", "&quot;", " ", "&nbsp;", " ", "&amp;", "&")

// In yields each word of a text that holds a link. Two are equal only if they lead to the same place.
func In(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsSeq(markup.Replace(text)) {
			shown := rendered(word)
			if (holdsLink(word) || shown != word && holdsLink(shown)) && !yield(plain(word)) {
				return
			}
		}
	}
}

// Listed returns each word of a list of links as [In] would yield it, sorted. So docs.rs, which alone
// is no link, stands for https://docs.rs.
func Listed(list string) (links []string) {
	for word := range strings.FieldsSeq(markup.Replace(list)) {
		links = append(links, plain(word))
	}
	slices.Sort(links)
	return links
}

// Has reports whether a text holds a link.
func Has(text string) bool {
	for range In(text) {
		return true
	}
	return false
}

// rendered returns a word as HTML or Markdown would show it. Other programs show it as it is.
func rendered(word string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, strings.ReplaceAll(html.UnescapeString(word), `\.`, "."))
}

func holdsLink(word string) bool {
	if strings.Contains(strings.TrimRight(word, ":"), ":") && scheme().MatchString(word) {
		return true
	}
	return strings.Contains(strings.TrimRight(word, "."), ".") &&
		slices.ContainsFunc(dotted().FindAllStringSubmatch(word, -1), func(found []string) bool {
			return isHost(strings.Trim(found[2], "-"), found[1] != "" || found[3] != "")
		})
}

func isHost(name string, marked bool) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	// A sentence may go on after the name, with no space.
	labels := strings.Split(strings.ToLower(name), ".")
	if labels[0] == "www" || slices.ContainsFunc(labels[1:], func(label string) bool {
		return label == "com" || label == "net" || label == "org"
	}) {
		return true
	}
	if len(labels) == 2 && !marked && slices.Contains(fileEndings, labels[1]) {
		return false
	}
	last := ending().FindString(labels[len(labels)-1])
	_, known := slices.BinarySearch(xurls.TLDs, last)
	return known || last == "xn--" || last == "example"
}

// plain drops the punctuation around a word, the usual schemes, and the letter case of the host.
func plain(word string) string {
	word = strings.TrimRight(strings.TrimLeft(word, "([{'*_~“‘«"), ".,;:!?)]}'*_~/”’»")
	for _, usual := range []string{"https://", "http://", "mailto:"} {
		if rest, found := strings.CutPrefix(word, usual); found {
			word = rest
			break
		}
	}
	end := strings.IndexAny(word+"/", "/?#")
	return strings.Map(lowerASCII, word[:end]) + word[end:]
}

// lowerASCII leaves other letters alone, since İ and i are different in a host's name.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}
