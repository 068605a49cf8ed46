package transport

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/testissuer"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

// A bearer sends requests with one token.
type bearer string

// send returns the status, any challenge, and the body.
func (b bearer) send(method, url, session, body string) string {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Labelseal-Session": {session}, "Authorization": {"Bearer " + string(b)},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s\n%s", response.StatusCode, response.Header.Get("WWW-Authenticate"), text)
}

func (b bearer) post(url, body string) string { return b.send(http.MethodPost, url, "", body) }

func (b bearer) start(url, body string) string {
	_, started, _ := strings.Cut(b.post(route(url, "/sessions"), body), "\n")
	return jsonrpc.Text(jsonrpc.Members([]byte(started))["name"])
}

func (b bearer) call(url, session, tool, arguments string) string {
	return b.send(http.MethodPost, url, session, request(tool, arguments))
}

func signIn(issuer *testissuer.Issuer, more ...string) []string {
	return append(more, "--listen", "0", "--oidc-issuer", issuer.URL, "--oidc-audience", testissuer.Audience)
}

func mockServer() entry {
	command, env := mcptest.Command()
	server := entry{Command: command[0], Env: map[string]string{}}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		server.Env[name] = value
	}
	return server
}

func TestAGatewaySessionServesOnlyItsUser(t *testing.T) {
	t.Parallel()
	s, issuer := newSite(t), testissuer.Start(t)
	s.deploy(map[string]entry{"s": mockServer()},
		"sinks: {'*': {tolerates: top}, s/write: {arguments: {text: {tolerates: [web]}}}}\nsources: {'*': {label: []}}")
	url := s.listen(s.gateway(signIn(issuer, "--audit", "audit.jsonl")...))
	alice, bob, runtime := bearer(issuer.Mint("alice")), bearer(issuer.Mint("bob")), bearer(token)

	metadata := route(url, "/.well-known/oauth-protected-resource/mcp")
	s.wantText(bearer("").post(url, ""), `^401 Bearer resource_metadata="`+metadata+`"\n`)
	s.wantText(bearer("").send(http.MethodGet, metadata, "", ""),
		`"resource":"`+url+`","authorization_servers":\["`+issuer.URL+`"\]`)
	expired := bearer(issuer.Mint("alice", testissuer.Claims{"exp": time.Now().Unix() - 1}))
	s.wantText(expired.post(route(url, "/sessions"), ""), `^401 .*error="invalid_token"`, "expired")
	for _, body := range []string{`{"user":"alice"}`, `{"groups":["staff"]}`} {
		s.wantText(bob.post(route(url, "/sessions"), body), "^403")
	}
	for _, body := range []string{`{"user":""}`, `{"user":null}`, `{"user":"$user"}`, `{"groups":["a"]}`, `{"a":1}`} {
		s.wantText(runtime.post(route(url, "/sessions"), body), "^400")
	}

	// All that Bob is told of a session, with the ids taken out.
	ids := regexp.MustCompile(`(decision|explain) [\w-]+`)
	try := func(session string) string {
		return ids.ReplaceAllString(bob.call(url, session, "s__page", "{}")+
			bob.call(url, session, "labelseal__read", `{"id":"v_1"}`)+
			bob.call(url, session, "labelseal__hold", `{"tools":["s__write"]}`)+
			bob.send(http.MethodDelete, route(url, "/sessions/"+session), "", ""), "")
	}
	none := try("early")
	if s.wantText(none, `denied \(top\)`, "404"); strings.Contains(none+bob.call(url, "", "s__page", "{}"), "Lorem") {
		t.Errorf("a caller with no session was given a result: %s", none)
	}
	s.run("session", "new", "early", "--user", "alice")
	hers := []string{alice.start(url, ""), runtime.start(url, `{"user":"alice","groups":["gold"]}`), "early"}
	for _, session := range append(hers, runtime.start(url, "")) {
		if got := try(session); got != none {
			t.Errorf("a session that is not Bob's gave\n%s\nand one that does not exist\n%s", got, none)
		}
	}
	for _, session := range hers {
		s.wantText(alice.call(url, session, "s__page", "{}"), "Lorem")
		s.wantText(runtime.call(url, session, "s__page", "{}"), "Lorem")
		s.wantText(alice.call(url, session, "labelseal__hold", `{"tools":["s__write"]}`), "now held")
	}
	s.wantText(alice.send(http.MethodDelete, route(url, "/sessions/"+hers[0]), "", ""), "^204")
	s.wantText(string(must(os.ReadFile(s.path("audit.jsonl")))), `"user":"alice"`, `"user":"bob"`)

	issuer.Down.Store(true)
	s.env = slices.DeleteFunc(s.env, func(variable string) bool { return strings.HasPrefix(variable, "LABELSEAL_TOKEN") })
	url = s.listen(s.gateway(signIn(issuer)...))
	s.wantText(alice.post(url, ""), "^503 \n")
	issuer.Down.Store(false)
	s.wantText(alice.call(url, hers[1], "s__page", "{}"), "Lorem")
	s.wantText(runtime.post(url, ""), "^401")
	if _, err := os.Stat(s.path("state/gateway.token")); err == nil {
		t.Error("a shared token was made, though callers sign in")
	}
}
