package main

import (
	"bytes"
	"regexp"
	"testing"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

func TestInspectWhatSignCannotMake(t *testing.T) {
	fleet := testfleet.New(t)
	approval, id, err := capability.Approve(testfleet.Key(t), capability.Grant{
		Subject: capability.Subject{Denial: "d1", Session: "chat", Sink: "shell/exec", Reason: "tainted"},
		Pin:     fleet.Pin(), Expires: time.Now().Add(time.Hour),
	})
	fleet.Must(err)
	noted := fleet.Seal(fleet.Sealer(testfleet.Key(t)), envelope.Header{
		Tool: "web/fetch", Notes: map[string]string{"a\nVerified": "\u202e\t"}, Declaration: approval,
		Inputs: []envelope.Digest{{1}},
	}, lattice.Top(), "")
	for want, data := range map[string][]byte{
		`(?s)\AUNVERIFIED approval.* id +` + id.String() + `.* sink +shell/exec\n`: approval,
		`(?s)\n  notes/a\\nVerified +\\u202e\\t\n.* declaration +unreadable\n`:     noted,
	} {
		var out bytes.Buffer
		status := (&app{stdin: bytes.NewReader(data), stdout: &out, stderr: &out}).run(t.Context(),
			[]string{"inspect", "-"})
		if status != exitDone || !regexp.MustCompile(want).Match(out.Bytes()) {
			t.Errorf("exit %d, and no %s in:\n%s", status, want, &out)
		}
	}
}
