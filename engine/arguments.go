package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/lattice"
)

// viewers is who will see a call. Unless they are named, it is everyone.
type viewers struct {
	named bool
	names []string
}

func (v viewers) mayRead(ceiling lattice.Ceiling, label lattice.Label) bool {
	if v.named {
		return ceiling.AdmitsFor(label, v.names)
	}
	return ceiling.Admits(label)
}

// inspectArguments applies a sink's rules to resolved arguments. The problems
// name only what the policy names, so they are safe to show to a model.
func inspectArguments(sink *Sink, arguments *resolved) (seenBy viewers, problems []string) {
	seenBy = viewers{named: sink.Audience.stated, names: slices.Clip(sink.Audience.names)}
	unknownViewer := false
	for _, name := range sink.Recipients {
		recipients, problem := stringsOf(arguments, name)
		if problem != "" {
			problems, unknownViewer = append(problems, problem), true
		}
		seenBy.names = append(seenBy.names, recipients...)
	}
	seenBy.named = (seenBy.named || len(seenBy.names) != 0) && !unknownViewer

	for _, name := range slices.Sorted(maps.Keys(sink.Arguments)) {
		choices := sink.Arguments[name].OneOf
		if !choices.limited {
			continue
		}
		values, problem := stringsOf(arguments, name)
		if slices.ContainsFunc(values, func(value string) bool { return !choices.Allows(value) }) {
			problem = fmt.Sprintf("argument %q is not one of %q", name, choices.patterns)
		}
		if problem != "" && !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	return seenBy, problems
}

// stringsOf returns an argument that is absent, a string or a list of strings.
func stringsOf(arguments *resolved, name string) (values []string, problem string) {
	if slices.ContainsFunc(arguments.attachedAs, func(given string) bool { return strings.EqualFold(given, name) }) {
		return nil, fmt.Sprintf("argument %q cannot be an attachment", name)
	}
	for given := range arguments.byName {
		// Some decoders, Go's among them, would take "BCC" for "bcc".
		if given != name && strings.EqualFold(given, name) {
			return nil, fmt.Sprintf("argument %q is given in another letter case", name)
		}
	}
	raw, given := arguments.byName[name]
	if !given {
		return nil, ""
	}
	elements := []jsontext.Value{raw}
	if raw.Kind() == '[' && json.Unmarshal(raw, &elements) != nil {
		elements = []jsontext.Value{raw}
	}
	for _, element := range elements {
		value, err := jsontext.AppendUnquote(nil, element)
		if err != nil {
			return nil, fmt.Sprintf("argument %q is not a string or a list of strings", name)
		}
		values = append(values, string(value))
	}
	return values, ""
}
