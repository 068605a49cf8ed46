package serve

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/caller"
	"github.com/labelseal/labelseal/verify"
)

// The types in this file are the API's bodies. openapi.yaml explains each member.

// protocol changes whenever a package and a program could misunderstand each other.
const protocol = 1

type nothing struct{}

type helloRequest struct {
	Protocol int `json:"protocol"`
}

type helloResponse struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
}

type toolsRequest struct {
	Names  []string `json:"names"`
	Reader bool     `json:"reader,omitzero"`
}

type toolsResponse struct {
	Notes map[string]string `json:"notes"`
	Tools []definition      `json:"tools"`
}

type definition struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"schema"`
}

type history struct {
	Results []pastResult `json:"results"`
	Partial bool         `json:"partial,omitzero"`
}

type pastResult struct {
	Tool   string `json:"tool,omitzero"`
	SHA256 string `json:"sha256"`
}

type openRequest struct {
	caller.Naming
	Conversation string   `json:"conversation"`
	History      *history `json:"history"`
	Hosted       []string `json:"hosted,omitzero"`
}

type openResponse struct {
	Session  string            `json:"session"`
	Withheld map[string]string `json:"withheld"`
}

type admitRequest struct {
	caller.Naming
	Conversation string         `json:"conversation"`
	Origin       string         `json:"origin"`
	Label        *lattice.Label `json:"label,omitzero"`
	SHA256       string         `json:"sha256,omitzero"`
}

type checkRequest struct {
	caller.Naming
	Conversation string   `json:"conversation"`
	History      *history `json:"history,omitzero"`
	Calls        []call   `json:"calls"`
	Reader       bool     `json:"reader,omitzero"`
	Forget       bool     `json:"forget,omitzero"`
	Wait         float64  `json:"wait,omitzero"`
}

type call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Now       bool   `json:"now,omitzero"`
}

type checkResponse struct {
	Steps []step `json:"steps"`
}

// A step says what the caller must do next for one call. Do names the member that is set.
type step struct {
	ID string `json:"id,omitzero"`
	Do string `json:"do"`
	// Review and Seconds are set if a step that says wait waits for an approver.
	Review  string   `json:"review,omitzero"`
	Seconds float64  `json:"seconds,omitzero"`
	Run     *run     `json:"run,omitzero"`
	Consult *consult `json:"consult,omitzero"`
	Ask     *ask     `json:"ask,omitzero"`
	Reply   *reply   `json:"reply,omitzero"`
}

const (
	doWait    = "wait"
	doRun     = "run"
	doConsult = "consult"
	doAsk     = "ask"
	doReply   = "reply"
)

type run struct {
	Arguments string         `json:"arguments"`
	Nonce     string         `json:"nonce"`
	Meta      jsontext.Value `json:"meta"`
	Holds     bool           `json:"holds,omitzero"`
}

type consult struct {
	Question string   `json:"question"`
	Texts    []string `json:"texts"`
}

type ask struct {
	Tool       string `json:"tool"`
	Text       string `json:"text"`
	Repeatable bool   `json:"repeatable,omitzero"`
	Review     string `json:"review,omitzero"`
}

type reply struct {
	Text     string  `json:"text"`
	Verbatim bool    `json:"verbatim,omitzero"`
	Notice   string  `json:"notice,omitzero"`
	Failed   bool    `json:"failed,omitzero"`
	Denial   *denial `json:"denial,omitzero"`
}

type denial struct {
	ID          string        `json:"id"`
	Tool        string        `json:"tool"`
	Reason      engine.Reason `json:"reason"`
	Causes      []cause       `json:"causes"`
	Explanation string        `json:"explanation"`
	Review      string        `json:"review,omitzero"`
	Rejected    bool          `json:"rejected,omitzero"`
}

type cause struct {
	Tool  string        `json:"tool"`
	Label lattice.Label `json:"label"`
	Why   verify.Reason `json:"why,omitzero"`
}

type nextRequest struct {
	Step   string  `json:"step"`
	Result *result `json:"result,omitzero"`
	Answer string  `json:"answer,omitzero"`
	Key    string  `json:"key,omitzero"`
}

const (
	answerNo            = "no"
	answerYes           = "yes"
	answerYesForSession = "yes-for-session"
	answerLater         = "later"
)

type result struct {
	Text   *string        `json:"text,omitzero"`
	HTTP   *httpResult    `json:"http,omitzero"`
	MCP    *mcpResult     `json:"mcp,omitzero"`
	Failed bool           `json:"failed,omitzero"`
	Label  *lattice.Label `json:"label,omitzero"`
}

type httpResult struct {
	Body        []byte `json:"body"`
	ContentType string `json:"content_type,omitzero"`
	Request     string `json:"request"`
	Peer        string `json:"peer,omitzero"`
}

type mcpResult struct {
	Request jsontext.Value `json:"request"`
	Reply   jsontext.Value `json:"reply"`
}

type dropRequest struct {
	Steps []string `json:"steps"`
}

type answerRequest struct {
	caller.Naming
	Conversation string   `json:"conversation"`
	Text         string   `json:"text"`
	To           []string `json:"to,omitzero"`
	Wait         float64  `json:"wait,omitzero"`
}

type forkRequest struct {
	caller.Naming
	Conversation string `json:"conversation,omitzero"`
	Step         string `json:"step,omitzero"`
	Name         string `json:"name"`
}

type endRequest struct {
	caller.Naming
	Conversation string `json:"conversation"`
}

type named struct {
	Conversation string `json:"conversation"`
}

// A failure is an error as a caller gets it.
type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (f *failure) Error() string { return f.Message }

const (
	codeForbidden   = "forbidden"
	codeInvalid     = "invalid"
	codeProtocol    = "protocol"
	codeUnknown     = "unknown"
	codeUnavailable = "unavailable"
)

type failureResponse struct {
	Error *failure `json:"error"`
}
