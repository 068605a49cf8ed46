package hook

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/internal/coding/host"
	"github.com/labelseal/labelseal/internal/sensitive"
)

// An exposure is a kind of secret that a confined command can read, since the sandbox cannot hide it.
type exposure struct {
	// paths give the command's output its label. The policy labels each.
	paths []string
	// text says what it is, and what the user can do. It is empty for files that are only tainted.
	text string
}

// environment stands for the variables, on the list of secrets.
const environment = "/proc/self/environ"

// exposures looks for them. Thorough says that it may take any time, and goes through all of git's history again.
func (g *Guard) exposures(
	ctx context.Context, h *host.Host, box host.Sandbox, workspace string, thorough bool,
) (found []exposure) {
	add := func(paths, named []string, format string) {
		if len(named) != 0 {
			text := strings.NewReplacer("POLICY", PolicyFile(g.site.State), "INSTALL", h.InstallCommand(g.site),
				"NAMES", host.Some(named)).Replace(format)
			found = append(found, exposure{paths, text})
		}
	}
	files := append(g.rules.HomeSecrets(g.site), g.rules.HomeSettings(g.site)...)
	for _, folder := range g.rules.Projects(g.site, box.Reads()) {
		files = append(append(files, folder), g.findSecrets(ctx, folder)...)
	}
	files = slices.DeleteFunc(distinct(files), func(path string) bool {
		return holdsNothing(path) || !box.Shows(path)
	})
	settings := slices.DeleteFunc(slices.Clone(files), func(path string) bool { return !g.holdsLogin(path) })
	files = slices.DeleteFunc(files, func(path string) bool { return g.labelled.Covers(path) == "" })
	found = []exposure{{paths: slices.Clone(files)}}
	files = slices.DeleteFunc(files, func(path string) bool { return g.rules.Secrets.Covers(path) == "" })
	add(files, files, `they can read NAMES. In POLICY, list each under secrets.add and run "INSTALL" to hide it, `+
		"or under secrets.except if it holds no secret; put a real file in the place of a link. "+
		"Codex hides a file only by a pattern that names no folder above it, such as /**/passwords.txt")

	add([]string{sensitive.Login}, settings, "NAMES holds a password or a token. Move that to a variable, or in "+
		`POLICY list the file under secrets.add and run "INSTALL" to hide it, or under secrets.except if it is none`)

	variables := h.ShownVariables(g.site, workspace, g.rules)
	add([]string{environment}, variables, `they see the variable NAMES. Run "INSTALL" in the shell that `+
		"starts the agent to hide it, or add --allow-variable NAME if it is no secret. "+
		"If you have set shell_environment_policy.exclude, add it there")

	repository := host.RepositoryOf(g.site, workspace)
	logins := slices.DeleteFunc(repository.Logins(), func(path string) bool { return !box.Shows(path) })
	add([]string{sensitive.Login}, logins,
		"git's settings in NAMES hold a password or a token. Move it to a credential helper")
	if repository.Top == "" || !box.Shows(repository.Common) {
		return found
	}
	committed, err := g.committedSecrets(ctx, repository, thorough)
	if err != nil {
		add([]string{filepath.Join(repository.Top, ".env")}, []string{err.Error()},
			`we could not look through git's history (NAMES). "envelope-tool hook doctor" takes the time that it needs`)
	}
	add(committed, committed, "git's history holds NAMES. If that is no secret, or has been revoked, "+
		"list it under secrets.except in POLICY")
	return found
}

// A survey keeps the exposures of a workspace for one turn of a conversation, since looking is dear.
type survey struct {
	Turn  string   `json:"turn"`
	Paths []string `json:"paths,omitempty"`
}

func (c *conversation) surveyKey() store.Key {
	return store.Key{Kind: surveyKind, ID: digest(c.event.Workspace, c.session.Name())}
}

