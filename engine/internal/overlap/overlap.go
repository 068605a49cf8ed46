// Package overlap finds what a call's arguments share with a text, and cuts the text around that.
package overlap

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// Gap stands where an excerpt leaves text out.
	Gap = "[…]"
	// An index has so many words, and so many places of one word.
	maxWords, maxPlaces = 1 << 16, 16
	maxStretches        = 16
	// Prose counts from phraseBytes, since shorter phrases recur by chance. An address or a number
	// counts from nameBytes, and a whole value from valueBytes.
	phraseBytes, nameBytes, valueBytes = 16, 5, 3
)

// A Stretch is some of a text that stands in an argument too.
type Stretch struct {
	Argument string
	Text     string
	start    int
}

// An Index holds the places of each word in a call's arguments.
type Index map[string][]place

type place struct {
	argument, value string
	start           int
}

// NewIndex indexes the strings and numbers of a JSON object, under their top-level names.
func NewIndex(arguments []byte) Index {
	index, decoder := Index{}, jsontext.NewDecoder(bytes.NewReader(arguments))
	for argument := ""; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return index
		}
		depth := decoder.StackDepth()
		switch within, count := decoder.StackIndex(depth); {
		case token.Kind() != '"' && token.Kind() != '0':
		case depth == 1 && within == '{' && count%2 == 1:
			argument = token.String()
		case within != '{' || count%2 == 0:
			value := strings.TrimFunc(token.String(), func(r rune) bool { return !inWord(r) })
			for start, end := range words(value) {
				if word := value[start:end]; len(index) < maxWords && len(index[word]) < maxPlaces {
					index[word] = append(index[word], place{argument, value, start})
				}
			}
		}
	}
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

// standsAlone is for scripts that put no space between words.
func standsAlone(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// words yields where each word of a text starts and ends.
func words(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start, alone := -1, false
		for i, r := range text {
			if start >= 0 && (alone || !inWord(r) || standsAlone(r)) {
				if !yield(start, i) {
					return
				}
				start = -1
			}
			if start < 0 && inWord(r) {
				start, alone = i, standsAlone(r)
			}
		}
		if start >= 0 {
			yield(start, len(text))
		}
	}
}

// commonWords returns the length of the whole words with which both texts begin.
func commonWords(a, b string) (length int) {
	for _, end := range words(a) {
		if end > len(b) || a[length:end] != b[length:end] {
			break
		}
		last, _ := utf8.DecodeLastRuneInString(b[:end])
		if next, _ := utf8.DecodeRuneInString(b[end:]); inWord(next) && !standsAlone(next) && !standsAlone(last) {
			break
		}
		length = end
	}
	return length
}

func telling(shared, value string) bool {
	return len(shared) >= phraseBytes || shared == value && len(shared) >= valueBytes ||
		len(shared) >= nameBytes && !strings.Contains(shared, " ") && strings.ContainsAny(shared, "@./0123456789")
}

// Find returns what a text shares with the arguments: each argument's longest stretch, and then
// the longest of the rest.
func (index Index) Find(text string) []Stretch {
	var all []Stretch
	seen, searched := map[Stretch]bool{}, map[string]int{}
	for start, end := range words(text) {
		for _, p := range index[text[start:end]] {
			if start < searched[p.argument] {
				continue
			}
			shared := text[start : start+commonWords(p.value[p.start:], text[start:])]
			if !telling(shared, p.value) {
				continue
			}
			if searched[p.argument] = start + len(shared); !seen[Stretch{p.argument, shared, 0}] {
				seen[Stretch{p.argument, shared, 0}], all = true, append(all, Stretch{p.argument, shared, start})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Stretch) int { return cmp.Compare(len(b.Text), len(a.Text)) })
	var first, rest []Stretch
	for _, s := range all {
		if searched[s.Argument] != 0 {
			searched[s.Argument], first = 0, append(first, s)
		} else {
			rest = append(rest, s)
		}
	}
	return append(first, rest...)[:min(len(all), maxStretches)]
}

// Cut returns about limit bytes of a text, from around the stretches that [Index.Find] found in
// it, and how many bytes it left out. It shortens those stretches that do not fit.
func Cut(text string, stretches []Stretch, limit int) (excerpt string, omitted int) {
	if len(text) <= limit {
		return text, 0
	}
	windows, share := [][2]int{}, limit/max(1, len(stretches))
	for i, s := range stretches {
		start := min(max(0, s.start-max(0, share-len(s.Text))/2), len(text)-share)
		start, end := runeStart(text, start), runeStart(text, start+share)
		stretches[i].Text = text[s.start:max(s.start, min(s.start+len(s.Text), end))]
		windows = append(windows, [2]int{start, end})
	}
	if len(windows) == 0 {
		windows = append(windows, [2]int{0, runeStart(text, limit)})
	}
	slices.SortFunc(windows, func(a, b [2]int) int { return a[0] - b[0] })
	done := 0
	for _, w := range append(windows, [2]int{len(text), len(text)}) {
		if w[0] > done {
			excerpt, omitted, done = excerpt+Gap, omitted+w[0]-done, w[0]
		}
		if w[1] > done {
			excerpt, done = excerpt+text[done:w[1]], w[1]
		}
	}
	return excerpt, omitted
}

func runeStart(text string, at int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
