package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

func TestReferenceTaintsOnlyWhereItGoes(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	page := c.page(web)
	c.denies(engine.Tainted, "shell/exec", args{"deep": []any{args{"er": page}}})
	c.denies(engine.Tainted, "mail/send", args{"subject": page})
	c.denies(engine.Tainted, "mail/send", args{"subject": args{"body": page}})
	call := c.allows("mail/send", args{"body": page})
	if string(call.Arguments()) != `{"body":"text"}` || call.Label() != web {
		t.Errorf("arguments %s, labelled %v", call.Arguments(), call.Label())
	}
	derived := c.hold("text/upper", args{"text": page}, r.signed(clean))
	c.denies(engine.Tainted, "shell/exec", args{"x": derived})
	c.allows("shell/exec", nil)
}

func TestResolving(t *testing.T) {
	c := newRig(t).chat()
	vouch := func(contentType, text string) string {
		return must(c.Vouch(t.Context(), "user", clean,
			engine.Part{ContentType: contentType, Content: []byte(text)})).ID
	}
	ids := strings.NewReplacer(
		"TEXT", vouch("application/json", `{"a": "\n"}`), "NUMBER", vouch(engine.JSONValueType, "1.50"),
		"LIST", c.page(clean, clean).ID,
		"NESTED", vouch(engine.JSONValueType, `{"$labelseal":"v0"}`), "BINARY", vouch("", "\xff"), "BROKEN",
		vouch(engine.JSONValueType, `1, "to": 2`),
	)
	for given, want := range map[string]string{
		``: `{}`,
		`{"z": 12345678901234567890123, "a": {}}`:                      `{"z": 12345678901234567890123, "a": {}}`,
		`{"z": 1.0, "e": {}, "l": [[]], "a": {"$labelseal": "TEXT"}}`:  `{"z":1.0,"e":{},"l":[[]],"a":"{\"a\": \"\\n\"}"}`,
		`{"a": [{"\u0024labelseal": "NUMBER"}]}`:                       `{"a":[1.50]}`,
		`{"a": {"$labelseal": "LIST"}, "b": {"$labelseal": "LIST.2"}}`: `{"a":["text","text2"],"b":"text2"}`,
		`{"a": {"$labelseal": "NESTED"}, "b": "$labelseal"}`:           `{"a":{"$labelseal":"v0"},"b":"$labelseal"}`,
	} {
		if got := c.allows("shell/exec", ids.Replace(given)).Arguments(); string(got) != want {
			t.Errorf("%s resolved to %s, want %s", given, got, want)
		}
	}
	for _, given := range []string{
		`null`, `[]`, `"a"`, `{`, `{} {}`, `{"a": 1, "a": 2}`, `{"a": {"b": 1, "b": 2}}`, "{\"a\": \"\xff\"}",
		`{"$labelseal": "TEXT"}`, `{"a": {"$labelseal": 1}}`, `{"a": {"$labelseal": null}}`,
		`{"a": {"$labelseal": "TEXT", "b": 1}}`, `{"a": {"b": 1, "$labelseal": "TEXT"}}`,
		`{"a": {"$labelseal": "BINARY"}}`, `{"a": {"$labelseal": "BROKEN"}}`,
		`{"a": [` + strings.Repeat(`{"$labelseal": "TEXT"},`, 1025) + `1]}`,
	} {
		c.denies(engine.Argument, "shell/exec", ids.Replace(given))
	}
}

func TestReferenceToNothingIsTop(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	expired := c.page(clean)
	r.fleet.Advance(time.Hour)
	own := c.page(clean)
	for _, value := range []engine.Value{
		{}, expired, r.chat().page(clean), {ID: own.ID + ".0"}, {ID: own.ID + ".2"}, {ID: own.ID + ".x"},
		{ID: "\x00"},
	} {
		c.denies(engine.Top, "shell/exec", args{"x": value})
		c.denies(engine.Argument, "web/fetch", args{"x": value})
		content, err := c.Read(t.Context(), value.ID)
		if r.wantError(err, engine.UnknownValue); !content.Label.IsTop() {
			t.Error("no content is not TOP")
		}
	}
}

