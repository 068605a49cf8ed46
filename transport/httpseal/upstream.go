package httpseal

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/lattice"
)

var errUpstream = errors.New("the handler relayed a server that signs, without that server's envelope: " +
	"pass on the request's " + NonceHeader + " and the response's body as they are")

// An upstream is the server that a handler may be a proxy for. If it signs too,
// its envelope is the only way to learn its labels.
type upstream struct {
	// nonce is the one that the handler is given to pass on.
	nonce []byte
	// varied counts the times that the Vary header named the nonce's header before the handler ran.
	varied int
}

func newUpstream(outer http.Header) upstream {
	return upstream{nonce: envelope.NewNonce(), varied: variesByNonce(outer)}
}

func variesByNonce(header http.Header) int {
	return strings.Count(strings.ToLower(field(header, "Vary")), strings.ToLower(NonceHeader))
}

// unwrap returns what the upstream signed, if the response is its envelope.
// Nothing is verified, since it can only raise our own label.
func (u upstream) unwrap(response *recorder) (*envelope.Unverified, error) {
	inner, err := envelope.Inspect(response.body.Bytes())
	switch answered := err == nil && bytes.Equal(inner.Nonce, u.nonce); {
	case answered && inner.ClaimedParts() != nil:
		return &inner, nil
	case answered || variesByNonce(response.sent) > u.varied:
		return nil, errUpstream
	}
	return nil, nil
}

// labelWithin returns what a body claims, if it is an envelope that is passed on as
// content. Its parts can still be read there. One that cannot be parsed is TOP.
func labelWithin(body []byte) lattice.Label {
	inner, err := envelope.Inspect(body)
	if errors.Is(err, envelope.ErrAbsent) {
		return lattice.Bottom()
	}
	return inner.ClaimedLabel()
}
