package httpseal_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/transport/httpseal"
)

const agentVariable = "HTTPSEAL_TEST_AGENT"

const agentPolicy = `
version: 1
sinks:
  crm/read: {audience: []}
  agents/*: {audience: [alice], seal_request: true}
  mail/send: {recipients: [to]}
sources:
  mail/send: {label: []}
`

func TestMain(m *testing.M) {
	if name := os.Getenv(agentVariable); name != "" {
		runAgent(name, os.Args[1], os.Args[2], os.Args[3:])
		return
	}
	m.Run()
}

// A trustFile is read again for each decision, so that no test waits for a refresh.
type trustFile struct {
	path string
	pin  trust.Pin
}

func (f trustFile) Bundle() *trust.Bundle { return must(trust.Parse(must(os.ReadFile(f.path)), f.pin)) }

// runAgent is one agent's process. It prints its address, and then a line for
// each verdict on a mail. It ends with its standard input.
func runAgent(name, dir, pin string, next []string) {
	eng := must(engine.New(engine.Config{
		Store: store.NewMemory(), Policy: must(policy.Parse([]byte(agentPolicy))),
		Trust: trustFile{filepath.Join(dir, "trust.json"), must(trust.ParsePin(pin))},
		Agent: &engine.Agent{
			Name: "agents/" + name, Accepts: []string{"agents/*"},
			Sealer: must(envelope.NewSealer(must(keys.Load(filepath.Join(dir, name+".jwk"))))),
		},
	}))
	work := map[string]httpseal.TaskFunc{"second": passOn("agents/third", next[0]), "third": mailIt(next[0])}[name]
	handler := http.Handler(startTask(eng, next))
	if work != nil {
		handler = must(httpseal.ServeAgent(eng, work, httpseal.WithLogger(slog.New(slog.DiscardHandler))))
	}
	server := httptest.NewServer(handler)
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func callAndRead(ctx context.Context, s *engine.Session, tool, address, arguments string) (engine.Content, error) {
	call, err := s.Egress(ctx, engine.Request{Tool: tool, Arguments: []byte(arguments)})
	if err != nil {
		return engine.Content{}, err
	}
	return call.RunAndRead(ctx, new(httpseal.Client).PostJSON(address))
}

// startTask reads a private record, and retypes it into a task for the second agent.
func startTask(eng *engine.Engine, next []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		session := must(eng.NewSession(r.Context(), r.URL.Path[1:]))
		record := must(callAndRead(r.Context(), session, "crm/read", next[0], "{}"))
		task := fmt.Sprintf(`{"mail":%q}`, record.Parts[0].Content)
		answer := must(callAndRead(r.Context(), session, "agents/second", next[1], task))
		fmt.Fprintf(w, "%s: %s", answer.Label, answer.Parts[0].Content)
	}
}

func passOn(agent, address string) httpseal.TaskFunc {
	return func(ctx context.Context, session *engine.Session, task engine.Value) (engine.Value, error) {
		arguments := must(session.Read(ctx, task.ID)).Parts[0].Content
		answer, err := callAndRead(ctx, session, agent, address, string(arguments))
		if err != nil {
			return engine.Value{}, err
		}
		return session.Output(ctx, answer.Parts[0])
	}
}

func mailIt(address string) httpseal.TaskFunc {
	return func(ctx context.Context, session *engine.Session, task engine.Value) (engine.Value, error) {
		read, verdicts := must(session.Read(ctx, task.ID)), []string{}
		for _, to := range []string{"eve", "alice", "alice"} {
			_, err := callAndRead(ctx, session, "mail/send", address,
				fmt.Sprintf(`{"to":%q,"body":%q}`, to, "the record"))
			if denial, denied := errors.AsType[*engine.Denial](err); denied {
				verdicts = append(verdicts,
					fmt.Sprintf("%s %s(%s)", to, string(denial.Reason), string(denial.Offenders[0].Why)))
			} else if err == nil {
				verdicts = append(verdicts, to+" sent")
			}
		}
		fmt.Println(read.Label, strings.Join(verdicts, ", "))
		return session.Output(ctx, engine.Part{ContentType: "text/plain", Content: []byte("done")})
	}
}

// startAgent enrolls an agent and starts it. It returns the reader of its lines.
func (r *rig) startAgent(dir, name string, next ...string) (nextLine func() string) {
	key := r.fleet.Add(trust.Key{Name: name, Role: trust.Adapter, Tools: []string{"agents/" + name}, Floor: clean})
	must(key.Save(filepath.Join(dir, name+".jwk")))
	r.publish(dir)
	cmd := exec.Command(must(os.Executable()), append([]string{dir, r.fleet.Pin().String()}, next...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), agentVariable+"="+name, "GORACE=atexit_sleep_ms=0"), os.Stderr
	input, lines := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	r.fleet.Must(cmd.Start())
	r.Cleanup(func() { r.fleet.Must(errors.Join(input.Close(), cmd.Wait())) })
	return func() string {
		lines.Scan()
		return lines.Text()
	}
}

