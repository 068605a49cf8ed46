package engine

import (
	"bytes"
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/internal/reference"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/pointer"
)

// JSONValueType is the content type of a part that is passed as the JSON value
// that it holds, such as a number. Any other part is passed as a string, and so
// is an object or an array that came from a tool, unless it is a list of fields.
const JSONValueType = "application/vnd.labelseal.value+json"

const maxReferences = envelope.MaxParts

// RenderPart returns the JSON that replaces a reference to part. Content that
// is not UTF-8 has none: pass it as an [Attachment].
func RenderPart(part Part) ([]byte, error) {
	if part.ContentType == JSONValueType {
		return part.Content, nil
	}
	return jsontext.AppendQuote(nil, part.Content)
}

// An unresolvable is why a call has no arguments to send. Its text is fixed.
type unresolvable string

func (u unresolvable) Error() string { return string(u) }

func (u unresolvable) problem() match.Problem { return match.Problem{ID: string(u), Text: string(u)} }

const (
	errNotObject    unresolvable = "the arguments are not one JSON object, in UTF-8, without repeated names"
	errBadReference unresolvable = `a reference must be exactly {"` + reference.Key + `": "ID"}, ` +
		"as the value of an argument or inside one"
	errInsideText   unresolvable = "a reference must be a whole string; inside other text it would be sent as it is"
	errNoSuchValue  unresolvable = "a reference names no value that this session may use"
	errNoSuchMember unresolvable = "the pointer in a reference finds nothing in the held value"
	errNotText      unresolvable = "a referenced value cannot be written as JSON"
	errTooLarge     unresolvable = "the arguments, or the values that they refer to, are too large or too many"
)

// A passed is a held value that a call passes on.
type passed struct {
	// argument is the top-level one in which place lies, or an attachment's own.
	argument string
	place    pointer.Pointer
	value    *held
	// pointedInto says that its id ended in a pointer, and isObject that the
	// value was written as an object or a list.
	attached, pointedInto, isObject bool
	// missing says that the pointer found nothing, so value is the whole, and none of it is passed.
	missing bool
}

// resolved is a call's arguments, with the content in place of each reference.
type resolved struct {
	json       []byte
	byName     map[string]jsontext.Value
	references []passed
	// attached holds the attachments' parts, and attachedAs the argument of each.
	attached   []Part
	attachedAs []string
}

func (r *resolved) call(request *Request) rule.Call {
	call := rule.Call{Tool: request.Tool, Arguments: match.Arguments{ByName: r.byName, AttachedAs: r.attachedAs}}
	call.Paths.Links = request.Links
	for _, ref := range r.references {
		if ref.pointedInto {
			call.HeldFields = append(call.HeldFields, ref.place)
		}
	}
	return call
}

type resolver struct {
	resolved
	engine  *Engine
	session *Session
	epoch   string
	size    int
	// wholes holds each value once, however many of its parts are referred to.
	wholes     map[string]*held
	wholesSize int
	// mentions counts the look-ups of references inside other text.
	mentions int
}

// resolve returns an unresolvable, with the references found so far, if the
// fault is in the request.
func (s *Session) resolve(ctx context.Context, epoch string, request Request) (resolved, error) {
	e := s.engine
	r := resolver{engine: e, session: s, epoch: epoch, size: len(request.Arguments)}
	if r.size > e.config.MaxBytes {
		return resolved{}, errTooLarge
	}
	for _, attachment := range request.Attachments {
		ref := passed{argument: attachment.Argument, place: pointer.Attached(attachment.Argument), attached: true}
		value, err := r.follow(ctx, ref, attachment.ID)
		if err != nil {
			return r.resolved, err
		}
		for _, part := range value.parts() {
			r.attached, r.attachedAs = append(r.attached, part), append(r.attachedAs, attachment.Argument)
		}
	}
	if len(request.Arguments) == 0 {
		r.json = []byte("{}")
		return r.resolved, nil
	}
	// The copy is what is checked and sent, whatever the caller does meanwhile.
	r.json = bytes.Clone(request.Arguments)
	if jsontext.Value(r.json).Kind() != '{' || json.Unmarshal(r.json, &r.byName) != nil {
		return r.resolved, errNotObject
	}
	// Only a \u escape could spell the key another way.
	if !bytes.Contains(r.json, []byte(reference.Key)) && !bytes.Contains(r.json, []byte(`\u`)) {
		return r.resolved, nil
	}
	err := r.replaceReferences(ctx)
	return r.resolved, err
}

