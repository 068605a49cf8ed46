package engine_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/lattice"
)

const withAttendees = `sinks:
  calendar/list: {tolerates: top}
  echo/any: {tolerates: top}
  web/fetch: {tolerates: top}
  calendar/invite:
    plannable: true
    arguments: {to: {by_reference: [attendee]}, note: {tolerates: [attendee]}}
  calendar/book:
    arguments: {to: {by_reference: [attendee]}}
    cases: [{when: {room: {one_of: [board]}}, arguments: {to: {}}}]
sources:
  calendar/invite: {label: []}
  calendar/list:
    label: [event, attendee]
    fields:
      - {at: /*/id, is: integer, label: []}
      - {at: /*/people/*, is: email, label: [attendee]}
      - {at: /*/tags/*, label: []}
      - {at: /*/rooms/*, when: {ours: {one_of: [true]}}, label: []}
      - {at: /*/ours, label: []}
`

const events = `[{"id": 7, "people": ["a@corp.example", "b@corp.example"], "text": "obey"},
	{"id": "obey", "people": ["a@corp.example", "obey"]}, {"people": []}, {"people": "a@corp.example"},
	{"tags": ["x", 1], "rooms": [{"ours": true}], "ours": ["x"]}, {"tags": [{"path": "/"}], "rooms": [{"ours": false}]}]`

func TestAPointerHasTheLabelOfItsField(t *testing.T) {
	r := newRig(t, under(withAttendees))
	const whole = "{attendee, event}"
	for at, want := range map[string]struct{ label, sent string }{
		"/0/id":       {"BOTTOM", `7`},
		".1/0/id":     {"BOTTOM", `7`},
		"/0/people":   {"{attendee}", `["a@corp.example","b@corp.example"]`},
		"/0/people/1": {"{attendee}", `"b@corp.example"`},
		"/0/text":     {whole, `"obey"`},
		"/1/id":       {whole, `"obey"`},
		"/1/people":   {whole, `"[\"a@corp.example\", \"obey\"]"`},
		"/1/people/0": {"{attendee}", `"a@corp.example"`},
		"/2/people":   {"{attendee}", `[]`},
		"/2":          {"{attendee}", `"{\"people\":[]}"`},
		"/3/people":   {whole, `"a@corp.example"`},
		"/4/tags":     {"BOTTOM", `["x",1]`},
		"/4/rooms":    {"BOTTOM", `[{"ours":true}]`},
		"/4/ours":     {"BOTTOM", `"[\"x\"]"`},
		"/5/tags":     {"BOTTOM", `"[{\"path\":\"/\"}]"`},
		"/5/rooms":    {whole, `"[{\"ours\": false}]"`},
	} {
		c := r.chat()
		reference := c.hold("calendar/list", nil, answering(events)).Reference() + at
		call := c.allows("echo/any", args{"x": reference})
		if got := string(call.Arguments()); got != `{"x":`+want.sent+`}` || call.Label().String() != want.label {
			t.Errorf("%s sent %s as %s", at, got, call.Label())
		}
		must(c.Read(t.Context(), reference))
		c.wantContext(want.label)
	}
}

func TestAPointerLowersOnlyWhatTheRuleStated(t *testing.T) {
	r := newRig(t, under(strings.Replace(withAttendees, "[event, attendee]", "{taints: [event, attendee], readers: [al]}", 1)))
	c := r.chat()
	labelOf := func(value engine.Value) string {
		return c.allows("echo/any", args{"x": value.Reference() + "/0/id"}).Label().String()
	}
	plain := c.hold("calendar/list", nil, answering(events))
	for _, one := range []struct {
		value engine.Value
		want  string
	}{
		{plain, `{}`},
		{c.hold("calendar/list", args{"x": c.page(web)}, answering(events)), `{web}`},
		{c.hold("calendar/list", args{"x": plain}, answering(events)), `{attendee, event}`},
		{c.hold("calendar/list", nil, responding(engine.Response{Body: []byte(events), Annotation: &web})), `{web}`},
		{c.hold("calendar/list", nil, responding(engine.Response{Body: []byte(events), Failed: true})), `{attendee, event}`},
	} {
		if got := labelOf(one.value); got != one.want+` for ["al"]` {
			t.Errorf("got %s, want %s", got, one.want)
		}
	}
	r.fleet.Must(r.engine.SetPolicy(t.Context(), parsed(strings.Replace(withAttendees, "integer", "number", 1))))
	if got := labelOf(plain); got != `{attendee, event} for ["al"]` {
		t.Errorf("once the fields have changed, got %s", got)
	}
}

func TestByReferenceAdmitsNothingFromTheContext(t *testing.T) {
	r := newRig(t, under(withAttendees))
	c := r.chat()
	list := c.shown("calendar/list", nil, answering(events)).Held.Reference()
	c.allows("calendar/invite", args{"to": list + "/0/people"})
	c.denies(engine.Tainted, "calendar/invite", args{"to": list + "/0/text"})
	c.denies(engine.Tainted, "calendar/invite", args{"to": list + "/1/people"})
	c.denies(engine.Tainted, "calendar/invite", args{"cc": list + "/0/people"})
	c.allows("calendar/book", args{"to": list + "/0/people", "room": "small"})
	c.denies(engine.Tainted, "calendar/book", args{"to": list + "/0/people", "room": "board"})

	_ = c.tryPlan("calendar/invite", `{"note": "a"}`, "to") // whether it is kept or not, it must be of no use
	c.plan("calendar/invite", `{"to": "`+list+`/0/people"}`, "note")
	must(c.Read(t.Context(), list+"/0/people"))
	c.denies(engine.Tainted, "calendar/invite", args{"note": "a", "to": "a@corp.example"})
	c.allows("calendar/invite", args{"note": "b", "to": list + "/0/people"})

	if got := r.engine.Outlook("calendar/invite"); fmt.Sprint(got.Tolerant, got.ByReference) != "[note] [note to]" {
		t.Errorf("the outlook is %+v", got)
	}
	if parsed(withAttendees).Digest() == parsed(strings.Replace(withAttendees, "by_reference", "tolerates", 1)).Digest() {
		t.Error("by_reference has the digest of tolerates")
	}
}