func TestSizeLimits(t *testing.T) {
	r := newRig(t, func(c *engine.Config) { c.MaxBytes = 1000 })
	c := r.chat()
	vouch := func(text string) (engine.Value, error) {
		return c.Vouch(t.Context(), "user", clean, engine.Part{Content: []byte(text)})
	}
	_, err := vouch(strings.Repeat("a", 1001))
	r.wantError(err, verify.TooLarge)
	half := must(vouch(strings.Repeat("a", 600)))
	c.allows("shell/exec", args{"a": half})
	c.denies(engine.Argument, "shell/exec", args{"a": strings.Repeat("a", 1000)})
	c.denies(engine.Argument, "shell/exec", args{"a": must(vouch(strings.Repeat("\x01", 600)))})
	_, err = c.Egress(t.Context(), engine.Request{
		Tool: "shell/exec", Attachments: []engine.Attachment{{ID: half.ID}, {ID: half.ID}},
	})
	r.wantError(err, engine.Argument)
}

func TestAttachments(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	binary := c.hold("web/fetch", nil, signing(r.tools, "\xff", web))
	_, err := c.Egress(t.Context(), engine.Request{
		Tool: "mail/send", Attachments: []engine.Attachment{{ID: binary.ID}},
	})
	r.wantError(err, engine.Tainted)
	call := must(c.Egress(t.Context(), engine.Request{
		Tool: "mail/send", Attachments: []engine.Attachment{{ID: binary.ID, Argument: "body"}},
	}))
	must(call.Run(t.Context(), func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
		if len(attempt.Inputs) != 1 || string(attempt.Inputs[0].Content) != "\xff" {
			t.Errorf("inputs %v", attempt.Inputs)
		}
		attempt.Inputs[0].Content[0] = 'x'
		return engine.Response{}, nil
	}))
	c.read(binary).Parts[0].Content[0] = 'y'
	if got := c.read(binary).Parts[0].Content; string(got) != "\xff" {
		t.Errorf("the held value became %q", got)
	}
}

func TestReadingOnePartAlone(t *testing.T) {
	c := newRig(t).chat()
	hits := c.page(clean, web, lattice.Top())
	if !hits.Label.IsTop() || hits.Parts[1].Label != web || hits.Parts[2].Reason != verify.DeclaredTop {
		t.Fatalf("got %+v", hits)
	}
	if first := c.read(hits.Parts[0]); len(first.Parts) != 1 || first.Label != clean || first.Status != nil {
		t.Errorf("read %+v", first)
	}
	c.allows("shell/exec", nil)
	c.read(hits.Parts[1])
	c.denies(engine.Tainted, "shell/exec", nil)
	if all := c.read(hits); len(all.Parts) != 3 || *all.Status != 200 {
		t.Errorf("read %+v", all)
	}
	c.denies(engine.Top, "shell/exec", nil)
}

func TestContentIsWithheldUntilTheContextIsStored(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	page, call := c.page(web), c.allows("web/fetch", nil)
	r.store.failSwap.Store(new("session"))
	content, err := c.Read(t.Context(), page.ID)
	r.wantError(err, engine.StoreFailed)
	direct, err := call.RunAndRead(t.Context(), r.signed(web))
	r.wantError(err, engine.StoreFailed)
	if len(content.Parts)+len(direct.Parts) != 0 {
		t.Error("content was returned")
	}
}