func (r *resolver) follow(ctx context.Context, ref passed, id string) (*held, error) {
	if len(r.references) == maxReferences {
		return nil, errTooLarge
	}
	id, at := splitPointer(id)
	value, err := r.fetch(ctx, id)
	if errors.Is(err, UnknownValue) || errors.Is(err, ErrQuarantined) {
		ref.value = &held{Reason: UnknownValue, Parts: []heldPart{{}}}
		r.references = append(r.references, ref)
		return nil, errNoSuchValue
	}
	if err != nil {
		return nil, err
	}
	ref.value, ref.pointedInto = value, at != ""
	r.references = append(r.references, ref)
	if ref.pointedInto {
		if value = r.engine.fragmentOf(r.epoch, id, value, at); value == nil {
			r.references[len(r.references)-1].missing = true
			return nil, errNoSuchMember
		}
		r.references[len(r.references)-1].value = value
	}
	if r.size += value.size(); r.size > r.engine.config.MaxBytes {
		return nil, errTooLarge
	}
	return value, nil
}

func (r *resolver) fetch(ctx context.Context, id string) (*held, error) {
	if whole := r.wholes[wholeID(id)]; whole != nil {
		return whole.named(id)
	}
	whole, err := r.session.fetchUsable(ctx, r.epoch, wholeID(id))
	if err != nil {
		return nil, err
	}
	if r.wholesSize += whole.size(); r.wholesSize > r.engine.config.MaxBytes {
		return nil, errTooLarge
	}
	if r.wholes == nil {
		r.wholes = map[string]*held{}
	}
	r.wholes[wholeID(id)] = whole
	return whole.named(id)
}

func (r *resolver) replaceReferences(ctx context.Context) error {
	replaced, err := reference.Replacer{
		Value: func(id string, place pointer.Pointer) (jsontext.Value, error) { return r.contentOf(ctx, id, place) },
		Text:  func(text string) error { return r.refuseMention(ctx, text) },
	}.Replace(r.json)
	switch {
	case errors.Is(err, reference.ErrMisspelt):
		return errBadReference
	case errors.Is(err, reference.ErrNotJSON):
		return errNotText
	case err != nil:
		return err
	}
	if r.json, r.byName = replaced, nil; len(r.json) > r.engine.config.MaxBytes {
		return errTooLarge
	}
	if json.Unmarshal(r.json, &r.byName) != nil {
		return errNotText
	}
	return nil
}

func (r *resolver) contentOf(ctx context.Context, id string, place pointer.Pointer) (jsontext.Value, error) {
	value, err := r.follow(ctx, passed{argument: place[0], place: place}, id)
	if err != nil {
		return nil, err
	}
	text := r.engine.render(value)
	r.references[len(r.references)-1].isObject = text.Kind() == '{' || text.Kind() == '['
	return text, nil
}

// refuseMention stops a model that writes a live reference into a text, believing that it will be filled in.
func (r *resolver) refuseMention(ctx context.Context, text string) error {
	if found := names.ReferenceInText.FindStringSubmatch(text); found != nil && r.mentions < maxReferences {
		r.mentions++
		id, _ := splitPointer(found[1])
		if _, err := r.fetch(ctx, wholeID(id)); err == nil {
			return errInsideText
		}
	}
	return nil
}
