package modeltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
)

// A desk runs one script on the model of cases, groups and fields, and on an engine.
type desk struct {
	rapid.TB
	dice
	ctx     context.Context
	policy  deskPolicy
	engine  *engine.Engine
	session *engine.Session
	context []statement
	held    []deskValue
	log     []string
	reached map[string]int
}

type deskValue struct {
	reference  string
	statements []statement
}

func (d *desk) must(err error) {
	if err != nil {
		d.Fatalf("%v, after:\n%s", err, strings.Join(d.log, "\n"))
	}
}

func (d *desk) agree(action, got, want string) {
	d.log = append(d.log, action+": "+got)
	d.reached[want]++
	if got != want {
		d.must(fmt.Errorf("the model says %q", want))
	}
}

func (d *desk) changePolicy(odds int) {
	d.policy.redraw(d.dice, odds)
	d.log = append(d.log, d.policy.yaml())
	parsed, err := policy.Parse([]byte(d.policy.yaml()))
	d.must(err)
	d.must(d.engine.SetPolicy(d.ctx, parsed))
}

func (d *desk) start() {
	session, err := d.engine.NewSession(d.ctx, fmt.Sprint("s", len(d.log)))
	d.must(err)
	d.session, d.context, d.held, d.log = session, nil, nil, append(d.log, "start")
}

func (d *desk) get() {
	x := pick(d.dice, spellings...)
	call, err := d.session.Egress(d.ctx, engine.Request{Tool: "get", Arguments: []byte("{" + x.json + "}")})
	d.must(err)
	content, err := call.RunAndRead(d.ctx, func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{Body: []byte(`{"id":1,"note":1,"body":1}`)}, nil
	})
	d.must(err)
	var result []statement
	for _, rule := range possible(d.policy.sources, x) {
		result = append(result, d.policy.states(rule, wholeResult))
	}
	want, shown := d.policy.show(d.context, result)
	got := slices.DeleteFunc([]string{"id", "note", "body"}, func(member string) bool {
		return !strings.Contains(string(content.Parts[0].Content), `"`+member+`":1`)
	})
	d.agree("get "+x.json, fmt.Sprint(got), fmt.Sprint(want))
	if d.context = append(d.context, shown...); content.Held.ID != "" {
		d.held = append(d.held, deskValue{content.Held.Reference(), result})
	}
}

func (d *desk) read() {
	if len(d.held) != 0 {
		value := recent(d.dice, d.held)
		_, err := d.session.Read(d.ctx, value.reference+pick(d.dice, "", "/id", "/body"))
		d.must(err)
		d.context, d.log = append(d.context, value.statements...), append(d.log, "read "+value.reference)
	}
}

func (d *desk) send() {
	x, to, carried, body := pick(d.dice, spellings...), pick(d.dice, 0, alice, bob, team), d.context, "hello"
	if len(d.held) != 0 && d.oneIn(3) {
		value := recent(d.dice, d.held)
		carried, body = slices.Concat(carried, value.statements), value.reference
	}
	arguments := fmt.Sprintf(`{%s, "to": %s, "body": %q}`, x.json, to.yaml(deskReaders), body)
	_, err := d.session.Egress(d.ctx, engine.Request{Tool: "send", Arguments: []byte(arguments)})
	got := "allowed"
	if denial, denied := errors.AsType[*engine.Denial](err); denied {
		got = string(denial.Reason)
	}
	d.agree("send "+arguments, got, d.policy.verdict(carried, x, to))
}

func playDesk(t rapid.TB, seed uint64, reached map[string]int) {
	d := &desk{TB: t, dice: newDice(seed), ctx: context.Background(), reached: reached}
	var err error
	d.engine, err = engine.New(engine.Config{Store: store.NewMemory()})
	d.must(err)
	d.changePolicy(1)
	d.start()
	for range 80 {
		pick(d.dice, d.get, d.get, d.get, d.read, d.start, func() { d.changePolicy(5) },
			d.send, d.send, d.send, d.send, d.send, d.send, d.send)()
	}
}

func TestCasesGroupsAndFieldsAgreeWithModel(t *testing.T) {
	t.Parallel()
	reached := map[string]int{}
	for seed := range uint64(fixedScripts) {
		playDesk(t, seed, reached)
	}
	t.Log(reached)
	for _, outcome := range []string{
		"allowed", "forbidden", "top", "tainted", "reader", "[]", "[id]", "[id note]", "[id note body]",
	} {
		if reached[outcome] < 10 {
			t.Errorf("%s was reached %d times", outcome, reached[outcome])
		}
	}
	rapid.Check(t, func(t *rapid.T) { playDesk(t, rapid.Uint64().Draw(t, "seed"), reached) })
}
