package engine

import (
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
)

// This file names the types that a policy is usually written with. They are defined, and
// explained, in the rule and match packages, which also have the rarer ones.

// Policy says what may flow where: see [rule.Policy]. The policy package reads one from a file.
type Policy = rule.Policy

// Sink is a tool that may be called: see [rule.Sink].
type Sink = rule.Sink

// SinkCase is another rule for some of a sink's calls: see [rule.SinkCase].
type SinkCase = rule.SinkCase

// Check is the runtime's own test of a call's arguments: see [rule.Check].
type Check = rule.Check

// Source is an entry under Sources, for a tool that sends no envelope: see [rule.Statement].
type Source = rule.Statement

// Field is a part of a result that has fewer taints: see [rule.Field].
type Field = rule.Field

// When holds conditions, by argument: see [match.When].
type When = match.When

// Condition holds the limits on one argument: see [match.Condition].
type Condition = match.Condition

// IntegerField is the type of a field that is a whole number.
const IntegerField = match.Integer

// SeenBy returns the audience of just these readers; with none, nobody.
func SeenBy(readers ...string) rule.Audience { return rule.SeenBy(readers...) }

// ListOf returns the list of these items.
func ListOf[T rule.StatementCase | Field](items ...T) rule.List[T] { return rule.ListOf(items...) }

// ParseNumber reads a limit for a [Condition], such as 100 or -0.5.
func ParseNumber(text string) (match.Number, error) { return match.ParseNumber(text) }
