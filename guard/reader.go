package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
)

var errReaderFailed = errors.New("the second model gave no answer")

// A Reader asks a second model a question about some texts, and returns its
// answer. That model must have no tools, and keep nothing from one question to
// the next. It is given whatever the conversation holds, secrets included, so
// trust it with them as you do the first.
type Reader func(ctx context.Context, question string, texts []string) (string, error)

// askReader has the guard's [Reader] answer a question about held values, and holds
// the answer. It carries the labels of those values and of the conversation, whose
// own context does not change.
func (c *Conversation) askReader(ctx context.Context, question string, ids []reference) (engine.Value, error) {
	fork, err := c.session.Fork(ctx, "reader/"+rand.Text())
	if err != nil {
		return engine.Value{}, err
	}
	// A fork that cannot be ended expires by itself.
	defer fork.End(context.WithoutCancel(ctx)) //nolint:errcheck // as above
	texts := make([]string, len(ids))
	for i, id := range ids {
		given, err := c.session.Give(ctx, string(id), fork)
		if err != nil {
			return engine.Value{}, err
		}
		content, err := fork.Read(ctx, given.ID)
		if err != nil {
			return engine.Value{}, err
		}
		texts[i] = textOf(content.Parts)
	}
	text, err := c.guard.config.Reader(ctx, question, texts)
	if err != nil {
		return engine.Value{}, fmt.Errorf("%w: %w", errReaderFailed, err)
	}
	answer, err := fork.Output(ctx, engine.Part{ContentType: plainText, Content: []byte(text)})
	if err != nil {
		return engine.Value{}, err
	}
	return fork.Give(ctx, answer.ID, c.session)
}

func (g *Guard) consultDefinition() Definition {
	description := "Has a second model answer a question about held results, which you then need not read. " +
		"Its answer is held too, and you get a reference to pass on."
	var sanitizers []string
	for _, tool := range g.config.Tools {
		if tool.sanitizes {
			sanitizers = append(sanitizers, modelName(tool.Name))
		}
	}
	through := ""
	if len(sanitizers) != 0 {
		description += " With through, the answer passes that sanitizer, so that more tools will take it."
		through = `,"through":{"type":"string","enum":["` + strings.Join(sanitizers, `","`) + `"]}`
	}
	schema := `{"type":"object","properties":{"question":{"type":"string"},` +
		`"values":{"type":"array","items":{"type":"string"},"description":"References."}` + through +
		`},"required":["question","values"]}`
	return Definition{ConsultTool, description, []byte(schema)}
}

// consult serves [ConsultTool].
func (c *Conversation) consult(ctx context.Context, arguments []byte) Reply {
	var given struct {
		Question string      `json:"question"`
		Values   []reference `json:"values"`
		Through  string      `json:"through"`
	}
	err := json.Unmarshal(arguments, &given, json.RejectUnknownMembers(true))
	sanitizer := c.guard.tools[given.Through]
	if err != nil || len(given.Values) == 0 || len(given.Values) > maxListed ||
		given.Through != "" && (sanitizer == nil || !sanitizer.sanitizes) {
		return refused(errBadArguments)
	}
	if sanitizer != nil {
		given.Question += "\nGive only the answer itself, in the form that this tool takes: " + sanitizer.Description
	}
	answer, err := c.askReader(ctx, given.Question, given.Values)
	if err != nil {
		return refused(err)
	}
	if sanitizer == nil {
		return Reply{Text: HeldText("The answer", answer.Reference())}
	}
	// Reading the output would bring back any taint that its declaration does not remove for good.
	if err := c.session.HoldResults(ctx, sanitizer.Name); err != nil {
		return refused(err)
	}
	return c.Turn(ctx, Call{Name: given.Through, Arguments: fmt.Appendf(nil, `{"value":%q}`, answer.Reference())})[0]
}
