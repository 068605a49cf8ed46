package transport

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

// speedSite has a trivial server, whose tool "page" returns 4 KiB of text, both
// plain and behind a sidecar. Sessions are in SQLite, as they are by default.
func speedSite(b *testing.B) (s *site, server entry) {
	s = newSite(b)
	command, env := mcptest.Command()
	server = entry{Command: command[0], Env: map[string]string{}}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		server.Env[name] = value
	}
	s.deploy(map[string]entry{"plain": server, "signed": s.behindSidecar("signed", "[web]", server)},
		"sinks: {'*': {tolerates: [web]}}\nsources: {plain/*: {label: [web]}}")
	return s, server
}

// BenchmarkGatewayLatency takes turns between the three ways to call, so that a
// busy machine weighs on all alike. Each hop is a real process, on stdio.
func BenchmarkGatewayLatency(b *testing.B) {
	s, server := speedSite(b)
	direct, _, _ := s.connect(server)
	host, _, _ := s.connect(s.gateway("--fresh-session"))
	ways := []struct {
		name, tool string
		client     *mcptest.Client
		took       []time.Duration
	}{{"direct", "page", direct, nil}, {"gateway", "plain__page", host, nil}, {"sidecar+gateway", "signed__page", host, nil}}
	for _, way := range ways {
		way.client.Call(way.tool, "").Has("Lorem") // starts the server, and taints the session
	}
	for b.Loop() {
		for i, way := range ways {
			start := time.Now()
			reply := way.client.Call(way.tool, "")
			ways[i].took = append(way.took, time.Since(start)) //nolint:gocritic // way is a copy
			if len(reply.Result) < 4096 {
				b.Fatal(reply)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, way := range ways {
		slices.Sort(way.took)
		median := way.took[len(way.took)/2]
		b.ReportMetric(float64(median.Microseconds()), way.name+"-median-µs")
		if way.client != direct {
			b.ReportMetric(float64((median - ways[0].took[len(way.took)/2]).Microseconds()), way.name+"-added-µs")
			b.ReportMetric(float64(way.took[len(way.took)*99/100].Microseconds()), way.name+"-p99-µs")
		}
	}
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
				status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
				if err != nil {
					b.Skip("needs Linux")
				}
				kibibytes := must(strconv.Atoi(string(regexp.MustCompile(`VmRSS:\s+(\d+)`).FindSubmatch(status)[1])))
				b.ReportMetric(float64(kibibytes)/1024, fmt.Sprintf("MiB-after-%d", call))
			}
		}
	}
}
