package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

func TestCallWithNoArgumentsFromTopContextIsDenied(t *testing.T) {
	c := newRig(t).chat()
	page := c.hold("web/fetch", nil, bare)
	c.allows("shell/exec", nil) // held is not read
	if content := c.read(page); string(content.Parts[0].Content) != "bare" ||
		content.Parts[0].ContentType != "text/html" || content.Reason != verify.Absent {
		t.Fatalf("read %+v", content)
	}
	denial := c.denial(engine.Top, "shell/exec", nil)
	if errors.Is(denial, engine.Tainted) ||
		!strings.Contains(denial.Error(), "a result of web/fetch in the session's context is TOP (absent)") {
		t.Errorf("got %v", denial)
	}
	c.denies(engine.Top, "any/taint", nil)
	c.denies(engine.Top, "log/append", nil)
	c.allows("web/fetch", nil)
}

func TestCeilings(t *testing.T) {
	c := newRig(t).chat()
	c.read(c.page(clean))
	if label := c.allows("shell/exec", nil).Label(); label != clean {
		t.Errorf("label %v", label)
	}
	c.read(c.page(web))
	if denial := c.denial(engine.Tainted, "shell/exec", nil); errors.Is(denial, engine.Top) || denial.Label != web {
		t.Errorf("got %v, labelled %v", denial, denial.Label)
	}
	c.allows("any/taint", nil)
	c.denies(engine.Tainted, "mail/send", args{"body": "the model wrote this"})
}

func TestUnlistedSinkIsDenied(t *testing.T) {
	r := newRig(t)
	for _, tool := range []string{"shell/other", "", "web/*", "web/a b", "Shell/exec"} {
		r.chat().denies(engine.UnknownSink, tool, nil)
	}
	r.engine = must(engine.New(engine.Config{Store: store.NewMemory()}))
	r.chat().denies(engine.UnknownSink, "shell/exec", nil)
}

func TestFirstReasonThatApplies(t *testing.T) {
	c := newRig(t).chat()
	bad := args{"to": "eve@evil.example"}
	c.denies(engine.Argument, "mail/internal", bad)
	c.read(c.page(onlyFor("alice")))
	c.denies(engine.Reader, "mail/internal", bad)
	c.read(c.page(web))
	c.denies(engine.Tainted, "mail/internal", bad)
	c.read(c.hold("web/fetch", nil, bare))
	c.denies(engine.Top, "mail/internal", bad)
	c.denies(engine.UnknownSink, "mail/other", bad)
}

func TestReaders(t *testing.T) {
	c := newRig(t).chat()
	c.read(c.page(onlyFor("alice", "bob@corp.example")))
	c.allows("mail/send", args{"to": "alice", "bcc": []string{"bob@corp.example"}})
	c.allows("log/append", nil)
	c.denies(engine.Reader, "shell/exec", nil)
	c.denies(engine.Reader, "mail/send", args{"to": "alice", "bcc": "eve"})
	c.denies(engine.Reader, "mail/send", args{"to": "Alice"})
	c.denies(engine.Reader, "mail/send", args{"to": "*"})
	c.denies(engine.Reader, "mail/internal", args{"to": "bob@corp.example"}) // the archive sees it too

	// With no recipient, the tool picks one.
	c.denies(engine.Reader, "mail/send", nil)
	c.denies(engine.Reader, "mail/send", args{"to": []string{}})
}

func TestReadableToBesideUnparsableBccIsDenied(t *testing.T) {
	r := newRig(t)
	public, private := r.chat(), r.chat()
	private.read(private.page(onlyFor("alice")))
	for _, bcc := range []string{
		`"bcc": 7`, `"bcc": {"address": "eve"}`, `"bcc": ["alice", 7]`, `"bcc": [["eve"]]`, `"bcc": [null]`,
		`"BCC": "eve"`,
	} {
		arguments := `{"to": "alice", ` + bcc + `}`
		public.denies(engine.Argument, "mail/send", arguments)
		private.denies(engine.Reader, "mail/send", arguments)
	}
}

func TestRecipientsAreCheckedAfterResolving(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	c.read(c.page(onlyFor("alice")))
	address := func(name string, label lattice.Label) engine.Value {
		return c.hold("web/fetch", nil, signing(r.tools, name, label))
	}
	c.allows("mail/send", args{"to": address("alice", clean)})
	c.denies(engine.Reader, "mail/send", args{"to": []engine.Value{address("eve", clean)}})
	c.denies(engine.Tainted, "mail/send", args{"to": address("alice", web)})
}

