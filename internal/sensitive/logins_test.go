package sensitive_test

import (
	"testing"

	"github.com/labelseal/labelseal/internal/sensitive"
)

func TestALoginIsALiteralValueOfASecretsName(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			"export API_KEY='made-up-0123'\r\n", "set -gx NPM_TOKEN made_up_0123", `{"apiKey":"made-up-0123"}`,
			`token = "made-up-0123"`, `"Authorization": "Bearer made.up.0123"`, "[\"--api-key\",\n\"made-up-0123\"]",
			"extraheader = AUTHORIZATION: basic bWFkZTp1cA0=", "https://a.test/mcp?a=b&token=made-up-0123",
			"postgres://me:made-up@db.test/a",
		},
		false: {
			`"TOKEN": "${FORGE_TOKEN_2}"`, "export API_KEY=$(pass show key2024)", `"API_KEY": "your-api-key-here"`,
			"export SSH_AUTH_SOCK=/run/user/1000/ssh", `bearer_token_env_var = "CONTEXT7_API_KEY"`,
			`["-e", "FORGE_TOKEN", "registry.test/server:v1"]`, "postgres://me:me@localhost/a", "ssh://git@forge.test/a",
			"https://me:${TOKEN}@forge.test", "unset TOKEN\nsomething2024", "signingkey = 0123456789ABCDEF",
			"MAX_TOKENS=10000000",
		},
	} {
		for _, text := range texts {
			if sensitive.HoldsLogin(text) != want {
				t.Errorf("%q: want %v", text, want)
			}
		}
	}
}
