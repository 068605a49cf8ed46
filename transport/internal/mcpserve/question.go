package mcpserve

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Limits on the questions that wait for an answer. Past either, the question that is nearest its
// expiry is ended early.
const (
	maxQuestions     = 1024
	maxQuestionBytes = 64 << 20
)

// A Question is a request to the client, made while serving one of its own.
type Question struct {
	Method string
	Params jsonrpc.Object
	// Patience is how long the answer may take.
	Patience time.Duration
	// Then carries on with the request, or with its retry. It runs once at most.
	// The answer is empty if the client failed, or took too long.
	Then func(ctx context.Context, request *Request, answer jsonrpc.Object) jsonrpc.Reply
	// Size is about how many bytes Then keeps in memory.
	Size int
}

// answered returns the handler that carries on with this answer.
func (q *Question) answered(result jsontext.Value) Handler {
	return func(ctx context.Context, request *Request) jsonrpc.Reply {
		return q.Then(ctx, request, jsonrpc.Members(result))
	}
}

// Capability returns what the client declared under name, or nil.
func (r *Request) Capability(name string) jsontext.Value {
	capabilities := r.from.capabilities
	if r.stateless() {
		capabilities = jsonrpc.Members(r.meta[mcpwire.CapabilitiesKey])
	}
	if declared := capabilities[name]; declared.Kind() == '{' {
		return declared
	}
	return nil
}

// CanAsk reports whether a question can reach the client during this request.
func (r *Request) CanAsk() bool {
	if r.stateless() {
		_, isCall := mcpwire.Target(r.Method, r.Params)
		return isCall
	}
	return r.from.send != nil
}

// Ask returns what the handler must return to put a question to the client.
func (r *Request) Ask(question Question) jsonrpc.Reply {
	r.question = &question
	return jsonrpc.Failure(jsonrpc.CodeInternal, "the client could not be asked")
}

// questions holds those that wait, under ids that cannot be guessed.
type questions struct {
	mutex   sync.Mutex
	waiting map[string]*pending
	size    int
}

type pending struct {
	*Question
	asker   asker
	expires time.Time
	expiry  *time.Timer
	// result is what the client said. done is closed once the question no longer waits.
	result jsontext.Value
	done   chan struct{}
}

// An asker is who may answer: a client with a handshake, or the retry of one request.
type asker struct {
	client, conversation string
	request              envelope.Digest
}

func (q *questions) add(question *Question, from asker) (id string, p *pending) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.waiting == nil {
		q.waiting = map[string]*pending{}
	}
	for len(q.waiting) >= maxQuestions || len(q.waiting) != 0 && q.size+question.Size > maxQuestionBytes {
		q.remove(slices.MinFunc(slices.Collect(maps.Keys(q.waiting)), func(a, b string) int {
			return q.waiting[a].expires.Compare(q.waiting[b].expires)
		}))
	}
	id = rand.Text()
	p = &pending{Question: question, asker: from, expires: time.Now().Add(question.Patience), done: make(chan struct{})}
	p.expiry = time.AfterFunc(question.Patience, func() { q.settle(id, from, nil) })
	q.waiting[id], q.size = p, q.size+question.Size
	return id, p
}

func (q *questions) remove(id string) {
	p := q.waiting[id]
	delete(q.waiting, id)
	q.size -= p.Size
	p.expiry.Stop()
	close(p.done)
}

// settle ends a question with this result, and returns it, if it still waited for this asker.
func (q *questions) settle(id string, from asker, result jsontext.Value) *pending {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	p := q.waiting[id]
	if p == nil || p.asker != from {
		return nil
	}
	p.result = result
	q.remove(id)
	return p
}

// put asks a client that has a handshake, and waits for its response.
func (q *questions) put(ctx context.Context, question *Question, to peer) Handler {
	from := asker{client: to.id}
	id, p := q.add(question, from)
	to.send(jsonrpc.Message{ID: jsonrpc.String(id), Method: question.Method, Params: question.Params.Encode()})
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-to.gone:
	}
	if q.settle(id, from, nil); p.result == nil {
		withdrawn := jsonrpc.Object{"requestId": jsonrpc.String(id)}
		to.send(jsonrpc.Message{Method: mcpwire.Cancelled, Params: withdrawn.Encode()})
	}
	return question.answered(p.result)
}

// hear passes a client's response to the handler that waits for it, if any does.
func (q *questions) hear(client string, m jsonrpc.Message) {
	if m.Result == nil {
		m.Result = jsonrpc.Object{}.Encode() // an error
	}
	q.settle(jsonrpc.Text(m.ID), asker{client: client}, m.Result)
}

// The members that carry an answer in the stateless revision, and the key of our answer within the first.
const (
	responsesMember, stateMember = "inputResponses", "requestState"
	questionKey                  = "labelseal"
)

// retryOf returns who may answer a question about a stateless request.
func retryOf(r *Request, params jsonrpc.Object) (asker, error) {
	digest, err := mcpwire.RequestDigest(r.Method, params)
	return asker{conversation: r.conversation, request: digest}, err
}

// pose returns the result that asks a stateless client to retry with an answer.
func (q *questions) pose(r *Request, params jsonrpc.Object) jsonrpc.Reply {
	from, err := retryOf(r, params)
	if err != nil {
		return jsonrpc.Failure(jsonrpc.CodeInvalidParams, "the parameters have no canonical form")
	}
	request := jsonrpc.Object{"method": jsonrpc.String(r.question.Method), "params": r.question.Params.Encode()}
	id, _ := q.add(r.question, from)
	return jsonrpc.Success(jsonrpc.Object{
		"resultType":    jsonrpc.String(mcpwire.InputRequired),
		"inputRequests": jsonrpc.Object{questionKey: request.Encode()}.Encode(),
		stateMember:     jsonrpc.String(id),
	})
}

// collect takes the answer out of a stateless retry, and returns what carries on
// with it. One that was not asked for is dropped.
func (q *questions) collect(r *Request) Handler {
	id, result := jsonrpc.Text(r.Params[stateMember]), jsonrpc.Members(r.Params[responsesMember])[questionKey]
	delete(r.Params, stateMember)
	delete(r.Params, responsesMember)
	if id == "" || result == nil {
		return nil
	}
	from, err := retryOf(r, r.Params)
	if err != nil {
		return nil
	}
	if p := q.settle(id, from, result); p != nil {
		return p.answered(result)
	}
	return nil
}
