package gateway

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

const (
	userPatience = 10 * time.Minute
	// A call is asked about again if something new offends by the time of the answer.
	maxQuestionsPerCall = 3
)

// The form's one field, and its choices. A form with no field would do, but a
// host may take that for a notice, and accept it unseen.
const (
	allowField      = "allow"
	allowOnce       = "once"
	allowForSession = "for this session"
)

// ask puts a denial to the host's user, and makes the call if they agree.
func (g *Gateway) ask(ctx context.Context, request hostRequest, call outgoing, denial *engine.Denial) jsonrpc.Reply {
	question, session := denial.Question(), request.session
	if _, isCall := mcpwire.Target(call.method, nil); !isCall || call.questions == maxQuestionsPerCall ||
		!request.CanAsk() || !mcpwire.ShowsForms(request.Capability(mcpwire.Elicitation)) {
		return g.refuse(ctx, request, call, denial)
	}
	return request.Ask(mcpserve.Question{
		Method: mcpwire.Elicit, Params: formFor(question), Patience: userPatience,
		Size: len(call.arguments) + len(question.Arguments()),
		Then: func(ctx context.Context, retry *mcpserve.Request, answer jsonrpc.Object) jsonrpc.Reply {
			var agreed bool
			if call.consent, agreed = consentIn(answer, question); !agreed {
				g.log.Warn("the user was asked, and did not agree", "tool", call.tool, "id", denial.ID)
				return failure(call.method, guard.Declined)
			}
			call.questions++
			again := hostRequest{retry, session}
			return again.fit(g.serve(ctx, again, call))
		},
	})
}

// quotedLines finds the runs of a question's lines that hold what others wrote.
var quotedLines = lazy.Regexp(`(?m)(^  .*\n)+`)

var lineStart = lazy.Regexp(`(?m)^  `)

func formFor(question *engine.Question) jsonrpc.Object {
	// Some hosts render Markdown. There, an indented block is code: no link, no image.
	message := quotedLines().ReplaceAllStringFunc(question.Text()+"\n", func(lines string) string {
		return "\n" + lineStart().ReplaceAllString(lines, "    ") + "\n"
	})
	choices := []jsontext.Value{jsonrpc.String(allowOnce)}
	if question.Repeatable() {
		choices = append(choices, jsonrpc.String(allowForSession))
	}
	field := jsonrpc.Object{
		"type": jsonrpc.String("string"), "title": jsonrpc.String("Allow this call"),
		"enum": jsonrpc.Array(choices...), "default": choices[0],
	}
	schema := jsonrpc.Object{
		"type": jsonrpc.String("object"), "properties": jsonrpc.Object{allowField: field.Encode()}.Encode(),
	}
	return jsonrpc.Object{
		"message": jsonrpc.String(message + "Accept to make the call, or decline."), "requestedSchema": schema.Encode(),
	}
}

// consentIn reads the host's answer. It is a yes only if the user accepted, with no choice or with
// one that was offered.
func consentIn(answer jsonrpc.Object, question *engine.Question) (consent engine.Consent, agreed bool) {
	switch choice := jsonrpc.Members(answer["content"])[allowField]; {
	case jsonrpc.Text(answer["action"]) != "accept":
	case choice == nil || jsonrpc.Text(choice) == allowOnce:
		return question.Yes(), true
	case jsonrpc.Text(choice) == allowForSession && question.Repeatable():
		return question.YesForSession(), true
	}
	return consent, false
}
