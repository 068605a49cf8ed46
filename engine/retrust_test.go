package engine_test

import (
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// retrust restarts the engine under a trust file that has only this key, and no
// revocations. A new root can do that, after a thief has had the publisher key.
func (r *rig) retrust(key *keys.PrivateKey, terms trust.Key) *testfleet.Fleet {
	fleet := testfleet.New(r)
	terms.Public = key.PublicKey()
	fleet.Must(fleet.Enroll(terms))
	r.restart(func(c *engine.Config) { c.Trust = fleet })
	return fleet
}

func TestRevocationReachesAFoldedSourceUnderAnotherTrustFile(t *testing.T) {
	for name, c := range map[string]struct {
		revokedBefore []string
		adapter       string
	}{
		"others were withdrawn":      {[]string{"x", "y"}, "deployed"},
		"its own was withdrawn":      {[]string{"r1", "r2"}, "deployed"},
		"the adapter has a new name": {[]string{"x"}, "renamed"},
	} {
		t.Run(name, func(t *testing.T) {
			r, terms := newRig(t, files), toolsKey
			key, writer := r.fleet.Add(terms), r.chat()
			page := writer.pageOf(key, "r", enoughToFold, func(int) lattice.Label { return web })
			for _, revision := range c.revokedBefore {
				r.fleet.Must(r.fleet.RevokeRevision("deployed", revision, "sabotage"))
			}
			writer.hold("fs/write", args{"path": "/a", "content": page}, bare)

			terms.Name = c.adapter
			fleet := r.retrust(key, terms)
			r.wantFile("/a", web)
			fleet.Must(fleet.RevokeRevision(c.adapter, "r2", "faulty"))
			r.wantFile("/a", lattice.Top())
		})
	}
}

func TestFloorThatGainsReadersReachesWhatWasSigned(t *testing.T) {
	r, terms := newRig(t, under(withGroups+"  tools/*: {}")), toolsKey
	key, c := r.fleet.Add(terms), r.chat()
	c.shown("tools/t", nil, signing(r.fleet.Sealer(key), "text", clean))
	terms.Floor = onlyFor("ann")
	r.retrust(key, terms)
	c.elsewhere().mayMail("ann")
}
