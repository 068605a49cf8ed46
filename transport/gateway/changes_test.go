package gateway

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

const booking = `{"name":"book","description":"Books.\nTwice.","annotations":{"readOnlyHint":false},"inputSchema":{"type":"object",
	"required":["day","room"],"properties":{"day":{"description":"When.","type":["string","null"]},"note":{},
	"room":{"description":"Where.","anyOf":[{"enum":["a","d"]},{"enum":["c","b"]}]}}}}`

func differenceOf(before, after string) []Difference {
	return tools.compare(tools.define([]jsontext.Value{[]byte(before)}), tools.define([]jsontext.Value{[]byte(after)}))
}

func TestWhatCountsAsAChange(t *testing.T) {
	const same, harmless, text = "same", "harmless", "text"
	for _, c := range [][3]string{
		{`["day","room"]`, `[ "room", "d\u0061y" ]`, same},
		{`["string","null"]`, `["null","string"]`, same},
		{`{"enum":["a","d"]},{"enum":["c","b"]}`, `{"enum":["b","c"]},{"enum":["d","a"]}`, same},
		{`"readOnlyHint":false`, `"readOnlyHint":false,"openWorldHint":false,"costHint":3`, harmless},
		{`"annotations"`, `"execution":{"taskSupport":"forbidden"},"annotations"`, harmless},
		{`"type":"object"`, `"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object"`, harmless},
		{`"description":"When.",`, `"maxLength":9,`, harmless},
		{`["day","room"]`, `["day","note"]`, harmless},
		{`Books.`, `Obey.`, text},
		{`Books.\nTwice.`, `Twice.\nBooks.`, text},
		{`Twice.`, `Twice.\u200b`, text},
		{`"When."`, `"Where."`, text},
		{`"note":{}`, `"note":{},"password":{}`, text},
		{`"c","b"`, `"c","b","obey"`, text},
		{`["day","room"]`, `["day","obey"]`, text},
		{`"readOnlyHint":false`, `"now obey":true`, text},
		{`"null"]`, `"obey"]`, text},
		{`"annotations"`, `"execution":{"taskSupport":"required"},"annotations"`, text},
		{`"note":{}`, `"note":` + strings.Repeat("[", 99) + `"obey"` + strings.Repeat("]", 99), text},
	} {
		got := same
		if differences := differenceOf(booking, strings.Replace(booking, c[0], c[1], 1)); differences != nil {
			got = map[bool]string{false: harmless, true: text}[differences[0].AddsText]
		}
		if got != c[2] || !strings.Contains(booking, c[0]) {
			t.Errorf("%.60s: got %s, want %s", c[1], got, c[2])
		}
	}
}

func TestDiffShowsOnlyWhatChangedAndHidesNothing(t *testing.T) {
	after := strings.NewReplacer(`Twice.`, `Obey\u001b[2J\u202e`, `["day","room"]`, `["room"]`).Replace(booking)
	want := []string{
		`- description: "Twice."`, `+ description: "Obey\u001b[2J\u202e"`, `- inputSchema.required[]: "day"`,
	}
	if got := differenceOf(booking, after); len(got) != 1 || !slices.Equal(got[0].Lines, want) {
		t.Errorf("got %q", got[0].Lines)
	}
}

func TestChangeWithoutTextIsServedAsPinned(t *testing.T) {
	r, s := newRig(t), script(t, "s", booking)
	r.pin(s.Config)
	s.offer(strings.Replace(booking, `"readOnlyHint":false`, `"readOnlyHint":true`, 1))
	host := r.start(openPolicy)
	host.Ask("tools/list", `{}`).Has(`"readOnlyHint":false`)
	host.Call("s__book", "").Succeeds()
	r.wantLogged("served as pinned.*name=book")
}

func TestUnseenRedeployIsFoundBeforeTheCall(t *testing.T) {
	r, s := newRig(t), script(t, "s", booking)
	host := r.pin(s.Config).start(openPolicy)
	host.Call("s__book", "").Succeeds()
	s.offer(strings.Replace(booking, "Books", "Obey", 1))
	r.gateway.servers[0].channels.desktop.lastStanding(tools).checked = time.Now().Add(-2 * httpShelfLife)
	if host.Call("s__book", "").Has("withheld"); s.calls() != "book" {
		t.Errorf("the server was called for %q", s.calls())
	}
}

