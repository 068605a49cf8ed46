// Package approvals lets people answer reviews over HTTP: with a JSON API (openapi.yaml), on a page, and
// after a webhook has told them. It is what "envelope-tool review serve" runs.
//
// The rule: the service holds the approver's key, and uses it only for a person who has proved who they
// are, is a named approver, and names the digest of what they were shown. Anyone else who signs in can
// answer only what their own agent asks them, which takes no key.
//
//	s, err := approvals.New(ctx, approvals.Config{Engine: eng, Key: key, URL: "http://127.0.0.1:8950", Local: "ana"})
//	...
//	fmt.Println(s.Link())
//	err = http.ListenAndServe("127.0.0.1:8950", s)
package approvals

import (
	"cmp"
	"context"
	"crypto"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
)

// DefaultTTL is how long a signed approval waits to be used.
const DefaultTTL = 15 * time.Minute

const (
	maxBodyBytes = 4096
	// peerTimeout bounds a request to the issuer or to the webhook's receiver.
	peerTimeout = 10 * time.Second
)

//go:embed page
var embedded embed.FS

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

// peers follows no redirect, which could take a secret elsewhere.
var peers = &http.Client{
	Timeout:       peerTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Config says who may answer, and with what. It needs one of Local and OIDC.
type Config struct {
	// Engine's database is also where replicas share sign-ins and the webhook's progress.
	Engine *engine.Engine
	// Key is enrolled as an approver. Without it, only what a plain yes answers can be approved.
	Key crypto.Signer
	// TTL defaults to [DefaultTTL].
	TTL time.Duration
	// URL is the origin at which browsers find the service. It needs HTTPS, except on loopback.
	URL string
	// Local names the one person who answers, on loopback, after opening [Service.Link].
	Local string
	OIDC  *OIDC
	// Log gets warnings.
	Log *slog.Logger
}

// A door tells who has made a request.
type door interface {
	// enter returns the request's context for the engine, and the person's name.
	enter(r *http.Request) (context.Context, string, error)
	// approves reports whether the person of that context may see and answer reviews.
	approves(ctx context.Context) bool
}

// A Service is an [http.Handler] for the root of its origin.
type Service struct {
	config  Config
	door    door
	link    string
	handler http.Handler
}

// New checks config.
func New(ctx context.Context, config Config) (*Service, error) {
	origin, err := url.Parse(strings.TrimSuffix(strings.TrimSpace(config.URL), "/"))
	switch {
	case config.Engine == nil || (config.Local == "") == (config.OIDC == nil):
		return nil, errors.New("approvals need an engine, and one of Local and OIDC")
	case config.OIDC == nil && (err != nil || !names.IsLoopback(origin.Hostname())):
		return nil, fmt.Errorf("without OIDC, approvals are served only on loopback, and not at %s",
			names.Quote(config.URL))
	case err != nil || !names.IsSecureURL(origin) || *origin != url.URL{Scheme: origin.Scheme, Host: origin.Host}:
		return nil, fmt.Errorf("the public URL must have https, except on loopback, and no path; %s will not do",
			names.Quote(config.URL))
	}
	config.URL, config.TTL = strings.ToLower(origin.String()), cmp.Or(config.TTL, DefaultTTL)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s, mux := &Service{config: config}, http.NewServeMux()
	if config.OIDC == nil {
		s.door, s.link = newLinkDoor(mux, config)
	} else if s.door, err = newOIDCDoor(ctx, mux, config); err != nil {
		return nil, err
	}
	s.mountAPI(mux)
	page, _ := fs.Sub(embedded, "page") // the name is valid
	mux.Handle("GET /", http.FileServerFS(page))
	sameSite := http.NewCrossOriginProtection()
	sameSite.SetDenyHandler(answering(config.Log, func(*http.Request) (none, error) { return none{}, errOtherSite }))
	s.handler = http.MaxBytesHandler(sameSite.Handler(mux), maxBodyBytes)
	return s, sameSite.AddTrustedOrigin(config.URL) // a proxy may change the Host
}

// Link returns the page's address. Without OIDC it holds a secret, and works once.
func (s *Service) Link() string { return s.config.URL + "/" + s.link }

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	// Another site can point its own name at loopback.
	if host := (&url.URL{Host: r.Host}).Hostname(); s.config.OIDC == nil && !names.IsLoopback(host) {
		http.Error(w, "this service answers only to a loopback address", http.StatusMisdirectedRequest)
		return
	}
	s.handler.ServeHTTP(w, r)
}
