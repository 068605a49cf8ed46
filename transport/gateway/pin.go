package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Limits on one list, whose pages together must also fit in one message.
const (
	maxPages   = 100
	maxEntries = 10_000
)

// Pin starts each of config's servers, and returns what they say of themselves
// now. It needs no engine. A server that fails keeps its pins in config.Lock,
// and is named in the error; the lock is good either way.
func Pin(ctx context.Context, config Config) (Lock, error) {
	list := config.Servers.list
	found, errs := make([]*pins, len(list)), make([]error, len(list))
	var group sync.WaitGroup
	for i := range list {
		group.Go(func() {
			client := config.client(list[i])
			defer client.Close()
			found[i], errs[i] = survey(ctx, list[i].Name, client, config.logger())
		})
	}
	group.Wait()
	lock := Lock{servers: map[string]*pins{}}
	for i, server := range list {
		if errs[i] != nil {
			found[i], errs[i] = config.Lock.servers[server.Name], fmt.Errorf("server %s: %w", server.Name, errs[i])
		}
		if found[i] != nil {
			lock.servers[server.Name] = found[i]
		}
	}
	return lock, errors.Join(errs...)
}

func survey(ctx context.Context, name string, client *mcpclient.Client, log *slog.Logger) (*pins, error) {
	description, err := client.Describe(ctx)
	if err != nil {
		return nil, err
	}
	p := &pins{Instructions: description.Instructions}
	for _, capability := range mcpwire.Capabilities {
		if description.Capabilities[capability] != nil {
			p.Capabilities = append(p.Capabilities, capability)
		}
	}
	for _, k := range kinds {
		if !p.offers(k.capability) {
			continue
		}
		entries, err := k.fetch(ctx, plainly(client))
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{"": true}
		for i, d := range k.define(entries) {
			if _, nameable := mcpwire.ToolName(name, d.name); !seen[d.name] && (nameable || k != tools) && k.wellFormed(entries[i]) {
				*k.in(p) = append(*k.in(p), entries[i])
			} else {
				log.Warn("left out: it is malformed, repeated, or has a name that a policy cannot hold", "server", name, "kind", k.noun, "name", clip(d.name))
			}
			seen[d.name] = true
		}
	}
	probe := jsonrpc.Object{}
	mcpwire.AddNonce(probe, envelope.NewNonce())
	reply, err := client.Call(ctx, mcpclient.Call{Method: mcpwire.ListTools, Params: probe})
	_, p.Signs = mcpwire.EnvelopeIn(reply)
	return p, errors.Join(err, p.tidy())
}

// An asker sends one request to a server.
type asker func(ctx context.Context, method string, params jsonrpc.Object) (jsonrpc.Reply, error)

// plainly asks with no label, so the answer must go no further than a comparison
// with the pins.
func plainly(client *mcpclient.Client) asker {
	return func(ctx context.Context, method string, params jsonrpc.Object) (jsonrpc.Reply, error) {
		return client.Call(ctx, mcpclient.Call{Method: method, Params: params})
	}
}

// fetch returns all pages of a list, so that no cursor passes to or from the host.
func (k *kind) fetch(ctx context.Context, ask asker) (entries []jsontext.Value, err error) {
	params, size := jsonrpc.Object{}, 0
	for range maxPages {
		reply, err := ask(ctx, k.method, params)
		if err != nil {
			return nil, err
		}
		if code, failed := reply.Code(); failed && code == jsonrpc.CodeMethodNotFound {
			return nil, nil // many servers with resources have no list of templates
		} else if failed {
			return nil, fmt.Errorf("%w: %s gave error %d", mcpclient.Garbled, k.method, code)
		}
		if size += len(reply.Result); size > jsonrpc.MaxBytes {
			break
		}
		page := jsonrpc.Members(reply.Result)
		entries = append(entries, jsonrpc.Elements(page[mcpwire.ContentMember(k.method)])...)
		if len(entries) > maxEntries {
			break
		}
		if params["cursor"] = page["nextCursor"]; jsonrpc.Text(params["cursor"]) == "" {
			return entries, nil
		}
	}
	return nil, fmt.Errorf("%w: a list may have %d entries, %d pages and %d bytes", mcpclient.TooLarge, maxEntries, maxPages, jsonrpc.MaxBytes)
}

// A Change is one difference between two locks.
type Change struct {
	Server string `json:"server"`
	// Kind is tool, prompt, resource, resource template, instructions, capabilities or signing.
	Kind string `json:"kind"`
	// Name is the server's own text.
	Name string `json:"name,omitempty"`
	// How is added, changed or removed.
	How string `json:"how"`
}

const (
	added   = "added"
	changed = "changed"
	removed = "removed"
)

// Changes returns how l differs from an older lock, server by server.
func (l Lock) Changes(old Lock) (changes []Change) {
	servers := slices.AppendSeq(slices.Collect(maps.Keys(l.servers)), maps.Keys(old.servers))
	slices.Sort(servers)
	for _, server := range slices.Compact(servers) {
		before, after := old.of(server), l.of(server)
		if !slices.Equal(before.Capabilities, after.Capabilities) {
			changes = append(changes, Change{Server: server, Kind: "capabilities", How: how(before.Capabilities != nil, after.Capabilities != nil)})
		}
		if before.Signs != after.Signs {
			changes = append(changes, Change{Server: server, Kind: "signing", How: how(before.Signs, after.Signs)})
		}
		if before.Instructions != after.Instructions {
			changes = append(changes, Change{Server: server, Kind: "instructions", How: how(before.Instructions != "", after.Instructions != "")})
		}
		for _, k := range kinds {
			changes = append(changes, k.compare(server, k.define(*k.in(before)), k.define(*k.in(after)))...)
		}
	}
	return changes
}

func how(before, after bool) string {
	switch {
	case !before:
		return added
	case !after:
		return removed
	}
	return changed
}

// compare goes by the first definition of each name, which is the one pinned.
func (k *kind) compare(server string, before, after []definition) (changes []Change) {
	pinned, seen := map[string]string{}, map[string]bool{}
	for _, d := range before {
		pinned[d.name] = d.canonical
	}
	for _, d := range after {
		if was, known := pinned[d.name]; was != d.canonical && !seen[d.name] {
			changes = append(changes, Change{Server: server, Kind: k.noun, Name: d.name, How: how(known, true)})
		}
		seen[d.name] = true
	}
	for _, d := range before {
		if !seen[d.name] {
			changes = append(changes, Change{Server: server, Kind: k.noun, Name: d.name, How: removed})
		}
	}
	return changes
}
