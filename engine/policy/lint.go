package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/match"
	"github.com/labelseal/labelseal/engine/rule"
	"github.com/labelseal/labelseal/internal/lazy"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
)

// A Tool is what a server says of one of its tools. Nothing checks that, so it
// only ever leads to a [Finding].
type Tool struct {
	// Name is the one that a policy uses, such as fs/write_file.
	Name string
	// Schema is the JSON Schema of its arguments, if that is known.
	Schema []byte
	// ReadOnly says that it changes nothing, and Signs that it sends envelopes.
	ReadOnly, Signs bool
	// ClosedWorld says that it reaches nothing outside its server.
	ClosedWorld bool
}

// A Slip is a kind of [Finding].
type Slip string

// The slips. docs/policy-tools.md says what comes of each.
const (
	UnknownTool     Slip = "unknown-tool"
	UnknownArgument Slip = "unknown-argument"
	DeadCase        Slip = "dead-case"
	DeadField       Slip = "dead-field"
	SignedSource    Slip = "signed-source"
	NoStore         Slip = "no-store"
	NoReaders       Slip = "no-readers"
	// UnclearStore is one of [engine.Policy.Warnings].
	UnclearStore Slip = "unclear-store"
)

// A Finding is a place where a valid policy probably does not do what its author meant.
type Finding struct {
	Slip Slip `json:"slip"`
	// Message names the entry, and says how to mend it.
	Message string `json:"message"`
}

func (f Finding) String() string { return fmt.Sprintf("%s (%s)", f.Message, f.Slip) }

// Lint looks for slips in a valid policy. It finds more if it is given tools,
// which must then be all the tools of each server among them.
func Lint(p engine.Policy, tools ...Tool) []Finding {
	l := linter{Policy: p, sinkTools: toolsByEntry(p.Sinks, tools), sourceTools: toolsByEntry(p.Sources, tools)}
	l.byServer = map[string][]Tool{}
	for _, tool := range tools {
		l.byServer[serverOf(tool.Name)] = append(l.byServer[serverOf(tool.Name)], tool)
	}
	for _, pattern := range slices.Sorted(maps.Keys(p.Sinks)) {
		l.sink(pattern)
	}
	for _, pattern := range slices.Sorted(maps.Keys(p.Sources)) {
		l.source(pattern)
	}
	highest := l.highestLabel()
	for _, server := range slices.Sorted(maps.Keys(l.byServer)) {
		l.writers(server, highest)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Stores)) {
		for _, labelled := range p.Stores[name].Paths {
			l.label(fmt.Sprintf("store %s, path %s", name, labelled.Patterns[0]), labelled.Label)
		}
	}
	l.users()
	for _, warning := range p.Warnings() {
		l.findings = append(l.findings, Finding{UnclearStore, warning})
	}
	return l.findings
}

type linter struct {
	engine.Policy
	// sinkTools and sourceTools hold the tools that each entry decides for.
	sinkTools, sourceTools map[string][]Tool
	byServer               map[string][]Tool
	findings               []Finding
}

func toolsByEntry[T any](entries map[string]T, tools []Tool) map[string][]Tool {
	byEntry := map[string][]Tool{}
	for _, tool := range tools {
		if pattern, listed := names.BestMatch(entries, tool.Name); listed {
			byEntry[pattern] = append(byEntry[pattern], tool)
		}
	}
	return byEntry
}

func serverOf(tool string) string {
	server, _, _ := strings.Cut(tool, "/")
	return server
}

func (l *linter) add(slip Slip, where, format string, args ...any) {
	l.findings = append(l.findings, Finding{slip, where + ": " + fmt.Sprintf(format, args...)})
}

func (l *linter) sink(pattern string) {
	sink, where, tools := l.Sinks[pattern], "sink "+pattern, l.sinkTools[pattern]
	l.pattern(where, pattern)
	arguments := slices.Concat(sink.Entries, sink.Scope, sink.Recipients, slices.Collect(maps.Keys(sink.Arguments)))
	var whens []match.When
	for _, c := range sink.Cases {
		whens = append(whens, c.When)
		arguments = slices.Concat(arguments, c.Sink.Recipients, slices.Collect(maps.Keys(c.Sink.Arguments)))
	}
	l.rules(where, arguments, whens, tools)
	l.fileReaders(where, &sink, tools)
}