// forgetSurvey is for a call that may bring a labelled file into the workspace.
func (c *conversation) forgetSurvey(ctx context.Context) error {
	return change(ctx, c.database, c.surveyKey(), 0, func(*survey) *survey { return nil })
}

// exposed returns a few paths that carry the labels of all the exposures.
func (c *conversation) exposed(ctx context.Context, box host.Sandbox) (paths []string) {
	if kept, _ := load[survey](ctx, c.database, c.surveyKey()); kept != nil && kept.Turn == c.event.Turn() {
		return kept.Paths
	}
	seen := map[string]bool{}
	for _, e := range c.exposures(ctx, c.host, box, c.event.Workspace, false) {
		for _, path := range e.paths {
			if glob := c.labelled.Covers(path); !seen[glob] {
				paths, seen[glob] = append(paths, path), true
			}
		}
	}
	if c.missedVariables(ctx) && !slices.Contains(paths, environment) {
		paths = append(paths, environment)
	}
	if c.event.Turn() != "" { // losing it costs only time
		_ = change(ctx, c.database, c.surveyKey(), time.Hour, func(*survey) *survey {
			return &survey{Turn: c.event.Turn(), Paths: paths}
		})
	}
	return paths
}

// passOverSecretsBelow is for a confined command whose exposures have been taken in. The engine counts a folder as
// each added secret that lies below it, even one that the sandbox hides, so it is no longer told of those.
func (c *conversation) passOverSecretsBelow(ctx context.Context, act step) error {
	policy, folders := c.config.Policy, []string{c.event.Workspace, host.Resolve(c.event.Cwd)}
	policy.Secrets.Add = slices.DeleteFunc(slices.Clone(policy.Secrets.Add), func(glob string) bool {
		added := sensitive.List{Add: []string{glob}}
		return added.Reaches(c.event.Workspace, false) != "" &&
			!slices.ContainsFunc(folders, func(folder string) bool { return added.Covers(folder) != "" })
	})
	if act.request.Tool != confinedTool || len(policy.Secrets.Add) == len(c.config.Policy.Secrets.Add) {
		return nil
	}
	return c.engine.SetPolicy(ctx, policy)
}

func (c *conversation) unsetKey() store.Key {
	return store.Key{Kind: unsetKind, ID: digest(c.session.Name())}
}

// prepareCommands readies their shell, and notes the variables that it hides.
func (c *conversation) prepareCommands(ctx context.Context) error {
	names := c.rules.SecretVariables(c.site)
	if err := c.host.Prepare(c.site, c.event.Workspace, c.rules); err != nil || names == nil {
		return err
	}
	return change(ctx, c.database, c.unsetKey(), sessionTTL, func(*[]string) *[]string { return &names })
}

// missedVariables reports whether a secret variable came after the start, or the start came before an upgrade.
func (c *conversation) missedVariables(ctx context.Context) bool {
	unset, _ := load[[]string](ctx, c.database, c.unsetKey()) // without it, each is missed
	missed := func(name string) bool { return unset == nil || !slices.Contains(*unset, name) }
	return c.host.HidesVariablesAtStart() && slices.ContainsFunc(c.rules.SecretVariables(c.site), missed)
}

// A gitHistory holds the secrets' names in all that some commits lead to.
type gitHistory struct {
	Tips  []string `json:"tips,omitempty"`
	Names []string `json:"names,omitempty"`
	// TooLong says that a hook ran out of time, and should not try again.
	TooLong bool `json:"too_long,omitzero"`
}

