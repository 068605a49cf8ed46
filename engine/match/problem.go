package match

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
)

// A Problem is something wrong with a call's arguments. The zero Problem is none.
type Problem struct {
	// ID is what an approval is signed over. It says which rule which argument
	// broke, and its bytes never change once they are released.
	ID string
	// Text is shown to the model, and may be reworded at any time.
	Text string
}

// The ids of the first release were sentences, and stored approvals still
// cover them. A new kind of problem gets a short id, such as `max "amount" 100`.
const (
	notOneOfID   = "argument %q is not one of %q"
	attachedID   = "argument %q cannot be an attachment"
	otherCaseID  = "argument %q is given in another letter case"
	notStringsID = "argument %q is not a string or a list of strings"
)

func notOneOf(argument string, choices []string, user string) Problem {
	text := fmt.Sprintf("argument %q is not one of %q", argument, choices)
	if user != "" {
		text = strings.ReplaceAll(text, strconv.Quote(names.User), strconv.Quote(user))
	} else if slices.Contains(choices, names.User) {
		text += ", and the session has no user"
	}
	return Problem{ID: fmt.Sprintf(notOneOfID, argument, choices), Text: text}
}

func attachedArgument(argument string) Problem {
	return Problem{
		ID:   fmt.Sprintf(attachedID, argument),
		Text: fmt.Sprintf("argument %q cannot be an attachment", argument),
	}
}

func otherCase(argument string) Problem {
	return Problem{
		ID:   fmt.Sprintf(otherCaseID, argument),
		Text: fmt.Sprintf("argument %q is given in another letter case", argument),
	}
}

func notStrings(argument string) Problem {
	return Problem{
		ID:   fmt.Sprintf(notStringsID, argument),
		Text: fmt.Sprintf("argument %q is not a string or a list of strings", argument),
	}
}

func otherShape(argument string) Problem {
	return Problem{
		ID:   fmt.Sprintf("shape %q", argument),
		Text: fmt.Sprintf("argument %q lies in something that is not the object or list expected", argument),
	}
}

// Missing is the problem of a required argument that is not given.
func Missing(argument string) Problem {
	return Problem{ID: fmt.Sprintf("required %q", argument), Text: fmt.Sprintf("argument %q is required", argument)}
}

// outside is the problem of an argument that fails the condition named key.
func outside(argument, key, want, limit string) Problem {
	return Problem{
		ID:   fmt.Sprintf("%s %q %s", key, argument, limit),
		Text: fmt.Sprintf("argument %q must be %s %s", argument, want, limit),
	}
}

func notA(argument string, t Type) Problem {
	return Problem{
		ID:   fmt.Sprintf("is %q %s", argument, t),
		Text: fmt.Sprintf("argument %q must be %s, such as %s", argument, forms[t].noun, forms[t].example),
	}
}

// unlisted does not name the argument, since a name is content too.
func unlisted(listed []string) Problem {
	return Problem{
		ID:   fmt.Sprintf("closed %q", listed),
		Text: fmt.Sprintf("the call may have no arguments but %q", listed),
	}
}
