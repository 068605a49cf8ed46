package main

import (
	"go/ast"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// pages matches the docs that tell users about Go, and forContributors lists those of them that promise nothing.
var (
	pages           = []string{"README.md", "docs/*.md", "guard/*/README.md"}
	forContributors = []string{"architecture.md", "development.md"}
)

// sightings maps each name that users are shown to a file that shows it.
type sightings map[string]string

func (l *library) shown(root string) (sightings, error) {
	seen := sightings{}
	for _, p := range l.packages {
		for _, file := range p.Syntax {
			name := p.Fset.File(file.Pos()).Name()
			for _, declaration := range file.Decls {
				if isExample(p, filepath.Base(name), declaration) {
					l.see(seen, name, l.usedBy(declaration, p.TypesInfo))
				}
			}
		}
	}
	for _, pattern := range pages {
		files, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are well formed
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(forContributors, filepath.Base(file)) {
				l.see(seen, file, l.namedIn(string(text)))
			}
		}
	}
	return seen, nil
}

// see notes those of some names that are the library's. A field or a method brings its type with it.
func (l *library) see(seen sightings, file string, names []string) {
	for _, name := range names {
		if name = l.promisedAs(name); l.names[name] != nil {
			seen[name] = file
			if owner := strings.TrimSuffix(name, path.Ext(name)); l.names[owner] != nil {
				seen[owner] = file
			}
		}
	}
}

func isExample(p *packages.Package, file string, declaration ast.Decl) bool {
	if function, ok := declaration.(*ast.FuncDecl); ok && strings.HasSuffix(file, "_test.go") {
		name := function.Name.Name
		return strings.HasPrefix(name, "Example") || file == "example_test.go" && !strings.HasPrefix(name, "Test")
	}
	isProgram := strings.HasPrefix(p.PkgPath, module+"examples/") && !strings.HasSuffix(file, "_test.go")
	return isProgram || file == "example_test.go"
}

// usedBy lists the names that some code uses.
func (l *library) usedBy(code ast.Node, info *types.Info) (names []string) {
	member := func(of types.Type, name *ast.Ident) {
		if pointer, ok := types.Unalias(of).(*types.Pointer); ok {
			of = pointer.Elem()
		}
		if named, ok := types.Unalias(of).(*types.Named); ok {
			names = append(names, qualified(named.Obj())+"."+name.Name)
		}
	}
	for node := range ast.Preorder(code) {
		switch node := node.(type) {
		case *ast.Ident:
			object := info.Uses[node]
			if object != nil && object.Pkg() != nil && object.Parent() == object.Pkg().Scope() {
				names = append(names, qualified(object))
			}
		case *ast.SelectorExpr:
			if selection := info.Selections[node]; selection != nil {
				member(selection.Recv(), node.Sel)
			}
		case *ast.CompositeLit:
			for _, element := range node.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok {
					if field, ok := pair.Key.(*ast.Ident); ok {
						member(info.TypeOf(node), field)
					}
				}
			}
		}
	}
	return names
}

var (
	// dotted matches engine.Config, guard.Config.Ask and chat.Turn.
	dotted = regexp.MustCompile(`\b([a-z]+)((?:\.[A-Z]\w*)+)`)
	// inBackticks matches `Name`, `Type.Member`, and either with arguments.
	inBackticks = regexp.MustCompile("`\\*?([A-Z]\\w*(?:\\.[A-Z]\\w*)*)(?:[({:][^`]*)?`")
	// packageName matches `sqlstore` and `engine/sqlstore`.
	packageName = regexp.MustCompile("`(?:[a-z]+/)*([a-z]+)`")
)

// namedIn lists the names that a page may mean. A name with no package is looked for in the
// packages that the page mentions. If it fits members of several types, those that the page mentions win.
func (l *library) namedIn(page string) (names []string) {
	topics := map[string]bool{}
	withDots := dotted.FindAllStringSubmatch(page, -1)
	for _, match := range append(packageName.FindAllStringSubmatch(page, -1), withDots...) {
		topics[match[1]] = true
	}
	onTopic := func(name string) bool { return topics[strings.Split(path.Base(name), ".")[0]] }
	ofMentionedType := func(name string) bool {
		parts := strings.Split(name, ".")
		return len(parts) == 3 && (strings.Contains(page, "`"+parts[1]) || strings.Contains(page, "."+parts[1]))
	}
	for _, match := range withDots {
		names = append(names, l.matching(func(name string) bool {
			onVariable := strings.HasSuffix(name, match[2]) && onTopic(name) && ofMentionedType(name)
			return path.Base(name) == match[0] || onVariable && !l.hasPackage(match[1])
		})...)
	}
	for _, match := range inBackticks.FindAllStringSubmatch(page, -1) {
		hasType := strings.Contains(match[1], ".")
		fits := l.matching(func(name string) bool {
			return strings.HasSuffix(name, "."+match[1]) && (hasType || onTopic(name))
		})
		likely := func(name string) bool { return strings.Count(name, ".") == 1 || ofMentionedType(name) }
		names = append(names, prefer(prefer(fits, onTopic), likely)...)
	}
	return names
}

func (l *library) hasPackage(name string) bool {
	return slices.ContainsFunc(l.packages, func(p *packages.Package) bool { return p.Name == name })
}

func (l *library) matching(fits func(name string) bool) (names []string) {
	for name := range l.names {
		if fits(name) {
			names = append(names, name)
		}
	}
	return names
}

// prefer returns the names that are likely, or all of them if none is.
func prefer(names []string, likely func(name string) bool) []string {
	if !slices.ContainsFunc(names, likely) {
		return names
	}
	return slices.DeleteFunc(names, func(name string) bool { return !likely(name) })
}

// promisedAs rewrites the name of a type that has moved, or of its member, to go through the promised alias.
func (l *library) promisedAs(name string) string {
	if alias, ok := l.typeNames[name]; ok {
		return alias
	}
	if alias, ok := l.typeNames[strings.TrimSuffix(name, path.Ext(name))]; ok {
		return alias + path.Ext(name)
	}
	return name
}
