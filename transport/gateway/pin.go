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
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/hostconfig"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// Limits on one list, whose pages together must also fit in one message.
const (
	maxPages   = 1000
	maxEntries = 10_000
)

// Pin starts each of config's servers, and returns what they say of themselves
// now. It needs no engine. A server or list that fails keeps its pins in
// config.Lock, and is named in the error; the lock is good either way.
//
// If only names some servers, the others keep their pins and are not started.
func Pin(ctx context.Context, config Config, only ...string) (Lock, error) {
	if len(only) != 0 {
		return pinOnly(ctx, config, only)
	}
	file, kept := config.Servers.file, maps.Clone(config.Lock.servers)
	maps.DeleteFunc(kept, func(name string, _ *pins) bool {
		return file.Stopped[name] == nil && !slices.Contains(file.Elsewhere, name)
	})
	lock, errs := config.pin(ctx, config.Servers.list, kept)
	return lock, errors.Join(append(file.Faults(), errs...)...)
}

func pinOnly(ctx context.Context, config Config, servers []string) (Lock, error) {
	var list []mcpclient.Config
	for _, name := range slices.Compact(slices.Sorted(slices.Values(servers))) {
		server, err := config.Servers.named(name)
		if err != nil {
			return config.Lock, err
		}
		list = append(list, server)
	}
	lock, errs := config.pin(ctx, list, config.Lock.servers)
	return lock, errors.Join(errs...)
}

// pin returns a lock of the kept pins, and of what these servers say.
func (c Config) pin(ctx context.Context, list []mcpclient.Config, kept map[string]*pins) (Lock, []error) {
	found, errs := make([]*pins, len(list)), make([]error, len(list))
	var group sync.WaitGroup
	for i, entry := range list {
		group.Go(func() {
			s := survey{
				name: entry.Name, client: c.client(ctx, entry), log: c.logger().With("server", entry.Name),
				old: c.Lock.of(entry.Name), after: c.Servers.entry(entry.Name).PinAfter,
			}
			defer s.client.Close()
			found[i], errs[i] = s.run(ctx)
		})
	}
	group.Wait()
	lock := Lock{servers: map[string]*pins{}}
	maps.Copy(lock.servers, kept)
	for i, server := range list {
		if errs[i] != nil {
			errs[i] = fmt.Errorf("server %s: %w", server.Name, errs[i])
		}
		if found[i] == nil {
			found[i] = c.Lock.servers[server.Name]
		}
		if found[i] != nil {
			lock.servers[server.Name] = found[i]
		}
	}
	return lock, errs
}

// Servers returns the names of the servers that are pinned, in order.
func (l Lock) Servers() []string { return slices.Sorted(maps.Keys(l.servers)) }

// A survey asks one server what it has.
type survey struct {
	name   string
	client *mcpclient.Client
	log    *slog.Logger
	old    *pins
	after  []hostconfig.Call
}

// run returns nil if the server told us nothing. Otherwise an error names the lists that failed.
func (s survey) run(ctx context.Context) (*pins, error) {
	description, err := s.client.Describe(ctx)
	if err != nil {
		return nil, err
	}
	p := &pins{Instructions: description.Instructions, Signs: s.old.Signs}
	for _, capability := range mcpwire.Capabilities {
		if description.Capabilities[capability] != nil {
			p.Capabilities = append(p.Capabilities, capability)
		}
	}
	probe := jsonrpc.Object{}
	mcpwire.AddNonce(probe, envelope.NewNonce())
	reply, err := s.client.Call(ctx, mcpclient.Call{Method: mcpwire.ListTools, Params: probe})
	if err == nil {
		_, p.Signs = mcpwire.EnvelopeIn(reply)
	}
	errs, answered := []error{err}, false
	for _, k := range kinds {
		if !p.offers(k.capability) {
			continue
		}
		if *k.in(p), err = s.list(ctx, k); err != nil {
			*k.in(p), errs = *k.in(s.old), append(errs, fmt.Errorf("its %ss could not be listed: %w", k.noun, err))
		}
		answered = answered || err == nil
	}
	if err = errors.Join(errs...); err != nil && !answered {
		return nil, errs[len(errs)-1]
	}
	return p, err
}

