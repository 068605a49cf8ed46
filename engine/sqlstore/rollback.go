package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/outage"
)

// ErrRolledBack reports a database that lacks writes which it had acknowledged,
// or cannot show that it has them all. Its labels may be too low, so every call
// fails until [RecoverSQLite] or [RecoverPostgres] has run.
var ErrRolledBack = outage.ErrRolledBack

func rolledBack(cause string) error {
	return fmt.Errorf(`%w: %s; put back what is missing, or run "envelope-tool database recover", `+
		`which ends every session and makes every store TOP`, ErrRolledBack, cause)
}

var (
	errReportedLost = fmt.Errorf(`%w: another process found writes missing, as after a restore or a failover; `+
		`run "envelope-tool database recover", which ends every session and makes every store TOP`, ErrRolledBack)
	errServerChanged = errors.New("the server changed during the call")
)

// confirmEvery is how long a process goes without comparing the database with
// its marks. An answer from another server cuts that short.
const confirmEvery = time.Second

// A confirmation is a comparison that found nothing missing, on the server that has this tally.
type confirmation struct {
	at    time.Time
	tally string
}

// progress is what the database says of itself.
type progress struct {
	identity identity
	version  int64 // of the identity's record
	// tally is the one that writes now add to. It has no counts until the first of them.
	tally  string
	counts map[string]map[string]int64
}

// confirm returns an error if the server that has this tally is behind a mark. It is cheap.
func (s *Store) confirm(ctx context.Context, tally string) error {
	if err := s.checkFile(); err != nil || s.isConfirmed(tally) {
		return err
	}
	return s.turn.with(ctx, func() error {
		if s.isConfirmed(tally) {
			return nil
		}
		if err := s.compare(ctx); err != nil || s.confirmed.Load().tally == tally {
			return err
		}
		return errServerChanged
	})
}

func (s *Store) isConfirmed(tally string) bool {
	last := s.confirmed.Load()
	return last != nil && last.tally == tally && time.Since(last.at) < confirmEvery
}

// compare checks the database against this process's mark and the one on disk,
// and then moves both up to it. The caller has the turn.
func (s *Store) compare(ctx context.Context) error {
	began := time.Now()
	tally, err := s.compareMarks(ctx)
	if err != nil {
		s.confirmed.Store(nil)
		return err
	}
	s.confirmed.Store(&confirmation{at: began, tally: tally})
	return nil
}

func (s *Store) compareMarks(ctx context.Context) (tally string, err error) {
	if err := s.checkFile(); err != nil {
		return "", err
	}
	saved, found, err := s.savedMark()
	if err != nil {
		return "", err
	}
	now, err := s.progress(ctx, s.seen.Tally, saved.Tally)
	switch {
	case err != nil:
		return "", err
	case now.version == 0 && s.seen.blank() && saved.blank():
		if err := s.identify(ctx, found); err != nil {
			return "", err
		}
		return s.compareMarks(ctx)
	case !found && s.file != "":
		return "", rolledBack(s.markFile.path + " is missing, as when the database's file is copied or restored alone")
	case now.identity.Lost || saved.Database.Lost:
		return "", errReportedLost
	}
	if err := s.holds(ctx, now, saved); err != nil {
		return "", err
	}
	if err := s.holds(ctx, now, s.seen); err != nil {
		if s.file != "" { // the mark on disk was restored too, so only this process knows
			err = errors.Join(err, s.reportLossInMark())
		}
		return "", err
	}
	s.seen = now.mark(saved, s.seen)
	if found && s.seen.equal(saved) {
		return now.tally, nil
	}
	return now.tally, s.saveMark()
}

// holds returns an error unless the database has all that m has seen.
func (s *Store) holds(ctx context.Context, now progress, m mark) error {
	switch {
	case m.blank() || now.identity.Recovered > m.Database.Recovered:
		return nil
	case now.identity.ID != m.Database.ID:
		return s.replaced()
	case now.identity.Recovered < m.Database.Recovered:
		return s.stopOthers(ctx, now, "it is a backup from before its last recovery")
	}
	for counter, count := range m.Counts {
		if now.counts[m.Tally][counter] < count {
			return s.stopOthers(ctx, now, s.missingWrites())
		}
	}
	return nil
}

