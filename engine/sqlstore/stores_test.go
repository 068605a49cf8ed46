package sqlstore

import (
	"context"
	"crypto"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/operator"
	"github.com/labelseal/labelseal/lattice"
)

const sitePolicy = `
version: 1
sinks:
  tools/*: {tolerates: top}
  disk/write: {tolerates: top, store: disk, writes: [], entries: [path]}
  disk/download: {tolerates: top, store: disk, writes: [web], entries: [path]}
  disk/read: {tolerates: top, reads_store: disk, entries: [path]}
sources:
  disk/*: {label: []}
`

const deployedTools = 40

// A site has 40 signed tools, each with a key of its own, and a disk.
type site struct {
	ctx       context.Context
	fleet     *testfleet.Fleet
	publisher *keys.PrivateKey
	keys      []*keys.PrivateKey
	database  store.Store
	engine    *engine.Engine
	sessions  int
}

func newSite(t testing.TB, database store.Store) *site {
	s := &site{ctx: t.Context(), fleet: testfleet.New(t), database: database, publisher: testfleet.Key(t)}
	s.fleet.Fleet = must(operator.New(operator.Setup{
		RootSigners: []crypto.Signer{testfleet.Key(t)}, Publisher: s.publisher,
	}))
	for n := range deployedTools {
		terms := trust.Key{
			Name: fmt.Sprint("t", n), Role: trust.Adapter,
			Tools: []string{fmt.Sprint("tools/t", n)}, Floor: lattice.Bottom(),
		}
		s.keys = append(s.keys, s.fleet.Add(terms))
	}
	s.trusting(s.fleet)
	return s
}

func (s *site) trusting(source trust.Source) {
	database := unsharedTrust{s.database, store.NewMemory()}
	config := engine.Config{Store: database, Trust: source, Policy: must(policy.Parse([]byte(sitePolicy)))}
	s.engine = must(engine.New(config))
}

// unsharedTrust keeps one engine's trust file from the next, so that each revocation is tried alone.
type unsharedTrust struct {
	store.Store
	own store.Store
}

func (u unsharedTrust) keeper(key store.Key) store.Store {
	if strings.HasPrefix(key.Kind, "trust") {
		return u.own
	}
	return u.Store
}

func (u unsharedTrust) Get(ctx context.Context, key store.Key) (store.Record, error) {
	return u.keeper(key).Get(ctx, key)
}

func (u unsharedTrust) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	return u.keeper(key).Swap(ctx, key, old, next)
}

func (s *site) session() *engine.Session {
	s.sessions++
	return must(s.engine.NewSession(s.ctx, fmt.Sprint("s", s.sessions)))
}

func (s *site) disk(session *engine.Session, tool, path string, attached ...engine.Attachment) lattice.Label {
	request := engine.Request{
		Tool: "disk/" + tool, Arguments: fmt.Appendf(nil, `{"path": %q}`, path), Attachments: attached,
	}
	empty := func(context.Context, engine.Attempt) (engine.Response, error) { return engine.Response{}, nil }
	return must(must(session.Egress(s.ctx, request)).RunAndRead(s.ctx, empty)).Label
}

// deploy gives every tool a new revision, many times. Each time, a result of
// each tool is written to the disk. Only one, of the second deploy, has a taint.
func (s *site) deploy(times int) *site {
	for deploy := range times {
		session := s.session()
		var results []engine.Attachment
		for n, key := range s.keys {
			tool, label := fmt.Sprint("tools/t", n), lattice.Bottom()
			if deploy == 1 && n == 7 {
				label = testfleet.Tainted("web")
			}
			sealer := must(envelope.NewSealer(key, envelope.WithRevision(fmt.Sprint("r", deploy))))
			result := engine.Response{Body: s.fleet.Seal(sealer, envelope.Header{Tool: tool}, label, "text")}
			results = append(results, engine.Attachment{ID: must(session.Ingest(s.ctx, tool, result)).ID})
		}
		s.disk(session, "write", "/notes", results...)
		check(session.End(s.ctx))
	}
	return s
}

