package engine_test

import (
	"crypto"
	"fmt"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/lattice"
)

// enoughToFold is more sources than a store keeps apart.
const enoughToFold = 70

// deploy writes a result of each of some revisions to /a.
func (r *rig) deploy(key crypto.Signer, prefix string, count int) {
	c := r.chat()
	for n := range count {
		page := c.hold("tools/t", nil,
			signing(r.fleet.Sealer(key, envelope.WithRevision(fmt.Sprint(prefix, n))), "text", web))
		c.hold("fs/write", args{"path": "/a", "content": page}, bare)
	}
}

func TestWhatWouldRaiseASourceRaisesItOnceFolded(t *testing.T) {
	for name, change := range map[string]func(r *rig, oldKey string) error{
		"the first revision": func(r *rig, _ string) error {
			return r.fleet.RevokeRevision("deployed", "old0", "faulty")
		},
		"the last revision": func(r *rig, _ string) error {
			return r.fleet.RevokeRevision("deployed", "new2", "faulty")
		},
		"the rotated key": func(r *rig, oldKey string) error { return r.fleet.RevokeKey(oldKey, "stolen") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, files)
			oldKey, newKey := r.fleet.Add(toolsKey), testfleet.Key(t)
			r.fleet.Must(r.fleet.RevokeRevision("deployed", "never used", "faulty"))
			r.deploy(oldKey, "old", enoughToFold)
			r.fleet.Must(r.fleet.Rotate("deployed", newKey.PublicKey(), 0))
			r.deploy(newKey, "new", 3)
			r.fleet.Must(r.fleet.RevokeRevision("tools", "old0", "another adapter's"))
			r.wantFile("/a", web)
			if sources := must(r.engine.DescribeStore(t.Context(), "disk", "/a")).Sources; len(sources) > 5 {
				t.Errorf("the store keeps %d sources", len(sources))
			}
			reader := r.chat()
			reader.read(reader.hold("fs/read", at("/a"), bare))

			r.fleet.Must(change(r, oldKey.PublicKey().ID().String()))
			r.wantFile("/a", lattice.Top())
			reader.denies(engine.Top, "shell/exec", nil)
			r.wantFile("/b", clean)
			r.clear(flow.Clearance{Taints: []string{"top"}})
			r.wantFile("/a", web)
		})
	}
}

func TestFoldingNeverForgetsARevocation(t *testing.T) {
	r := newRig(t, files)
	key := r.fleet.Add(toolsKey)
	r.deploy(key, "early", 5)
	r.fleet.Must(r.fleet.RevokeRevision("deployed", "early3", "faulty"))
	r.deploy(key, "late", enoughToFold)
	r.wantFile("/a", lattice.Top())
}

func TestManyLabelsFoldIntoTheirJoin(t *testing.T) {
	r := newRig(t, files)
	c, want := r.chat(), clean
	key := r.fleet.Add(toolsKey)
	for n := range 300 {
		label := testfleet.Tainted(fmt.Sprint("a", n%20), fmt.Sprint("b", n/20))
		want = want.Join(label)
		c.read(c.hold("tools/t", nil,
			signing(r.fleet.Sealer(key, envelope.WithRevision(fmt.Sprint(n))), "text", label)))
	}
	c.hold("fs/write", at("/a"), bare)
	if r.wantFile("/a", want); len(must(r.engine.DescribeStore(t.Context(), "disk", "/a")).Sources) > 256 {
		t.Error("the sources were not folded")
	}
}

func TestNewRuleForOneToolReachesAFoldedStore(t *testing.T) {
	r := newRig(t, files)
	c := r.chat()
	c.read(c.hold("fs/list", at("/x"), bare))
	c.read(c.hold("fs/read", at("/x"), bare))
	c.hold("fs/write", at("/a"), bare)
	r.deploy(r.fleet.Add(toolsKey), "r", enoughToFold)
	r.restart(func(c *engine.Config) {
		c.Policy = must(policy.Parse([]byte(strings.Replace(fileRules, "sources:",
			"sources:\n  fs/list: {label: [mail]}", 1))))
	})
	r.wantFile("/a", web.Join(mail))
}

func TestNewRuleForOneToolReachesAStoreFoldedAcrossTools(t *testing.T) {
	r := newRig(t, plainFiles)
	c := r.chat()
	for n := range 260 {
		must(c.IngestSeen(t.Context(), fmt.Sprint("fs/n", n), engine.Response{}))
	}
	c.hold("fs/write", at("/a"), bare)
	if sources := must(r.engine.DescribeStore(t.Context(), "disk", "/a")).Sources; len(sources) > 5 {
		t.Errorf("the store keeps %d sources", len(sources))
	}
	raised := strings.Replace(fileRules, "sources:", "sources:\n  fs/n3: {label: [mail]}\n  fs/unused: {label: TOP}", 1)
	r.restart(withRules(raised))
	r.wantFile("/a", mail)
}
