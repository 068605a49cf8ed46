package main

import (
	"context"
	"log/slog"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/sanitize"
	"github.com/labelseal/labelseal/guard"
	"github.com/labelseal/labelseal/transport/listener"
	"github.com/labelseal/labelseal/transport/serve"
)

type serveFlags struct {
	sanitizers sanitizerFlags
	listen     listenFlags
	engine     engineFlags
	policy     string
}

func (a *app) serveCommand() *cobra.Command {
	f := serveFlags{engine: engineFlags{mayStartStore: true}}
	cmd := &cobra.Command{
		Use:   "serve --policy P [--listen PORT]",
		Short: "Decide on the tool calls of an agent in any language",
		Long: `Offer the guard's steps as a JSON API, on stdio or over HTTP. The Python and
TypeScript packages start this command themselves, or take its URL. The tools
run in the caller, and the policy is read once, at the start.`,
		Example: "  envelope-tool serve --policy policy.yaml --listen 8940 --audit audit.jsonl",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.runServe(cmd.Context(), &f) },
	}
	cmd.Flags().StringVar(&f.policy, "policy", "", "the policy `FILE`")
	cmd.Flags().StringVar(&f.engine.audit, "audit", "",
		"append a JSON line for each result and decision to this `FILE`")
	f.sanitizers.register(cmd)
	f.listen.register(cmd)
	f.listen.callers.register(cmd)
	f.engine.register(cmd)
	f.engine.registerLasting(cmd)
	f.engine.registerLife(cmd)
	requireFlags(cmd, "policy")
	return cmd
}

func (a *app) runServe(ctx context.Context, f *serveFlags) (err error) {
	if err := f.listen.check(); err != nil {
		return err
	}
	config := serve.Config{Version: buildVersion(), Log: slog.New(a.warnings())}
	if config.Tools, err = f.loadSanitizers(a); err != nil {
		return err
	}
	settings := engine.Config{RenderParts: serve.RenderParts}
	if settings.Policy, err = policy.Load(f.policy); err != nil {
		return err
	}
	f.engine.warnOfReviews(settings.Policy)
	// The live heap is a few megabytes, so a tenth of the CPU would go to collecting it. These pages are never touched.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)
	ctx, stop := untilStopped(ctx)
	defer stop()
	eng, closeEngine, err := f.engine.open(ctx, settings)
	if err != nil {
		return err
	}
	defer closeEngine()
	config.Engine = eng
	s, err := serve.New(config)
	if err != nil {
		return err
	}
	if f.listen.address != "" {
		routes := listener.Routes{API: s.Handler, Health: eng.Health}
		return f.listen.serve(ctx, a, &f.engine.trustFlags, "serve", routes)
	}
	return s.ServeStdio(ctx, a.stdin, a.stdout)
}

func (f *serveFlags) loadSanitizers(a *app) (tools []guard.Tool, _ error) {
	loaded, err := f.sanitizers.load(a)
	if err != nil {
		return nil, err
	}
	for _, one := range loaded {
		sanitizer, err := sanitize.New(one.Sealer, one.Declaration, one.Func)
		if err != nil {
			return nil, err
		}
		declared, _ := capability.InspectDeclaration(one.Declaration) // New has read it
		tools = append(tools, guard.Sanitizer(declared.Tool, one.Description, sanitizer))
	}
	return tools, nil
}
