package main

import (
	"context"
	"errors"
	"os"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/hook"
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
	tickets, err := hook.OpenTickets(ctx, state)
	if err != nil {
		return err
	}
	defer tickets.Close()
	return g.ServePlaced(ctx, tickets.Place, a.stdin, a.stdout)
}
