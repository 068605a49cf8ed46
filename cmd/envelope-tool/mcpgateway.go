package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/gateway"
	"github.com/labelseal/labelseal/transport/listener"
)

type gatewayFlags struct {
	servers         serverFlags
	sanitizers      sanitizerFlags
	listen          listenFlags
	engine          engineFlags
	policy, session string
	wait            time.Duration
	fresh, hook     bool
}

func (a *app) mcpGatewayCommand() *cobra.Command {
	f := gatewayFlags{engine: engineFlags{mayStartStore: true}}
	cmd := &cobra.Command{
		Use:   "gateway --config mcp.json --policy P (--session NAME | --fresh-session | --hook | --listen PORT)",
		Short: "Serve several MCP servers as one, and gate their calls",
		Long: `Serve the servers in mcp.json as one, on stdio or over streamable HTTP. Each
result is labelled before the host gets it, and each call is checked first.
Server N's tool t is N/t in the policy, and N__t to the host.

Over HTTP, each request names its session in the ` + gateway.SessionHeader + ` header.
A session that is not named, does not exist, or is replaced while the gateway
runs, is TOP. POST /sessions starts one, DELETE /sessions/NAME ends it, and
GET /readyz says whether the gateway can work.`,
		Example: `  envelope-tool mcp gateway --config mcp.json --policy policy.yaml --session mcp
  envelope-tool mcp gateway --config mcp.json --policy policy.yaml --listen 8930 --audit audit.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runGateway(cmd.Context(), &f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.policy, "policy", "", "the policy `FILE`, which is read again when it changes")
	flags.StringVar(&f.session, "session", "", "carry on the session of this `NAME`")
	flags.BoolVar(&f.fresh, "fresh-session", false,
		"start a clean session; safe only if the host starts a gateway for each conversation, and never restarts it")
	flags.StringVar(&f.engine.audit, "audit", "",
		"append a JSON line for each result, decision and warning to this `FILE`")
	flags.BoolVar(&f.hook, "hook", false,
		`share each conversation's session with the hooks of "hook install --gateway"`)
	flags.DurationVar(&f.wait, "wait", 0, "how long a call may wait for an approver, at a sink with on_deny: review")
	f.servers.register(cmd)
	f.sanitizers.register(cmd)
	f.listen.register(cmd)
	f.listen.callers.register(cmd)
	f.engine.register(cmd)
	f.engine.registerLasting(cmd)
	f.engine.registerLife(cmd)
	requireFlags(cmd, "policy")
	return cmd
}

func (f *gatewayFlags) check() error {
	switch overHTTP := f.listen.address != ""; {
	case f.hook && (overHTTP || f.fresh || f.session != ""):
		return errors.New("with --hook, the hooks name the session; leave out --session, --fresh-session and --listen")
	case f.engine.life != 0 && !overHTTP && !f.fresh:
		return errors.New(`this gateway starts no session; give --session-ttl to "session new"`)
	case f.hook:
	case overHTTP && (f.fresh || f.session != ""):
		return errors.New("with --listen, the " + gateway.SessionHeader +
			" header names the session; leave out --session and --fresh-session")
	case !overHTTP && f.fresh == (f.session != ""):
		return errors.New("give either --session NAME or --fresh-session, or --listen to serve HTTP")
	case f.session != "":
		f.session = strings.TrimSpace(f.session)
		if err := names.CheckSession(f.session); err != nil {
			return fmt.Errorf("--session: %w", err)
		}
	}
	if f.wait < 0 {
		return errors.New("--wait cannot be negative")
	}
	return f.listen.check()
}

// load reads the files that the flags name.
func (f *gatewayFlags) load(a *app) (config gateway.Config, settings engine.Config, err error) {
	config, pinned, err := f.servers.load(a, &f.engine.trustFlags)
	if err == nil {
		err = config.Servers.CheckCallers(f.listen.address != "", f.listen.callers.given())
	}
	if err != nil {
		return config, settings, err
	}
	if config.Sanitizers, err = f.sanitizers.load(a); err != nil {
		return config, settings, err
	}
	settings = engine.Config{RenderParts: gateway.RenderParts, Observe: logTrouble(config.Log), FixedTools: true}
	if settings.Policy, err = policy.Load(f.policy); err != nil {
		return config, settings, err
	}
	if settings.Policy.AuditOnly && isOldDraft(f.policy) {
		return config, settings, fmt.Errorf(`%s is still in the audit mode that "mcp init" used to draft, so it stops `+
			`nothing; change that line to "mode: enforce", or to a bare "mode: audit" to keep it`, f.policy)
	}
	config.Wait = f.wait
	config.Amend = func(rules engine.Policy) engine.Policy {
		return gateway.GuardOwnFiles(rules, f.servers.config, config.State, f.policy, f.servers.lockPath())
	}
	settings.Policy = config.Amend(settings.Policy)
	if !pinned {
		return config, settings, fmt.Errorf(
			`%s does not exist, so every tool would be withheld; run "envelope-tool mcp pin --config %s"`,
			f.servers.lockPath(), f.servers.config)
	}
	f.engine.warnOfReviews(settings.Policy)
	return config, settings, nil
}

func (a *app) runGateway(ctx context.Context, f *gatewayFlags) error {
	if err := f.check(); err != nil {
		return err
	}
	config, settings, err := f.load(a)
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(ctx)
	defer stop()
	eng, closeEngine, err := f.engine.open(ctx, settings)
	if err != nil {
		return err
	}
	defer closeEngine()
	if config.Engine = eng; f.engine.trail != nil {
		config.Log = slog.New(slog.NewMultiHandler(a.warnings(), f.engine.trail.Handler()))
	}
	g, err := gateway.New(config)
	if err != nil {
		return err
	}
	defer g.Close()
	if isRegular(f.policy) {
		go g.FollowPolicy(ctx, f.policy)
	}
	if f.listen.address != "" {
		return f.listen.serve(ctx, a, &f.engine.trustFlags, "gateway",
			listener.Routes{MCP: g.Handler, Sessions: g.SessionsHandler, Health: eng.Health})
	}
	if f.hook {
		return a.serveHooked(ctx, g, &f.engine)
	}
	session, err := a.gatewaySession(ctx, eng, f)
	if err != nil {
		return err
	}
	return g.ServeStdio(ctx, session, a.stdin, a.stdout)
}

// isOldDraft reports whether a policy's mode is the one that earlier releases drafted, which nobody chose.
func isOldDraft(path string) bool {
	if !isRegular(path) {
		return false
	}
	text, _ := os.ReadFile(path) // it has just been loaded
	return strings.Contains(string(text), "\nmode: audit # audit only records denials; enforce also stops the calls")
}

// isRegular is false for a pipe, which can be read only once.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// gatewaySession never makes a named session: a restart would then clean it.
func (a *app) gatewaySession(ctx context.Context, eng *engine.Engine, f *gatewayFlags) (*engine.Session, error) {
	if f.fresh {
		name := "mcp-" + strings.ToLower(rand.Text()[:12])
		a.note("the session is %s", name)
		return eng.NewSession(ctx, name)
	}
	_, err := eng.Describe(ctx, f.session)
	if errors.Is(err, engine.UnknownSession) {
		a.note(`warning: there is no session %s, so the context is TOP; `+
			`run "envelope-tool session new %[1]s", and start a new conversation`, f.session)
		err = nil
	}
	return eng.Session(f.session), err
}

// logTrouble shows denials and TOP results where a host keeps its servers' logs.
func logTrouble(log *slog.Logger) func(context.Context, engine.Event) {
	return func(ctx context.Context, event engine.Event) {
		if event.Reason != "" && event.Kind != engine.ReadEvent {
			log.WarnContext(ctx, string(event.Kind),
				"outcome", event.Outcome, "reason", event.Reason, "tool", event.Tool, "id", event.ID)
		}
	}
}