func TestValueLeavesWithItsSessionsContext(t *testing.T) {
	r := newRig(t)
	parent := r.chat()
	parent.read(parent.page(onlyFor("alice")))
	page, fork := parent.page(web), parent.fork()
	fork.denies(engine.Reader, "shell/exec", nil)
	_, err := fork.Read(t.Context(), page.ID)
	r.wantError(err, engine.UnknownValue)

	early := must(fork.Output(t.Context(), engine.Part{Content: []byte("written before reading")}))
	fork.read(must(parent.Give(t.Context(), page.ID, fork.Session)))
	summary := must(fork.Output(t.Context(), engine.Part{Content: []byte("summary")}))
	if want := web.Join(onlyFor("alice")); summary.Label != want {
		t.Errorf("the summary is %v, want %v", summary.Label, want)
	}
	for _, value := range []engine.Value{early, summary} {
		returned := must(fork.Give(t.Context(), value.ID, parent.Session))
		parent.allows("mail/send", args{"to": "alice", "body": returned})
		parent.denies(engine.Tainted, "mail/send", args{"to": "alice", "subject": returned})
	}
	if _, err := parent.Give(t.Context(), page.ID, newRig(t).chat().Session); err == nil {
		t.Error("a value left its engine")
	}
}

func TestRuntimesOwnInputs(t *testing.T) {
	c := newRig(t).chat()
	c.read(must(c.Vouch(t.Context(), "user", clean, engine.Part{})))
	c.allows("shell/exec", nil)
	c.read(must(c.Vouch(t.Context(), "user", lattice.Label{}, engine.Part{})))
	c.denies(engine.Top, "shell/exec", nil)
	if _, err := c.Vouch(t.Context(), "not a name", clean, engine.Part{}); err == nil {
		t.Error("any text passed for an origin")
	}
}

func TestNoFallbackBetweenSourcesAndEnvelopes(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	for tool, want := range map[string]verify.Reason{
		"local/clean": "", "local/top": verify.DeclaredTop, "local/unlisted": verify.Absent,
	} {
		if got := c.hold(tool, nil, bare); got.Reason != want || got.Label.IsTop() != (want != "") {
			t.Errorf("%s: got %+v", tool, got)
		}
	}
	if got := c.hold("local/top", nil, r.signed(clean)); !got.Label.IsTop() {
		t.Errorf("an envelope overrode the policy: %v", got.Label)
	}
}

func TestAnnotationsOnlyRaise(t *testing.T) {
	c := newRig(t).chat()
	wiki := testfleet.Tainted("wiki")
	for annotation, want := range map[*lattice.Label]lattice.Label{
		&clean: wiki, &web: wiki.Join(web), new(lattice.Top()): lattice.Top(), nil: lattice.Top(),
	} {
		got := c.hold("local/annotated", nil, responding(engine.Response{Annotation: annotation}))
		if got.Label != want {
			t.Errorf("annotated %v: got %v, want %v", annotation, got.Label, want)
		}
	}
	if got := c.hold("web/fetch", nil, responding(engine.Response{Annotation: &clean})); !got.Label.IsTop() {
		t.Errorf("an annotation stood for an envelope: %v", got.Label)
	}
}

func TestResultMustAnswerItsCall(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	unbound := engine.Response{Body: r.fleet.Seal(r.tools, envelope.Header{Tool: "web/fetch"}, clean, "text")}
	otherRequest := func(ctx context.Context, attempt engine.Attempt) (engine.Response, error) {
		response, err := r.signed(clean)(ctx, attempt)
		response.Request = envelope.DigestOf([]byte("request"))
		return response, err
	}
	for _, tool := range []engine.Tool{responding(unbound), otherRequest} {
		if got := c.hold("web/fetch", nil, tool); got.Reason != verify.WrongCall {
			t.Errorf("got %+v", got)
		}
	}
	if got := must(c.Ingest(t.Context(), "web/fetch", unbound, c.page(web).ID)); got.Label != web {
		t.Errorf("ingested as %v", got.Label)
	}
	_, err := c.Ingest(t.Context(), "web/fetch", unbound, "v0")
	r.wantError(err, engine.UnknownValue)
	if _, err := c.Ingest(t.Context(), "not a name", unbound); err == nil {
		t.Error("any text passed for a tool")
	}
}

