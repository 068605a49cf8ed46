package serve

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/lattice"
)

const rules = `
version: 1
sinks:
  fetch: {tolerates: ["*"]}
  mail: {tolerates: ["*"]}
  bare: {}
  shell: {}
  helper: {arguments: {task: {tolerates: [web]}}}
  post: {on_deny: ask}
  save: {store: notes, tolerates: [web]}
  recall: {reads_store: notes}
  search: {tolerates: [web]}
  narrow: {}
  picky: {tolerates: [web], arguments: {site: {one_of: [a]}}}
  answer: {on_deny: ask}
sources:
  fetch: {label: [web]}
  mail: {label: [mail]}
  shell: {label: []}
  helper: {label: []}
  post: {label: []}
  save: {label: []}
  recall: {label: []}
  search: {label: [web]}
  narrow: {label: []}
  picky: {label: []}
`

type rig struct {
	*testing.T
	*Server
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) rig {
	config := engine.Config{Store: store.NewMemory(), RenderParts: RenderParts}
	config.Policy = must(policy.Parse([]byte(rules)))
	return rig{t, must(New(Config{Engine: must(engine.New(config))}))}
}

// restarted has only the database in common with r.
func (r rig) restarted() rig { return rig{r.T, must(New(Config{Engine: r.engine}))} }

func historyOf(texts ...string) *history {
	h := &history{Results: []pastResult{}}
	for _, text := range texts {
		h.Results = append(h.Results, pastResult{Tool: "fetch", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(text)))})
	}
	return h
}

func (r rig) begin(chat, name, arguments string, past *history) step {
	request := checkRequest{Conversation: chat, History: past, Reader: true, Calls: []call{{name, arguments, true}}}
	return must(r.check(r.Context(), request)).Steps[0]
}

func (r rig) finish(s step, text string) *reply {
	if s.Do == doRun {
		s = must(r.next(r.Context(), nextRequest{Step: s.ID, Result: &result{Text: &text}}))
	}
	return s.Reply
}

func (r rig) call(chat, name, text string) *reply {
	return r.finish(r.begin(chat, name, "{}", historyOf()), text)
}

func (r rig) say(s step, answer, key string) step {
	return must(r.next(r.Context(), nextRequest{Step: s.ID, Answer: answer, Key: key}))
}

// want takes what the step should do, or the reason of its denial.
func (r rig) want(s step, want string) step {
	r.Helper()
	got := s.Do
	if s.Reply != nil && s.Reply.Denial != nil {
		got = string(s.Reply.Denial.Reason)
	}
	if got != want {
		r.Fatalf("got %s, want %s: %s", got, want, must(json.Marshal(s)))
	}
	return s
}

func TestTurnIsCheckedTogether(t *testing.T) {
	r := newRig(t)
	calls := []call{{"fetch", "", true}, {Name: "shell"}}
	request := checkRequest{Conversation: "a b", History: historyOf(), Calls: calls}
	steps := must(r.check(t.Context(), request)).Steps
	got := r.finish(r.want(steps[0], doRun), "page")
	if !got.Verbatim || !strings.Contains(got.Notice, "closed") {
		t.Errorf("got %+v", got)
	}
	r.finish(r.want(r.say(r.want(steps[1], doWait), "", ""), doRun), "done")
	r.want(r.begin("a b", "shell", "", historyOf("page", "page"+got.Notice, "done")), "tainted")
	r.want(r.begin(sessionName(t.Context(), "a b"), "shell", "", historyOf()), doRun)
	r.want(r.begin("other", "unlisted", "", historyOf()), "unknown-sink")
	r.call("other", "bare", "text")
	r.want(r.begin("other", "shell", "", nil), "top")
}

