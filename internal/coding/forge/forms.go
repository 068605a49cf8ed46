// Package forge lets a confined command read its own repository's pull requests, issues and CI runs with gh.
//
// The command is not trusted, so gh never sees its arguments. [Place.Translate] parses them, and builds new ones
// from the forms and flags that are listed here. Each of those was checked against gh's source.
package forge

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/labelseal/labelseal/internal/names"
)

// A form is one of gh's commands. In flags, a letter after a comma is the short name, and "=" says that a value
// follows.
type form struct{ name, flags string }

const (
	export  = " json= jq,q="
	filters = " limit,L= state,s= label,l= author,A= assignee,a= search,S="
)

var forms = []form{
	{"pr view", "comments,c" + export},
	{"pr list", "base,B= head,H= draft,d" + filters + export},
	{"pr diff", "patch name-only color="},
	{"pr checks", "required watch fail-fast interval,i=" + export},
	{"pr status", "conflict-status,c" + export},
	{"issue view", "comments,c" + export},
	{"issue list", "mention= milestone,m=" + filters + export},
	{"issue status", export},
	{"run view", "log log-failed job,j= attempt,a= verbose,v exit-status" + export},
	{"run list", "limit,L= workflow,w= branch,b= user,u= event,e= created= commit,c= status,s= all,a" + export},
	{"run watch", "exit-status compact interval,i="},
	{"workflow list", "limit,L= all,a" + export},
	{"release list", "limit,L= exclude-drafts exclude-pre-releases" + export},
	{"release view", export},
	{"label list", "limit,L=" + export},
	{"repo view", export},
	{"api", "method,X= header,H= raw-field,f= field,F= paginate slurp jq,q="},
}

// The patterns are compiled when they are used, so that they cost the program's start nothing.
const (
	number = `[0-9]{1,19}`
	// ref is a branch or a tag. No part begins with a dot, so it cannot climb out of a URL's path.
	ref = `[\pL\pN_][\pL\pN_.@+-]*(/[\pL\pN_@][\pL\pN_.@+-]*)*`
	// word has no quote or bracket. With those, a search could leave the repository that gh adds to it.
	word = `[\pL\pN\p{So}\x{FE0F}_.,:@#/*<>=+!?&'-]+`
)

func matches(pattern, text string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text)
}

