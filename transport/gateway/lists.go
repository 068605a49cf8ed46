package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpserve"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// listPatience is how long a list waits for a server. After that it goes by
// the last check, which is safe: the host is only ever given the pinned text.
const listPatience = 5 * time.Second

// refresh checks one list of each server against its pins.
func (g *Gateway) refresh(ctx context.Context, p party, k *kind) {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var checks sync.WaitGroup
	for _, s := range g.servers {
		if s.pins.offers(k.capability) {
			checks.Go(func() {
				err := s.channels.use(ctx, s.channels.lister(p, k), func(ctx context.Context, ch *channel) error {
					_, err := s.check(ctx, ch, k)
					return err
				})
				if err != nil {
					s.log.Warn("a list could not be checked, and is given as pinned", "method", k.method, "error", err)
				}
			})
		}
	}
	checks.Wait()
}

// intact returns the pinned definitions that are not known to have changed. That includes a tool
// which the server offers only after some other call, since the host may never list again.
func (s *server) intact(p party, k *kind) []definition {
	differs := s.channels.find(s.channels.lister(p, k)).lastStanding(k).differs
	return slices.DeleteFunc(slices.Clone(s.served[k]), func(d definition) bool {
		return differs[d.name] != "" && (differs[d.name] != removed || k != tools || s.entry.PinAfter == nil)
	})
}

// A share is one server's part of a list.
type share struct {
	server  *server
	entries []jsontext.Value
	size    int
}

// list joins the servers' entries. If the result is too long for a host on stdio, the largest
// entries of the largest server are left out.
func (g *Gateway) list(k *kind, request hostRequest, of func(*server) []jsontext.Value) (entries []jsontext.Value) {
	const roomForOurOwn = 64 << 10
	shares, total := make([]*share, len(g.servers)), 0
	for i, s := range g.servers {
		shares[i] = &share{server: s, entries: of(s)}
		for _, entry := range shares[i].entries {
			shares[i].size += len(entry) + 1
		}
		total += shares[i].size
	}
	for request.Header == nil && total > mcpserve.MaxLine-roomForOurOwn {
		most := slices.MaxFunc(shares, func(a, b *share) int { return a.size - b.size })
		slices.SortStableFunc(most.entries, func(a, b jsontext.Value) int { return len(a) - len(b) })
		last := len(most.entries) - 1
		freed := len(most.entries[last]) + 1
		most.entries, most.size, total = most.entries[:last], most.size-freed, total-freed
		most.server.report("left out: its largest entries, as the list is too long for the host", Change{Kind: k.noun})
	}
	for _, one := range shares {
		entries = append(entries, one.entries...)
	}
	return entries
}

func (k *kind) reply(entries []jsontext.Value) jsonrpc.Reply {
	return jsonrpc.Success(jsonrpc.Object{mcpwire.ContentMember(k.method): jsonrpc.Array(entries...)})
}

// renamed returns a copy of a tool or prompt, under the name that the host knows.
func (s *server) renamed(k *kind, d definition) jsonrpc.Object {
	members := maps.Clone(d.members)
	members["name"] = jsonrpc.String(k.hostName(s.name, d.name))
	return members
}

func (g *Gateway) listTools(ctx context.Context, request hostRequest) jsonrpc.Reply {
	p := request.party(ctx)
	g.refresh(ctx, p, tools)
	entries := g.list(tools, request, func(s *server) (entries []jsontext.Value) {
		for _, d := range s.intact(p, tools) {
			tool := s.renamed(tools, d)
			name, _ := mcpwire.ToolName(s.name, d.name)
			g.advise(tool, name)
			entries = append(entries, tool.Encode())
		}
		return entries
	})
	for _, s := range g.sanitizers {
		entries = append(entries, s.definition())
	}
	return tools.reply(append(entries, g.ownTools()...))
}

func (g *Gateway) listPrompts(ctx context.Context, request hostRequest) jsonrpc.Reply {
	p := request.party(ctx)
	g.refresh(ctx, p, prompts)
	return prompts.reply(g.list(prompts, request, func(s *server) (entries []jsontext.Value) {
		for _, d := range s.intact(p, prompts) {
			entries = append(entries, s.renamed(prompts, d).Encode())
		}
		return entries
	}))
}

func (g *Gateway) listTemplates(ctx context.Context, request hostRequest) jsonrpc.Reply {
	p := request.party(ctx)
	g.refresh(ctx, p, templates)
	return templates.reply(g.list(templates, request, func(s *server) []jsontext.Value {
		return encodeAll(s.intact(p, templates))
	}))
}

func (g *Gateway) listResources(ctx context.Context, request hostRequest) jsonrpc.Reply {
	g.refresh(ctx, request.party(ctx), resources)
	return resources.reply(g.list(resources, request, func(s *server) []jsontext.Value {
		return encodeAll(g.resourcesOf(ctx, request, s))
	}))
}

func encodeAll(definitions []definition) (entries []jsontext.Value) {
	for _, d := range definitions {
		entries = append(entries, d.members.Encode())
	}
	return entries
}

// resourcesOf gives a list that is all pinned for free, since hosts ask for it as
// they start. Any other is content, such as file names: it is called for and
// labelled like a result, or else cut down to its pins.
func (g *Gateway) resourcesOf(ctx context.Context, request hostRequest, s *server) []definition {
	p := request.party(ctx)
	differs := s.channels.find(p).lastStanding(resources).differs
	if slices.ContainsFunc(slices.Collect(maps.Values(differs)), func(how string) bool { return how != removed }) {
		if _, listed := g.engine.Policy().Sink(mcpwire.MethodName(s.name, resources.method)); listed {
			ctx, cancel := context.WithTimeout(ctx, listPatience)
			defer cancel()
			ask := func(ctx context.Context, method string, params jsonrpc.Object) (jsonrpc.Reply, error) {
				return g.read(ctx, request, methodCall(s, method, params))
			}
			if labelled, err := resources.fetch(ctx, ask); err == nil {
				usable, _ := resources.sift(s.name, labelled)
				return resources.mendAll(usable)
			}
		}
		s.report(differsFromLock, Change{Kind: resources.noun, How: changed})
	}
	return s.intact(p, resources)
}
