package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// listPatience is how long a list waits for a server. After that it goes by
// the last check, which is safe: the host is only ever given the pinned text.
const listPatience = 5 * time.Second

// refresh checks one list of each server against its pins.
func (g *Gateway) refresh(ctx context.Context, k *kind) {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var checks sync.WaitGroup
	for _, s := range g.servers {
		if s.pins.offers(k.capability) {
			checks.Go(func() {
				if _, err := s.check(ctx, k); err != nil {
					s.log.Warn("a list could not be checked, and is given as pinned", "method", k.method, "error", err)
				}
			})
		}
	}
	checks.Wait()
}

// intact returns the pinned definitions that are not known to have changed.
func (s *server) intact(k *kind) []definition {
	differs := s.lastStanding(k).differs
	return slices.DeleteFunc(slices.Clone(s.pinned[k]), func(d definition) bool { return differs[d.name] != "" || s.hides(k, d.name) })
}

func (k *kind) reply(entries []jsontext.Value) jsonrpc.Reply {
	return jsonrpc.Success(jsonrpc.Object{mcpwire.ContentMember(k.method): jsonrpc.Array(entries...)})
}

// renamed returns a copy of a tool or prompt, under the name that the host knows.
func (s *server) renamed(d definition) jsonrpc.Object {
	members := maps.Clone(d.members)
	members["name"] = jsonrpc.String(s.name + separator + d.name)
	return members
}

func (g *Gateway) listTools(ctx context.Context, _ hostRequest) jsonrpc.Reply {
	g.refresh(ctx, tools)
	var entries []jsontext.Value
	holding := g.holdsAny()
	for _, s := range g.servers {
		for _, d := range s.intact(tools) {
			tool := s.renamed(d)
			if name, _ := mcpwire.ToolName(s.name, d.name); g.holds(name) {
				delete(tool, "outputSchema") // clients hold a result to it, and a reference would not fit
			}
			if holding {
				tool["inputSchema"] = admitReferences(tool["inputSchema"])
			}
			entries = append(entries, tool.Encode())
		}
	}
	if holding {
		entries = append(entries, readToolDefinition)
	}
	return tools.reply(entries)
}

func (g *Gateway) listPrompts(ctx context.Context, _ hostRequest) jsonrpc.Reply {
	g.refresh(ctx, prompts)
	var entries []jsontext.Value
	for _, s := range g.servers {
		for _, d := range s.intact(prompts) {
			entries = append(entries, s.renamed(d).Encode())
		}
	}
	return prompts.reply(entries)
}

func (g *Gateway) listTemplates(ctx context.Context, _ hostRequest) jsonrpc.Reply {
	g.refresh(ctx, templates)
	var entries []jsontext.Value
	for _, s := range g.servers {
		for _, d := range s.intact(templates) {
			entries = append(entries, d.members.Encode())
		}
	}
	return templates.reply(entries)
}

func (g *Gateway) listResources(ctx context.Context, request hostRequest) jsonrpc.Reply {
	g.refresh(ctx, resources)
	var entries []jsontext.Value
	for _, s := range g.servers {
		entries = append(entries, g.resourcesOf(ctx, request, s)...)
	}
	return resources.reply(entries)
}

// resourcesOf gives a list that is all pinned for free, since hosts ask for it as
// they start. Any other is content, such as file names: it is called for and
// labelled like a result, or else cut down to its pins.
func (g *Gateway) resourcesOf(ctx context.Context, request hostRequest, s *server) (entries []jsontext.Value) {
	differs := s.lastStanding(resources).differs
	if slices.ContainsFunc(slices.Collect(maps.Values(differs)), func(how string) bool { return how != removed }) {
		if _, listed := g.policy.Sink(mcpwire.MethodName(s.name, resources.method)); listed {
			ctx, cancel := context.WithTimeout(ctx, listPatience)
			defer cancel()
			labelled, err := resources.fetch(ctx, func(ctx context.Context, method string, params jsonrpc.Object) (jsonrpc.Reply, error) {
				return g.read(ctx, request, methodCall(s, method, params))
			})
			if err == nil {
				return slices.DeleteFunc(labelled, func(entry jsontext.Value) bool { return !resources.wellFormed(entry) })
			}
		}
		s.report(Change{Kind: resources.noun, How: changed})
	}
	for _, d := range s.intact(resources) {
		entries = append(entries, d.members.Encode())
	}
	return entries
}
