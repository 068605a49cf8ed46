package approvals

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/oidc"
)

// A failure is an error as callers get it. The page shows its message.
type failure struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (f *failure) Error() string { return f.Message }

var (
	errSignIn = &failure{http.StatusUnauthorized, "sign-in", "Sign in, or send a bearer token."}
	errLink   = &failure{http.StatusUnauthorized, "link",
		`Open the link that "envelope-tool review serve" printed. It works once; a restart prints a new one.`}
	errOtherSite   = &failure{http.StatusForbidden, "other-site", "A request from another site changes nothing."}
	errNotApprover = &failure{http.StatusForbidden, "not-approver", "You are not one of this service's approvers."}
	errOwnCall     = &failure{http.StatusForbidden, "own-call", "This is your own call, so another must approve it."}
	errNotWaiting  = &failure{http.StatusNotFound, "not-waiting",
		"No such review waits for you. It may have been answered, or have expired."}
	errChanged = &failure{http.StatusConflict, "changed",
		"That digest is not this review's. Load the review again, and read it before you approve."}
	errNoKey = &failure{http.StatusConflict, "no-key",
		"This needs an approver's signature, and the service has no key. Its operator can start it with --key."}
	errBadKey = &failure{http.StatusServiceUnavailable, "bad-key",
		"The service's key is not a current approver's, or its trust file is stale. Its log has the cause."}
	errUnavailable = &failure{http.StatusServiceUnavailable, "unavailable",
		"The service cannot answer now. Its log has the cause."}
)

func badRequest(message string) error { return &failure{http.StatusBadRequest, "bad-request", message} }

func failureOf(err error) *failure {
	if known, found := errors.AsType[*failure](err); found {
		return known
	}
	_, byTrust := errors.AsType[capability.Reason](err)
	switch {
	case errors.Is(err, oidc.ErrRefused):
		return &failure{errSignIn.status, errSignIn.Code, err.Error()}
	case errors.Is(err, engine.ErrOwnCall):
		return errOwnCall
	case errors.Is(err, engine.ErrUnknownDenial), errors.Is(err, engine.UnknownSession):
		return errNotWaiting
	case byTrust:
		return errBadKey
	}
	return errUnavailable // the cause may name hosts and paths
}

// none is an answer with nothing to say.
type none struct{}

// answering sends what handle returns as JSON.
func answering[T any](log *slog.Logger, handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer, err := handle(r)
		if err == nil {
			_ = json.MarshalWrite(w, answer, jsontext.AllowInvalidUTF8(true)) // the caller may have gone
			return
		}
		f := failureOf(err)
		if f.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		} else if f.status >= http.StatusInternalServerError && r.Context().Err() == nil {
			log.Warn("a request failed", "route", r.Pattern, "error", err)
		}
		w.WriteHeader(f.status)
		_ = json.MarshalWrite(w, map[string]*failure{"error": f}, jsontext.AllowInvalidUTF8(true)) // likewise
	}
}

func readBody[T any](r *http.Request) (body T, _ error) {
	if err := json.UnmarshalRead(r.Body, &body, json.RejectUnknownMembers(true)); err != nil {
		return body, badRequest("The body is not the JSON that is needed: " + err.Error())
	}
	return body, nil
}
