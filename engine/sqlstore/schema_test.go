package sqlstore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/outage"
)

const (
	storedVersion = `SELECT version FROM labelseal_schema`
	// laterStep fails if it is applied twice.
	laterStep = `ALTER TABLE labelseal_records ADD COLUMN note {ascii}`
)

func withSteps(later ...string) []string { return slices.Concat(migrations, later) }

func TestManyMayOpenANewStoreAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		var all sync.WaitGroup
		for i := range 8 {
			all.Go(func() {
				s, err := db.try(t.Context())
				if err == nil {
					key := store.Key{Kind: "kind", ID: fmt.Sprint(i)}
					err = errors.Join(put(t.Context(), s, key, "text"), s.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if ids := must(db.open(t).List(t.Context(), "kind")); len(ids) != 8 {
			t.Errorf("the store holds %q", ids)
		}
	})
}

func TestAMigrationRunsOnceAndKeepsTheRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		stores := []*Store{db.open(t), db.open(t), db.open(t), db.open(t)}
		check(put(t.Context(), stores[0], someKey, "old"))
		var all sync.WaitGroup
		for _, s := range stores {
			all.Go(func() {
				steps := withSteps(laterStep, `UPDATE labelseal_records SET note = 'migrated'`)
				if err := s.migrate(t.Context(), steps); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		version := query[int](stores[0], storedVersion)
		note := query[string](stores[0], `SELECT note FROM labelseal_records`)
		data := query[string](stores[0], `SELECT data FROM labelseal_records WHERE kind = 'kind'`)
		if version != len(migrations)+2 || note != "migrated" || data != "old" {
			t.Errorf("schema %d, note %q, data %q", version, note, data)
		}
	})
}

func TestAFailedMigrationChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		s := db.open(t)
		check(put(t.Context(), s, someKey, "old"))
		err := s.migrate(t.Context(), withSteps(`DELETE FROM labelseal_records`, laterStep, laterStep))
		if want := fmt.Sprint("migrating to schema ", len(migrations)+3); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if record := must(db.open(t).Get(t.Context(), someKey)); string(record.Data) != "old" {
			t.Errorf("the record is now %q", record.Data)
		}
		if err := s.migrate(t.Context(), withSteps(laterStep)); err != nil {
			t.Error(err)
		}
	})
}

func TestANewerSchemaIsRefusedAndLeftAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		newer := db.open(t)
		check(newer.migrate(t.Context(), withSteps(laterStep)))
		_, err := db.try(t.Context())
		want := fmt.Sprintf("version %d, and this release knows up to %d; upgrade", len(migrations)+1, len(migrations))
		if !errors.Is(err, outage.ErrNewerSchema) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v", err)
		}
		if version := query[int](newer, storedVersion); version != len(migrations)+1 {
			t.Errorf("the schema is now version %d", version)
		}
	})
}

func TestALostVersionIsNotTakenForANewStore(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		s := db.open(t)
		for _, damage := range []string{
			`UPDATE labelseal_schema SET version = -1`, `DELETE FROM labelseal_schema`, `DROP TABLE labelseal_schema`,
		} {
			must(s.writer.Exec(damage))
			if _, err := db.try(t.Context()); err == nil {
				t.Errorf("the store opened after %s", damage)
			}
		}
	})
}

func TestAMigrationStopsAProcessThatIsRunning(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		running := db.open(t)
		check(db.open(t).migrate(t.Context(), withSteps(`SELECT 1`)))
		running.confirmed.Store(nil) // as a second later
		if _, err := running.Get(t.Context(), someKey); !errors.Is(err, outage.ErrNewerSchema) {
			t.Errorf("got %v", err)
		}
	})
}

// backToVersionOne leaves a database as the earlier releases made it.
const backToVersionOne = `UPDATE labelseal_schema SET version = 1; DELETE FROM labelseal_records WHERE id = 'schema'`

// The earlier releases refuse a version above 2.
func TestOpeningShutsOutTheEarlierReleases(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		must(db.open(t).writer.Exec(backToVersionOne))
		if version := query[int](db.open(t), storedVersion); version <= 2 {
			t.Errorf("the schema is version %d", version)
		}
	})
}