func TestHistory(t *testing.T) {
	r := newRig(t)
	r.call("chat", "shell", "ok")
	refusal := r.call("chat", "unlisted", "").Text
	r.want(r.restarted().begin("chat", "shell", "", historyOf("ok", refusal)), doRun)
	must(r.fork(t.Context(), forkRequest{Conversation: "chat", Name: "fork"}))
	r.want(r.begin("fork", "shell", "", historyOf("ok")), doRun)
	r.want(r.begin("chat", "shell", "", &history{[]pastResult{}, true}), doRun)

	unlisted := checkRequest{Conversation: "fork", Forget: true, Calls: []call{{"shell", "", true}}}
	r.finish(r.want(must(r.check(t.Context(), unlisted)).Steps[0], doRun), "forgotten")
	r.want(r.begin("fork", "shell", "", historyOf("forgotten")), "top")

	r.want(r.begin("never opened", "shell", "", nil), "top")
	r.want(r.begin("copy", "shell", "", historyOf("ok")), "top")
	r.want(r.begin("summary", "shell", "", &history{[]pastResult{}, true}), "top")
	r.want(r.begin("summary", "shell", "", historyOf()), "top")
	denied := r.want(r.begin("chat", "shell", "", historyOf("ok", "foreign")), "top")
	if c := denied.Reply.Denial.Causes[0]; c.Tool != "fetch" || c.Why != engine.Unrecorded {
		t.Errorf("got %+v", c)
	}
	must(r.end(t.Context(), endRequest{Conversation: "fork"}))
	r.want(r.begin("fork", "shell", "", historyOf()), doRun)
	r.want(r.begin("fork", "shell", "", historyOf("ok")), "top")
}

func TestAdmit(t *testing.T) {
	r := newRig(t)
	for _, chat := range []string{"new", "cut"} {
		request := admitRequest{
			Conversation: chat, Origin: "user", Label: new(lattice.Bottom()),
			SHA256: historyOf("note").Results[0].SHA256,
		}
		must(r.admit(t.Context(), request))
	}
	r.want(r.begin("new", "shell", "", historyOf("note")), doRun)
	r.want(r.begin("new", "shell", "", &history{[]pastResult{}, true}), doRun)
	r.want(r.begin("cut", "shell", "", &history{[]pastResult{}, true}), "top")
	for origin, reason := range map[string]string{"search": "tainted", "unlisted": "top"} {
		must(r.admit(t.Context(), admitRequest{Conversation: origin, Origin: origin}))
		r.want(r.begin(origin, "shell", "", historyOf()), reason)
	}
}