func (l *linter) source(pattern string) {
	source, where, tools := l.Sources[pattern], "source "+pattern, l.sourceTools[pattern]
	l.pattern(where, pattern)
	l.label(where, source.Label)
	l.fields(where, source.Fields)
	var whens []match.When
	for i, c := range source.Cases.All() {
		inCase := fmt.Sprintf("%s, case %d", where, i+1)
		if whens = append(whens, c.When); c.Statement.Label != source.Label {
			l.label(inCase, c.Statement.Label)
		}
		if c.Statement.Fields != source.Fields {
			l.fields(inCase, c.Statement.Fields)
		}
	}
	l.rules(where, nil, whens, tools)
	if signing := namesOf(tools, func(tool Tool) bool { return tool.Signs }); signing != "" {
		l.add(SignedSource, where, "it covers %s, whose results are signed, so the signed labels are not used; "+
			"take the tool out of sources", signing)
	}
}

func (l *linter) fields(where string, fields rule.List[rule.Field]) {
	for _, field := range fields.All() {
		where := fmt.Sprintf("%s, field %s", where, names.Quote(field.At))
		if at := slices.IndexFunc(field.OneOf, func(text string) bool { return strings.Contains(text, "*") }); at >= 0 {
			l.add(DeadField, where, "a field's one_of is exact, so %s matches only itself; list the values, "+
				"use is: email, or test the object around it with when", names.Quote(field.OneOf[at]))
		}
		if why := neverHolds(field.When, schemasOf(nil)); why != "" {
			l.add(DeadField, where, "its when never holds, as %s", why)
		}
	}
}

// namesOf names the first few tools that pass a test.
func namesOf(tools []Tool, test func(Tool) bool) string {
	var all []string
	for _, tool := range tools {
		if test(tool) {
			all = append(all, tool.Name)
		}
	}
	if len(all) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:2], ", "), len(all)-2)
	}
	return strings.Join(all, ", ")
}

// pattern passes over a server that is not known, and the names with a colon, which are methods.
func (l *linter) pattern(where, pattern string) {
	tools, rest := l.byServer[serverOf(pattern)], strings.TrimPrefix(pattern, serverOf(pattern))
	matches := func(tool Tool) bool { return names.Match(pattern, tool.Name) }
	if tools != nil && !strings.Contains(rest, ":") && !slices.ContainsFunc(tools, matches) {
		l.add(UnknownTool, where, "%s has no such tool, so the entry does nothing", serverOf(pattern))
	}
}

func (l *linter) rules(where string, arguments []string, whens []match.When, tools []Tool) {
	if len(arguments) == 0 && len(whens) == 0 {
		return
	}
	schemas := schemasOf(tools)
	for i, when := range whens {
		arguments = slices.AppendSeq(arguments, maps.Keys(when))
		if why := cmp.Or(neverHolds(when, schemas), hiddenBy(when, whens[:i])); why != "" {
			l.add(DeadCase, fmt.Sprintf("%s, case %d", where, i+1), "it never decides a call, as %s", why)
		}
	}
	slices.Sort(arguments)
	for _, argument := range slices.Compact(arguments) {
		if len(schemas.at(argument)) == 0 {
			l.add(UnknownArgument, where, "the tool has no argument %s; it has %s",
				names.Quote(argument), schemas.propertyNames())
		}
	}
}

// writers looks for tools that could keep labelled data where another of their server's can read it.
// They share one finding, since one store mends them all.
func (l *linter) writers(server string, highest lattice.Label) {
	tools := l.byServer[server]
	untracked := namesOf(tools, func(tool Tool) bool {
		sink, _ := names.Lookup(l.Sinks, tool.Name)
		source, _ := l.Statement(tool.Name)
		tracked := sink.Store != "" || source.Store != "" && source.Store != sink.ReadsStore // or else Warnings has it
		reads := tool.ReadOnly || readerName().MatchString(tool.Name)
		return !reads && !tracked && (sink.ReadsStore != "" || takesLabelledData(&sink))
	})
	lowers := func(tool Tool) bool {
		source, stated := l.Statement(tool.Name)
		lower := func(label lattice.Label) bool { return !highest.FlowsTo(label) }
		return !stated || slices.ContainsFunc(labelsOf(&source), lower)
	}
	if untracked != "" && len(tools) > 1 && slices.ContainsFunc(tools, lowers) {
		l.add(NoStore, "server "+server, "%s may keep what it is sent, which would then be read back without its "+
			"label; give it store: NAME, and the tools that read it reads_store: NAME", untracked)
	}
}