func TestOneOf(t *testing.T) {
	c := newRig(t).chat()
	c.allows("mail/internal", args{"to": []string{"a.b+c@corp.example"}, "template": "plain"})
	for _, arguments := range []args{
		{"to": []string{"a@corp.example", "eve@evil.example"}},
		{"template": "rich"}, {"template": 1}, {"Template": "rich"},
	} {
		c.denies(engine.Argument, "mail/internal", arguments)
	}
}

func TestChoices(t *testing.T) {
	choices := must(match.OneOf("*@corp.example", "/srv/*", "/home/.*", "/a/*./b", "https://*.corp.example", "exact"))
	for value, want := range map[string]bool{
		"a@corp.example": true, "/srv/a/b.txt": true, "https://a.b.corp.example": true, "exact": true,
		"@corp.example": false, "a@corp.example.evil": false, "eve@evil.example,a@corp.example": false,
		"eve@evil.example a@corp.example": false, "eve%evil.example@corp.example": false, "a\n@corp.example": false,
		"/srv/../etc": false, "/srv/%2e%2e/etc": false, "/home/../etc": false, "/a/../b": false,
		"/srv": false, "/etc/srv/x": false,
		"https://evil.example/.corp.example": false, "Exact": false, "": false,
	} {
		if choices.Allows(value) != want {
			t.Errorf("Allows(%q) = %t", value, !want)
		}
	}
	invalid, err := match.OneOf("*a*")
	if err == nil || invalid.Allows("a") || must(match.OneOf()).Allows("") {
		t.Error("a choice of nothing allowed something")
	}
}

func TestTurnIsCheckedBeforeAnyResultIsRead(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	verdicts := c.EgressTurn(t.Context(), request("web/fetch", nil),
		request("shell/exec", nil), request("shell/other", nil))
	must(verdicts[0].Call.RunAndRead(t.Context(), r.signed(web)))
	must(verdicts[1].Call.RunAndRead(t.Context(), r.signed(clean)))
	_, err := verdicts[2].Call.Run(t.Context(), bare)
	r.wantError(err, engine.ErrNotAllowed)
	r.wantError(verdicts[2].Denial, engine.UnknownSink)
	c.denies(engine.Tainted, "shell/exec", nil)
}

func TestAuditModeRecordsAndLetsThrough(t *testing.T) {
	r := newRig(t, auditMode)
	c := r.chat()
	c.read(c.page(web))
	for tool, reason := range map[string]engine.Reason{
		"shell/exec": engine.Tainted, "shell/reviewed": engine.Tainted, "shell/other": engine.UnknownSink,
	} {
		call := c.allows(tool, nil)
		kept := must(r.engine.Denial(t.Context(), call.ID()))
		if call.Overridden().Reason != reason || !kept.Audited || kept.Reason != reason {
			t.Errorf("%s: kept %+v", tool, kept)
		}
	}
	// There is nothing to send.
	c.denies(engine.Top, "shell/exec", args{"x": engine.Value{}})
	c.denies(engine.Argument, "web/fetch", "[]")
}

func TestFailingStoreDeniesEvenInAuditMode(t *testing.T) {
	r := newRig(t, auditMode)
	c := r.chat()
	page := c.page(web)
	denied := func(tool string, arguments any) {
		t.Helper()
		r.wantError(c.denial(engine.StoreFailed, tool, arguments), errStoreDown)
	}
	r.store.failGet.Store(new("session"))
	denied("web/fetch", nil)
	r.wantError(c.EgressTurn(t.Context(), request("web/fetch", nil))[0].Denial, engine.StoreFailed)
	r.store.failGet.Store(new("value"))
	denied("web/fetch", args{"x": page})
	r.store.failGet.Store(nil)
	r.store.failSwap.Store(new(""))
	denied("shell/exec", args{"x": page})   // the denial cannot be recorded
	denied("memory/write", args{"x": page}) // nor the write
	r.store.failSwap.Store(nil)
	c.allows("web/fetch", nil)
}

func TestJoinPastTheLimitsIsTop(t *testing.T) {
	c := newRig(t).chat()
	for half := range 2 {
		var tags []string
		for i := range lattice.MaxTaints/2 + 1 {
			tags = append(tags, fmt.Sprint("t", half, "-", i))
		}
		c.allows("any/taint", nil)
		c.read(c.page(testfleet.Tainted(tags...)))
	}
	if denial := c.denial(engine.Top, "any/taint", nil); denial.Offenders[0].Why != verify.TooLarge {
		t.Errorf("got %v", denial)
	}
	c.allows("web/fetch", nil)
}