func TestHostedToolsAreWithheld(t *testing.T) {
	r := newRig(t)
	withheld := func(want string, hosted ...string) {
		t.Helper()
		got := must(r.open(t.Context(), openRequest{Conversation: "chat", History: historyOf(), Hosted: hosted})).Withheld
		if strings.Join(slices.Sorted(maps.Keys(got)), " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	withheld("", "narrow")
	withheld("bare", "bare")
	withheld("narrow picky unlisted", "search", "narrow", "picky", "unlisted")
	r.call("chat", "mail", "text")
	withheld("search", "search")
}

func TestYesCountsOnceAndForWhatWasShown(t *testing.T) {
	r := newRig(t)
	r.call("chat", "fetch", "page")
	asked := func() step { return r.want(r.begin("chat", "post", `{"to":"a"}`, nil), doAsk) }
	r.want(r.say(asked(), answerYes, ""), doRun)
	if got := r.say(asked(), answerNo, "").Reply; got.Text != guard.Declined {
		t.Errorf("got %+v", got)
	}
	r.want(r.say(asked(), answerYes, "never shown"), doAsk)
	r.want(r.say(asked(), answerLater, "call"), "tainted")
	r = r.restarted()
	r.want(r.say(asked(), answerYes, "call"), doRun)
	r.want(r.say(asked(), answerYes, "call"), doAsk)
	r.say(asked(), answerLater, "call")
	r.call("chat", "mail", "a new cause")
	r.want(r.say(asked(), answerYes, "call"), doAsk)

	final := r.want(must(r.answer(t.Context(), answerRequest{Conversation: "chat", Text: "Hello"})), doAsk)
	if got := r.say(final, answerYes, "").Reply; got.Text != "Hello" {
		t.Errorf("got %+v", got)
	}
}

func TestReferencesSecondModelAndSubagent(t *testing.T) {
	r := newRig(t)
	r.begin("chat", guard.HoldTool, `{"tools":["fetch"]}`, historyOf())
	referenceIn := regexp.MustCompile(`"\$labelseal:\w+"`).FindString
	page := referenceIn(r.call("chat", "fetch", "page").Text)
	consulted := r.want(r.begin("chat", guard.ConsultTool, `{"question":"?","values":[`+page+`]}`, nil), doConsult)
	summary := must(r.next(t.Context(), nextRequest{Step: consulted.ID, Result: &result{Text: new("summary")}}))
	task := r.want(r.begin("chat", "helper", `{"task":`+referenceIn(summary.Reply.Text)+`}`, nil), doRun)
	if consulted.Consult.Texts[0] != "page" || task.Run.Arguments != `{"task":"summary"}` {
		t.Errorf("got %+v, %+v", consulted.Consult, task.Run)
	}
	sub := must(r.fork(t.Context(), forkRequest{Step: task.ID, Name: "1"})).Conversation
	r.want(r.begin(sub, "shell", "", historyOf()), "tainted")
	r.finish(task, "done")
	r.want(r.begin("chat", "shell", "", nil), doRun)

	task = r.begin("chat", "helper", "", nil)
	r.call(must(r.fork(t.Context(), forkRequest{Step: task.ID, Name: "2"})).Conversation, "mail", "text")
	r.finish(task, "done")
	r.want(r.begin("chat", "shell", "", nil), "tainted")
}

func TestDroppedCallWritesOnlyIfItRan(t *testing.T) {
	for now, want := range map[bool]string{false: doRun, true: "tainted"} {
		r := newRig(t)
		r.call("writer", "fetch", "page")
		s := must(r.check(t.Context(), checkRequest{Conversation: "writer", Calls: []call{{"save", "", now}}})).Steps[0]
		must(r.drop(t.Context(), dropRequest{[]string{s.ID}}))
		if _, err := r.next(t.Context(), nextRequest{Step: s.ID}); err != errNoStep { //nolint:errorlint // it is ours
			t.Errorf("got %v", err)
		}
		r.call("reader", "recall", "notes")
		r.want(r.begin("reader", "shell", "", nil), want)
	}
}

func TestBothWiresAnswerAlike(t *testing.T) {
	r := newRig(t)
	const token = "0123456789abcdef0123456789abcdef"
	web := httptest.NewServer(r.Handler(token))
	defer web.Close()
	post := func(token, op, body string) (int, string) {
		address := web.URL + "/v1/" + op
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := web.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode, string(must(io.ReadAll(response.Body)))
	}
	if status, _ := post("wrong", "hello", `{"protocol":1}`); status != http.StatusUnauthorized {
		t.Errorf("got %d without the token", status)
	}
	in, requests := io.Pipe()
	responses, out := io.Pipe()
	ended, lines := make(chan error), bufio.NewReader(responses)
	go func() { ended <- r.ServeStdio(t.Context(), in, out) }()
	running := r.begin("chat", "shell", "", historyOf()).ID
	for _, c := range []struct {
		op, body, want string
		status         int
	}{
		{"hello", `{"protocol":1}`, `"protocol":1`, 200},
		{"hello", `{"protocol":2}`, `"code":"protocol"`, 400},
		{"tools", `{"names":["fetch"],"reader":true}`, guard.ConsultTool, 200},
		{"tools", `{"names":["labelseal__read"]}`, "is taken", 400},
		{"open", `{"conversation":"a"}`, "needs the history", 400},
		{"open", `{"conversation":"a","history":{}}`, "must list", 400},
		{"open", `{"conversation":"","history":{}}`, "no name", 400},
		{"open", `{"conversation":"a","history":{"results":[]},"extra":1}`, `"code":"invalid"`, 400},
		{"check", `{"conversation":"chat","calls":[{"name":"shell","arguments":"{"}]}`, `"reason":"argument"`, 200},
		{"next", `{"step":"` + running + `"}`, "a result is for", 400},
		{"next", `{"step":"` + running + `","result":{}}`, "exactly one", 400},
		{"next", `{"step":"none"}`, "no such step", 404},
		{"other", `{}`, "no operation", 404},
	} {
		fmt.Fprintf(requests, `{"id":7,"op":%q,"body":%s}`+"\r\n", c.op, c.body)
		line := must(lines.ReadBytes('\n'))
		status, body := post(token, c.op, c.body)
		if status != c.status || !strings.Contains(body, c.want) ||
			!bytes.HasPrefix(line, []byte(`{"id":7,`)) || !bytes.Contains(line, []byte(c.want)) {
			t.Errorf("%s %s: got %d %s, and %s", c.op, c.body, status, body, line)
		}
	}
	requests.Close()
	if err := <-ended; err != nil || len(r.walks.byID) != 0 {
		t.Errorf("got %v, with %d steps left", err, len(r.walks.byID))
	}
}
