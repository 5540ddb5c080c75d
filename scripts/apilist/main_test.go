package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

func listSource(t *testing.T, source string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p; "+source, 0)
	testenv.Must(t, err)
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	testenv.Must(t, err)
	return list(pkg)
}

func TestOnlyABreakingChangeRemovesALine(t *testing.T) {
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", false},
		{"func f() {}", "", false},
		{"type T struct{ A, b int }", "type T struct{ B, A int }", false},
		{"type T int; func (*T) M() {}", "type T int; func (T) M() {}", false},

		{"func F() {}", "", true},
		{"func F(...int) {}", "func F([]int) {}", true},
		{"func F() {}", "func F() error { return nil }", true},
		{`const C = "a"`, `const C = "b"`, true},
		{"var V int", "var V int64", true},
		{"type T int", "type T string", true},
		{"type T struct{ A int }", "type T struct{ A uint }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
		{"type I interface{ M() }", "type I interface{ M(); N() }", true},
		{"type I interface{ M() }", "type I interface{ M(int) }", true},
	} {
		after := listSource(t, c.after)
		removed := slices.DeleteFunc(listSource(t, c.before), func(line string) bool { return slices.Contains(after, line) })
		if (len(removed) > 0) != c.breaks {
			t.Errorf("from %q to %q removes %q", c.before, c.after, removed)
		}
	}
}
