// Package mcpauth gets OAuth tokens for MCP servers, as MCP's authorization spec describes.
//
// The rule: the entry's client secret and a caller's token go only to an authorization server that
// the entry names, and a server gets only tokens that were asked for in its name. No error holds a token.
package mcpauth

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"

	"github.com/labelseal/labelseal/internal/names"
)

// A Grant says whose credentials a server gets.
type Grant string

// The grants.
const (
	// Login gives a server the desktop's sign-in, if there is one.
	Login Grant = "authorization_code"
	// Own gives it the gateway's own credentials.
	Own Grant = "client_credentials"
	// Exchange gives it the caller's, by RFC 8693.
	Exchange Grant = "token_exchange"
)

// Settings are what a server's entry says of OAuth. With none, the server can still use a [Login].
type Settings struct {
	Grant Grant `json:"-"`
	// Off forbids even a login.
	Off          bool   `json:"-"`
	ClientSecret string `json:"-"`
	RedirectURI  string `json:"-"`

	// A stored login serves only an entry in which the rest is unchanged.
	Issuer           string   `json:"issuer,omitempty"`
	AuthorizationURL string   `json:"authorization_url,omitempty"`
	TokenURL         string   `json:"token_url,omitempty"`
	ClientID         string   `json:"client_id,omitempty"`
	Resource         string   `json:"resource,omitempty"`
	Audiences        []string `json:"audiences,omitempty"`
	Scopes           []string `json:"scopes,omitempty"`
}

// Check refuses settings that are unsafe or incomplete for the server at an address. Its error quotes no value.
func (s Settings) Check(address string) error {
	for _, one := range [][2]string{
		{"url", address}, {"issuer", s.Issuer}, {"authorizationUrl", s.AuthorizationURL}, {"tokenUrl", s.TokenURL},
	} {
		if one[1] != "" && !isSecure(one[1]) {
			return fmt.Errorf("OAuth needs https in %q, except on loopback", one[0])
		}
	}
	redirect, err := url.Parse(cmp.Or(s.RedirectURI, anyPort))
	switch login := s.Grant == Login; {
	case !login && s.Grant != Own && s.Grant != Exchange:
		return fmt.Errorf(`"grant" must be %s, %s or %s`, Own, Exchange, Login)
	case !login && (s.ClientID == "" || s.Issuer+s.TokenURL == ""):
		return fmt.Errorf(`the grant %s needs "clientId", and "issuer" to say who may see its secrets`, s.Grant)
	case !login && s.AuthorizationURL+s.RedirectURI != "":
		return fmt.Errorf(`the grant %s has no use for "authorizationUrl" or a redirect`, s.Grant)
	case s.Grant == Own && s.ClientSecret == "":
		return fmt.Errorf(`the grant %s needs "clientSecret"`, s.Grant)
	case s.ClientID == "" && s.ClientSecret+s.TokenURL != "":
		return errors.New(`"clientSecret" and "tokenUrl" need "clientId"`)
	case login && (s.AuthorizationURL == "") != (s.TokenURL == ""):
		return errors.New(`give both "authorizationUrl" and "tokenUrl", or neither`)
	case err != nil || redirect.Scheme != "http" || !names.IsLoopback(redirect.Hostname()):
		return errors.New(`"redirectUri" must be an http URL on loopback`)
	}
	return nil
}

func isSecure(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && names.IsSecureURL(parsed)
}
