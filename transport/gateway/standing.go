package gateway

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/hostconfig"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// maxReported bounds what is remembered, and so logged, of one server's changes.
const maxReported = 256

// httpShelfLife is how long a check of a server over HTTP holds. Such a server
// can be replaced with no sign of it on the wire.
const httpShelfLife = 2 * time.Second

const (
	errWithheld refusal = "its description has changed since it was pinned, so it is withheld"
	errRemoved  refusal = "the server does not offer it now"
)

// What the log says of a change.
const (
	differsFromLock = `withheld: it differs from the lock file; review it with "envelope-tool mcp pin"`
	addsNoText      = `served as pinned: it has changed, but has no new text; review it with "envelope-tool mcp pin"`
	addedMidway     = `withheld: the server added it while it ran. Pin the server again; ` +
		`if a call adds it, first list that call under "pinAfter" in the server's entry`
	notOffered = "the server does not offer it now, though it is pinned"
)

// A server is one of the servers behind the gateway.
type server struct {
	name     string
	channels *pool
	log      *slog.Logger
	entry    hostconfig.Server
	pins     *pins
	remote   bool
	// served is what a host may be given of pinned, in a shape that it will take.
	pinned, served map[*kind][]definition

	mutex    sync.Mutex
	reported map[Change]bool
}

// A standing is the result of comparing one of a server's lists with its pins.
type standing struct {
	edition int64
	checked time.Time
	digest  [sha256.Size]byte
	// differs describes the change, for each name that can no longer be served as it was pinned.
	differs map[string]string
}

// addServers prepares each server of config, and starts none.
func (g *Gateway) addServers(config Config) {
	for _, fault := range config.Servers.stopped() {
		config.logger().Warn(fault.Error())
	}
	for _, warning := range config.Servers.Warnings() {
		config.logger().Warn(warning)
	}
	for _, entry := range config.Servers.list {
		g.servers = append(g.servers, newServer(config, labelling(entry, g.engine.Policy())))
	}
	g.byName = map[*kind]map[string]served{tools: index(g.servers, tools), prompts: index(g.servers, prompts)}
}

func newServer(config Config, entry mcpclient.Config) *server {
	access := config.access(entry)
	s := &server{
		name: entry.Name, channels: newPool(access), log: config.logger().With("server", entry.Name),
		entry: access.entry, pins: config.Lock.of(entry.Name), remote: entry.IsRemote(),
		pinned: map[*kind][]definition{}, served: map[*kind][]definition{},
		reported: map[Change]bool{},
	}
	for _, k := range kinds {
		s.pinned[k] = k.define(*k.in(s.pins))
		s.served[k] = slices.DeleteFunc(k.mendAll(s.pinned[k]), func(d definition) bool {
			return jsonrpc.DeeperThan(maxEntryDepth, d.raw) ||
				k == tools && (s.entry.Hides(d.name) || needsTasks(d) || s.rejectsHeaders(d))
		})
	}
	if config.Lock.servers[entry.Name] == nil {
		s.log.Warn(`withheld: the server is not pinned; run "envelope-tool mcp pin"`)
	}
	return s
}

// rejectsHeaders reports whether MCP has a client leave a tool out, for the headers that it asks for.
func (s *server) rejectsHeaders(tool definition) bool {
	if s.entry.URL == "" {
		return false
	}
	err := mcpwire.CheckMirrors(tool.members["inputSchema"])
	if err != nil {
		s.report("left out: "+err.Error(), Change{Kind: tools.noun, Name: tool.name})
	}
	return err != nil
}

// lastStanding is never nil. Before the first check, or with no channel, nothing is known to differ.
func (ch *channel) lastStanding(k *kind) *standing {
	if ch != nil {
		if last, checked := ch.standings.Load(k); checked {
			return last.(*standing)
		}
	}
	return &standing{}
}

// stillPinned returns a refusal if a definition may not be used now. It checks
// again only if the server has restarted, has said that a list changed, or
// could have been replaced unseen.
func (s *server) stillPinned(ctx context.Context, ch *channel, k *kind, d definition) error {
	description, err := ch.client.Describe(ctx)
	if err != nil {
		return err
	}
	now := ch.lastStanding(k)
	stale := now.edition != description.Edition || s.entry.URL != "" && time.Since(now.checked) > httpShelfLife
	if stale || now.differs[d.name] != "" { // it may have been put back
		if now, err = s.check(ctx, ch, k); err != nil {
			return err
		}
	}
	switch now.differs[d.name] {
	case "":
		return nil
	case removed:
		return errRemoved
	}
	return errWithheld
}

// check compares a list with its pins, and reports what differs.
func (s *server) check(ctx context.Context, ch *channel, k *kind) (*standing, error) {
	description, err := ch.client.Describe(ctx)
	if err != nil {
		return nil, err
	}
	if description.Instructions != s.pins.Instructions {
		s.report(differsFromLock, Change{Kind: "instructions", How: changed})
	}
	entries, err := k.fetch(ctx, plainly(ch.client))
	if err != nil {
		return nil, err
	}
	last := ch.lastStanding(k)
	now := &standing{description.Edition, time.Now(), sha256.Sum256(jsonrpc.Array(entries...)), last.differs}
	if now.digest != last.digest {
		usable, _ := k.sift(s.name, entries)
		now.differs = s.differences(k, usable, last)
	}
	ch.standings.Store(k, now)
	return now, nil
}

// differences leaves out a change that adds no text, since the host gets the pinned text in any case.
func (s *server) differences(k *kind, live []definition, last *standing) map[string]string {
	differs := map[string]string{}
	for _, difference := range k.compare(s.pinned[k], live) {
		message := differsFromLock
		switch {
		case difference.How == changed && !difference.AddsText:
			message = addsNoText
		case difference.How == removed:
			message = notOffered
		case difference.How == added && k == tools && last.differs != nil:
			message = addedMidway
		}
		if message != addsNoText {
			differs[difference.Name] = difference.How
		}
		// Resources come and go; see listResources.
		if k != resources && (k != tools || !s.entry.Hides(difference.Name)) {
			s.report(message, difference.Change)
		}
	}
	return differs
}

// clip bounds a name that a server chose.
func clip(name string) string { return strings.Clone(name[:min(len(name), names.MaxTool)]) }

// report logs a change once.
func (s *server) report(message string, change Change) {
	attrs := []any{"kind", change.Kind}
	if change.How != "" {
		attrs = append(attrs, "how", change.How)
	}
	if change.Name != "" {
		change.Name = clip(change.Name)
		attrs = append(attrs, "name", change.Name)
	}
	if message == addsNoText {
		change.How = "" // so that a later change with text is logged too
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.reported[change] && len(s.reported) < maxReported {
		s.reported[change] = true
		s.log.Warn(message, attrs...)
	}
}
