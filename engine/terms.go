package engine

import (
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
)

// The types that a policy is usually written with. They are defined, and explained,
// in the rule and match packages, which also have the rarer ones.
type (
	Policy    = rule.Policy     // what may flow where; the policy package reads one from a file
	Sink      = rule.Sink       // a tool that may be called
	SinkCase  = rule.SinkCase   // another rule for some of its calls
	Check     = rule.Check      // the runtime's own test of a call's arguments
	Source    = rule.Statement  // an entry under Sources: the label of a tool that sends no envelope
	Field     = rule.Field      // a part of its results that has fewer taints
	When      = match.When      // conditions, by argument
	Condition = match.Condition // limits on one argument
)

// IntegerField is the type of a field that is a whole number.
const IntegerField = rule.IntegerField

// SeenBy returns the audience of just these readers; with none, nobody.
func SeenBy(readers ...string) rule.Audience { return rule.SeenBy(readers...) }

// ListOf returns the list of these items.
func ListOf[T rule.StatementCase | Field](items ...T) rule.List[T] { return rule.ListOf(items...) }

// ParseNumber reads a limit for a [Condition], such as 100 or -0.5.
func ParseNumber(text string) (match.Number, error) { return match.ParseNumber(text) }
