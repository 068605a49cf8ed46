package forge

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/internal/names"
)

// restPaths matches what may follow repos/OWNER/NAME/. It leaves out the repository itself, whose answer has a token
// for cloning; its files, which the sandbox may hide; its settings; and assets, whose downloads anyone can count.
const restPaths = `pulls(/comments(/N)?|/N(/(comments|commits|files|requested_reviewers|reviews(/N(/comments)?)?))?)?` +
	`|issues(/comments(/N)?|/N(/(comments|events|labels|reactions))?)?` +
	`|actions/(runs(/N(/attempts/N)?(/(jobs|logs|artifacts))?)?|jobs/N(/logs)?|workflows(/\w[\w.-]*(/runs)?)?)` +
	`|check-runs/N(/annotations)?|check-suites/N(/check-runs)?` +
	`|commits(/REF/(check-runs|check-suites|status|statuses|pulls|comments))?` +
	`|branches|tags|labels|milestones(/N)?|releases(/latest|/N|/tags/REF)?`

func (c *command) translateAPI() error {
	fields, method := map[string]string{}, ""
	for _, f := range c.flags {
		var err error
		switch f.name {
		case "method":
			method = strings.ToUpper(f.value)
		case "field", "raw-field":
			err = c.passField(f, fields)
		case "header":
			if !matches(`(?i)Accept: *application/[\w.+-]+|X-GitHub-Api-Version: *[\d-]+`, f.value) {
				return errors.New("gh api takes only the headers Accept and X-GitHub-Api-Version here")
			}
			c.translated = append(c.translated, "--header="+f.value)
		default:
			err = c.pass(f)
		}
		if err != nil {
			return err
		}
	}
	var err error
	switch {
	case c.operand == "graphql" && (method == "" || method == "POST"):
		err = c.checkQuery(fields)
		c.translated = append(c.translated, "graphql")
	case method == "GET" || method == "" && len(fields) == 0: // with fields, gh's default is POST
		err = c.passPath()
	default:
		err = errors.New("gh api can only GET here")
	}
	c.translated = append(c.translated, "--hostname="+c.repository.Host)
	return err
}

// fill replaces gh's placeholders, which gh itself would look up with git.
func (c *command) fill(text string) string {
	own := c.Own[0]
	return strings.NewReplacer("{owner}", own.Owner, ":owner/:repo", own.Owner+"/"+own.Name, "{repo}", own.Name,
		"{branch}", c.Head).Replace(text)
}

// passField makes every field a raw one, unless it is a number or the like: gh reads a file for any other with an "@".
func (c *command) passField(f flag, fields map[string]string) error {
	name, value, _ := strings.Cut(f.value, "=")
	if _, twice := fields[name]; twice || !matches(`[a-zA-Z]\w*`, name) ||
		f.name == "field" && strings.HasPrefix(value, "@") {
		return errors.New("gh api takes each field once here, with a plain name, and none from a file")
	}
	if f.name == "field" && !matches(number+`|true|false|null`, value) {
		f.name, value = "raw-field", c.fill(value)
	}
	fields[name] = value
	c.translated = append(c.translated, "--"+f.name+"="+name+"="+value)
	return nil
}

func (c *command) passPath() error {
	path, query, _ := strings.Cut(strings.TrimPrefix(c.fill(c.operand), "/"), "?")
	parts := strings.SplitN(path, "/", 4)
	if len(parts) == 4 && parts[0] == "repos" {
		if err := c.choose(parts[1] + "/" + parts[2]); err != nil {
			return err
		}
		listed := strings.NewReplacer("REF", ref, "N", number).Replace(restPaths)
		if matches(listed, parts[3]) && matches(`([a-z]\w*=[\w.,%/@+<>-]*(:[\w./-]*)*&?)*`, query) {
			path = "repos/" + c.repository.Owner + "/" + c.repository.Name + "/" + parts[3]
			if query != "" {
				path += "?" + strings.ReplaceAll(query, ":", "%3A") // gh takes :repo for a placeholder
			}
			c.translated = append(c.translated, "--method=GET", path)
			return nil
		}
	}
	return fmt.Errorf("gh api reads only the pulls, issues, actions/runs, actions/jobs, check-runs and releases "+
		"under repos/%s/%s here, and not %s", c.Own[0].Owner, c.Own[0].Name, names.Quote(c.operand))
}

// queryNames lists the fields and arguments that a query may use inside the repository. None leads to another
// repository, nor from a person to anything but their name.
const queryNames = `pullRequest issue reviewThreads reviews latestReviews comments commits commit
	files labels author resolvedBy replyTo pullRequestReview statusCheckRollup contexts
	nodes edges node cursor pageInfo hasNextPage hasPreviousPage endCursor startCursor totalCount
	first last after before states headRefName baseRefName __typename on
	id databaseId fullDatabaseId number title body bodyText url state login name oid message path diffHunk
	line startLine originalLine originalStartLine position diffSide isResolved isOutdated isCollapsed isMinimized
	outdated isDraft merged mergeable mergeStateStatus reviewDecision headRefOid additions deletions authorAssociation
	createdAt updatedAt submittedAt publishedAt mergedAt closedAt status conclusion context detailsUrl targetUrl`

// queryShape is one query for one repository. It has no comment or directive, and no string but a cursor or a name.
const queryShape = `^\s*(?:query\s*\w*\s*(?:\([\w\s$:!,]*\))?\s*)?\{\s*repository\s*\(` +
	`\s*(owner|name)\s*:\s*(\$\w+|"[\w.-]+")[\s,]*(owner|name)\s*:\s*(\$\w+|"[\w.-]+")\s*\)\s*` +
	`(\{(?:[\w\s$:,.(){}\[\]]|"[\w=+/.-]+")*\})\s*\}\s*$`

// checkQuery admits a GraphQL query that stays inside the repository.
func (c *command) checkQuery(fields map[string]string) error {
	unfit := errors.New(
		"gh api graphql takes only one plain query here, of the form { repository(owner:, name:) {...} }")
	found := regexp.MustCompile(queryShape).FindStringSubmatch(fields["query"])
	if found == nil {
		return unfit
	}
	value := func(written string) string {
		if name, variable := strings.CutPrefix(written, "$"); variable && name != "endCursor" { // --paginate sets that
			return fields[name]
		}
		return strings.Trim(written, `"`)
	}
	given := map[string]string{found[1]: value(found[2]), found[3]: value(found[4])}
	if !matches(namePattern, given["owner"]) || !matches(namePattern, given["name"]) {
		return unfit
	}
	depth, known := 0, strings.Fields(queryNames)
	tokens := regexp.MustCompile(`"[^"]*"|\$\w+|[A-Za-z_]\w*|[{}]`).FindAllString(found[5], -1)
	for i, token := range tokens {
		switch first := token[0]; {
		case first == '{':
			depth++
		case first == '}':
			if depth--; (depth == 0) != (i == len(tokens)-1) { // it would go on outside the repository
				return unfit
			}
		case depth == 1 && (token == "issues" || token == "pullRequests"): // deeper down, they could be a person's
		// A capital begins a type or a constant, and no field.
		case first != '"' && first != '$' && (first < 'A' || first > 'Z') && !slices.Contains(known, token):
			return fmt.Errorf("gh api graphql does not take the name %s here", names.Quote(token))
		}
	}
	if err := c.choose(given["owner"] + "/" + given["name"]); err != nil {
		return err
	}
	if !strings.EqualFold(given["name"], c.repository.Name) {
		return unfit
	}
	return nil
}