// mustReachDeploys revokes one revision at a time, each in a trust file of its own.
func (s *site) mustReachDeploys(t testing.TB, deploys int) {
	label := func() lattice.Label {
		session := s.session()
		s.disk(session, "read", "/notes")
		return must(s.engine.Describe(s.ctx, session.Name())).Label
	}
	if got := label(); got != testfleet.Tainted("web") {
		t.Fatalf("after %d deploys the store is %s", deploys, got)
	}
	for n, deploy := range []int{0, 1, deploys / 2, deploys - 2, deploys - 1} {
		fleet := must(operator.Resume(s.fleet.File(), s.fleet.Pin(), s.publisher))
		check(fleet.RevokeRevision(fmt.Sprint("t", n*9), fmt.Sprint("r", deploy), "faulty"))
		s.trusting(fleet)
		if got := label(); !got.IsTop() {
			t.Errorf("with deploy %d of one tool revoked, the store is %s", deploy, got)
		}
	}
	s.trusting(s.fleet)
	if got := label(); got != testfleet.Tainted("web") {
		t.Errorf("with no revocation, the store is %s", got)
	}
}

func TestRevocationReachesAStoreAfterManyDeploys(t *testing.T) {
	t.Parallel()
	const deploys = 12
	newSite(t, newSQLite(t).open(t)).deploy(deploys).mustReachDeploys(t, deploys)
}

// copyToSQLite moves a site that was built in memory, which saves a sync to disk for each step.
func (s *site) copyToSQLite(b *testing.B) *site {
	memory, file := s.database.(*keyedMemory), newSQLite(b).open(b)
	must(file.writer.Exec(`PRAGMA synchronous = OFF`))
	for key := range memory.written {
		if record := must(memory.Get(s.ctx, key)); record.Version != 0 {
			must(file.Swap(s.ctx, key, 0, record))
		}
	}
	must(file.writer.Exec(`PRAGMA synchronous = FULL`))
	s.database = file
	s.trusting(s.fleet)
	return s
}

// A keyedMemory remembers which records it may hold.
type keyedMemory struct {
	store.Store
	written map[store.Key]bool
}

func newKeyedMemory() *keyedMemory { return &keyedMemory{store.NewMemory(), map[store.Key]bool{}} }

func (m *keyedMemory) Swap(ctx context.Context, key store.Key, old int64, next store.Record) (bool, error) {
	m.written[key] = true
	return m.Store.Swap(ctx, key, old, next)
}

// compareReads times whole reads of one path, from the check of the call to the
// context: in a session that has read it before, and in a new one.
func compareReads(b *testing.B, path string, small, large *site) {
	jobs := func(s *site) []func() {
		warm := s.session()
		return []func(){func() { s.disk(warm, "read", path) }, func() { s.disk(s.session(), "read", path) }}
	}
	rates := inTurns(b, 1, slices.Concat(jobs(small), jobs(large))...)
	for i, name := range []string{"again", "first"} {
		b.ReportMetric(1e6/rates[i], "µs/small-"+name)
		b.ReportMetric(1e6/rates[i+2], "µs/large-"+name)
		b.ReportMetric(rates[i]/rates[i+2], "ratio-"+name)
	}
	b.ReportMetric(0, "ns/op")
}

func BenchmarkStoreAfterDeploys(b *testing.B) {
	const few, many = 10, 10_000
	small, large := newSite(b, newKeyedMemory()).deploy(few).copyToSQLite(b),
		newSite(b, newKeyedMemory()).deploy(many).copyToSQLite(b)
	large.mustReachDeploys(b, many)
	compareReads(b, "/notes", small, large)
}

func downloadPath(n int) string { return fmt.Sprintf("/srv/d%d/f%d", n%100, n) }

func (s *site) download(files int) *site {
	session := s.session()
	for n := range files {
		s.disk(session, "download", downloadPath(n))
	}
	return s
}

func BenchmarkStoreEntries(b *testing.B) {
	const few, many = 100, 100_000
	small, large := newSite(b, newKeyedMemory()).download(few).copyToSQLite(b),
		newSite(b, newKeyedMemory()).download(many).copyToSQLite(b)
	written := large.disk(large.session(), "read", downloadPath(7))
	beside := large.disk(large.session(), "read", "/srv/d7/other")
	if written != testfleet.Tainted("web") || beside != lattice.Bottom() {
		b.Fatalf("a download is %s, and the path beside it %s", written, beside)
	}
	compareReads(b, downloadPath(7), small, large)
}