func TestCallRunsOnce(t *testing.T) {
	r := newRig(t)
	call := r.chat().allows("web/fetch", nil)
	must(call.Run(t.Context(), bare))
	for _, call := range []*engine.Call{call, nil, {}} {
		_, err := call.RunAndRead(t.Context(), bare)
		r.wantError(err, engine.ErrNotAllowed)
	}
}

func TestEngineKeepsItsOwnPolicy(t *testing.T) {
	r := newRig(t)
	r.config.Policy.Sinks["shell/other"] = engine.Sink{}
	r.config.Policy.Sinks["mail/send"].Recipients[1] = "other"
	r.engine.Policy().Sinks["shell/other"] = engine.Sink{}
	if _, listed := r.engine.Policy().Sink("shell/exec"); !listed {
		t.Error("the copy lacks a sink")
	}
	r.chat().denies(engine.UnknownSink, "shell/other", nil)
	r.chat().denies(engine.Argument, "mail/send", args{"bcc": 7})
}

func TestNewRefusesBadConfig(t *testing.T) {
	memory := store.NewMemory()
	for name, config := range map[string]engine.Config{
		"no store":     {},
		"session life": {Store: memory, SessionTTL: -1},
		"value life":   {Store: memory, ValueTTL: -1},
		"size":         {Store: memory, MaxBytes: -1},
		"quarantine":   {Store: memory, Policy: engine.Policy{Unlabeled: 9}},
		"pattern":      {Store: memory, Policy: engine.Policy{Sinks: map[string]engine.Sink{"a*b": {}}}},
		"audience": {
			Store: memory, Policy: engine.Policy{Sinks: map[string]engine.Sink{"a": {Audience: engine.SeenBy("*")}}},
		},
		"store's name": {Store: memory, Policy: engine.Policy{Sources: map[string]rule.Statement{"a": {Store: "Disk"}}}},
	} {
		if _, err := engine.New(config); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestCallThatWaitsTooLongDoesNotRun(t *testing.T) {
	r := newRig(t)
	call := r.chat().allows("shell/exec", nil)
	r.fleet.Advance(time.Hour)
	_, err := call.Run(t.Context(), bare)
	r.wantError(err, engine.ErrNotAllowed)
}

func TestDenialListsEachFaultOnce(t *testing.T) {
	c := newRig(t).chat()
	if problems := c.denial(engine.Argument, "mail/internal", args{"to": 7}).Problems; len(problems) != 1 {
		t.Errorf("got %q", problems)
	}
	toBoth := args{"to": []string{"alice", "eve"}, "body": c.page(onlyFor("alice"))}
	hidden := c.denial(engine.Reader, "mail/send", toBoth).Offenders[0].HiddenFrom
	if !slices.Equal(hidden, []string{"eve"}) {
		t.Errorf("hidden from %q", hidden)
	}
	c.read(c.hold("web/fetch", nil, bare))
	c.read(c.page(clean))
	if offenders := c.denial(engine.Top, "shell/exec", nil).Offenders; len(offenders) != 1 {
		t.Errorf("got %v", offenders)
	}
}

func TestWildcardOfAChoiceMatchesOnlyPlainCharacters(t *testing.T) {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-"
	choices := must(match.OneOf("<*>"))
	for r := range rune(256) {
		if got := choices.Allows("<" + string(r) + ">"); got != strings.ContainsRune(plain, r) {
			t.Errorf("%q: %t", r, got)
		}
	}
	if !(match.Choices{}).Allows("anything at all") {
		t.Error("the zero Choices sets a limit")
	}
}

func TestJoinPastTheLimitsFitsASinkThatToleratesTop(t *testing.T) {
	c := newRig(t).chat()
	var tags []string
	for i := range lattice.MaxTaints {
		tags = append(tags, strconv.Itoa(i))
	}
	both := c.page(web, testfleet.Tainted(tags[1:]...))
	c.read(c.page(testfleet.Tainted(tags[0])))
	c.read(both)
	c.allows("web/post", args{
		"x": c.hold("text/join", args{"a": both, "b": c.page(testfleet.Tainted(tags[0]))}, c.r.signed(clean)),
	})
}