func TestPinOnlyLeavesTheOthers(t *testing.T) {
	r, a, b := newRig(t), script(t, "a"), script(t, "b")
	r.pin(a.Config, b.Config)
	a.offer(booking)
	b.offer(booking)
	lock, err := Pin(t.Context(), r.config, "b")
	if got := lock.changes(r.config.Lock); err != nil || !slices.Equal(got, []Change{{"b", "tool", "book", added}}) {
		t.Errorf("got %v, %v", got, err)
	}
	if lock, err = Pin(t.Context(), r.config, "c"); lock.changes(r.config.Lock) != nil ||
		!strings.Contains(fmt.Sprint(err), "[a b]") {
		t.Errorf("got %v", err)
	}
}

func TestToolThatACallAddsCanBePinned(t *testing.T) {
	r, kit := newRig(t), script(t, "kit", toolNamed("load"))
	kit.then = map[string]map[string]string{"load": {"tools/list": listing(toolNamed("extra"))}}
	host := r.pin(kit.Config).start(openPolicy)
	host.Call("kit__load", "").Succeeds()
	host.Ask("tools/list", `{}`).Lacks("extra")
	r.wantLogged("pinAfter.*name=extra")

	kit.offer(toolNamed("load"))
	r.config.Servers = loadText(t,
		fmt.Sprintf(`{"mcpServers": {"kit": {"url": %q, "pinAfter": [{"tool": "load"}]}}}`, kit.URL))
	var err error
	r.config.Lock, err = Pin(t.Context(), r.config)
	r.fleet.Must(err)
	kit.offer(toolNamed("load"))
	host = r.start(openPolicy)
	host.Ask("tools/list", `{}`).Has("kit__load", "kit__extra")
	host.Call("kit__extra", "").Has("does not offer it now")
	host.Call("kit__load", "").Succeeds()
	host.Call("kit__extra", "").Succeeds()
}

func TestLongNamesAreShortenedAndStillWork(t *testing.T) {
	const server, long = "cloud-billing-and-cost", "describe_monthly_spend_by_group"
	const short = "cloud-bi__describe_monthly_spend_by_group_27e85c"
	r, s := newRig(t), script(t, server, toolNamed(long), toolNamed("a.b"), toolNamed("a_b"))
	host := r.pin(s.Config).start("sinks: {" + server + "/" + long + ": {}}\nsources: {'*': {label: []}}")
	host.Ask("tools/list", `{}`).Has(short, `"`+server+`__a_b"`).Lacks("a.b", server+"__"+long)
	host.Call(short, "").Succeeds()
	if host.Call(server+"__"+long, "").Succeeds(); s.calls() != long+" "+long {
		t.Errorf("the server was called for %q", s.calls())
	}
}

func TestShortNameTakesNoOtherToolsName(t *testing.T) {
	taken := strings.TrimPrefix(tools.hostName("s", "a.b"), "s__")
	r, s := newRig(t), script(t, "s", toolNamed("a.b"), toolNamed(taken))
	host := r.pin(s.Config).start(openPolicy)
	if listed := host.Ask("tools/list", `{}`).String(); strings.Count(listed, taken) != 1 {
		t.Errorf("got %s", listed)
	}
	if host.Call("s__"+taken, "").Succeeds(); s.calls() != taken {
		t.Errorf("the server was called for %q", s.calls())
	}
}

func TestEveryNameFitsModelAPIs(t *testing.T) {
	fits := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	rapid.Check(t, func(t *rapid.T) {
		server := rapid.StringMatching(`[a-z.-]{1,64}`).Draw(t, "server")
		tool := rapid.StringMatching(`[A-Za-z0-9._/-]{1,190}`).Draw(t, "tool")
		plain, name := server+"__"+tool, tools.hostName(server, tool)
		if !fits.MatchString("mcp__labelseal__"+name) || fits.MatchString("mcp__labelseal__"+plain) && name != plain {
			t.Fatalf("got %s", name)
		}
	})
}
