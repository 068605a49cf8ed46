package httpseal

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// Fixed returns middleware that signs each response, errors too, as a result of
// tool with this label. A handler can raise it with [AddLabel].
func Fixed(
	sealer *envelope.Sealer, tool string, label lattice.Label, options ...Option,
) (func(http.Handler) http.Handler, error) {
	return newMiddleware(&adapter{sealer: sealer, tool: tool, fixed: &label}, options)
}

// PerResponse is [Fixed] for a handler that labels each response itself, with
// [AddLabel]. A response that it does not label is signed as TOP.
func PerResponse(sealer *envelope.Sealer, tool string, options ...Option) (func(http.Handler) http.Handler, error) {
	return newMiddleware(&adapter{sealer: sealer, tool: tool}, options)
}

type adapter struct {
	sealer                  *envelope.Sealer
	tool                    string
	fixed                   *lattice.Label
	maxRequest, maxResponse int
	prefix                  string
	logger                  *slog.Logger
}

func (a *adapter) configure(options []Option) error {
	a.maxRequest, a.maxResponse = defaultMaxRequestBytes, envelope.DefaultMaxBytes
	for _, option := range options {
		option(a)
	}
	a.prefix = strings.TrimSuffix(a.prefix, "/")
	switch {
	case a.maxRequest <= 0 || a.maxResponse <= 0:
		return errors.New("a size limit must be positive")
	case a.prefix != "" && (a.prefix[0] != '/' || !names.IsText(a.prefix)):
		return errors.New("the stripped prefix must be a path that begins with /")
	}
	return nil
}

func newMiddleware(a *adapter, options []Option) (func(http.Handler) http.Handler, error) {
	if a.sealer == nil {
		return nil, errors.New("the sealer is nil")
	}
	if err := cmp.Or(a.configure(options), names.CheckTool(a.tool)); err != nil {
		return nil, err
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, next) })
	}, nil
}

func (a *adapter) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if outer := statementIn(r.Context()); outer != nil {
		a.serveNested(w, r, next, outer)
		return
	}
	if len(r.Header.Values(NonceHeader)) == 0 || r.Method == http.MethodHead { // which has no body to be an envelope
		w.Header().Add("Vary", NonceHeader)
		next.ServeHTTP(w, r)
		return
	}
	if call, body, ok := a.readCall(w, r); ok {
		a.serveSealed(w, r, next, body, call)
	}
}

// readCall returns what the seal on a response must say, and the request's body.
// If the request is not ok, it has been refused.
func (a *adapter) readCall(w http.ResponseWriter, r *http.Request) (call envelope.Header, body []byte, ok bool) {
	nonce, err := parseNonce(r.Header.Values(NonceHeader))
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return envelope.Header{}, nil, false
	}
	body, err = readBody(r.Body, r.ContentLength, a.maxRequest)
	switch {
	case pastLimit(err):
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a request may have %d bytes", a.maxRequest))
	case err != nil:
		refuse(w, http.StatusBadRequest, "the request's body could not be read")
	default:
		digest := requestDigest(r.Method, a.prefix+targetOf(r), r.Header, body)
		return envelope.Header{Tool: a.tool, Nonce: nonce, Request: digest}, body, true
	}
	return envelope.Header{}, nil, false
}

// serveNested leaves the signing to the middleware around this one, and gives it
// this one's label, which would otherwise be lost.
func (a *adapter) serveNested(w http.ResponseWriter, r *http.Request, next http.Handler, outer *statement) {
	said := a.newStatement(outer)
	label := lattice.Top() // if the handler panics, and something in between recovers
	defer func() { outer.add(label) }()
	next.ServeHTTP(w, r.WithContext(said.attach(r.Context())))
	label, _, _ = said.read() // TOP if nothing was said
}

