package approvals

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"sync/atomic"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
)

// A linkDoor admits whoever first opened the one-time link, until the process ends. They get a bearer
// token and no cookie, since a browser sends a host's cookies to all of its ports.
type linkDoor struct {
	user, key, token string
	spent            atomic.Bool
}

// newLinkDoor also returns the link's fragment, which a browser sends to no server.
func newLinkDoor(mux *http.ServeMux, config Config) (*linkDoor, string) {
	d := &linkDoor{user: config.Local, key: rand.Text(), token: rand.Text()}
	mux.Handle("POST /auth/link", answering(config.Log, d.redeem))
	return d, "#link=" + d.key
}

func (d *linkDoor) redeem(r *http.Request) (map[string]string, error) {
	body, err := readBody[struct {
		Key string `json:"key"`
	}](r)
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare([]byte(body.Key), []byte(d.key)) != 1 || d.spent.Swap(true) {
		return nil, errLink
	}
	return map[string]string{"token": d.token}, nil
}

func (d *linkDoor) enter(r *http.Request) (context.Context, string, error) {
	if !mcpserve.Bears(r, d.token) {
		return nil, "", errLink
	}
	return engine.WithOperator(r.Context(), d.user), d.user, nil
}

func (*linkDoor) approves(context.Context) bool { return true }
