package mcpserve

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

func TestAnotherUserCannotAnswerOrCancelUnderTheSameClientID(t *testing.T) {
	s := &Service{
		Conversation: func(http.Header) string { return "chat" },
		Handle: func(_ context.Context, request *Request) jsonrpc.Reply {
			return request.Ask(Question{
				Method: "ask", Patience: time.Minute,
				Then: func(_ context.Context, _ *Request, answer jsonrpc.Object) jsonrpc.Reply {
					return jsonrpc.Success(answer)
				},
			})
		},
	}
	sent, done := make(chan jsonrpc.Message, 2), make(chan outcome)
	as := func(user, text string) job {
		m, err := jsonrpc.Parse([]byte(`{"jsonrpc":"2.0",` + text + `}`))
		if err != nil {
			t.Fatal(err)
		}
		from := peer{id: "same", send: func(m jsonrpc.Message) { sent <- m }}
		return s.accept(engine.WithCaller(t.Context(), engine.User{Name: user}), m, from, nil)
	}
	call := as("alice", `"id":1,"method":"tools/call","params":{"name":"t"}`)
	go func() { done <- call() }()
	question := string((<-sent).ID)
	as("bob", `"method":"notifications/cancelled","params":{"requestId":1}`)
	as("bob", `"id":`+question+`,"result":{"by":"bob"}`)
	as("alice", `"id":`+question+`,"result":{"by":"alice"}`)
	if got := <-done; got.cancelled || !strings.Contains(string(got.Result), "alice") {
		t.Errorf("got %s", got.Line())
	}
}
