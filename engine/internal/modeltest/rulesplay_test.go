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
	// fields holds the fields' taints when it came.
	fields [2]set
}

// refer returns a reference to a held value, with or without a pointer, and what that carries.
func (d *desk) refer() (reference string, carried []statement, pointed bool) {
	value, member := recent(d.dice, d.held), pick(d.dice, "", "id", "note", "body")
	carried = slices.Clone(value.statements)
	if member == "" {
		return value.reference, carried, false
	}
	isTop := func(s statement) bool { return s.came.top }
	field := slices.Index(deskFields, member)
	if field >= 0 && value.fields == d.policy.fields && !slices.ContainsFunc(carried, isTop) {
		d.reached["field"]++
		for i := range carried {
			carried[i].field, carried[i].came.taints = field, value.fields[field]
		}
	}
	return value.reference + "/" + member, carried, true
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
		d.held = append(d.held, deskValue{content.Held.Reference(), result, d.policy.fields})
	}
}

func (d *desk) read() {
	if len(d.held) != 0 {
		reference, carried, _ := d.refer()
		_, err := d.session.Read(d.ctx, reference)
		d.must(err)
		d.context, d.log = append(d.context, carried...), append(d.log, "read "+reference)
	}
}

// echo passes a value to a tool whose rule holds nothing, and which may fail.
func (d *desk) echo() {
	if len(d.held) == 0 {
		return
	}
	reference, passed, pointed := d.refer()
	call, err := d.session.Egress(d.ctx, engine.Request{Tool: "echo", Arguments: fmt.Appendf(nil, `{"x":%q}`, reference)})
	d.must(err)
	fails := d.oneIn(2)
	content, err := call.RunAndRead(d.ctx, func(context.Context, engine.Attempt) (engine.Response, error) {
		return engine.Response{Failed: fails}, nil
	})
	d.must(err)
	const outcome = "held %t, failed %t"
	holds := d.policy.addsTaint(d.context, passed)
	d.agree("echo "+reference, fmt.Sprintf(outcome, content.Held.ID != "", content.Failed),
		fmt.Sprintf(outcome, holds, fails))
	if holds || pointed {
		d.context = append(d.context, d.policy.glimpse(passed)...)
	}
	if !holds {
		d.context = append(d.context, passed...)
	}
}

func (d *desk) send() {
	x, to, body, pointed := pick(d.dice, spellings...), pick(d.dice, 0, alice, bob, team), "hello", false
	var passed []statement
	if len(d.held) != 0 && d.oneIn(3) {
		body, passed, pointed = d.refer()
	}
	arguments := fmt.Sprintf(`{%s, "to": %s, "body": %q}`, x.json, to.yaml(deskReaders), body)
	_, err := d.session.Egress(d.ctx, engine.Request{Tool: "send", Arguments: []byte(arguments)})
	got := "allowed"
	if denial, denied := errors.AsType[*engine.Denial](err); denied {
		got = string(denial.Reason)
	}
	d.agree("send "+arguments, got, d.policy.verdict(d.context, passed, x, to))
	if pointed {
		d.context = append(d.context, d.policy.glimpse(passed)...)
	}
}

func playDesk(t rapid.TB, seed uint64, reached map[string]int) {
	d := &desk{TB: t, dice: newDice(seed), ctx: context.Background(), reached: reached}
	var err error
	d.engine, err = engine.New(engine.Config{Store: store.NewMemory()})
	d.must(err)
	d.changePolicy(1)
	d.start()
	for range 80 {
		pick(d.dice, d.get, d.get, d.get, d.read, d.echo, d.start, func() { d.changePolicy(5) },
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
		"allowed", "forbidden", "top", "tainted", "reader", "[]", "[id]", "[id note]", "[id note body]", "field",
		"held true, failed true", "held false, failed false",
	} {
		if reached[outcome] < 10 {
			t.Errorf("%s was reached %d times", outcome, reached[outcome])
		}
	}
	rapid.Check(t, func(t *rapid.T) { playDesk(t, rapid.Uint64().Draw(t, "seed"), reached) })
}
