package match

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/pointer"
	"github.com/labelseal/labelseal/internal/storepath"
)

// Arguments is what a call is given. It parses each argument once, however many
// conditions ask, and remembers which it was asked about.
type Arguments struct {
	ByName pointer.Object
	// AttachedAs names the argument that each attachment fills.
	AttachedAs []string
	Paths      PathStyle
	// User is the name that the choice "$user" stands for, if there is one.
	User string
	read []*selected
}

// selected is what one of the policy's names stands for in a call.
type selected struct {
	name  pointer.Argument
	items []item
	fault pointer.Fault
	// attached says that an attachment, which we do not read, may supply it.
	absent, emptyList, attached bool
	// first backs items when there is only one, which saves an allocation.
	first [1]item
}

func (in *Arguments) of(name pointer.Argument) *selected {
	for _, known := range in.read {
		if known.name == name {
			return known
		}
	}
	found := name.Select(in.ByName)
	values, emptyList := found.Items()
	argument := &selected{
		name: name, fault: found.Fault, absent: found.Absent, emptyList: emptyList,
		attached: slices.ContainsFunc(in.AttachedAs, func(as string) bool {
			return name.Touches(pointer.Attached(as))
		}),
	}
	argument.items = argument.first[:0]
	for _, value := range values {
		argument.items = append(argument.items, newItem(value, in.Paths))
		argument.items[len(argument.items)-1].user = in.User
	}
	if in.read == nil {
		in.read = make([]*selected, 0, 4)
	}
	in.read = append(in.read, argument)
	return argument
}

// Touched reports whether a condition read any of the value at place.
func (in *Arguments) Touched(place pointer.Pointer) bool {
	return slices.ContainsFunc(in.read, func(s *selected) bool { return s.name.Touches(place) })
}

// An item is one value that a condition tests. It caches the value's forms as a number, a path and a host.
type item struct {
	kind jsontext.Kind
	// text is a string's content, or the JSON of any other value.
	text   string
	paths  PathStyle
	user   string
	number Number

	loose, path, foldedPath, host reading
}

func newItem(value jsontext.Value, paths PathStyle) item {
	it := item{kind: value.Kind(), paths: paths}
	switch it.kind {
	case '"':
		it.text, _ = pointer.Text(value)
	case '0':
		it.text = string(value)
		it.number, _ = ParseNumber(it.text) // if it is too long, it meets no limit
	case 't', 'f':
		it.kind, it.text = 't', string(value)
	default:
	}
	return it
}

// A reading is an item in another form, made when first needed. Its text is empty if the item has no such form.
type reading struct {
	text string
	made bool
}

func (r *reading) of(text string, read func(string) string) string {
	if !r.made {
		r.text, r.made = read(text), true
	}
	return r.text
}

func (it *item) asPath() string {
	return it.path.of(it.text, it.paths.clean)
}

// names returns an item's cleaned path and its other names. One that could be any is the root.
func (it *item) names() []string {
	names := []string{it.asPath()}
	if it.paths.Links != nil {
		for _, other := range it.paths.Links(it.paths.Root, it.text) {
			names = append(names, cmp.Or(it.paths.clean(other), storepath.Root))
		}
	}
	return names
}

// Links returns the other names of a file, such as where its link leads, as absolute
// paths. A relative path is in root. The name "/" says that it could be any file.
type Links func(root, path string) []string

// A PathStyle is how a tool reads paths.
type PathStyle struct {
	// Root is where it resolves relative ones.
	Root string
	// Literal says that it expands no brackets or braces.
	Literal bool
	// EscapesPercent spells "%" as "%25", as the hooks do in the store that they share.
	EscapesPercent bool
	Lists          Lists
	Links          Links
}

// A file that is really named a%5B then counts as the same file as a[. Each gets both labels, so none is lowered.
var bracketEscapes = strings.NewReplacer("[", "%5B", "]", "%5D", "{", "%7B", "}", "%7D")

// clean returns nothing for a path that could be any.
func (s PathStyle) clean(path string) string {
	if s.EscapesPercent {
		path, s.Root = strings.ReplaceAll(path, "%", "%25"), strings.ReplaceAll(s.Root, "%", "%25")
	}
	if s.Literal {
		path = bracketEscapes.Replace(path)
	}
	cleaned, _ := storepath.Clean(path, s.Root)
	return cleaned
}