func (r *rig) publish(dir string) {
	if err := atomicwriter.WriteFile(filepath.Join(dir, "trust.json"), r.fleet.File(), 0o600); err != nil {
		log.Panic(err)
	}
}

func TestThreeAgentsInThreeProcesses(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	private := must(clean.OnlyFor("alice"))
	signing := must(httpseal.Fixed(r.fleet.Adapter("crm", clean, "crm/*"), "crm/read", private))
	crm := r.serve(signing(say("owes 5")).ServeHTTP)
	var revokeOnMail atomic.Bool
	mailer := r.serve(func(http.ResponseWriter, *http.Request) {
		if revokeOnMail.Swap(false) {
			r.fleet.Must(r.fleet.RevokeKey("crm", "stolen"))
			r.publish(dir)
		}
	})
	third := r.startAgent(dir, "third", mailer)
	thirdAddress := third()
	overheard := make(chan []byte, 2)
	wire := r.proxy(thirdAddress, func(out *http.Request) {
		body := must(io.ReadAll(out.Body))
		out.Body = io.NopCloser(bytes.NewReader(body))
		overheard <- body
	}, nil)
	first := r.startAgent(dir, "first", crm, r.startAgent(dir, "second", wire)())()
	want := func(what, got, want string) {
		t.Helper()
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", what, got, want)
		}
	}

	want("the answer", r.raw(r.request("POST", first+"/one", "")).body, private.String()+": done")
	want("the mails", third(), private.String()+" eve reader(), alice sent, alice sent")

	request := <-overheard
	for why, body := range map[string][]byte{
		"replayed": request, "absent": must(envelope.Inspect(request)).Contents[0],
	} {
		answer := r.raw(r.request("POST", thirdAddress, string(body), httpseal.NonceHeader, nonceHex))
		want(why, third(), fmt.Sprintf("TOP eve top(%s), alice top(%[1]s), alice top(%[1]s)", why))
		want("its answer", fmt.Sprint(answer.status, answer.body), "403the agent's policy refused")
	}

	revokeOnMail.Store(true)
	want("the answer after a revocation", r.raw(r.request("POST", first+"/two", "")).body, "TOP")
	want("the mails", third(), private.String()+" eve reader(), alice sent, alice top(revoked)")
}

func TestAnAgentWorksOnlyOnWellFormedCalls(t *testing.T) {
	r := newRig(t)
	eng := must(engine.New(engine.Config{
		Store: store.NewMemory(), Agent: &engine.Agent{
			Name: "agents/a", Sealer: r.fleet.Adapter("a", clean, "agents/a"),
		},
	}))
	work := func(_ context.Context, _ *engine.Session, task engine.Value) (engine.Value, error) {
		t.Error("a request with no nonce, or one that was dropped, was worked on")
		return task, nil
	}
	address := r.serve(must(httpseal.ServeAgent(eng, work,
		httpseal.WithLogger(slog.New(slog.DiscardHandler)))).ServeHTTP)
	bare := r.request("POST", address, "{}", httpseal.NonceHeader, nonceHex)
	if answer := r.raw(r.request("POST", address, "{}")); answer.status != http.StatusBadRequest {
		t.Errorf("the status is %d", answer.status)
	}
	r.fleet.Must(eng.SetPolicy(t.Context(), engine.Policy{Unlabeled: rule.Drop}))
	if answer := r.raw(bare); answer.status != http.StatusForbidden {
		t.Errorf("with no envelope, the status is %d", answer.status)
	}
	_, noEngine := httpseal.ServeAgent(nil, work)
	_, noWork := httpseal.ServeAgent(eng, nil)
	_, ignored := httpseal.ServeAgent(eng, work, httpseal.WithMaxResponseBytes(1))
	_, negative := httpseal.ServeAgent(eng, work, httpseal.WithMaxRequestBytes(-1))
	if noEngine == nil || noWork == nil || ignored == nil || negative == nil {
		t.Errorf("got %v, %v, %v and %v", noEngine, noWork, ignored, negative)
	}
}

func TestAnAgentWhoseWorkFailsSendsNoAnswer(t *testing.T) {
	r := newRig(t)
	eng := must(engine.New(engine.Config{
		Store: store.NewMemory(), Agent: &engine.Agent{
			Name: "agents/a", Sealer: r.fleet.Adapter("a", clean, "agents/a"),
		},
	}))
	work := func(_ context.Context, _ *engine.Session, task engine.Value) (engine.Value, error) {
		return task, errors.New("half done")
	}
	address := r.serve(must(httpseal.ServeAgent(eng, work,
		httpseal.WithLogger(slog.New(slog.DiscardHandler)))).ServeHTTP)
	answer := r.raw(r.request("POST", address, "{}", httpseal.NonceHeader, nonceHex))
	if answer.status != http.StatusInternalServerError || strings.Contains(answer.body, "half done") {
		t.Errorf("got %d, %s", answer.status, answer.body)
	}
	if left := must(eng.Sessions(t.Context())); len(left) != 0 {
		t.Errorf("the request's session is left: %+v", left)
	}
}
