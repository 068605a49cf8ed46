package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

func TestOddEntriesAreMended(t *testing.T) {
	const bare = `"inputSchema":{"type":"object"}`
	for given, want := range map[string]string{
		`"inputSchema":{"type":"object","properties":[]}`:                    bare,
		`"inputSchema":{"type":"object","required":true}`:                    bare,
		`"inputSchema":{"type":"object","required":["a",1]}`:                 `"inputSchema":{"required":["a"],"type":"object"}`,
		`"inputSchema":{"type":"object","properties":{"a":true,"b":null}}`:   `"inputSchema":{"properties":{"a":{}},"type":"object"}`,
		`"annotations":null,"description":null,"title":5,"_meta":[]`:         bare,
		`"annotations":{"readOnlyHint":"yes","x":1}`:                         `"annotations":{"x":1},` + bare,
		`"outputSchema":{"type":"array"}`:                                    bare,
		`"outputSchema":{"type":"object","$ref":"#/$defs/gone"}`:             bare,
		`"outputSchema":{"type":"object","properties":{"a":{"type":"int"}}}`: bare,
		`"icons":[{"theme":"dark"},{"src":"a","sizes":"any"}]`:               `"icons":[{"src":"a"}],` + bare,
		`"inputSchema":{"type":"object","x":1.0e400,"required":[]}`:          `"inputSchema":{"type":"object","x":1.0e400,"required":[]}`,
	} {
		usable, _ := tools.sift("s", []jsontext.Value{jsontext.Value(toolNamed("t", given))})
		if got := encodeAll(tools.mendAll(usable)); len(got) != 1 || string(got[0]) != "{"+want+`,"name":"t"}` {
			t.Errorf("%s: got %s", given, got)
		}
	}
}

func TestOddEntriesSpoilNoList(t *testing.T) {
	r := newRig(t)
	odd := script(t, "odd", toolNamed("t", `"annotations":null`),
		toolNamed("task", `"execution":{"taskSupport":"required"}`))
	odd.answer("prompts/list", `"result":{"prompts":[{"name":"p","arguments":null},7]}`)
	odd.answer("resources/list",
		`"result":{"resources":[{"name":"r","uri":"a://b","size":"big"},{"uri":"a://nameless"}]}`)
	host := r.pin(odd.Config).start(openPolicy)
	host.Ask("tools/list", `{}`).Has("odd__t").Lacks("null", "task")
	host.Ask("prompts/list", `{}`).Has("odd__p").Lacks("null", "7")
	host.Ask("resources/list", `{}`).Has("a://b").Lacks("big", "nameless")
	host.Call("odd__t", "").Succeeds()
	draft, _ := r.config.Lock.cautiousDraft()
	if strings.Contains(draft, "odd/task") || strings.Contains(r.log.String(), "withheld") {
		t.Errorf("the draft is\n%s\nand the log\n%s", draft, r.log.String())
	}
}

func TestFailedListKeepsItsPinsAndSparesTheRest(t *testing.T) {
	r, s := newRig(t), script(t, "s", toolNamed("old"))
	s.answer("prompts/list", `"result":{"prompts":[{"name":"p"}]}`)
	r.pin(s.Config)
	s.offer(toolNamed("new"))
	for _, answer := range []string{`"error":{"code":-32603,"message":"m"}`, `"result":{"prompts":{}}`} {
		s.answer("prompts/list", answer)
		lock, err := Pin(t.Context(), r.config)
		want := []Change{{"s", "tool", "new", added}, {"s", "tool", "old", removed}}
		got := lock.changes(r.config.Lock)
		if !slices.Equal(got, want) || !strings.Contains(fmt.Sprint(err), "server s: its prompts") {
			t.Errorf("%s: got %v, %v", answer, got, err)
		}
	}
}

func TestStoppedServerKeepsItsPinsAndSparesTheRest(t *testing.T) {
	r, good, mail := newRig(t), script(t, "good", toolNamed("t")), script(t, "mail", toolNamed("t"))
	r.pin(good.Config, mail.Config)
	r.config.Servers = loadText(t, fmt.Sprintf(`{"mcpServers": {"good": {"url": %q},
		"mail": {"url": %q, "headers": {"A": "hunter2", "B": "${LABELSEAL_NOT_SET}"}}}}`, good.URL, mail.URL))
	lock, err := Pin(t.Context(), r.config)
	if lock.changes(r.config.Lock) != nil || !strings.Contains(fmt.Sprint(err), "NOT_SET") {
		t.Errorf("got %v, %v", lock.changes(r.config.Lock), err)
	}
	host := r.start(openPolicy)
	host.Ask("tools/list", `{}`).Has("good__t").Lacks("mail")
	host.Call("good__t", "").Succeeds()
	r.wantLogged(`mail\S* is stopped.*LABELSEAL_NOT_SET`)
	printed := fmt.Sprintf("%v %+v %#v", r.config.Servers, r.config.Servers, &r.config.Servers)
	if printed != "[good] [good] [good]" {
		t.Errorf("the servers print as %s", printed)
	}
}

