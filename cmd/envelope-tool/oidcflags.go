package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/transport/oidc"
)

// oidcFlags tells a command whose JWTs say who its callers are.
type oidcFlags struct{ config oidc.Config }

func (f *oidcFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.config.Issuer, "oidc-issuer", "",
		"callers sign in with a JWT from the OpenID Connect issuer at this `URL`; its subject is the user")
	flags.StringVar(&f.config.Audience, "oidc-audience", "", "the `NAME` that a JWT must have as its audience")
	flags.StringVar(&f.config.GroupsClaim, "oidc-groups-claim", "",
		"the `CLAIM` of a JWT that lists the user's groups")
	cmd.MarkFlagsRequiredTogether("oidc-issuer", "oidc-audience")
}

func (f *oidcFlags) given() bool { return f.config != oidc.Config{} }

// verifier is nil if none of the flags was given.
func (f *oidcFlags) verifier(ctx context.Context, a *app) (*oidc.Verifier, error) {
	if !f.given() {
		return nil, nil
	}
	if f.config.Issuer == "" {
		return nil, errors.New("--oidc-audience and --oidc-groups-claim need --oidc-issuer")
	}
	config := f.config
	config.Log = slog.New(a.warnings())
	return oidc.New(ctx, config)
}
