package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/terminal"
)

// A Grade says how a part of the protection stands.
type Grade string

// The grades. Only Broken means that the guard does not work.
const (
	Sound  Grade = "ok"
	Weak   Grade = "weak"
	Limit  Grade = "limit"
	Broken Grade = "broken"
)

// A Finding is one line of a [Report].
type Finding struct {
	Grade Grade  `json:"grade"`
	Topic string `json:"topic"`
	Text  string `json:"text"`
}

// A Report says what is and is not protected, and why.
type Report struct {
	Host      string    `json:"host"`
	Workspace string    `json:"workspace"`
	Working   bool      `json:"working"`
	Findings  []Finding `json:"findings"`
}

func (r *Report) add(grade Grade, topic, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{grade, topic, fmt.Sprintf(format, args...)})
}

// Examine reports on a host in a workspace.
func Examine(ctx context.Context, h *host.Host, site host.Site, workspace string) Report {
	r := Report{Host: h.Name, Workspace: workspace}
	r.examineHooks(ctx, h, site)
	if g, err := OpenIn(ctx, site, workspace, func(error) {}); err != nil {
		r.add(Broken, "policy", "every call is stopped: %v", err)
	} else {
		defer g.Close()
		if err := g.engine.Health(ctx); errors.Is(err, engine.StoreFailed) {
			r.add(Broken, "database", "every call is stopped: %v", err)
		}
		r.examinePolicy(g, h)
		r.examineCommands(ctx, g, h)
	}
	if err := h.CheckInstructions(site, workspace); err != nil {
		r.add(Limit, "settings", "we cannot tell which instructions it loads, so each conversation "+
			"takes on the taints of all files: %v", err)
	}
	if overlooked := h.Overlooked(site, workspace); overlooked != nil {
		r.add(Limit, "settings", "our sandbox keeps it from loading %s, so we ask its model to read that",
			host.Some(overlooked))
	}
	for _, limit := range h.Limits {
		r.add(Limit, "unseen", "%s", limit)
	}
	r.Working = !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Grade == Broken })
	return r
}

func (r *Report) examineHooks(ctx context.Context, h *host.Host, site host.Site) {
	obstacles := h.Obstacles(site, r.Workspace)
	if obstacles == nil {
		if err := h.Verdict(ctx, site); errors.Is(err, host.ErrNoVerdict) {
			r.add(Limit, "settings", "%v", err)
		} else if err != nil {
			obstacles = []string{err.Error()}
		}
	}
	for _, obstacle := range obstacles {
		r.add(Broken, "hooks", "nothing is protected: %s", obstacle)
	}
	for _, override := range h.Overrides(site) {
		r.add(Weak, "settings", "%s", override)
	}
	program, state := h.Command(site)
	if state != "" && host.Resolve(state) != host.Resolve(site.State) {
		r.add(Broken, "hooks", `they use another state folder; run "envelope-tool hook doctor --host %s --state %s"`,
			h.Name, terminal.ShellWord(state))
	} else if err := h.Try(ctx, site, r.Workspace); err != nil {
		r.add(Broken, "hooks", "%v", err)
	} else if obstacles == nil {
		r.add(Sound, "hooks", "%s runs them before each tool, from %s, and they stopped a trial call",
			h.Title, h.HooksFile(site))
		if host.Resolve(program) != host.Resolve(site.Program) && program != "" {
			r.add(Weak, "hooks", `they run %s, and not this program; to change that, run "%s"`,
				program, h.InstallCommand(site))
		}
		if exposure := h.Exposure(site); exposure != "" {
			r.add(Limit, "hooks", "%s", exposure)
		}
	}
}

func (r *Report) examinePolicy(g *Guard, h *host.Host) {
	rules := g.engine.Policy()
	if rules.AuditOnly {
		r.add(Weak, "policy", "%s is in audit mode, so it stops nothing", PolicyFile(g.site.State))
	} else {
		r.add(Sound, "policy", "%s guards the file tools, the web and servers' tools", PolicyFile(g.site.State))
	}
	for _, warning := range rules.Warnings() {
		r.add(Weak, "policy", "%s", warning)
	}
	if len(g.options.Gateways) != 0 {
		r.add(Sound, "gateway", "calls to %s are left to the gateway, which must run with --hook",
			strings.Join(g.options.Gateways, ", "))
	}
	if !h.Asks(g.options.Attended) {
		r.add(Limit, "asking", `%s is not asked to prompt you; "envelope-tool hook allow" lets a stopped call through`,
			h.Title)
	}
}
