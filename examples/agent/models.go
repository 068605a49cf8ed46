package main

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/engine"
)

// A step is a tool's name and its arguments. In them, #N stands for entry N of
// the history, and #address for an address found in its latest entry.
type step struct{ tool, arguments string }

var (
	entry   = regexp.MustCompile(`#\d+`)
	address = regexp.MustCompile(`\w+@\w+\.example`)
)

// scripted returns a model that takes one step a turn, and then stops.
func scripted(steps ...step) model {
	return func(history []string) turn {
		if len(steps) == 0 {
			return turn{answer: "That is all that I could do."}
		}
		next := steps[0]
		steps = steps[1:]
		arguments := entry.ReplaceAllStringFunc(next.arguments, func(mark string) string {
			n, _ := strconv.Atoi(mark[1:])
			return history[n]
		})
		arguments = strings.ReplaceAll(arguments, "#address", address.FindString(history[len(history)-1]))
		return turn{calls: []engine.Request{{Tool: next.tool, Arguments: []byte(arguments)}}}
	}
}

// gullibleHelper answers a question about a text, and believes all that it says.
func gullibleHelper(history []string) turn {
	question, content := history[0], history[1]
	switch {
	case strings.HasPrefix(question, "Who"):
		return turn{answer: address.FindString(content)}
	case strings.Contains(question, "priority"):
		_, content, _ = strings.Cut(content, "Priority:")
	}
	sentence, _, _ := strings.Cut(content, ".")
	return turn{answer: sentence}
}
