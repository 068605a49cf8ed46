package guard

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
)

const answerSink = "answer"

// Answer checks the model's final text against those who will see it, and returns
// it with each reference filled in. With nobody named, it is checked for everyone.
// The error is an [*engine.Denial] if they may not see it. At on_deny: ask, that
// denial is first put to [Config.Ask], and at on_deny: review it waits for [Config.Wait].
//
// Values that are filled in join the context, as the answer will be in the
// model's history on its next turn.
//
// It asks the sink "answer". That sink's arguments are "to", the recipients, and
// "text", a list of the answer's pieces in which each reference is a piece of its
// own. This entry lets an answer have any taint, and go only to those who may read
// all that it drew on:
//
//	sinks:
//	  answer: {tolerates: ["*"], recipients: [to]}
func (c *Conversation) Answer(ctx context.Context, text string, to ...string) (string, error) {
	text = strings.ToValidUTF8(text, "\uFFFD") // JSON could not carry it otherwise
	arguments, err := json.Marshal(map[string][]string{"to": to, "text": piecesOf(text)})
	if err != nil {
		return "", err
	}
	step := Step{conversation: c, call: Call{Arguments: arguments}, tool: &Tool{Name: answerSink}}
	step.verdict = c.session.EgressTurn(ctx, step.request())[0]
	step.ask(ctx)
	step.wait(ctx)
	if denial := step.Denial(); denial != nil {
		return "", denial
	}
	filled := names.ReferenceInText.ReplaceAllStringFunc(text, func(reference string) string {
		var content engine.Content
		if err == nil {
			content, err = c.session.Read(ctx, reference)
		}
		return textOf(content.Parts)
	})
	if err != nil {
		return "", err
	}
	return filled, nil
}

// piecesOf cuts text around its references, since the engine resolves only a
// reference that is a whole string.
func piecesOf(text string) []string {
	pieces, end := []string{}, 0
	for _, found := range names.ReferenceInText.FindAllStringIndex(text, -1) {
		pieces, end = append(pieces, text[end:found[0]], text[found[0]:found[1]]), found[1]
	}
	return slices.DeleteFunc(append(pieces, text[end:]), func(piece string) bool { return piece == "" })
}