// highestLabel joins all the labels that the policy states. It is TOP if the policy states none, as they
// then come from signers.
func (l *linter) highestLabel() lattice.Label {
	all := lattice.Bottom()
	for _, source := range l.Sources {
		for _, label := range labelsOf(&source) {
			all = all.Join(label)
		}
	}
	for _, store := range l.Stores {
		for _, labelled := range store.Paths {
			all = all.Join(labelled.Label)
		}
	}
	if all.IsBottom() {
		return lattice.Top()
	}
	return all
}

func labelsOf(source *rule.Statement) []lattice.Label {
	labels := []lattice.Label{source.Label}
	for _, c := range source.Cases.All() {
		labels = append(labels, c.Statement.Label)
	}
	return labels
}

func takesLabelledData(sink *engine.Sink) bool {
	_, hasAudience := sink.Audience.Readers()
	takes := hasAudience || len(sink.Recipients) != 0 || sink.Ask || sink.Review || toleratesSome(sink.Tolerates)
	for _, argument := range sink.Arguments {
		takes = takes || toleratesSome(argument.Tolerates.Widen(argument.ByReference))
	}
	return takes || slices.ContainsFunc(sink.Cases, func(c rule.SinkCase) bool { return takesLabelledData(&c.Sink) })
}

func toleratesSome(ceiling lattice.Ceiling) bool {
	return ceiling.String() != (lattice.Ceiling{}).String()
}

var (
	secretTag  = lazy.Regexp(`(\b|_)(secrets?|private|confidential|sensitive|credentials?|pii)(\b|_)`)
	readerName = lazy.Regexp(`/(get|list|read|search|find|fetch|view|show|describe)([-_A-Z]|$)`)
	fileReader = lazy.Regexp(`/read_(\w+_)?files?$`)
)

func isPublic(label lattice.Label) bool {
	_, public := label.Readers()
	return public && !label.IsTop()
}

func (l *linter) label(where string, label lattice.Label) {
	taints, stated := label.Taints()
	readers, public := label.Readers()
	at := slices.IndexFunc(taints, secretTag().MatchString)
	switch {
	case stated && public && at >= 0:
		l.add(NoReaders, where, `%s is only a taint, so a sink that tolerates "*" can publish the data; `+
			"give the label readers, such as [me]", taints[at])
	case stated && !public && len(readers) == 0:
		l.add(NoReaders, where, `readers: [] means that nobody may read it; name them, or write "*" for everyone`)
	}
}

// fileReaders looks for a tool that reads files, none of which has readers, and
// whose taints do not keep them in either.
func (l *linter) fileReaders(where string, sink *engine.Sink, tools []Tool) {
	exposed := namesOf(tools, func(tool Tool) bool {
		source, stated := l.Statement(tool.Name)
		if !stated || !fileReader().MatchString(tool.Name) {
			return false
		}
		labels := labelsOf(&source)
		if !slices.ContainsFunc(labels, l.canLeave) {
			return false
		}
		for _, name := range []string{sink.Store, sink.ReadsStore, sink.ActsOnStore, source.Store} {
			for _, labelled := range l.Stores[name].Paths {
				labels = append(labels, labelled.Label)
			}
		}
		return !slices.ContainsFunc(labels, func(label lattice.Label) bool { return !isPublic(label) })
	})
	if exposed != "" {
		l.add(NoReaders, where, "every file that %s returns counts as public, even .env; "+
			"give the secret paths a label with readers, under stores", exposed)
	}
}

// canLeave reports whether a label's taints let data reach someone whom readers would keep it from.
func (l *linter) canLeave(label lattice.Label) bool {
	if taints, _ := label.Taints(); len(taints) == 0 {
		return true
	}
	sendsOut := func(tool Tool) bool { return !tool.ReadOnly || !tool.ClosedWorld }
	for pattern, sink := range l.Sinks {
		tools := l.sinkTools[pattern]
		if (tools == nil || slices.ContainsFunc(tools, sendsOut)) && discloses(&sink, label) {
			return true
		}
	}
	return false
}

// discloses reports whether a sink takes data with the label's taints, and shows it to anyone.
// Readers do not matter to a sink that tolerates top.
func discloses(sink *engine.Sink, label lattice.Label) bool {
	ceiling := sink.Tolerates
	for _, argument := range sink.Arguments {
		ceiling = ceiling.Widen(argument.Tolerates).Widen(argument.ByReference)
	}
	audience, stated := sink.Audience.Readers()
	seen := !stated || len(audience) != 0 || len(sink.Recipients) != 0
	return seen && !sink.Tolerates.ToleratesTop() && ceiling.AdmitsFor(label, nil) ||
		slices.ContainsFunc(sink.Cases, func(c rule.SinkCase) bool { return discloses(&c.Sink, label) })
}
