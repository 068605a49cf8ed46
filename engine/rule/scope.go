package rule

import (
	"errors"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
)

// scopeWord ends a name in an audience that depends on the call's scope.
const scopeWord = "$scope"

func namesScope(reader string) bool { return strings.HasSuffix(reader, scopeWord) }

// scopeOf returns the values of the scope's arguments as one name, or "" if any is in doubt.
func (s *Sink) scopeOf(call *Call) string {
	var parts []string
	for _, argument := range s.Scope {
		given, _ := call.Recipients(argument)
		if len(given) != 1 {
			return ""
		}
		parts = append(parts, given[0])
	}
	return names.Scope(parts...)
}

// withinScope fills in the scope. A call whose scope is in doubt could be seen by anyone.
func (s *Sink) withinScope(seenBy flow.Viewers, call *Call) flow.Viewers {
	if !slices.ContainsFunc(seenBy.Names, namesScope) {
		return seenBy
	}
	scope := s.scopeOf(call)
	held := slices.ContainsFunc(s.Scope, func(argument string) bool {
		return slices.ContainsFunc(call.HeldFields, pointer.Argument(argument).Touches)
	})
	seenBy.Names, seenBy.Unknown = slices.Clone(seenBy.Names), scope == ""
	for i, name := range seenBy.Names {
		if prefix, found := strings.CutSuffix(name, scopeWord); found {
			if seenBy.Names[i] = prefix + scope; held {
				seenBy.Held = append(seenBy.Held, seenBy.Names[i])
			}
		}
	}
	return seenBy
}

func (s *Sink) validateScope() error {
	switch named := slices.ContainsFunc(s.Audience.names, namesScope); {
	case named && len(s.Scope) == 0:
		return errors.New("its audience has " + scopeWord + ", so it needs a scope")
	case len(s.Scope) != 0 && (len(s.Entries) != 0 || len(touchedStores(s, "")) != 1):
		return errors.New("a sink with a scope must name one store, and no entries")
	}
	return nil
}
