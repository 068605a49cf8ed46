package serve

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/gateway"
)

var errSealedRequest = errors.New("the sink has seal_request, which this API cannot carry")

// runInCaller is every tool of the caller's.
func runInCaller(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
	if attempt.Envelope != nil {
		return engine.Response{}, errSealedRequest
	}
	w := ctx.Value(walkKey{}).(*walk)
	if !w.pause(step{Do: doRun, Run: &run{
		Arguments: string(attempt.Arguments), Nonce: hex.EncodeToString(attempt.Nonce),
		Meta: w.server.mcp.Meta(attempt), Holds: w.step.Allowed().Holds(),
	}}) {
		return engine.Response{}, errDropped
	}
	given := w.given.Result
	if given.Text == nil && given.HTTP == nil && given.MCP == nil {
		return engine.Response{}, errors.New("nothing came back")
	}
	response, err := w.responseOf(ctx, attempt, given)
	w.text, response.Failed = given.Text, response.Failed || given.Failed
	if given.Label != nil {
		response.Annotation = new(given.Label.Join(*cmp.Or(response.Annotation, given.Label)))
	}
	response.Subagents = w.forks
	return response, err
}

func (r *result) check() error {
	forms := slices.DeleteFunc([]bool{r.Text != nil, r.HTTP != nil, r.MCP != nil}, func(set bool) bool { return !set })
	if len(forms) > 1 || len(forms) == 0 && !r.Failed {
		return invalid("a result has exactly one of text, http and mcp, unless it has failed")
	}
	if r.HTTP != nil {
		if _, err := parseDigest(r.HTTP.Request); err != nil {
			return invalid("http.request must be a SHA-256, in hexadecimal")
		}
	}
	return nil
}

func (w *walk) responseOf(ctx context.Context, attempt engine.Attempt, given *result) (engine.Response, error) {
	switch {
	case given.MCP != nil:
		return w.server.mcp.Response(ctx, attempt, w.step.Allowed().Stated(), given.MCP.Request, given.MCP.Reply)
	case given.HTTP != nil:
		request, err := hex.DecodeString(given.HTTP.Request)
		return engine.Response{
			Body: given.HTTP.Body, ContentType: given.HTTP.ContentType, Peer: given.HTTP.Peer,
			Request: envelope.Digest(request),
		}, err
	}
	return engine.Response{Body: []byte(*given.Text), ContentType: "text/plain; charset=utf-8"}, nil
}

// consultInCaller is the second model.
func consultInCaller(ctx context.Context, question string, texts []string) (string, error) {
	w := ctx.Value(walkKey{}).(*walk)
	if !w.pause(step{Do: doConsult, Consult: &consult{Question: question, Texts: texts}}) {
		return "", errDropped
	}
	if w.given.Result.Failed {
		return "", errors.New("the caller's second model failed")
	}
	return *w.given.Result.Text, nil
}

// replyOf words an outcome for the model, and remembers that it was shown.
func (w *walk) replyOf(ctx context.Context, outcome guard.Reply) (*reply, error) {
	if errors.Is(outcome.Err, errDropped) {
		return nil, errDropped
	}
	// The notice stays apart, so that a caller's own code still gets the tool's own result.
	r := &reply{Text: strings.TrimSuffix(outcome.Text, outcome.Notice), Notice: outcome.Notice, Failed: outcome.Failed}
	if d, denied := errors.AsType[*engine.Denial](outcome.Err); denied {
		r.Denial = denialOf(d)
	}
	if isMCP(outcome.Parts) || w.ranMCP(outcome) {
		content := engine.Content{Parts: outcome.Parts, Held: outcome.Held}
		text, failed := w.server.mcp.Text(guard.PolicyName(w.call.Name), content)
		r.Text, r.Failed = text, r.Failed || failed
	}
	r.Text = strings.ToValidUTF8(r.Text, "\uFFFD")
	shown := outcome.Err == nil && outcome.Held.ID == ""
	// If this fails, the history that holds the reply is TOP. That is better than to lose the reply.
	known := []digest{digestOf(r.Text)}
	if r.Notice != "" {
		known = append(known, digestOf(r.Text+r.Notice))
	}
	if err := w.chat.remember(ctx, known...); err != nil {
		w.server.mcp.Log.Warn("a result could not be remembered, so its conversation will be TOP", "error", err)
	}
	if shown && w.text != nil && *w.text == r.Text {
		r.Text, r.Verbatim = "", true
	}
	return r, nil
}

// ranMCP covers a sealed reply that did not verify, whose parts have lost their types.
func (w *walk) ranMCP(outcome guard.Reply) bool {
	return outcome.Err == nil && w.given.Result != nil && w.given.Result.MCP != nil
}

func isMCP(parts []engine.Part) bool {
	return slices.ContainsFunc(parts, func(part engine.Part) bool {
		return strings.HasPrefix(part.ContentType, "application/vnd.labelseal.mcp-")
	})
}

// RenderParts is for [engine.Config]. It passes a held MCP result as the gateway does, and anything
// else as the engine does.
func RenderParts(parts []engine.Part) (_ []byte, err error) {
	if isMCP(parts) {
		return gateway.RenderParts(parts)
	}
	if len(parts) == 1 {
		return engine.RenderPart(parts[0])
	}
	list := make([]jsontext.Value, len(parts))
	for i, part := range parts {
		if list[i], err = engine.RenderPart(part); err != nil {
			return nil, err
		}
	}
	return json.Marshal(list)
}
