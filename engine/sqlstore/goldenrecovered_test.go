package sqlstore

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/flow"
	"github.com/labelseal/labelseal/engine/store"
)

// The folders of testdata with this prefix hold a database that has been recovered,
// with its mark, its counters, the record of its loss, and a namespace.
const recoveredPrefix = "recovered-"

var newRecovered = flag.String("new-recovered", "", "write a recovered database into testdata/recovered-`VERSION`")

// inTenant returns an engine on one namespace of s.
func inTenant(s *Store, tenant string) *engine.Engine {
	return must(engine.New(engine.Config{Store: must(store.Namespace(s, tenant)), Policy: rules}))
}

func TestGoldenRecoveredDatabasesOpenWhole(t *testing.T) {
	if *newRecovered != "" {
		writeRecovered(t, filepath.Join("testdata", recoveredPrefix+*newRecovered))
	}
	folders := must(filepath.Glob(filepath.Join("testdata", recoveredPrefix+"*")))
	if len(folders) == 0 {
		t.Fatal("there is no golden database")
	}
	for _, folder := range folders {
		dir := t.TempDir()
		check(os.CopyFS(dir, os.DirFS(folder)))
		path := database(filepath.Join(dir, "sessions.db"))
		s := path.open(t)
		for tenant, isTop := range map[string]bool{"cleared": false, "other": true} {
			if info := must(inTenant(s, tenant).DescribeStore(t.Context(), "memory", "")); info.Label.IsTop() != isTop {
				t.Errorf("%s: the store of %q is %s", folder, tenant, info.Label)
			}
		}
		check(s.Close())

		// The mark is still ahead of a copy from before the last write.
		check(os.WriteFile(string(path), must(os.ReadFile(filepath.Join(dir, "earlier.db"))), 0o600))
		if _, err := path.try(t.Context()); !errors.Is(err, ErrRolledBack) {
			t.Errorf("%s: the earlier copy opens with %v", folder, err)
		}
	}
}

func writeRecovered(t *testing.T, dir string) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal("a golden database needs a new folder: ", err)
	}
	ctx, path := t.Context(), newSQLite(t)
	keep := func(suffix, name string) {
		check(os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(string(path)+suffix)), 0o644))
	}
	check(RecoverSQLite(ctx, string(path), patient))
	keep("", "earlier.db")
	s := path.open(t)
	check(inTenant(s, "cleared").ClearStore(ctx, "memory", flow.Clearance{Reason: "checked"}))
	check(s.Close())
	keep("", "sessions.db")
	keep(".mark", "sessions.db.mark")
}

// Only PostgreSQL has this member. It is a stored format: never change it.
func TestAStoredIdentityThatIsLostIsReadAsEver(t *testing.T) {
	var got identity
	err := json.Unmarshal([]byte(`{"id":"FX3Q","lost":true}`), &got, json.RejectUnknownMembers(true))
	if err != nil || got != (identity{ID: "FX3Q", Lost: true}) {
		t.Errorf("read %+v, %v", got, err)
	}
}