func (s *Store) missingWrites() string {
	if s.file != "" {
		return "writes are missing, as when " + s.file + "-wal is lost or damaged, or a backup is restored"
	}
	return "writes are missing, as after a failover to a standby that lagged, or when a backup is restored"
}

func (s *Store) replaced() error {
	const cause = "it is not the database that was here before"
	switch {
	case s.file != "":
		return rolledBack(cause + ", or " + s.file + "-wal is lost")
	case s.markFile.path != "":
		return rolledBack(cause + " (if the URL is meant to lead to another now, delete " + s.markFile.path + ")")
	}
	return rolledBack(cause)
}

// stopOthers tells replicas that have no mark of their own to miss the writes by.
// The processes that share a SQLite file share its mark.
func (s *Store) stopOthers(ctx context.Context, now progress, cause string) error {
	if s.file != "" {
		return rolledBack(cause)
	}
	now.identity.Lost = true
	err := s.atomically(ctx, func(tx *sql.Tx) error { return now.identity.replacing(now.version).in(ctx, tx) })
	return errors.Join(rolledBack(cause), err)
}

// identify gives an identity to a database that is new, or from a release that kept none.
func (s *Store) identify(ctx context.Context, hasMark bool) error {
	if !hasMark {
		if err := s.saveMark(); err != nil { // first, since SQLite is refused with an identity and no mark
			return err
		}
	}
	return s.atomically(ctx, func(tx *sql.Tx) error { return identity{ID: rand.Text()}.replacing(0).in(ctx, tx) })
}

// mark returns the mark for a database that holds the earlier ones.
func (p progress) mark(earlier ...mark) mark {
	tallies := []string{p.tally}
	for _, m := range earlier { // these serve if nothing has been written since the server started
		tallies = append(tallies, m.Tally)
	}
	for _, tally := range tallies {
		if counts := p.counts[tally]; counts != nil {
			return mark{Database: p.identity, Tally: tally, Counts: counts}
		}
	}
	return mark{Database: p.identity}
}

// progress reads the identity, the current tally and two others, at one instant.
func (s *Store) progress(ctx context.Context, tally, another string) (progress, error) {
	rows, err := s.writer.QueryContext(ctx, s.progressQuery, identityKey.Kind, tally, another)
	if err != nil {
		return progress{}, err
	}
	defer rows.Close()
	now := progress{counts: map[string]map[string]int64{}}
	for rows.Next() {
		var isStandby bool
		var kind, id sql.NullString
		var version sql.NullInt64
		var data sql.RawBytes
		if err := rows.Scan(&now.tally, &isStandby, &kind, &id, &version, &data); err != nil {
			return progress{}, err
		}
		if isStandby {
			return progress{}, errors.New("the server is a standby, which may not have the latest writes")
		}
		if err := now.add(store.Key{Kind: kind.String, ID: id.String}, version.Int64, data); err != nil {
			return progress{}, err
		}
	}
	return now, rows.Err()
}

func (p *progress) add(key store.Key, version int64, data []byte) error {
	switch key {
	case store.Key{}: // no record matched
	case schemaKey:
		return checkSchema(version, len(migrations))
	case identityKey:
		p.version = version
		if err := json.Unmarshal(data, &p.identity, json.RejectUnknownMembers(true)); err != nil {
			return fmt.Errorf("the database's identity is damaged: %w", err)
		}
	default:
		if p.counts[key.Kind] == nil {
			p.counts[key.Kind] = map[string]int64{}
		}
		p.counts[key.Kind][key.ID] = version
	}
	return nil
}

func (s *Store) savedMark() (m mark, found bool, err error) {
	if s.markFile.path == "" {
		return s.seen, true, nil
	}
	return s.markFile.load()
}

func (s *Store) saveMark() error {
	if s.markFile.path == "" {
		return nil
	}
	return s.markFile.save(s.seen)
}
