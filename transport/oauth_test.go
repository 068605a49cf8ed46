package transport

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/internal/testissuer"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

const clientSecret = "made-up-client-secret"

// An oauthSite has the server of testdata/npm/oauth.js.
type oauthSite struct {
	*site
	issuer *testissuer.Issuer
	crm    string
	// shown is all that a user, a model or an operator was shown.
	shown mcptest.Log
}

type crmState struct {
	Secrets   []string `json:"secrets"`
	Faults    []string `json:"faults"`
	Refreshes int      `json:"refreshes"`
	Revoked   int      `json:"revoked"`
}

func newOAuthSite(t *testing.T) *oauthSite {
	t.Parallel()
	s := &oauthSite{site: newSite(t), issuer: testissuer.Start(t)}
	s.crm = s.listen(s.nodeScript("oauth.js", s.issuer.URL))
	s.env = append(s.env, "CRM_SECRET="+clientSecret)
	s.write("policy.yaml", "version: 1\nsinks: {'*': {}}\nsources: {'*': {label: []}}")
	return s
}

// post sends JSON, with the headers that are given in pairs.
func (s *oauthSite) post(address, body string, headers ...string) string {
	request := must(http.NewRequest(http.MethodPost, address, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (s *oauthSite) change(settings string) (state crmState) {
	if err := json.Unmarshal([]byte(s.post(route(s.crm, "/test"), settings)), &state); err != nil {
		s.t.Fatal(err)
	}
	return state
}

func (s *oauthSite) show(text string) string {
	fmt.Fprintln(&s.shown, text)
	return text
}

func (s *oauthSite) fails(e entry) string {
	s.t.Helper()
	cmd := s.command(e)
	log := s.start(cmd)
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if cmd.Wait() == nil {
		s.t.Fatalf("%s did not fail: %s", e.Args, log)
	}
	return s.show(log.String())
}

func (s *oauthSite) mcp(args ...string) entry {
	return entry{Command: s.tool, Args: append(append([]string{"mcp"}, args...), "--config", "mcp.json")}
}

func (s *oauthSite) wantNothingAmiss(secrets ...string) {
	s.t.Helper()
	state := s.change("{}")
	if len(state.Faults) != 0 {
		s.t.Error(state.Faults)
	}
	s.show(string(must(os.ReadFile(s.path("audit.jsonl")))))
	for _, secret := range append(append(secrets, clientSecret), state.Secrets...) {
		if strings.Contains(s.shown.String(), secret) {
			s.t.Errorf("the secret %s is in:\n%s", secret, &s.shown)
		}
	}
}

func TestEachUserGetsTheirOwnCredentialsAndSession(t *testing.T) {
	s := newOAuthSite(t)
	server := func(grant string) string {
		return fmt.Sprintf(`{"url": %q, "oauth": {"grant": %q, "issuer": %q, "clientId": "gateway",
			"clientSecret": "${CRM_SECRET}", "scopes": ["profile"]}}`, s.crm, grant, route(s.crm, ""))
	}
	s.write("mcp.json", `{"mcpServers": {"crm": `+server("token_exchange")+`, "own": `+server("client_credentials")+`}}`)
	jwts := map[string]string{"shared": token}
	for _, user := range []string{"alice", "bob", "nobody"} {
		jwts[user] = s.issuer.Mint(user)
		s.write(user+".jwt", jwts[user]+"\r\n")
	}
	s.wantText(s.fails(s.mcp("pin", "--user-token", "nobody.jwt")), "server crm: .*invalid_grant")
	s.wantText(s.show(s.run(s.mcp("pin", "--user-token", "alice.jwt").Args...)), "crm: added tool profile")
	s.wantText(s.show(s.run(s.mcp("pin").Args...)), "Nothing has changed")
	s.wantText(s.fails(s.gateway("--listen", "0")), "server crm: token exchange needs .*--oidc-issuer")

	log := s.start(s.command(s.gateway("--listen", "0", "--audit", "audit.jsonl",
		"--oidc-issuer", s.issuer.URL, "--oidc-audience", testissuer.Audience)))
	gateway := s.await(log, `listening at (\S+)`)
	call := func(user, server string) string {
		bearer := "Bearer " + jwts[user]
		started := s.post(route(gateway, "/sessions"), "", "Authorization", bearer)
		return s.show(s.post(gateway, request(server+"__profile", "{}"), "Authorization", bearer,
			"Labelseal-Session", jsonrpc.Text(jsonrpc.Members([]byte(started))["name"])))
	}
	for round := 1; round <= 3; round++ {
		var users sync.WaitGroup
		for _, user := range []string{"alice", "bob"} {
			users.Go(func() {
				s.wantText(call(user, "crm"), fmt.Sprintf("profile of %s, call %d", user, round))
				s.wantText(call(user, "own"), fmt.Sprintf("profile of the gateway, call %d", round))
			})
		}
		users.Wait()
		if round == 2 {
			s.change(`{"forget": true}`) // so the last round meets a 401
		}
	}
	s.wantText(call("nobody", "crm"), "could not get an OAuth token")
	s.wantText(call("shared", "crm"), "acts for a user")
	s.change(`{"scopes": ["admin"]}`)
	s.wantText(call("alice", "crm"), "wants a scope")
	s.await(log, `(invalid_grant)(?s:.*)asks for \S+admin`)
	s.show(log.String())
	s.wantNothingAmiss(jwts["alice"], jwts["bob"], jwts["nobody"])
}

// login plays the browser of a user. Tamper may change the authorization server's answer.
func (s *oauthSite) login(user string, tamper func(answer url.Values)) (output string) {
	cmd := s.command(s.mcp("login", "crm", "--no-browser"))
	log := &mcptest.Log{}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill() }()
	visit := must(http.NewRequest(http.MethodGet, s.await(log, `sign in at (\S+)\n`), nil))
	visit.Header.Set("Cookie", user)
	response, err := http.DefaultTransport.RoundTrip(visit)
	if err != nil {
		s.t.Fatal(err)
	}
	response.Body.Close()
	back := must(response.Location())
	answer := back.Query()
	back.RawQuery = "state=guessed&code=other"
	s.wantText(s.post(back.String(), ""), "not the sign-in")
	if tamper != nil {
		tamper(answer)
	}
	back.RawQuery = answer.Encode()
	s.wantText(s.show(s.post(back.String(), "")), "You are")
	return s.show(fmt.Sprint(cmd.Wait(), log))
}

func TestADesktopSignsInThroughTheBrowser(t *testing.T) {
	s := newOAuthSite(t)
	s.configure(map[string]entry{"crm": {URL: s.crm}})
	command := "envelope-tool mcp login crm --config " + s.path("mcp.json") + " --state " + s.path("state")
	s.wantText(s.fails(s.mcp("init", "--policy", "draft.yaml")), command)
	s.wantText(s.login("eve", func(answer url.Values) { answer.Set("iss", "https://other.example") }),
		"(?s)exit status.*not from the authorization server")
	s.wantText(s.fails(s.mcp("pin")), command)
	s.wantText(s.login("alice", nil), "Signed in to crm")
	s.show(s.run(s.mcp("pin").Args...))

	file := must(filepath.Glob(s.path("state/logins/*.labelseal")))[0]
	if mode := must(os.Stat(file)).Mode(); mode != 0o600 || (sensitive.List{Kind: sensitive.Secret}).Covers(file) == "" {
		t.Errorf("%s has the mode %v, or is not on the list of secrets", file, mode)
	}

	first, _, firstLog := s.connect(s.gateway("--fresh-session", "--audit", "audit.jsonl"))
	second, _, secondLog := s.connect(s.gateway("--fresh-session"))
	both := func(want string) {
		var hosts sync.WaitGroup
		for _, host := range []*mcptest.Client{first, second} {
			hosts.Go(func() { s.wantText(s.show(host.CallWith("crm__profile", "{}").Text()), want) })
		}
		hosts.Wait()
	}
	both("profile of alice, call 1")
	s.change(`{"forget": true}`)
	both("profile of alice, call 2")
	if got := s.change("{}").Refreshes; got != 1 {
		t.Errorf("two gateways that met a 401 refreshed %d times", got)
	}

	listening, _ := s.listeningGateway()
	s.wantText(s.show(fetchText(t, http.MethodPost, listening, startSession(t, listening),
		request("crm__profile", "{}"))), "login serves only a gateway on stdio")

	s.change(`{"scopes": ["admin"]}`)
	both("to allow more.*" + command)
	s.change(`{"scopes": ["profile"]}`)
	s.login("alice", nil)
	s.change(`{"scopes": ["profile", "admin"]}`)
	both("profile of alice")

	s.wantText(s.run(s.mcp("logout", "crm").Args...), "Signed out")
	if _, err := os.Stat(file); err == nil || s.change("{}").Revoked != 2 {
		t.Error("the tokens were not both removed and revoked")
	}
	both(command)
	s.show(firstLog.String() + secondLog.String())

	// A client that was registered beforehand, and whose secret must go to no issuer but the entry's.
	registered := func(issuer string) {
		s.write("mcp.json", fmt.Sprintf(`{"mcpServers": {"crm": {"url": %q, "oauth": {"issuer": %q,
			"clientId": "gateway", "clientSecret": "${CRM_SECRET}", "scopes": "profile admin"}}}}`, s.crm, issuer))
	}
	registered("")
	s.wantText(s.fails(s.mcp("login", "crm", "--no-browser")), `put that in the entry's "issuer"`)
	registered(route(s.crm, ""))
	s.wantText(s.login("bob", nil), "Signed in")
	s.wantText(s.run(s.mcp("pin").Args...), "Nothing has changed")
	s.wantText(s.fails(s.gateway("--listen", "0")), "login cannot serve callers")
	if strings.Contains(string(must(os.ReadFile(file))), clientSecret) {
		t.Error("the entry's secret was stored")
	}
	s.wantNothingAmiss()
}
