package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/sanitize"
	"github.com/labelseal/labelseal/internal/outage"
	"github.com/labelseal/labelseal/verify"
)

// voice is the prefix of each message that a model gets in place of a result.
const voice = "labelseal: "

// Declined tells a model that the user said no to its call.
const Declined = voice + "the user declined this call, and it was not made. Do not repeat it."

// Explain tells a model why its request was denied, and the ways on that a dry
// run shows would work. The words are ours and the policy's, never a peer's.
func Explain(ctx context.Context, session *engine.Session, request engine.Request, denial *engine.Denial) string {
	text := voice + denial.Error() + ". The call was not made. "
	switch denial.Reason {
	case engine.StoreFailed:
		_, wayOn := outage.Explain(denial)
		return text + wayOn
	case engine.LookupFailed, engine.Canceled:
		return text + "Try again later."
	default:
	}
	ways := session.WaysOn(ctx, request)
	if denial.Review {
		ways = append(ways, fmt.Sprintf(`ask the user to run "envelope-tool review show %s", `+
			"and once they have approved, repeat the call exactly", denial.ID))
	}
	switch {
	case len(ways) != 0:
		return text + "You can " + strings.Join(ways, "; or you can ") + "."
	case denial.Plan != "" && denial.Reason == engine.Tainted:
		return text + "If you can mend that, make the call again. Otherwise tell the user."
	case denial.Reason == engine.Argument:
		return text + "Correct the arguments, and try again."
	}
	return text + `Repeating it will not help. Tell the user, who can run "envelope-tool explain ` + denial.ID + `".`
}

// HeldText tells a model that something is held under a reference, and how to use it.
func HeldText(what, reference string) string {
	id := strings.TrimPrefix(reference, engine.ReferencePrefix)
	return fmt.Sprintf(`%s is held, unread, as "%s%s". To pass its text to another tool, give that string, `+
		`or the object {"$labelseal":%[3]q}, as the whole argument. To read it, call %s with {"id": %[3]q}.`,
		what, engine.ReferencePrefix, id, ReadTool)
}

// ExplainError tells a model why a call that was allowed has no result. It prints
// only errors whose text is known to be ours.
func ExplainError(err error) string {
	if held, ok := errors.AsType[*engine.Quarantined](err); ok && held.Review != "" {
		return fmt.Sprintf(`%s%s. The call was made. Once the user has approved, call %s with {"id": %q}.`,
			voice, held, ReadTool, held.Value)
	} else if ok {
		return voice + held.Error() + ". The call was made. Tell the user."
	}
	for _, known := range explanations {
		if errors.Is(err, known.err) {
			return voice + known.text
		}
	}
	if errors.Is(err, engine.StoreFailed) {
		cause, wayOn := outage.Explain(err)
		return voice + cause + ". Any call that you made may have had its effect. " + wayOn
	}
	return voice + "something failed, and there is no result. " +
		"If you made a call, it may have had its effect. Tell the user."
}

var explanations = []struct {
	err  error
	text string
}{
	{
		sanitize.ErrRefused,
		"the sanitizer refused its input. Give it one reference, to a value of the form that it takes.",
	},
	{engine.ErrToolFailed, "the tool did not answer. The call may have had its effect."},
	{engine.ErrNoSuchMember, "the result is held, but that pointer finds nothing in it. Check the names in it."},
	{engine.Unreadable, "the user may not read this, so it is kept from you too."},
	{engine.UnknownValue, "this session holds no such result; it may have expired."},
	{engine.ErrQuarantined, "this result still waits for a person's approval."},
	{
		engine.ErrQuotaExceeded,
		"the session holds too many results to hold another. Any call that you made has had its effect.",
	},
	{verify.TooLarge, "the result is too large to hold. The call was made."},
	{engine.ErrTooManyHeldTools, engine.ErrTooManyHeldTools.Error() + "."},
	{engine.ErrNotAllowed, "the call was not made, as it had waited too long or been made already."},
	{ErrUnknownTool, ErrUnknownTool.Error() + "."},
	{errBadArguments, errBadArguments.Error() + "."},
	{errReaderFailed, errReaderFailed.Error() + "."},
}

func refused(err error) Reply { return Reply{Text: ExplainError(err), Failed: true, Err: err} }
