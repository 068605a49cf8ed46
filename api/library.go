package main

import (
	"errors"
	"fmt"
	"go/constant"
	"go/types"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/labelseal/labelseal/"

// A library is all that users can import.
type library struct {
	// packages includes tests and example programs.
	packages []*packages.Package
	// names holds each exported name, written as keys/trust.File or keys/trust.File.Keys.
	names map[string]types.Object
	// typeNames maps the name under which a type is declared to the one under which it is promised.
	// They differ for a type that has moved and left an alias.
	typeNames map[string]string
}

// load reads the modules in some folders of a repository.
func load(root string, modules []string) (*library, error) {
	l := &library{names: map[string]types.Object{}}
	for _, folder := range modules {
		config := &packages.Config{Dir: filepath.Join(root, folder)}
		all, err := packages.Load(config, "./...")
		if err != nil {
			return nil, err
		}
		var wanted []string
		for _, p := range all {
			if isPublic(p.PkgPath) && !strings.HasPrefix(p.PkgPath, module+"cmd/") {
				wanted = append(wanted, p.PkgPath)
			}
		}
		config.Mode, config.Tests = packages.LoadSyntax, true
		loaded, err := packages.Load(config, wanted...)
		if err != nil {
			return nil, err
		}
		if packages.PrintErrors(loaded) != 0 {
			return nil, errors.New("the code does not compile")
		}
		l.packages = append(l.packages, loaded...)
	}
	for _, p := range l.packages {
		if isTest := p.ID != p.PkgPath; !isTest && p.Name != "main" {
			l.addNames(p.Types.Scope())
		}
	}
	return l, nil
}

func (l *library) addNames(scope *types.Scope) {
	for _, name := range scope.Names() {
		object := scope.Lookup(name)
		if !object.Exported() {
			continue
		}
		l.names[qualified(object)] = object
		if _, isType := object.(*types.TypeName); isType {
			for _, member := range members(object.Type()) {
				l.names[qualified(object)+"."+member.Name()] = member
			}
		}
	}
}

// members lists a type's exported methods and fields, with those of the types that it embeds.
func members(t types.Type) (all []types.Object) {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Embedded() {
				all = append(members(field.Type()), all...) // first, so that the type's own replace them
			}
			all = append(all, field)
		}
	}
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			all = append(all, method.Obj())
		}
	}
	return slices.DeleteFunc(all, func(member types.Object) bool { return !member.Exported() })
}

func isPublic(importPath string) bool { return !strings.Contains(importPath+"/", "/internal/") }

// isHidden reports whether a name stands for something that is declared out of the sight of "go doc".
func isHidden(object types.Object) bool {
	if alias, ok := object.(*types.TypeName); ok {
		if target, ok := types.Unalias(alias.Type()).(*types.Named); ok {
			object = target.Obj()
		}
	}
	return object.Pkg() != nil && (!object.Exported() || !isPublic(object.Pkg().Path()))
}

func qualified(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
}

func (l *library) nameTypes(promised record) {
	l.typeNames = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(promised)) {
		if object, ok := l.names[name].(*types.TypeName); ok {
			if target, ok := types.Unalias(object.Type()).(*types.Named); ok {
				l.typeNames[qualified(target.Obj())] = name
			}
		}
	}
}

// signature returns all about a name that a program can depend on.
func (l *library) signature(name string) string {
	switch object := l.names[name].(type) {
	case *types.TypeName:
		return "type " + l.spell(object.Type().Underlying())
	case *types.Const:
		if object.Val().Kind() == constant.String {
			return "const " + l.spell(object.Type()) + " = " + object.Val().ExactString()
		}
		return "const " + l.spell(object.Type())
	case *types.Func:
		if receiver := object.Signature().Recv(); receiver != nil {
			if _, isPointer := receiver.Type().(*types.Pointer); isPointer {
				return "(pointer) " + l.spell(object.Type())
			}
		}
		return l.spell(object.Type())
	default:
		return "var " + l.spell(object.Type())
	}
}

// spell writes a type without what may change freely: the names of parameters, the fields of a
// struct, which have lines of their own, and the package of a type of ours that is not promised.
func (l *library) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name := qualified(t.Obj())
		if promised, ok := l.typeNames[name]; ok {
			name = promised
		} else if home := t.Obj().Pkg(); home != nil && strings.HasPrefix(home.Path(), module) {
			name = t.Obj().Name()
		}
		name = path.Base(name)
		if arguments := slices.Collect(t.TypeArgs().Types()); arguments != nil {
			name += "[" + join(arguments, l.spell) + "]"
		}
		return name
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
	case *types.Struct:
		return "struct"
	case *types.Interface: // with every method, since users implement it
		spellMethod := func(m *types.Func) string { return m.Name() + strings.TrimPrefix(l.spell(m.Type()), "func") }
		return "interface{" + join(slices.Collect(t.Methods()), spellMethod) + "}"
	case *types.Signature:
		spellVariable := func(v *types.Var) string { return l.spell(v.Type()) }
		parameters := join(slices.Collect(t.Params().Variables()), spellVariable)
		if t.Variadic() {
			parameters += "..."
		}
		text := fmt.Sprintf("func(%s) (%s)", parameters, join(slices.Collect(t.Results().Variables()), spellVariable))
		return strings.TrimSuffix(text, " ()")
	default:
		return t.String()
	}
}

func join[T any](items []T, spell func(T) string) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, spell(item))
	}
	return strings.Join(texts, ", ")
}
