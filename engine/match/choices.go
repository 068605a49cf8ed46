package match

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/storepath"
)

// Choices limits the values that an argument may hold. The zero Choices sets
// no limit.
type Choices struct {
	limited  bool
	patterns []string
	choices  []choice
}

// A choice is a pattern, with the number or boolean that it may also stand for.
type choice struct {
	pattern, loose string
	open, isURL    bool
	// kind is that of the JSON value which it spells: a number, a boolean or a string.
	kind   jsontext.Kind
	number Number
}

// OneOf returns the choice of these patterns; with none, nothing is allowed.
//
// A pattern is exact, or has one "*". That stands for one or more ASCII
// letters, digits or ". _ + -", and at the end of a pattern also "/", but never
// for "..". So "*@corp.example" does not match a list of addresses that merely
// ends in one, and "/srv/*" does not match a path that climbs out.
//
// A pattern such as "10" or "true" also matches that number or boolean. "$user"
// matches only the name of the session's user, as a string or an integer.
func OneOf(patterns ...string) (Choices, error) {
	all := Choices{limited: true, patterns: slices.Clone(patterns)}
	for _, pattern := range patterns {
		if strings.Count(pattern, names.Wildcard) > 1 {
			return Choices{limited: true}, fmt.Errorf("pattern %s may have only one *", names.Quote(pattern))
		}
		c := choice{pattern: pattern, loose: loosely(pattern), kind: '"'}
		c.open, c.isURL = strings.Contains(pattern, names.Wildcard), strings.Contains(pattern, "://")
		if number, err := ParseNumber(pattern); err == nil {
			c.kind, c.number = '0', number
		} else if strings.EqualFold(pattern, "true") || strings.EqualFold(pattern, "false") {
			c.kind = 't'
		}
		all.choices = append(all.choices, c)
	}
	return all, nil
}

// Patterns returns the patterns.
func (c Choices) Patterns() []string { return slices.Clone(c.patterns) }

// Allows reports whether a string is among the choices.
func (c Choices) Allows(value string) bool { return c.include(&item{kind: '"', text: value}) == Yes }

func (c *Choices) hasKind(kind jsontext.Kind) bool {
	return slices.ContainsFunc(c.choices, func(one choice) bool {
		return one.kind == kind || one.pattern == names.User && kind == '0'
	})
}

func (c *Choices) include(it *item) Truth {
	if !c.limited {
		return Yes
	}
	found, sameKind := No, false
	for i := 0; i < len(c.choices) && found != Yes; i++ {
		found, sameKind = max(found, c.choices[i].is(it)), sameKind || c.choices[i].kind == it.kind
	}
	if !sameKind {
		return max(found, Undecided)
	}
	return found
}

func (c *choice) is(it *item) Truth {
	switch {
	case c.pattern == names.User:
		return it.isUser()
	case it.kind == '"' && matchChoice(c.pattern, it.text):
		return Yes
	case it.kind == '"' && c.kind == '"':
		return min(Undecided, truthOf(c.resembles(it)))
	case it.kind == '0' && c.kind == '0':
		return c.number.bounds(it, 0)
	case it.kind == 't' && c.kind == 't':
		return truthOf(it.text == c.loose)
	case c.open || c.kind == 't' || c.kind == '0' && (it.kind == 't' || strings.ContainsFunc(it.text, unicode.IsDigit)):
		return Undecided // many tools read "yes" as true, and "+1" as 1
	}
	return No
}

// isUser never takes the user's name as a pattern.
func (it *item) isUser() Truth {
	switch {
	case it.user == "":
		return No
	case it.text == it.user && (it.kind == '"' || it.kind == '0' && !strings.ContainsAny(it.text, ".eE")):
		return Yes
	}
	named := choice{pattern: it.user, loose: loosely(it.user)}
	return min(Undecided, truthOf(it.kind != '"' || named.resembles(it)))
}

func matchChoice(pattern, value string) bool {
	prefix, suffix, open := strings.Cut(pattern, names.Wildcard)
	if !open {
		return pattern == value
	}
	if len(value) <= len(prefix)+len(suffix) || !strings.HasPrefix(value, prefix) || !strings.HasSuffix(value, suffix) {
		return false
	}
	middle := value[len(prefix) : len(value)-len(suffix)]
	// A dot on either side could make ".." with one in the middle.
	if strings.Contains(prefix[max(0, len(prefix)-1):]+middle+suffix[:min(1, len(suffix))], "..") {
		return false
	}
	return !strings.ContainsFunc(middle, func(r rune) bool { return !isPlain(r) && (r != '/' || suffix != "") })
}

// isPlain reports whether a "*" may stand for r.
func isPlain(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' ||
		r == '.' || r == '_' || r == '+' || r == '-'
}

// resembles reports whether a tool could take a string that does not match for one that does.
func (c *choice) resembles(it *item) bool {
	loose := it.loose.of(it.text, loosely)
	if c.isURL {
		// One URL has many spellings, so two are plainly different only if their hosts are.
		ours, theirs := hostOf(c.pattern), it.host.of(it.text, hostOf)
		return ours == "" || theirs == "" || ours == theirs || isAddress(theirs)
	}
	if !c.open {
		// A blank may stand for the tool's default, and ".." may lead anywhere.
		return loose == "" || strings.Contains(it.text, "../") || hasWord(loose, c.loose) || hasWord(c.loose, loose)
	}
	prefix, suffix, _ := strings.Cut(c.loose, names.Wildcard)
	odd := func(r rune) bool {
		return !isPlain(r) && (r != '/' || suffix != "") && (r == '*' || !strings.ContainsRune(c.pattern, r))
	}
	return loose == "" || strings.HasPrefix(loose, prefix) && strings.HasSuffix(loose, suffix) ||
		strings.Contains(it.text, "..") || strings.ContainsFunc(it.text, odd)
}

// hasWord reports whether text is word, or has it between separators, as
// "Bob <bob@x>" has "bob@x" and "#general" has "general".
func hasWord(text, word string) bool {
	for from := 0; word != ""; from++ {
		at := strings.Index(text[from:], word)
		if at < 0 {
			break
		}
		from += at
		end := from + len(word)
		if (from == 0 || !isPlain(rune(text[from-1]))) && (end == len(text) || !isPlain(rune(text[end]))) {
			return true
		}
	}
	return false
}

// loosely normalizes a string, so that strings which some tool treats alike compare equal.
func loosely(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		text = strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) {
				return -1
			}
			return r
		}, norm.NFKC.String(text))
	}
	return strings.Trim(path.Clean(strings.TrimSpace(storepath.Fold(text))), "./")
}