func (a *adapter) serveSealed(
	w http.ResponseWriter, r *http.Request, next http.Handler, body []byte, call envelope.Header,
) {
	said, response := a.newStatement(nil), newRecorder(w, a.maxResponse)
	inner := r.Clone(said.attach(r.Context()))
	inner.Body = io.NopCloser(bytes.NewReader(body))
	behind := newUpstream(w.Header())
	inner.Header.Set(NonceHeader, hex.EncodeToString(behind.nonce))
	inner.Header.Set("Accept-Encoding", "identity") // a seal has no place for a content coding

	if err := run(next, response, inner); err != nil {
		a.fail(w, r, call, err)
		return
	}
	parts, err := contentOf(&call, said, response, behind)
	if err != nil {
		a.fail(w, r, call, err)
		return
	}
	switch sealed, err := a.sealer.SealContext(r.Context(), call, parts...); {
	case errors.Is(err, envelope.ErrTooLarge), errors.Is(err, envelope.ErrMalformed):
		a.fail(w, r, call, err)
	case err != nil:
		a.failUnsigned(w, r, err)
	default:
		adoptHeader(w.Header(), response.sent)
		sendEnvelope(w, response.status, sealed)
	}
}

func (a *adapter) newStatement(outer *statement) *statement {
	said := &statement{outer: outer}
	if a.fixed != nil {
		said.add(*a.fixed)
	}
	return said
}

// run calls the handler, and reports whether it left a whole response.
func run(handler http.Handler, response *recorder, r *http.Request) (err error) {
	defer func() {
		if r.MultipartForm != nil {
			_ = r.MultipartForm.RemoveAll() // the server does this only for the request that it made
		}
		switch cause := recover(); {
		case cause == nil:
		case cause != http.ErrAbortHandler: //nolint:errorlint // net/http compares it so
			err = fmt.Errorf("the handler panicked: %v\n%s", cause, debug.Stack())
		case response.overflow != nil: // how a reverse proxy meets a failed write
			err = response.overflow
		default:
			panic(cause)
		}
	}()
	handler.ServeHTTP(response, r)
	return response.finish()
}

// contentOf returns the parts that a response is signed as, and completes call.
func contentOf(call *envelope.Header, said *statement, response *recorder, behind upstream) ([]envelope.Part, error) {
	label, declaration, inputs := said.read()
	call.Declaration, call.Inputs, call.Status = declaration, inputs, &response.status
	if location := response.sent.Get("Location"); location != "" {
		call.Notes = map[string]string{LocationNote: location}
	}
	inner, err := behind.unwrap(response)
	if inner == nil {
		label = label.Join(labelWithin(response.body.Bytes()))
		return []envelope.Part{{Label: label, ContentType: response.contentType(), Content: response.body.Bytes()}}, err
	}
	call.Status, call.Notes, call.Sources = cmp.Or(inner.Status, call.Status), inner.Notes, inner.Sources
	if declaration == nil {
		call.Declaration, call.Inputs = inner.Declaration, inner.Inputs
	}
	parts := inner.ClaimedParts()
	for i := range parts {
		parts[i].Label = parts[i].Label.Join(label)
	}
	return parts, nil
}

const failureText = "the adapter could not sign a response; see its log"

// fail signs an error in place of the handler's response. The label is TOP,
// since a handler that did not finish may not have finished labelling.
func (a *adapter) fail(w http.ResponseWriter, r *http.Request, call envelope.Header, cause error) {
	a.log(r, cause)
	call = envelope.Header{
		Tool: call.Tool, Nonce: call.Nonce, Request: call.Request, Status: new(http.StatusInternalServerError),
	}
	text := envelope.Part{Label: lattice.Top(), ContentType: plainText, Content: []byte(failureText + "\n")}
	sealed, err := a.sealer.SealContext(r.Context(), call, text)
	if err != nil {
		a.failUnsigned(w, r, err)
		return
	}
	sendEnvelope(w, *call.Status, sealed)
}

func (a *adapter) failUnsigned(w http.ResponseWriter, r *http.Request, cause error) {
	a.log(r, cause)
	refuse(w, http.StatusInternalServerError, failureText)
}

func (a *adapter) log(r *http.Request, cause error) {
	cmp.Or(a.logger, slog.Default()).ErrorContext(r.Context(), "httpseal: the response was replaced by an error",
		"tool", a.tool, "error", cause)
}

// targetOf returns the path and query as they arrived, before any router or
// [http.StripPrefix] changed r.URL.
func targetOf(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	if absolute, err := url.ParseRequestURI(r.RequestURI); err == nil {
		return absolute.RequestURI()
	}
	return r.URL.RequestURI()
}
