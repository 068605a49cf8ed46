package transport

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/testissuer"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

// speedSite has a trivial server, whose tool "page" returns 4 KiB of text, both
// plain and behind a sidecar. Sessions are in SQLite, as they are by default.
func speedSite(b *testing.B) (s *site, server entry) {
	s, server = newSite(b), mockServer()
	s.deploy(map[string]entry{"plain": server, "signed": s.behindSidecar("signed", "[web]", server)},
		"sinks: {'*': {tolerates: [web]}}\nsources: {plain/*: {label: [web]}}")
	return s, server
}

// A contender is one way to call the server.
type contender struct {
	name, tool string
	client     *mcptest.Client
	took       []time.Duration
}

func (c *contender) percentile(n int) time.Duration {
	slices.Sort(c.took)
	return c.took[len(c.took)*n/100]
}

func contenders(b *testing.B) []*contender {
	s, server := speedSite(b)
	proxy := entry{Command: server.Command, Args: []string{server.Command}, Env: maps.Clone(server.Env)}
	proxy.Env[proxyVariable] = "1"
	join := func(name, tool string, e entry) *contender {
		client, _, _ := s.connect(e)
		client.Ask("initialize",
			`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"b","version":"1"}}`)
		client.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		client.Call(tool, "").Has("Lorem") // starts the server, and taints the session
		return &contender{name: name, tool: tool, client: client}
	}
	return []*contender{
		join("direct", "page", server), join("proxy", "page", proxy),
		join("gateway", "plain__page", s.gateway("--fresh-session")),
		join("signed", "signed__page", s.gateway("--fresh-session")),
	}
}

// BenchmarkGatewayLatency takes the contenders in a new order each round, so that a
// busy machine weighs on all alike. Each hop is a real process, on stdio. One
// hop is what the pass-through proxy adds to the median.
func BenchmarkGatewayLatency(b *testing.B) {
	all, order := contenders(b), rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		for _, i := range order.Perm(len(all)) {
			start := time.Now()
			reply := all[i].client.Call(all[i].tool, "")
			all[i].took = append(all[i].took, time.Since(start))
			if len(reply.Result) < 4096 {
				b.Fatal(reply)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	added := func(c *contender) float64 { return float64(c.percentile(50) - all[0].percentile(50)) }
	for i, c := range all {
		b.ReportMetric(float64(c.percentile(50).Microseconds()), c.name+"-median-µs")
		b.ReportMetric(float64(c.percentile(99).Microseconds()), c.name+"-p99-µs")
		if i > 1 {
			b.ReportMetric(added(c)/added(all[1]), c.name+"-hops")
		}
	}
}

// BenchmarkSignedInCall compares a call over HTTP that has a JWT and a user with one that has the
// shared token and no user. They go to one gateway, in a new order each round.
func BenchmarkSignedInCall(b *testing.B) {
	s, _ := speedSite(b)
	issuer, order := testissuer.Start(b), rand.New(rand.NewPCG(1, 2))
	url := s.listen(s.gateway(signIn(issuer)...))
	callers := [2]bearer{token, bearer(issuer.Mint("alice"))}
	sessions, times := [2]string{callers[0].start(url, ""), callers[1].start(url, "")}, [2]contender{}
	for b.Loop() {
		for _, i := range order.Perm(len(callers)) {
			start := time.Now()
			reply := callers[i].call(url, sessions[i], "plain__page", "{}")
			times[i].took = append(times[i].took, time.Since(start))
			if len(reply) < 4096 {
				b.Fatal(reply)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(times[0].percentile(50).Microseconds()), "no-user-median-µs")
	b.ReportMetric(float64(times[1].percentile(50))/float64(times[0].percentile(50)), "ratio")
}

// BenchmarkGatewayMemory gives the gateway's resident size during 100,000 calls,
// half of them signed.
func BenchmarkGatewayMemory(b *testing.B) {
	s, _ := speedSite(b)
	for b.Loop() {
		host, process, _ := s.connect(s.gateway("--fresh-session"))
		for call := 1; call <= 100_000; call++ {
			host.Call([]string{"plain__page", "signed__page"}[call%2], "").Succeeds()
			if call == 10_000 || call == 50_000 || call == 100_000 {
				b.ReportMetric(residentMiB(b, process), fmt.Sprintf("MiB-after-%d", call))
			}
		}
	}
}
