package sqlstore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/internal/testfleet"
)

const (
	killRounds     = 100
	readersAtOnce  = 2
	readsInSession = 50 // so that no context has enough taints to be TOP
)

// readUntilKilled gives each read a taint of its own, and prints the session
// and the taint as soon as the content is returned.
func readUntilKilled(path, round, reader string) {
	ctx := context.Background()
	eng := must(engine.New(engine.Config{Store: must(database(path).try(ctx))}))
	for n := 0; ; n++ {
		name := fmt.Sprint(round, "/", n)
		if _, err := eng.NewSession(ctx, name); !errors.Is(err, engine.ErrSessionExists) {
			check(err)
		}
		session := eng.Session(name)
		for i := range readsInSession {
			taint := fmt.Sprint(reader, "-", i)
			value := must(session.Vouch(ctx, "web/fetch", testfleet.Tainted(taint),
				engine.Part{Content: []byte(taint)}))
			must(fmt.Printf("%s %s\n", name, must(session.Read(ctx, value.ID)).Parts[0].Content))
		}
	}
}

// killWhileReading returns the lines that a reader printed before it was killed.
func killWhileReading(t *testing.T, delay time.Duration, args ...string) (lines []string) {
	reader := process(t, "reader", args...)
	output := bufio.NewScanner(must(reader.StdoutPipe()))
	check(reader.Start())
	for output.Scan() {
		if lines = append(lines, output.Text()); len(lines) == 1 {
			time.AfterFunc(delay, func() { _ = reader.Process.Kill() })
		}
	}
	// Status 2 is a panic's.
	if err := reader.Wait(); len(lines) == 0 || err == nil || reader.ProcessState.ExitCode() == 2 {
		t.Errorf("the reader ended by itself, after %d reads: %v", len(lines), err)
	}
	return lines
}

func TestNoKillLosesWhatWasRead(t *testing.T) {
	t.Parallel()
	db, random := newSQLite(t), rand.New(rand.NewPCG(5, 200))
	var returned []string
	for round := range killRounds {
		var all sync.WaitGroup
		var printed [readersAtOnce][]string
		for reader := range printed {
			delay := time.Duration(random.Int64N(int64(25 * time.Millisecond)))
			all.Go(func() {
				printed[reader] = killWhileReading(t, delay, string(db), fmt.Sprint(round), fmt.Sprint(reader))
			})
		}
		all.Wait()
		latest := slices.Concat(printed[:]...)
		returned = append(returned, latest...)
		// After other rounds, recovering the log is left to the next readers.
		if round%4 == 0 {
			expectInContext(t, db, latest)
		}
	}
	expectInContext(t, db, returned)
	if verdict := query[string](db.open(t), "PRAGMA integrity_check"); verdict != "ok" {
		t.Error(verdict)
	}
	t.Logf("%d kills, after %d reads had been returned", killRounds*readersAtOnce, len(returned))
}

func expectInContext(t *testing.T, db database, returned []string) {
	t.Helper()
	s := db.open(t)
	defer s.Close()
	eng := must(engine.New(engine.Config{Store: s}))
	var info engine.SessionInfo
	for _, line := range returned {
		name, taint, _ := strings.Cut(line, " ")
		if name != info.Name {
			info, _ = eng.Describe(t.Context(), name) // on error, it is TOP
		}
		// TOP would be safe, but would mean that the session was lost.
		if info.Label.IsTop() || !testfleet.Tainted(taint).FlowsTo(info.Label) {
			t.Fatalf("session %s read %s, and is now %s", name, taint, info.Label)
		}
	}
}