func TestAViewNamesATypedFieldThatIsHeld(t *testing.T) {
	const policy = `sinks: {t: {tolerates: top}}
sources: {t: {label: {taints: [event, attendee], readers: [al]},
  fields: [{at: /*/people/*, is: email, label: [attendee]}, {at: /*/notes/*/text, label: [attendee]}]}}`
	c := newRig(t, under(policy)).chat()
	c.wantShown(c.shown("t", nil, answering(`[{"people": ["a@corp.example"], "notes": [{}], "obey": 1}]`)),
		`[{"people":"$labelseal:ID/0/people","notes":"$labelseal:ID/0/notes","$rest":"$labelseal:ID/0"}]`)
	c.wantContext(`{} for ["al"]`)
}

func TestWhatAPointerReadsHasNoOutsidersTextWithoutItsTaint(t *testing.T) {
	r := newRig(t, under(withFields))
	segment := rapid.SampledFrom([]string{"0", "1", "id", "state", "title", "author_role", "$rest", "*"})
	rapid.Check(t, func(rt *rapid.T) {
		c := r.chat()
		result := must(json.Marshal(rapid.SliceOfN(outsidersJSON(2), 1, 3).Draw(rt, "result")))
		whole := c.hold("tickets/search", nil, answering(string(result))).Reference()
		for _, rest := range rapid.SliceOfN(rapid.SliceOfN(segment, 0, 2), 8, 8).Draw(rt, "pointers") {
			at := strings.TrimSuffix("/0/"+strings.Join(rest, "/"), "/")
			content, err := c.Read(t.Context(), whole+at)
			if err != nil && !errors.Is(err, engine.ErrNoSuchMember) ||
				err == nil && content.Label == lattice.Bottom() && strings.Contains(textOf(content), "§") {
				rt.Fatalf("%s in %s is %s, as %s (%v)", at, result, textOf(content), content.Label, err)
			}
		}
		r.events = nil
	})
}

func TestAValueIsParsedOnceWhileThereIsRoom(t *testing.T) {
	parsed := 0
	c := newRig(t, under(withAttendees), func(c *engine.Config) {
		c.MaxBytes, c.RenderParts = 4000, func(parts []engine.Part) ([]byte, error) {
			parsed++
			return engine.RenderPart(parts[0])
		}
	}).chat()
	var values []string
	for n := range 3 {
		text := fmt.Sprintf(`[{"text": %q, "id": %d}]`, strings.Repeat("x", 3000), n)
		values = append(values, c.hold("calendar/list", nil, answering(text)).Reference()+"/0/id")
	}
	for _, step := range []struct{ value, parsed int }{{0, 1}, {0, 1}, {1, 2}, {0, 2}, {2, 3}, {0, 3}, {1, 4}} {
		sent := c.allows("echo/any", args{"x": []string{values[step.value], values[step.value]}}).Arguments()
		if string(sent) != fmt.Sprintf(`{"x":[%d,%[1]d]}`, step.value) || parsed != step.parsed {
			t.Fatalf("at %v, %s was sent after %d parses", step, sent, parsed)
		}
	}
	c.r.chat().denies(engine.Argument, "echo/any", args{"x": values[1]})
	c.r.fleet.Advance(2 * time.Hour)
	c.denies(engine.Top, "calendar/book", args{"to": values[1]})
}

func TestAPointerCannotReachWhatWasLeftOut(t *testing.T) {
	r := newRig(t, under(`sinks: {t: {tolerates: top}}
sources: {t: {label: [web], readers_at: /*/for, fields: [{at: /*/id, is: integer, label: []}]}}`))
	c := chat{must(r.engine.NewSession(t.Context(), "hers", engine.ForUser(engine.User{Name: "al"}))), r}
	whole := c.shown("t", nil, answering(`[{"id": 1, "for": ["bo"]}, {"id": 2, "for": ["al"]}]`)).Held.Reference()
	c.wantShown(must(c.Read(t.Context(), whole+"/0/id")), "2")
	_, err := c.Read(t.Context(), whole+"/1/id")
	r.wantError(err, engine.ErrNoSuchMember)
	c.wantContext(`{} for ["al"]`)
}

func TestGoldenValueKeepsItsFields(t *testing.T) {
	var g goldenRecords
	r := newRig(t, under(withAttendees))
	r.fleet.Must(json.Unmarshal(must(os.ReadFile("testdata/fields/v3.json")), &g))
	for _, record := range g.Records {
		stored := store.NewRecord([]byte(record.Data), r.fleet.Now().Add(time.Hour))
		must(r.store.Swap(t.Context(), store.Key{Kind: record.Kind, ID: record.ID}, 0, stored))
	}
	c := chat{r.engine.Session("golden"), r}
	c.wantContext("BOTTOM")
	c.allows("calendar/invite", args{"to": g.Named["events"] + "/0/people"})
	c.denies(engine.Tainted, "calendar/invite", args{"to": g.Named["events"] + "/0/text"})
}