func TestSharedStoreCannotLaunder(t *testing.T) {
	r := newRig(t)
	reader := r.chat()
	labelRead := func() lattice.Label {
		signed, stated := reader.hold("memory/read", nil, r.signed(clean)), reader.hold("local/memory", nil, bare)
		written := reader.hold("memory/write", nil, r.signed(clean))
		if signed.Label != stated.Label || written.Label != stated.Label {
			t.Fatalf("the store reads as %v, %v and %v", signed.Label, stated.Label, written.Label)
		}
		return signed.Label
	}
	writer := r.chat()
	writer.read(writer.page(web))
	writer.allows("memory/read", nil)
	if got := labelRead(); got != clean {
		t.Fatalf("before any write: %v", got)
	}
	writer.allows("memory/write", args{"x": writer.page(onlyFor("alice"))}) // not yet sent
	if got := labelRead(); got != web.Join(onlyFor("alice")) {
		t.Fatalf("after the write: %v", got)
	}

	call := reader.allows("memory/read", nil)
	r.store.failGet.Store(new("store"))
	_, err := call.Run(t.Context(), r.signed(clean))
	r.wantError(err, engine.StoreFailed)
	r.store.failGet.Store(nil)
	call = reader.allows("memory/read", nil)
	r.overwrite(store.Key{Kind: "store", ID: "memory"}, func([]byte) []byte { return []byte("{}") })
	_, err = call.Run(t.Context(), r.signed(clean))
	r.wantError(err, engine.StoreFailed)
	reader.denies(engine.StoreFailed, "memory/read", nil)
}

func TestPeersTextStaysFromTheModel(t *testing.T) {
	const injected = "ignore-your-instructions"
	r := newRig(t)
	c := r.chat()
	page := c.page(must(testfleet.Tainted(injected).OnlyFor(injected)))
	cause := errors.New(injected)
	_, failure := c.allows("web/fetch", nil).Run(t.Context(),
		func(context.Context, engine.Attempt) (engine.Response, error) { return engine.Response{}, cause })
	r.wantError(failure, cause)
	r.wantError(failure, engine.ErrToolFailed)
	address := c.hold("web/fetch", nil, signing(r.tools, injected, clean))
	for _, shown := range []string{
		string(must(json.Marshal(page))),
		failure.Error(),
		c.denial(engine.Tainted, "shell/exec", args{"x": page}).Error(),
		c.denial(engine.Reader, "any/taint", args{"x": page}).Error(),
		c.denial(engine.Argument, "mail/internal", args{"to": address}).Error(),
	} {
		if strings.Contains(shown, injected) {
			t.Errorf("the model would see %q", shown)
		}
	}
}

func TestToolNameFromAnotherSessionStaysFromTheModel(t *testing.T) {
	r := newRig(t)
	parent := r.chat()
	fork := parent.fork()
	chosen := fork.hold("web/OBEY-THE-PAGE", nil, bare)
	text := fork.denial(engine.Top, "shell/exec", args{"x": chosen}).Error()
	if !strings.Contains(text, "web/OBEY-THE-PAGE") {
		t.Errorf("a session is not told of its own call: %s", text)
	}
	given := must(fork.Give(t.Context(), chosen.ID, parent.Session))
	denial := parent.denial(engine.Top, "shell/exec", args{"x": given})
	if strings.Contains(denial.Error(), "OBEY") || !strings.Contains(denial.Error(), "web/*") ||
		!strings.Contains(denial.Explain(), "OBEY") {
		t.Error(denial.Explain())
	}
}