// committedSecrets returns the paths of the secrets in a repository's commits and index. It reads only the commits
// that are new since it last looked.
func (g *Guard) committedSecrets(ctx context.Context, r host.Repository, thorough bool) (paths []string, err error) {
	if _, err := os.Stat(filepath.Join(r.Common, "objects")); err != nil {
		return nil, nil // then there is no history
	}
	filter := filterOf(g.rules.Secrets)
	key, known := store.Key{Kind: historyKind, ID: digest(r.Common, filter.id)}, gitHistory{}
	looking := ctx
	if !thorough {
		if kept, _ := load[gitHistory](ctx, g.database, key); kept != nil {
			known = *kept
		}
		var cancel context.CancelFunc
		looking, cancel = context.WithTimeout(ctx, deadline/3)
		defer cancel()
	}
	next := known
	if !known.TooLong {
		next, err = g.readHistory(looking, r, known, filter)
	}
	if err != nil && looking.Err() != nil {
		next, next.TooLong = known, true
	} else if err != nil {
		return nil, err
	}
	if next.TooLong != known.TooLong || thorough || !slices.Equal(next.Tips, known.Tips) ||
		len(next.Names) != len(known.Names) { // losing it costs only time
		_ = change(ctx, g.database, key, sessionTTL, func(*gitHistory) *gitHistory { return &next })
	}
	if next.TooLong {
		return nil, errors.New("it is long")
	}
	for _, name := range next.Names {
		if path := filepath.Join(r.Top, name); g.rules.Secrets.Covers(path) != "" {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// emptyBlobs begin the ids of an empty file, under SHA-1 and SHA-256.
var emptyBlobs = []string{"e69de29bb2d1d643", "473a0f4c3be8a936"}

func (g *Guard) readHistory(
	ctx context.Context, r host.Repository, known gitHistory, filter nameFilter,
) (next gitHistory, err error) {
	err = g.git(ctx, r, "", func(tip string) { next.Tips = append(next.Tips, tip) },
		"rev-list", "--no-walk=unsorted", "--all", "--reflog")
	if err != nil {
		return next, err
	}
	var seen strings.Builder
	for _, tip := range known.Tips {
		seen.WriteString("^" + tip + "\n")
	}
	next.Names = slices.Clone(known.Names)
	err = g.git(ctx, r, seen.String(), func(line string) {
		id, name, _ := strings.Cut(line, " ")
		if slices.ContainsFunc(emptyBlobs, func(empty string) bool { return strings.HasPrefix(id, empty) }) {
			return
		}
		if folders := strings.Split(name, "/"); slices.ContainsFunc(folders, filter.passes) &&
			!slices.ContainsFunc(folders, holdsNoSecrets) {
			next.Names = append(next.Names, name)
		}
	}, "rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--all", "--reflog",
		"--indexed-objects", "--stdin")
	next.Tips, next.Names = distinct(next.Tips), distinct(next.Names)
	return next, err
}

// gitCommand runs outside the sandbox, so it takes no program from the repository: neither by the PATH nor by a
// setting. Nor does it let a graft or a cached graph hide a commit.
func (g *Guard) gitCommand(ctx context.Context, r host.Repository, args ...string) *exec.Cmd {
	program := "/usr/bin/git"
	for _, folder := range slices.Backward(filepath.SplitList(g.site.Getenv("PATH"))) {
		if path, err := exec.LookPath(filepath.Join(folder, "git")); err == nil && filepath.IsAbs(path) &&
			!host.Within(host.Resolve(folder), r.Top) && !host.Within(host.Resolve(path), r.Top) {
			program = path
		}
	}
	cmd := exec.CommandContext(ctx, program, append([]string{
		"--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false",
		"-c", "core.commitGraph=false", "--git-dir", r.Own, "--work-tree", r.Top,
	}, args...)...)
	cmd.Dir = r.Top
	cmd.Env = []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0", "GIT_GRAFT_FILE="}
	return cmd
}

func (g *Guard) git(
	ctx context.Context, r host.Repository, input string, each func(line string), args ...string,
) error {
	cmd := g.gitCommand(ctx, r, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		each(lines.Text())
	}
	output.Close()
	if err := errors.Join(lines.Err(), cmd.Wait()); err != nil {
		return fmt.Errorf("git %s: %w", args[0], err)
	}
	return nil
}
