// Apilist prints the exported API of Go packages, one sorted line for each thing that a
// caller can rely on, much as Go's own api/ folder does. A change is compatible if it
// only adds lines.
//
// Usage: apilist MODULE-FOLDER PACKAGE...
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const module = "github.com/clawguest/clawguest/"

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: apilist MODULE-FOLDER PACKAGE...")
	}
	packages, err := load(os.Args[1], os.Args[2:])
	if err != nil {
		log.Fatal("apilist: ", err)
	}
	var lines []string
	for _, pkg := range packages {
		lines = append(lines, list(pkg)...)
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
}

// load compiles the packages that match patterns in dir, and reads their export data.
func load(dir string, patterns []string) ([]*types.Package, error) {
	command := exec.Command("go", append([]string{"list", "-deps", "-export", "-tags", "grpcnotrace", "-f", "{{.ImportPath}} {{.DepOnly}} {{.Export}}"}, patterns...)...)
	command.Dir, command.Stderr = dir, os.Stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("cannot compile %v: %w", patterns, err)
	}
	exports := map[string]string{}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var packages []*types.Package
	// A package is listed after all that it imports.
	for line := range strings.Lines(string(out)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		path, dependencyOnly := fields[0], fields[1] == "true"
		exports[path] = fields[2]
		if dependencyOnly {
			continue
		}
		pkg, err := reader.Import(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the export data of %s: %w", path, err)
		}
		packages = append(packages, pkg)
	}
	return packages, nil
}

// listing collects the lines of one package.
type listing struct {
	pkg   *types.Package
	lines []string
}

func list(pkg *types.Package) []string {
	l := &listing{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.format(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.format(object.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(object))
		case *types.TypeName:
			l.addType(name, object.Type())
		}
	}
	return l.lines
}

func (l *listing) add(format string, args ...any) {
	l.lines = append(l.lines, strings.TrimPrefix(l.pkg.Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (l *listing) addType(name string, t types.Type) {
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		l.add("type %s struct", name)
		if types.Comparable(t) {
			l.add("type %s is comparable", name)
		}
		for field := range underlying.Fields() {
			if field.Exported() {
				l.add("field %s.%s %s", name, field.Name(), l.format(field.Type()))
			}
		}
	case *types.Interface:
		// A new method breaks the interface's implementations, so all of them are on one line.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name())
		}
		l.add("type %s interface { %s }", name, strings.Join(methods, ", "))
	default:
		l.add("type %s %s", name, l.format(underlying))
	}
	for receiver, t := range map[string]types.Type{name: t, "*" + name: types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				l.add("method (%s) %s%s", receiver, method.Obj().Name(), l.signature(method.Obj()))
			}
		}
	}
}

func (l *listing) signature(function types.Object) string {
	return strings.TrimPrefix(l.format(function.Type()), "func")
}

// format prints a type. It leaves out a function's parameter names, which no caller depends on.
func (l *listing) format(t types.Type) string {
	if s, ok := t.(*types.Signature); ok && s.TypeParams() == nil {
		t = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return strings.ReplaceAll(types.TypeString(t, types.RelativeTo(l.pkg)), module, "")
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for v := range tuple.Variables() {
		variables = append(variables, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(variables...)
}
