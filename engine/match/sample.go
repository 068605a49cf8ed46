package match

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Sample is a value that meets a condition, and words for the values like it.
type Sample struct {
	Value jsontext.Value
	Words string
}

// Samples returns a value for the type, each pattern and each bound.
func (c *Condition) Samples() (samples []Sample) {
	filled := strings.NewReplacer("**", "a", "*", "a").Replace
	if form, typed := forms[c.Is]; typed {
		samples = append(samples, Sample{jsontext.Value(form.example), form.noun})
	}
	for _, pattern := range c.OneOf.Patterns() {
		if strings.Contains(pattern, "*") {
			samples = append(samples, Sample{quoted(filled(pattern)), fmt.Sprintf("a value like %q", pattern)})
		} else if bare := jsontext.Value(pattern); bare.IsValid() && c.OneOf.hasKind(newItem(bare, PathStyle{}).kind) {
			samples = append(samples, Sample{bare, pattern})
		} else {
			samples = append(samples, Sample{quoted(pattern), fmt.Sprintf("%q", pattern)})
		}
	}
	for _, glob := range c.Path.Globs() {
		samples = append(samples, Sample{quoted(filled(glob)), fmt.Sprintf("a path like %q", glob)})
	}
	for _, host := range c.Host.Patterns() {
		samples = append(samples, Sample{quoted("https://" + filled(host) + "/"), fmt.Sprintf("a URL on %q", host)})
	}
	for _, limit := range []Number{c.Min, c.Max} {
		if limit.text != "" {
			samples = append(samples, Sample{jsontext.Value(limit.text), limit.text})
		}
	}
	return samples
}

func quoted(text string) jsontext.Value {
	value, _ := jsontext.AppendQuote(nil, text) // text that is not UTF-8 gives a sample that meets nothing
	return value
}
