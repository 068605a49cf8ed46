package mcpclient

import (
	"bytes"
	"context"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcpwire"
)

// rootsSettling is how long a server gets to act on new roots. MCP gives it no
// way to say that it has, and a call that came at once would find none.
const rootsSettling = 250 * time.Millisecond

// Roots says which folders a server is told to work in. The zero Roots passes
// on the host's to a server on this machine, unless its arguments already name
// a folder: the official filesystem server would drop that one for them.
type Roots struct {
	// Folders, unless nil, are absolute paths, given in place of the host's.
	Folders []string
	// FromHost passes on the host's roots to any server.
	FromHost bool
}

type rootsState struct {
	fromHost bool

	mutex sync.Mutex
	// list is a JSON array, or nil if the server is not offered roots.
	list    jsontext.Value
	settled time.Time
}

func (r *rootsState) configure(config Config) {
	switch roots := config.Roots; {
	case roots.FromHost:
		r.fromHost, r.list = true, jsonrpc.Array()
	case roots.Folders == nil:
		r.fromHost = !config.IsRemote() && !config.Command.namesAFolder()
	case len(roots.Folders) != 0:
		var list []jsontext.Value
		for _, folder := range roots.Folders {
			uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder), "/")}
			list = append(list, jsonrpc.Object{"uri": jsonrpc.String(uri.String())}.Encode())
		}
		r.list = jsonrpc.Array(list...)
	}
}

// IsRemote reports whether the server may be on another machine: its URL, or one that a bridge is given, says so.
func (c Config) IsRemote() bool {
	return slices.ContainsFunc(append([]string{c.URL}, c.Command.Args...), func(word string) bool {
		if _, value, isFlag := strings.Cut(word, "="); isFlag && strings.HasPrefix(word, "-") {
			word = value
		}
		address, err := url.Parse(word)
		return err == nil && strings.HasPrefix(address.Scheme, "http") && !names.IsLoopback(address.Hostname())
	})
}

// namesAFolder reports whether the arguments may name a folder. Any path that is not a file counts.
// A wrong yes is the safer mistake: a server with no roots complains, and one with the wrong roots
// does not.
func (c Command) namesAFolder() bool {
	return len(c.Args) > 1 && slices.ContainsFunc(c.Args[1:], func(arg string) bool {
		if _, value, isFlag := strings.Cut(arg, "="); isFlag && strings.HasPrefix(arg, "-") {
			arg = value
		}
		path := arg
		if !filepath.IsAbs(arg) {
			path = filepath.Join(c.Dir, arg)
		}
		if info, err := os.Stat(path); err == nil {
			return arg != "" && info.IsDir()
		}
		return filepath.IsAbs(arg) || strings.HasPrefix(arg, "~") || strings.HasPrefix(arg, ".")
	})
}

func (r *rootsState) offered() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.list != nil
}

// capabilities returns what we declare to the server.
func (r *rootsState) capabilities(revision string) jsontext.Value {
	switch {
	case !r.offered():
		return jsontext.Value(`{}`)
	case revision == mcpwire.Stateless:
		return jsontext.Value(`{"roots":{}}`)
	}
	return jsontext.Value(`{"roots":{"listChanged":true}}`)
}

// result returns the result of roots/list.
func (r *rootsState) result() jsontext.Value {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return jsonrpc.Object{"roots": r.list}.Encode()
}

// give returns the result of roots/list to a server that asked between calls.
func (r *rootsState) give() jsontext.Value {
	r.mutex.Lock()
	r.settled = time.Now().Add(rootsSettling)
	r.mutex.Unlock()
	return r.result()
}

// settle waits until a server that has asked for roots has had time to act on them.
func (r *rootsState) settle(ctx context.Context) {
	r.mutex.Lock()
	settled := r.settled
	r.mutex.Unlock()
	if !settled.IsZero() {
		sleep(ctx, time.Until(settled))
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, wait time.Duration) bool {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// TakesHostRoots reports whether [Client.SetHostRoots] has any effect.
func (c *Client) TakesHostRoots() bool { return c.roots.fromHost }

// SetHostRoots gives the host's roots, as a JSON array. A server that connected
// before there were any learns of them when it next connects.
func (c *Client) SetHostRoots(list jsontext.Value) {
	r := &c.roots
	r.mutex.Lock()
	changed := r.fromHost && !bytes.Equal(r.list, list)
	if changed {
		r.list = list
		if !r.settled.IsZero() {
			r.settled = time.Now().Add(rootsSettling)
		}
	}
	r.mutex.Unlock()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if conn := c.current; changed && conn != nil && c.lifetime.Err() == nil {
		c.workers.Go(func() {
			if <-conn.ready; conn.err == nil && conn.offeredRoots {
				conn.link.send(jsonrpc.Message{Method: mcpwire.RootsChanged})
			}
		})
	}
}

// answerRoots carries on a call whose server, in the stateless revision, wants
// our roots and nothing else. Any other reply is returned as it is.
func (c *Client) answerRoots(
	ctx context.Context, conn *connection, call Call, reply jsonrpc.Reply,
) (jsonrpc.Reply, error) {
	if !conn.stateless || !c.roots.offered() {
		return reply, nil
	}
	result, answers := jsonrpc.Members(reply.Result), jsonrpc.Object{}
	for key, request := range jsonrpc.Members(result["inputRequests"]) {
		if jsonrpc.Text(jsonrpc.Members(request)["method"]) != mcpwire.ListRoots {
			return reply, nil
		}
		answers[key] = c.roots.result()
	}
	if len(answers) == 0 || jsonrpc.Text(result["resultType"]) != mcpwire.InputRequired {
		return reply, nil
	}
	params := jsonrpc.Object{"inputResponses": answers.Encode(), "requestState": result["requestState"]}
	maps.Copy(params, call.Params)
	call.Params = params
	return c.exchange(ctx, conn, call)
}
