package eosproc_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var updateAPI = flag.Bool("update-api", false, "write testdata/api.txt from the source")

// publicAPI maps each package that users import to nil. Any other package is there for the listed types, whose fields
// users see in what processortest takes and returns.
var publicAPI = map[string][]string{
	".": nil, "cli": nil, "processor": nil, "processor/processortest": nil, "topology": nil,

	"internal/record":  {"Record", "Header"},
	"internal/setting": {"Problem"},
	"processor/core":   {"KeyStatus", "Held", "Letter", "AtStep"},
	"processor/stored": {"Totals", "LetterCounts", "WaitCounts"},
}

// TestPublicNamesArePinned makes every change to the API a deliberate one.
func TestPublicNamesArePinned(t *testing.T) {
	const pinned = "testdata/api.txt"
	var got []string
	for dir, only := range publicAPI {
		for _, declaration := range exportedIn(t, dir, only) {
			got = append(got, dir+": "+declaration)
		}
	}
	slices.Sort(got)
	if *updateAPI {
		if err := os.WriteFile(pinned, []byte(strings.Join(got, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(pinned)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("gone or changed, which may break users' programs: %s", line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("new: %s\nIf users need it, document it in docs/go-api.md and run: go test . -run Pinned -update-api", line)
		}
	}
}

func exportedIn(t *testing.T, dir string, onlyTypes []string) (all []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			if spec, ok := node.(*ast.TypeSpec); ok && (onlyTypes == nil || slices.Contains(onlyTypes, spec.Name.Name)) {
				all = append(all, describeType(spec)...)
			} else if onlyTypes == nil {
				all = append(all, describeValue(node)...)
			}
			_, isFunction := node.(*ast.FuncDecl)
			return !isFunction
		})
	}
	return all
}

func describeType(spec *ast.TypeSpec) []string {
	lines := []string{"type " + spec.Name.Name}
	if structure, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				lines = append(lines, fmt.Sprintf("type %s, field %s %s", spec.Name, name, types.ExprString(field.Type)))
			}
		}
	}
	return lines
}

func describeValue(node ast.Node) (lines []string) {
	switch node := node.(type) {
	case *ast.ValueSpec:
		for _, name := range node.Names {
			lines = append(lines, "value "+name.Name)
		}
	case *ast.FuncDecl:
		signature := node.Name.Name + strings.TrimPrefix(types.ExprString(node.Type), "func")
		if node.Recv == nil {
			return []string{"func " + signature}
		}
		if receiver := strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"); token.IsExported(receiver) {
			return []string{fmt.Sprintf("type %s, method %s", receiver, signature)}
		}
	}
	return lines
}
