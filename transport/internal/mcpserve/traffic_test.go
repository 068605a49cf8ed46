package mcpserve

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
	"github.com/labelseal/labelseal/transport/internal/mcptest"
)

type trafficRig struct {
	*httptest.Server
	traffic  *traffic
	finished atomic.Int32
}

// newTrafficRig serves a service whose method "large" returns 12 MiB.
func newTrafficRig(t *testing.T, patience, hurry time.Duration) *trafficRig {
	t.Parallel()
	r := &trafficRig{traffic: newTraffic()}
	r.traffic.patience, r.traffic.hurry = patience, hurry
	e := &endpoint{traffic: r.traffic,
		service: &Service{Handle: func(_ context.Context, request *Request) jsonrpc.Reply {
			if request.Method == "large" {
				return jsonrpc.Success(jsonrpc.Object{"a": jsonrpc.String(strings.Repeat("x", 12<<20))})
			}
			return jsonrpc.Success(nil)
		}}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		defer r.finished.Add(1)
		e.ServeHTTP(w, in)
	}))
	t.Cleanup(r.Close)
	return r
}

// stall sends a request that claims length bytes, and then neither writes nor reads.
func (r *trafficRig) stall(t *testing.T, length int, body string) net.Conn {
	conn, err := net.Dial("tcp", r.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go fmt.Fprintf(conn,
		"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		length, body)
	return conn
}

func (r *trafficRig) post(t *testing.T, body io.Reader) int {
	response, err := http.Post(r.URL, "application/json", body)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

const small, large = `{"jsonrpc":"2.0","id":1,"method":"small"}`, `{"jsonrpc":"2.0","id":1,"method":"large"}`

func TestStalledClientsAreCutOff(t *testing.T) {
	r := newTrafficRig(t, 200*time.Millisecond, 200*time.Millisecond)
	r.stall(t, 100, "{")
	r.stall(t, 1<<20, strings.Repeat(" ", 2*piece))
	r.stall(t, len(large), large)
	mcptest.Eventually(t, "all three are gone", func() bool {
		return r.finished.Load() == 3 && r.traffic.wanted.Load() == 0
	})
}

func TestStalledUploadYieldsItsRoomAndDelaysNoSmallRequest(t *testing.T) {
	r := newTrafficRig(t, time.Hour, 2*time.Second)
	r.stall(t, room, strings.Repeat(" ", 2*piece))
	mcptest.Eventually(t, "the room is taken", func() bool { return r.traffic.wanted.Load() == room })
	if status := r.post(t, strings.NewReader(small)); status != http.StatusOK || r.traffic.wanted.Load() != room {
		t.Fatalf("got %d, with %d bytes wanted", status, r.traffic.wanted.Load())
	}
	// The length of this one is not known beforehand.
	unsized := io.MultiReader(strings.NewReader(small + strings.Repeat(" ", 3*piece)))
	if status := r.post(t, unsized); status != http.StatusOK {
		t.Fatal(status)
	}
	mcptest.Eventually(t, "the stalled one is gone", func() bool { return r.traffic.wanted.Load() == 0 })
}

func TestLargeUploadIsNotReadWithoutRoom(t *testing.T) {
	r := newTrafficRig(t, 2*time.Second, time.Second)
	r.traffic.uploads.TryAcquire(room)
	status := r.post(t, strings.NewReader(small+strings.Repeat(" ", piece)))
	if status != http.StatusServiceUnavailable {
		t.Error(status)
	}
	// One that then stalls is told too, and is not waited for.
	conn := r.stall(t, 2*piece, strings.Repeat(" ", piece+1))
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if response, err := io.ReadAll(conn); err != nil || !strings.Contains(string(response), "503") {
		t.Errorf("got %q, %v", response, err)
	}
}
