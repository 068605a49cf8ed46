package listener

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/testissuer"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/oidc"
)

func TestAClientCanFindWhereToSignIn(t *testing.T) {
	const page = "https://app.example"
	issuer := testissuer.Start(t)
	routes := Routes{MCP: func(token string, origins ...string) http.Handler {
		return mcpserve.Guard{Token: token, Origins: origins}.Protect(
			http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				user, _ := engine.CallerOf(r.Context())
				fmt.Fprint(w, user.Name, r.Header)
			}))
	}}
	for audience, host := range map[string]string{"tools": "proxy.example", "https://a.example/mcp": "a.example"} {
		callers, err := oidc.New(t.Context(), oidc.Config{Issuer: issuer.URL, Audience: audience})
		if err != nil {
			t.Fatal(err)
		}
		mux := (&Listener{config: Config{Callers: callers, Origins: []string{page}}}).mux(routes)
		send := func(method, path, origin, token string, want ...string) string {
			request, response := httptest.NewRequest(method, "http://proxy.example"+path, nil), httptest.NewRecorder()
			request.Header = http.Header{
				"Origin": {origin}, "X-Forwarded-Proto": {"https"}, "Authorization": {"Bearer " + token},
			}
			mux.ServeHTTP(response, request)
			got := fmt.Sprint(response.Code, response.Header(), response.Body)
			for _, text := range want {
				if !strings.Contains(got, text) {
					t.Errorf("%s %s: no %s in %s", method, path, text, got)
				}
			}
			return got
		}
		send(http.MethodOptions, "/mcp", page, "", "204")
		send(http.MethodPost, "/mcp", page, "", "401", "Allow-Origin:["+page,
			`resource_metadata="https://`+host+metadataPath+`/mcp"]`)
		send(http.MethodGet, metadataPath+"/mcp", page, "", `"resource":"https://`+host+`/mcp"`, issuer.URL)
		jwt := issuer.Mint("alice", testissuer.Claims{"aud": audience})
		send(http.MethodPost, "/mcp", "https://other.example", jwt, "403")
		if strings.Contains(send(http.MethodPost, "/mcp", page, jwt, "200", "alice"), jwt) {
			t.Error("the handler was given the caller's token")
		}
	}
}
