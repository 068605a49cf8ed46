package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/cmd/envelope-tool/internal/keyspec"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/approvals"
	"github.com/labelseal/labelseal/transport/listener"
)

const maxSecretBytes = 4096

type reviewServeFlags struct {
	engine engineFlags
	oidc   oidcFlags
	signIn approvals.OIDC
	ttl    time.Duration

	listen, url, key, policy, clientSecret, webhook, webhookSecret string
}

func (a *app) reviewServeCommand() *cobra.Command {
	f := reviewServeFlags{engine: engineFlags{mayStartStore: true}}
	cmd := &cobra.Command{
		Use:   "serve [--key KEY] [--listen PORT]",
		Short: "Let approvers answer on a page, or over HTTP",
		Long: `Serve a page and a JSON API on which people approve and reject what waits. The
service signs with its own key, so they need neither a key nor the database.

Without --oidc-issuer it listens only on loopback, and prints a link that works
once. With it, people sign in, and --approver says which of them may answer.`,
		Example: "  envelope-tool review serve --key approver.jwk --audit approvals.jsonl",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(cmd.Flags().Changed); err != nil {
				return err
			}
			return a.runReviewServe(cmd.Context(), &f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "8950", "serve HTTP at `[HOST:]PORT`; HOST defaults to 127.0.0.1")
	flags.StringVar(&f.key, "key", "", signerUsage+", enrolled as an approver")
	flags.DurationVar(&f.ttl, "ttl", approvals.DefaultTTL, "how long a signed approval waits to be used")
	flags.StringVar(&f.engine.audit, "audit", "", "append a JSON line for each approval and rejection to this `FILE`")
	flags.StringVar(&f.policy, "policy", "", "with OIDC, the policy `FILE` whose groups say who may read a review")
	flags.StringVar(&f.webhook, "webhook", "", "post the id and the link of each review to this `URL`")
	flags.StringVar(&f.webhookSecret, "webhook-secret-file", "", "the `FILE` with the secret that signs each post")
	flags.StringVar(&f.url, "public-url", "", "with OIDC, the `URL` at which browsers find this service")
	flags.StringArrayVar(&f.signIn.Approvers, "approver", nil,
		"with OIDC, a `USER` or group:NAME who may answer; repeat for more")
	flags.StringVar(&f.signIn.ClientID, "oidc-client-id", "", "the page's client `ID` at the issuer")
	flags.StringVar(&f.clientSecret, "oidc-client-secret-file", "", "the `FILE` with that client's secret")
	flags.StringArrayVar(&f.signIn.Scopes, "oidc-scope", nil,
		"a `SCOPE` for the page to ask for besides openid; repeat for more")
	f.oidc.register(cmd)
	f.engine.register(cmd)
	f.engine.registerRefresh(cmd)
	cmd.MarkFlagsRequiredTogether("webhook", "webhook-secret-file")
	return cmd
}

func (f *reviewServeFlags) check(given func(flag string) bool) error {
	for _, pair := range [][2]string{
		{"ttl", "key"},
		{"oidc-issuer", "approver"},
		{"approver", "oidc-issuer"},
		{"policy", "oidc-issuer"},
		{"public-url", "oidc-issuer"},
		{"oidc-client-id", "oidc-issuer"},
		{"oidc-client-secret-file", "oidc-client-id"},
		{"oidc-scope", "oidc-client-id"},
	} {
		if given(pair[0]) && !given(pair[1]) {
			return fmt.Errorf("--%s needs --%s", pair[0], pair[1])
		}
	}
	switch host, _, _ := net.SplitHostPort(strings.TrimSpace(f.listen)); {
	case host != "" && !names.IsLoopback(host) && !f.oidc.given():
		return errors.New("--listen: without --oidc-issuer, approvals are served only on loopback")
	case f.ttl < time.Second:
		return errors.New("--ttl must be a second or more")
	case f.key != "" && !f.engine.configured():
		return errors.New("an approval is checked against the trust file; " +
			"give --trust and --pin, or set LABELSEAL_TRUST and LABELSEAL_PIN")
	}
	return nil
}

func (a *app) runReviewServe(ctx context.Context, f *reviewServeFlags) error {
	ctx, stop := untilStopped(ctx)
	defer stop()
	config, err := f.config(ctx, a)
	if err != nil {
		return err
	}
	var hook *approvals.Webhook
	if f.webhook != "" {
		secret, err := readSecret(f.webhookSecret, maxSecretBytes)
		if err != nil {
			return err
		}
		if hook, err = approvals.NewWebhook(f.webhook, secret); err != nil {
			return err
		}
	}
	var settings engine.Config
	if f.policy != "" {
		if settings.Policy, err = policy.Load(f.policy); err != nil {
			return err
		}
	}
	eng, closeEngine, err := f.engine.open(ctx, settings)
	if err != nil {
		return err
	}
	defer closeEngine()
	unused, _ := listener.ParseToken(rand.Text()) // the service checks its own callers
	l, err := listener.Listen(listener.Config{Address: f.listen, Token: unused, Log: config.Log})
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	config.Engine = eng
	config.URL = cmp.Or(f.url, strings.TrimSuffix(l.URL(), "/mcp"))
	service, err := approvals.New(ctx, config)
	if err != nil {
		return err
	}
	var notifying sync.WaitGroup
	defer notifying.Wait()
	defer stop()
	if hook != nil {
		notifying.Go(func() { service.Notify(ctx, hook) })
	}
	link := service.Link()
	err = a.report(map[string]string{"url": link}, func(w io.Writer) { fmt.Fprintln(w, "Open", link) })
	if err != nil {
		return err
	}
	return l.Serve(ctx, listener.Routes{Site: service, Health: eng.Health})
}

func (f *reviewServeFlags) config(ctx context.Context, a *app) (config approvals.Config, err error) {
	config = approvals.Config{TTL: f.ttl, Log: slog.New(a.warnings())}
	if f.key == "" {
		a.note(`without --key, only calls whose sink has "on_deny: ask" can be approved`)
	} else if config.Key, err = keyspec.Signer(f.key); err != nil {
		return config, err
	}
	if !f.oidc.given() {
		local, err := user.Current()
		if err != nil {
			return config, fmt.Errorf("the record must name the local user: %w", err)
		}
		config.Local = local.Username
		return config, nil
	}
	if f.clientSecret != "" {
		secret, err := readSecret(f.clientSecret, maxSecretBytes)
		if err != nil {
			return config, err
		}
		f.signIn.ClientSecret = func() string { return secret }
	}
	config.OIDC = &f.signIn
	f.signIn.Verifier, err = f.oidc.verifier(ctx, a)
	return config, err
}
