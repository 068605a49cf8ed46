package sshagent_test

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/sshagent"
)

func TestSealingStopsWaitingForASilentAgent(t *testing.T) {
	a := startAgent(t)
	sealer := must(envelope.NewSealer(must(sshagent.New(a.socket, a.add("web")))))
	a.stop()
	silent := must(net.Listen("unix", a.socket))
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	accepted := make(chan net.Conn, 1)
	go func() {
		conn, _ := silent.Accept()
		accepted <- conn
		cancel()
	}()
	_, err := sealer.SealContext(ctx, envelope.Header{Tool: "a"}, envelope.Part{})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	(<-accepted).Close()
}
