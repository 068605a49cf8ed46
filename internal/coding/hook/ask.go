package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/terminal"
)

const (
	howToAllow = " The call was not made. Do not look for another way to do it. If the user wants it, they can run " +
		`"envelope-tool hook allow %s" in a terminal of their own; then repeat the call exactly.`
)

// A Waiting call was stopped in a host that cannot ask. The user may allow it.
type Waiting struct {
	ID      string `json:"id"`
	Session string `json:"session"`
	// Question says what would be sent, and why it was stopped. It is not for a model.
	Question string `json:"question"`
}

// egress returns the call if it may run, and the answer for the host if there is one.
func (c *conversation) egress(ctx context.Context, in intent) (call *engine.Call, output []byte, err error) {
	// Loop, because a consent is void if a parallel call has changed the label since the question.
	for request := in.act.request; ctx.Err() == nil; {
		call, err = c.session.Egress(ctx, request)
		denial, _ := errors.AsType[*engine.Denial](err)
		if denial.Question() == nil {
			return call, output, err
		}
		why := "labelseal: " + reason(in, denial)
		if c.host.Asks(c.options.Attended) {
			request.Consent = denial.Question().LeftToHost()
			output, err = c.host.Ask(c.event,
				why+` Allow it only if it is what you asked for. "envelope-tool status" shows more.`)
		} else if allowed, fault := c.spendOldYes(ctx, denial); allowed || fault != nil {
			request.Consent, err = denial.Question().Yes(), fault
		} else {
			output, err = c.host.Deny(c.event, why+fmt.Sprintf(howToAllow, denial.ID))
			return nil, output, err
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, ctx.Err()
}

// reason says what is about to reach what. Hosts show it to the model as well
// as to the user, so it holds no text that an outsider could have chosen.
func reason(in intent, denial *engine.Denial) string {
	act := "calls " + denial.Sink + ", which may send data out"
	switch denial.Sink {
	case shellTool:
		act = "runs a command that no sandbox holds (" + terminal.Escape(strings.Join(in.gaps, "; ")) + ")"
	case writeTool:
		act = "writes a protected path, which runs later or instructs the agent"
	case fetchTool:
		act = "sends a request to the web"
		if !slices.ContainsFunc(denial.Offenders, func(o flow.Offender) bool { return !outsiders.Admits(o.Label) }) {
			act += ` ("envelope-tool hook trust" names a site that is safe)`
		}
	case searchTool:
		act = "sends a request to the web"
	}
	var causes []string
	for _, o := range denial.Offenders {
		// What the conversation read itself may have reached the files as well.
		direct := func(other flow.Offender) bool { return len(other.Path) == 0 && other.Tool == o.Tool }
		echo := len(o.Path) != 0 && o.Tool != "" && slices.ContainsFunc(denial.Offenders, direct)
		if text := cause(o); !echo && !slices.Contains(causes, text) {
			causes = append(causes, text)
		}
	}
	if causes == nil {
		return denial.Error() + "."
	}
	causes = causes[:min(len(causes), 3)]
	return "this " + act + ". It may carry, or be steered by, " + strings.Join(causes, ", and ") + "."
}

func cause(source flow.Offender) string {
	tool, peer, route := source.Tool, source.Peer, ""
	if len(source.Path) != 0 {
		if peer, route = "", " by way of the files"; source.Stored.Store == "" {
			route = " by way of an earlier conversation or call"
		}
		// Another conversation's model may have chosen these names. We give a page only to a model that has
		// read what came of it.
		if !source.ActedOn && source.Peer != "" {
			route += " (" + names.Quote(source.Peer) + ")"
		}
		if !slices.Contains([]string{fetchTool, searchTool, shellTool, forgeTool, downloadSource, commitSource}, tool) {
			tool = "a tool"
		}
	}
	switch _, public := source.Label.Readers(); {
	case source.Why == engine.UnknownSession:
		return "a history that labelseal did not see, such as a fork's" + route
	case source.Tool == unseenSource:
		return "a transcript or a resource whose label labelseal did not see" + route
	case source.Label.IsTop():
		return "data that nobody vouches for (" + string(source.Why) + ")" + route
	case source.Stored.Pattern != "" && public:
		return "an outsider's text (a file that matches " + source.Stored.Pattern + ")"
	case source.Stored.Pattern == sensitive.Login:
		return "a secret (a password or a token in a file of settings)"
	case source.Stored.Pattern != "":
		return "a secret (a file that matches " + source.Stored.Pattern + ")"
	case !public:
		return "private data from " + tool + route
	case tool == downloadSource:
		return "a download" + route
	case tool == commitSource:
		return strings.TrimSpace("a stranger's commit "+peer) + route
	case tool == shellTool:
		return "the output of a command that no sandbox held" + route
	case peer != "" && strings.HasPrefix(tool, builtinPrefix):
		return "an outsider's text from " + tool + " of " + names.Quote(peer)
	}
	return "an outsider's text from " + tool + route
}

// Allow lets a waiting call through once, if confirm agrees to it.
func (g *Guard) Allow(ctx context.Context, id string, confirm func(Waiting) error) error {
	id = strings.ToLower(strings.TrimSpace(id))
	review, err := g.engine.Review(ctx, id)
	if errors.Is(err, engine.ErrUnknownDenial) {
		return g.allowOld(ctx, id, confirm)
	} else if err != nil {
		return err
	}
	if err := confirm(waitingOf(review)); err != nil {
		return err
	}
	return g.engine.Allow(ctx, review)
}

func waitingOf(review engine.Review) Waiting {
	return Waiting{ID: review.Denial.ID, Session: review.Denial.Session, Question: review.Text()}
}

func (g *Guard) waiting(ctx context.Context, session string) ([]Waiting, error) {
	calls, err := g.oldWaiting(ctx, session)
	if err != nil {
		return nil, err
	}
	pending, err := g.engine.PendingReviews(ctx)
	for _, one := range pending {
		if one.Denial.Session != session || !one.Denial.Asks || one.Approved {
			continue
		}
		if review, err := g.engine.Review(ctx, one.Denial.ID); err == nil { // else it has just been answered
			calls = append(calls, waitingOf(review))
		}
	}
	return calls, err
}
