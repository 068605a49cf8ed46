package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/testfleet"
)

// A workload is an engine whose results come from 20 signers, with 5 taints each.
type workload struct {
	testing.TB
	ctx     context.Context
	store   store.Store
	engine  *engine.Engine
	sealers [20]*envelope.Sealer
}

var resultContent = make([]byte, 1024)

func newWorkload(t testing.TB, s store.Store) *workload {
	w, fleet := &workload{TB: t, ctx: t.Context(), store: s}, testfleet.New(t)
	for i := range w.sealers {
		w.sealers[i] = fleet.Adapter(fmt.Sprint("signer-", i), testfleet.Tainted("web"), "web/*")
	}
	w.engine = must(engine.New(engine.Config{Store: s, Trust: fleet, Policy: rules, Now: fleet.Now}))
	return w
}

func (w *workload) result(n int, nonce []byte) engine.Response {
	part := envelope.Part{Label: testfleet.Tainted(fmt.Sprint("site-", n/len(w.sealers)%5)), Content: resultContent}
	sealed := must(w.sealers[n%len(w.sealers)].Seal(envelope.Header{Tool: "web/fetch", Nonce: nonce}, part))
	return engine.Response{Body: sealed, Peer: fmt.Sprint("peer-", n)}
}

// sessionThatRead also returns the size of the session's record.
func (w *workload) sessionThatRead(results int) (session *engine.Session, size int) {
	session = must(w.engine.NewSession(w.ctx, fmt.Sprint("read-", results)))
	for n := range results {
		must(must(session.Egress(w.ctx, engine.Request{Tool: "web/fetch"})).RunAndRead(w.ctx,
			func(_ context.Context, attempt engine.Attempt) (engine.Response, error) {
				return w.result(n, attempt.Nonce), nil
			}))
	}
	return session, len(must(w.store.Get(w.ctx, store.Key{Kind: "session", ID: session.Name()})).Data)
}

var noteCall = engine.Request{Tool: "notes/add", Arguments: []byte(`{"title": "a note", "tags": ["one", "two"]}`)}

func (w *workload) egress(session *engine.Session) func() {
	return func() { must(session.Egress(w.ctx, noteCall)) }
}

// bare returns the least that the database can do: prepared statements on one
// row of a result's size, in a table with only a primary key.
func (w *workload) bare() (write, read func()) {
	var rows atomic.Int64
	s, isSQL := w.store.(*Store)
	if !isSQL {
		key := func(n int64) store.Key { return store.Key{Kind: "bare", ID: fmt.Sprint(n)} }
		return func() { must(w.store.Swap(w.ctx, key(rows.Add(1)), 0, store.Record{Version: 1, Data: resultContent})) },
			func() { must(w.store.Get(w.ctx, key(1))) }
	}
	must(s.writer.Exec(`CREATE TABLE bare (id BIGINT PRIMARY KEY, data BYTEA)`))
	insert := must(s.writer.Prepare(`INSERT INTO bare VALUES ($1, $2)`))
	fetch := must(s.reader.Prepare(`SELECT data FROM bare WHERE id = $1`))
	return func() { must(insert.Exec(rows.Add(1), resultContent)) },
		func() { check(fetch.QueryRow(1).Scan(new([]byte))) }
}

func onEachStore(b *testing.B, run func(*testing.B, *workload)) {
	b.Run("memory", func(b *testing.B) { run(b, newWorkload(b, store.NewMemory())) })
	for _, kind := range databases {
		b.Run(kind.name, func(b *testing.B) { run(b, newWorkload(b, kind.empty(b).open(b))) })
	}
}

// inTurns gives each job a batch in every round, so that all meet the same
// noise. It returns each one's calls a second, in its median batch.
func inTurns(b *testing.B, callers int, jobs ...func()) (rates []float64) {
	const batch = sweepEvery // so that each batch of writes pays for a sweep
	times := make([][]time.Duration, len(jobs))
	for b.Loop() {
		for i, job := range jobs {
			var all sync.WaitGroup
			start := time.Now()
			for range callers {
				all.Go(func() {
					for range batch / callers {
						job()
					}
				})
			}
			all.Wait()
			times[i] = append(times[i], time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, batches := range times {
		slices.Sort(batches)
		rates = append(rates, batch/batches[len(batches)/2].Seconds())
	}
	return rates
}

// BenchmarkCapacity reports rates, and costs in bare writes. An ingest
// verifies and holds 1 KiB. The session has read one result from each signer.
func BenchmarkCapacity(b *testing.B) {
	for _, callers := range []int{1, 8} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			onEachStore(b, func(b *testing.B, w *workload) {
				session, _ := w.sessionThatRead(len(w.sealers))
				var results [1000]engine.Response
				for n := range results {
					results[n] = w.result(n, nil)
				}
				var taken atomic.Int64
				ingest := func() {
					value := must(session.Ingest(w.ctx, "web/fetch", results[int(taken.Add(1))%len(results)]))
					if value.Label.IsTop() {
						panic(value.Reason)
					}
				}
				write, read := w.bare()
				rates := inTurns(b, callers, write, read, ingest, w.egress(session),
					func() { w.egress(w.engine.Session(session.Name()))() })
				for i, unit := range []string{
					"bare-writes/s", "bare-reads/s", "ingests/s", "checks/s", "new-handle-checks/s",
				} {
					b.ReportMetric(rates[i], unit)
				}
				b.ReportMetric(rates[0]/rates[2], "writes/ingest")
				b.ReportMetric(rates[0]/rates[3], "writes/check")
			})
		})
	}
}

// BenchmarkLongSession compares a session that has read 100,000 results with
// one that has read 100.
func BenchmarkLongSession(b *testing.B) {
	onEachStore(b, func(b *testing.B, w *workload) {
		short, shortSize := w.sessionThatRead(100)
		long, longSize := w.sessionThatRead(100_000)
		rates := inTurns(b, 1, w.egress(short), w.egress(long))
		b.ReportMetric(rates[0]/rates[1], "long/short-time")
		b.ReportMetric(rates[1], "long-checks/s")
		b.ReportMetric(float64(shortSize), "short-bytes")
		b.ReportMetric(float64(longSize), "long-bytes")
	})
}

func TestAContextDoesNotGrowWithItsResults(t *testing.T) {
	w := newWorkload(t, store.NewMemory())
	_, short := w.sessionThatRead(100)
	if _, long := w.sessionThatRead(500); long > short || short == 0 {
		t.Errorf("the record has %d bytes after 100 results, and %d after 500", short, long)
	}
}
