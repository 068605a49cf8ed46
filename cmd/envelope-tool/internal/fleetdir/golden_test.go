package fleetdir

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/keys/trust/statedir"
)

// These files were written by the first release, and every later
// one must open them. Never regenerate them. Their keys protect nothing.
func TestFilesOfTheFirstRelease(t *testing.T) {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("../../../../keys/trust/operator/testdata/v1")))
	t.Chdir(dir)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 26, 0, 0, 0, 0, time.UTC)))
		pin := must(trust.ParsePin(string(read(folder.PinFile()))))
		bundle, web := must(trust.Load(folder.TrustFile(), pin)), must(keys.Load("web.jwk"))

		key, _ := bundle.Key(web.PublicKey().ID())
		if !bundle.Fresh(time.Now()) || !key.Permits(trust.Adapter, "web/fetch") ||
			string(must(key.Floor.MarshalJSON())) != `{"taints":["web"],"readers":["alice"]}` {
			t.Errorf("web's key is %+v", key)
		}
		var listed []string
		for _, key := range operator.List(bundle, time.Now()) {
			listed = append(listed, key.Name+" "+string(key.Role)+" "+string(key.State))
		}
		got := strings.Join(listed, ", ")
		if got != "web adapter revoked, security authority active, oncall approver retired, web adapter active" {
			t.Errorf("the keys are %s", got)
		}
		if !bundle.ClaimRevoked(trust.ClaimID{15: 1}) || !bundle.RevisionRevoked("web", "1.4.2") {
			t.Errorf("the records are %v", bundle.Contents().Revocations)
		}

		if !bytes.Equal(read(must(web.Save("again.jwk"))), read("web.pub.jwk")) ||
			!bytes.Equal(read("again.jwk"), read("web.jwk")) {
			t.Error("a key is saved differently")
		}

		watcher := must(trust.Watch(t.Context(), trust.Config{
			Location: "older.json", Pin: pin, Memory: statedir.Memory("state"),
		}))
		defer watcher.Close()
		want(t, watcher.Err(), trust.ErrRollback, "")

		proposal := must(operator.LoadProposal("proposal.json"))
		if !bytes.Equal(must(proposal.Encode()), read("proposal.json")) {
			t.Error("a proposal is saved differently")
		}
		must(0, errors.Join(renew(t), errOf(folder.ApplyRoot(t.Context(), proposal))))
		latest := must(trust.Load(folder.TrustFile(), pin))
		if latest.Root().Version != 3 || latest.Follows(watcher.Bundle()) != nil {
			t.Errorf("the new root is %+v", latest.Root())
		}
	})
}
