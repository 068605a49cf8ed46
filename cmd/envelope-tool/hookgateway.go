package main

import (
	"context"
	"errors"
	"os"

	"github.com/labelseal/labelseal/internal/coding/hook"
	"github.com/labelseal/labelseal/transport/gateway"
)

// serveHooked judges each call in the session of the conversation that made it.
func (a *app) serveHooked(ctx context.Context, g *gateway.Gateway, f *engineFlags) error {
	if f.storeURL() != "" || f.namespace != "" || os.Getenv("LABELSEAL_NAMESPACE") != "" {
		return errors.New("the hooks keep their sessions in the state folder, " +
			"so --hook takes no --store or --namespace")
	}
	state, err := f.stateDir()
	if err != nil {
		return err
	}
	handoffs, err := hook.OpenHandoffs(ctx, state)
	if err != nil {
		return err
	}
	defer handoffs.Close()
	return g.ServePlaced(ctx, handoffs.Place, a.stdin, a.stdout)
}
