package hostconfig

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/labelseal/labelseal/transport/internal/mcpauth"
)

// cursorRedirect is the one for which a client in Cursor's file was registered.
const cursorRedirect = "http://localhost:8787/callback"

// wellKnown turns the URL of an issuer's metadata into that of the issuer.
var wellKnown = strings.NewReplacer(
	"/.well-known/oauth-authorization-server", "", "/.well-known/openid-configuration", "")

// readOAuth takes "oauth", Cursor's "auth", and the members that Codex keeps in the entry itself.
func (e *entry) readOAuth() {
	e.server.Shared = get[bool](e.object, "shared")
	s, given := &e.server.OAuth, false
	for _, name := range []string{"auth", "oauth"} {
		switch m := e.find(name); {
		case m == nil:
		case m.value.Kind() == '{' && !given:
			// Not e.child, since a copy of the file must keep even what is not read here.
			given = e.readOAuthObject(newObject(m.name, m.value, e.err))
		case string(m.value) == "false":
			s.Off = true
		case string(m.value) != "true" && string(m.value) != `"oauth"` && !turnsNothingOn(m.value):
			e.fail(e.describe(m.name) + ` cannot be honoured; give the server's OAuth settings under "oauth" alone`)
		}
	}
	s.Scopes = append(s.Scopes, e.words(e.object, "scopes")...)
	s.Resource = cmp.Or(s.Resource, e.expand(get[string](e.object, "oauth_resource")))
	if reflect.DeepEqual(*s, mcpauth.Settings{Off: s.Off}) {
		return
	}
	s.Grant = cmp.Or(s.Grant, mcpauth.Login)
	switch err := s.Check(e.server.URL); {
	case s.Off:
		e.fail("it turns OAuth off, and also has settings for it; keep one")
	case e.server.URL == "":
		e.fail(`OAuth is for a server with a "url"`)
	case e.server.Header.Get("Authorization") != "":
		e.fail("it has both OAuth settings and an Authorization header; keep one")
	case e.server.Shared && s.Grant == mcpauth.Exchange:
		e.fail(`a server that gets each user's credentials cannot be "shared"`)
	case err != nil:
		e.fail(err.Error())
	}
}

// readOAuthObject reports whether the object is in use.
func (e *entry) readOAuthObject(o *object) bool {
	s := &e.server.OAuth
	if isOff(o) {
		s.Off = true
		return false
	}
	text := func(spellings ...string) string {
		return strings.TrimSpace(e.expand(string(get[word](o, spellings...))))
	}
	s.Grant = mcpauth.Grant(strings.ToLower(strings.ReplaceAll(text("grant"), "-", "_")))
	s.ClientID, s.ClientSecret = text("clientId"), text("clientSecret")
	s.Issuer = wellKnown.Replace(text("issuer", "authServerMetadataUrl"))
	s.AuthorizationURL, s.TokenURL, s.Resource = text("authorizationUrl"), text("tokenUrl"), text("resource")
	s.Scopes, s.Audiences = e.words(o, "scopes", "scope"), e.words(o, "audience", "audiences")
	s.RedirectURI = text("redirectUri", "callbackUrl")
	if port := text("callbackPort"); port != "" && s.RedirectURI == "" {
		s.RedirectURI = "http://localhost:" + port + "/callback"
	} else if port != "" && !strings.Contains(s.RedirectURI, ":"+port) {
		e.fail(`"callbackPort" is not the port in "redirectUri"; keep one`)
	}
	if e.file.host == cursor && s.Grant == "" && s.ClientID != "" {
		s.RedirectURI = cmp.Or(s.RedirectURI, cursorRedirect)
	}
	for _, m := range o.members {
		if !m.read && !turnsNothingOn(m.value) {
			e.fail("the gateway cannot honour the OAuth setting " + o.describe(m.name))
		}
	}
	return true
}

// words reads a list, or one string with spaces between its items.
func (e *entry) words(o *object, spellings ...string) (all []string) {
	var items []string
	if m := o.find(spellings...); m != nil && m.value.Kind() == '"' {
		items = []string{decode[string](o, m)}
	} else if m != nil {
		items = decode[[]string](o, m)
	}
	for _, item := range items {
		all = append(all, strings.Fields(e.expand(item))...)
	}
	return all
}
