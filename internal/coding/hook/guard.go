// Package hook guards a coding agent through its hooks. It is what
// "envelope-tool hook" and "envelope-tool status" run.
//
// The rule: a call's label is recorded before its tool runs, and any fault of
// ours stops the call. A call that fits gets no answer, so that the host's own
// permissions still apply. docs/coding-agents.md has the rest.
package hook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/audit"
	"github.com/labelseal/labelseal/engine/policy"
	"github.com/labelseal/labelseal/engine/sqlstore"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/links"
	"github.com/labelseal/labelseal/internal/sensitive"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/keys/trust/statedir"
	"github.com/labelseal/labelseal/lattice"
)

const (
	// filesStore is the policy's name for the disk.
	filesStore = "files"
	// sessionTTL is as long as hosts keep a conversation that can be resumed.
	sessionTTL = 30 * 24 * time.Hour
)

// A Guard is the engine of a state folder, with the coding policy.
type Guard struct {
	site    host.Site
	options Options
	rules   host.Rules
	// labelled lists the secrets, and the other files that the policy gives a label.
	labelled sensitive.List
	config   engine.Config
	engine   *engine.Engine
	watcher  *trust.Watcher
	trail    *audit.Trail
	// sites lists those that the user trusts.
	sites []string
	// downloads returns the folders in which the user's browser saves files.
	downloads func() []string

	// The two fields after opening may be used once it is done.
	opening    sync.WaitGroup
	openingErr error
	database   *sqlstore.Store
}

// PolicyFile returns where the policy is kept.
func PolicyFile(state string) string { return filepath.Join(state, "coding.yaml") }

func openDatabase(ctx context.Context, state string) (*sqlstore.Store, error) {
	return sqlstore.OpenSQLite(ctx, filepath.Join(state, "sessions.db"), sqlstore.WithTimeout(deadline/2))
}

// Open returns the guard of a state folder.
func Open(ctx context.Context, site host.Site, warn func(error)) (*Guard, error) {
	return OpenIn(ctx, site, "/", warn)
}

// OpenIn is Open with the rules of the project that holds a folder.
func OpenIn(ctx context.Context, site host.Site, folder string, warn func(error)) (*Guard, error) {
	g, err := readSettings(ctx, site)
	if err != nil {
		return nil, err
	}
	if err = g.addProjectRules(host.Resolve(folder)); err == nil {
		err = g.startEngine(ctx, warn)
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// readSettings takes every setting from the state folder, and none from the
// environment: a host may fill that from a workspace's .env file.
func readSettings(ctx context.Context, site host.Site) (*Guard, error) {
	file := PolicyFile(site.State)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`there is no policy in %s; run "envelope-tool hook install"`, site.State)
	}
	site.Settings = []string{file, optionsFile(site.State)}
	g := newGuard(ctx, site)
	var policyErr, optionsErr error
	g.config.Policy, policyErr = policy.Load(file)
	g.options, optionsErr = LoadOptions(site.State)
	if err := cmp.Or(policyErr, optionsErr); err != nil {
		g.Close()
		return nil, err
	}
	addBuiltInRules(&g.config.Policy)
	g.rules = rulesOf(g.config.Policy, g.options)
	g.labelled = labelledFiles(g.config.Policy, func(label lattice.Label) bool { return label != lattice.Bottom() })
	return g, nil
}

// newGuard opens the database in the background, since that is slow and other work can go on meanwhile.
func newGuard(ctx context.Context, site host.Site) *Guard {
	g := &Guard{site: site, config: engine.Config{SessionTTL: sessionTTL}}
	g.downloads = sync.OnceValue(func() []string { return links.Downloads(g.site.Home) })
	g.opening.Go(func() { g.database, g.openingErr = openDatabase(ctx, site.State) })
	return g
}

func (g *Guard) startEngine(ctx context.Context, warn func(error)) (err error) {
	if g.opening.Wait(); g.openingErr != nil {
		return g.openingErr
	}
	g.config.Store = g.database
	if g.options.Trust != "" {
		pin, err := trust.ParsePin(g.options.Pin)
		if err != nil {
			return err
		}
		source := trust.Config{Location: g.options.Trust, Pin: pin, Memory: statedir.Memory(g.site.State)}
		if g.watcher, err = trust.Watch(ctx, source); err != nil {
			return err
		}
		g.config.Trust = g.watcher
	}
	if g.options.Audit != "" {
		if g.trail, err = audit.Open(g.options.Audit, warn); err != nil {
			return err
		}
		g.config.Audit = slog.New(g.trail.Handler())
	}
	g.engine, err = engine.New(g.config)
	return err
}

// Close ends the guard's use of the database.
func (g *Guard) Close() {
	g.watcher.Close()
	if g.trail != nil {
		g.trail.Close()
	}
	if g.opening.Wait(); g.database != nil {
		g.database.Close()
	}
}

// digest returns a name for some texts, which fits any record's key.
func digest(texts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}