func TestHugeToolSparesTheList(t *testing.T) {
	r := newRig(t)
	huge := jsontext.Value(toolNamed("huge", `"description":"`+strings.Repeat("x", 10<<20)+`"`))
	r.config.Lock.servers = map[string]*pins{
		"a": {Tools: []jsontext.Value{huge, jsontext.Value(toolNamed("t"))}},
		"b": {Tools: []jsontext.Value{jsontext.Value(toolNamed("t"))}},
	}
	r.start(openPolicy, mock("a"), mock("b")).Ask("tools/list", `{}`).Has("a__t", "b__t").Lacks("huge")
	r.wantLogged("too long for the host.*server=a")
}

func TestPages(t *testing.T) {
	page := func(name, cursor string) string {
		return `{"tools":[{"name":"` + name + `"}],"nextCursor":` + cursor + `}`
	}
	for name, c := range map[string]struct {
		pages []string // "" stands for an error
		want  string
	}{
		"an empty cursor leads on":      {[]string{page("a", `""`), page("b", `""`), page("c", "null")}, "abc"},
		"an empty cursor starts again":  {[]string{page("a", `"2"`), page("b", `""`), page("a", `"2"`)}, "ab"},
		"an empty cursor is refused":    {[]string{page("a", `""`), ""}, "a"},
		"an empty cursor gives nothing": {[]string{`{"tools":[],"nextCursor":""}`, `{"tools":[],"nextCursor":""}`}, ""},
		"a number as the cursor":        {[]string{page("a", "2"), page("b", "null")}, "ab"},
		"a later page fails":            {[]string{page("a", `"2"`), ""}, "failed"},
	} {
		entries, err := tools.fetch(t.Context(), func(context.Context, string, jsonrpc.Object) (jsonrpc.Reply, error) {
			next := c.pages[0]
			if c.pages = c.pages[1:]; next == "" {
				return jsonrpc.Failure(jsonrpc.CodeMethodNotFound, "m"), nil
			}
			return jsonrpc.Reply{Result: []byte(next)}, nil
		})
		var got string
		for _, d := range tools.define(entries) {
			got += d.name
		}
		if err != nil {
			got = "failed"
		}
		if got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestDraftOfTenThousandToolsLoads(t *testing.T) {
	many := &pins{}
	for i := range maxEntries {
		many.Tools = append(many.Tools,
			jsontext.Value(toolNamed(fmt.Sprint("tool_", i), fmt.Sprintf(`"annotations":{"readOnlyHint":%t}`, i > 0))))
	}
	draft, warnings := Lock{servers: map[string]*pins{"many": many, "few": {Tools: many.Tools[:2]}}}.cautiousDraft()
	rules, err := policy.Parse([]byte(draft))
	if err != nil || len(rules.Sinks) != 3 || rules.Sinks["many/*"].Store != "many" ||
		!strings.Contains(warnings[0], "10000 tools") {
		t.Errorf("got %v and %q from\n%.2000s", err, warnings, draft)
	}
}

func TestARepeatedNameCostsOnlyItsOwnEntry(t *testing.T) {
	const spoilt = `{"name":"twice","inputSchema":{"type":"object","properties":{"a":{},"a":{}}}}`
	r, s := newRig(t), script(t, "web", toolNamed("before"), spoilt, toolNamed("after"))
	s.answer("prompts/list", `"result":{"prompts":[{"name":"odd","name":"even"},{"name":"greet"}]}`)
	host := r.pin(s.Config).start(openPolicy)
	host.Ask("tools/list", "{}").Has("web__before", "web__after").Lacks("twice")
	host.Ask("prompts/list", "{}").Has("web__greet").Lacks("odd", "even")
	r.wantLogged(`repeats a JSON name.*twice`)

	s.offer(toolNamed("before"), `{"name":"after","inputSchema":{"type":"object"},"title":"a","title":"b"}`)
	host.Ask("tools/list", "{}").Has("web__before").Lacks("web__after")
	host.Call("web__after", "").Has("does not offer it now")
	host.Call("web__before", "").Succeeds()
}
