// Package layout tests the module's shape: which way imports point, and what a user's program links.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module = "github.com/runnel-ml/runnel"
	root   = "."
)

// layers lists the packages from the top down. An entry covers the folders below it, unless
// they have their own. A package may import those of lower layers, and those of its own entry.
var layers = [][]string{
	{"cmd", "internal/layout"},
	{"internal/serving", "examples"},
	{"internal/report", "internal/opgen"},
	{"internal/bench", "internal/monitoring", "internal/opcatalog", "internal/oplist"},
	{"internal/fscheck"},
	{"extend"},
	{"cluster"},
	{"internal/cluster"},
	{"train"},
	{"tensorflow"},
	{"internal/binding"},
	{root},
	{"internal/handoff"},
	{"internal/model", "internal/tensorio"},
	{"internal/autodiff", "internal/parallel"},
	{"internal/eager"},
	{"internal/construct", "internal/partition/partitiontest"},
	{"internal/savedmodel"},
	{"internal/session"},
	{"internal/partition"},
	{"internal/exec"},
	{"internal/compile"},
	{"internal/grad", "internal/userop"},
	{"internal/optest"},
	{"internal/ops"},
	{"internal/kernel"},
	{"internal/rendezvous"},
	{"internal/graph"},
	{"internal/opdef"},
	{"internal/cpu"},
	{"internal/checkpoint", "internal/rpc"},
	{"internal/format"},
	{"internal/vfs"},
	{"internal/tensor"},
	{"internal/limits"},
	{"internal/status", "internal/hugepage", "internal/pb", "internal/tftest"},
}

// selfContained packages work on slices, and import nothing of the module but its allocator.
var selfContained = []string{"internal/cpu"}

const allocator = "internal/hugepage"

// heavy is what a program must not link just by importing the root package.
var heavy = []string{"github.com/aws", "github.com/spf13", "google.golang.org/grpc", "net/http", "testing"}

// mayUseCgo lists the only packages that may import "C".
var mayUseCgo = []string{"cmd/libtensorflow"}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

func withinAny(pkg string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(pkg, folder) })
}

// place returns the most specific entry that covers a package, and its depth in layers.
func place(pkg string) (entry string, depth int) {
	for i, layer := range layers {
		for _, folder := range layer {
			if within(pkg, folder) && len(folder) > len(entry) {
				entry, depth = folder, i
			}
		}
	}
	return entry, depth
}

// local returns the folder of an import path that belongs to the module.
func local(importPath string) (string, bool) {
	return path.Join(root, strings.TrimPrefix(importPath, module)), within(importPath, module)
}

// readImports returns what each package imports outside its tests, on any platform.
func readImports(t *testing.T) map[string][]string {
	t.Helper()
	tree, imports := os.DirFS("../.."), map[string][]string{}
	err := fs.WalkDir(tree, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return err
		}
		if entry.IsDir() {
			if _, err := fs.Stat(tree, name+"/go.mod"); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
			return nil
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		list := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			if imported, _ := strconv.Unquote(spec.Path.Value); !slices.Contains(list, imported) {
				list = append(list, imported)
			}
		}
		imports[path.Dir(name)] = list
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsPointDown(t *testing.T) {
	for pkg, imports := range readImports(t) {
		entry, depth := place(pkg)
		if entry == "" {
			t.Errorf("%s has no place in the table of layers", pkg)
			continue
		}
		for _, imported := range imports {
			target, isLocal := local(imported)
			targetEntry, targetDepth := place(target)
			if !isLocal || targetEntry == entry || targetEntry == "" {
				continue
			}
			if targetDepth <= depth || withinAny(pkg, selfContained) && target != allocator {
				t.Errorf("%s may not import %s", pkg, target)
			}
		}
	}
}

func TestRootPackageStaysLight(t *testing.T) {
	imports := readImports(t)
	if len(imports[root]) == 0 {
		t.Fatal("the root package was not found")
	}
	linked := []string{root}
	for i := 0; i < len(linked); i++ {
		for _, imported := range imports[linked[i]] {
			if withinAny(imported, heavy) {
				t.Errorf("the root package links %s, through %s", imported, linked[i])
			}
			if target, isLocal := local(imported); isLocal && !slices.Contains(linked, target) {
				linked = append(linked, target)
			}
		}
	}
}

func TestNoCgo(t *testing.T) {
	for pkg, imports := range readImports(t) {
		if slices.Contains(imports, "C") && !withinAny(pkg, mayUseCgo) {
			t.Errorf("%s uses cgo", pkg)
		}
	}
}
