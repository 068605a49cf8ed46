package gateway

import (
	"bytes"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/outage"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/internal/caller"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
)

// SessionHeader names the session of a request that comes over HTTP.
const SessionHeader = "Labelseal-Session"

// sessionNamedIn returns "", which no session has, unless header has exactly one valid name.
func sessionNamedIn(header http.Header) string {
	if named := header.Values(SessionHeader); len(named) == 1 && names.CheckSession(named[0]) == nil {
		return named[0]
	}
	return ""
}

// SessionsHandler serves two routes, to the same callers as [Gateway.Handler]:
//
//	POST /sessions         starts a clean session, and answers {"name": NAME}
//	DELETE /sessions/NAME  ends one
//
// A session is its caller's. A runtime names the user in the body: {"user": "alice", "groups": ["gold"]}.
// The gateway chooses the name, so no caller can put a clean session in the place of another.
func (g *Gateway) SessionsHandler(token string, origins ...string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /sessions", g.startSession)
	mux.HandleFunc("DELETE /sessions/{name...}", g.endSession)
	return mcpserve.Guard{Token: token, Origins: origins}.Protect(mux)
}

func (g *Gateway) startSession(w http.ResponseWriter, r *http.Request) {
	const enough = 64 << 10
	var named caller.Naming
	body, err := textfile.ReadAll(r.Body, enough)
	if err == nil && len(bytes.TrimSpace(body)) != 0 {
		err = json.Unmarshal(body, &named, json.RejectUnknownMembers(true))
	}
	if err != nil || r.URL.RawQuery != "" {
		respond(w, http.StatusBadRequest, "error",
			`this route takes only {"user": NAME, "groups": [NAME]}, or nothing; the gateway chooses the name`)
		return
	}
	ctx, err := named.Apply(r.Context())
	if errors.Is(err, caller.ErrNotTheirs) {
		respond(w, http.StatusForbidden, "error", err.Error())
		return
	} else if err != nil {
		respond(w, http.StatusBadRequest, "error", err.Error())
		return
	}
	session, err := g.engine.NewSession(ctx, "mcp-"+strings.ToLower(rand.Text()))
	if err != nil {
		g.unavailable(w, err)
		return
	}
	w.Header().Set("Location", "/sessions/"+session.Name())
	respond(w, http.StatusCreated, "name", session.Name())
}

func (g *Gateway) endSession(w http.ResponseWriter, r *http.Request) {
	switch err := g.engine.Session(r.PathValue("name")).End(r.Context()); {
	case errors.Is(err, engine.UnknownSession):
		respond(w, http.StatusNotFound, "error", "there is no such session")
	case err != nil:
		g.unavailable(w, err)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

// unavailable keeps the error, which may name hosts and paths, for the log.
func (g *Gateway) unavailable(w http.ResponseWriter, err error) {
	g.log.Warn("a session could not be started or ended", "error", err)
	cause, _ := outage.Explain(err)
	respond(w, http.StatusServiceUnavailable, "error", cause)
}

func respond(w http.ResponseWriter, status int, member, text string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(jsonrpc.Object{member: jsonrpc.String(text)}.Encode(), '\n')) // the caller may have gone
}
