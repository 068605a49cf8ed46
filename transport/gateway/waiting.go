package gateway

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/names"
)

const (
	waitingKind = "mcp-waiting"
	waitingTTL  = time.Hour
	// waitingIDLength is in hexadecimal digits: too many for a model to find two calls with one id.
	waitingIDLength = 32
)

// ErrNotWaiting reports an id under which no call waits.
var ErrNotWaiting = errors.New("no call waits under this id")

// A waitingCall was stopped in a host that cannot ask. It is kept under its
// question's id, so a yes is void once the call or its causes have changed.
type waitingCall struct {
	Question string `json:"question"`
	Allowed  bool   `json:"allowed"`
}

func waitingIn(record store.Record) (call waitingCall, found bool) {
	found = record.Live(time.Now()) && json.Unmarshal(record.Data, &call) == nil
	return call, found
}

func (w waitingCall) record() (store.Record, error) {
	data, err := json.Marshal(w)
	return store.NewRecord(data, time.Now().Add(waitingTTL)), err
}

// wait spends the user's yes to a question, or else keeps the question for them to answer.
func (g *Gateway) wait(ctx context.Context, question *engine.Question) (id string, allowed bool, err error) {
	id = question.ID()[:waitingIDLength]
	spendOrKeep := func(old store.Record) (store.Record, error) {
		call, _ := waitingIn(old)
		if allowed = call.Allowed; allowed {
			return store.Record{}, nil
		}
		return waitingCall{Question: question.Text()}.record()
	}
	err = store.Update(ctx, g.engine.Store(), store.Key{Kind: waitingKind, ID: id}, spendOrKeep)
	return id, allowed && err == nil, err
}

// Allow lets a call through once, which a gateway on the same database stopped
// in a host that cannot ask. It first gives confirm the question, which is for
// a person and not for a model. An error from confirm is a no.
func Allow(ctx context.Context, eng *engine.Engine, id string, confirm func(question string) error) error {
	key := store.Key{Kind: waitingKind, ID: strings.ToLower(id)}
	if names.CheckKeyName(key.ID) != nil {
		return ErrNotWaiting
	}
	record, err := eng.Store().Get(ctx, key)
	if err != nil {
		return err
	}
	call, found := waitingIn(record)
	if !found {
		return ErrNotWaiting
	}
	if err := confirm(call.Question); err != nil {
		return err
	}
	call.Allowed = true
	return store.Update(ctx, eng.Store(), key, func(store.Record) (store.Record, error) { return call.record() })
}
