package mcpclient

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// A Fault is why a call has no reply. Its text is ours, and safe to show to a model.
type Fault string

func (f Fault) Error() string { return string(f) }

// The faults.
const (
	Unreachable Fault = "the server could not be started or reached"
	Gone        Fault = "the server stopped before it answered"
	TimedOut    Fault = "the server did not answer in time"
	TooLarge    Fault = "the server sent a message that is too large"
	Garbled     Fault = "the server's answer is not valid MCP"
	Rejected    Fault = "the server refused the connection"
	Cancelled   Fault = "the call was cancelled"
	Unsendable  Fault = "the request is too large to send"

	Redirected Fault = `the server refused the connection with a redirect; ` +
		`if you trust the new address, put it in the entry's "url"`
	BadCredentials   Fault = `the server refused the credentials in the entry's "headers"`
	NeedsCredentials Fault = `the server wants credentials; give its entry "headers", or "oauth" with a "grant". ` +
		`A person's login serves only a gateway on stdio, and not an entry with "oauth": false`
	OldTransport Fault = `the server speaks the old HTTP+SSE transport, which the gateway does not; ` +
		`use its streamable HTTP endpoint, or replace the entry's "url" with ` +
		`"command": "npx", "args": ["-y", "mcp-remote@0.15.1", "THE_URL", "--transport", "sse-only"]`
)

// FaultOf returns the part of err that holds nothing from the server.
func FaultOf(err error) Fault {
	fault, _ := errors.AsType[Fault](err)
	return cmp.Or(fault, Unreachable)
}

// ErrMayHaveRun is wrapped, beside the [Fault], when a request was sent and
// nothing shows that the server turned it away.
var ErrMayHaveRun = errors.New("the call may have run")

var (
	errPastLimit = fmt.Errorf("%w: %s", TooLarge, jsonrpc.Limits)
	// errSessionLost means that the server has forgotten us.
	errSessionLost = fmt.Errorf("%w: it no longer knows the session, and the next call starts a new one", Rejected)
)

// A notRun marks the failure of a request that the server never acted on.
type notRun struct{ error }

func (n notRun) Unwrap() error { return n.error }

func mayHaveRun(err error) bool {
	_, turnedAway := errors.AsType[notRun](err)
	return !turnedAway
}
