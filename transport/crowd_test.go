package transport

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/labelseal/labelseal/internal/testpostgres"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

const crowdPolicy = `version: 1
sinks:
  '*': {audience: []}
  shop/echo: {audience: [], arguments: {text: {one_of: [$user]}}}
sources:
  crm/profile: {label: {taints: [], readers: [$user]}}
  shop/echo: {label: {taints: [], readers: [$user]}}
  shop/say: {label: [], readers_at: /*/customer}
`

// Each user starts a session on one replica, and then works on both. The shop answers anyone with
// anyone's orders, and the CRM answers with the profile of whoever's credential it got.
func TestTwoHundredUsersOnTwoReplicas(t *testing.T) {
	const users = 200
	s := newOAuthSite(t)
	s.env = append(s.env, "LABELSEAL_STORE="+testpostgres.For(t).URL())
	shop := mockServer()
	s.write("mcp.json", fmt.Sprintf(`{"mcpServers": {
		"shop": {"command": %q, "env": {"MCPTEST_SERVER": "1"}, "shared": true},
		"crm": {"url": %q, "oauth": {"grant": "token_exchange", "issuer": %q, "clientId": "gateway",
			"clientSecret": "${CRM_SECRET}", "scopes": ["profile"]}}}}`, shop.Command, s.crm, route(s.crm, "")))
	s.write("policy.yaml", crowdPolicy)
	s.run(s.mcp("pin").Args...)
	var replicas [2]string
	for i := range replicas {
		replicas[i] = s.listen(s.gateway(signIn(s.issuer, "--audit", "audit.jsonl")...))
	}

	name := func(i int) string { return fmt.Sprintf("customer%03d", i%users) }
	orders := func(of ...int) string {
		var items []string
		for _, i := range of {
			items = append(items, fmt.Sprintf(`{"customer":%q,"item":"sofa of %[1]s"}`, name(i)))
		}
		list := jsonrpc.String("[" + strings.Join(items, ",") + "]")
		return fmt.Sprintf(`{"text":%s}`, jsonrpc.String(`"result":{"content":[{"type":"text","text":`+string(list)+`}]}`))
	}
	tokens, sessions := make([]string, users), make([]string, users)
	everyone := func(do func(i int, user bearer)) {
		var all sync.WaitGroup
		for i := range users {
			all.Go(func() { do(i, bearer(tokens[i])) })
		}
		all.Wait()
	}
	everyone(func(i int, _ bearer) { tokens[i] = s.issuer.Mint(name(i)) })
	everyone(func(i int, user bearer) { sessions[i] = user.start(replicas[i%2], "") })
	anyName := regexp.MustCompile(`customer\d+`)
	everyone(func(i int, user bearer) {
		own, next := sessions[i], sessions[(i+1)%users]
		for step, c := range []struct{ session, tool, arguments, want string }{
			{own, "crm__profile", "{}", "profile of " + name(i)},
			{own, "crm__profile", "{}", "profile of " + name(i)},
			{own, "shop__say", orders(i+1, i, i+2), "sofa of " + name(i)},
			{own, "shop__echo", `{"text":"` + name(i) + `"}`, name(i)},
			{own, "shop__echo", `{"text":"` + name(i+1) + `"}`, "denied (argument)"},
			{next, "shop__say", orders(i + 1), "unknown-session"},
		} {
			got := s.show(user.call(replicas[(i+step)%2], c.session, c.tool, c.arguments))
			if !strings.Contains(got, c.want) || anyName.MatchString(strings.ReplaceAll(got, name(i), "")) {
				t.Errorf("%s, step %d: got %s", name(i), step, got)
			}
		}
	})
	s.wantNothingAmiss(tokens...)
}
