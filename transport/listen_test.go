package transport

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

func fetch(t testing.TB, method, url, session, body string) *http.Response {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "Labelseal-Session": {session},
		"Authorization": {"Bearer " + token},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func fetchText(t testing.TB, method, url, session, body string) string {
	response := fetch(t, method, url, session, body)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func route(url, path string) string { return strings.TrimSuffix(url, "/mcp") + path }

func startSession(t testing.TB, url string) string {
	return jsonrpc.Text(jsonrpc.Members([]byte(fetchText(t, http.MethodPost, route(url, "/sessions"), "", "")))["name"])
}

func request(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + string(calling(tool, arguments).Params) + `}`
}

func (s *site) listeningGateway() (url string, process *os.Process) {
	cmd := s.command(s.gateway("--listen", "0"))
	return s.await(s.start(cmd), `listening at (\S+)`), cmd.Process
}

func TestCallUnderWayOutlivesSIGTERM(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.deploy(map[string]entry{"s": s.npm("everything")}, "sinks: {'*': {}}\nsources: {'*': {label: []}}")
	url, process := s.listeningGateway()
	s.wantText(fetchText(t, http.MethodGet, route(url, "/healthz"), "", ""), "^ok")
	// The response begins with the first progress.
	response := fetch(t, http.MethodPost, url, startSession(t, url),
		request("s__trigger-long-running-operation", `{"duration":2,"steps":10},"_meta":{"progressToken":1}`))
	defer response.Body.Close()
	if err := process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	s.wantText(string(must(io.ReadAll(response.Body))), "operation completed")
}

func TestAListenerThatIsGivenNoTokenMakesOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.deploy(map[string]entry{"s": s.npm("memory")}, "")
	s.env = slices.DeleteFunc(s.env, func(variable string) bool { return variable == "LABELSEAL_TOKEN="+token })
	var earlier string
	sidecar := s.behindSidecar("s", "[]", s.npm("memory"), "--listen", "0")
	for _, e := range []entry{s.gateway("--listen", "0"), sidecar} {
		log := s.start(s.command(e))
		url := s.await(log, `listening at (\S+)`)
		made := strings.TrimSpace(string(must(os.ReadFile(s.await(log, `token in (.+)`)))))
		for given, want := range map[string]int{"": 401, earlier: 401, made: 200} {
			body := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
			ping := must(http.NewRequest(http.MethodPost, url, body))
			ping.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + given}}
			response, err := http.DefaultClient.Do(ping)
			if err != nil {
				t.Fatal(err)
			}
			if response.Body.Close(); response.StatusCode != want || made == earlier {
				t.Errorf("%s gave %d to the token %q", e.Args[1], response.StatusCode, given)
			}
		}
		earlier = made
	}
}

func residentMiB(b *testing.B, process *os.Process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	if err != nil {
		b.Skip("needs Linux")
	}
	return float64(must(strconv.Atoi(string(regexp.MustCompile(`VmRSS:\s+(\d+)`).FindSubmatch(status)[1])))) / 1024
}

// watchMemory reports the most that is resident during so many seconds, and what is at their end.
func watchMemory(b *testing.B, process *os.Process, name string, seconds int) {
	var most float64
	for range seconds * 20 {
		most = max(most, residentMiB(b, process))
		time.Sleep(time.Second / 20)
	}
	b.ReportMetric(most, name+"-most-MiB")
	b.ReportMetric(residentMiB(b, process), name+"-after-MiB")
}

// stall opens 40 connections that send text, and then neither write nor read.
func stall(b *testing.B, url, session string, length int, text string) {
	for range 40 {
		conn := must(net.Dial("tcp", strings.TrimPrefix(route(url, ""), "http://")))
		b.Cleanup(func() { conn.Close() })
		go func() {
			fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+
				"Authorization: Bearer %s\r\nLabelseal-Session: %s\r\nContent-Length: %d\r\n\r\n",
				token, session, length)
			_, _ = io.WriteString(conn, text) // it is to be cut off
		}()
	}
}

// BenchmarkListenerMemory gives the resident size of a gateway after 1,000
// sessions that each read 10 tools, and with 40 clients that stall in sending
// 16 MiB, and then 40 that do not read a result of 8 MiB. Each figure is taken
// as the most during the load, and again at its end.
func BenchmarkListenerMemory(b *testing.B) {
	s, _ := speedSite(b)
	for b.Loop() {
		url, process := s.listeningGateway()
		lasting := startSession(b, url)
		s.wantText(fetchText(b, http.MethodPost, url, lasting, request("plain__page", "{}")), "Lorem")
		b.ReportMetric(residentMiB(b, process), "start-MiB")
		for range 1000 {
			session := startSession(b, url)
			for _, tool := range []string{"echo", "write", "page", "env", "heard"} {
				for _, server := range []string{"plain__", "signed__"} {
					reply := fetchText(b, http.MethodPost, url, session, request(server+tool, "{}"))
					if strings.Contains(reply, "rror\":") {
						b.Fatal(reply)
					}
				}
			}
			s.wantText(fetchText(b, http.MethodDelete, route(url, "/sessions/"+session), "", ""), "^$")
		}
		watchMemory(b, process, "sessions", 5)
		stall(b, url, lasting, jsonrpc.MaxBytes, strings.Repeat(" ", jsonrpc.MaxBytes-1))
		watchMemory(b, process, "senders", 30)
		flood := request("plain__flood", `{"text":"8"}`)
		stall(b, url, lasting, len(flood), flood)
		watchMemory(b, process, "readers", 45)
	}
}
