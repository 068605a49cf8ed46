package approvals

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

var secret = "whsec_" + strings.Repeat("abcd", 8)

func TestWebhookIsRetriedAndSentOnce(t *testing.T) {
	r := newRig(t).withOIDC()
	id := r.stop("alice", "ticket", "refund") // while no service runs
	var posts atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body := must(io.ReadAll(request.Body))
		want := fmt.Sprintf(`"data":{"id":%q,"url":"%s/#%[1]s"}}`, id, publicURL)
		err := must(webhooks.NewWebhook(secret)).Verify(body, request.Header)
		if err != nil || !bytes.HasSuffix(body, []byte(want)) || request.Header.Get("Webhook-Id") != "msg_"+id {
			t.Errorf("got %s %v: %v", body, request.Header, err)
		}
		switch posts.Add(1) {
		case 1:
			http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
		case 2:
			panic(http.ErrAbortHandler)
		}
	}))
	defer receiver.Close()
	var log bytes.Buffer
	r.Log = slog.New(slog.NewTextHandler(&log, nil))
	hook := must(NewWebhook(receiver.URL+"/hush", secret+"\r\n"))
	replicas, start := []*Service{r.service(), r.service(), r.service()}, time.Now()
	for _, step := range [][2]int32{{0, 1}, {14, 1}, {15, 2}, {44, 2}, {45, 3}, {3600, 3}} {
		var all sync.WaitGroup
		for _, s := range replicas {
			all.Go(func() {
				now := func() time.Time { return start.Add(time.Duration(step[0]) * time.Second) }
				if err := s.notify(t.Context(), hook, now); err != nil {
					t.Error(err)
				}
			})
		}
		if all.Wait(); posts.Load() != step[1] {
			t.Fatalf("%d posts after %d s, want %d", posts.Load(), step[0], step[1])
		}
	}
	if shown := fmt.Sprintf("%s %+v", &log, hook); strings.Contains(shown, "hush") || !strings.Contains(shown, "307") {
		t.Errorf("the log and the webhook print as %s", shown)
	}
}

func TestWebhooksThatAreRefused(t *testing.T) {
	for _, bad := range [][2]string{
		{"http://hooks.example", secret}, {"hooks.example", secret}, {"https://hooks.example", "abcd"},
		{"https://hooks.example", secret + "!"},
	} {
		if _, err := NewWebhook(bad[0], bad[1]); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}
