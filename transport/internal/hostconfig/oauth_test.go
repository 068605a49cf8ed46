package hostconfig

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/transport/internal/mcpauth"
)

func TestEachHostsOAuthSettingsAreHonoured(t *testing.T) {
	m := newMachine(t)
	entry := func(members string) string {
		return `{"mcpServers": {"s": {"url": "https://a.test", ` + members + `}}}`
	}
	both := []string{"a", "b"}
	for _, c := range []struct {
		path, text string
		want       mcpauth.Settings
	}{
		{"app/.mcp.json", entry(`"oauth": {"clientId": "c", "callbackPort": 80, "scopes": "a b", "xaa": false,
			"authServerMetadataUrl": "https://id.test/.well-known/oauth-authorization-server/t"}`), mcpauth.Settings{
			Grant: mcpauth.Login, ClientID: "c", RedirectURI: "http://localhost:80/callback", Scopes: both,
			Issuer: "https://id.test/t",
		}},
		{"app/.gemini/settings.json", entry(`"authProviderType": "dynamic_discovery", "oauth": {"enabled": true,
			"clientId": "c", "clientSecret": "$KEY", "authorizationUrl": "https://id.test/a", "audiences": ["a", "b"],
			"tokenUrl": "https://id.test/t", "redirectUri": "http://localhost:7/x"}`), mcpauth.Settings{
			Grant: mcpauth.Login, ClientID: "c", ClientSecret: "hunter2", AuthorizationURL: "https://id.test/a",
			TokenURL: "https://id.test/t", RedirectURI: "http://localhost:7/x", Audiences: both,
		}},
		{"app/.cursor/mcp.json", entry(`"auth": {"CLIENT_ID": "c", "scopes": ["a", "b"]}`), mcpauth.Settings{
			Grant: mcpauth.Login, ClientID: "c", Scopes: both, RedirectURI: cursorRedirect,
		}},
		{
			"home/.codex/config.toml", "[mcp_servers.s]\nurl = 'https://a.test'\nauth = 'oauth'\nscopes = ['a', 'b']\n" +
				"oauth_resource = 'urn:r'\noauth.client_id = 'c'",
			mcpauth.Settings{Grant: mcpauth.Login, ClientID: "c", Scopes: both, Resource: "urn:r"},
		},
		{"app/a.json", entry(`"oauth": {"grant": " Token-Exchange", "issuer": "https://id.test", "client_id": "c"}`),
			mcpauth.Settings{Grant: mcpauth.Exchange, ClientID: "c", Issuer: "https://id.test"}},
		{"app/a.json", entry(`"oauth": false`), mcpauth.Settings{Off: true}},
		{"app/a.json", entry(`"oauth": {"enabled": false, "clientId": "c"}`), mcpauth.Settings{Off: true}},
		{"app/a.json", entry(`"oauth": {}`), mcpauth.Settings{}},
	} {
		file := m.load(c.path, c.text)
		if file.CopyPath != "" {
			file = m.load(stemOf(c.path)+copyExtension, string(file.Copy))
		}
		if got := file.Servers[0].OAuth; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v", c.text, got)
		}
	}
}

func TestOAuthSettingsThatCannotBeHonouredStopTheServer(t *testing.T) {
	m := newMachine(t)
	const web, client = `"url": "https://a.test", `, `"clientId": "c", "clientSecret": "hunter2"`
	const exchange = `"oauth": {"grant": "token_exchange", ` + client
	for members, want := range map[string]string{
		web + exchange + `}`:                                                 `"issuer"`,
		web + exchange + `, "issuer": "http://id.test"}`:                     `https in "issuer"`,
		web + exchange + `, "issuer": "https://id.test"}, "shared": true`:    `cannot be "shared"`,
		web + `"oauth": {"grant": "password"}`:                               `"grant" must be`,
		web + `"oauth": {"enterpriseManaged": true}`:                         "oauth.enterpriseManaged",
		web + `"oauth": {"tokenParamName": "hunter2"}`:                       "oauth.tokenParamName",
		web + `"oauth": {"redirectUri": "https://b.test/hunter2"}`:           "on loopback",
		web + `"oauth": {"authorizationUrl": "https://id.test"}`:             "or neither",
		web + `"oauth": {` + client + `}, "headers": {"authorization": "x"}`: "keep one",
		web + `"oauth": {` + client + `}, "auth": {` + client + `}`:          "cannot be honoured",
		web + `"oauth": false, "auth": {` + client + `}`:                     "turns OAuth off",
		web + `"auth": "chatgpt"`:                                            "cannot be honoured",
		web + `"authProviderType": "google_credentials"`:                     "Google",
		`"command": "x", "scopes": ["a"]`:                                    `with a "url"`,
	} {
		file := m.load("app/a.json", `{"mcpServers": {"bad": {`+members+`}, "good": {"command": "x"}}}`)
		if faults := fmt.Sprint(file.Faults()); !strings.Contains(faults, want) || strings.Contains(faults, "hunter2") {
			t.Errorf("%s: got %s, want %s", members, faults, want)
		}
	}
}
