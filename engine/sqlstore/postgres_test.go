package sqlstore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/labelseal/labelseal/internal/testpostgres"
)

// These URLs are only parsed.
func TestABadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"":                                             "must begin with postgres://",
		"mysql://app:hunter2@db.invalid/x":             "must begin with postgres://",
		"host=db.invalid password=hunter2":             "must begin with postgres://",
		"postgres://app:x@hunter2@db.invalid/x":        "%40",
		"postgres://app:1/hunter2@db.invalid/x":        "%2F",
		"postgres://db.invalid?password=x@hunter2":     "%40",
		"postgres://app:hunter2%zz@db.invalid/x":       "%25",
		"postgres://app:hunter2@db.invalid:port/x":     "not valid",
		"postgres://app:hunter2/x":                     "not valid",
		"postgres://app:hunter2@db.invalid?sslmode=no": "not valid",
		"postgres://app:hunter2@db.invalid?sslmode=verify-full&sslrootcert=missing.pem": "missing.pem",
	} {
		if _, err := parsePostgresURL(url); !strings.Contains(fmt.Sprint(err), want) ||
			strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %v, want %q", url, err, want)
		}
	}
}

func TestAURLMayBeAsPeoplePasteIt(t *testing.T) {
	for _, url := range []string{"postgres://app:a%40b#c@db.invalid/x", " PostgreSQL://app:a%40b#c@db.invalid/x\r\n"} {
		config, err := parsePostgresURL(url)
		if err != nil || config.Password != "a@b#c" || config.Host != "db.invalid" || config.Database != "x" {
			t.Errorf("%q was misread: %v", url, err)
		}
	}
}

func TestAWrongPasswordIsNotRepeated(t *testing.T) {
	url := string(newPostgres(t))
	_, err := OpenPostgres(t.Context(), strings.Replace(url, sharedServer.Password, "hunter2", 1), patient)
	if text := fmt.Sprint(err); !strings.Contains(text, "password authentication failed") ||
		strings.Contains(text, "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAServerThatTakesNoWritesIsRefused(t *testing.T) {
	db := newPostgres(t)
	db.open(t)
	_, err := (db + "&default_transaction_read_only=on").try(t.Context())
	if !strings.Contains(fmt.Sprint(err), "read only") {
		t.Errorf("got %v", err)
	}
}

func TestAReplicaNeedsNoRightToCreateTables(t *testing.T) {
	db := newPostgres(t)
	owner := db.open(t)
	role := query[string](owner, "SELECT current_schema()")
	must(owner.writer.Exec(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT USAGE ON SCHEMA %[1]s TO %[1]s;
		GRANT SELECT ON labelseal_schema TO %[1]s; GRANT SELECT, INSERT, UPDATE, DELETE ON labelseal_records TO %[1]s`,
		role, sharedServer.Password)))
	limited := database(strings.Replace(string(db), "tester", role, 1))

	must(owner.writer.Exec(backToVersionOne))
	if _, err := limited.try(t.Context()); !strings.Contains(fmt.Sprint(err), `database check" once as their owner`) {
		t.Errorf("with a migration due, got %v", err)
	}
	db.open(t)
	if err := put(t.Context(), limited.open(t), someKey, "text"); err != nil {
		t.Error(err)
	}
}

func TestAWriteOutlivesACrashOfAServerTunedForSpeed(t *testing.T) {
	t.Parallel()
	server := testpostgres.For(t)
	db := database(server.URL())
	db.open(t)
	server.Crash()
	check(server.Start(quickRecovery, "synchronous_commit=off", "wal_writer_delay=10s",
		"default_transaction_isolation=serializable"))
	s := db.open(t)
	s.untilSweep.Store(sweepEvery) // so that the write is the last thing that the server does
	check(put(t.Context(), s, someKey, "acknowledged"))
	server.Crash()
	check(server.Start(quickRecovery))
	if record := must(db.open(t).Get(t.Context(), someKey)); string(record.Data) != "acknowledged" {
		t.Errorf("the record is %q", record.Data)
	}
}