func contains(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// A Place is where a command runs.
type Place struct {
	// Own lists the repositories that it may read. The first is the default.
	Own []Repository
	// Head is the current branch, or its refs/pull/N/head, and HeadURL that of its remote. The command chooses both.
	Head, HeadURL string
}

// Allowed reports whether gh's arguments are a form that a confined command may run, in a clone of own.
func Allowed(arguments []string, own Repository) bool {
	_, _, err := Place{Own: []Repository{own}, Head: "main"}.Translate(arguments)
	return err == nil
}

// Translate returns the arguments to give gh, and the repository that they read. An error says why there are none.
func (p Place) Translate(arguments []string) (translated []string, read Repository, err error) {
	if len(p.Own) == 0 {
		return nil, read, errors.New("the workspace has no remote on GitHub")
	}
	c, err := parse(arguments)
	if err != nil {
		return nil, read, err
	}
	c.Place, c.repository = p, p.Own[0]
	if c.name == "api" {
		err = c.translateAPI()
	} else {
		err = c.translate()
	}
	if err != nil {
		return nil, read, err
	}
	return append(strings.Fields(c.name), c.translated...), c.repository, nil
}

// A command is one that is being translated.
type command struct {
	Place
	name, operand string
	flags         []flag

	repository Repository
	translated []string
}

type flag struct{ name, value string }

func parse(arguments []string) (*command, error) {
	if len(arguments) > 1 && arguments[1] == "ls" {
		arguments = slices.Concat(arguments[:1], []string{"list"}, arguments[2:])
	}
	var listed []string
	for _, form := range forms {
		if words := strings.Fields(form.name); slices.Equal(words, arguments[:min(len(words), len(arguments))]) {
			return form.parse(arguments[len(words):])
		}
		listed = append(listed, form.name)
	}
	return nil, fmt.Errorf("gh can only read here, with %s", strings.Join(listed, ", "))
}

func (f form) parse(arguments []string) (*command, error) {
	set, specs := pflag.NewFlagSet(f.name, pflag.ContinueOnError), strings.Fields(f.flags)
	set.SetOutput(io.Discard)
	if f.name != "api" {
		specs = append(specs, "repo,R=")
	}
	var listed []string
	for _, spec := range specs {
		spec, valued := strings.CutSuffix(spec, "=")
		name, short, _ := strings.Cut(spec, ",")
		if set.StringP(name, short, "", ""); !valued {
			set.Lookup(name).NoOptDefVal = "true"
		}
		listed = append(listed, "--"+name)
	}
	c := &command{name: f.name}
	err := set.ParseAll(arguments, func(given *pflag.Flag, value string) error {
		c.flags = append(c.flags, flag{given.Name, value})
		return nil
	})
	if err != nil || set.NArg() > 1 {
		return nil, fmt.Errorf("gh %s takes one operand at most here, and only %s", f.name, strings.Join(listed, " "))
	}
	c.operand = set.Arg(0)
	return c, nil
}

func (c *command) translate() error {
	for _, f := range c.flags {
		pass := c.pass
		if f.name == "repo" {
			pass = func(f flag) error { return c.choose(f.value) }
		}
		if err := pass(f); err != nil {
			return err
		}
	}
	if c.name == "repo view" { // it has no --repo
		err := c.choose(c.operand)
		c.translated = append(c.translated, c.repository.String())
		return err
	}
	operand, err := c.subject()
	if c.translated = append(c.translated, "--repo="+c.repository.String()); operand != "" {
		c.translated = append(c.translated, operand)
	}
	return err
}

// choose makes the command read the repository that text names, if any.
func (c *command) choose(text string) error {
	if text == "" {
		return nil
	}
	for _, own := range c.Own {
		if named := parseRepository(text, own.Host); strings.EqualFold(named.String(), own.String()) {
			c.repository = own
			return nil
		}
	}
	return fmt.Errorf("gh reads only %s here, and not %s", c.Own[0], names.Quote(text))
}

// subject returns the pull request, issue, run or release that the command is about.
func (c *command) subject() (string, error) {
	operand := strings.TrimPrefix(c.operand, "#")
	link := regexp.MustCompile(`^(https://[^/]+/[^/]+/[^/]+)/(?:pull|issues)/(` + number + `)(?:[/#?].*)?$`)
	if found := link.FindStringSubmatch(operand); found != nil {
		return found[2], c.choose(found[1])
	}
	pattern := number
	switch c.name {
	case "pr view", "pr diff", "pr checks":
		if pattern = `([\w-]+:)?` + ref; operand == "" {
			return c.head()
		}
	case "release view":
		pattern = ref
	}
	if operand != "" && (!matches(pattern, operand) || operand[0] == '-') {
		return "", fmt.Errorf("gh %s does not take %s here", c.name, names.Quote(c.operand))
	}
	return operand, nil
}

// head names the current branch's pull request. gh would run git in the workspace to find it.
func (c *command) head() (string, error) {
	if matches(`refs/pull/`+number+`/head`, c.Head) {
		return strings.Split(c.Head, "/")[2], nil
	}
	if !matches(ref, c.Head) || matches(number, c.Head) {
		return "", errors.New("the current branch names no pull request; give its number")
	}
	if owner := parseRepository(c.HeadURL, "").Owner; owner != "" && !strings.EqualFold(owner, c.repository.Owner) {
		return owner + ":" + c.Head, nil
	}
	return c.Head, nil
}

// pass hands a flag on, if its value is harmless.
func (c *command) pass(f flag) error {
	switch {
	case f.name == "jq":
		// jq has no eval, so a filter can reach the environment, which may hold the login, or a file only by these.
		if contains(`(^|[^A-Za-z])(env|ENV|import|include|modulemeta)\b`, f.value) {
			return errors.New("--jq cannot have the word env, import or include here; pipe the output to jq instead")
		}
	case f.name == "search" && !matches(`( *(`+word+`|(`+word+`)?"(`+word+`| )+"))* *`, f.value),
		f.name != "search" && !matches(`(`+word+`| )*`, f.value):
		return fmt.Errorf("--%s takes only plain words here", f.name)
	case contains(`(?i:\b(repo|org|user|owner) *:)|\bOR\b|\bNOT\W*$`, f.value):
		return fmt.Errorf("--%s cannot have OR, repo:, org: or user: here", f.name)
	case f.name != "search" && f.name != "created" && strings.Contains(f.value, ".."): // some go into a URL's path
		return fmt.Errorf(`--%s cannot have ".." here`, f.name)
	}
	c.translated = append(c.translated, "--"+f.name+"="+f.value)
	return nil
}
