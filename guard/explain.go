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
const Declined = voice + "the user was asked, and declined. The call was not made. " + noDetour

const noDetour = "Do not try to reach the same end another way."

// Explain tells a model why its request was denied, and the ways on that a dry
// run shows would work. The words are ours and the policy's, never a peer's.
func Explain(ctx context.Context, session *engine.Session, request engine.Request, denial *engine.Denial) string {
	text := voice + denial.Error() + ". The call was not made. "
	// A session's user is a customer of whoever runs us, and has no terminal there.
	customer := denial.User != "" || session.ForAUser(ctx)
	switch {
	case denial.Reason == engine.StoreFailed && !customer:
		_, wayOn := outage.Explain(denial)
		return text + wayOn
	case denial.Reason == engine.StoreFailed, denial.Reason == engine.LookupFailed, denial.Reason == engine.Canceled:
		return text + "Try again later."
	case denial.Rejected:
		return text + "Do not repeat it. " + noDetour + " Tell the user that it was refused."
	}
	var next []string
	if ways := session.WaysOn(ctx, request); len(ways) != 0 {
		next = append(next, "You can "+strings.Join(ways, "; or you can ")+".")
	} else if denial.Plan != "" && denial.Reason == engine.Tainted {
		next = append(next, "If you can mend that, make the call again. Otherwise tell the user.")
	} else if denial.Reason == engine.Argument {
		next = append(next, "Correct the arguments, and try again.")
	}
	const repeat = "; once they have approved, repeat the call exactly."
	switch {
	case customer && (denial.Review || denial.Asks):
		next = append(next, "It waits for a person. Tell the user so"+repeat)
	case denial.Review:
		next = append(next, `If the user wants it, they can run "envelope-tool review show `+denial.ID+`"`+repeat)
	case denial.Asks:
		next = append(next, `If the user wants it, they can run "envelope-tool approve `+denial.ID+
			`" in a terminal of their own`+repeat)
	case len(next) != 0:
	case customer:
		next = append(next, "Repeating it will not help. "+noDetour+" Do the rest, and tell the user.")
	default:
		next = append(next, "Repeating it will not help. "+noDetour+
			` Do the rest, and tell the user, who can run "envelope-tool explain `+denial.ID+`".`)
	}
	if len(next) == 1 && (denial.Review || denial.Asks) {
		next = append(next, noDetour)
	}
	return text + strings.Join(next, " ")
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
		cause, _ := outage.Explain(err) // the way on is not for a customer, and the next denial gives it to others
		return voice + cause + ". Any call that you made may have had its effect. Tell the user."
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

func refused(err error) Reply {
	return Reply{Text: ExplainError(err), Failed: true, Err: err, Review: engine.ReviewOf(err)}
}