// list returns the entries that can be pinned. For tools, that includes those which the server
// offers only after the calls that its config entry lists.
func (s survey) list(ctx context.Context, k *kind) (pinned []jsontext.Value, err error) {
	entries, err := k.fetch(ctx, plainly(s.client))
	if err != nil {
		return nil, err
	}
	usable, unusable := k.sift(s.name, entries)
	for _, name := range unusable {
		s.log.Warn("left out: it is malformed, repeated, or has a name that a policy cannot hold",
			"kind", k.noun, "name", clip(name))
	}
	for _, d := range usable {
		if k == tools && needsTasks(d) {
			s.log.Warn("not listed: it can be called only as a task, which the gateway refuses", "name", d.name)
		}
		pinned = append(pinned, d.raw)
	}
	for i := 0; k == tools && i < len(s.after); i++ {
		later, err := s.toolsAfter(ctx, s.after[i])
		if err != nil {
			return nil, err
		}
		usable, _ = k.sift(s.name, append(pinned, later...))
		for _, d := range usable[len(pinned):] {
			pinned = append(pinned, d.raw)
		}
	}
	return pinned, nil
}

func (s survey) toolsAfter(ctx context.Context, call hostconfig.Call) ([]jsontext.Value, error) {
	params := jsonrpc.Object{"name": jsonrpc.String(call.Tool), "arguments": jsonrpc.Members(call.Arguments).Encode()}
	reply, err := plainly(s.client)(ctx, mcpwire.CallTool, params)
	if err != nil {
		return nil, err
	}
	if reply.Error != nil || jsonrpc.IsTrue(jsonrpc.Members(reply.Result)["isError"]) {
		return nil, fmt.Errorf(`the call of %s under "pinAfter" failed`, names.Quote(call.Tool))
	}
	return tools.fetch(ctx, plainly(s.client))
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
//
// An empty cursor is a cursor like any other, but some servers end a list with
// it. They give that away by refusing it, or by starting again.
func (k *kind) fetch(ctx context.Context, ask asker) (entries []jsontext.Value, err error) {
	params, size := jsonrpc.Object{}, 0
	for range maxPages {
		reply, err := ask(ctx, k.method, params)
		if err != nil {
			return nil, err
		}
		mayHaveEnded := string(params["cursor"]) == `""`
		code, failed := reply.Code()
		page := jsonrpc.Members(reply.Result)
		content := page[mcpwire.ContentMember(k.method)]
		more := jsonrpc.Elements(content)
		isBlank := len(more) == 0 && jsonrpc.Text(page["nextCursor"]) == ""
		switch {
		case failed && code == jsonrpc.CodeMethodNotFound && params["cursor"] == nil:
			return nil, nil // many servers with resources have no list of templates
		case mayHaveEnded && (failed || isBlank || k.repeats(entries, more)):
			return entries, nil
		case failed:
			return nil, fmt.Errorf("%w: %s gave error %d", mcpclient.Garbled, k.method, code)
		case content != nil && content.Kind() != '[' && content.Kind() != 'n':
			return nil, fmt.Errorf("%w: %s gave no list", mcpclient.Garbled, k.method)
		}
		entries, size = append(entries, more...), size+len(reply.Result)
		if size > jsonrpc.MaxBytes || len(entries) > maxEntries {
			break
		}
		if params["cursor"] = page["nextCursor"]; params["cursor"].Kind() != '"' && params["cursor"].Kind() != '0' {
			return entries, nil
		}
	}
	return nil, fmt.Errorf("%w: a list may have %d entries, %d pages and %d bytes",
		mcpclient.TooLarge, maxEntries, maxPages, jsonrpc.MaxBytes)
}

// repeats reports whether a page begins with an entry that we have.
func (k *kind) repeats(entries, page []jsontext.Value) bool {
	if len(page) == 0 {
		return false
	}
	first := jsonrpc.Text(jsonrpc.Members(page[0])[k.key])
	return slices.ContainsFunc(entries, func(entry jsontext.Value) bool {
		return jsonrpc.Text(jsonrpc.Members(entry)[k.key]) == first
	})
}