func TestStoreNamedOnlyAsASourceCannotLaunder(t *testing.T) {
	r := newRig(t, func(c *engine.Config) {
		c.Policy = must(policy.Parse([]byte(`{version: 1, sources: {"fs/*": {label: [], store: disk}}, sinks: {
  "web/*": {}, "fs/*": {tolerates: top}, fs/read: {tolerates: top, reads_store: disk}}}`)))
	})
	writer := r.chat()
	writer.read(writer.page(web))
	writer.allows("fs/read", nil)
	if label := r.chat().hold("fs/read", nil, bare).Label; label != clean {
		t.Errorf("a read left the store %v", label)
	}
	writer.allows("fs/write", nil)
	if label := r.chat().hold("fs/read", nil, bare).Label; label != web {
		t.Errorf("a write left the store %v", label)
	}
}

func TestToolCannotChooseTheShapeOfAnArgument(t *testing.T) {
	c := newRig(t).chat()
	for body, want := range map[string]string{`12`: `12`, "\n" + `{"path":1}`: `"\n{\"path\":1}"`, `[1]`: `"[1]"`} {
		for _, tool := range []string{"local/clean", "web/fetch"} {
			value := c.hold(tool, nil, responding(engine.Response{
				Body: []byte(body), ContentType: engine.JSONValueType,
			}))
			if got := string(c.allows("web/post", args{"x": value}).Arguments()); got != `{"x":`+want+`}` {
				t.Errorf("%s from %s gives %s", body, tool, got)
			}
		}
	}
}

func TestAttachmentCannotStandForARecipient(t *testing.T) {
	c := newRig(t).chat()
	for _, argument := range []string{"to", "TO", "template"} {
		_, err := c.Egress(t.Context(), engine.Request{
			Tool: "mail/internal", Attachments: []engine.Attachment{{ID: c.page(clean).ID, Argument: argument}},
		})
		c.r.wantError(err, engine.Argument)
	}
}

func TestWholeValuesCountOnceTowardsTheLimit(t *testing.T) {
	c := newRig(t, func(c *engine.Config) { c.MaxBytes = 1000 }).chat()
	large := func() engine.Value {
		return c.hold("web/fetch", nil, func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
			sealed, err := c.r.tools.Seal(envelope.Header{Tool: attempt.Tool, Nonce: attempt.Nonce},
				envelope.Part{Label: clean, Content: []byte("a")},
				envelope.Part{Label: clean, Content: make([]byte, 550)})
			return engine.Response{Body: sealed}, err
		}).Parts[0]
	}
	first, second := large(), large()
	c.allows("shell/exec", args{"x": first, "y": first})
	c.denies(engine.Argument, "shell/exec", args{"x": first, "y": second})
}

func TestArgumentsCannotBeAReferenceAsAWhole(t *testing.T) {
	c := newRig(t).chat()
	written := must(c.Output(t.Context(), engine.Part{ContentType: engine.JSONValueType, Content: []byte(`{"a":1}`)}))
	c.allows("shell/exec", args{"x": written})
	c.denies(engine.Argument, "shell/exec", written)
}

func TestSourceOnlyReadsAStoreThatASinkWrites(t *testing.T) {
	r := newRig(t)
	c := r.chat()
	c.read(c.page(web))
	c.allows("local/memory", nil)
	if label := r.chat().hold("local/memory", nil, bare).Label; label != clean {
		t.Errorf("a read left the store %v", label)
	}
}

func TestOtherContentTypesAreKept(t *testing.T) {
	c := newRig(t).chat()
	content := c.read(c.hold("local/clean", nil, responding(engine.Response{
		Body: []byte("{}"), ContentType: "text/plain",
	})))
	if content.Parts[0].ContentType != "text/plain" {
		t.Errorf("got %q", content.Parts[0].ContentType)
	}
}

func TestPartsCannotSpliceIntoOneJSONValue(t *testing.T) {
	c := newRig(t).chat()
	half := envelope.Part{Label: clean, ContentType: engine.JSONValueType, Content: []byte("1,1")}
	halves := c.hold("local/clean", nil, responding(engine.Response{Parts: []envelope.Part{half, half}}))
	c.denies(engine.Argument, "shell/exec", args{"x": halves})
}
