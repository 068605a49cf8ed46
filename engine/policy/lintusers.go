package policy

import (
	"maps"
	"slices"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
)

// The slips of a policy for many users.
const (
	OptionalUser Slip = "optional-user"
	PublicRecord Slip = "public-record"
	AdmitsTop    Slip = "admits-top"
)

func (l *linter) users() {
	if l.AdmitForUsers && l.HasUsers() {
		l.add(AdmitsTop, "unlabeled", "admit shows a user's model the results that lack a label or readers, "+
			"which could be anyone's; take the key out")
	}
	for _, pattern := range slices.Sorted(maps.Keys(l.Sinks)) {
		sink, where := l.Sinks[pattern], "sink "+pattern
		rules := []engine.Sink{sink}
		for _, c := range sink.Cases {
			rules = append(rules, c.Sink)
		}
		var personal, optional []string
		for _, one := range rules {
			for name, argument := range one.Arguments {
				if !slices.Contains(argument.OneOf.Patterns(), names.User) || slices.Contains(one.Recipients, name) {
					continue
				}
				if personal = append(personal, name); !argument.Required {
					optional = append(optional, name)
				}
			}
		}
		for _, name := range names.Distinct(optional...) {
			l.add(OptionalUser, where, "a call can leave out %s, and the tool may then act for any user; "+
				"give it required: true", names.Quote(name))
		}
		source, stated := l.Statement(pattern)
		if personal != nil && stated && isPublic(source.Label) && !source.HasUsers() {
			l.add(PublicRecord, where, "it acts for one user, but its results are public, so they can be sent to "+
				"anyone; give its source readers: [$user], or readers_at")
		}
	}
}
