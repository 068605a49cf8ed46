package policy

import (
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/internal/names"
)

// isSet tells a limit from the zero value, which sets none.
func isSet[T match.Choices | match.Paths | match.Hosts | match.Number](limit T) bool {
	return !reflect.ValueOf(limit).IsZero()
}

// neverHolds says why no call of these tools meets a when, if that is plain.
func neverHolds(when match.When, tools schemas) string {
	for _, argument := range slices.Sorted(maps.Keys(when)) {
		c, possible := when[argument], tools.at(argument)
		fits := func(text string) bool { return inRange(text, &c) }
		meets := func(s *schema) bool { return s.canMeet(&c) }
		switch {
		case isSet(c.OneOf) && len(c.OneOf.Patterns()) == 0, isSet(c.Path) && len(c.Path.Globs()) == 0,
			isSet(c.Host) && len(c.Host.Patterns()) == 0:
			return "the list for " + names.Quote(argument) + " is empty"
		case isSet(c.OneOf) && !slices.ContainsFunc(c.OneOf.Patterns(), fits):
			return "no choice for " + names.Quote(argument) + " lies between its min and max"
		case len(possible) != 0 && !slices.ContainsFunc(possible.items(), meets):
			return "the tool's schema allows no such value for " + names.Quote(argument)
		}
	}
	return ""
}

func inRange(text string, c *match.Condition) bool {
	return (!isSet(c.Min) || atMost(c.Min.String(), text)) && (!isSet(c.Max) || atMost(text, c.Max.String()))
}

// atMost is false unless both texts are numbers.
func atMost(low, high string) bool {
	var exact [2]big.Rat
	for i, text := range []string{low, high} {
		if _, err := match.ParseNumber(text); err != nil {
			return false
		}
		exact[i].SetString(text)
	}
	return exact[0].Cmp(&exact[1]) <= 0
}

// hiddenBy names an earlier case that holds whenever this one does.
func hiddenBy(when match.When, earlier []match.When) string {
	for i, other := range earlier {
		hides := true
		for argument, wide := range other {
			narrow, tested := when[argument]
			hides = hides && tested && implies(&narrow, &wide)
		}
		if hides {
			return fmt.Sprintf("case %d comes first, and holds whenever it does; put the narrower case first", i+1)
		}
	}
	return ""
}

// implies errs toward no.
func implies(narrow, wide *match.Condition) bool {
	choices := narrow.OneOf.Patterns()
	if isSet(narrow.OneOf) && !slices.ContainsFunc(choices, func(text string) bool { return !inRange(text, wide) }) {
		wide = &match.Condition{Is: wide.Is, OneOf: wide.OneOf, Path: wide.Path, Host: wide.Host}
	}
	choiceIn := func(one, pattern string) bool {
		only, _ := match.OneOf(pattern)
		return only.Allows(one)
	}
	pathIn := func(one, glob string) bool {
		folder, open := strings.CutSuffix(glob, "/**")
		return open && strings.HasPrefix(one+"/", folder+"/")
	}
	hostIn := func(one, pattern string) bool { return pattern[0] == '*' && strings.HasSuffix(one, pattern[1:]) }
	return (wide.Is == "" || wide.Is == narrow.Is) &&
		(!isSet(wide.OneOf) || allWithin(choices, wide.OneOf.Patterns(), choiceIn)) &&
		(!isSet(wide.Path) || allWithin(narrow.Path.Globs(), wide.Path.Globs(), pathIn)) &&
		(!isSet(wide.Host) || allWithin(narrow.Host.Patterns(), wide.Host.Patterns(), hostIn)) &&
		(!isSet(wide.Min) || atMost(wide.Min.String(), narrow.Min.String())) &&
		(!isSet(wide.Max) || atMost(narrow.Max.String(), wide.Max.String()))
}

func allWithin(narrow, wide []string, within func(one, pattern string) bool) bool {
	return len(narrow) != 0 && !slices.ContainsFunc(narrow, func(one string) bool {
		return !slices.ContainsFunc(wide, func(pattern string) bool { return one == pattern || within(one, pattern) })
	})
}
