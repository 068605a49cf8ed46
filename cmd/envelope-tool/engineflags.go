package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/audit"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/keys/trust"
)

// sessionsFile is the SQLite database's name in the state folder.
const sessionsFile = "sessions.db"

// engineFlags tells a command where the sessions are and, optionally, whom to
// trust. With no trust flags, every envelope is TOP.
type engineFlags struct {
	trustFlags
	store, namespace, audit, metrics, otlp string
	life                                   life
	// trail is set by openAudit.
	trail *audit.Trail
	// traces is set by exportTraces.
	traces *trace.TracerProvider
	// ignoreTrust is for a command that works out no label, and so should not
	// fail for want of the trust file.
	ignoreTrust bool
	// mayStartStore is for a command that can be the first to use a state folder.
	mayStartStore bool
}

func (f *engineFlags) register(cmd *cobra.Command) {
	f.registerLocation(cmd)
	f.registerSessions(cmd)
}

func (f *engineFlags) registerSessions(cmd *cobra.Command) {
	f.registerState(cmd)
	f.registerDatabase(cmd)
	cmd.Flags().StringVar(&f.namespace, "namespace", "",
		"the `NAME` of the tenant whose part of the database to use (default $LABELSEAL_NAMESPACE)")
}

func (f *engineFlags) registerDatabase(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.store, "store", "",
		"a postgres:// `URL` for replicas to share (default $LABELSEAL_STORE, or SQLite in the state folder)")
}

// tenantsPart returns the namespace that the flags name, or else all of database.
func (f *engineFlags) tenantsPart(database store.Store) (store.Store, error) {
	variable, set := os.LookupEnv("LABELSEAL_NAMESPACE")
	switch name := strings.TrimSpace(cmp.Or(f.namespace, variable)); {
	case name != "":
		return store.Namespace(database, name)
	case set:
		return nil, errors.New("LABELSEAL_NAMESPACE is empty; give it a value, or unset it")
	}
	return database, nil
}

// open returns an engine with config's Store and Trust filled in. The trust
// file is refreshed until closeEngine is called.
func (f *engineFlags) open(ctx context.Context, config engine.Config) (
	eng *engine.Engine, closeEngine func(), err error,
) {
	if err := f.openAudit(&config); err != nil {
		return nil, nil, err
	}
	sessions, err := f.awaitStore(ctx)
	if err != nil {
		f.closeAudit()
		return nil, nil, err
	}
	watcher, err := f.watchIfConfigured(ctx, sessions)
	var metricsServer http.Server
	closeEngine = func() {
		f.flushTraces()
		metricsServer.Close()
		watcher.Close()
		sessions.Close()
		f.closeAudit()
	}
	config.Trust, config.SessionTTL = watcher, time.Duration(f.life)
	if err == nil {
		config.Store, err = f.tenantsPart(sessions)
	}
	if err == nil && f.metrics != "" {
		err = f.serveMetrics(&metricsServer, &config)
	}
	if err == nil && f.cmd.Flags().Lookup("otlp") != nil {
		err = f.exportTraces(ctx, &config)
	}
	if err == nil {
		eng, err = engine.New(config)
	}
	if err != nil {
		closeEngine()
		return nil, nil, err
	}
	return eng, closeEngine, nil
}

// attach gives cmd the flags, and runs it with an engine that has no policy.
// The name is cmd's argument, if it takes one.
func (f *engineFlags) attach(
	cmd *cobra.Command, run func(ctx context.Context, eng *engine.Engine, name string) error,
) *cobra.Command {
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		eng, closeEngine, err := f.open(cmd.Context(), engine.Config{})
		if err != nil {
			return err
		}
		defer closeEngine()
		return run(cmd.Context(), eng, strings.TrimSpace(strings.Join(args, " ")))
	}
	return cmd
}

func (f *engineFlags) storeURL() string { return cmp.Or(f.store, os.Getenv("LABELSEAL_STORE")) }

func (f *engineFlags) openStore(ctx context.Context) (*sqlstore.Store, error) {
	if url := f.storeURL(); url != "" {
		folder, err := f.markFolder()
		if err != nil {
			return nil, err
		}
		return sqlstore.OpenPostgres(ctx, url, folder)
	}
	dir, err := f.stateDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, sessionsFile)
	if _, err := os.Stat(path); !f.mayStartStore && errors.Is(err, fs.ErrNotExist) {
		f.warning(fmt.Sprintf("%q had no sessions; is that the --state that your runtime uses?", dir))
	}
	return sqlstore.OpenSQLite(ctx, path)
}

// markFolder says where to keep the file that detects a rollback of PostgreSQL. There may be none:
// a replica that names no state folder may lack a writable home.
func (f *engineFlags) markFolder() (sqlstore.Option, error) {
	dir, err := f.stateDir()
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, "postgres"), 0o700)
	}
	if err != nil && f.typedState() == "" {
		f.warning(err.Error() + "; without one, writes that the database loses while this is not running go unnoticed")
		dir, err = "", nil
	}
	return sqlstore.WithStateFolder(dir), err
}

// watchIfConfigured may return a nil Watcher, which trusts nobody.
func (f *engineFlags) watchIfConfigured(ctx context.Context, sessions store.Store) (*trust.Watcher, error) {
	if f.ignoreTrust || !f.configured() {
		return nil, nil
	}
	// A state folder has one memory, which commands without a store use too. So
	// its SQLite file keeps none, and PostgreSQL's is joined to it.
	memory, err := f.memory()
	if err != nil {
		return nil, err
	}
	if f.storeURL() != "" {
		memory = store.TrustMemory(sessions, memory)
	}
	return f.watch(ctx, memory)
}
